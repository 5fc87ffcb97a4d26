//! The model file. `docs/model-file.md` describes the bytes.

mod check;
mod file;
mod import;
mod leaf_targets;
mod nodes;
mod schema;
mod shared;

pub use import::BinaryNodes;

use std::sync::Arc;

use check::Rules;
use schema::{Extra, StoredSchema};
use serde::{Deserialize, Serialize};

use crate::codec::{append, damaged, ensure};
use crate::error::{Error, Result};
use crate::memory::{apart, probe, reserved};
use crate::model::grove::Planter;
use crate::model::{Model, Threshold, Voting};
use crate::parallel::Runner;
use crate::settings::check_shrinkage;
use crate::tree::{Helpers, Tree};

const MAGIC: &[u8; 8] = b"FORESTRS";
const HEADER_LENGTH: usize = 24;
/// A schema in memory takes up to this many times its bytes in a file, and seldom more than these.
const SCHEMA_GROWTH: usize = 16;
const SCHEMA_BYTES: usize = 32 << 20;

/// The newest version of the file. A model is written in the oldest version that can hold it.
pub const FORMAT_VERSION: u32 = 2;

/// What comes between the header and the trees.
#[derive(Serialize, Deserialize)]
struct Contents<'a> {
    schema: StoredSchema<'a>,
    allows_missing: bool,
    voting: Voting,
    tree_weights: Option<Vec<f64>>,
    /// The column of each helper tree. They follow the model's own trees.
    helper_features: Vec<u32>,
    tree_lengths: Vec<u64>,
}

impl Model {
    /// The bytes of the model file, as [`Model::save`] writes them.
    pub fn to_bytes(&self, runner: &mut Runner<'_>) -> Result<Vec<u8>> {
        self.encode(false, runner)
    }

    /// With `reads_back`, each tree must pass the loader.
    fn encode(&self, reads_back: bool, runner: &mut Runner<'_>) -> Result<Vec<u8>> {
        let helpers = self.helpers.0.iter().map(|(&feature, tree)| (tree, Some(feature)));
        let trees = self.trees.iter().map(|tree| (tree, None)).chain(helpers);
        let trees = runner.run(20.0 * self.n_nodes() as f64, |job| {
            job.map(trees, |(): &mut (), (tree, helped)| {
                let (bytes, version) = nodes::write(tree.unshrunk())?;
                if reads_back {
                    nodes::read(&bytes, Rules::new(&self.schema, helped)?)?;
                }
                Ok((bytes, version))
            })
        })?;
        let (trees, versions): (Vec<_>, Vec<_>) = trees.into_iter().unzip();
        let contents = Contents {
            schema: StoredSchema::new(&self.schema),
            allows_missing: self.allows_missing,
            voting: self.voting,
            tree_weights: self.tree_weights.clone(),
            helper_features: self.helpers.0.keys().copied().collect(),
            tree_lengths: trees.iter().map(|tree| tree.len() as u64).collect(),
        };
        let mut bytes = vec![0; HEADER_LENGTH];
        append(&mut bytes, &contents)?;
        let mut extras = Extra::of(&self.schema);
        extras.extend(
            self.threshold.map(|own| Extra::Threshold(own.positive as u32, own.probability)),
        );
        extras.extend(self.seen_missing().map(|columns| Extra::SeenMissing(columns.to_vec())));
        extras.extend(self.calibration.clone().map(Extra::Calibration));
        extras.extend(self.intervals.as_deref().cloned().map(Extra::Intervals));
        let mut before = 0.0;
        for (at, tree) in (0..).zip(&self.trees) {
            if tree.shrinkage() != std::mem::replace(&mut before, tree.shrinkage()) {
                extras.push(Extra::Shrinkage(at, before));
            }
        }
        let version = versions.into_iter().fold(if extras.is_empty() { 1 } else { 2 }, u32::max);
        if version > 1 {
            append(&mut bytes, &extras)?;
        }
        bytes.try_reserve_exact(trees.iter().map(Vec::len).sum())?;
        trees.iter().for_each(|tree| bytes.extend_from_slice(tree));
        if let Some(leaf_targets) = &self.leaf_targets {
            leaf_targets::write(leaf_targets, &mut bytes)?;
        }
        let (header, body) = bytes.split_at_mut(HEADER_LENGTH);
        let (checksum, length) =
            (crc32fast::hash(body).to_le_bytes(), (body.len() as u64).to_le_bytes());
        header.copy_from_slice(&[&MAGIC[..], &version.to_le_bytes(), &checksum, &length].concat());
        Ok(bytes)
    }

