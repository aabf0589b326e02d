//! Register allocation for machine MIR in SSA form.
//!
//! A backward pass finds what lies ahead of each value, a forward walk chooses the registers, and the stores and
//! slots of what did not fit are settled last. The [`Effort`] says how much the first finds out and how carefully
//! the second weighs it. [`check`] proves the result right.

mod allocation;
mod check;
mod fast;
mod shuffle;
mod slots;
mod spill;
mod state;
mod thorough;
mod values;
mod walk;

use tinsel_mir::cfg::Cfg;
use tinsel_mir::machine::{MachineFunction, VReg};
use tinsel_mir::{Error, Result};
use tinsel_regbank::{RegSet, RegisterFile};

pub use allocation::{Allocation, BlockEdit, Edit};
pub use check::check;
use values::{Value, Values};

/// The registers that one function has to work with.
#[derive(Clone, Copy, Debug)]
pub struct Environment<'a> {
    /// The machine's registers.
    pub file: &'a RegisterFile,
    /// Those that may hold values. A fixed operand may name others.
    pub allocatable: RegSet,
    /// Those that the function has to save if it writes them.
    pub callee_saved: RegSet,
}

/// How much time to spend on a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// As little as gives fair code. It needs only [`Cfg::compute_shape`].
    Fast,
    /// As much as gives better code.
    Thorough,
}

/// The register allocator. It keeps its memory from one function to the next.
#[derive(Debug, Default)]
pub struct Allocator {
    values: Vec<Value>,
    record: walk::Record,
    calls: fast::Calls,
    analyses: thorough::Analyses,
    spiller: spill::Spiller,
    packer: slots::SlotPacker,
    allocation: Allocation,
}

impl Allocator {
    /// Chooses the register of each operand of `function`, and adds the spill slots that it needs. Its blocks and
    /// edges must be those of `cfg`, and each definition must dominate its uses, as the verifier has it.
    ///
    /// # Errors
    ///
    /// If an instruction's constraints cannot be met.
    pub fn allocate(
        &mut self,
        function: &mut MachineFunction,
        cfg: &Cfg,
        environment: &Environment,
        effort: Effort,
    ) -> Result<()> {
        let Some(last) = cfg.positions().next_back() else { return Err(Error::invalid("it has no blocks")) };
        if (function.blocks.len(), function.edges.items.len()) != (cfg.order().len(), cfg.edges(last).end) {
            return Err(Error::internal("selection changed the control-flow graph"));
        }
        let Allocator { values, record, calls, analyses, spiller, packer, allocation } = self;
        values.clear();
        values.extend(
            function.vregs.values().zip(0..).map(|(data, nth)| Value::new(VReg::from_bits(nth), data)),
        );

        let mut operands = std::mem::take(&mut function.operands.items);
        let mut job = walk::Job {
            function,
            operands: &mut operands,
            cfg,
            environment: *environment,
            values: Values(values),
            record,
            allocation,
        };
        job.prepare();
        let walked = match effort {
            Effort::Fast => fast::run(job, calls),
            Effort::Thorough => thorough::run(job, analyses, &mut spiller.stores),
        };
        function.operands.items = operands;
        walked?;

        allocation.slots.clear();
        if effort == Effort::Fast {
            spiller.store_at_definitions(&record.spilled, values, allocation);
        }
        if !spiller.stores.is_empty() {
            spiller.insert(values, allocation);
        }
        if !record.spilled.is_empty() || record.shuffle.scratch_classes().len() != 0 {
            packer.run(function, cfg, values, record, environment.file, allocation);
        }
        Ok(())
    }

    /// The edits and slots of the function that was allocated last.
    #[inline]
    pub fn allocation(&self) -> &Allocation {
        &self.allocation
    }
}
