//! One tree as bytes: its nodes in preorder, the common ones in a short form.
//!
//! A node starts with a varint. Its low three bits name the form, and the rest is its first field.

use std::collections::HashMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};

use super::codec::{append, damaged};
use crate::error::Result;
use crate::memory::{Headroom, collect};
use crate::settings::Criterion;
use crate::tree::{Measure, Node, Slots, Split, Summary, Test, Tree, Unknown};

// The forms of a node. The first two are one higher where missing values go right.
const NEW_THRESHOLD: u64 = 0;
const SUBSET: u64 = 2;
const SEEN_THRESHOLD: u64 = 4;
const ONE_ROW: u64 = 5;
const COUNTED: u64 = 6;
const GENERAL: u64 = 7;

#[derive(Serialize, Deserialize)]
struct Preface {
    criterion: Criterion,
    n_outputs: u32,
    target_scale: f64,
    n_nodes: u32,
    foreign_ids: Option<Box<[u32]>>,
}

type StoredSummary = (f64, f64, f64, Slots);
/// The weight of each class, where those are whole numbers.
type Counts = SmallVec<[(u32, u32); 4]>;

pub(super) fn write(tree: &Tree) -> Result<Vec<u8>> {
    let Measure { criterion, n_outputs, target_scale } = tree.measure;
    let (n_outputs, n_nodes, foreign_ids) =
        (n_outputs as u32, tree.n_nodes() as u32, tree.foreign_ids.clone());
    let mut writer = NodeWriter { bytes: Vec::new(), measure: tree.measure, seen: HashMap::new() };
    writer.bytes.try_reserve(10 * tree.n_nodes())?;
    writer.put(&Preface { criterion, n_outputs, target_scale, n_nodes, foreign_ids })?;
    for node in tree.preorder() {
        if let Some(split) = tree.split(node) {
            writer.split(&split)?;
        } else if let Some(leaf) = tree.summary(node) {
            writer.leaf(&leaf)?;
        }
    }
    Ok(writer.bytes)
}

struct NodeWriter {
    bytes: Vec<u8>,
    measure: Measure,
    /// The number of each column and threshold written so far.
    seen: HashMap<(u32, u64), u64>,
}

impl NodeWriter {
    fn put(&mut self, value: &impl Serialize) -> Result<()> {
        append(&mut self.bytes, value)
    }

    fn node(&mut self, form: u64, first: impl Into<u64>, rest: impl Serialize) -> Result<()> {
        self.put(&(first.into() << 3 | form, rest))
    }

    fn split(&mut self, split: &Split) -> Result<()> {
        let Split { feature, test, unknown, children, summary } = split;
        match (test, unknown, summary, children.len()) {
            (&Test::AtMost(threshold), &Unknown::Branch(side), None, 2) => {
                let next = self.seen.len() as u64;
                self.seen.try_reserve(1)?;
                match *self.seen.entry((*feature, threshold.to_bits())).or_insert(next) {
                    new if new == next => {
                        self.node(NEW_THRESHOLD + u64::from(side), *feature, threshold)
                    }
                    seen => self.node(SEEN_THRESHOLD, seen << 1 | u64::from(side), ()),
                }
            }
            (Test::Subset(levels), &Unknown::Branch(side), None, 2) => {
                let step = |last: &mut u32, &(level, right): &(u32, bool)| {
                    Some(u64::from(level - std::mem::replace(last, level)) << 1 | u64::from(right))
                };
                self.node(
                    SUBSET + u64::from(side),
                    *feature,
                    levels.iter().scan(0, step).collect::<Vec<_>>(),
                )
            }
            _ => self.node(
                GENERAL,
                children.len() as u64,
                (feature, test, unknown, summary.as_ref().map(store)),
            ),
        }
    }

    fn leaf(&mut self, leaf: &Summary) -> Result<()> {
        let (rows, weight) = (leaf.rows as u32, leaf.weight as u32);
        let is_whole = f64::from(rows) == leaf.rows && f64::from(weight) == leaf.weight;
        if is_whole && self.measure.criterion.classifies() {
            let count = |&(slot, share): &(u32, f64)| (slot, (share * leaf.weight + 0.5) as u32);
            let counts: Counts = leaf.value.iter().map(count).collect();
            if from_counts(self.measure, rows.into(), &counts) == *leaf {
                return self.node(COUNTED, rows, counts);
            }
        } else if let (true, [(0, value)]) = (is_whole, &leaf.value[..]) {
            return match (rows, leaf.impurity == 0.0) {
                (1, true) => self.node(ONE_ROW, weight, value),
                (_, true) => self.node(COUNTED, u64::from(rows) << 1, (weight, value)),
                (_, false) => {
                    self.node(COUNTED, u64::from(rows) << 1 | 1, (weight, value, leaf.impurity))
                }
            };
        }
        self.node(GENERAL, 0u32, store(leaf))
    }
}

fn store(summary: &Summary) -> StoredSummary {
    (summary.weight, summary.rows, summary.impurity, summary.value.clone())
}

fn restore((weight, rows, impurity, value): StoredSummary) -> Summary {
    Summary { weight, rows, impurity: mended(impurity), value }
}

/// Format 1 files can hold a Poisson deviance that rounding took below 0.
fn mended(impurity: f64) -> f64 {
    if impurity < 0.0 { 0.0 } else { impurity }
}

