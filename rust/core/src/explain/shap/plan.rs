//! Turns a tree into a list of steps that is the same for every row.
//!
//! A [`Fork`] is a step down and a [`Blend`] a step up, in the order of a depth-first walk. A
//! multiway split becomes a balanced nest of forks. A split at which rows can halt gets one more
//! branch, of no weight, that ends in the split's own value.
//!
//! An *edge* is one side of a fork. Its number is twice the fork's depth, plus 1 on the right.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::error::Result;
use crate::explain::quadrature::{Point, gauss_legendre};
use crate::memory::ensure_len;
use crate::model::Model;
use crate::parallel::Job;
use crate::tree::{Route, Slots, Split, Test, Tree, Unknown};

/// How many points go through a tree together for interactions. More take several passes.
pub(super) const POINTS: usize = 8;

/// Every tree's plan.
pub(in crate::explain) struct Plans {
    pub(super) trees: Vec<Plan>,
    /// The quadrature rules that they need, by number of points.
    pub(super) rules: BTreeMap<usize, Vec<Point>>,
}

impl Plans {
    pub fn new(model: &Model, job: &Job) -> Result<Self> {
        let trees = job.map(&model.trees, |scratch, tree| Plan::new(model, tree, scratch))?;
        let sizes: BTreeSet<_> = trees
            .iter()
            .flat_map(|plan| [plan.n_points, plan.n_points.next_multiple_of(POINTS)])
            .collect();
        let rules = job.map(sizes, |(): &mut (), size| Ok((size, gauss_legendre(size))))?;
        Ok(Self { trees, rules: rules.into_iter().collect() })
    }

    pub fn base_values(&self, tree: usize) -> &Slots {
        &self.trees[tree].base_values
    }
}

/// One tree's steps.
#[derive(Default)]
pub(super) struct Plan {
    /// In preorder.
    pub forks: Vec<Fork>,
    /// In the order in which their forks are finished.
    pub blends: Vec<Blend>,
    /// The most forks on any path.
    pub depth: usize,
    /// The most results of blends that are needed at one time.
    pub n_buffers: usize,
    /// The quadrature points that make the tree's credits exact.
    pub n_points: usize,
    /// The expected prediction when no column is known.
    pub base_values: Slots,
}

/// A step down, into a two-way choice.
pub(super) struct Fork {
    pub test: ForkTest,
    pub feature: u32,
    /// The number of forks above it.
    pub depth: u32,
    /// Whether it is on its parent's right.
    pub is_right: bool,
    /// The last edge above it that tests the same column.
    pub earlier_edge: Option<u32>,
    /// `z`: the share of the weight that passes the earlier forks on its column.
    pub passed: f64,
    /// `r`: the share of its own weight that goes left.
    pub left_share: f64,
    /// How many blends follow it before the next fork.
    pub n_blends: u32,
}

/// How a fork finds the share of a row that goes left.
pub(super) enum ForkTest {
    /// A split on a number with a side for missing values, which SIMD can test.
    Threshold { at_most: f64, missing_right: bool },
    /// Any other split.
    Branches(Branches),
}

/// The node's branches `start..middle` go left, and `middle..end` right.
#[derive(Clone, Copy)]
pub(super) struct Branches {
    node: u32,
    start: u32,
    middle: u32,
    end: u32,
}

impl Branches {
    /// `a`: the share of a row that goes left.
    pub fn left_share(self, model: &Model, tree: &Tree, cells: &[f64]) -> f64 {
        let Self { node, start, middle, end } = self;
        let cell = |at: u32| cells[at as usize];
        match tree.route(node, &cell, &model.helpers).map(|(route, _)| route) {
            Some(Route::Branch(branch)) => (branch < middle).into(),
            Some(Route::Combine(shares)) => {
                let up_to =
                    |end| shares.iter().take(end as usize).skip(start as usize).sum::<f64>();
                up_to(middle) / up_to(end).max(f64::MIN_POSITIVE)
            }
            // The branch for rows that halt is the last.
            Some(Route::Halt) | None => 0.0,
        }
    }
}

/// A step up: joins the two sides of the open fork at `depth` for one slot, and credits its column.
///
/// Most forks are near the leaves, where few classes are left. So each slot has its own blends, and
/// a fork has none for a slot in which its sides agree.
pub(super) struct Blend {
    pub sides: [Expected; 2],
    pub depth: u32,
    pub slot: u32,
    /// The buffer that receives the result.
    pub buffer: u32,
}

/// Where a subtree's expected value is found.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Expected {
    /// It is this, for any row.
    Constant(f64),
    /// An earlier blend left it in this buffer.
    Buffer(u32),
}

