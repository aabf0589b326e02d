//! What a target gives the shared pipeline.

use tinsel_mir::{Block, Error, Function, Module, Result, Value};
use tinsel_regbank::Features;

use crate::legalize::Conventions;
use crate::optimize::Tuning;
use crate::{Address, Cpu, Options, Selector, Tables};

/// A machine that Tinsel selects instructions for.
pub trait Target: Sized + 'static {
    /// The generated tables.
    const TABLES: &'static Tables;
    /// The CPU of a compilation that names none.
    const DEFAULT_CPU: &'static str;
    /// Which of the shared passes pay.
    const TUNING: Tuning = Tuning::CPU;

    /// What the target's hooks note about a function, for its later stages.
    type State: Default + Send;

    /// What the legalizer must know of a CPU with `features`.
    fn conventions(features: Features) -> Conventions;

    /// Accepts a request to turn on or off a feature that the rule files do not declare, or refuses it.
    fn ignore_feature(name: &str, _on: bool) -> Result<()> {
        Err(Error::invalid(format_args!("unknown CPU feature `{name}`")))
    }

    /// Whether the options may name a feature that [`ignore_feature`](Self::ignore_feature) accepts. A function's
    /// own list may be from a newer front end, but an unknown name in the options is a mistake.
    fn knows_feature(_name: &str) -> bool {
        true
    }

    /// The target's own work on a function, before the shared passes.
    fn prepare(_function: &mut Function, _module: &Module, _cpu: &Cpu, _options: &Options) -> Result<()> {
        Ok(())
    }

    /// The generated `select`.
    fn select(selector: &mut Selector<Self>, inst: Value);

    /// The best way to address what `pointer` points to.
    fn address(selector: &mut Selector<Self>, pointer: Value) -> Address;

    /// Emits the start of `block`, which defines those of its parameters that are wanted.
    fn receive(selector: &mut Selector<Self>, block: Block, arrival: Arrival);
}

/// Values that reach a block's parameters by the calling convention, not along an edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    /// The function's arguments.
    Arguments,
    /// The results of this `invoke`.
    Results(Value),
    /// An exception and its selector.
    Exception,
}
