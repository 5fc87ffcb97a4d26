//! Makes a [`Tree`] of nodes that come in preorder, whether from a draft or from a file.

use super::packed::{Layout, LeafForm, PackedNode, SplitForm};
use super::split::{Split, Test, Unknown};
use super::summary::{Measure, Summary};
use super::{NODE_BYTES, Needs, TAIL_BYTES, Tree, keys, leaf_stats, level_list, level_set};
use crate::codec::append;
use crate::error::Result;
use crate::memory::{Headroom, reserved};
use crate::schema::Feature;

/// A tree on its way to being packed. It numbers the nodes itself, and trusts them to fit the
/// columns and to be as many as promised.
pub(crate) struct Packer<'a> {
    features: &'a [Feature],
    layout: Layout,
    measure: Measure,
    n_nodes: u32,
    /// How many nodes have a number.
    n_numbered: u32,
    /// A stack of those that are yet to come.
    pending: Vec<u32>,
    bytes: Vec<u8>,
    leaf_stats: Vec<u8>,
    boxed: Vec<Split>,
    split_summaries: Vec<(u32, Summary)>,
    needs: Needs,
    headroom: Headroom,
}

impl<'a> Packer<'a> {
    pub fn new(features: &'a [Feature], measure: Measure, n_nodes: u32) -> Result<Self> {
        let len = n_nodes as usize * (NODE_BYTES + TAIL_BYTES);
        // A byte a node is room enough for the statistics of most trees' leaves.
        let mut bytes = reserved(len + n_nodes as usize + NODE_BYTES)?;
        bytes.resize(len, 0);
        Ok(Self {
            features,
            layout: Layout::new(features.len()),
            measure,
            n_nodes,
            n_numbered: 1,
            pending: vec![0],
            bytes,
            leaf_stats: reserved(n_nodes as usize)?,
            boxed: Vec::new(),
            split_summaries: Vec::new(),
            needs: Needs::default(),
            headroom: Headroom::default(),
        })
    }

    /// Whether some node is yet to come.
    #[inline(always)]
    pub fn is_open(&self) -> bool {
        !self.pending.is_empty()
    }

    /// How many more children the promised number of nodes allows.
    #[inline(always)]
    pub fn n_spare(&self) -> u32 {
        self.n_nodes - self.n_numbered
    }

    #[inline(always)]
    pub fn leaf(&mut self, leaf: &Summary) -> Result<()> {
        leaf_stats::write(leaf, self.measure, &mut self.leaf_stats)?;
        let (form, (payload, tail)) = match (self.measure.criterion.classifies(), &leaf.value[..]) {
            (false, &[(0, number)]) => (LeafForm::Number, halves(number.to_bits())),
            (true, &[(class, 1.0)]) => (LeafForm::OneClass, (class, 0)),
            _ => match two_classes(leaf) {
                Some(classes_and_weights) => (LeafForm::TwoClasses, classes_and_weights),
                None => (LeafForm::Slots, halves(list_slots(&leaf.value, &mut self.bytes)?)),
            },
        };
        self.put(self.layout.leaf(form, payload), tail, 0);
        Ok(())
    }

    /// A split at a threshold, with a side for missing values.
    #[inline(always)]
    pub fn threshold(&mut self, feature: u32, threshold: f64, missing_right: bool) -> Result<()> {
        let key = keys::of_threshold(threshold);
        let Some(tail) = keys::remainder(threshold, key).filter(|_| self.holds(feature)) else {
            return self.box_binary(feature, Test::AtMost(threshold), missing_right);
        };
        self.put_binary((SplitForm::Threshold, key), tail, feature, missing_right);
        Ok(())
    }

    /// A split on levels, with a side for missing values and for the levels that it does not list.
    pub fn subset(
        &mut self,
        feature: u32,
        levels: &[(u32, bool)],
        missing_right: bool,
    ) -> Result<()> {
        match self.pack_levels(feature, levels, missing_right)? {
            Some((test, tail)) => self.put_binary(test, tail, feature, missing_right),
            None => self.box_binary(feature, Test::Subset(levels.into()), missing_right)?,
        }
        Ok(())
    }

    /// The form, payload and tail of a split on levels. `None` if it must be boxed.
    fn pack_levels(
        &mut self,
        feature: u32,
        levels: &[(u32, bool)],
        missing_right: bool,
    ) -> Result<Option<((SplitForm, u32), u32)>> {
        let n_levels = self.features[feature as usize].levels().map_or(0, <[_]>::len);
        if !self.holds(feature) {
            return Ok(None);
        }
        if n_levels <= keys::FEW_LEVELS {
            let (mut left, mut listed) = (if missing_right { 0 } else { u32::MAX << 1 }, 0);
            for &(level, right) in levels {
                left ^= u32::from(right != missing_right) << 31 >> level;
                listed |= 1 << 31 >> level;
            }
            return Ok(Some(((SplitForm::FewLevels, left), listed)));
        }
        let set = level_set::write(levels, missing_right, n_levels, &mut self.bytes)?;
        let (Some(set), Ok(list)) = (set, u32::try_from(self.bytes.len())) else { return Ok(None) };
        level_list::write(levels, &mut self.bytes)?;
        self.needs.n_sets += 1;
        Ok(Some(((SplitForm::ManyLevels, set - self.next() * NODE_BYTES as u32), list)))
    }

