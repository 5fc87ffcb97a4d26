//! Exact decision trees and random forests: ID3, C4.5, CART and extra trees on one engine.
//!
//! This is the core of the Python package `forestrs`, and needs no Python. It reads the model files
//! that the package saves, and predicts the same bits.
//!
//! ```
//! use forestrs_core::*;
//!
//! let plan = Feature::new("plan", Kind::Categorical(Levels::new(["free", "pro"])));
//! let features = vec![plan, Feature::new("age", Kind::Number)];
//! let schema = Schema::new(features, Target::Classes(vec![Classes::new(["stays", "leaves"])]));
//!
//! // A cell is a number, the position of a level, or NaN for a missing value.
//! let cells = [0.0, 25.0, 0.0, f64::NAN, 1.0, 31.0, 1.0, 52.0];
//! let table = Table::dense(Cells::F64(&cells), 2, Order::Rows)?;
//! let data = Dataset::new(schema, table, &[1.0, 1.0, 0.0, 0.0]);
//! let one_tree = ForestSettings::single_tree(0);
//! let model = fit(&data, &TreeSettings::default(), &one_tree, &mut Runner::default())?.model;
//!
//! let record = [("plan", Value::Text("pro")), ("age", Value::Number(40.0))];
//! assert_eq!(model.predict_label(&record)?.as_str(), Some("stays"));
//! assert_eq!(model.predict_record(&record)?, [1.0, 0.0]); // each class's probability
//! # Ok::<(), Error>(())
//! ```
//!
//! | To | Start at |
//! |---|---|
//! | predict from a saved model | [`Model::load`], [`Model::predict_label`], [`Model::predict`] |
//! | describe columns, and encode raw values | [`Schema`], [`Table`] |
//! | train | [`fit`], [`Dataset`], [`TreeSettings`], [`ForestSettings`] |
//! | choose a forest's settings | [`tune`] |
//! | judge a forest on the rows that its trees left out | [`Sampler::bags`], [`Model::out_of_bag`] |
//! | put intervals around predicted numbers | [`Model::predict_interval`] |
//! | explain predictions | [`Explainer`], [`Model::explain_against`], [`Model::feature_importances`] |
//! | read a tree's nodes | [`Model::trees`], [`Tree`] |
//! | limit threads, watch progress or cancel | [`Runner`] |

#![warn(missing_docs)]
#![deny(unsafe_code)]

mod bootstrap;
mod codec;
mod counting;
mod dataset;
mod error;
mod explain;
mod format;
#[allow(unsafe_code)]
mod kernels;
#[doc(hidden)]
pub mod memory;
mod model;
mod parallel;
mod precision;
mod predict;
mod random;
mod schema;
mod settings;
mod table;
mod ties;
mod train;
mod tree;
mod tune;

pub use bootstrap::{Bags, Bootstrap, Population, Sampler, Strata};
pub use dataset::{Dataset, Labelled, MAX_ROWS};
pub use error::{ColumnProblem, Error, InputProblem, Result, SettingProblem};
pub use explain::{
    Attribution, Explainer, GridColumn, Importances, Intervention, Proximity, Scoring, Shuffles,
};
pub use format::{BinaryNodes, FORMAT_VERSION};
pub use model::{Calibration, Model, Threshold, Voting};
pub use parallel::{Runner, default_threads, limit_threads};
pub use precision::before_rounding;
pub use predict::OutOfBag;
pub use random::tree_seeds;
#[doc(hidden)]
pub use schema::ColumnEncoder;
pub use schema::{
    Classes, Feature, Kind, Label, Levels, MAX_COLUMNS, Schema, Target, Unseen, Value,
};
pub use settings::*;
pub use table::{Cells, Order, Table};
pub use ties::TIE;
pub use train::{ColumnSplit, NodeSplits, Outcome, ScoredSplit, Standing, candidate_splits};
pub use train::{CpRow, Fitted, ForestSettings, fit, prune, pruning_path};
pub use tree::{
    Helpers, Measure, Route, Slots, Split, Summary, Surrogate, Test, Tree, Unknown, Visit, entropy,
};
pub use tune::{Candidate, Search, Tuned, tune};
