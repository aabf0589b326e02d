//! A target's tables, settled for one set of features.

use tinsel_mir::machine::Opcode;
use tinsel_mir::{CpuRequest, Error, Result};
use tinsel_regbank::{BankAssignment, Features};

use crate::legalize::Conventions;
use crate::{Form, Legality, Tables, Target};

/// All that depends on a CPU's features.
#[derive(Debug)]
pub struct Cpu {
    /// The features.
    pub features: Features,
    /// The class of each legal type.
    pub banks: BankAssignment,
    /// What it selects directly.
    pub legality: Legality,
    /// What else the legalizer must know.
    pub conventions: Conventions,
    /// For each opcode that rules name, the variant that this CPU uses, and its form.
    variants: Vec<(Opcode, u16)>,
    forms: &'static [Form],
}

impl Cpu {
    /// Settles the tables of `T` for `features`.
    pub fn new<T: Target>(features: Features) -> Cpu {
        let tables = T::TABLES;
        let mut variants = vec![(Opcode(0), 0); tables.variants.len()];
        for (number, variant) in tables.variants.iter().enumerate().rev() {
            let stands = variant.is_last || features.contains(variant.needs);
            variants[number] =
                if stands { (Opcode(number as u16), variant.form) } else { variants[number + 1] };
        }
        let banks = BankAssignment::new(&tables.registers, features);
        let legality = Legality::new(banks.legal_types(), tables.legal, features);
        Cpu {
            features,
            banks,
            legality,
            conventions: T::conventions(features),
            variants,
            forms: tables.forms,
        }
    }

    /// The variant of `opcode` that this CPU uses, and its form.
    #[inline]
    pub fn variant(&self, opcode: Opcode) -> (Opcode, &'static Form) {
        let (opcode, form) = self.variants[usize::from(opcode.0)];
        (opcode, &self.forms[usize::from(form)])
    }
}

/// The features for a function that makes its `own` request under the `general` one of the compilation.
///
/// As in llc, the function's CPU wins, and the general changes to its features come last. A function may name
/// a CPU that the target does not know, since front ends spell out its features as well.
pub fn resolve_features<T: Target>(general: &CpuRequest, own: Option<&CpuRequest>) -> Result<Features> {
    let find = |name: &str| T::TABLES.cpus.iter().find(|cpu| cpu.0 == name).map(|cpu| cpu.1);
    let name = if general.cpu.is_empty() { T::DEFAULT_CPU } else { &general.cpu };
    let general_cpu = find(name).ok_or_else(|| Error::invalid(format_args!("unknown CPU `{name}`")))?;
    let mut features = match own.filter(|own| !own.cpu.is_empty()) {
        Some(own) => find(&own.cpu).or(find(T::DEFAULT_CPU)).unwrap_or_default(),
        None => general_cpu,
    };
    let baseline = T::TABLES.cpus.iter().fold(u64::MAX, |shared, cpu| shared & cpu.1.0);
    for (request, is_general) in own.map(|own| (own, false)).into_iter().chain([(general, true)]) {
        for change in request.features.split(',').map(str::trim).filter(|change| !change.is_empty()) {
            let (name, on) = (change.trim_start_matches(['+', '-']), !change.starts_with('-'));
            match T::TABLES.features.iter().position(|feature| feature.0 == name) {
                // The rules take what every CPU has for granted.
                Some(bit) if !on && baseline >> bit & 1 != 0 => {
                    return Err(Error::unsupported(format_args!("the CPU feature `{change}`")));
                }
                Some(bit) => features = toggle(T::TABLES, features, bit, on),
                None if is_general && !T::knows_feature(name) => {
                    return Err(Error::invalid(format_args!("unknown CPU feature `{name}`")));
                }
                None => T::ignore_feature(name, on)?,
            }
        }
    }
    Ok(features)
}

/// Turns a feature on with all that it implies, or off with all that imply it.
fn toggle(tables: &Tables, features: Features, bit: usize, on: bool) -> Features {
    if on {
        return Features(features.0 | tables.features[bit].1.0);
    }
    let dependents = tables.features.iter().enumerate().filter(|(_, feature)| feature.1.0 >> bit & 1 != 0);
    Features(dependents.fold(features.0, |rest, (dependent, _)| rest & !(1 << dependent)))
}
