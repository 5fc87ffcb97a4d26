//! The rules that a model from outside must meet before anything walks it.

use super::codec::{damaged, ensure};
use crate::error::Result;
use crate::schema::{Feature, Schema};
use crate::tree::{Node, Split, Summary, Test, Tree, Unknown};

/// Checks a tree that predicts the schema's target, or the column `helped`.
pub(crate) fn check_tree(schema: &Schema, tree: &Tree, helped: Option<u32>) -> Result<()> {
    let (features, target) = (&schema.features[..], &schema.target);
    let (classifies, n_outputs, width) = match helped {
        None => (target.classifies(), target.n_outputs(), target.width()),
        Some(feature) => {
            let column =
                features.get(feature as usize).ok_or_else(|| damaged("a helper has no column"))?;
            let levels = column.unordered_levels();
            (levels.is_some(), 1, levels.map_or(1, <[_]>::len))
        }
    };
    Rules { features, classifies, n_outputs, width }.check_tree(tree)
}

#[inline]
fn is_amount(amount: f64) -> bool {
    (0.0..f64::INFINITY).contains(&amount)
}

struct Rules<'a> {
    features: &'a [Feature],
    classifies: bool,
    n_outputs: usize,
    width: usize,
}

impl Rules<'_> {
    fn check_tree(&self, tree: &Tree) -> Result<()> {
        let measure = tree.measure;
        let fits = measure.criterion.classifies() == self.classifies
            && measure.n_outputs == self.n_outputs;
        ensure(
            fits && measure.target_scale > 0.0 && measure.target_scale.is_finite(),
            "a tree does not fit the target",
        )?;
        if let Some(ids) = &tree.foreign_ids {
            let mut sorted = ids.to_vec();
            sorted.sort_unstable();
            let is_permutation = sorted.into_iter().eq(0..tree.n_nodes() as u32);
            ensure(is_permutation && ids[0] == 0, "node numbers repeat")?;
        }
        let is_sound = |node: &Node| match node {
            // The two common forms are judged as they stand, which halves the time to load.
            Node::Threshold { threshold, feature, .. } => self.is_threshold(*feature, *threshold),
            &Node::Pure { weight, value, slot, .. } => {
                self.n_outputs == 1 && is_amount(weight) && self.is_value(&(slot.into(), value))
            }
            _ => {
                node.split().is_none_or(|s| self.is_split(&s))
                    && node.summary().is_none_or(|s| self.is_summary(&s))
            }
        };
        ensure(tree.nodes.iter().all(is_sound), "a node does not fit the schema")
    }

    #[inline]
    fn is_value(&self, &(slot, value): &(u32, f64)) -> bool {
        let is_share = (0.0..1.001).contains(&value);
        (slot as usize) < self.width && if self.classifies { is_share } else { value.is_finite() }
    }

    #[inline]
    fn is_threshold(&self, feature: u32, threshold: f64) -> bool {
        !threshold.is_nan()
            && self
                .features
                .get(feature as usize)
                .is_some_and(|column| column.unordered_levels().is_none())
    }

    fn is_summary(&self, summary: &Summary) -> bool {
        is_amount(summary.weight)
            && is_amount(summary.rows)
            && summary.impurity >= 0.0
            && summary.value.len() >= self.n_outputs
            && summary.value.is_sorted_by(|a, b| a.0 < b.0)
            && summary.value.iter().all(|value| self.is_value(value))
    }

    #[inline]
    fn is_test(&self, feature: u32, test: &Test) -> bool {
        let Some(column) = self.features.get(feature as usize) else { return false };
        match (test, column.unordered_levels()) {
            (Test::AtMost(threshold), _) => self.is_threshold(feature, *threshold),
            (Test::Intervals(cuts), None) => {
                cuts.is_sorted_by(|a, b| a < b) && cuts.iter().all(|cut| !cut.is_nan())
            }
            (Test::Subset(listed), Some(levels)) => {
                listed.is_sorted_by(|a, b| a.0 < b.0)
                    && listed.iter().all(|level| (level.0 as usize) < levels.len())
            }
            (Test::EachLevel(n_levels), Some(levels)) => *n_levels as usize == levels.len(),
            _ => false,
        }
    }

    fn is_split(&self, split: &Split) -> bool {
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
    }
}
