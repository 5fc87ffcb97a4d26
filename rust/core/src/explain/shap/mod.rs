//! Exact path-dependent SHAP values, by Gauss-Legendre quadrature.
//!
//! Let each column be known with probability `t`. A known column's splits follow the row, and an
//! unknown one's divide it by training weight. A column's Shapley value is the integral over `t`
//! of what knowing it adds to the expected prediction.
//!
//! Take a two-way *fork* that sends the share `a` of the row left, and `r` of the weight. Let `o`
//! and `z` be the shares of the row and of the weight that pass the earlier forks on its column.
//!
//! ```text
//! f = t o + (1 - t) z          the chance of passing those forks
//! m = r + (t o / f) (a - r)    the chance of going left from here
//! S = S_right + m (S_left - S_right)                  the expected prediction from here
//! credit = reach (o z / f²) (a - r) (S_left - S_right)    where reach is the product of the m's above
//! ```
//!
//! A column's credits sum to a polynomial of degree below `d`, the most distinct columns on a path,
//! so `⌈d / 2⌉` points integrate it exactly. Every step takes a weighted mean or a product of
//! chances, which is why depth costs no accuracy.

mod kernel;
mod plan;
mod quadrature;

use std::collections::{BTreeMap, BTreeSet};

use kernel::Pass;
use plan::Plan;
use quadrature::{Point, gauss_legendre};

use crate::error::Result;
use crate::kernels::LANES;
use crate::model::Model;
use crate::parallel::Job;
use crate::predict::Block;
use crate::tree::Slots;

/// The registers of rows that go through a tree together, unless there are only a few rows.
const REGISTERS: usize = 4;
/// The most rows in a block.
pub(super) const ROWS: usize = REGISTERS * LANES;

/// Every tree's plan.
pub(super) struct Plans {
    trees: Vec<Plan>,
    /// The quadrature rules that they need, by number of points.
    rules: BTreeMap<usize, Vec<Point>>,
}

#[derive(Default)]
pub(super) struct Scratch {
    narrow: Pass<1>,
    wide: Pass<REGISTERS>,
}

impl Plans {
    pub fn new(model: &Model, job: &Job) -> Result<Self> {
        let trees = job.map(&model.trees, |scratch, tree| Plan::new(model, tree, scratch))?;
        let sizes: BTreeSet<_> = trees.iter().map(|plan| plan.n_points).collect();
        let rules = job.map(sizes, |(): &mut (), size| Ok((size, gauss_legendre(size))))?;
        Ok(Self { trees, rules: rules.into_iter().collect() })
    }

    pub fn base_values(&self, tree: usize) -> &Slots {
        &self.trees[tree].base_values
    }

    /// Fills `out`, which holds the block's rows by columns by slots.
    pub fn explain(
        &self,
        model: &Model,
        scratch: &mut Scratch,
        block: &Block,
        out: &mut [f64],
        job: &Job,
    ) -> Result<()> {
        let (target, n_rows) = (&model.schema.target, block.n_rows());
        if n_rows > 2 * LANES {
            scratch.wide.run(model, self, block, 0, out, job)?;
        } else {
            let parts = out.chunks_mut(out.len() / n_rows * LANES).zip((0..).step_by(LANES));
            for (out, first) in parts {
                scratch.narrow.run(model, self, block, first, out, job)?;
            }
        }
        // Probabilities sum to 1, so the plans leave out each output's first class.
        for (first, classes) in target.classes() {
            for credits in out.chunks_exact_mut(target.width()) {
                let others = &credits[first + 1..first + classes.labels.len()];
                credits[first] = others.iter().fold(0.0, |rest, credit| rest - credit);
            }
        }
        Ok(())
    }
}
