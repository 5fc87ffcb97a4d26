//! Breiman's proximity: the share of the trees in which two rows end at the same node.

use crate::bootstrap::Bags;
use crate::error::Result;
use crate::memory::{Headroom, collect, ensure_len, reserved};
use crate::model::Model;
use crate::model::leaf_rows::LeafRows;
use crate::parallel::Runner;
use crate::table::Table;

const BLOCK_ROWS: usize = 64;

/// A sparse matrix, stored by rows. Row `i` is at `starts[i]..starts[i + 1]`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Proximity {
    /// The shares that are not 0.
    pub values: Vec<f64>,
    /// Their columns, ascending in each row.
    pub indices: Vec<u32>,
    /// Where each row starts, and where the last ends.
    pub starts: Vec<u64>,
}

impl Model {
    /// For each of `rows` and each of `others`, the share of the trees in which the two end at the
    /// same node.
    ///
    /// # Errors
    /// Those of [`Model::predict`], for either table.
    pub fn proximity(
        &self,
        rows: Table<'_>,
        others: Table<'_>,
        runner: &mut Runner<'_>,
    ) -> Result<Proximity> {
        let nodes = [&self.apply(rows, runner)?[..], &self.apply(others, runner)?];
        self.count_meetings(nodes, |_, _| true, |_, _| self.trees.len() as u32, runner)
    }

    /// The proximity of the training rows to each other. Each pair is judged by the trees that drew
    /// neither.
    ///
    /// # Errors
    /// [`Error::Input`](crate::Error::Input) if the bags belong to another forest or table, and
    /// those of [`Model::predict`].
    pub fn out_of_bag_proximity(
        &self,
        rows: Table<'_>,
        bags: &Bags,
        runner: &mut Runner<'_>,
    ) -> Result<Proximity> {
        bags.check(self.trees.len(), rows.n_rows())?;
        let (nodes, n_trees) = (self.apply(rows, runner)?, self.trees.len());
        // For each row, a bit for each tree that left it out.
        let n_words = n_trees.div_ceil(64);
        let word = |at: usize| {
            let trees = (at % n_words * 64..n_trees).take(64);
            trees.fold(0, |bits: u64, tree| bits << 1 | u64::from(bags.is_out(tree, at / n_words)))
        };
        let words = collect((0..rows.n_rows() * n_words).map(word))?;
        let n_judges = |row: usize, other: usize| {
            let [row, other] = [row, other].map(|at| &words[at * n_words..][..n_words]);
            row.iter().zip(other).map(|(row, other)| (row & other).count_ones()).sum()
        };
        self.count_meetings([&nodes; 2], |tree, row| bags.is_out(tree, row), n_judges, runner)
    }

    /// Counts the trees in which two rows meet, given both tables' results of [`Model::apply`].
    /// `judges(tree, row)` says whether a tree counts for a row, and `n_judges` how many trees
    /// count for both of two rows.
    fn count_meetings(
        &self,
        [nodes, other_nodes]: [&[u32]; 2],
        judges: impl Fn(usize, usize) -> bool + Sync,
        n_judges: impl Fn(usize, usize) -> u32 + Sync,
        runner: &mut Runner<'_>,
    ) -> Result<Proximity> {
        let n_trees = self.trees.len();
        let (n_rows, n_others) = (nodes.len() / n_trees, other_nodes.len() / n_trees);
        let cost = nodes.len() as f64 * n_others as f64 + 10.0 * self.n_nodes() as f64;
        let blocks = runner.run(cost, |job| {
            let leaf_rows = job.map(self.trees.iter().enumerate(), |(): &mut (), (at, tree)| {
                let judged = (0..n_others).filter(|&row| judges(at, row));
                LeafRows::new(tree, judged.map(|row| (row as u32, other_nodes[row * n_trees + at])))
            })?;
            job.map((0..n_rows).step_by(BLOCK_ROWS), |scratch, first| {
                let (counts, met, headroom): &mut (Vec<u32>, Vec<u32>, Headroom) = scratch;
                let counts = ensure_len(counts, n_others)?;
                met.try_reserve(n_others)?;
                let mut block = reserved(BLOCK_ROWS)?;
                headroom.spend(BLOCK_ROWS)?;
                for row in (first..n_rows).take(BLOCK_ROWS) {
                    job.check()?;
                    for tree in (0..n_trees).filter(|&tree| judges(tree, row)) {
                        for &other in leaf_rows[tree].at(nodes[row * n_trees + tree]) {
                            met.extend((counts[other as usize] == 0).then_some(other));
                            counts[other as usize] += 1;
                        }
                    }
                    met.sort_unstable();
                    let take = |other: u32| (other, std::mem::take(&mut counts[other as usize]));
                    block.push(collect(met.drain(..).map(take))?);
                }
                Ok(block)
            })
        })?;
        let mut matrix = Proximity { starts: vec![0], ..Proximity::default() };
        let n_values = blocks.iter().flatten().map(Vec::len).sum();
        matrix.starts.try_reserve_exact(n_rows)?;
        matrix.values.try_reserve_exact(n_values)?;
        matrix.indices.try_reserve_exact(n_values)?;
        for (row, meetings) in blocks.into_iter().flatten().enumerate() {
            for (other, count) in meetings {
                matrix.values.push(f64::from(count) / f64::from(n_judges(row, other as usize)));
                matrix.indices.push(other);
            }
            matrix.starts.push(matrix.values.len() as u64);
        }
        Ok(matrix)
    }
}
