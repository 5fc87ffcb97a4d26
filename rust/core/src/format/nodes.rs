//! One tree as bytes: its nodes in preorder, the common ones in a short form.
//!
//! A node starts with a varint. Its low three bits name the form, and the rest is its first field.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::check::{Rules, check_ids, check_node};
use crate::codec::{append, damaged, ensure, take};
use crate::error::Result;
use crate::settings::Criterion;
use crate::tree::{Measure, Packer, Slots, Split, Summary, Test, Tree, Unknown, level_list};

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
type Counts = SmallVec<(u32, u32), 4>;

/// The bytes, and the oldest version of the format that has all their forms.
pub(super) fn write(tree: &Tree) -> Result<(Vec<u8>, u32)> {
    let Measure { criterion, n_outputs, target_scale } = tree.measure;
    let (n_outputs, n_nodes, foreign_ids) =
        (n_outputs as u32, tree.n_nodes() as u32, tree.foreign_ids.clone());
    let mut writer = NodeWriter {
        bytes: Vec::new(),
        measure: tree.measure,
        seen: HashMap::default(),
        version: 1,
    };
    writer.bytes.try_reserve(10 * tree.n_nodes())?;
    writer.put(&Preface { criterion, n_outputs, target_scale, n_nodes, foreign_ids })?;
    let mut leaves = tree.leaves();
    for node in tree.preorder() {
        if let Some(split) = tree.split(node) {
            writer.split(&split)?;
        } else if let Some((_, leaf)) = leaves.next() {
            writer.leaf(&leaf)?;
        }
    }
    Ok((writer.bytes, writer.version))
}

struct NodeWriter {
    bytes: Vec<u8>,
    measure: Measure,
    /// The number of each column and threshold written so far.
    seen: HashMap<(u32, u64), u64>,
    version: u32,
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
                self.node(SUBSET + u64::from(side), *feature, ())?;
                if level_list::write(levels, &mut self.bytes)? {
                    self.version = 2;
                }
                Ok(())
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

#[inline(always)]
fn from_counts(measure: Measure, rows: f64, counts: &[(u32, u32)]) -> Summary {
    let weight: f64 = counts.iter().map(|&(_, count)| f64::from(count)).sum();
    let value: Slots =
        counts.iter().map(|&(slot, count)| (slot, f64::from(count) / weight)).collect();
    Summary { weight, rows, impurity: measure.implied(&value), value }
}

/// Reads a tree, and checks each node before it is packed.
pub(super) fn read(mut bytes: &[u8], rules: Rules<'_>) -> Result<Tree> {
    let Preface { criterion, n_outputs, target_scale, n_nodes, foreign_ids } = take(&mut bytes)?;
    // Every node takes a byte, which bounds the allocation by the file's size.
    let is_possible = (1..=bytes.len()).contains(&(n_nodes as usize));
    ensure(is_possible, "a tree has an impossible number of nodes")?;
    let measure = Measure { criterion, n_outputs: n_outputs as usize, target_scale };
    rules.check_measure(measure)?;
    foreign_ids.iter().try_for_each(|ids| check_ids(ids, n_nodes))?;
    let packer = Packer::new(rules.features, measure, n_nodes)?;
    let (seen, levels) = (Vec::new(), Vec::new());
    let mut reader = NodeReader { bytes, rules, measure, packer, seen, levels };
    while reader.packer.is_open() {
        reader.node()?;
    }
    let is_whole = reader.packer.n_spare() == 0 && reader.bytes.is_empty();
    ensure(is_whole, "a tree has fewer nodes than it says")?;
    let mut tree = reader.packer.finish()?;
    tree.foreign_ids = foreign_ids;
    Ok(tree)
}

struct NodeReader<'a> {
    bytes: &'a [u8],
    rules: Rules<'a>,
    measure: Measure,
    packer: Packer<'a>,
    /// Each column and threshold read so far.
    seen: Vec<(u32, f64)>,
    /// Those of the last split on levels.
    levels: Vec<(u32, bool)>,
}

impl NodeReader<'_> {
    #[inline(always)]
    fn node(&mut self) -> Result<()> {
        let bytes = &mut self.bytes;
        let head: u64 = take(bytes)?;
        let (form, side) = (head & 7, head & 1 == 1);
        let first = u32::try_from(head >> 3).map_err(damaged)?;
        match form {
            NEW_THRESHOLD..SUBSET => {
                let test = (first, take(bytes)?);
                check_node(self.rules.is_threshold(first, test.1))?;
                self.seen.try_reserve(1)?;
                self.seen.push(test);
                self.threshold(test, side)
            }
            SUBSET..SEEN_THRESHOLD => {
                level_list::read(bytes, &mut self.levels)?;
                check_node(self.rules.is_subset(first, &self.levels))?;
                self.check_room(2)?;
                self.packer.subset(first, &self.levels, side)
            }
            SEEN_THRESHOLD => {
                let test = self.seen.get(first as usize / 2);
                self.threshold(
                    *test.ok_or_else(|| damaged("an unknown threshold"))?,
                    first & 1 == 1,
                )
            }
            ONE_ROW => self.number(1, first, false),
            COUNTED if self.rules.classifies => self.classes(first),
            COUNTED => {
                let weight = take(bytes)?;
                self.number(first >> 1, weight, first & 1 == 1)
            }
            _ => self.general(first),
        }
    }

    #[inline(always)]
    fn check_room(&self, n_children: u32) -> Result<()> {
        ensure(n_children <= self.packer.n_spare(), "a tree has more nodes than it says")
    }

    #[inline(always)]
    fn threshold(&mut self, (feature, threshold): (u32, f64), missing_right: bool) -> Result<()> {
        self.check_room(2)?;
        self.packer.threshold(feature, threshold, missing_right)
    }

    #[inline(always)]
    fn leaf(&mut self, leaf: Summary) -> Result<()> {
        check_node(self.rules.is_summary(&leaf))?;
        self.packer.leaf(&leaf)
    }

    #[inline(always)]
    fn number(&mut self, rows: u32, weight: u32, is_impure: bool) -> Result<()> {
        let value = Slots::from([(0, take(&mut self.bytes)?)]);
        let impurity = if is_impure { mended(take(&mut self.bytes)?) } else { 0.0 };
        self.leaf(Summary { weight: weight.into(), rows: rows.into(), impurity, value })
    }

    #[inline(always)]
    fn classes(&mut self, rows: u32) -> Result<()> {
        let (mut counts, n_classes) = (Counts::new(), take::<u32>(&mut self.bytes)?);
        for _ in 0..n_classes {
            match take::<(u32, u32)>(&mut self.bytes)? {
                // The usual leaf needs no list and no division.
                (class, weight @ 1..) if n_classes == 1 => {
                    let (weight, value) = (weight.into(), Slots::from([(class, 1.0)]));
                    return self.leaf(Summary { weight, rows: rows.into(), impurity: 0.0, value });
                }
                class => counts.push(class),
            }
        }
        self.leaf(from_counts(self.measure, rows.into(), &counts))
    }

    #[inline(never)]
    fn general(&mut self, n_children: u32) -> Result<()> {
        if n_children == 0 {
            let leaf = restore(take(&mut self.bytes)?);
            return self.leaf(leaf);
        }
        self.check_room(n_children)?;
        let (feature, test, unknown, summary): (_, _, _, Option<_>) = take(&mut self.bytes)?;
        let summary = summary.map(restore);
        let split = Split { feature, test, unknown, children: 0..n_children, summary };
        check_node(self.rules.is_split(&split))?;
        self.packer.split(&split)
    }
}
