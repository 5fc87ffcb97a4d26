//! Finds a text among many, by its bytes.

use foldhash::HashMap;

/// The longest text that fits in one number, beside a byte for its length.
const SHORT: usize = 15;

/// By length, the bits of a number that hold a text.
const MASKS: [u128; SHORT + 1] = {
    let (mut masks, mut len) = ([0; SHORT + 1], 0);
    while len <= SHORT {
        masks[len] = (1 << (8 * len)) - 1;
        len += 1;
    }
    masks
};

/// Positions by text. Most levels are short, and those are hashed and compared as one number, with
/// no branch on their length.
#[derive(Clone, Debug, Default)]
pub(super) struct TextIndex {
    short: HashMap<u128, usize>,
    long: HashMap<Box<[u8]>, usize>,
}

impl TextIndex {
    pub fn insert(&mut self, text: &str, position: usize) {
        match text.len() {
            len @ ..=SHORT => self.short.insert(packed(text.as_bytes(), len), position),
            _ => self.long.insert(text.as_bytes().into(), position),
        };
    }

    /// The position of the text `bytes[..len]`. It is found sooner if `bytes` goes on beyond it.
    #[inline(always)]
    pub fn get(&self, bytes: &[u8], len: usize) -> Option<usize> {
        match len {
            ..=SHORT => self.short.get(&packed(bytes, len)).copied(),
            _ => self.long.get(&bytes[..len]).copied(),
        }
    }
}

/// The short text `bytes[..len]` as a number: its bytes from the lowest up, and its length on top.
#[inline(always)]
fn packed(bytes: &[u8], len: usize) -> u128 {
    let text = match bytes.first_chunk() {
        Some(&wide) => u128::from_le_bytes(wide) & MASKS[len],
        None => from_ends(&bytes[..len]),
    };
    text | (len as u128) << (8 * SHORT)
}

/// Reads up to 16 bytes as two pieces that may overlap, which is quicker than a copy of any length.
#[inline(always)]
fn from_ends(text: &[u8]) -> u128 {
    if let (Some(&first), Some(&last)) = (text.first_chunk(), text.last_chunk()) {
        let [first, last] = [first, last].map(|end| u128::from(u64::from_le_bytes(end)));
        first | last << (8 * (text.len() - 8))
    } else if let (Some(&first), Some(&last)) = (text.first_chunk(), text.last_chunk()) {
        let [first, last] = [first, last].map(|end| u64::from(u32::from_le_bytes(end)));
        (first | last << (8 * (text.len() - 4))).into()
    } else {
        text.iter().rev().fold(0, |higher, &byte| higher << 8 | u32::from(byte)).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_that_differ_in_one_byte_or_in_length_stay_apart_whatever_follows_them() {
        let mut texts = Vec::new();
        for len in 0..20 {
            texts.push("\0".repeat(len));
            texts.extend((0..len).map(|at| "\0".repeat(at) + "a" + &"\0".repeat(len - at - 1)));
        }
        let mut index = TextIndex::default();
        texts.iter().enumerate().for_each(|(at, text)| index.insert(text, at));
        for (at, text) in texts.iter().enumerate() {
            for n_following in 0..20 {
                let bytes = format!("{text}{}", "z".repeat(n_following)).into_bytes();
                assert_eq!(index.get(&bytes, text.len()), Some(at));
                assert_eq!(index.get(&bytes, bytes.len()).is_some(), n_following == 0);
            }
        }
    }
}
