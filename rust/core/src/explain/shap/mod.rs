//! Exact path-dependent SHAP values, by Gauss-Legendre quadrature.
//!
//! Let each column be known with probability `t`. A known column's splits follow the row, and an
//! absent one's divide it by training weight. A column's Shapley value is the integral over `t`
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
//!
//! [`plan`] lists each tree's forks once. [`kernel`] then takes rows through that list: `reach` and
//! `m` on the way down, and `S` and the credits on the way up. [`pairs`] does the same for
//! [`interactions`].

mod interactions;
mod kernel;
mod pairs;
mod plan;

pub(super) use interactions::{InteractionScratch, Matrices};
pub(super) use plan::Plans;

use kernel::Pass;

use crate::error::Result;
use crate::kernels::LANES;
use crate::model::Model;
use crate::parallel::Job;
use crate::predict::RowBlock;

/// Cancellation is checked after this many forks.
const FORKS_PER_CHECK: usize = 1024;
/// How many registers of rows go through a tree together, unless there are only a few rows.
const REGISTERS: usize = 4;
/// The most rows in a block.
pub(super) const ROWS: usize = REGISTERS * LANES;

/// What a thread reuses from block to block.
#[derive(Default)]
pub(super) struct ShapScratch {
    narrow: Pass<1>,
    wide: Pass<REGISTERS>,
}

/// Fills `out`, which holds the block's rows by columns by slots.
pub(super) fn explain(
    model: &Model,
    plans: &Plans,
    scratch: &mut ShapScratch,
    block: &RowBlock,
    out: &mut [f64],
    job: &Job,
) -> Result<()> {
    let (target, n_rows) = (&model.schema.target, block.n_rows());
    if n_rows > 2 * LANES {
        scratch.wide.run(model, plans, block, 0, out, job)?;
    } else {
        let parts = out.chunks_mut(out.len() / n_rows * LANES).zip((0..).step_by(LANES));
        for (out, first) in parts {
            scratch.narrow.run(model, plans, block, first, out, job)?;
        }
    }
    super::fill_first_classes(target, out);
    Ok(())
}
