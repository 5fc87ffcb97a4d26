//! Forests in which every split has two branches and a side for gaps, at 8 bytes a node.

use super::{Model, keys};
use crate::error::Result;
use crate::memory::filled;
use crate::parallel::Job;
use crate::tree;
use crate::tree::{Split, Summary, Test, Tree, Unknown};

const GAP_GOES_LEFT: u32 = 1;
/// The test is of one of many levels, and the payload says where its set starts.
pub(crate) const BY_SET: u32 = 2;
pub(crate) const FLAG_BITS: u32 = 2;

/// A leaf tests the spare cell that ends each row, and is its own left child, so a walk stays there.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Node(u64);

impl Node {
    /// A threshold's key, the start of a set, or from the top down a bit for each level that goes
    /// left. For a leaf, see [`Packed::add_leaves`].
    #[inline(always)]
    pub fn payload(self) -> u32 {
        self.limit(0)
    }

    /// From the low bits up: the column, the flags, and how far on the left child is. The right
    /// child follows that.
    #[inline(always)]
    pub fn word(self) -> u32 {
        self.0 as u32
    }

    /// What a cell's key must exceed to go right.
    #[inline(always)]
    pub fn limit(self, shift: u8) -> u32 {
        (self.0.wrapping_shl(shift.into()) >> 32) as u32
    }
}

/// What does not fit in a tree's nodes.
#[derive(Debug, Default)]
struct Overflow {
    numbers: Vec<f64>,
    /// A slot, whether it is its leaf's last, and its value.
    slots: Vec<(u32, bool, f64)>,
    /// Each set starts with a count and a flag; see [`Packed::set_goes_right`].
    sets: Vec<u32>,
}

#[derive(Debug)]
pub(crate) struct Packed {
    pub(crate) nodes: Vec<Node>,
    pub(crate) roots: Vec<u32>,
    /// The bits of a word that hold the column. If 0, it did not fit there and is in `features`.
    pub(crate) feature_bits: u32,
    pub(crate) features: Vec<u32>,
    /// Whether walks can meet such columns, or sets.
    pub(crate) is_general: bool,
    overflow: Vec<Overflow>,
    is_single_number: bool,
}

