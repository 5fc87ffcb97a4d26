//! Builds a model from another library's binary trees.

use std::sync::Arc;

use super::check::{Rules, check_ids, check_node};
use crate::error::{Error, Result};
use crate::memory::probe;
use crate::model::Model;
use crate::model::grove::Planter;
use crate::schema::Schema;
use crate::settings::Criterion;
use crate::tree::{Helpers, Measure, Node, Split, Summary, Test, Tree, Unknown};

/// Room for a node, its box, and the vectors that double as they grow.
const NODE_BYTES: usize = 256;

/// A binary tree as arrays with one entry per node, as scikit-learn stores it.
#[derive(Clone, Copy, Debug)]
pub struct BinaryNodes<'a> {
    /// The left child, which has a higher number than its parent; negative at a leaf.
    pub left: &'a [i64],
    /// The right child.
    pub right: &'a [i64],
    /// The tested column.
    pub feature: &'a [i64],
    /// Values up to this go left.
    pub threshold: &'a [f64],
    /// Whether missing values go left.
    pub unknown_left: &'a [bool],
    /// The training weight.
    pub weight: &'a [f64],
    /// The number of training rows.
    pub rows: &'a [f64],
    /// The impurity.
    pub impurity: &'a [f64],
    /// Node by node, the prediction's slots.
    pub value: &'a [f64],
}

impl Model {
    /// A model of the given trees, whose nodes keep their numbers in [`Model::apply`]. Set
    /// `stores_summaries` if an inner node's value is not the weighted mean of its children's.
    ///
    /// # Errors
    /// [`Error::Format`] if there are no trees, or the arrays do not form trees that fit the
    /// schema.
    pub fn from_binary_trees(
        schema: Arc<Schema>,
        trees: &[BinaryNodes<'_>],
        criterion: Criterion,
        stores_summaries: bool,
    ) -> Result<Self> {
        schema.check()?;
        let measure =
            Measure { criterion, n_outputs: schema.target.n_outputs(), target_scale: 1.0 };
        let (rules, planter) = (Rules::new(&schema, None)?, Planter::new(trees.len()));
        rules.check_measure(measure)?;
        let convert = |nodes: &BinaryNodes<'_>| {
            probe(nodes.left.len() * NODE_BYTES + 2 * size_of_val(nodes.value))?;
            let (draft, ids) = nodes.convert(rules, stores_summaries)?;
            let mut tree = Tree::from_draft(&draft, measure, &schema.features)?;
            if ids != tree.public_ids()? {
                check_ids(&ids, ids.len() as u32)?;
                tree.foreign_ids = Some(ids.into());
            }
            planter.plant(tree)
        };
        if trees.is_empty() {
            return Err(Error::Format("it has no trees".into()));
        }
        let planted = trees.iter().map(convert).collect::<Result<_>>()?;
        let (trees, bytes) = planter.finish(planted);
        Ok(Self::new(schema, trees, Helpers::default(), true).lying_in(bytes))
    }
}

impl BinaryNodes<'_> {
    /// The checked nodes in the order of [`Tree`], and the number that each came with.
    fn convert(&self, rules: Rules<'_>, stores_summaries: bool) -> Result<(Vec<Node>, Vec<u32>)> {
        let malformed = || Error::Format("its arrays do not form a tree".into());
        let (mut nodes, mut ids, mut pending) = (vec![Node::default()], vec![0], vec![0]);
        while let Some(node) = pending.pop() {
            let (id, first) = (ids[node] as usize, nodes.len());
            let summary = self.summary(id, rules).ok_or_else(malformed)?;
            if self.left[id] < 0 {
                check_node(rules.is_summary(&summary))?;
                nodes[node] = summary.into();
                continue;
            }
            let (mut split, children) = self.split(id, first).ok_or_else(malformed)?;
            split.summary = stores_summaries.then_some(summary);
            check_node(rules.is_split(&split))?;
            nodes[node] = split.into();
            nodes.resize(first + 2, Node::default());
            ids.extend(children);
            pending.extend([first + 1, first]);
        }
        Ok((nodes, ids))
    }

    /// `None` unless the arrays have this node.
    fn summary(&self, id: usize, rules: Rules<'_>) -> Option<Summary> {
        self.left.get(id)?;
        let values = self.value.get(id * rules.width..(id + 1) * rules.width)?.iter().copied();
        let value = (0..).zip(values).filter(|slot| slot.1 != 0.0 || !rules.classifies).collect();
        let (weight, rows) = (*self.weight.get(id)?, *self.rows.get(id)?);
        // One row's impurity is 0, whatever rounding made of it.
        let impurity = if rows == 1.0 { 0.0 } else { self.impurity.get(id)?.max(0.0) };
        Some(Summary { weight, rows, impurity, value })
    }

    /// A split whose children will be numbered from `first`, and the numbers that they have now.
    fn split(&self, id: usize, first: usize) -> Option<(Split, [u32; 2])> {
        // A circle of nodes would never end.
        (first < self.left.len()).then_some(())?;
        let number = |array: &[i64]| u32::try_from(*array.get(id)?).ok();
        let split = Split {
            feature: number(self.feature)?,
            test: Test::AtMost(*self.threshold.get(id)?),
            unknown: Unknown::Branch(u32::from(!*self.unknown_left.get(id)?)),
            children: first as u32..first as u32 + 2,
            summary: None,
        };
        Some((split, [number(self.left)?, number(self.right)?]))
    }
}