#[inline]
fn from_counts(measure: Measure, rows: f64, counts: &[(u32, u32)]) -> Summary {
    let weight: f64 = counts.iter().map(|&(_, count)| f64::from(count)).sum();
    let value: Slots =
        counts.iter().map(|&(slot, count)| (slot, f64::from(count) / weight)).collect();
    Summary {
        weight,
        rows,
        impurity: if value.len() > 1 { measure.of_classes(&value) } else { 0.0 },
        value,
    }
}

/// Reads a tree that is sound in shape. `check_tree` judges what its nodes hold.
pub(super) fn read(bytes: &[u8]) -> Result<Tree> {
    let (preface, bytes): (Preface, _) = postcard::take_from_bytes(bytes)?;
    let Preface { criterion, n_outputs, target_scale, n_nodes, foreign_ids } = preface;
    // Every node takes a byte, which bounds the allocation by the file's size.
    if !(1..=bytes.len()).contains(&(n_nodes as usize)) {
        return Err(damaged("a tree has an impossible number of nodes"));
    }
    let measure = Measure { criterion, n_outputs: n_outputs as usize, target_scale };
    let mut reader = NodeReader { bytes, measure, seen: Vec::new() };
    let mut nodes = collect((0..n_nodes).map(|_| Node::default()))?;
    let (mut pending, mut n_used, mut headroom) = (vec![0], 1, Headroom::default());
    while let Some(at) = pending.pop() {
        let node = &mut nodes[at as usize];
        *node = reader.node()?;
        headroom.spend(matches!(node, Node::Leaf(_) | Node::Split(_)).into())?;
        let n_children = node.children().len() as u32;
        if n_children > n_nodes - n_used {
            return Err(damaged("a tree has more nodes than it says"));
        }
        node.move_children(n_used);
        pending.extend((n_used..n_used + n_children).rev());
        n_used += n_children;
    }
    if n_used < n_nodes || !reader.bytes.is_empty() {
        return Err(damaged("a tree has fewer nodes than it says"));
    }
    Ok(Tree { nodes: nodes.into(), measure, foreign_ids })
}

struct NodeReader<'a> {
    bytes: &'a [u8],
    measure: Measure,
    seen: Vec<(u32, f64)>,
}

impl NodeReader<'_> {
    #[inline(always)]
    fn take<T: DeserializeOwned>(&mut self) -> Result<T> {
        let value;
        (value, self.bytes) = postcard::take_from_bytes(self.bytes)?;
        Ok(value)
    }

    #[inline(always)]
    fn node(&mut self) -> Result<Node> {
        let head: u64 = self.take()?;
        let (form, side) = (head & 7, head & 1 == 1);
        let first = u32::try_from(head >> 3).map_err(damaged)?;
        let threshold = |(feature, threshold), missing_right| Node::Threshold {
            threshold,
            feature,
            first_child: 0,
            missing_right,
        };
        let number = |rows: u32, weight: u32, value: f64, impurity| {
            Summary {
                weight: weight.into(),
                rows: rows.into(),
                impurity,
                value: smallvec![(0, value)],
            }
            .into()
        };
        Ok(match form {
            NEW_THRESHOLD..SUBSET => {
                let test = (first, self.take()?);
                self.seen.try_reserve(1)?;
                self.seen.push(test);
                threshold(test, side)
            }
            SUBSET..SEEN_THRESHOLD => {
                let level = |last: &mut u32, step: u64| {
                    *last = last.wrapping_add((step >> 1) as u32);
                    Some((*last, step & 1 == 1))
                };
                let test =
                    Test::Subset(self.take::<Vec<u64>>()?.into_iter().scan(0, level).collect());
                let unknown = Unknown::Branch(side.into());
                Split { feature: first, test, unknown, children: 0..2, summary: None }.into()
            }
            SEEN_THRESHOLD => {
                let test = self
                    .seen
                    .get(first as usize / 2)
                    .ok_or_else(|| damaged("an unknown threshold"))?;
                threshold(*test, first & 1 == 1)
            }
            ONE_ROW => Node::Pure { weight: first.into(), value: self.take()?, rows: 1, slot: 0 },
            COUNTED if self.measure.criterion.classifies() => {
                let (mut counts, n_classes) = (Counts::new(), self.take::<u32>()?);
                for _ in 0..n_classes {
                    match self.take::<(u32, u32)>()? {
                        (slot @ ..=0xFFFF, count @ 1..) if n_classes == 1 => {
                            return Ok(Node::Pure {
                                weight: count.into(),
                                value: 1.0,
                                rows: first,
                                slot: slot as u16,
                            });
                        }
                        class => counts.push(class),
                    }
                }
                from_counts(self.measure, first.into(), &counts).into()
            }
            COUNTED => number(
                first >> 1,
                self.take()?,
                self.take()?,
                if first & 1 == 1 { mended(self.take()?) } else { 0.0 },
            ),
            _ if first == 0 => restore(self.take()?).into(),
            _ => {
                let (feature, test, unknown, summary): (_, _, _, Option<_>) = self.take()?;
                Node::Split(Box::new(Split {
                    feature,
                    test,
                    unknown,
                    children: 0..first,
                    summary: summary.map(restore),
                }))
            }
        })
    }
}
