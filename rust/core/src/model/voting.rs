//! How the trees of a forest vote.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::schema::Target;
use crate::tree::Slots;

/// How a forest combines its trees' classes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Voting {
    /// The mean of their probabilities.
    #[default]
    Soft,
    /// One vote each. Probabilities are shares of the vote.
    Hard,
}

impl Voting {
    /// What a tree contributes to the forest when it predicts `value`.
    #[inline]
    pub(crate) fn vote<'a>(self, target: &Target, value: &'a Slots) -> Cow<'a, Slots> {
        if self == Self::Soft {
            return Cow::Borrowed(value);
        }
        let mut dense = vec![0.0; target.width()];
        value.iter().for_each(|&(slot, share)| dense[slot as usize] = share);
        target.harden(&mut dense);
        Cow::Owned((0..).zip(dense).filter(|&(_, vote)| vote > 0.0).collect())
    }
}