    /// Any split. Of its children, only their number matters.
    pub fn split(&mut self, split: &Split) -> Result<()> {
        let at = self.next();
        match (&split.test, &split.unknown, split.children.len()) {
            (&Test::AtMost(threshold), &Unknown::Branch(side), 2) => {
                self.threshold(split.feature, threshold, side == 1)?;
            }
            (Test::Subset(levels), &Unknown::Branch(side), 2) => {
                self.subset(split.feature, levels, side == 1)?;
            }
            _ => return self.box_split(split.clone()),
        }
        let Some(summary) = &split.summary else { return Ok(()) };
        self.headroom.spend(1)?;
        // The split may have been boxed after all.
        match self.boxed.last_mut().filter(|last| last.children.end == self.n_numbered) {
            Some(boxed) => boxed.summary = Some(summary.clone()),
            None => {
                self.split_summaries.try_reserve(1)?;
                self.split_summaries.push((at, summary.clone()));
            }
        }
        Ok(())
    }

    #[cold]
    fn box_binary(&mut self, feature: u32, test: Test, missing_right: bool) -> Result<()> {
        let unknown = Unknown::Branch(missing_right.into());
        self.box_split(Split { feature, test, unknown, children: 0..2, summary: None })
    }

    fn box_split(&mut self, split: Split) -> Result<()> {
        let node = match split.test {
            Test::AtMost(threshold) if self.holds(split.feature) => {
                self.needs.boxes_if_missing = true;
                let test = (SplitForm::Boxed, keys::of_threshold(threshold));
                self.layout.split(test, split.feature, false, self.distance())
            }
            _ => {
                self.needs.boxes = true;
                self.layout.opaque()
            }
        };
        let (first, n_children) = (self.n_numbered, split.children.len() as u32);
        self.put(node, self.boxed.len() as u32, n_children);
        self.headroom.spend(4)?;
        self.boxed.try_reserve(1)?;
        self.boxed.push(Split { children: first..first + n_children, ..split });
        Ok(())
    }

    /// The number of the node that comes next.
    #[inline(always)]
    fn next(&self) -> u32 {
        self.pending[self.pending.len() - 1]
    }

    /// How far the next node is from its first child.
    #[inline(always)]
    fn distance(&self) -> u32 {
        self.n_numbered - self.next()
    }

    #[inline(always)]
    fn holds(&self, feature: u32) -> bool {
        self.layout.holds(feature, self.distance())
    }

    #[inline(always)]
    fn put_binary(&mut self, test: (SplitForm, u32), tail: u32, feature: u32, missing_right: bool) {
        self.put(self.layout.split(test, feature, missing_right, self.distance()), tail, 2);
    }

    /// Stores the next node, and numbers its children.
    #[inline(always)]
    fn put(&mut self, node: PackedNode, tail: u32, n_children: u32) {
        let at = self.pending.pop().unwrap_or_default() as usize;
        let (nodes, tails) = self.bytes.split_at_mut(self.n_nodes as usize * NODE_BYTES);
        nodes.as_chunks_mut().0[at] = node.to_bytes();
        tails.as_chunks_mut().0[at] = tail.to_le_bytes();
        for child in (0..n_children).rev() {
            self.pending.push(self.n_numbered + child);
        }
        self.n_numbered += n_children;
    }

    pub fn finish(mut self) -> Result<Tree> {
        debug_assert!(!self.is_open() && self.n_spare() == 0);
        let leaf_stats = self.bytes.len();
        let len = (leaf_stats + self.leaf_stats.len()).next_multiple_of(NODE_BYTES);
        self.bytes.try_reserve_exact(len - leaf_stats)?;
        self.bytes.append(&mut self.leaf_stats);
        self.bytes.resize(len, 0);
        self.split_summaries.sort_unstable_by_key(|&(node, _)| node);
        Ok(Tree {
            bytes: self.bytes.into_boxed_slice().into(),
            n_nodes: self.n_nodes,
            layout: self.layout,
            leaf_stats,
            boxed: self.boxed.into(),
            split_summaries: self.split_summaries.into(),
            needs: self.needs,
            measure: self.measure,
            foreign_ids: None,
            origin: None,
        })
    }
}

/// The payload and tail that hold these bits.
#[inline(always)]
pub(super) fn halves(bits: u64) -> (u32, u32) {
    ((bits >> 32) as u32, bits as u32)
}

/// Appends the count of slots and then the slots, and returns where.
pub(super) fn list_slots(slots: &[(u32, f64)], bytes: &mut Vec<u8>) -> Result<u64> {
    let start = bytes.len();
    append(bytes, &slots.len())?;
    for &(slot, value) in slots {
        append(bytes, &(slot.to_le_bytes(), value))?;
    }
    Ok(start as u64)
}

/// The payload and tail of [`LeafForm::TwoClasses`], if they give back the leaf's value exactly.
#[inline(always)]
fn two_classes(leaf: &Summary) -> Option<(u32, u32)> {
    let &[(first @ ..=0xFFFF, first_share), (second @ ..=0xFFFF, second_share)] = &leaf.value[..]
    else {
        return None;
    };
    let weight_of = |share: f64| u32::from((share * leaf.weight + 0.5) as u16);
    let (classes, weights) =
        (first << 16 | second, weight_of(first_share) << 16 | weight_of(second_share));
    let shares = super::leaf::two_classes(classes, weights).map(|(_, share)| share.to_bits());
    (shares == [first_share, second_share].map(f64::to_bits)).then_some((classes, weights))
}
