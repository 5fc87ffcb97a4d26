//! Takes a few rows through the plans for their interactions, one quadrature point in each lane.
//!
//! Knowing column `j` multiplies the chance of reaching a fork by `o / f`, and not knowing it by
//! `z / f`, where `o`, `z` and `f` are those of the last edge above that tests `j`. So knowing `j`
//! adds `(o - z) / f` times a fork's credit to that credit. The interaction of two columns is half
//! the integral of this, over the forks on either that lie below a fork on the other.
//!
//! The other letters are those of the [module above](super). The factor is at most `1 / t` or
//! `1 / (1 - t)` in size at any depth.

use std::array::from_fn;

use super::FORKS_PER_CHECK;
use super::plan::{Blend, Expected, Fork, ForkTest, POINTS, Plan, Plans};
use crate::error::Result;
use crate::explain::quadrature::Point;
use crate::kernels::{LANES, Lanes, Quad, Simd, with_simd};
use crate::memory::ensure_len;
use crate::model::Model;
use crate::parallel::Job;
use crate::tree::Tree;

const REGISTERS: usize = POINTS / LANES;

/// One number for each point.
type PerPoint = [Quad; REGISTERS];
const ONES: PerPoint = [Quad([1.0; LANES]); REGISTERS];

/// One row at an open fork, and on the edge that leads to it.
#[derive(Clone, Copy, Default)]
struct Chances {
    /// `o / f` beyond the edge.
    known: PerPoint,
    /// `(o - z) / f` beyond the edge.
    lift: PerPoint,
    /// The chance of getting here, times the weights of the point and of the tree.
    reach: PerPoint,
    /// `m`: the chance of going left from here.
    left: PerPoint,
    /// The fork's credit, but for the factor `S_left - S_right`.
    influence: PerPoint,
    /// `o` beyond the edge.
    passed: f64,
    /// `o` beyond the fork's own left and right edges.
    passing: [f64; 2],
    /// False if the influence is 0, as it is wherever the row has already failed on the column.
    matters: bool,
}

/// A fork on the current path.
#[derive(Clone)]
struct OpenFork<const N: usize> {
    rows: [Chances; N],
    /// `z` beyond its left and right edges.
    passing: [f64; 2],
    /// Its column's position in [`Pass::tested`].
    position: usize,
    /// The open fork below the last edge above that tests its column, if there is one.
    earlier: Option<usize>,
}

impl<const N: usize> Default for OpenFork<N> {
    fn default() -> Self {
        Self { rows: [Chances::default(); N], passing: [0.0; 2], position: 0, earlier: None }
    }
}

/// A column that the current path tests.
#[derive(Clone, Copy, Default)]
struct Tested {
    /// Its place in the matrix.
    place: usize,
    /// The open fork below the last edge that tests it.
    below: usize,
}

/// The state of `N` rows as they go through the plans.
#[derive(Default)]
pub(super) struct Pass<const N: usize> {
    /// From the top. A made-up parent of the root comes first, so that the root is no special case.
    open_forks: Vec<OpenFork<N>>,
    n_open: usize,
    tested: Vec<Tested>,
    n_tested: usize,
    /// Buffer by buffer, `S` for each row. One of zeros comes first.
    buffers: Vec<PerPoint>,
}

/// The rows, and where their credits go.
pub(super) struct Rows<'a, const N: usize> {
    pub model: &'a Model,
    pub cells: [&'a [f64]; N],
    /// Each column's place along either side of a row's matrix.
    pub places: &'a [u32],
    /// The length of those sides.
    pub side: usize,
}

/// What stays fixed during one pass through a tree.
struct Context<'a, const N: usize> {
    rows: &'a Rows<'a, N>,
    tree: &'a Tree,
    width: usize,
    t: PerPoint,
    u: PerPoint,
}

impl<const N: usize> Pass<N> {
    /// Adds to each row's matrix in `out`. Entry `(i, j)` gets what knowing `j` adds to the credits
    /// of the forks on `i` below it, and entry `(i, i)` those credits themselves.
    pub fn run(&mut self, rows: &Rows<N>, plans: &Plans, out: &mut [f64], job: &Job) -> Result<()> {
        let (model, width) = (rows.model, rows.model.schema.target.width());
        for ((tree, plan), share) in model.trees.iter().zip(&plans.trees).zip(model.tree_shares()) {
            for points in plans.rules[&plan.n_points.next_multiple_of(POINTS)].chunks(POINTS) {
                let each = |of: &dyn Fn(Point) -> f64| -> PerPoint {
                    from_fn(|i| Quad(from_fn(|lane| of(points[i * LANES + lane]))))
                };
                let context = Context { rows, tree, width, t: each(&|p| p.t), u: each(&|p| p.u) };
                self.add_tree(&context, plan, each(&|point| share * point.weight), out, job)?;
            }
        }
        Ok(())
    }

    fn add_tree(
        &mut self,
        context: &Context<N>,
        plan: &Plan,
        reach: PerPoint,
        out: &mut [f64],
        job: &Job,
    ) -> Result<()> {
        ensure_len(&mut self.tested, plan.depth)?;
        ensure_len(&mut self.buffers, (plan.n_buffers + 1) * N)?;
        let above_root =
            Chances { reach, left: ONES, lift: ONES, passing: [1.0; 2], ..Chances::default() };
        ensure_len(&mut self.open_forks, plan.depth + 1)?[0] =
            OpenFork { rows: [above_root; N], passing: [1.0; 2], ..OpenFork::default() };
        (self.n_open, self.n_tested) = (1, 0);
        let mut blends = plan.blends.iter();
        for forks in plan.forks.chunks(FORKS_PER_CHECK) {
            job.check()?;
            with_simd!(simd => for fork in forks {
                self.enter(simd, context, fork);
                for blend in blends.by_ref().take(fork.n_blends as usize) {
                    self.leave(simd, context, blend, out);
                }
            });
        }
        Ok(())
    }

