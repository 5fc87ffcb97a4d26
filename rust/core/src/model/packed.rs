//! A copy of the forest at 8 bytes a node, for fast prediction.
//!
//! It exists only if every split has two branches and a fixed side for missing values. Nodes keep
//! their order, and trees lie one after another. From the high bits down, a node holds:
//!
//! | Field | Bits | At a split | At a leaf |
//! |---|---|---|---|
//! | payload | 32 | The test: see [`PackedNode::payload`] | The value: see [`Packed::add_leaves`] |
//! | distance | the rest | How far on the left child is; the right one follows it | 0 |
//! | flags | [`FLAG_BITS`] | [`BY_SET`] and [`MISSING_GOES_LEFT`] | 0 |
//! | column | [`Packed::feature_bits`] | The tested column | The spare cell that ends each row |
//!
//! So a leaf is its own left child, and tests a cell that never goes right. A walk that reaches one
//! stays there, and the walker needs no branch to notice. [`keys`] explains the comparison.

use std::sync::Arc;

use super::keys;
use super::voting::Voting;
use crate::error::Result;
use crate::memory::filled;
use crate::parallel::Job;
use crate::schema::Schema;
use crate::tree::{Node, Split, Summary, Test, Tree, Unknown};

/// The flag that a missing cell's shift brings to the top of the limit.
const MISSING_GOES_LEFT: u32 = 1;
/// The flag of a split on many levels, whose payload says where its set starts.
pub(crate) const BY_SET: u32 = 2;
pub(crate) const FLAG_BITS: u32 = 2;

/// A split or a leaf, laid out as the [module](self) describes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PackedNode(u64);

impl PackedNode {
    /// The high half. At a split, it is a threshold's key, or the start of a set, or else a bit for
    /// each of a few levels, from the top down, which is set if the level goes left.
    #[inline(always)]
    pub fn payload(self) -> u32 {
        self.limit(0)
    }

    /// The low half: the distance, the flags and the column.
    #[inline(always)]
    pub fn word(self) -> u32 {
        self.0 as u32
    }

    /// What the key of a cell with this shift must exceed to go right. A number's shift is 0.
    #[inline(always)]
    pub fn limit(self, shift: u8) -> u32 {
        (self.0.wrapping_shl(shift.into()) >> 32) as u32
    }
}

/// What does not fit in a tree's nodes.
#[derive(Debug, Default)]
struct Overflow {
    /// The leaves' values, if the target is one number.
    numbers: Vec<f64>,
    /// The other leaves' values: a slot, whether it is its leaf's last, and what it holds.
    slots: Vec<(u32, bool, f64)>,
    /// The sets of levels, as [`Packed::set_goes_right`] reads them.
    sets: Vec<u32>,
}

/// All the trees of a model, packed.
#[derive(Debug)]
pub(crate) struct Packed {
    pub(crate) nodes: Vec<PackedNode>,
    /// Where each tree starts in `nodes`.
    pub(crate) roots: Vec<u32>,
    /// How many bits of a node hold the column. It is 0 if columns and distances do not both fit.
    pub(crate) feature_bits: u32,
    /// Each node's column if `feature_bits` is 0, and otherwise empty.
    pub(crate) features: Vec<u32>,
    /// Whether walks need the slower loop, which can read `features` and sets.
    pub(crate) is_general: bool,
    /// One for each tree.
    overflow: Vec<Overflow>,
    is_single_number: bool,
}

