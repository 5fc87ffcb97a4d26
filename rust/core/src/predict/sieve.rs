//! Takes many rows through the top of one tree together.
//!
//! At each node, one loop divides the list of rows that reached it between its children. That loop
//! knows the column and the kind of test, so it does far less for a row than a walk's step does, and
//! levels or missing values add little to it. But each node costs a mispredicted branch or two. So
//! once a list is short, its rows are left to [walk](super::traverse) the rest of the way.

use std::mem::{swap, take};

use super::keyed::KeyedRows;
use crate::error::Result;
use crate::kernels::{FEWEST_DIVIDED, Simd, divide, prefetch};
use crate::memory::ensure_len;
use crate::schema::Feature;
use crate::tree::packed::{PackedNode, SplitForm};
use crate::tree::{NODE_BYTES, Tree, keys, level_set};

/// A list of at most this many rows is not divided.
pub(super) const SHORT: usize = FEWEST_DIVIDED + 8;
/// The most rows that a block may have.
pub(super) const MOST_ROWS: usize = 1 << 16;

/// The buffers for sifting a block through tree after tree.
#[derive(Default)]
pub(super) struct Sieve {
    /// Column by column, each cell's key, except that a missing value's is 0, and all levels are
    /// keyed as many are. It is padded, so that any `u16` is a row of any column.
    columns: Vec<u32>,
    /// The long lists at one depth of the tree, and at the next.
    lists: [Vec<List>; 2],
    /// The rows of those lists.
    listed: [Vec<u16>; 2],
    /// The rows that have yet to end, and the node that each has reached.
    rows: Vec<u16>,
    nodes: Vec<u32>,
}

/// A node, and the place of its rows among those listed.
#[derive(Clone, Copy, Default)]
struct List {
    node: u32,
    start: u32,
    len: u32,
}

impl Sieve {
    /// Takes in a block, of at most [`MOST_ROWS`].
    pub fn load(&mut self, rows: KeyedRows<'_>, features: &[Feature]) -> Result<()> {
        let n_rows = rows.n_rows;
        assert!(n_rows <= MOST_ROWS);
        let columns = ensure_len(&mut self.columns, n_rows * features.len() + MOST_ROWS)?;
        // A few rows at a time stay in the cache for all their columns.
        for first in (0..n_rows).step_by(64) {
            for (at, (column, feature)) in columns.chunks_mut(n_rows).zip(features).enumerate() {
                let has_levels = feature.unordered_levels().is_some();
                for (row, key) in (first..).zip(&mut column[first..n_rows.min(first + 64)]) {
                    let place = row * rows.pitch + 1 + at;
                    *key = match rows.cells[place] {
                        cell if has_levels => keys::of_level(cell),
                        cell => rows.keys[place] * u32::from(!cell.is_nan()),
                    };
                }
            }
        }
        for (lists, listed) in self.lists.iter_mut().zip(&mut self.listed) {
            ensure_len(lists, n_rows / SHORT + 1)?;
            ensure_len(listed, n_rows + SHORT)?;
        }
        ensure_len(&mut self.rows, n_rows + SHORT)?;
        ensure_len(&mut self.nodes, n_rows + SHORT).map(drop)
    }

