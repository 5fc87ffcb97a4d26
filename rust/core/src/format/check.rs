//! The rules that a model from outside must meet before anything walks it.

use crate::codec::{damaged, ensure};
use crate::error::Result;
use crate::schema::{Feature, Schema};
use crate::tree::{Measure, Split, Summary, Test, Unknown};

/// Calls the model damaged unless a node `fits`, as one of the [`Rules`] says.
#[inline(always)]
pub(super) fn check_node(fits: bool) -> Result<()> {
    ensure(fits, "a node does not fit the schema")
}

/// Checks the numbers that another library gave a tree's nodes.
pub(super) fn check_ids(ids: &[u32], n_nodes: u32) -> Result<()> {
    let mut sorted = ids.to_vec();
    sorted.sort_unstable();
    ensure(sorted.into_iter().eq(0..n_nodes) && ids[0] == 0, "node numbers repeat")
}

#[inline]
fn is_amount(amount: f64) -> bool {
    (0.0..f64::INFINITY).contains(&amount)
}

/// What the nodes of one tree must fit.
#[derive(Clone, Copy)]
pub(super) struct Rules<'a> {
    pub features: &'a [Feature],
    pub classifies: bool,
    n_outputs: usize,
    pub width: usize,
}

impl<'a> Rules<'a> {
    /// For a tree that predicts the schema's target, or the column `helped`.
    pub fn new(schema: &'a Schema, helped: Option<u32>) -> Result<Self> {
        let (features, target) = (&schema.features[..], &schema.target);
        let (classifies, n_outputs, width) = match helped {
            None => (target.classifies(), target.n_outputs(), target.width()),
            Some(feature) => {
                let column = features.get(feature as usize);
                let levels =
                    column.ok_or_else(|| damaged("a helper has no column"))?.unordered_levels();
                (levels.is_some(), 1, levels.map_or(1, <[_]>::len))
            }
        };
        Ok(Self { features, classifies, n_outputs, width })
    }

    pub fn check_measure(&self, measure: Measure) -> Result<()> {
        let fits = measure.criterion.classifies() == self.classifies
            && measure.n_outputs == self.n_outputs;
        ensure(
            fits && measure.target_scale > 0.0 && measure.target_scale.is_finite(),
            "a tree does not fit the target",
        )
    }

    #[inline]
    fn is_value(&self, &(slot, value): &(u32, f64)) -> bool {
        let is_share = (0.0..1.001).contains(&value);
        (slot as usize) < self.width && if self.classifies { is_share } else { value.is_finite() }
    }

    #[inline]
    pub fn is_threshold(&self, feature: u32, threshold: f64) -> bool {
        !threshold.is_nan()
            && self
                .features
                .get(feature as usize)
                .is_some_and(|column| column.unordered_levels().is_none())
    }

    #[inline(always)]
    pub fn is_summary(&self, summary: &Summary) -> bool {
        is_amount(summary.weight)
            && is_amount(summary.rows)
            && summary.impurity >= 0.0
            && summary.value.len() >= self.n_outputs
            && summary.value.is_sorted_by(|a, b| a.0 < b.0)
            && summary.value.iter().all(|value| self.is_value(value))
    }

    #[inline]
    pub fn is_subset(&self, feature: u32, listed: &[(u32, bool)]) -> bool {
        let levels = self.features.get(feature as usize).and_then(Feature::unordered_levels);
        listed.is_sorted_by(|a, b| a.0 < b.0)
            && levels
                .is_some_and(|all| listed.last().is_none_or(|last| (last.0 as usize) < all.len()))
    }

    #[inline]
    fn is_test(&self, feature: u32, test: &Test) -> bool {
        let Some(column) = self.features.get(feature as usize) else { return false };
        match (test, column.unordered_levels()) {
            (Test::AtMost(threshold), _) => self.is_threshold(feature, *threshold),
            (Test::Intervals(cuts), None) => {
                cuts.is_sorted_by(|a, b| a < b) && cuts.iter().all(|cut| !cut.is_nan())
            }
            (Test::Subset(listed), _) => self.is_subset(feature, listed),
            (Test::EachLevel(n_levels), Some(levels)) => *n_levels as usize == levels.len(),
            _ => false,
        }
    }

    pub fn is_split(&self, split: &Split) -> bool {
        let (n_branches, n_children) = (split.test.n_branches() as usize, split.children.len());
        let is_child = |branch: u32| (branch as usize) < n_children;
        let can_halt = split.summary.is_some();
        let routes_missing = match &split.unknown {
            Unknown::Branch(branch) | Unknown::Infer(branch) => is_child(*branch),
            Unknown::Halt => can_halt,
            Unknown::Combine(shares) => {
                let is_whole = (shares.iter().sum::<f64>() - 1.0).abs() < 1e-6;
                shares.len() == n_branches && is_whole && shares.iter().all(|&share| share >= 0.0)
            }
            Unknown::Surrogates(rules, otherwise) => {
                rules.iter().all(|rule| {
                    rule.test.n_branches() == 2 && self.is_test(rule.feature, &rule.test)
                }) && otherwise.map_or(can_halt, is_child)
            }
        };
        self.is_test(split.feature, &split.test)
            && n_children >= 2
            && (n_branches..=n_branches + 1).contains(&n_children)
            && routes_missing
            && split.summary.as_ref().is_none_or(|summary| self.is_summary(summary))
    }
}
