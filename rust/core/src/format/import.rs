//! Builds a model from another library's binary trees.

use std::sync::Arc;

use super::check::check_tree;
use crate::error::{Error, Result};
use crate::memory::probe;
use crate::model::Model;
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
        let convert = |nodes: &BinaryNodes<'_>| {
            probe(nodes.left.len() * NODE_BYTES + 2 * size_of_val(nodes.value))?;
            let tree = nodes.convert(schema.target.width(), measure, stores_summaries);
            let mut tree =
                tree.ok_or_else(|| Error::Format("its arrays do not form a tree".into()))?;
            let ids = tree.foreign_ids.take();
            let own_ids = tree.public_ids()?;
            tree.foreign_ids = ids.filter(|ids| **ids != own_ids);
            check_tree(&schema, &tree, None).map(|()| Arc::new(tree))
        };
        if trees.is_empty() {
            return Err(Error::Format("it has no trees".into()));
        }
        let trees = trees.iter().map(convert).collect::<Result<_>>()?;
        Ok(Self::new(schema, trees, Helpers::default(), true))
    }
}

impl BinaryNodes<'_> {
    fn convert(&self, width: usize, measure: Measure, stores_summaries: bool) -> Option<Tree> {
        let (mut nodes, mut ids, mut pending) = (vec![Node::default()], vec![0], vec![0]);
        while let Some(node) = pending.pop() {
            let id = ids[node] as usize;
            let values = (0..).zip(self.value.get(id * width..(id + 1) * width)?.iter().copied());
            let value =
                values.filter(|slot| slot.1 != 0.0 || !measure.criterion.classifies()).collect();
            let (weight, rows) = (*self.weight.get(id)?, *self.rows.get(id)?);
            // One row's impurity is 0, whatever rounding made of it.
            let impurity = if rows == 1.0 { 0.0 } else { self.impurity.get(id)?.max(0.0) };
            let summary = Summary { weight, rows, impurity, value };
            let Ok(left) = u32::try_from(*self.left.get(id)?) else {
                nodes[node] = summary.into();
                continue;
            };
            let first = nodes.len();
            (first < self.left.len()).then_some(())?;
            nodes[node] = Node::from(Split {
                feature: u32::try_from(*self.feature.get(id)?).ok()?,
                test: Test::AtMost(*self.threshold.get(id)?),
                unknown: Unknown::Branch(u32::from(!*self.unknown_left.get(id)?)),
                children: first as u32..first as u32 + 2,
                summary: stores_summaries.then_some(summary),
            });
            nodes.resize(first + 2, Node::default());
            ids.extend([left, u32::try_from(*self.right.get(id)?).ok()?]);
            pending.extend([first + 1, first]);
        }
        Some(Tree { nodes: nodes.into(), measure, foreign_ids: Some(ids.into()) })
    }
}