/// What the planner has yet to do. A stack of these stands in for recursion.
enum Task {
    /// Plans some branches of a node, or all. `reach` is their share of the root's weight.
    Enter { node: u32, branches: Option<Range<u32>>, reach: f64, edge: Option<Edge> },
    /// Blends the last two subtrees, and gives the fork's column the edge that it had before.
    Leave { feature: u32, earlier: Option<Edge> },
}

/// An edge on the current path.
#[derive(Clone, Copy)]
struct Edge {
    feature: u32,
    /// Its number.
    id: u32,
    /// The share of the weight that passes this edge and the earlier ones on its column.
    passed: f64,
}

#[derive(Default)]
struct PlanScratch {
    weights: Vec<f64>,
    last_edges: Vec<Option<Edge>>,
}

struct Planner<'a> {
    model: &'a Model,
    tree: &'a Tree,
    /// Each node's training weight.
    weights: &'a [f64],
    /// For each column, the last edge on the current path that tests it.
    last_edges: &'a mut [Option<Edge>],
    /// The first class of each output, which follows from the others.
    skipped_slots: Vec<u32>,
    /// How many different columns the current path tests.
    n_distinct: usize,
    depth: u32,
    tasks: Vec<Task>,
    /// One after another, the subtrees whose parents are still open. Each lists, in order, the
    /// slots in which its expected value is not simply 0.
    finished: Vec<(u32, Expected)>,
    /// Where each of those subtrees starts.
    starts: Vec<usize>,
    free_buffers: Vec<u32>,
    base_values: Vec<f64>,
    plan: Plan,
}

impl Plan {
    fn new(model: &Model, tree: &Tree, scratch: &mut PlanScratch) -> Result<Self> {
        let weights = ensure_len(&mut scratch.weights, tree.n_nodes())?;
        tree.leaves().for_each(|(node, leaf)| weights[node as usize] = leaf.weight);
        for node in (0..tree.n_nodes() as u32).rev().filter(|&node| !tree.is_leaf(node)) {
            weights[node as usize] = match tree.split_summary(node) {
                Some(summary) => summary.weight,
                None => tree.children(node).map(|child| weights[child as usize]).sum(),
            };
        }
        let last_edges = ensure_len(&mut scratch.last_edges, model.schema.features.len())?;
        last_edges.fill(None);
        let mut planner = Planner {
            model,
            tree,
            weights,
            last_edges,
            skipped_slots: model.schema.target.classes().map(|(first, _)| first as u32).collect(),
            n_distinct: 0,
            depth: 0,
            tasks: vec![Task::Enter { node: 0, branches: None, reach: 1.0, edge: None }],
            finished: Vec::new(),
            starts: Vec::new(),
            free_buffers: Vec::new(),
            base_values: vec![0.0; model.schema.target.width()],
            plan: Self::default(),
        };
        planner.plan.forks.try_reserve_exact(tree.n_nodes() / 2)?;
        planner.plan.blends.try_reserve_exact(tree.n_nodes() / 2)?;
        while let Some(task) = planner.tasks.pop() {
            match task {
                Task::Enter { node, branches, reach, edge } => {
                    planner.enter(node, branches, reach, edge)?
                }
                Task::Leave { feature, earlier } => planner.leave(feature, earlier)?,
            }
        }
        let base_values = (0..).zip(planner.base_values).filter(|slot| slot.1 != 0.0).collect();
        planner.plan.blends.shrink_to_fit();
        Ok(Self { base_values, ..planner.plan })
    }
}

