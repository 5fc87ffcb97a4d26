//! Takes a few rows through the plans, one row in each SIMD lane.
//!
//! Every row visits every fork, so nothing branches on a row, and no lane affects another. The
//! letters are those of the formulas in the [module above](super).

use std::cell::Cell;

use super::FORKS_PER_CHECK;
use super::plan::{Blend, Expected, Fork, ForkTest, Plan, Plans};
use crate::error::Result;
use crate::explain::quadrature::Point;
use crate::kernels::{LANES, Lanes, Quad, Simd, with_simd};
use crate::memory::ensure_len;
use crate::model::Model;
use crate::parallel::Job;
use crate::predict::RowBlock;
use crate::tree::Tree;

/// One number for each row, in `N` registers.
#[derive(Clone, Copy)]
struct PerRow<const N: usize>([Quad; N]);

impl<const N: usize> Default for PerRow<N> {
    fn default() -> Self {
        Self::ZEROS
    }
}

impl<const N: usize> PerRow<N> {
    const ZEROS: Self = Self::all(0.0);
    const ONES: Self = Self::all(1.0);

    const fn all(value: f64) -> Self {
        Self([Quad([value; LANES]); N])
    }

    #[inline(always)]
    fn get<S: Simd>(&self, simd: S, register: usize) -> S::V {
        simd.load(&self.0[register])
    }

    #[inline(always)]
    fn lane(&mut self, row: usize) -> &mut f64 {
        &mut self.0[row / LANES].0[row % LANES]
    }
}

/// A fork on the current path: one that has been entered and not yet left.
#[derive(Clone, Default)]
struct OpenFork<const N: usize> {
    feature: usize,
    /// `o` beyond its left and right edges.
    passing: [PerRow<N>; 2],
    /// `a - r`: how much more of the row goes left than of the weight.
    excess: PerRow<N>,
}

/// An open fork at one quadrature point.
#[derive(Clone, Default)]
struct Chances<const N: usize> {
    /// The chance of getting here, times the weights of the point and of the tree.
    reach: PerRow<N>,
    /// `m`: the chance of going left from here.
    left: PerRow<N>,
    /// `reach o z / f²`: the factor of the credit that is known on the way down.
    influence: PerRow<N>,
}

impl<const N: usize> Chances<N> {
    #[inline(always)]
    fn set<S: Simd>(&mut self, register: usize, reach: S::V, left: S::V, influence: S::V) {
        self.reach.0[register] = reach.quad();
        self.left.0[register] = left.quad();
        self.influence.0[register] = influence.quad();
    }
}

/// The state of `N` registers of rows as they go through the plans.
#[derive(Default)]
pub(super) struct Pass<const N: usize> {
    /// The rows' cells, column by column.
    columns: Vec<PerRow<N>>,
    /// Column by column, each slot's credit.
    credits: Vec<PerRow<N>>,
    /// By depth.
    open_forks: Vec<OpenFork<N>>,
    /// Depth by depth, each point. A made-up parent of the root comes first, so that the root is no
    /// special case.
    chances: Vec<Chances<N>>,
    /// Buffer by buffer, the registers of `S` at each point.
    buffers: Vec<Quad>,
}

/// What stays fixed during one tree.
struct Context<'a> {
    model: &'a Model,
    tree: &'a Tree,
    points: &'a [Point],
    block: &'a RowBlock,
    /// The block's row that is in the first lane.
    first: usize,
    width: usize,
}

impl<const N: usize> Pass<N> {
    /// Fills `out` for the block's rows from `first` on.
    pub fn run(
        &mut self,
        model: &Model,
        plans: &Plans,
        block: &RowBlock,
        first: usize,
        out: &mut [f64],
        job: &Job,
    ) -> Result<()> {
        let (n_columns, width) = (model.schema.features.len(), model.schema.target.width());
        ensure_len(&mut self.credits, n_columns * width)?.fill(PerRow::ZEROS);
        let columns = ensure_len(&mut self.columns, n_columns)?;
        for (lane, row) in (first..block.n_rows()).take(N * LANES).enumerate() {
            columns.iter_mut().zip(block.row(row)).for_each(|(to, &cell)| *to.lane(lane) = cell);
        }
        for ((tree, plan), share) in model.trees.iter().zip(&plans.trees).zip(model.tree_shares()) {
            let points = &plans.rules[&plan.n_points];
            self.add_tree(&Context { model, tree, points, block, first, width }, plan, share, job)?;
        }
        for (lane, out) in out.chunks_exact_mut(n_columns * width).enumerate() {
            out.iter_mut().zip(&mut self.credits).for_each(|(to, credit)| *to = *credit.lane(lane));
        }
        Ok(())
    }

