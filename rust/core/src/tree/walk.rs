//! The general walker: takes one row through any tree, under any missing-value policy.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Tree;
use super::node::{Split, Unknown};
use crate::ties::heaviest;

/// Trees that predict a column from the others, for the policies that impute missing values.
#[derive(Clone, Debug, Default)]
pub struct Helpers(pub(crate) BTreeMap<u32, Arc<Tree>>);

impl Helpers {
    /// A column's predicted cell; NaN if it has no helper. A helper needs no helpers.
    pub(crate) fn infer(&self, feature: u32, cell: &dyn Fn(u32) -> f64) -> f64 {
        let Some(helper) = self.0.get(&feature) else { return f64::NAN };
        let leaf = helper.apply(&cell, &Self::default());
        let value = helper.summary(leaf).map(|summary| summary.value.clone()).unwrap_or_default();
        match helper.measure.criterion.classifies() {
            true => heaviest(value.into_iter()).map_or(f64::NAN, f64::from),
            false => value.first().map_or(f64::NAN, |&(_, mean)| mean),
        }
    }
}

/// Where a row goes from a split.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route<'a> {
    /// Into this branch.
    Branch(u32),
    /// Nowhere: the split's own summary predicts.
    Halt,
    /// Into every branch, by these shares.
    Combine(&'a [f64]),
}

impl Split {
    /// Where a row goes from this split. `cell` gives the row's cell in a column.
    #[inline]
    pub fn route(&self, cell: &impl Fn(u32) -> f64, helpers: &Helpers) -> Route<'_> {
        if let Some(branch) = self.test.branch(cell(self.feature)) {
            return Route::Branch(branch);
        }
        match &self.unknown {
            Unknown::Branch(branch) => Route::Branch(*branch),
            Unknown::Halt => Route::Halt,
            Unknown::Combine(shares) => Route::Combine(shares),
            Unknown::Infer(otherwise) => Route::Branch(
                self.test.branch(helpers.infer(self.feature, cell)).unwrap_or(*otherwise),
            ),
            Unknown::Surrogates(rules, otherwise) => {
                let directed = rules.iter().find_map(|rule| rule.branch(cell));
                directed.or(*otherwise).map_or(Route::Halt, Route::Branch)
            }
        }
    }
}

/// A row's arrival at a node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Visit {
    /// The node.
    pub node: u32,
    /// How much of the row arrives: 1 unless branches are combined.
    pub share: f64,
    /// Whether it stops here, so that this node's summary predicts.
    pub is_end: bool,
}

impl Tree {
    /// Calls `visit` at every node that a row reaches, parents first.
    ///
    /// `cell` gives the row's cell in a column, and `helpers` are the model's. Nodes for which
    /// `is_cut` holds count as leaves.
    #[inline]
    pub fn walk(
        &self,
        cell: &impl Fn(u32) -> f64,
        helpers: &Helpers,
        is_cut: impl Fn(u32) -> bool,
        mut visit: impl FnMut(Visit),
    ) {
        let (mut next, mut pending) = (Some((0, 1.0)), Vec::new());
        while let Some((node, share)) = next.take().or_else(|| pending.pop()) {
            let mut is_end = true;
            if let Some(split) = self.split(node).filter(|_| !is_cut(node)) {
                let route = split.route(cell, helpers);
                is_end = route == Route::Halt;
                match route {
                    Route::Branch(branch) => next = Some((split.children.start + branch, share)),
                    Route::Combine(shares) => {
                        let parts =
                            split.children.clone().zip(shares).filter(|(_, part)| **part > 0.0);
                        pending.extend(parts.map(|(child, part)| (child, share * part)));
                    }
                    Route::Halt => {}
                }
            }
            visit(Visit { node, share, is_end });
        }
    }

    /// The last node that a row reaches whole: its leaf, unless it halts or divides on the way.
    pub fn apply(&self, cell: &impl Fn(u32) -> f64, helpers: &Helpers) -> u32 {
        let mut node = 0;
        while let Some(split) = self.split(node) {
            let Route::Branch(branch) = split.route(cell, helpers) else { break };
            node = split.children.start + branch;
        }
        node
    }

    /// Adds `factor` times the tree's prediction for a row to `prediction`.
    #[inline]
    pub fn predict_into(
        &self,
        cell: &impl Fn(u32) -> f64,
        helpers: &Helpers,
        factor: f64,
        prediction: &mut [f64],
    ) {
        self.walk(
            cell,
            helpers,
            |_| false,
            |Visit { node, share, is_end }| {
                if let Some(summary) = is_end.then(|| self.summary(node)).flatten() {
                    summary.add_to(prediction, factor * share);
                }
            },
        );
    }
}
