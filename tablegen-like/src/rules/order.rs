//! The order in which rules are tried, with no priority numbers: the narrower first, or as a `first` block lists.

use super::Arm;
use super::pattern::{all_subsume, any_excludes};
use crate::machine::Machine;
use crate::source::{Error, Result};

impl Arm {
    /// Whether this arm fires wherever `other` would.
    pub(super) fn subsumes(&self, other: &Arm, machine: &Machine) -> bool {
        !self.repeats
            && self.guard.tests.iter().all(|test| other.guard.tests.contains(test))
            && self.guard.with & !machine.closure(other.guard.with) == 0
            && self.guard.without & !other.guard.without == 0
            && all_subsume(&self.patterns, &other.patterns)
    }

    fn excludes(&self, other: &Arm, machine: &Machine) -> bool {
        let contradicts = |a: &Arm, b: &Arm| machine.closure(a.guard.with) & b.guard.without != 0;
        contradicts(self, other) || contradicts(other, self) || any_excludes(&self.patterns, &other.patterns)
    }
}

/// Sorts arms, given in source order, that compete for the instructions that `subject` describes. An arm that
/// another always beats is dropped, and `shadowed` gets its rule and the error for that.
pub(super) fn sort(
    machine: &Machine,
    all: Vec<Arm>,
    subject: &str,
    shadowed: &mut Vec<(usize, Error)>,
) -> Result<Vec<Arm>> {
    let mut arms: Vec<Arm> = Vec::new();
    for arm in all {
        let beats = |earlier: &&Arm| {
            earlier.subsumes(&arm, machine) && (earlier.group == arm.group || arm.subsumes(earlier, machine))
        };
        match arms.iter().find(beats) {
            None => arms.push(arm),
            Some(earlier) => {
                let error = arm.span.error(format!("this rule can never fire for {subject}"));
                let error = error.note(earlier.span, "this one always comes first");
                if earlier.group != arm.group {
                    return Err(error);
                }
                shadowed.push((arm.rule, error));
            }
        }
    }
    let mut predecessors = vec![Vec::new(); arms.len()];
    for (second, later) in arms.iter().enumerate() {
        for (first, earlier) in arms[..second].iter().enumerate() {
            if earlier.excludes(later, machine) {
                continue;
            } else if earlier.group == later.group || later.subsumes(earlier, machine) {
                predecessors[second].push(first);
            } else if earlier.subsumes(later, machine) {
                predecessors[first].push(second);
            } else {
                let error = later
                    .span
                    .error(format!("two rules overlap for {subject}: put them in one `first` block"));
                return Err(error.note(earlier.span, "the other rule"));
            }
        }
    }
    let mut waiting: Vec<_> = arms.into_iter().map(Some).collect();
    let mut sorted = Vec::new();
    while let Some(stuck) = waiting.iter().flatten().next().map(|arm| arm.span) {
        let is_ready = |at: &usize| {
            waiting[*at].is_some() && predecessors[*at].iter().all(|&other| waiting[other].is_none())
        };
        let ready = (0..waiting.len()).find(is_ready);
        let ready = ready.ok_or_else(|| {
            stuck.error(format!("the rules for {subject} contradict this `first` block's order"))
        })?;
        sorted.extend(waiting[ready].take());
    }
    Ok(sorted)
}
