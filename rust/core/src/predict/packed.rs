//! The fast predictor, for forests in which every split has two branches and a side for gaps.
//!
//! One walk is a chain of dependent loads and unpredictable branches. So many walks advance
//! together, without branches, and those that have finished are dropped every few steps.

use std::hint::select_unpredictable;
use std::ops::Range;

use crate::error::Result;
use crate::memory::{filled, room};
use crate::model::{Model, Voting};
use crate::parallel::Job;
use crate::summary::Summary;
use crate::tree::{Split, Test, Tree, Unknown};

/// Walks that advance side by side, and the steps that they take before finished ones are dropped.
const LANES: usize = 8;
const STEPS: usize = 3;

const UNKNOWN_RIGHT: u32 = 1 << 31;
const BY_LEVEL: u32 = 1 << 30;
const FEATURE: u32 = BY_LEVEL - 1;

/// A leaf tests the -∞ that ends each row, and is its own left child, so a walk stays there.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(16))]
struct Node {
    /// The bits of a threshold; for levels, see [`Packed::level_goes_right`]; at a leaf, see
    /// [`Packed::add_leaves`].
    payload: u64,
    /// The column, with the flags above.
    feature: u32,
    /// The right child follows it.
    left: u32,
}

/// What does not fit in a tree's nodes.
#[derive(Debug, Default)]
struct Overflow {
    slots: Vec<(u32, f64)>,
    /// Sorted levels that go the other way than unknown ones, for columns of over 63 levels.
    exceptions: Vec<Box<[u32]>>,
}

#[derive(Debug)]
pub(crate) struct Packed {
    nodes: Vec<Node>,
    roots: Vec<u32>,
    overflow: Vec<Overflow>,
    has_levels: bool,
    is_single_number: bool,
}

#[derive(Clone, Copy, Default)]
struct Walk {
    node: u32,
    /// Where its row starts among the cells.
    row: u32,
    index: u32,
}

#[derive(Default)]
pub(super) struct Walkers {
    active: Vec<Walk>,
    leaves: Vec<u32>,
}

impl Walkers {
    /// Tree by tree, the leaf of each row.
    pub fn leaves(&self) -> &[u32] {
        &self.leaves
    }
}

impl Packed {
    /// `None` if some tree needs the general walker.
    pub fn new(model: &Model, job: &Job) -> Result<Option<Self>> {
        let is_plain = |node: &crate::tree::Node| match node {
            crate::tree::Node::Split(split) => is_packable(split),
            _ => true,
        };
        let n_nodes = model.n_nodes();
        let are_plain =
            job.map(&model.trees, |(): &mut (), tree| Ok(tree.nodes.iter().all(is_plain)))?;
        if are_plain.contains(&false)
            || n_nodes > u32::MAX as usize
            || model.schema.features.len() > FEATURE as usize
        {
            return Ok(None);
        }
        let is_single_number =
            !model.schema.target.classifies() && model.schema.target.width() == 1;
        let mut nodes = filled(Node::default(), n_nodes)?;
        let (mut rest, mut parts, mut roots) = (&mut nodes[..], Vec::new(), Vec::new());
        for tree in &model.trees {
            let root = (n_nodes - rest.len()) as u32;
            let (own, later) = rest.split_at_mut(tree.n_nodes());
            parts.push((Packer { model, tree, root, is_single_number }, own));
            roots.push(root);
            rest = later;
        }
        let overflow = job.map(parts, |(): &mut (), (packer, nodes)| Ok(packer.pack(nodes)))?;
        Ok(Some(Self {
            nodes,
            roots,
            overflow,
            has_levels: !model.categorical.is_empty(),
            is_single_number,
        }))
    }

    /// A packed node's number in its own tree.
    pub(super) fn node_of(&self, tree: usize, packed: u32) -> u32 {
        packed - self.roots[tree]
    }

