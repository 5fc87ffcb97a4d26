//! Adds up a node's samples into a histogram: one sum for each bucket, or for each level.

use super::gather::Items;
use crate::kernels::{Lanes, Quad, Simd};
use crate::train::data::Sample;
use crate::train::split::criterion::score::Scorer;
use crate::train::split::criterion::stats::{COUNT, FIRST_VALUE, WEIGHT, lane_mut, quads};

impl Scorer<'_> {
    /// Adds each item's row to the sum numbered `bucket(index, code)`.
    #[inline(always)]
    pub fn accumulate<S: Simd, const Q: usize>(
        &self,
        simd: S,
        items: Items<'_>,
        sums: &mut [Quad],
        bucket: impl Fn(usize, u32) -> usize,
    ) {
        let (n_quads, samples, codes) =
            (quads::<Q>(self.stats.n_quads), self.samples, items.codes.iter().enumerate());
        let (rows, lanes) = (self.stats.rows(), self.stats.class_lanes());
        match (lanes, items.positions) {
            (Some(lanes), None) => {
                for ((index, &code), sample) in codes.zip(samples) {
                    add_sample(
                        &mut sums[bucket(index, code) * n_quads..][..n_quads],
                        sample,
                        self.stats.share(index),
                        lanes,
                    );
                }
            }
            (None, None) => {
                for ((index, &code), row) in codes.zip(rows.chunks_exact(n_quads)) {
                    add(simd, &mut sums[bucket(index, code) * n_quads..][..n_quads], row);
                }
            }
            (_, Some(positions)) => {
                for ((index, &code), &position) in codes.zip(positions) {
                    let sum = &mut sums[bucket(index, code) * n_quads..][..n_quads];
                    match (samples.get(position as usize), lanes) {
                        (Some(sample), Some(lanes)) => {
                            add_sample(sum, sample, self.stats.share(position as usize), lanes)
                        }
                        (Some(_), None) => {
                            add(simd, sum, &rows[position as usize * n_quads..][..n_quads])
                        }
                        (None, _) => add(simd, sum, self.zeros_sum),
                    }
                }
            }
        }
    }

    /// Sets `sum` to the sum of the items' rows.
    #[inline(always)]
    pub fn sum<S: Simd>(&self, simd: S, items: Items<'_>, sum: &mut Vec<Quad>) {
        sum.clear();
        sum.resize(self.stats.n_quads, Quad::default());
        self.accumulate::<S, 0>(simd, items, sum, |_, _| 0);
    }

    /// Turns the sum of some of the scorer's rows into that of all the others.
    #[inline(always)]
    pub fn complement<S: Simd>(&self, simd: S, sum: &mut [Quad]) {
        for (sum, total) in sum.iter_mut().zip(self.total) {
            *sum = (simd.load(total) - simd.load(sum)).quad();
        }
    }

    /// The count, weight and first value of some rows, where a sum is a single quad.
    #[inline(always)]
    pub fn short_rows(&self, positions: impl Iterator<Item = usize>, out: &mut [[f64; 3]]) {
        let short = |Quad(row): &Quad| [row[COUNT], row[WEIGHT], row[FIRST_VALUE]];
        let (rows, pairs) = (self.stats.rows(), out.iter_mut().zip(positions));
        if self.stats.class_lanes().is_none() {
            pairs.for_each(|(out, position)| {
                *out = short(rows.get(position).unwrap_or_else(|| &self.zeros_sum[0]))
            });
            return;
        }
        let first_class = self.stats.summary.value[0].0;
        for (out, position) in pairs {
            *out = match self.samples.get(position) {
                Some(sample) => {
                    [self.stats.share(position), sample.weight, sample.weight_if(first_class)]
                }
                None => short(&self.zeros_sum[0]),
            };
        }
    }
}

#[inline(always)]
fn add_sample(sum: &mut [Quad], sample: &Sample, share: f64, lanes: &[u32]) {
    let [count, weight, ..] = &mut sum[0].0;
    [*count, *weight] = [*count + share, *weight + sample.weight];
    *lane_mut(sum, lanes[sample.class as usize] as usize) += sample.weight;
}

#[inline(always)]
pub(crate) fn add<S: Simd>(simd: S, sum: &mut [Quad], term: &[Quad]) {
    for (sum, term) in sum.iter_mut().zip(term) {
        simd.add_to(sum, term);
    }
}

/// Turns each sum of `sums` into the total of itself and those before it.
#[inline(always)]
pub(crate) fn cumulate<S: Simd>(simd: S, sums: &mut [Quad], n_quads: usize) {
    for quad in 0..n_quads {
        let mut running = simd.splat(0.0);
        for sum in sums.chunks_exact_mut(n_quads) {
            running = running + simd.load(&sum[quad]);
            sum[quad] = running.quad();
        }
    }
}