    /// Reads the bytes of a model file. They are checked throughout, and need not be trusted.
    ///
    /// # Errors
    /// [`Error::Format`] if they are no model file, are damaged, or come from a newer format.
    pub fn from_bytes(bytes: &[u8], runner: &mut Runner<'_>) -> Result<Self> {
        probe(apart(bytes.len().saturating_mul(SCHEMA_GROWTH).min(SCHEMA_BYTES)))?;
        let (version, body) = open(bytes)?;
        let (contents, rest): (Contents<'_>, _) = postcard::take_from_bytes(body)?;
        let (extras, mut rest): (Vec<Extra>, _) =
            if version > 1 { postcard::take_from_bytes(rest)? } else { (Vec::new(), rest) };
        let mut parts = Vec::new();
        for length in contents.tree_lengths {
            let part = rest.split_off(..usize::try_from(length).unwrap_or(usize::MAX));
            parts.push(part.ok_or_else(|| damaged("a tree runs past the end"))?);
        }
        let n_own = parts.len().checked_sub(contents.helper_features.len());
        let n_own = n_own
            .filter(|&n_own| n_own > 0)
            .ok_or_else(|| damaged("the trees are not as listed"))?;
        let schema = Arc::new(contents.schema.into_schema(&extras)?);
        let shrinkages = shrinkages(&extras, n_own)?;
        let planter = Planter::new(parts.len());
        let planted = runner.run(5.0 * bytes.len() as f64, |job| {
            job.map(parts.into_iter().enumerate(), |(): &mut (), (at, part)| {
                let helped = at.checked_sub(n_own).map(|helper| contents.helper_features[helper]);
                let tree = nodes::read(part, Rules::new(&schema, helped)?)?;
                let shrinkage = shrinkages.get(at).copied().unwrap_or(0.0);
                check_shrinkage(shrinkage, tree.measure.criterion).map_err(damaged)?;
                planter.plant(tree.shrunk(shrinkage, schema.target.width())?)
            })
        })?;
        let (mut trees, buffer) = planter.finish(planted);
        let helpers =
            Helpers(contents.helper_features.into_iter().zip(trees.drain(n_own..)).collect());
        let mut model = Self::new(schema, trees, helpers, contents.allows_missing).lying_in(buffer);
        if !rest.is_empty() {
            model.leaf_targets = Some(leaf_targets::read(&model, rest)?);
        }
        for extra in &extras {
            if let &Extra::Threshold(positive, probability) = extra {
                let threshold = Threshold { positive: positive as usize, probability };
                model = model.with_threshold(Some(threshold)).map_err(damaged)?;
            }
            if let Extra::Calibration(calibration) = extra {
                model = model.with_calibration(Some(calibration.clone())).map_err(damaged)?;
            }
            if let Extra::SeenMissing(columns) = extra {
                let is_column = |&at: &u32| (at as usize) < model.schema.features.len();
                let is_sound = columns.is_sorted_by(|a, b| a < b) && columns.iter().all(is_column);
                ensure(is_sound, "the columns with missing values are not as listed")?;
                model.seen_missing = Some(columns[..].into());
            }
        }
        model = model
            .with_voting(contents.voting, contents.tree_weights.as_deref())
            .map_err(damaged)?;
        // Last, since setting the vote or the calibration drops them.
        for extra in &extras {
            if let Extra::Intervals(intervals) = extra {
                let fits = intervals.is_sound() && model.predicts_one_number();
                ensure(fits, "the scores for intervals are not as listed")?;
                model.intervals = Some(Arc::new(intervals.clone()));
            }
        }
        Ok(model)
    }
}

/// The bytes that an unshrunk tree takes in a file.
pub(crate) fn tree_bytes(tree: &Tree) -> Result<usize> {
    Ok(nodes::write(tree)?.0.len())
}

/// Each tree's λ.
fn shrinkages(extras: &[Extra], n_trees: usize) -> Result<Vec<f64>> {
    let (mut all, mut current) = (reserved(n_trees)?, 0.0);
    for extra in extras {
        if let &Extra::Shrinkage(first, shrinkage) = extra {
            ensure(
                (all.len()..n_trees).contains(&(first as usize)),
                "a shrunk tree is out of place",
            )?;
            all.resize(first as usize, std::mem::replace(&mut current, shrinkage));
        }
    }
    all.resize(n_trees, current);
    Ok(all)
}

/// The version, and what follows the header, once the header has vouched for it.
fn open(bytes: &[u8]) -> Result<(u64, &[u8])> {
    let refuse = |problem: String| Err(Error::Format(problem));
    if !MAGIC.starts_with(&bytes[..bytes.len().min(MAGIC.len())]) {
        return refuse("it is not a forestrs model file (wrong magic number)".into());
    }
    let Some((header, body)) = bytes.split_at_checked(HEADER_LENGTH) else {
        return refuse(format!("it is truncated, at {} bytes", bytes.len()));
    };
    let number =
        |field: &[u8]| field.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte));
    let (version, checksum, length) =
        (number(&header[8..12]), number(&header[12..16]), number(&header[16..]));
    if version > FORMAT_VERSION.into() {
        return refuse(format!(
            "it has format version {version}, which is newer than {FORMAT_VERSION}. Upgrade forestrs"
        ));
    }
    if (body.len() as u64) < length {
        return refuse(format!(
            "it is truncated, at {} of {length} bytes after the header",
            body.len()
        ));
    }
    if version == 0 || body.len() as u64 != length || checksum != crc32fast::hash(body).into() {
        return Err(damaged("its checksum, length or version is wrong"));
    }
    Ok((version, body))
}