    /// Takes each of `rows` through each of `trees`.
    pub(super) fn walk(
        &self,
        walkers: &mut Walkers,
        trees: Range<usize>,
        rows: &[u32],
        (cells, pitch): (&[f64], usize),
        has_gaps: bool,
    ) -> Result<()> {
        let n_walks = trees.len() * rows.len();
        let active = room(&mut walkers.active, n_walks + LANES)?;
        let leaves = room(&mut walkers.leaves, n_walks)?;
        let mut index = 0;
        for &node in &self.roots[trees] {
            for &row in rows {
                active[index] = Walk { node, row: row * pitch as u32, index: index as u32 };
                index += 1;
            }
        }
        let above = |node: &Node, cell: f64| cell > f64::from_bits(node.payload);
        let gap_goes_right =
            |node: &Node, cell: f64| cell.is_nan() & (node.feature >= UNKNOWN_RIGHT);
        if self.has_levels {
            self.advance(
                active,
                leaves,
                cells,
                #[inline(always)]
                |at, node, cell| {
                    let known = select_unpredictable(
                        node.feature & BY_LEVEL != 0,
                        self.level_goes_right(at, node, cell),
                        above(node, cell),
                    );
                    (known & !cell.is_nan()) | gap_goes_right(node, cell)
                },
            );
        } else if has_gaps {
            self.advance(active, leaves, cells, |_, node, cell| {
                above(node, cell) | gap_goes_right(node, cell)
            });
        } else {
            self.advance(active, leaves, cells, |_, node, cell| above(node, cell));
        }
        Ok(())
    }

    /// The payload has a bit for each level that goes right. If its top bit is set, the rest is the
    /// number of a list of exceptions.
    #[inline(always)]
    fn level_goes_right(&self, at: u32, node: &Node, cell: f64) -> bool {
        // Adding 2^52 leaves a small whole number in the low bits, with no conversion.
        let level = (cell + (1u64 << 52) as f64).to_bits() as u32;
        if (u64::from(node.feature) << 33 & node.payload) >> 63 == 1 {
            return self.is_exception(at, node.payload as u32, level)
                != (node.feature >= UNKNOWN_RIGHT);
        }
        node.payload.wrapping_shr(level) & 1 == 1
    }

    #[inline(never)]
    fn is_exception(&self, at: u32, list: u32, level: u32) -> bool {
        let tree = self.roots.partition_point(|&root| root <= at) - 1;
        self.overflow[tree].exceptions[list as usize].binary_search(&level).is_ok()
    }

    #[inline(always)]
    fn advance(
        &self,
        active: &mut [Walk],
        leaves: &mut [u32],
        cells: &[f64],
        goes_right: impl Fn(u32, &Node, f64) -> bool,
    ) {
        let (nodes, mut n_active) = (&self.nodes[..], leaves.len());
        while n_active > 0 {
            // Copies of the last walk fill the spare lanes.
            let last = active[n_active - 1];
            active[n_active..n_active + LANES].fill(last);
            let mut n_kept = 0;
            for first in (0..n_active).step_by(LANES) {
                let walks: [Walk; LANES] = std::array::from_fn(|lane| active[first + lane]);
                let mut at = walks.map(|walk| walk.node);
                for _ in 0..STEPS {
                    for lane in 0..LANES {
                        let node = &nodes[at[lane] as usize];
                        let cell = cells[(walks[lane].row + (node.feature & FEATURE)) as usize];
                        at[lane] = node.left + u32::from(goes_right(at[lane], node, cell));
                    }
                }
                for lane in 0..LANES {
                    let (walk, node) = (walks[lane], at[lane]);
                    (leaves[walk.index as usize], active[n_kept]) = (node, Walk { node, ..walk });
                    n_kept += usize::from(
                        (nodes[node as usize].left != node) & (first + lane < n_active),
                    );
                }
            }
            n_active = n_kept;
        }
    }

