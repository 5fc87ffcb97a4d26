//! The extension module `forestrs._core`. Each function converts, detaches from Python and calls.
//!
//! A value of several parts crosses the border with named fields. `forestrs._core_types` has
//! Python's side of each.
//!
//! Nothing here calls code written in Python, but for a progress bar. As the interpreter exits, it
//! ends its daemon threads wherever they stand in such code, and unwinding through Rust aborts.

#![deny(unsafe_code)]

mod candidates;
mod dependence;
mod encoder;
mod error;
mod explain;
mod fit;
mod frame;
mod import;
mod model;
mod numbers;
mod process;
mod run;
mod schema;
mod table;
mod tree;
mod values;

#[pyo3::pymodule]
mod _core {
    #[pymodule_export]
    use super::candidates::candidate_splits;
    #[pymodule_export]
    use super::dependence::{individual_dependence, partial_dependence};
    #[pymodule_export]
    use super::explain::{Explainer, fingerprint, unordered_fingerprint};
    #[pymodule_export]
    use super::fit::{Sampler, default_threads, entropy, fit, prune, tree_seeds, tune};
    #[pymodule_export]
    use super::import::{before_rounding, import_trees};
    #[pymodule_export]
    use super::model::Model;
    #[pymodule_export]
    use super::numbers::parse_numbers;
    #[pymodule_export]
    use super::process::{apart, begin_exit};
    #[pymodule_export]
    use super::schema::Schema;

    #[pymodule_export]
    const TIE: f64 = forestrs_core::TIE;
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