impl Packed {
    /// `None` if some tree needs the general walker.
    pub fn new(
        schema: &Schema,
        trees: &[Arc<Tree>],
        voting: Voting,
        job: &Job,
    ) -> Result<Option<Self>> {
        let n_nodes: usize = trees.iter().map(|tree| tree.n_nodes()).sum();
        let are_packable =
            job.map(trees, |(): &mut (), tree| Ok(tree.nodes.iter().all(is_packable)))?;
        let largest = trees.iter().map(|tree| tree.n_nodes()).max().unwrap_or(1);
        let bits = |largest: usize| largest.ilog2() + 1;
        let Some(spare_bits) = (32 - FLAG_BITS).checked_sub(bits(largest)) else { return Ok(None) };
        if are_packable.contains(&false) || n_nodes > u32::MAX as usize {
            return Ok(None);
        }
        let feature_bits =
            Some(bits(schema.features.len())).filter(|&bits| bits <= spare_bits).unwrap_or(0);
        let is_single_number = !schema.target.classifies() && schema.target.width() == 1;
        let mut nodes = filled(PackedNode::default(), n_nodes)?;
        let mut features = filled(0, if feature_bits == 0 { n_nodes } else { 0 })?;
        let (mut rest, mut rest_features) = (&mut nodes[..], &mut features[..]);
        let (mut parts, mut roots) = (Vec::new(), Vec::new());
        for tree in trees {
            roots.push((n_nodes - rest.len()) as u32);
            let own = rest.split_off_mut(..tree.n_nodes()).unwrap_or_default();
            parts.push((
                tree,
                own,
                rest_features.split_off_mut(..tree.n_nodes()).unwrap_or_default(),
            ));
        }
        let overflow = job.map(parts, |(): &mut (), (tree, nodes, features)| {
            Packer { schema, voting, feature_bits, is_single_number, overflow: Overflow::default() }
                .pack(tree, nodes, features)
        })?;
        let fits = |own: &Overflow| own.sets.len().max(own.slots.len()) < 1 << 31;
        let all_fit = overflow.iter().all(fits);
        Ok(all_fit.then_some(Self {
            nodes,
            roots,
            feature_bits,
            features,
            is_general: feature_bits == 0 || overflow.iter().any(|own| !own.sets.is_empty()),
            overflow,
            is_single_number,
        }))
    }

    /// Whether the whole forest is likely to stay in the cache.
    pub(crate) fn fits_in_cache(&self) -> bool {
        self.nodes.len() < 1 << 20
    }

    /// The shift of a missing cell, which brings [`MISSING_GOES_LEFT`] to the top.
    pub(crate) fn missing_shift(&self) -> u8 {
        63 - self.feature_bits as u8
    }

    /// A packed node's number in its own tree.
    pub(crate) fn node_of(&self, tree: usize, packed: u32) -> u32 {
        packed - self.roots[tree]
    }

    /// Whether the level of this key goes right at the split whose set is at `start`.
    ///
    /// A set has one of two forms:
    ///
    /// - `[0, 0, bitmap..]` has a bit for every key, which is set if it goes right.
    /// - `[count, usual, keys..]` lists the exceptions, in order. Other keys go right if `usual` is
    ///   1.
    #[inline]
    pub(crate) fn set_goes_right(&self, tree: usize, start: u32, key: u32) -> bool {
        let set = &self.overflow[tree].sets[start as usize..];
        match set[0] as usize {
            0 => set[2 + key as usize / 32] >> (key % 32) & 1 == 1,
            count => set[2..2 + count].binary_search(&key).is_ok() != (set[1] == 1),
        }
    }

    /// Adds `weight` times the value of the `i`th of `leaves` to the `i`th row of `out`.
    ///
    /// If the target is one number, a leaf's payload is that number's index in the tree's
    /// `numbers`. Otherwise, a payload below `width` is the class of a pure leaf, and any other is
    /// `width` plus the start of the leaf's entries in the tree's `slots`.
    #[inline]
    pub(crate) fn add_leaves(
        &self,
        tree: usize,
        leaves: &[u32],
        weight: f64,
        width: usize,
        out: &mut [f64],
    ) {
        let payloads = leaves.iter().map(|&leaf| self.nodes[leaf as usize].payload() as usize);
        let Overflow { numbers, slots, .. } = &self.overflow[tree];
        if self.is_single_number {
            out.iter_mut().zip(payloads).for_each(|(sum, at)| *sum += weight * numbers[at]);
            return;
        }
        for (row, payload) in payloads.enumerate() {
            let Some(start) = payload.checked_sub(width) else {
                out[row * width + payload] += weight;
                continue;
            };
            for &(slot, is_last, value) in &slots[start..] {
                out[row * width + slot as usize] += weight * value;
                if is_last {
                    break;
                }
            }
        }
    }
}

