//! Makes one forest of the trees of several models.

use std::collections::BTreeSet;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use super::Model;
use super::leaf_targets::LeafTargets;
use crate::error::{Error, Result};
use crate::schema::{Feature, Kind, Label, Schema};
use crate::tree::{Helpers, Node, Test, Tree, Unknown};

/// By column, the new position of each of a model's levels. Empty where the levels stay the same.
type Moves = Vec<Vec<u32>>;

impl Model {
    /// One forest of all the trees of `parts`, in order, with equal weights, soft voting and no
    /// calibration.
    ///
    /// Each tree predicts as it did. The forest has all their levels, and predicts quantiles if
    /// they all do.
    ///
    /// # Errors
    /// [`Error::Input`] if there are no parts, if their columns or classes differ, or if they
    /// impute missing values with different helper trees.
    pub fn merge<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Result<Self> {
        let parts: Vec<&Self> = parts.into_iter().collect();
        let merged = Self::merge_batches(parts.iter().copied())?;
        let is_kept = |(feature, helper): (&u32, &Arc<Tree>)| {
            let kept = &merged.helpers.0[feature];
            Arc::ptr_eq(kept, helper) || kept == helper
        };
        if parts.iter().flat_map(|part| &part.helpers.0).all(is_kept) {
            return Ok(merged);
        }
        Err(Error::input(
            "Trees that infer missing values can share a forest only if they grew on the same \
             rows, since a forest has one helper tree for each column. Use another missing-value \
             policy",
        ))
    }

    /// Like [`Model::merge`], for batches of trees from one fit. Where they have different helper
    /// trees for a column, the first serves them all.
    ///
    /// # Errors
    /// [`Error::Input`] if there are no parts, or their columns or classes differ.
    pub fn merge_batches<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Result<Self> {
        let parts: Vec<&Self> = parts.into_iter().collect();
        let first = parts.first().ok_or_else(|| Error::input("There are no trees to merge"))?;
        let schema = parts
            .iter()
            .try_fold(Arc::clone(&first.schema), |all, part| join(all, &part.schema))?;
        let (mut trees, mut helpers) = (Vec::new(), Helpers::default());
        let mut leaf_targets = Some(LeafTargets::default());
        for part in &parts {
            let moves = moves(&part.schema, &schema)?;
            for tree in &part.trees {
                trees.push(renumbered(tree, &schema, &moves, None)?);
            }
            for (&feature, helper) in &part.helpers.0 {
                if let Entry::Vacant(entry) = helpers.0.entry(feature) {
                    entry.insert(renumbered(helper, &schema, &moves, Some(feature))?);
                }
            }
            match (&mut leaf_targets, &part.leaf_targets) {
                (Some(all), Some(own)) => all.append(own),
                (all, _) => *all = None,
            }
        }
        let allows_missing = parts.iter().all(|part| part.allows_missing);
        let seen: Option<Vec<_>> = parts.iter().map(|part| part.seen_missing()).collect();
        let seen_missing = seen.map(|seen| {
            seen.into_iter().flatten().copied().collect::<BTreeSet<_>>().into_iter().collect()
        });
        Ok(Self { leaf_targets, seen_missing, ..Self::new(schema, trees, helpers, allows_missing) })
    }
}

fn disagreement(about: &str) -> Error {
    Error::input(format!(
        "Trees can share a forest only if their columns, levels and classes agree, and {about}"
    ))
}

/// The schema that has the levels of both, with those of `first` in their places.
fn join(first: Arc<Schema>, other: &Arc<Schema>) -> Result<Arc<Schema>> {
    if Arc::ptr_eq(&first, other) || first == *other {
        return Ok(first);
    }
    let labels = |schema: &Schema| -> Vec<_> {
        schema.target.classes().map(|(_, classes)| classes.labels.clone()).collect()
    };
    if first.target.n_outputs() != other.target.n_outputs() || labels(&first) != labels(other) {
        return Err(disagreement("their targets do not"));
    }
    if first.features.len() != other.features.len() {
        return Err(disagreement("their numbers of columns do not"));
    }
    let join_columns = |(own, other): (&Feature, &Feature)| match (&own.kind, &other.kind) {
        _ if own == other => Ok(own.clone()),
        (Kind::Categorical(levels), Kind::Categorical(more))
            if own.name == other.name && !levels.is_ordered() && !more.is_ordered() =>
        {
            Ok(Feature::new(&own.name, Kind::Categorical(levels.including(more.labels())?)))
        }
        _ => Err(disagreement(&format!("column '{}' does not", own.name))),
    };
    let joined = Schema {
        features: first
            .features
            .iter()
            .zip(&other.features)
            .map(join_columns)
            .collect::<Result<_>>()?,
        named: first.named,
        target: first.target.clone(),
        target_name: first.target_name.clone().or_else(|| other.target_name.clone()),
    };
    joined.check()?;
    Ok(Arc::new(joined))
}

fn moves(from: &Arc<Schema>, to: &Arc<Schema>) -> Result<Moves> {
    let of_column = |(from, to): (&Feature, &Feature)| match &to.kind {
        Kind::Categorical(levels) if from != to => {
            let place = |label: &Label| Ok(levels.position(label.value())?.unwrap_or(0) as u32);
            from.levels().unwrap_or_default().iter().map(place).collect()
        }
        _ => Ok(Vec::new()),
    };
    match Arc::ptr_eq(from, to) {
        true => Ok(Vec::new()),
        false => from.features.iter().zip(&to.features).map(of_column).collect(),
    }
}

/// The tree with its levels in their places in `schema`. `helped` is the column that a helper predicts.
fn renumbered(
    tree: &Arc<Tree>,
    schema: &Schema,
    moves: &Moves,
    helped: Option<u32>,
) -> Result<Arc<Tree>> {
    if moves.iter().all(Vec::is_empty) {
        return Ok(Arc::clone(tree));
    }
    let stays = |moves: &[u32]| moves.iter().copied().eq(0..moves.len() as u32);
    if helped.is_some_and(|feature| !stays(&moves[feature as usize])) {
        return Err(disagreement("the levels that their helper trees infer do not"));
    }
    let renumber = |feature: u32, test: &mut Test| match (test, &moves[feature as usize][..]) {
        (Test::Subset(levels), moves @ [_, ..]) => {
            levels.iter_mut().for_each(|(level, _)| *level = moves[*level as usize]);
            levels.sort_unstable();
            Ok(())
        }
        (Test::EachLevel(_), [_, ..]) => Err(disagreement("the levels of a multiway split do not")),
        _ => Ok(()),
    };
    let mut draft = tree.unshrunk().to_draft()?;
    for node in &mut draft {
        let Node::Split(split) = node else { continue };
        renumber(split.feature, &mut split.test)?;
        if let Unknown::Surrogates(rules, _) = &mut split.unknown {
            rules.iter_mut().try_for_each(|rule| renumber(rule.feature, &mut rule.test))?;
        }
    }
    let mut moved = Tree::from_draft(&draft, tree.measure, &schema.features)?;
    moved.foreign_ids.clone_from(&tree.foreign_ids);
    Ok(Arc::new(moved.shrunk_like(tree)?))
}