    /// Sets `ends[row]` for those of the `chosen` rows that reach a leaf in a long list. Returns the
    /// others, and the nodes that they reached. More than [`SHORT`] must be chosen.
    #[inline(always)]
    pub fn sift(
        &mut self,
        simd: impl Simd,
        tree: &Tree,
        rows: KeyedRows<'_>,
        chosen: &[u32],
        ends: &mut [u32],
    ) -> (&[u16], &[u32]) {
        let (layout, n_rows) = (rows.layout(), rows.n_rows);
        let [mut lists, mut next_lists] = self.lists.each_mut().map(Vec::as_mut_slice);
        let [mut listed, mut next_listed] = self.listed.each_mut().map(Vec::as_mut_slice);
        let (left_over, reached) = (&mut self.rows[..], &mut self.nodes[..]);
        let (nodes, columns) = (tree.bytes.as_chunks::<NODE_BYTES>().0, &self.columns[..]);
        listed.iter_mut().zip(chosen).for_each(|(to, &row)| *to = row as u16);
        lists[0] = List { node: 0, start: 0, len: chosen.len() as u32 };
        let (mut n_next, mut n_left_over) = (1, 0);
        // Going by depth, a node's list is ready long before its turn, which the CPU exploits.
        while n_next > 0 {
            for &List { node: at, start, len } in &lists[..take(&mut n_next)] {
                let node = PackedNode::from_bytes(nodes[at as usize]);
                let from = &listed[start as usize..][..len as usize];
                let to = &mut next_listed[start as usize..][..len as usize];
                let left = at + layout.distance(node);
                if left == at {
                    from.iter().for_each(|&row| ends[usize::from(row)] = at);
                    continue;
                }
                if layout.is(node, SplitForm::Boxed) {
                    left_over[n_left_over..][..from.len()].copy_from_slice(from);
                    reached[n_left_over..][..from.len()].fill(at);
                    n_left_over += from.len();
                    continue;
                }
                prefetch(nodes, left as usize);
                let column = &columns[(layout.column(node) as usize - 1) * n_rows..][..MOST_ROWS];
                let n_left = divide_at(simd, (tree, at, node), (&rows, column), from, to) as u32;
                // Each child is written both as a list and as left over, and counted as one of them.
                for (node, start, len) in
                    [(left, start, n_left), (left + 1, start + n_left, len - n_left)]
                {
                    let is_long = len as usize > SHORT;
                    next_lists[n_next] = List { node, start, len };
                    left_over[n_left_over..][..SHORT]
                        .copy_from_slice(&next_listed[start as usize..][..SHORT]);
                    reached[n_left_over..][..SHORT].fill(node);
                    n_next += usize::from(is_long);
                    n_left_over += len as usize * usize::from(!is_long);
                }
            }
            swap(&mut lists, &mut next_lists);
            swap(&mut listed, &mut next_listed);
        }
        (&left_over[..n_left_over], &reached[..n_left_over])
    }
}

/// Divides a list of rows at a split that is not boxed, by their keys in its `column`. Returns how
/// many went left, to the front of `to`.
#[inline(always)]
fn divide_at(
    simd: impl Simd,
    (tree, at, node): (&Tree, u32, PackedNode),
    (rows, column): (&KeyedRows<'_>, &[u32]),
    from: &[u16],
    to: &mut [u16],
) -> usize {
    let layout = rows.layout();
    let missing_right = u32::from(layout.missing_goes_right(node));
    if layout.is(node, SplitForm::Threshold) {
        // The keys that go right run from `least` up, and may wrap round to a missing value's.
        let least = node.payload() + 1;
        let span = least.wrapping_neg() + missing_right;
        let by_threshold = {
            #[inline(always)]
            |eight: &[u16; 8]| {
                let keys = keys_of(column, eight);
                let right = simd.among(keys, least, span);
                match simd.among(keys, least, 1) {
                    0 => right,
                    doubts => right & !doubts | settle(tree, at, rows, eight, doubts),
                }
            }
        };
        divide(simd, from, to, by_threshold)
    } else if layout.is(node, SplitForm::FewLevels) {
        let right = missing_right << 31 | !node.payload() >> 1;
        let by_bits = {
            #[inline(always)]
            |eight: &[u16; 8]| simd.bits(right, keys_of(column, eight))
        };
        divide(simd, from, to, by_bits)
    } else {
        let set = level_set::Set::of(&tree.bytes, at, node);
        let by_set = {
            #[inline(always)]
            |eight: &[u16; 8]| {
                let mut right = 0;
                for (lane, &row) in eight.iter().enumerate() {
                    right |= u8::from(set.goes_right(column[usize::from(row)])) << lane;
                }
                right
            }
        };
        divide(simd, from, to, by_set)
    }
}

#[inline(always)]
fn keys_of(column: &[u32], eight: &[u16; 8]) -> [u32; 8] {
    let mut keys = [0; 8];
    for at in 0..8 {
        keys[at] = column[usize::from(eight[at])];
    }
    keys
}

/// Of the eight rows whose keys leave a threshold in `doubts`, the mask of those above it.
#[cold]
fn settle(tree: &Tree, node: u32, rows: &KeyedRows<'_>, eight: &[u16; 8], doubts: u8) -> u8 {
    let (Some(feature), Some((threshold, _))) = (tree.feature(node), tree.threshold(node)) else {
        return 0;
    };
    let cell = |row: u16| rows.cells[usize::from(row) * rows.pitch + 1 + feature as usize];
    doubts & eight.iter().rev().fold(0, |mask, &row| mask << 1 | u8::from(cell(row) > threshold))
}