/// Only a boxed split can fail: the short forms of a node always fit.
fn is_packable(node: &Node) -> bool {
    let Node::Split(split) = node else { return true };
    split.children.len() == 2
        && matches!(split.unknown, Unknown::Branch(_))
        && matches!(split.test, Test::AtMost(_) | Test::Subset(_))
}

/// Packs one tree.
struct Packer<'a> {
    schema: &'a Schema,
    voting: Voting,
    feature_bits: u32,
    is_single_number: bool,
    overflow: Overflow,
}

impl Packer<'_> {
    fn pack(
        mut self,
        tree: &Tree,
        nodes: &mut [PackedNode],
        features: &mut [u32],
    ) -> Result<Overflow> {
        let spare_cell = self.schema.features.len() as u32;
        for ((packed, node), at) in nodes.iter_mut().zip(&tree.nodes).zip(0..) {
            let ((payload, flags), feature, distance) = match node.split() {
                Some(split) => (self.pack_test(&split)?, split.feature, split.children.start - at),
                None => ((self.pack_leaf(&node.summary().unwrap_or_default())?, 0), spare_cell, 0),
            };
            let mut word = (distance << FLAG_BITS | flags) << self.feature_bits;
            // The column goes into `features` if that is in use, and otherwise into the word.
            *features.get_mut(at as usize).unwrap_or(&mut word) |= feature;
            *packed = PackedNode(u64::from(payload) << 32 | u64::from(word));
        }
        Ok(self.overflow)
    }

    /// A split's payload and flags.
    #[inline]
    fn pack_test(&mut self, split: &Split) -> Result<(u32, u32)> {
        let missing_right = split.unknown == Unknown::Branch(1);
        let flags = if missing_right { 0 } else { MISSING_GOES_LEFT };
        let levels = match &split.test {
            Test::AtMost(threshold) => return Ok((keys::of_threshold(*threshold), flags)),
            Test::Subset(levels) => levels,
            Test::EachLevel(_) | Test::Intervals(_) => unreachable!("checked by is_packable"),
        };
        // Levels that the split does not list go with the missing values. These keys do not.
        let exceptions =
            levels.iter().filter(|level| level.1 != missing_right).map(|level| level.0 + 1);
        let n_levels = self.schema.features[split.feature as usize].levels().map_or(0, <[_]>::len);
        let (n_words, usual) = (n_levels / 32 + 1, if missing_right { u32::MAX } else { 0 });
        if n_levels <= keys::FEW_LEVELS {
            return Ok((exceptions.fold(!usual, |bits, key| bits ^ 1 << (32 - key)), flags));
        }
        let (sets, count) = (&mut self.overflow.sets, exceptions.clone().count());
        let start = sets.len();
        // A bitmap is quicker to read, but is used only if it is not much longer than the list.
        if n_words <= count + 16 {
            sets.try_reserve(2 + n_words)?;
            sets.extend([0, 0].into_iter().chain(std::iter::repeat_n(usual, n_words)));
            exceptions.for_each(|key| sets[start + 2 + key as usize / 32] ^= 1 << (key % 32));
        } else {
            // The last entry matches no key, and keeps the count above 0.
            sets.try_reserve(3 + count)?;
            sets.extend(
                [count as u32 + 1, missing_right.into()]
                    .into_iter()
                    .chain(exceptions)
                    .chain([u32::MAX]),
            );
        }
        Ok((start as u32, BY_SET))
    }

    /// A leaf's payload.
    #[inline]
    fn pack_leaf(&mut self, leaf: &Summary) -> Result<u32> {
        let (target, Overflow { numbers, slots, .. }) = (&self.schema.target, &mut self.overflow);
        let start = slots.len();
        let value = match leaf.value[..] {
            [(_, number)] if self.is_single_number => {
                numbers.try_reserve(1)?;
                numbers.push(number);
                return Ok(numbers.len() as u32 - 1);
            }
            [(class, 1.0)] => return Ok(class),
            _ => self.voting.vote(target, &leaf.value),
        };
        slots.try_reserve(value.len())?;
        slots.extend(
            value
                .iter()
                .enumerate()
                .map(|(at, &(slot, share))| (slot, at + 1 == value.len(), share)),
        );
        Ok((target.width() + start) as u32)
    }
}
