//! Register allocation for machine MIR in SSA form.
//!
//! One backward pass over the instructions and one over the blocks find what lies ahead of each value. One
//! forward walk then chooses the registers, and the stores and slots of what did not fit are settled last.
//! [`check`] proves the result right.

mod allocation;
mod check;
mod outlook;
mod scan;
mod shuffle;
mod slots;
mod spill;
mod values;
mod walk;

use tinsel_mir::cfg::{Cfg, Dominators};
use tinsel_mir::machine::MachineFunction;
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
    /// As little as gives fair code.
    Fast,
    /// As much as gives better code.
    Thorough,
}

impl Effort {
    /// How many values that outlive their blocks have exact liveness at any one point.
    fn max_lanes(self) -> usize {
        match self {
            Effort::Fast => 192,
            Effort::Thorough => 512,
        }
    }
}

/// The register allocator. It keeps its memory from one function to the next.
#[derive(Debug, Default)]
pub struct Allocator {
    values: Vec<Value>,
    facts: scan::Facts,
    table: outlook::Table,
    record: walk::Record,
    dominators: Dominators,
    spiller: spill::Spiller,
    packer: slots::SlotPacker,
    allocation: Allocation,
}

impl Allocator {
    /// Chooses the register of each operand of `function`, whose blocks and edges are those of `cfg`, and adds
    /// the spill slots that it needs.
    ///
    /// # Errors
    ///
    /// If a definition does not dominate a use, or an instruction's constraints cannot be met.
    pub fn allocate(
        &mut self,
        function: &mut MachineFunction,
        cfg: &Cfg,
        environment: &Environment,
        effort: Effort,
    ) -> Result<()> {
        let Some(last) = cfg.positions().last() else { return Err(Error::invalid("it has no blocks")) };
        if (function.blocks.len(), function.edges.items.len()) != (cfg.order().len(), cfg.edges(last).end) {
            return Err(Error::internal("selection changed the control-flow graph"));
        }
        self.values.clear();
        self.values.extend(function.vregs.iter().map(|(vreg, data)| Value::new(vreg, data)));
        let mut values = Values(&mut self.values);
        self.facts.scan(function, cfg, &mut values);
        self.table.compute(function, cfg, &self.facts, &mut values, effort.max_lanes());

        let mut operands = std::mem::take(&mut function.operands.items);
        let analyses = walk::Analyses { cfg, facts: &mut self.facts, table: &self.table, values };
        let walked =
            walk::run(function, &mut operands, analyses, environment, &mut self.record, &mut self.allocation);
        function.operands.items = operands;
        walked?;

        self.allocation.slots.clear();
        if !self.record.stores.is_empty() || !self.record.reads.is_empty() || self.record.is_read_too_early {
            self.place_stores(function, cfg)?;
        }
        self.packer.run(function, cfg, &self.facts, &self.values, environment.file, &mut self.allocation);
        Ok(())
    }

    fn place_stores(&mut self, function: &MachineFunction, cfg: &Cfg) -> Result<()> {
        self.dominators.compute(cfg);
        let (dominators, values) = (&self.dominators, &Values(&mut self.values));
        // On a path without its definition a value is in no register, so its slot is read.
        let is_dominated = |&(vreg, block)| dominators.dominates(values[vreg].block, block);
        if self.record.is_read_too_early || !self.record.reads.iter().all(is_dominated) {
            return Err(Error::invalid("a value is used where its definition does not dominate"));
        }
        let context = spill::Context { function, cfg, dominators, facts: &self.facts, values };
        self.spiller.run(&context, &mut self.record, &mut self.allocation);
        Ok(())
    }

    /// The edits and slots of the function that was allocated last.
    #[inline]
    pub fn allocation(&self) -> &Allocation {
        &self.allocation
    }
}