    /// A leaf's payload is its number if the target is one number. Otherwise its high half counts
    /// slots, and its low half says where they start; a count of 0 marks one certain class.
    #[inline]
    pub(super) fn add_leaves(
        &self,
        tree: usize,
        leaves: &[u32],
        weight: f64,
        width: usize,
        out: &mut [f64],
    ) {
        let payloads = leaves.iter().map(|&leaf| self.nodes[leaf as usize].payload);
        if self.is_single_number {
            out.iter_mut()
                .zip(payloads)
                .for_each(|(sum, payload)| *sum += weight * f64::from_bits(payload));
            return;
        }
        let slots = &self.overflow[tree].slots;
        for (row, payload) in payloads.enumerate() {
            match (payload as u32 as usize, (payload >> 32) as usize) {
                (class, 0) => out[row * width + class] += weight,
                (start, len) => {
                    for &(slot, value) in &slots[start..start + len] {
                        out[row * width + slot as usize] += weight * value;
                    }
                }
            }
        }
    }
}

fn is_packable(split: &Split) -> bool {
    split.children.len() == 2
        && matches!(split.unknown, Unknown::Branch(_))
        && matches!(split.test, Test::AtMost(_) | Test::Subset(_))
}

struct Packer<'a> {
    model: &'a Model,
    tree: &'a Tree,
    root: u32,
    is_single_number: bool,
}

impl Packer<'_> {
    fn pack(&self, out: &mut [Node]) -> Overflow {
        let mut overflow = Overflow::default();
        let sentinel = self.model.schema.features.len() as u32;
        for ((packed, node), at) in out.iter_mut().zip(&self.tree.nodes).zip(self.root..) {
            if let Some(split) = node.split() {
                *packed = self.pack_split(&split, &mut overflow);
            } else if let Some(leaf) = node.summary() {
                *packed = Node {
                    payload: self.pack_leaf(&leaf, &mut overflow),
                    feature: sentinel,
                    left: at,
                };
            }
        }
        overflow
    }

    #[inline]
    fn pack_split(&self, split: &Split, overflow: &mut Overflow) -> Node {
        let unknown_right = split.unknown == Unknown::Branch(1);
        let mut feature = split.feature | if unknown_right { UNKNOWN_RIGHT } else { 0 };
        let payload = match &split.test {
            Test::Subset(levels) => {
                feature |= BY_LEVEL;
                let exceptions =
                    levels.iter().filter(|level| level.1 != unknown_right).map(|level| level.0);
                if self.model.schema.features[split.feature as usize]
                    .levels()
                    .is_some_and(|all| all.len() < 64)
                {
                    exceptions.fold(if unknown_right { u64::MAX >> 1 } else { 0 }, |bits, level| {
                        bits ^ 1 << level
                    })
                } else {
                    overflow.exceptions.push(exceptions.collect());
                    1 << 63 | (overflow.exceptions.len() - 1) as u64
                }
            }
            Test::AtMost(threshold) => threshold.to_bits(),
            Test::EachLevel(_) | Test::Intervals(_) => unreachable!("checked by is_packable"),
        };
        Node { payload, feature, left: self.root + split.children.start }
    }

    #[inline]
    fn pack_leaf(&self, leaf: &Summary, overflow: &mut Overflow) -> u64 {
        let start = overflow.slots.len();
        match leaf.value[..] {
            [(_, number)] if self.is_single_number => return number.to_bits(),
            [(class, 1.0)] => return class.into(),
            _ if self.model.voting == Voting::Hard => {
                let mut votes = vec![0.0; self.model.schema.target.width()];
                leaf.add_to(&mut votes, 1.0);
                self.model.schema.target.harden(&mut votes);
                overflow.slots.extend((0..).zip(votes).filter(|vote| vote.1 > 0.0));
            }
            _ => overflow.slots.extend_from_slice(&leaf.value),
        }
        ((overflow.slots.len() - start) as u64) << 32 | start as u64
    }
}
