//! Hierarchical shrinkage, after Agarwal and others (2022): each split moves the prediction by
//! less, the fewer rows it rests on.
//!
//! A shrunk tree has the nodes of the grown one, with other values at its leaves, so it is walked
//! as any other. It keeps the grown tree, which has the statistics and goes into the model file.

use std::ops::{Add, Div};
use std::sync::Arc;

use super::means::NodeMeans;
use super::packed::LeafForm;
use super::packer::{halves, list_slots};
use super::summary::Slots;
use super::{NODE_BYTES, TAIL_BYTES, Tree};
use crate::error::Result;
use crate::memory::{Headroom, filled, reserved};

/// What a shrunk tree was made from.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Origin {
    tree: Tree,
    shrinkage: f64,
    width: usize,
}

/// The share of a split's step that is kept, where its node has this weight.
#[inline(always)]
pub(crate) fn kept_share<T: Copy + Add<Output = T> + Div<Output = T>>(
    weight: T,
    shrinkage: T,
) -> T {
    weight / (weight + shrinkage)
}

impl Tree {
    /// The λ of hierarchical shrinkage, or 0 if the tree predicts its leaves' own means.
    pub fn shrinkage(&self) -> f64 {
        self.origin.as_ref().map_or(0.0, |origin| origin.shrinkage)
    }

    /// The tree as it was grown, whose values are those of its training rows.
    #[inline]
    pub fn unshrunk(&self) -> &Self {
        self.origin.as_ref().map_or(self, |origin| &origin.tree)
    }

    /// A tree that was made from `other.unshrunk()`, shrunk as `other` is.
    pub(crate) fn shrunk_like(self, other: &Self) -> Result<Self> {
        match &other.origin {
            Some(origin) => self.shrunk(origin.shrinkage, origin.width),
            None => Ok(self),
        }
    }

    /// An unshrunk tree of means, with `width` slots, shrunk by this λ.
    pub(crate) fn shrunk(self, shrinkage: f64, width: usize) -> Result<Self> {
        debug_assert!(self.origin.is_none());
        if shrinkage == 0.0 {
            return Ok(self);
        }
        let origin = Origin { tree: self, shrinkage, width };
        let (values, mut tree) = (origin.values()?, origin.tree.clone());
        let is_number = width == 1 && !tree.measure.criterion.classifies();
        let mut bytes = reserved(tree.leaf_stats + NODE_BYTES)?;
        bytes.extend_from_slice(&tree.bytes[..tree.leaf_stats]);
        for node in (0..tree.n_nodes).filter(|&node| tree.is_leaf(node)) {
            let (form, bits) = match is_number {
                true => (LeafForm::Number, values[node as usize].to_bits()),
                false => (LeafForm::Slots, list_slots(&origin.slots(&values, node), &mut bytes)?),
            };
            let (payload, tail) = halves(bits);
            let (nodes, tails) = bytes.split_at_mut(tree.n_nodes() * NODE_BYTES);
            nodes.as_chunks_mut().0[node as usize] = tree.layout.leaf(form, payload).to_bytes();
            tails.as_chunks_mut::<TAIL_BYTES>().0[node as usize] = tail.to_le_bytes();
        }
        tree.leaf_stats = bytes.len().next_multiple_of(NODE_BYTES);
        bytes.try_reserve_exact(tree.leaf_stats - bytes.len())?;
        bytes.resize(tree.leaf_stats, 0);

        // A row can also end at a split that stores its summary.
        let parents = (0..tree.n_nodes).filter(|&node| origin.tree.boxed(node).is_some());
        for node in parents {
            if let Some(summary) = &mut tree.boxed[origin.tree.tail(node) as usize].summary {
                summary.value = origin.slots(&values, node);
            }
        }
        for (node, summary) in &mut tree.split_summaries {
            summary.value = origin.slots(&values, *node);
        }
        Ok(Self { bytes: bytes.into_boxed_slice().into(), origin: Some(Arc::new(origin)), ..tree })
    }

    /// Calls `set` with each node's shrunk value. It does nothing for an unshrunk tree.
    pub(super) fn visit_shrunk(&self, mut set: impl FnMut(u32, Slots)) -> Result<()> {
        let Some(origin) = &self.origin else { return Ok(()) };
        let (values, mut headroom) = (origin.values()?, Headroom::default());
        for node in 0..self.n_nodes {
            headroom.spend(usize::from(origin.width > 2))?;
            set(node, origin.slots(&values, node));
        }
        Ok(())
    }
}

impl Origin {
    /// Node by node, each slot's shrunk value.
    fn values(&self) -> Result<Vec<f64>> {
        let (nodes, width) = (NodeMeans::of(&self.tree, self.width)?, self.width);
        // A value is a blend of the path's means. Summing the blend, and not the steps between
        // means, keeps a probability from rounding below 0 and a number from overflowing.
        let n_nodes = self.tree.n_nodes();
        let (mut values, mut kept) = (filled(0.0, nodes.means.len())?, filled(1.0, n_nodes)?);
        for (node, &parent) in nodes.parents.iter().enumerate().skip(1) {
            let (share, from) = (nodes.weights[parent as usize], parent as usize);
            kept[node] = kept_share(share, self.shrinkage).min(kept[from]);
            for (slot, mean) in nodes.mean(parent).iter().enumerate() {
                let above = values[from * width + slot];
                values[node * width + slot] = above + (kept[from] - kept[node]) * mean;
            }
        }
        let rows = values.chunks_mut(width).zip(nodes.means.chunks(width));
        for ((value, mean), kept) in rows.zip(kept) {
            value.iter_mut().zip(mean).for_each(|(value, mean)| *value += kept * mean);
        }
        if self.tree.measure.criterion.classifies() {
            values.iter_mut().for_each(|share| *share = share.min(1.0));
        }
        Ok(values)
    }

    /// A node's value, without the classes that have no share in it.
    fn slots(&self, values: &[f64], node: u32) -> Slots {
        let classifies = self.tree.measure.criterion.classifies();
        let own = values[node as usize * self.width..][..self.width].iter().copied();
        (0..).zip(own).filter(|&(_, value)| !classifies || value > 0.0).collect()
    }
}