impl Planner<'_> {
    /// Adds the fork that halves these branches, and queues both halves. A single branch stands for
    /// its child, and a leaf ends the path.
    fn enter(
        &mut self,
        mut node: u32,
        mut branches: Option<Range<u32>>,
        reach: f64,
        edge: Option<Edge>,
    ) -> Result<()> {
        let tree = self.tree;
        if let Some(edge) = edge {
            self.last_edges[edge.feature as usize] = Some(edge);
        }
        if let Some(only) = branches.take_if(|branches| branches.len() == 1) {
            match tree.children(node).nth(only.start as usize) {
                Some(child) => node = child,
                None => return self.end_at(node, reach),
            }
        }
        let Some(split) = tree.split(node) else { return self.end_at(node, reach) };
        let can_halt = matches!(split.unknown, Unknown::Halt | Unknown::Surrogates(_, None));
        let Range { start, end } =
            branches.unwrap_or(0..split.children.len() as u32 + u32::from(can_halt));
        let middle = start.midpoint(end);
        let shares = self.shares(&split, [start, middle, end]);
        let test = match (&split.test, &split.unknown, split.children.len()) {
            (&Test::AtMost(at_most), &Unknown::Branch(branch), 2) => {
                ForkTest::Threshold { at_most, missing_right: branch == 1 }
            }
            _ => ForkTest::Branches(Branches { node, start, middle, end }),
        };
        let (feature, depth) = (split.feature, self.depth);
        let earlier = self.last_edges[feature as usize];
        let passed = earlier.map_or(1.0, |edge| edge.passed);
        self.plan.forks.try_reserve(1)?;
        self.plan.forks.push(Fork {
            test,
            feature,
            depth,
            is_right: edge.is_some_and(|edge| edge.id % 2 == 1),
            earlier_edge: earlier.map(|edge| edge.id),
            passed,
            left_share: shares[0],
            n_blends: 0,
        });
        self.depth += 1;
        self.n_distinct += usize::from(earlier.is_none());
        self.plan.depth = self.plan.depth.max(self.depth as usize);
        self.plan.n_points = self.plan.n_points.max(self.n_distinct.div_ceil(2));
        self.tasks.push(Task::Leave { feature, earlier });
        for (side, branches) in [(1, middle..end), (0, start..middle)] {
            let share = shares[side as usize];
            let edge = Some(Edge { feature, id: 2 * depth + side, passed: passed * share });
            let (branches, reach) = (Some(branches), reach * share);
            self.tasks.push(Task::Enter { node, branches, reach, edge });
        }
        Ok(())
    }

    /// How the training weight divides between two groups of branches. Some policies drop or copy
    /// rows, so the children are compared with each other and not with their parent.
    fn shares(&self, split: &Split, [start, middle, end]: [u32; 3]) -> [f64; 2] {
        let children = &self.weights[split.children.start as usize..split.children.end as usize];
        let left: f64 = children[start as usize..middle as usize].iter().sum();
        let right: f64 = children[middle as usize..children.len().min(end as usize)].iter().sum();
        let total = left + right;
        if total > 0.0 { [left / total, right / total] } else { [1.0, 0.0] }
    }

    /// Finishes a subtree that is only the value of `node`.
    fn end_at(&mut self, node: u32, reach: f64) -> Result<()> {
        self.starts.push(self.finished.len());
        let own = self.tree.value(node);
        self.finished.try_reserve(own.len())?;
        for &(slot, value) in self.model.voting.vote(&self.model.schema.target, &own).iter() {
            self.base_values[slot as usize] += reach * value;
            if self.skipped_slots.binary_search(&slot).is_err() {
                self.finished.push((slot, Expected::Constant(value)));
            }
        }
        Ok(())
    }

    /// Replaces the last two finished subtrees with their parent, merging their lists of slots.
    fn leave(&mut self, feature: u32, earlier: Option<Edge>) -> Result<()> {
        self.depth -= 1;
        self.n_distinct -= usize::from(earlier.is_none());
        self.last_edges[feature as usize] = earlier;
        let (middle, end) = (self.starts.pop().unwrap_or(0), self.finished.len());
        let start = self.starts.last().copied().unwrap_or(0);
        self.plan.blends.try_reserve(end - start)?;
        let (mut left, mut right) = (start..middle, middle..end);
        while !(left.is_empty() && right.is_empty()) {
            let next_slot = |rest: &Range<usize>| match rest.is_empty() {
                true => u32::MAX,
                false => self.finished[rest.start].0,
            };
            let slot = next_slot(&left).min(next_slot(&right));
            let take = |rest: &mut Range<usize>| {
                let found = (next_slot(rest) == slot).then(|| rest.next()).flatten();
                found.map_or(Expected::Constant(0.0), |at| self.finished[at].1)
            };
            let sides = [take(&mut left), take(&mut right)];
            let joined = if sides[0] == sides[1] { sides[0] } else { self.blend(slot, sides) };
            self.finished.push((slot, joined));
        }
        self.finished.drain(start..end);
        Ok(())
    }

    /// Adds a blend. Its sides are not needed again, so its result may take one of their buffers.
    fn blend(&mut self, slot: u32, sides: [Expected; 2]) -> Expected {
        for side in sides {
            if let Expected::Buffer(buffer) = side {
                self.free_buffers.push(buffer);
            }
        }
        let buffer = self.free_buffers.pop().unwrap_or(self.plan.n_buffers as u32);
        self.plan.n_buffers = self.plan.n_buffers.max(buffer as usize + 1);
        self.plan.blends.push(Blend { sides, depth: self.depth, slot, buffer });
        if let Some(fork) = self.plan.forks.last_mut() {
            fork.n_blends += 1;
        }
        Expected::Buffer(buffer)
    }
}
