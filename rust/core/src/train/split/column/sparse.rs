//! Finds a node's rows among a sparse column's, and rules most such columns out unread.

use crate::error::Result;
use crate::memory::ensure_len;
use crate::settings::criterion::Loss;
use crate::train::data::Sample;
use crate::train::split::criterion::score::Scorer;
use crate::train::split::criterion::stats::{FIRST_VALUE, Values, WEIGHT};

#[derive(Clone, Copy, Default)]
struct NodeRow {
    /// One more than the row's position in the node; 0 if it is not there.
    place: u32,
    /// The row's share of the node's squares. For one output or two classes, its sign says on which
    /// side of the mean the row lies.
    share: f32,
}

/// The current node's samples, by row.
#[derive(Default)]
pub(crate) struct NodeRows {
    by_row: Vec<NodeRow>,
    rows: Vec<u32>,
    /// The greatest weight of a sample, if the shares are set.
    heaviest: Option<f64>,
}

impl NodeRows {
    /// Moves to a node of a table of `n_rows` rows. A `scorer` enables [`NodeRows::bound`].
    pub fn enter(
        &mut self,
        samples: &[Sample],
        n_rows: usize,
        scorer: Option<&Scorer<'_>>,
    ) -> Result<()> {
        ensure_len(&mut self.by_row, n_rows)?;
        self.rows.drain(..).for_each(|row| self.by_row[row as usize] = NodeRow::default());
        self.rows.try_reserve(samples.len())?;
        self.rows.extend(samples.iter().map(|sample| sample.row));
        self.heaviest = None;
        let Some(stats) =
            scorer.filter(|scorer| scorer.loss == Loss::Squares).map(|scorer| scorer.stats)
        else {
            self.mark(samples, |_, _| 0.0);
            return Ok(());
        };
        let (shares, per_square) = (&stats.summary.value, 1.0 / stats.squares);
        if let Some(lanes) = stats.class_lanes() {
            let purity: f64 = shares.iter().map(|&(_, share)| share * share).sum();
            let mut by_class: Vec<f64> = shares
                .iter()
                .map(|&(_, share)| (1.0 - 2.0 * share + purity).max(0.0) * per_square)
                .collect();
            if let [first, _] = &mut by_class[..] {
                *first = -*first;
            }
            self.heaviest = Some(self.mark(samples, |_, sample| {
                sample.weight * by_class[lanes[sample.class as usize] as usize - FIRST_VALUE]
            }));
        } else if let (Values::Single { .. }, rows) = (stats.values, stats.rows()) {
            let share = |at: usize, _: &Sample| {
                rows[at].0[FIRST_VALUE] * rows[at].0[FIRST_VALUE].abs() / rows[at].0[WEIGHT]
                    * per_square
            };
            self.heaviest = Some(self.mark(samples, share));
        } else {
            self.mark(samples, |_, _| 0.0);
        }
        Ok(())
    }

    /// Records each sample's position and share, and returns the greatest weight.
    #[inline(always)]
    fn mark(&mut self, samples: &[Sample], share: impl Fn(usize, &Sample) -> f64) -> f64 {
        let (by_row, mut heaviest) = (&mut self.by_row[..], 0);
        for (at, sample) in samples.iter().enumerate() {
            by_row[sample.row as usize] =
                NodeRow { place: at as u32 + 1, share: share(at, sample) as f32 };
            heaviest = sample.weight.to_bits().max(heaviest);
        }
        f64::from_bits(heaviest)
    }

    /// A row's position in the node.
    #[inline(always)]
    pub fn position(&self, row: u32) -> Option<u32> {
        self.by_row[row as usize].place.checked_sub(1)
    }

    /// Whether to pass over a column's stored rows, and not search it for each of the node's.
    #[inline(always)]
    pub fn prefers_scan(&self, stored: &[u32]) -> bool {
        stored.len() < 16 * self.rows.len()
    }

    /// The most that a column with these stored rows can gain.
    ///
    /// The zeros stay together, so one side of any cut holds stored rows only. By Cauchy-Schwarz it
    /// gains no more than their squares, or those on one side of the mean, over the share of the
    /// weight that is left for the other side.
    #[inline(always)]
    pub fn bound(&self, scorer: &Scorer<'_>, stored: &[u32]) -> f64 {
        let Some(heaviest) = self.heaviest.filter(|_| self.prefers_scan(stored)) else {
            return f64::INFINITY;
        };
        // `(gross + |net|) / 2` is the larger of the shares on the two sides of the mean.
        let (mut net, mut gross, mut n_here) = (0.0, 0.0, 0);
        for node_row in stored.iter().map(|&row| self.by_row[row as usize]) {
            (net, gross) =
                (net + f64::from(node_row.share), gross + f64::from(node_row.share).abs());
            n_here += u32::from(node_row.place != 0);
        }
        // The margins cover the shares' single precision, and a mean that is off by rounding.
        let squares = ((gross + net.abs()) * 0.5001 + 1e-6) * scorer.stats.squares;
        squares / (1.0 - f64::from(n_here) * heaviest * scorer.per_weight).max(0.0)
    }
}
