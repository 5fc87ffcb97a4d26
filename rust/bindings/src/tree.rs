//! One tree as arrays, for Python to show and export.

use forestrs_core as core;
use forestrs_core::memory::{Headroom, probe};
use forestrs_core::{Summary, Test, Tree, Unknown};
use numpy::{PyArray1, PyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use pythonize::pythonize;
use serde::Serialize;

use crate::error::to_exception;
use crate::run::run;
use crate::table::{matrix, vector};

/// What [`PyNodes::of`] first allocates for a node, beside its value.
const FIELD_BYTES: usize = 64;

#[derive(IntoPyObject)]
pub struct PyTreeSize {
    n_nodes: usize,
    n_leaves: usize,
    depth: usize,
}

impl PyTreeSize {
    pub fn of(tree: &Tree) -> Self {
        Self { n_nodes: tree.n_nodes(), n_leaves: tree.n_leaves(), depth: tree.depth() }
    }
}

/// Each `ccp_alpha` at which a tree shrinks, and its leaves' impurity from then on.
#[derive(IntoPyObject)]
pub struct PyPruningPath<'py> {
    ccp_alphas: Bound<'py, PyArray1<f64>>,
    impurities: Bound<'py, PyArray1<f64>>,
}

impl<'py> PyPruningPath<'py> {
    pub fn of(py: Python<'py>, tree: &Tree) -> PyResult<Self> {
        let path = run(py, None, |_| core::pruning_path(tree))?;
        Ok(Self {
            ccp_alphas: vector(py, path.iter().map(|&(alpha, _)| alpha))?,
            impurities: vector(py, path.iter().map(|&(_, impurity)| impurity))?,
        })
    }
}

/// The fields of `forestrs._nodes.Nodes`, by public node number.
#[derive(IntoPyObject)]
pub struct PyNodes<'py> {
    criterion: Bound<'py, PyAny>,
    has_bounded_shares: bool,
    weight: Bound<'py, PyArray1<f64>>,
    rows: Bound<'py, PyArray1<f64>>,
    impurity: Bound<'py, PyArray1<f64>>,
    value: Bound<'py, PyArray2<f64>>,
    mean: Bound<'py, PyArray2<f64>>,
    feature: Bound<'py, PyArray1<isize>>,
    threshold: Bound<'py, PyArray1<f64>>,
    unknown_branch: Bound<'py, PyArray1<isize>>,
    child_ids: Bound<'py, PyArray1<isize>>,
    child_starts: Bound<'py, PyArray1<isize>>,
    other_tests: Bound<'py, PyDict>,
    other_unknowns: Bound<'py, PyDict>,
}

impl<'py> PyNodes<'py> {
    pub fn of(py: Python<'py>, tree: &Tree, width: usize) -> PyResult<Self> {
        let (ids, n_nodes) = (tree.public_ids().map_err(to_exception)?, tree.n_nodes());
        let summaries = tree.unshrunk().summaries().map_err(to_exception)?;
        probe(n_nodes * (FIELD_BYTES + 2 * size_of::<f64>() * width)).map_err(to_exception)?;
        let mut order = vec![0; n_nodes];
        (0..).zip(&ids).for_each(|(node, &id)| order[id as usize] = node);
        let values_of = |summaries: &[Summary]| {
            let mut values = vec![0.0; n_nodes * width];
            let rows = values.chunks_mut(width).zip(&order);
            rows.for_each(|(row, &node)| summaries[node as usize].add_to(row, 1.0));
            matrix(py, values, width)
        };
        let mean = values_of(&summaries)?;
        let value = match tree.shrinkage() > 0.0 {
            true => values_of(&tree.summaries().map_err(to_exception)?)?,
            false => mean.clone(),
        };
        let summaries: Vec<&Summary> =
            order.iter().map(|&node| &summaries[node as usize]).collect();

        let (mut feature, mut unknown_branch) = (vec![-1isize; n_nodes], vec![-1isize; n_nodes]);
        let (mut threshold, mut headroom) = (vec![f64::NAN; n_nodes], Headroom::default());
        let (mut children, mut starts) =
            (Vec::with_capacity(n_nodes), Vec::with_capacity(n_nodes + 1));
        starts.push(0);
        headroom.spend(n_nodes).map_err(to_exception)?;
        let (tests, unknowns) = (PyDict::new(py), PyDict::new(py));
        for (id, &node) in order.iter().enumerate() {
            if let Some(split) = tree.split(node) {
                feature[id] = split.feature as isize;
                children.extend(split.children.clone().map(|child| ids[child as usize] as isize));
                match split.test {
                    Test::AtMost(at_most) => threshold[id] = at_most,
                    ref test => tests.set_item(id, as_python(py, test, &mut headroom)?)?,
                }
                match split.unknown {
                    Unknown::Branch(branch) => unknown_branch[id] = branch as isize,
                    ref unknown => unknowns.set_item(id, as_python(py, unknown, &mut headroom)?)?,
                }
            }
            starts.push(children.len() as isize);
        }

        let column =
            |field: &dyn Fn(&Summary) -> f64| vector(py, summaries.iter().map(|s| field(s)));
        // A node keeps the impurity of its rows, even where a constraint has moved its shares.
        let is_moved = |own: &&Summary| {
            own.weight > 0.0 && (tree.measure.of_classes(&own.value) - own.impurity).abs() > 1e-9
        };
        Ok(Self {
            criterion: pythonize(py, &tree.measure.criterion)?,
            has_bounded_shares: tree.measure.criterion.classifies()
                && summaries.iter().any(is_moved),
            weight: column(&|summary| summary.weight)?,
            rows: column(&|summary| summary.rows)?,
            impurity: column(&|summary| tree.measure.unscaled(summary.impurity))?,
            value,
            mean,
            feature: PyArray1::from_vec(py, feature),
            threshold: PyArray1::from_vec(py, threshold),
            unknown_branch: PyArray1::from_vec(py, unknown_branch),
            child_ids: PyArray1::from_vec(py, children),
            child_starts: PyArray1::from_vec(py, starts),
            other_tests: tests,
            other_unknowns: unknowns,
        })
    }
}

/// PyO3 panics where Python cannot allocate a list or a number, so there must be room to spare.
fn as_python<'py>(
    py: Python<'py>,
    rule: &impl Serialize,
    headroom: &mut Headroom,
) -> PyResult<Bound<'py, PyAny>> {
    headroom.spend(32).map_err(to_exception)?;
    Ok(pythonize(py, rule)?)
}
