//! Every column's split of one node.

use std::sync::Arc;

use forestrs_core as core;
use forestrs_core::Dataset;
use forestrs_core::memory::probe;
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pythonize::{depythonize, pythonize};

use crate::error::to_exception;
use crate::model::Model;
use crate::run::run;
use crate::schema::Schema;
use crate::table::{PyLabelled, optional_slice};

/// Room for a branch or a level as Python objects, and for the rest of a column.
const PART_BYTES: usize = 256;
const COLUMN_BYTES: usize = 2048;

/// `node` is a model of one tree, and a public number in it.
#[pyfunction]
#[pyo3(signature = (schema, rows, *, weights, groups, tree, seed, bootstrap, node, threads))]
#[allow(clippy::too_many_arguments, reason = "Python names them")]
pub fn candidate_splits<'py>(
    schema: &Bound<'py, Schema>,
    rows: PyLabelled<'py>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    groups: Option<PyReadonlyArray1<'py, u32>>,
    tree: &Bound<'py, PyAny>,
    seed: u32,
    bootstrap: &Bound<'py, PyAny>,
    node: Option<(Bound<'py, Model>, u32)>,
    threads: Option<usize>,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, rows) = (schema.py(), rows.labelled()?);
    let mut data = Dataset::new(Arc::clone(&schema.get().0), rows.table, rows.targets);
    data.weights = optional_slice(&weights)?;
    data.groups = optional_slice(&groups)?;
    let (tree, bootstrap) = (depythonize(tree)?, depythonize(bootstrap)?);
    let node = node.as_ref().map(|(model, id)| {
        let ids = model.get().tree_at(0)?.public_ids().map_err(to_exception)?;
        let node = ids.iter().position(|own| own == id).unwrap_or(ids.len());
        PyResult::Ok((&model.get().inner, node as u32))
    });
    let node = node.transpose()?;
    let splits = run(py, threads, |runner| {
        core::candidate_splits(&data, &tree, (seed, bootstrap), node, runner)
    })?;
    let room = |own: &core::Feature| COLUMN_BYTES + PART_BYTES * own.levels().map_or(0, <[_]>::len);
    probe(data.schema.features.iter().map(room).sum()).map_err(to_exception)?;
    Ok(pythonize(py, &splits)?)
}
