//! Draws in which weights set no chances: of whole groups, by class, or without replacement.
//!
//! A *unit* is what one draw takes: a group, or else a row. A *stratum* is the units of one class,
//! or else all of them. Units with no weight are in no stratum, and so are never drawn.

use super::{Bootstrap, Population, Strata};
use crate::dataset::Weights;
use crate::error::{Error, Result, SettingProblem, require};
use crate::memory::{collect, filled, gather};
use crate::random::{Purpose, Random};

#[derive(Clone, Debug)]
pub(super) struct Even {
    /// The units of each stratum in turn.
    units: Vec<u32>,
    /// Each stratum's number of units, and of draws.
    sizes: Vec<usize>,
    quotas: Vec<usize>,
    /// With those that have no weight.
    n_units: usize,
    without_replacement: bool,
    pub full_size: usize,
}

impl Even {
    pub fn new(
        bootstrap: Bootstrap,
        rows: Population<'_>,
        n_units: usize,
        weights: &Weights,
    ) -> Result<Self> {
        let classes = bootstrap.strata.and(rows.classes);
        let has_classes = classes.is_some_and(|classes| classes.len() == rows.n_rows);
        require(
            bootstrap.strata.is_none() || has_classes,
            "strata",
            "needs one column of classes",
        )?;
        let class_of = |row: u32| classes.map_or(0, |classes| classes[row as usize]);

        let mut first_rows: Vec<Option<u32>> = filled(None, n_units)?;
        for row in (0..rows.n_rows as u32).filter(|&row| weights.get(row as usize) > 0.0) {
            let unit = rows.groups.map_or(row, |groups| groups[row as usize]);
            let first = *first_rows[unit as usize].get_or_insert(row);
            if class_of(first) != class_of(row) {
                let problem = SettingProblem::MixedGroup { rows: [first as usize, row as usize] };
                return Err(Error::Setting { name: "strata", problem });
            }
        }
        let weighty = first_rows.iter().zip(0..).filter_map(|(&row, unit)| Some((row?, unit)));
        let mut by_class = gather(weighty.map(|(row, unit)| (class_of(row), unit)), n_units)?;
        by_class.sort_unstable();
        let strata = by_class.chunk_by(|a, b| a.0 == b.0);
        let sizes = gather(strata.clone().map(<[_]>::len), strata.count())?;

        let is_balanced = bootstrap.strata == Some(Strata::Balanced);
        let rarest = sizes.iter().copied().min().unwrap_or_default();
        let full_size = if is_balanced { rarest * sizes.len() } else { by_class.len() };
        let n_draws = bootstrap.n_draws.map_or(full_size, |n_draws| n_draws as usize);
        let without_replacement = bootstrap.without_replacement;
        require(
            !without_replacement || n_draws <= full_size,
            "n_draws",
            "is more than can be drawn without replacement",
        )?;
        let n_draws = n_draws.max(sizes.len());
        let quotas = match is_balanced {
            true => filled(n_draws / sizes.len(), sizes.len())?,
            false => apportion(n_draws, &sizes)?,
        };
        let units = collect(by_class.iter().map(|&(_, unit)| unit))?;
        Ok(Self { units, sizes, quotas, n_units, without_replacement, full_size })
    }

    /// How often the tree of this seed draws each unit.
    pub fn count_draws(&self, seed: u32) -> Result<Vec<u32>> {
        let mut random = Random::new(seed.into(), Purpose::Bootstrap);
        let (mut counts, mut start) = (filled(0, self.n_units)?, 0);
        for (&size, &quota) in self.sizes.iter().zip(&self.quotas) {
            let units = &self.units[start..start + size];
            if self.without_replacement {
                // Floyd's method: each step admits one more unit, which stands in for a repeat.
                for last in size - quota..size {
                    let drawn = units[random.below(last + 1)] as usize;
                    let unit = if counts[drawn] == 0 { drawn } else { units[last] as usize };
                    counts[unit] = 1;
                }
            } else {
                (0..quota).for_each(|_| counts[units[random.below(size)] as usize] += 1);
            }
            start += size;
        }
        Ok(counts)
    }
}

/// Divides `total`, which is at least one for each size, in proportion to `sizes`. Those whose
/// share is below one get one, and the others divide the rest by largest remainder.
fn apportion(total: usize, sizes: &[usize]) -> Result<Vec<usize>> {
    let mut order = collect(0..sizes.len())?;
    order.sort_unstable_by_key(|&at| (sizes[at], at));
    let (mut left, mut pool) = (total as u64, sizes.iter().sum::<usize>() as u64);
    let mut others = &mut order[..];
    while left * (sizes[others[0]] as u64) < pool {
        (left, pool) = (left - 1, pool - sizes[others[0]] as u64);
        others = &mut others[1..];
    }
    let share = |at: usize| left * sizes[at] as u64;
    others.sort_unstable_by_key(|&at| (std::cmp::Reverse(share(at) % pool), at));
    let n_rounded_up = left - others.iter().map(|&at| share(at) / pool).sum::<u64>();
    let mut quotas = filled(1, sizes.len())?;
    for (place, &at) in (0..).zip(&*others) {
        quotas[at] = (share(at) / pool + u64::from(place < n_rounded_up)) as usize;
    }
    Ok(quotas)
}

#[cfg(test)]
mod tests {
    use super::apportion;

    #[test]
    fn quotas_add_up_and_fit_their_strata() {
        assert_eq!(apportion(10, &[55, 27, 18]).unwrap(), [5, 3, 2]);
        assert_eq!(apportion(10, &[1, 600, 2, 200]).unwrap(), [1, 6, 1, 2]);
        for code in 0..9 * 9 * 9 {
            let sizes = [1 + code % 9, 1 + code / 9 % 9, 1 + code / 81 * 5];
            for total in 3..=sizes.iter().sum() {
                let quotas = apportion(total, &sizes).unwrap();
                assert_eq!(quotas.iter().sum::<usize>(), total);
                assert!(quotas.iter().zip(sizes).all(|(quota, size)| (1..=size).contains(quota)));
            }
        }
    }
}