    /// Adds `share` times one tree's credits to `self.credits`.
    fn add_tree(&mut self, context: &Context, plan: &Plan, share: f64, job: &Job) -> Result<()> {
        ensure_len(&mut self.open_forks, plan.depth)?;
        ensure_len(&mut self.buffers, plan.n_buffers * plan.n_points * N)?;
        let chances = ensure_len(&mut self.chances, (plan.depth + 1) * plan.n_points)?;
        for (above_root, point) in chances.iter_mut().zip(context.points) {
            above_root.reach = PerRow::all(share * point.weight);
            above_root.left = PerRow::ONES;
        }
        let mut blends = plan.blends.iter();
        for forks in plan.forks.chunks(FORKS_PER_CHECK) {
            job.check()?;
            with_simd!(simd => for fork in forks {
                self.enter(simd, context, fork);
                for blend in blends.by_ref().take(fork.n_blends as usize) {
                    self.leave(simd, context, blend);
                }
            });
        }
        Ok(())
    }

    /// The step down: opens a fork, and sets its [`Chances`] at each point from its parent's.
    #[inline(always)]
    fn enter<S: Simd>(&mut self, simd: S, context: &Context, fork: &Fork) {
        let (one, r) = (simd.splat(1.0), simd.splat(fork.left_share));
        let (above, open) = self.open_forks.split_at_mut(fork.depth as usize);
        let open = &mut open[0];
        let o = match fork.earlier_edge {
            Some(edge) => &above[edge as usize / 2].passing[edge as usize % 2],
            None => &PerRow::ONES,
        };
        open.feature = fork.feature as usize;
        let a = context.route(simd, fork, &self.columns[open.feature], o);
        for i in 0..N {
            let (o, a) = (o.get(simd, i), a.get(simd, i));
            open.passing[0].0[i] = (o * a).quad();
            open.passing[1].0[i] = (o * (one - a)).quad();
            open.excess.0[i] = (a - r).quad();
        }

        let n_points = context.points.len();
        let (parent, own) = self.chances[fork.depth as usize * n_points..].split_at_mut(n_points);
        // `side + sign * m` is the parent's `m` on its left, and `1 - m` on its right.
        let side = simd.splat(fork.is_right.into());
        let (sign, z) = (one - side - side, simd.splat(fork.passed));
        for ((parent, own), point) in parent.iter().zip(own).zip(context.points) {
            let t = simd.splat(point.t);
            // A branch that neither the row nor any weight takes must not divide by zero.
            let uz = (simd.splat(point.u) * z).max(simd.splat(f64::MIN_POSITIVE));
            // At a column's first fork, `o`, `z` and `f` are all 1, which saves the division.
            if fork.earlier_edge.is_none() {
                for i in 0..N {
                    let reach =
                        parent.reach.get(simd, i) * (side + sign * parent.left.get(simd, i));
                    own.set::<S>(i, reach, r + t * open.excess.get(simd, i), reach);
                }
                continue;
            }
            for i in 0..N {
                let reach = parent.reach.get(simd, i) * (side + sign * parent.left.get(simd, i));
                let inverse = one / (t * o.get(simd, i) + uz);
                let known = o.get(simd, i) * inverse;
                let left = r + t * known * open.excess.get(simd, i);
                own.set::<S>(i, reach, left, reach * known * (z * inverse));
            }
        }
    }

