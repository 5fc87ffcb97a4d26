//! Columns as codes: small whole numbers, in the narrowest integer that holds them. A table is
//! encoded once, and all its trees share the result.

use std::sync::Arc;

use super::rank::{Ranker, Survey};
use crate::error::Result;
use crate::kernels::{Codes, SHORT_ROW, with_simd};
use crate::memory::{collect, ensure_len, filled, gather, probe};
use crate::parallel::Job;
use crate::precision::before_rounding;
use crate::schema::Feature;
use crate::settings::rules::ThresholdRule;
use crate::settings::{Missing, Splitter, TreeSettings};
use crate::table::{Order, Table};

/// Columns are copied out of a table in groups of about this many cells, so that a row-major table
/// is read in a few sweeps and not once per column.
const GROUP_CELLS: usize = 3 << 20;

/// Room for the small allocations of one column, and for its place in several lists.
const COLUMN_BYTES: usize = 1024;

/// More columns than the TLB has room for.
const MANY_COLUMNS: usize = 256;

/// What a column's codes stand for.
#[derive(Clone)]
pub(crate) enum Scale {
    /// Ranks among the distinct values.
    Ranks,
    /// Positions among the levels.
    Levels,
    /// Intervals between these cuts.
    Bins(Arc<[f64]>),
}

/// One encoded column. The fields that a search reads come first, within one cache line.
#[derive(Clone)]
#[repr(C, align(64))]
pub(crate) struct Column {
    /// One code per row. For a sparse column: one per stored row, and then the code of 0.
    pub codes: Codes,
    /// For a sparse column, the rows that it stores, ascending.
    pub stored_rows: Option<Box<[u32]>>,
    /// The code of a missing value. Known values have the codes below it, so it is also the number
    /// of ranks, levels or bins.
    pub missing_code: u32,
    pub has_missing: bool,
    /// See [`Survey::is_rounded`].
    is_rounded: bool,
    pub scale: Scale,
    /// Kept only if the settings need them, for they outweigh the codes.
    values: Option<Arc<Vec<f64>>>,
}

impl Column {
    #[inline(always)]
    pub fn codes_of([a, b, c, d]: [&Self; 4]) -> [&Codes; 4] {
        [&a.codes, &b.codes, &c.codes, &d.codes]
    }

    /// The value of each rank.
    #[inline]
    pub fn values(&self) -> &[f64] {
        self.values.as_deref().map_or(&[], Vec::as_slice)
    }

    /// A threshold that divides the column's values as the given one does. If they were rounded to
    /// float32, it also sends each original the same way.
    #[inline(always)]
    pub fn settle(&self, threshold: f64) -> f64 {
        if self.is_rounded { before_rounding(threshold) } else { threshold }
    }

    /// Dense columns at some of their rows, with each row's codes side by side.
    pub fn select(columns: &[Self], rows: &[u32], job: &Job) -> Result<Vec<Self>> {
        let codes = Codes::interleave(
            &columns.iter().map(|column| &column.codes).collect::<Vec<_>>(),
            rows,
            job,
        )?;
        Ok(columns
            .iter()
            .zip(codes)
            .map(|(column, codes)| Self { codes, ..column.clone() })
            .collect())
    }

    /// A copy of whole dense columns, with each row's codes side by side.
    pub fn by_row(columns: &[Self], job: &Job) -> Result<Vec<Self>> {
        Self::select(columns, &collect(0..columns[0].codes.len() as u32)?, job)
    }

    /// The bytes of one row's codes.
    pub fn row_bytes(columns: &[Self]) -> usize {
        columns.iter().map(|column| column.codes.width()).sum()
    }

    /// One row's code. This is slow for a sparse column, which it searches.
    pub fn code(&self, row: u32) -> u32 {
        self.codes.get(match &self.stored_rows {
            Some(rows) => rows.binary_search(&row).unwrap_or(rows.len()),
            None => row as usize,
        })
    }

    /// Gives the ranks that only weightless rows have the value below them, so that C4.5 puts no
    /// threshold there.
    pub fn forget_weightless(&mut self, weights: &[f64]) -> Result<()> {
        let mut is_used = filled(false, self.missing_code as usize + 1)?;
        (0..)
            .zip(weights)
            .for_each(|(row, &weight)| is_used[self.code(row) as usize] |= weight > 0.0);
        let values = self.values.iter_mut().flat_map(Arc::make_mut);
        values.zip(is_used).fold(f64::NEG_INFINITY, |below, (value, is_used)| {
            *value = if is_used { *value } else { below };
            *value
        });
        Ok(())
    }

    /// The column of the intervals that this one's values fall in.
    pub fn binned(&self, cuts: Vec<f64>) -> Result<Self> {
        let missing_code = cuts.len() as u32 + 1;
        let bin_of = |value: &f64| cuts.partition_point(|cut| cut < value) as u32;
        let bins = gather(
            self.values().iter().map(bin_of).chain([missing_code]),
            self.values().len() + 1,
        )?;
        let codes = (0..self.codes.len()).map(|at| bins[self.codes.get(at) as usize]);
        Ok(Self {
            codes: Codes::new(codes, missing_code)?,
            stored_rows: self.stored_rows.clone(),
            missing_code,
            has_missing: self.has_missing,
            is_rounded: self.is_rounded,
            values: Some(Arc::new((0..missing_code).map(f64::from).collect())),
            scale: Scale::Bins(cuts.into()),
        })
    }
}

