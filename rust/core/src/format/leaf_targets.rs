//! The optional last part of the file: the training targets that quantiles need.

use std::sync::Arc;

use crate::codec::{append, damaged, ensure};
use crate::dataset::MAX_ROWS;
use crate::error::Result;
use crate::memory::probe;
use crate::model::Model;
use crate::model::leaf_targets::{LeafTargets, Leaves, TargetSet};

/// A tree's set of targets, and the node of each of the set's rows.
type StoredHomes = (usize, Vec<u32>);

pub(super) fn write(leaf_targets: &LeafTargets, bytes: &mut Vec<u8>) -> Result<()> {
    let sets: Vec<&TargetSet> = leaf_targets.sets.iter().map(Arc::as_ref).collect();
    append(bytes, &sets)?;
    for (set, leaves) in &leaf_targets.trees {
        append::<StoredHomes>(bytes, &(*set, leaves.rows.homes()?))?;
    }
    Ok(())
}

pub(super) fn read(model: &Model, bytes: &[u8]) -> Result<LeafTargets> {
    let target = &model.schema.target;
    ensure(!target.classifies(), "it has bytes after its trees")?;
    // serde's vectors double as they grow, and abort if they cannot.
    probe(2 * bytes.len())?;
    let (sets, mut rest): (Vec<TargetSet>, _) = postcard::take_from_bytes(bytes)?;
    ensure(sets.iter().all(is_sound), "a target or weight for quantiles is out of range")?;
    let mut trees = Vec::new();
    let longest = sets.iter().map(|set| set.values.len()).max().unwrap_or(0);
    for tree in &model.trees {
        probe(3 * size_of::<u32>() * longest)?;
        let ((at, homes), after): (StoredHomes, _) = postcard::take_from_bytes(rest)?;
        let set = sets.get(at).ok_or_else(|| damaged("a tree has no targets for quantiles"))?;
        let fits = (1..=MAX_ROWS).contains(&homes.len())
            && set.values.len() == homes.len() * target.n_outputs()
            && [0, homes.len()].contains(&set.weights.len())
            && homes.iter().all(|&node| (node as usize) < tree.n_nodes());
        ensure(fits, "the targets for quantiles do not fit a tree")?;
        trees.push((at, Arc::new(Leaves::new(tree, set, &homes)?)));
        rest = after;
    }
    ensure(rest.is_empty(), "it has bytes after its targets for quantiles")?;
    Ok(LeafTargets { sets: sets.into_iter().map(Arc::new).collect(), trees })
}

fn is_sound(set: &TargetSet) -> bool {
    set.values.iter().all(|value| value.is_finite())
        && set.weights.iter().all(|&weight| weight > 0.0)
        && set.weights.iter().sum::<f64>() < f64::MAX / 2.0
}
