//! The levels that a split lists, and the side of each, in few bytes. A tree keeps them so for
//! pictures and rules, and so does the model file.
//!
//! A short list is its length, and a varint for each level. A long one is 0, its length, a number of
//! low bits, and a Rice code: for each level, the count of levels skipped since the last, with its
//! high part in unary and its low bits as they are, and then the side.

use crate::codec::{append, ensure, take};
use crate::error::Result;

/// Appends `levels`, which are in order, in the shorter form. Returns whether that is the Rice code.
pub(crate) fn write(levels: &[(u32, bool)], bytes: &mut Vec<u8>) -> Result<bool> {
    // A varint holds the step from the last level, or from 0, and the side.
    let varints = levels.iter().scan(0, |last, &(level, right)| {
        Some(u64::from(level - std::mem::replace(last, level)) << 1 | u64::from(right))
    });
    let skips = levels.iter().scan(0, |next, &(level, right)| {
        Some(((level - std::mem::replace(next, level + 1)) as usize, right))
    });
    let n_skipped = levels.last().map_or(0, |&(last, _)| last as usize + 1 - levels.len());
    let low_bits = (n_skipped / levels.len().max(1)).max(1).ilog2() as usize;
    let n_bits: usize = skips.clone().map(|(skip, _)| (skip >> low_bits) + low_bits + 2).sum();
    let n_varint_bytes: u32 = varints.clone().map(|varint| (varint | 1).ilog2() / 7 + 1).sum();
    if !levels.is_empty() && n_varint_bytes as usize <= n_bits.div_ceil(8) + 2 {
        append(bytes, &levels.len())?;
        return varints.into_iter().try_for_each(|varint| append(bytes, &varint)).map(|()| false);
    }
    append(bytes, &(0u8, levels.len(), low_bits as u8))?;
    let (mut at, end) = (8 * bytes.len(), bytes.len() + n_bits.div_ceil(8));
    // Spare bytes let each level be written as part of a whole word.
    bytes.try_reserve(end + 8 - bytes.len())?;
    bytes.resize(end + 8, 0);
    for (skip, right) in skips {
        at += skip >> low_bits;
        let code = (u64::from(right) << low_bits | skip as u64 & ((1 << low_bits) - 1)) << 1 | 1;
        let word = u64::from(bytes[at / 8]) | code << (at % 8);
        bytes[at / 8..][..8].copy_from_slice(&word.to_le_bytes());
        at += low_bits + 2;
    }
    bytes.truncate(end);
    Ok(true)
}

/// Takes a list off the front of `bytes`, which need not be trusted, in place of `levels`.
pub(crate) fn read(bytes: &mut &[u8], levels: &mut Vec<(u32, bool)>) -> Result<()> {
    let (len, low_bits): (usize, Option<u8>) = match take(bytes)? {
        0 => (take(bytes)?, Some(take(bytes)?)),
        len => (len, None),
    };
    ensure(len / 4 <= bytes.len(), "a split lists more levels than it holds")?;
    levels.clear();
    levels.try_reserve_exact(len)?;
    let Some(low_bits) = low_bits.map(usize::from) else {
        let mut level = 0u32;
        for _ in 0..len {
            let varint: u64 = take(bytes)?;
            level = level.wrapping_add((varint >> 1) as u32);
            levels.push((level, varint & 1 == 1));
        }
        return Ok(());
    };
    ensure(low_bits < 32, "a split's levels have too many bits")?;
    let (mut at, mut next, mut high) = (0, 0u32, 0);
    while levels.len() < len {
        let window = bits_from(bytes, at)?;
        // The window is sure to hold a level's last 33 bits only if few zeros come before them.
        let zeros = (window.trailing_zeros() as usize).min(24);
        (at, high) = (at + zeros, high + zeros);
        if zeros < 24 {
            let code = window >> zeros >> 1;
            let skip = high << low_bits | code as usize & ((1 << low_bits) - 1);
            let level = next.wrapping_add(skip as u32);
            levels.push((level, code >> low_bits & 1 == 1));
            (at, next, high) = (at + low_bits + 2, level.wrapping_add(1), 0);
        }
    }
    ensure(bytes.split_off(..at.div_ceil(8)).is_some(), CUT_SHORT)
}

const CUT_SHORT: &str = "a split's levels run past the end";

/// At least 57 bits, from bit `at` on. Zeros stand for any beyond the end.
#[inline(always)]
fn bits_from(bytes: &[u8], at: usize) -> Result<u64> {
    ensure(at / 8 < bytes.len(), CUT_SHORT)?;
    let word = match bytes[at / 8..].first_chunk() {
        Some(&word) => u64::from_le_bytes(word),
        None => bytes[at / 8..].iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    };
    Ok(word >> (at % 8))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::{Purpose, Random};

    #[test]
    fn lists_of_any_density_come_back() {
        let (mut random, mut forms) = (Random::new(0, Purpose::Root), [0, 0]);
        for (len, most_skipped) in (0..60).flat_map(|len| [1, 3, 200, 1 << 24].map(|m| (len, m))) {
            let mut next = 0;
            let level = |at| {
                // One long skip makes a long run of zeros.
                next += random.below(most_skipped) as u32 + if at == 40 { 5000 } else { 1 };
                (next - 1, random.below(2) == 1)
            };
            let (levels, mut bytes): (Vec<_>, _) = ((0..len).map(level).collect(), vec![0xFF]);
            forms[usize::from(write(&levels, &mut bytes).unwrap())] += 1;
            let (mut rest, mut again) = (&bytes[1..], vec![(9, true)]);
            read(&mut rest, &mut again).unwrap();
            assert_eq!((&again, rest), (&levels, &[][..]));
            assert!(read(&mut &bytes[1..bytes.len() - 1], &mut again).is_err());
        }
        assert!(forms.iter().all(|&count| count > 10));
    }

    #[test]
    fn a_level_of_a_full_list_takes_two_bits() {
        let (levels, mut bytes): (Vec<_>, _) =
            ((0..3000).map(|at| (at, at % 3 == 0)).collect(), vec![]);
        write(&levels, &mut bytes).unwrap();
        assert_eq!(bytes.len(), 4 + 3000 / 4);
    }
}