/// Checks and encodes every column.
pub(crate) fn encode_columns(
    table: Table<'_>,
    features: &[Feature],
    settings: &TreeSettings,
    job: &Job,
) -> Result<Vec<Column>> {
    let encoder = Encoder {
        allows_missing: settings.missing != Missing::Error,
        keeps_values: settings.splitter == Splitter::Random
            || settings.binning.is_some()
            || settings.algorithm.threshold_rule() == ThresholdRule::TrainingValue,
    };
    let (n_rows, n_columns) = (table.n_rows(), table.n_columns());
    probe(n_columns * COLUMN_BYTES)?;
    // An odd number of cache lines apart, the columns of a group do not evict each other.
    let pitch = (n_rows.div_ceil(8) | 1) * 8;
    let per_group = match (table.is_sparse(), table.order()) {
        (false, Order::Columns) => (1 << 14) / n_rows,
        _ => (GROUP_CELLS / n_rows).min(16),
    };
    // All the threads together hold a third of the columns at most, since their cells are wide.
    let per_group = per_group.min(n_columns.div_ceil(3 * job.threads)).max(1);
    let groups = (0..n_columns).step_by(per_group).map(|at| at..n_columns.min(at + per_group));
    let encoded = job.map(groups, |(cells, ranker): &mut (Vec<f64>, Ranker), group| {
        if !table.is_sparse() {
            let cells = ensure_len(cells, pitch * group.len())?;
            table.copy_block(0..n_rows, group.clone(), Order::Columns, pitch, cells);
        }
        let encode = |(at, column): (usize, usize)| {
            job.check()?;
            if !table.is_sparse() {
                return encoder.encode(
                    &features[column],
                    &cells[at * pitch..][..n_rows],
                    None,
                    ranker,
                );
            }
            let rows = collect(table.indices(column).iter().copied())?;
            let stored = table.stored(column).map(|(_, cell)| cell).chain([0.0]);
            let stored = gather(stored, rows.len() + 1)?;
            encoder.encode(&features[column], &stored, Some(rows.into()), ranker)
        };
        group.enumerate().map(encode).collect::<Result<Vec<_>>>()
    })?;
    let mut encoded = encoded.into_iter().flatten();
    let mut columns =
        collect((0..n_columns).map(|_| encoded.next().expect("one for each column")))?;
    if n_columns > MANY_COLUMNS && columns[0].codes.len() < 1 << 18 {
        Codes::join(collect(columns.iter_mut().map(|column| &mut column.codes))?, job)?;
    }
    if Column::row_bytes(&columns) <= SHORT_ROW && !table.is_sparse() {
        return Column::by_row(&columns, job);
    }
    Ok(columns)
}

struct Encoder {
    allows_missing: bool,
    keeps_values: bool,
}

impl Encoder {
    fn encode(
        &self,
        feature: &Feature,
        cells: &[f64],
        stored_rows: Option<Box<[u32]>>,
        ranker: &mut Ranker,
    ) -> Result<Column> {
        let survey = with_simd!(_simd => Survey::of(cells));
        let n_levels = feature.levels().map(|levels| levels.len() as u32);
        let usable = (self.allows_missing || !survey.has_missing)
            && match n_levels {
                Some(n) => survey.all_whole && survey.low >= 0.0 && survey.high < n.into(),
                None => survey.low > f64::NEG_INFINITY && survey.high < f64::INFINITY,
            };
        if !usable {
            for (at, &cell) in cells.iter().enumerate() {
                let row = stored_rows.as_ref().and_then(|rows| rows.get(at));
                feature.check_cell(
                    row.map_or(at, |&row| row as usize),
                    cell,
                    self.allows_missing,
                )?;
            }
        }
        let (has_missing, is_rounded, mut values) = (survey.has_missing, survey.is_rounded(), None);
        if let Some(missing_code) = n_levels.filter(|_| !feature.is_ordered()) {
            let codes =
                cells.iter().map(|&cell| if cell.is_nan() { missing_code } else { cell as u32 });
            let codes = Codes::new(codes, missing_code)?;
            return Ok(Column {
                codes,
                stored_rows,
                missing_code,
                has_missing,
                is_rounded,
                scale: Scale::Levels,
                values,
            });
        }
        let (codes, missing_code) = with_simd!(_simd => ranker.rank(cells, &survey))?;
        if self.keeps_values || feature.is_ordered() {
            let mut by_rank = filled(0.0, missing_code as usize + 1)?;
            cells.iter().enumerate().for_each(|(at, &cell)| by_rank[codes.get(at) as usize] = cell);
            by_rank.pop();
            values = Some(Arc::new(by_rank));
        }
        Ok(Column {
            codes,
            stored_rows,
            missing_code,
            has_missing,
            is_rounded,
            scale: Scale::Ranks,
            values,
        })
    }
}
