//! Reads what a packed tree's nodes predict, and what it remembers of their training rows.

use std::borrow::Cow;
use std::ops::Range;

use super::packed::{LeafForm, PackedNode};
use super::summary::{Slots, Summary};
use super::{NODE_BYTES, Tree, leaf_stats};
use crate::codec::take;
use crate::error::Result;
use crate::memory::{Headroom, filled};

/// A slot and its value, in a tree's bytes.
const SLOT_BYTES: usize = 12;

impl Tree {
    /// Calls `visit` with each slot of a leaf's value. At a split, it only returns false.
    #[inline(always)]
    pub(crate) fn visit_leaf(&self, at: u32, visit: impl FnMut(u32, f64)) -> bool {
        let node = self.node(at);
        let form = self.layout.leaf_form(node);
        form.map(|form| self.visit_form(form, node, || self.tail(at), visit)).is_some()
    }

    #[inline(always)]
    fn visit_form(
        &self,
        form: LeafForm,
        node: PackedNode,
        tail: impl Fn() -> u32,
        mut visit: impl FnMut(u32, f64),
    ) {
        let whole = || u64::from(node.payload()) << 32 | u64::from(tail());
        match form {
            LeafForm::Number => visit(0, f64::from_bits(whole())),
            LeafForm::OneClass => visit(node.payload(), 1.0),
            LeafForm::TwoClasses => {
                for (class, share) in two_classes(node.payload(), tail()) {
                    visit(class, share);
                }
            }
            LeafForm::Slots => {
                let mut bytes = &self.bytes[whole() as usize..];
                let n_slots = take(&mut bytes).unwrap_or(0);
                for &[a, b, c, d, value @ ..] in &bytes.as_chunks::<SLOT_BYTES>().0[..n_slots] {
                    visit(u32::from_le_bytes([a, b, c, d]), f64::from_le_bytes(value));
                }
            }
        }
    }

    /// Adds `weight` times the value at each of `ends`, less `root`, to the next `width` slots of `out`, and
    /// returns how many it added. It stops at a split. If the vote `is_hard`, it also stops at a leaf
    /// whose winner is not plain.
    #[inline(always)]
    pub(crate) fn add_leaves(
        &self,
        (ends, root): (&[u32], u32),
        weight: f64,
        is_hard: bool,
        width: usize,
        out: &mut [f64],
    ) -> usize {
        let (nodes, rest) = self.bytes.split_at(self.n_nodes() * NODE_BYTES);
        let (nodes, tails) = (nodes.as_chunks().0, &rest.as_chunks().0[..self.n_nodes()]);
        let layout = self.layout;
        for (row, &end) in ends.iter().enumerate() {
            let end = end - root;
            let (node, first) = (PackedNode::from_bytes(nodes[end as usize]), row * width);
            let tail = || u32::from_le_bytes(tails[end as usize]);
            let mut add = |slot: u32, value: f64| out[first + slot as usize] += weight * value;
            match layout.leaf_form(node) {
                Some(LeafForm::Number) => self.visit_form(LeafForm::Number, node, tail, add),
                Some(LeafForm::OneClass) => self.visit_form(LeafForm::OneClass, node, tail, add),
                Some(form) if !is_hard => self.visit_form(form, node, tail, add),
                Some(LeafForm::TwoClasses) => match two_classes(node.payload(), tail()) {
                    [(class, share), _] | [_, (class, share)] if share > 0.5 => add(class, 1.0),
                    _ => return row,
                },
                _ => return row,
            }
        }
        ends.len()
    }

    /// Calls `visit` with each slot of a node's [value](Tree::value).
    #[inline(always)]
    pub(crate) fn visit_value(&self, node: u32, mut visit: impl FnMut(u32, f64)) {
        if !self.visit_leaf(node, &mut visit) {
            let value = self.split_summary(node).into_iter().flat_map(|summary| &summary.value);
            value.for_each(|&(slot, value)| visit(slot, value));
        }
    }

    /// What a node predicts for a row that ends there. It is empty at a split that stores no
    /// summary, where no row can end.
    #[inline]
    pub fn value(&self, node: u32) -> Slots {
        let mut value = Slots::new();
        self.visit_value(node, |slot, own| value.push((slot, own)));
        value
    }

    /// Each leaf and its summary, in preorder.
    pub fn leaves(&self) -> impl Iterator<Item = (u32, Summary)> {
        let grown = self.unshrunk();
        let mut stats = &grown.bytes[grown.leaf_stats..];
        self.preorder().filter(|&node| self.is_leaf(node)).map(move |node| {
            let summary = leaf_stats::read(&mut stats, self.measure, grown.value(node));
            let mut summary = summary.expect("the packer wrote each leaf's statistics");
            if self.origin.is_some() {
                summary.value = self.value(node);
            }
            (node, summary)
        })
    }

    /// The summary of a node at which a row can stop.
    ///
    /// It decodes the leaves that come before. For many nodes, use [`Tree::value`],
    /// [`Tree::leaves`] or [`Tree::summaries`].
    pub fn summary(&self, node: u32) -> Option<Cow<'_, Summary>> {
        match self.is_leaf(node) {
            true => self.leaves().find(|leaf| leaf.0 == node).map(|leaf| Cow::Owned(leaf.1)),
            false => self.split_summary(node).map(Cow::Borrowed),
        }
    }

    /// Every node's summary, derived from the leaves where it is not stored. In a shrunk tree, the
    /// values are what it predicts, and the rest describes the training rows.
    pub fn summaries(&self) -> Result<Vec<Summary>> {
        let mut summaries = self.unshrunk().summarise(|_, _, _| Ok(()))?;
        self.visit_shrunk(|node, value| summaries[node as usize].value = value)?;
        Ok(summaries)
    }

    /// An unshrunk tree's summaries, calling `visit` with each split, its summary and its children's, from
    /// the last split to the root. It may take the children's, to save memory.
    pub(crate) fn summarise(
        &self,
        mut visit: impl FnMut(u32, &Summary, &mut [Summary]) -> Result<()>,
    ) -> Result<Vec<Summary>> {
        let mut summaries = filled(Summary::default(), self.n_nodes())?;
        let mut headroom = Headroom::default();
        for (node, leaf) in self.leaves() {
            headroom.spend(leaf.value.spilled().into())?;
            summaries[node as usize] = leaf;
        }
        for node in (0..self.n_nodes).rev().filter(|&node| !self.is_leaf(node)) {
            let Range { start, end } = self.children(node);
            let children = &mut summaries[start as usize..end as usize];
            let own = self.split_summary(node).cloned();
            let own = own.unwrap_or_else(|| self.measure.merge(children));
            headroom.spend(own.value.spilled().into())?;
            visit(node, &own, children)?;
            summaries[node as usize] = own;
        }
        Ok(summaries)
    }
}

/// The classes and shares that a leaf of [`LeafForm::TwoClasses`] stands for.
#[inline(always)]
pub(super) fn two_classes(classes: u32, weights: u32) -> [(u32, f64); 2] {
    let (first, second) = (f64::from(weights >> 16), f64::from(weights & 0xFFFF));
    [(classes >> 16, first / (first + second)), (classes & 0xFFFF, second / (first + second))]
}
