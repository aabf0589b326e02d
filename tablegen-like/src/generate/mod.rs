//! Rust text from a checked machine and its rules.

/// Appends a formatted line to a `String`.
macro_rules! put {
    ($out:expr, $($format:tt)*) => {{
        $out.push_str(&format!($($format)*));
        $out.push('\n');
    }};
}

mod encoder;
mod rows;
mod selector;
mod tables;

use crate::Generated;
use crate::machine::Machine;
use crate::rules::RuleSet;
use crate::source::{Result, Source};

pub(crate) fn generate(machine: &Machine, rules: &RuleSet, sources: &[&Source]) -> Result<Generated> {
    Ok(Generated {
        tables: tables::generate(machine, rules, sources)?,
        selector: selector::generate(rules),
        encoder: encoder::generate(machine)?,
    })
}
