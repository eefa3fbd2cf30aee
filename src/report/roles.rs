//! What the roles of a job take together. Those of a pipeline follow each other, and all others run side by side.

use rustc_hash::FxHashSet;

use crate::plan::Group;

/// For each group, the positions of those that it waits for.
pub struct Order(Vec<Vec<usize>>);

impl Order {
    pub fn of(groups: &[Group]) -> Self {
        let position = |role| groups.iter().position(|group| group.role.as_ref() == Some(role));
        Self(groups.iter().map(|group| group.after.iter().filter_map(position).collect()).collect())
    }

    /// The most that the groups can hold at once, if each holds its amount while it runs. Each takes over what the
    /// groups before it have given back.
    pub fn peak(&self, amounts: &[f64]) -> f64 {
        let mut given_back = amounts.to_vec();
        let mut peak = 0.0;
        for (earlier, amount) in self.0.iter().zip(amounts) {
            let mut lacking = *amount;
            let mut pending = earlier.clone();
            let mut seen = FxHashSet::default();
            while lacking > 0.0
                && let Some(before) = pending.pop()
            {
                if seen.insert(before) {
                    let taken = lacking.min(given_back[before]);
                    given_back[before] -= taken;
                    lacking -= taken;
                    pending.extend(&self.0[before]);
                }
            }
            peak += lacking;
        }
        peak
    }

    /// When the last group ends.
    pub fn longest_chain(&self, seconds: &[f64]) -> f64 {
        let mut ends: Vec<f64> = Vec::new();
        for (earlier, own) in self.0.iter().zip(seconds) {
            let start = earlier.iter().map(|&before| ends[before]).fold(0.0, f64::max);
            ends.push(start + own);
        }
        ends.into_iter().fold(0.0, f64::max)
    }
}
