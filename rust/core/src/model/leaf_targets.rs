//! The training targets that a model keeps for quantiles, leaf by leaf.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::leaf_rows::LeafRows;
use crate::error::Result;
use crate::memory::collect;
use crate::tree::Tree;

/// A leaf with more rows than this keeps them sorted, so that a prediction need not read them all.
pub(crate) const LARGE_LEAF: usize = 256;

/// The training targets in each leaf of a forest.
#[derive(Clone, Debug, Default)]
pub(crate) struct LeafTargets {
    /// There are several if the trees grew on different tables.
    pub sets: Vec<Arc<TargetSet>>,
    /// Each tree's set, and where the set's rows are in it.
    pub trees: Vec<(usize, Arc<Leaves>)>,
}

/// Where a set's rows are in one tree.
#[derive(Debug)]
pub(crate) struct Leaves {
    pub rows: LeafRows,
    /// Each large leaf's rows, in the order of each output.
    pub large: BTreeMap<u32, Vec<Sorted>>,
}

impl Leaves {
    /// `homes` has the node of each of the set's rows.
    pub fn new(tree: &Tree, set: &TargetSet, homes: &[u32]) -> Result<Self> {
        let rows = LeafRows::new(tree, (0..).zip(homes.iter().copied()))?;
        let n_outputs = set.values.len() / homes.len();
        let is_large =
            |&node: &u32| rows.at(node).len() > LARGE_LEAF && tree.children(node).is_empty();
        let sort = |node: u32| {
            let by = |output| Sorted::new(set.output(output, n_outputs), rows.at(node));
            Ok((node, (0..n_outputs).map(by).collect::<Result<_>>()?))
        };
        let large = (0..tree.n_nodes() as u32).filter(is_large).map(sort).collect::<Result<_>>()?;
        Ok(Self { rows, large })
    }
}

/// The rows of positive weight in one training table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct TargetSet {
    /// Row by row, each output.
    pub values: Vec<f64>,
    /// Empty if all rows weigh the same.
    pub weights: Vec<f64>,
}

impl TargetSet {
    pub fn weight(&self, row: u32) -> f64 {
        self.weights.get(row as usize).copied().unwrap_or(1.0)
    }

    pub fn output(&self, output: usize, n_outputs: usize) -> Output<'_> {
        Output { set: self, output, n_outputs }
    }
}

/// One of a set's target columns.
#[derive(Clone, Copy)]
pub(crate) struct Output<'a> {
    set: &'a TargetSet,
    output: usize,
    n_outputs: usize,
}

impl Output<'_> {
    pub fn of(self, row: u32) -> f64 {
        self.set.values[row as usize * self.n_outputs + self.output]
    }
}

impl LeafTargets {
    /// The part that one tree needs.
    pub fn of_tree(&self, tree: usize) -> Self {
        let (set, leaves) = &self.trees[tree];
        Self { sets: vec![Arc::clone(&self.sets[*set])], trees: vec![(0, Arc::clone(leaves))] }
    }

    /// Adds the trees of another forest. Equal sets are kept once.
    pub fn append(&mut self, other: &Self) {
        let mut places = Vec::new();
        for set in &other.sets {
            let known = self.sets.iter().position(|own| Arc::ptr_eq(own, set) || own == set);
            places.push(known.unwrap_or(self.sets.len()));
            self.sets.extend(known.is_none().then(|| Arc::clone(set)));
        }
        let trees = other.trees.iter().map(|(set, leaves)| (places[*set], Arc::clone(leaves)));
        self.trees.extend(trees);
    }
}

/// A large leaf's rows, in the order of one output.
#[derive(Debug)]
pub(crate) struct Sorted {
    pub rows: Vec<u32>,
    /// The weight up to and including each. Empty if all weigh the same.
    cumulative: Vec<f64>,
}

impl Sorted {
    pub fn new(output: Output<'_>, rows: &[u32]) -> Result<Self> {
        let mut keyed = collect(rows.iter().map(|&row| (output.of(row), row)))?;
        keyed.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let rows = collect(keyed.iter().map(|&(_, row)| row))?;
        let (weighed, mut sum) = (if output.set.weights.is_empty() { &[][..] } else { &rows }, 0.0);
        let cumulative = collect(weighed.iter().map(|&row| {
            sum += output.set.weight(row);
            sum
        }))?;
        Ok(Self { rows, cumulative })
    }

    /// The weight of the first `count` rows, which is at least one.
    pub fn weight_of(&self, count: usize) -> f64 {
        self.cumulative.get(count - 1).copied().unwrap_or(count as f64)
    }
}
