//! The general walker: takes one row through any tree, under any missing-value policy.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::packed::SplitForm;
use super::split::{Split, Unknown};
use super::{Tree, keys, level_set};
use crate::ties::heaviest;

/// Trees that predict a column from the others, for the policies that impute missing values.
#[derive(Clone, Debug, Default)]
pub struct Helpers(pub(crate) BTreeMap<u32, Arc<Tree>>);

impl Helpers {
    /// A column's predicted cell; NaN if it has no helper. A helper needs no helpers.
    pub(crate) fn infer(&self, feature: u32, cell: &dyn Fn(u32) -> f64) -> f64 {
        let Some(helper) = self.0.get(&feature) else { return f64::NAN };
        helper.inferred(helper.apply(&cell, &Self::default()))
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
    /// The cell that this helper tree predicts for a row that ends at `node`.
    pub(crate) fn inferred(&self, node: u32) -> f64 {
        let value = self.value(node);
        match self.measure.criterion.classifies() {
            true => heaviest(value.into_iter()).map_or(f64::NAN, f64::from),
            false => value.first().map_or(f64::NAN, |&(_, mean)| mean),
        }
    }

    /// Where a row goes from a node, and that node's first child. `None` at a leaf.
    ///
    /// It equals [`Split::route`], but decodes no split.
    #[inline]
    pub(crate) fn route(
        &self,
        at: u32,
        cell: &impl Fn(u32) -> f64,
        helpers: &Helpers,
    ) -> Option<(Route<'_>, u32)> {
        let (node, layout) = (self.node(at), self.layout);
        let known = || Some(cell(layout.column(node) - 1)).filter(|cell| !cell.is_nan());
        let goes_right = match layout.split_form(node)? {
            SplitForm::Threshold => {
                known().map(|cell| cell > keys::to_threshold(node.payload(), self.tail(at)))
            }
            SplitForm::FewLevels => known()
                .filter(|&level| (level as usize) < keys::FEW_LEVELS)
                .map(|level| node.payload() << (level as u32) < keys::ZERO),
            SplitForm::ManyLevels => {
                let set = level_set::Set::of(&self.bytes, at, node);
                known()
                    .map(keys::of_level)
                    .filter(|&key| set.covers(key))
                    .map(|key| set.goes_right(key))
            }
            SplitForm::Boxed => {
                let split = self.boxed(at)?;
                return Some((split.route(cell, helpers), split.children.start));
            }
        };
        let goes_right = goes_right.unwrap_or(layout.missing_goes_right(node));
        Some((Route::Branch(goes_right.into()), at + layout.distance(node)))
    }

    /// The child that a row goes to whole. `None` at a leaf, and where the row halts or divides.
    #[inline]
    pub(crate) fn step(
        &self,
        node: u32,
        cell: &impl Fn(u32) -> f64,
        helpers: &Helpers,
    ) -> Option<u32> {
        match self.route(node, cell, helpers)? {
            (Route::Branch(branch), first) => Some(first + branch),
            (Route::Halt | Route::Combine(_), _) => None,
        }
    }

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
        visit: impl FnMut(Visit),
    ) {
        self.walk_from(0, cell, helpers, is_cut, visit);
    }

    #[inline]
    fn walk_from(
        &self,
        start: u32,
        cell: &impl Fn(u32) -> f64,
        helpers: &Helpers,
        is_cut: impl Fn(u32) -> bool,
        mut visit: impl FnMut(Visit),
    ) {
        let (mut next, mut pending) = (Some((start, 1.0)), Vec::new());
        while let Some((node, share)) = next.take().or_else(|| pending.pop()) {
            let route = if is_cut(node) { None } else { self.route(node, cell, helpers) };
            match route {
                Some((Route::Branch(branch), first)) => next = Some((first + branch, share)),
                Some((Route::Combine(shares), first)) => {
                    let parts = (first..).zip(shares).filter(|(_, part)| **part > 0.0);
                    pending.extend(parts.map(|(child, part)| (child, share * part)));
                }
                Some((Route::Halt, _)) | None => {}
            }
            visit(Visit { node, share, is_end: matches!(route, Some((Route::Halt, _)) | None) });
        }
    }

    /// The last node that a row reaches whole: its leaf, unless it halts or divides on the way.
    pub fn apply(&self, cell: &impl Fn(u32) -> f64, helpers: &Helpers) -> u32 {
        let mut node = 0;
        while let Some(child) = self.step(node, cell, helpers) {
            node = child;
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
        self.predict_from(0, cell, helpers, factor, prediction);
    }

    /// [`Tree::predict_into`], for a row that is known to reach `start` whole.
    #[inline]
    pub(crate) fn predict_from(
        &self,
        start: u32,
        cell: &impl Fn(u32) -> f64,
        helpers: &Helpers,
        factor: f64,
        prediction: &mut [f64],
    ) {
        let add = |Visit { node, share, is_end }| {
            if is_end {
                self.visit_value(node, |slot, value| {
                    prediction[slot as usize] += factor * share * value
                });
            }
        };
        self.walk_from(start, cell, helpers, |_| false, add);
    }
}
