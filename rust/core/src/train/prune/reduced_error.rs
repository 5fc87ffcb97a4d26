//! Reduced-error pruning: a subtree stays only if it does better than a leaf on held-out rows.

use super::unpruned::grow_unpruned;
use crate::dataset::Labelled;
use crate::error::Result;
use crate::memory::{filled, gather, probe};
use crate::random::{Purpose, Random};
use crate::table::Table;
use crate::train::context::Training;
use crate::train::data::Sample;
use crate::train::grow::Grower;
use crate::tree::Tree;

pub(super) fn grow_and_prune(
    training: &Training<'_>,
    grower: &mut Grower,
    validation: Option<Labelled<'_>>,
    fraction: f64,
    seed: u64,
) -> Result<Tree> {
    let targets = training.targets;
    let Some(Labelled { table, targets: truths }) = validation else {
        let held_out = hold_out(&mut grower.samples, training.groups, fraction, seed)?;
        let rows =
            held_out.iter().map(|s| (s.row as usize, s.weight, targets.of_row(s.row).to_vec()));
        return prune(
            grow_unpruned(training, grower, seed)?,
            training,
            training.inputs.table,
            rows,
        );
    };
    let scaled = |truth: &[f64]| truth.iter().map(|y| y / targets.measure.target_scale).collect();
    let rows =
        truths.chunks(targets.measure.n_outputs).enumerate().map(|(row, y)| (row, 1.0, scaled(y)));
    prune(grow_unpruned(training, grower, seed)?, training, table, rows)
}

/// Removes and returns a random share of the samples, or of their groups. A group's first sample
/// stands for it.
pub(crate) fn hold_out(
    samples: &mut Vec<Sample>,
    groups: Option<&[u32]>,
    fraction: f64,
    seed: u64,
) -> Result<Vec<Sample>> {
    let Some(groups) = groups else { return hold_out_rows(samples, fraction, seed) };
    let group = |sample: &Sample| groups[sample.row as usize] as usize;
    let mut grows = filled(false, groups.len())?;
    let is_first = |sample: &Sample| !std::mem::replace(&mut grows[group(sample)], true);
    let mut firsts = gather(samples.iter().copied().filter(is_first), samples.len())?;
    for first in hold_out_rows(&mut firsts, fraction, seed)? {
        grows[group(&first)] = false;
    }
    let n_samples = samples.len();
    gather(samples.extract_if(.., |sample| !grows[group(sample)]), n_samples)
}

/// Removes and returns a random share of the samples, spread evenly over the classes. Each class
/// keeps at least one sample to grow on.
fn hold_out_rows(samples: &mut Vec<Sample>, fraction: f64, seed: u64) -> Result<Vec<Sample>> {
    probe(2 * size_of_val(&samples[..]))?; // for the sort, and the held-out rows
    Random::new(seed, Purpose::Holdout).shuffle(samples);
    samples.sort_by_key(|sample| sample.class);
    let (mut owed, mut previous) = (0.5, None);
    let is_held = |sample: &mut Sample| {
        owed += fraction;
        let is_held = previous.replace(sample.class) == Some(sample.class) && owed >= 1.0;
        owed -= f64::from(is_held);
        is_held
    };
    let held_out = samples.extract_if(.., is_held).collect();
    samples.sort_unstable_by_key(|sample| sample.row);
    Ok(held_out)
}

/// `rows` gives each held-out row of `table`, its weight and its targets.
fn prune(
    tree: Tree,
    training: &Training<'_>,
    table: Table<'_>,
    rows: impl Iterator<Item = (usize, f64, Vec<f64>)>,
) -> Result<Tree> {
    let summaries = tree.summaries()?;
    // The loss of all rows that reach each node, were it a leaf; and of those that stop in its
    // subtree.
    let (mut as_leaf, mut as_subtree) =
        (filled(0.0, tree.n_nodes())?, filled(0.0, tree.n_nodes())?);
    let mut prediction = vec![0.0; training.targets.width];
    for (row, weight, truth) in rows {
        training.job.check()?;
        tree.walk(
            &|feature| table.get(row, feature as usize),
            training.inputs.helpers,
            |_| false,
            |visit| {
                let node = visit.node as usize;
                prediction.fill(0.0);
                summaries[node].add_to(&mut prediction, 1.0);
                let loss = weight * visit.share * training.targets.loss(&mut prediction, &truth);
                as_leaf[node] += loss;
                as_subtree[node] += if visit.is_end { loss } else { 0.0 };
            },
        );
    }
    let mut is_cut = filled(false, tree.n_nodes())?;
    for node in (0..tree.n_nodes()).rev() {
        let below: f64 = tree.children(node as u32).map(|child| as_subtree[child as usize]).sum();
        let kept = as_subtree[node] + below;
        is_cut[node] = as_leaf[node] <= kept * (1.0 + 1e-9);
        as_subtree[node] = if is_cut[node] { as_leaf[node] } else { kept };
    }
    tree.cut_back(training.features, |node| is_cut[node])
}
