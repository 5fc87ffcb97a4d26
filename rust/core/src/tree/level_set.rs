//! Which of many levels go right, in a form that a walk reads with two loads.
//!
//! The bitmap of all [keys](super::keys::of_level) is cut into words of 64 bits. Deep in a tree few
//! levels are left, so most words are blank, and all of those are stored as one. Around a set's
//! *start* lie:
//!
//! | Bytes | Hold |
//! |---|---|
//! | before it, backwards | For each word of the bitmap, which of the stored words it is |
//! | the first two | How many words the bitmap has |
//! | the rest | The stored words |

use super::NODE_BYTES;
use super::packed::PackedNode;
use crate::error::Result;

const WORD_BITS: usize = 64;

/// Appends the set of a split that lists `levels`, and returns its start. Other levels go with the
/// missing values. `None` if it would not fit, or would be far longer than a list of them.
pub(super) fn write(
    levels: &[(u32, bool)],
    missing_right: bool,
    n_levels: usize,
    bytes: &mut Vec<u8>,
) -> Result<Option<u32>> {
    let n_words = n_levels / WORD_BITS + 1;
    let (first, start) = (bytes.len(), bytes.len() + n_words);
    let (Ok(length), Ok(place)) = (u16::try_from(n_words), u32::try_from(start)) else {
        return Ok(None);
    };
    if n_words > 128 + 16 * levels.len() {
        return Ok(None);
    }
    let blank = if missing_right { u64::MAX } else { 0 };
    bytes.try_reserve(n_words + 2 + 8 * n_words.min(levels.len() + 1))?;
    bytes.resize(start, u8::MAX);
    bytes.extend(length.to_le_bytes());
    let mut n_stored = 0;
    let word_of = |&(level, _): &(u32, bool)| (level as usize + 1) / WORD_BITS;
    for own in levels.chunk_by(|a, b| word_of(a) == word_of(b)) {
        let bit = |&(level, right): &(u32, bool)| {
            u64::from(right != missing_right).wrapping_shl(level + 1)
        };
        let word = own.iter().fold(blank, |word, level| word ^ bit(level));
        if word == blank {
            continue;
        }
        if n_stored == u8::MAX {
            bytes.truncate(first);
            return Ok(None);
        }
        bytes[start - 1 - word_of(&own[0])] = n_stored;
        bytes.extend(word.to_le_bytes());
        n_stored += 1;
    }
    // The blank word comes last, if it is needed.
    if usize::from(n_stored) < n_words {
        bytes[first..start].iter_mut().for_each(|index| *index = n_stored.min(*index));
        bytes.extend(blank.to_le_bytes());
    }
    Ok(Some(place))
}

/// A set in a tree's bytes.
#[derive(Clone, Copy)]
pub(crate) struct Set<'a> {
    /// All that lies before its start, and all from there on.
    before: &'a [u8],
    after: &'a [u8],
}

impl<'a> Set<'a> {
    /// The set of the split that is `node`, and lies `at` this many nodes into `bytes`.
    #[inline(always)]
    pub fn of(bytes: &'a [u8], at: u32, node: PackedNode) -> Self {
        Self::starting(bytes, at as usize * NODE_BYTES + node.payload() as usize)
    }

    #[inline(always)]
    fn starting(bytes: &'a [u8], start: usize) -> Self {
        let (before, after) = bytes.split_at(start);
        Self { before, after }
    }

    /// Whether it has a bit for this key.
    #[inline]
    pub fn covers(self, key: u32) -> bool {
        key as usize / WORD_BITS < u16::from_le_bytes([self.after[0], self.after[1]]).into()
    }

    /// Whether a key that it [covers](Set::covers) goes right.
    #[inline(always)]
    pub fn goes_right(self, key: u32) -> bool {
        let index = self.before[self.before.len().wrapping_sub(1 + key as usize / WORD_BITS)];
        u64::from_le_bytes(self.after[2..].as_chunks().0[usize::from(index)]).wrapping_shr(key) & 1
            == 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_sends_each_level_as_its_list_does() {
        for (n_levels, step) in [(33, 1), (63, 2), (64, 63), (65, 7), (3000, 1), (3000, 501)] {
            let levels: Vec<_> = (0..n_levels).step_by(step).map(|at| (at, at % 3 == 0)).collect();
            for missing_right in [false, true] {
                let mut bytes = vec![7; 3];
                let start = write(&levels, missing_right, n_levels as usize, &mut bytes);
                let set = Set::starting(&bytes, start.unwrap().unwrap() as usize);
                for key in 0..=n_levels {
                    let listed = levels.iter().find(|level| level.0 + 1 == key);
                    let expected = listed.map_or(missing_right, |level| level.1);
                    assert!(set.covers(key));
                    assert_eq!(set.goes_right(key), expected);
                }
                assert!(!set.covers(n_levels + 64));
            }
        }
    }

    #[test]
    fn a_set_that_is_too_long_leaves_no_bytes() {
        let spread: Vec<_> = (0..256).map(|word| (64 * word, true)).collect();
        for levels in [&spread[..], &spread[..2]] {
            let mut bytes = vec![7];
            assert_eq!(write(levels, false, 20_000, &mut bytes).unwrap(), None);
            assert_eq!(bytes, [7]);
        }
    }
}