    /// The step up: finds a fork's `S` in one slot, and credits its column.
    #[inline(always)]
    fn leave<S: Simd>(&mut self, simd: S, context: &Context, blend: &Blend) {
        let (n_points, open) = (context.points.len(), &self.open_forks[blend.depth as usize]);
        let chances = &self.chances[(blend.depth as usize + 1) * n_points..][..n_points];
        // These are cells because the result usually overwrites one of the sides.
        let buffers = Cell::from_mut(&mut self.buffers[..]).as_slice_of_cells().as_chunks::<N>().0;
        let buffer = |buffer: u32| &buffers[buffer as usize * n_points..][..n_points];
        let out = buffer(blend.buffer);
        let sums = match blend.sides {
            [Expected::Constant(left), Expected::Constant(right)] => {
                join(simd, chances, left, right, out)
            }
            [Expected::Constant(left), Expected::Buffer(right)] => {
                join(simd, chances, left, buffer(right), out)
            }
            [Expected::Buffer(left), Expected::Constant(right)] => {
                join(simd, chances, buffer(left), right, out)
            }
            [Expected::Buffer(left), Expected::Buffer(right)] => {
                join(simd, chances, buffer(left), buffer(right), out)
            }
        };
        let credit = &mut self.credits[open.feature * context.width + blend.slot as usize];
        for (i, &sum) in sums.iter().enumerate() {
            credit.0[i] = (credit.get(simd, i) + open.excess.get(simd, i) * sum).quad();
        }
    }
}

/// `S` of one side of a fork.
trait Side<const N: usize>: Copy {
    fn at(self, point: usize, register: usize) -> Quad;
}

impl<const N: usize> Side<N> for f64 {
    #[inline(always)]
    fn at(self, _: usize, _: usize) -> Quad {
        Quad([self; LANES])
    }
}

impl<const N: usize> Side<N> for &[[Cell<Quad>; N]] {
    #[inline(always)]
    fn at(self, point: usize, register: usize) -> Quad {
        self[point][register].get()
    }
}

/// Sets `out` to the fork's `S`, and returns its credit but for the factor `a - r`.
#[inline(always)]
fn join<S: Simd, const N: usize>(
    simd: S,
    chances: &[Chances<N>],
    left: impl Side<N>,
    right: impl Side<N>,
    out: &[[Cell<Quad>; N]],
) -> [S::V; N] {
    let mut sums = [simd.splat(0.0); N];
    for (point, (chances, out)) in chances.iter().zip(out).enumerate() {
        for (i, sum) in sums.iter_mut().enumerate() {
            let right = simd.load(&right.at(point, i));
            let difference = simd.load(&left.at(point, i)) - right;
            *sum = *sum + chances.influence.get(simd, i) * difference;
            out[i].set((right + chances.left.get(simd, i) * difference).quad());
        }
    }
    sums
}

impl Context<'_> {
    /// `a`: the share of each row that goes left. It does not matter where `passing` is 0.
    #[inline(always)]
    fn route<S: Simd, const N: usize>(
        &self,
        simd: S,
        fork: &Fork,
        cells: &PerRow<N>,
        passing: &PerRow<N>,
    ) -> PerRow<N> {
        let mut shares = PerRow::ZEROS;
        match fork.test {
            ForkTest::Threshold { at_most, missing_right } => {
                let (at_most, missing) = (simd.splat(at_most), simd.splat((!missing_right).into()));
                for (share, cells) in shares.0.iter_mut().zip(&cells.0) {
                    let cells = simd.load(cells);
                    let known = cells.at_most(at_most).and(simd.splat(1.0));
                    // Only NaN is not at most itself.
                    *share = cells.at_most(cells).select(known, missing).quad();
                }
            }
            ForkTest::Branches(branches) => {
                let passing = passing.0.iter().flat_map(|quad| quad.0);
                let rows = passing.zip(self.first..self.block.n_rows()).enumerate();
                for (lane, (_, row)) in rows.filter(|(_, (passing, _))| *passing > 0.0) {
                    *shares.lane(lane) =
                        branches.left_share(self.model, self.tree, self.block.row(row));
                }
            }
        }
        shares
    }
}
