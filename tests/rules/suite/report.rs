//! What became of each rule.

use std::collections::{BTreeMap, BTreeSet};

use tinsel_select::Tables;

/// From the least that was shown to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Status {
    Unfired,
    /// It fired only in code that cannot be run here.
    Unrunnable,
    /// It fired only in code without a result to compare.
    Uncompared,
    Executed,
}

#[derive(Clone, Debug)]
pub(crate) struct Findings {
    /// By the rule's number.
    pub statuses: Vec<Status>,
    /// The first failure of the cases for each place in the rule files.
    pub failures: BTreeMap<String, String>,
}

impl Findings {
    pub(crate) fn new(tables: &Tables) -> Findings {
        Findings { statuses: vec![Status::Unfired; tables.rules.len()], failures: BTreeMap::new() }
    }

    pub(crate) fn note(&mut self, rules: &BTreeSet<usize>, status: Status) {
        rules.iter().for_each(|&rule| self.statuses[rule] = self.statuses[rule].max(status));
    }

    pub(crate) fn fail(&mut self, place: &str, text: String) {
        self.failures.entry(place.to_owned()).or_insert(text);
    }

    pub(crate) fn merge(mut self, other: Findings) -> Findings {
        self.statuses.iter_mut().zip(other.statuses).for_each(|(own, other)| *own = other.max(*own));
        other.failures.into_iter().for_each(|(place, text)| self.fail(&place, text));
        self
    }

    /// For each rule as written, the best status among those that its loops make of it.
    pub(crate) fn as_written(&self, tables: &Tables) -> BTreeMap<(u16, u32), (usize, Status)> {
        let mut best = BTreeMap::new();
        for (rule, (&place, &status)) in tables.rules.iter().zip(&self.statuses).enumerate() {
            let entry = best.entry(place).or_insert((rule, status));
            entry.1 = status.max(entry.1);
        }
        best
    }
}

/// `file.isel:LINE`.
pub(crate) fn place(tables: &Tables, rule: usize) -> String {
    let (file, line) = tables.rule_place(rule);
    format!("{file}:{line}")
}