impl Packed {
    /// `None` if some tree needs the general walker.
    pub fn new(model: &Model, job: &Job) -> Result<Option<Self>> {
        let n_nodes = model.n_nodes();
        let is_plain =
            |node: &tree::Node| !matches!(node, tree::Node::Split(split) if !is_packable(split));
        let are_plain =
            job.map(&model.trees, |(): &mut (), tree| Ok(tree.nodes.iter().all(is_plain)))?;
        let largest = model.trees.iter().map(|tree| tree.n_nodes()).max().unwrap_or(1);
        let bits = |largest: usize| largest.ilog2() + 1;
        let Some(spare_bits) = (32 - FLAG_BITS).checked_sub(bits(largest)) else { return Ok(None) };
        if are_plain.contains(&false) || n_nodes > u32::MAX as usize {
            return Ok(None);
        }
        let feature_bits =
            Some(bits(model.schema.features.len())).filter(|&bits| bits <= spare_bits).unwrap_or(0);
        let is_single_number =
            !model.schema.target.classifies() && model.schema.target.width() == 1;
        let mut nodes = filled(Node::default(), n_nodes)?;
        let mut features = filled(0, if feature_bits == 0 { n_nodes } else { 0 })?;
        let (mut rest, mut rest_features) = (&mut nodes[..], &mut features[..]);
        let (mut parts, mut roots) = (Vec::new(), Vec::new());
        for tree in &model.trees {
            roots.push((n_nodes - rest.len()) as u32);
            let own = rest.split_off_mut(..tree.n_nodes()).unwrap_or_default();
            parts.push((
                tree,
                own,
                rest_features.split_off_mut(..tree.n_nodes()).unwrap_or_default(),
            ));
        }
        let overflow = job.map(parts, |(): &mut (), (tree, nodes, features)| {
            Packer { model, feature_bits, is_single_number, overflow: Overflow::default() }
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

    /// The shift of a gap.
    pub(crate) fn gap_shift(&self) -> u8 {
        63 - self.feature_bits as u8
    }

    /// A packed node's number in its own tree.
    pub(crate) fn node_of(&self, tree: usize, packed: u32) -> u32 {
        packed - self.roots[tree]
    }

    /// A set is a bitmap of the keys that go right, if its count is 0. Otherwise it lists that many
    /// keys in order, which go the other way than its flag says.
    #[inline]
    pub(crate) fn set_goes_right(&self, tree: usize, start: u32, key: u32) -> bool {
        let set = &self.overflow[tree].sets[start as usize..];
        match set[0] as usize {
            0 => set[2 + key as usize / 32] >> (key % 32) & 1 == 1,
            count => set[2..2 + count].binary_search(&key).is_ok() != (set[1] == 1),
        }
    }

    /// A leaf's payload indexes the numbers, if the target is one number. Otherwise it is a certain
    /// class, or lies that far beyond `width` in the slots.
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

fn is_packable(split: &Split) -> bool {
    split.children.len() == 2
        && matches!(split.unknown, Unknown::Branch(_))
        && matches!(split.test, Test::AtMost(_) | Test::Subset(_))
}

struct Packer<'a> {
    model: &'a Model,
    feature_bits: u32,
    is_single_number: bool,
    overflow: Overflow,
}

impl Packer<'_> {
    fn pack(mut self, tree: &Tree, nodes: &mut [Node], features: &mut [u32]) -> Result<Overflow> {
        let sentinel = self.model.schema.features.len() as u32;
        for ((packed, node), at) in nodes.iter_mut().zip(&tree.nodes).zip(0..) {
            let ((payload, flags), feature, distance) = match node.split() {
                Some(split) => (self.pack_test(&split)?, split.feature, split.children.start - at),
                None => ((self.pack_leaf(&node.summary().unwrap_or_default())?, 0), sentinel, 0),
            };
            let mut word = (distance << FLAG_BITS | flags) << self.feature_bits;
            *features.get_mut(at as usize).unwrap_or(&mut word) |= feature;
            *packed = Node(u64::from(payload) << 32 | u64::from(word));
        }
        Ok(self.overflow)
    }

    /// The payload and the flags.
    #[inline]
    fn pack_test(&mut self, split: &Split) -> Result<(u32, u32)> {
        let gap_right = split.unknown == Unknown::Branch(1);
        let flags = if gap_right { 0 } else { GAP_GOES_LEFT };
        let levels = match &split.test {
            Test::AtMost(threshold) => return Ok((keys::of_threshold(*threshold), flags)),
            Test::Subset(levels) => levels,
            Test::EachLevel(_) | Test::Intervals(_) => unreachable!("checked by is_packable"),
        };
        let exceptions =
            levels.iter().filter(|level| level.1 != gap_right).map(|level| level.0 + 1);
        let n_levels =
            self.model.schema.features[split.feature as usize].levels().map_or(0, <[_]>::len);
        let (n_words, usual) = (n_levels / 32 + 1, if gap_right { u32::MAX } else { 0 });
        if n_levels <= keys::FEW_LEVELS {
            return Ok((exceptions.fold(!usual, |bits, key| bits ^ 1 << (32 - key)), flags));
        }
        let (sets, count) = (&mut self.overflow.sets, exceptions.clone().count());
        let start = sets.len();
        // A bitmap is quicker, but must stay in proportion to the split.
        if n_words <= count + 16 {
            sets.try_reserve(2 + n_words)?;
            sets.extend([0, 0].into_iter().chain(std::iter::repeat_n(usual, n_words)));
            exceptions.for_each(|key| sets[start + 2 + key as usize / 32] ^= 1 << (key % 32));
        } else {
            // The last entry matches no key, and keeps the count above 0.
            sets.try_reserve(3 + count)?;
            sets.extend(
                [count as u32 + 1, gap_right.into()]
                    .into_iter()
                    .chain(exceptions)
                    .chain([u32::MAX]),
            );
        }
        Ok((start as u32, BY_SET))
    }

    #[inline]
    fn pack_leaf(&mut self, leaf: &Summary) -> Result<u32> {
        let (target, Overflow { numbers, slots, .. }) =
            (&self.model.schema.target, &mut self.overflow);
        let start = slots.len();
        let value = match leaf.value[..] {
            [(_, number)] if self.is_single_number => {
                numbers.try_reserve(1)?;
                numbers.push(number);
                return Ok(numbers.len() as u32 - 1);
            }
            [(class, 1.0)] => return Ok(class),
            _ => self.model.vote(&leaf.value),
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
