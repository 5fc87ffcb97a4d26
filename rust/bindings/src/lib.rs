//! The extension module `forestrs._core`. Each function converts, detaches from Python and calls.

#![forbid(unsafe_code)]

mod builtins;
mod explain;
mod fit;
mod model;
mod run;
mod schema;
mod table;
mod tree;
mod values;

#[pyo3::pymodule]
mod _core {
    #[pymodule_export]
    use super::explain::{Explainer, fingerprint};
    #[pymodule_export]
    use super::fit::{Sampler, default_threads, entropy, fit, tree_seeds};
    #[pymodule_export]
    use super::model::Model;
    #[pymodule_export]
    use super::schema::Schema;
    #[pymodule_export]
    use super::tree::import_trees;

    #[pymodule_export]
    const TIE: f64 = forestrs_core::TIE;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
