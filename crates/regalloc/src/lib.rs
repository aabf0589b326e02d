//! Register allocation for machine MIR.

mod allocation;

pub use allocation::{Allocation, BlockEdit, Edit};
use tinsel_mir::cfg::Cfg;
use tinsel_mir::machine::MachineFunction;
use tinsel_mir::{Error, Result};
use tinsel_regbank::{RegSet, RegisterFile};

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

/// The register allocator. It keeps its memory from one function to the next.
#[derive(Debug, Default)]
pub struct Allocator {
    allocation: Allocation,
}

impl Allocator {
    /// Chooses the register of each operand of `function`, whose blocks and edges are those of `cfg`, and adds
    /// the spill slots that it needs.
    pub fn allocate(
        &mut self,
        _function: &mut MachineFunction,
        _cfg: &Cfg,
        _environment: &Environment,
        _effort: Effort,
    ) -> Result<()> {
        Err(Error::unsupported("register allocation"))
    }

    /// The edits and slots of the function that was allocated last.
    #[inline]
    pub fn allocation(&self) -> &Allocation {
        &self.allocation
    }
}

/// Proves that each operand of `function` finds its value where `allocation` says.
pub fn check(
    _function: &MachineFunction,
    _allocation: &Allocation,
    _environment: &Environment,
) -> Result<()> {
    Err(Error::unsupported("checking a register allocation"))
}