    /// Closes forks until `n_open` are left.
    #[inline(always)]
    fn close(&mut self, n_open: usize) {
        while self.n_open > n_open {
            self.n_open -= 1;
            let closed = &self.open_forks[self.n_open];
            self.tested[closed.position].below = closed.earlier.unwrap_or(0);
            self.n_tested -= usize::from(closed.earlier.is_none());
        }
    }

    /// The step down: opens a fork, and sets each row's [`Chances`] from its parent's.
    #[inline(always)]
    fn enter<S: Simd>(&mut self, simd: S, context: &Context<N>, fork: &Fork) {
        let at = fork.depth as usize + 1;
        self.close(at);
        self.n_open = at + 1;
        let earlier = fork.earlier_edge.map(|edge| edge as usize / 2 + 2);
        let position = earlier.map_or(self.n_tested, |below| self.open_forks[below - 1].position);
        self.n_tested += usize::from(earlier.is_none());
        let place = context.rows.places[fork.feature as usize] as usize;
        self.tested[position] = Tested { place, below: at + 1 };

        let (forks, r) = (&mut self.open_forks[..=at], fork.left_share);
        let z = simd.splat(forks[at - 1].passing[usize::from(fork.is_right)]);
        let open = &mut forks[at];
        (open.position, open.earlier) = (position, earlier);
        open.passing = [fork.passed * r, fork.passed * (1.0 - r)];
        // `side + sign * m` is the parent's `m` on its left, and `1 - m` on its right.
        let (one, side) = (simd.splat(1.0), simd.splat(fork.is_right.into()));
        let sign = one - side - side;
        for (row, cells) in context.rows.cells.iter().enumerate() {
            let passed = forks[at - 1].rows[row].passing[usize::from(fork.is_right)];
            forks[at].rows[row].passed = passed;
            let passed = simd.splat(passed);
            for i in 0..REGISTERS {
                let (t, u) = (simd.load(&context.t[i]), simd.load(&context.u[i]));
                // A branch that neither the row nor any weight takes must not divide by zero.
                let inverse = one / (t * passed + (u * z).max(simd.splat(f64::MIN_POSITIVE)));
                let parent = &forks[at - 1].rows[row];
                let reach =
                    simd.load(&parent.reach[i]) * (side + sign * simd.load(&parent.left[i]));
                let own = &mut forks[at].rows[row];
                own.known[i] = (passed * inverse).quad();
                own.lift[i] = ((passed - z) * inverse).quad();
                own.reach[i] = reach.quad();
            }

            // The edge into the root serves for a column's first fork, since all pass it.
            let Chances { known, lift, passed: o, .. } = forks[earlier.unwrap_or(1)].rows[row];
            let a = match fork.test {
                ForkTest::Threshold { at_most, missing_right } => {
                    let cell = cells[fork.feature as usize];
                    f64::from(u8::from((cell <= at_most) | (cell.is_nan() & !missing_right)))
                }
                ForkTest::Branches(branches) if o > 0.0 => {
                    branches.left_share(context.rows.model, context.tree, cells)
                }
                ForkTest::Branches(_) => 0.0,
            };
            let (own, excess) = (&mut forks[at].rows[row], simd.splat(a - r));
            (own.passing, own.matters) = ([o * a, o * (1.0 - a)], o > 0.0);
            for i in 0..REGISTERS {
                let (known, lift) = (simd.load(&known[i]), simd.load(&lift[i]));
                let pull = known * excess;
                own.left[i] = (simd.splat(r) + simd.load(&context.t[i]) * pull).quad();
                own.influence[i] = (simd.load(&own.reach[i]) * (pull * (known - lift))).quad();
            }
        }
    }

    /// The step up: finds a fork's `S` in one slot, and credits its column's pairs.
    #[inline(always)]
    fn leave<S: Simd>(&mut self, simd: S, context: &Context<N>, blend: &Blend, out: &mut [f64]) {
        let at = blend.depth as usize + 1;
        self.close(at + 1);
        let (open, width) = (&self.open_forks[at], context.width);
        // The made-up parent's lift is 1, which gives the column its own credit.
        self.tested[open.position].below = 0;
        let line = context.rows.side * width;
        let start = self.tested[open.position].place * line + blend.slot as usize;
        let [left, right] = blend.sides.map(|side| match side {
            Expected::Constant(value) => (0, value),
            Expected::Buffer(buffer) => ((buffer as usize + 1) * N, 0.0),
        });
        for (row, own) in open.rows.iter().enumerate() {
            let (mut credit, mut joined) = ([simd.splat(0.0); REGISTERS], ONES);
            for i in 0..REGISTERS {
                let left = simd.load(&self.buffers[left.0 + row][i]) + simd.splat(left.1);
                let right = simd.load(&self.buffers[right.0 + row][i]) + simd.splat(right.1);
                credit[i] = simd.load(&own.influence[i]) * (left - right);
                joined[i] = (right + simd.load(&own.left[i]) * (left - right)).quad();
            }
            self.buffers[(blend.buffer as usize + 1) * N + row] = joined;
            if !own.matters {
                continue;
            }
            let out = &mut out[row * context.rows.side * line + start..];
            for tested in &self.tested[..self.n_tested] {
                let lift = &self.open_forks[tested.below].rows[row].lift;
                let mut terms = credit[0] * simd.load(&lift[0]);
                for i in 1..REGISTERS {
                    terms = terms + credit[i] * simd.load(&lift[i]);
                }
                let [a, b, c, d] = terms.quad().0;
                out[tested.place * width] += (a + c) + (b + d);
            }
        }
    }
}
