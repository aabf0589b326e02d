//! What allocation adds to a function.

use cranelift_entity::EntityRef;
use cranelift_entity::packed_option::PackedOption;
use tinsel_mir::machine::{MachineBlock, VReg};
use tinsel_mir::{List, Pool, StackSlot};
use tinsel_regbank::{ClassId, PReg, RegSet};

/// A copy that the allocator asks for. It must leave the flags and every other register as they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the fields' names say it all")]
pub enum Edit {
    /// From one register to another.
    Move { class: ClassId, from: PReg, to: PReg },
    /// From a register to a slot.
    Spill { class: ClassId, from: PReg, slot: StackSlot },
    /// From a slot to a register.
    Reload { class: ClassId, slot: StackSlot, to: PReg },
    /// Runs this entry of `MachineFunction::constants`, with its def in `to`.
    Materialize { constant: u32, to: PReg },
    /// From one slot to another, for a class without registers.
    Copy { class: ClassId, from_slot: StackSlot, to_slot: StackSlot },
}

impl Edit {
    /// The register that it writes.
    #[inline]
    pub fn written(&self) -> Option<PReg> {
        match *self {
            Edit::Move { to, .. } | Edit::Reload { to, .. } | Edit::Materialize { to, .. } => Some(to),
            Edit::Spill { .. } | Edit::Copy { .. } => None,
        }
    }

    #[inline]
    pub(crate) fn for_each_slot(&mut self, mut visit: impl FnMut(&mut StackSlot)) {
        match self {
            Edit::Spill { slot, .. } | Edit::Reload { slot, .. } => visit(slot),
            Edit::Copy { from_slot, to_slot, .. } => [from_slot, to_slot].into_iter().for_each(visit),
            Edit::Move { .. } | Edit::Materialize { .. } => {}
        }
    }
}

/// An edit inside a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockEdit {
    /// The index in `MachineFunction::insts` of the instruction that it precedes, or the end of the block's range.
    pub before: u32,
    /// What to do.
    pub edit: Edit,
}

/// The edits and slots of one function. The registers are in its operands.
#[derive(Clone, Debug, Default)]
pub struct Allocation {
    pub(crate) edits: Vec<BlockEdit>,
    /// Where each block's edits start, and where the last one's end.
    pub(crate) block_starts: Vec<u32>,
    pub(crate) edge_edits: Pool<Edit>,
    pub(crate) edges: Vec<List<Edit>>,
    pub(crate) slots: Vec<PackedOption<StackSlot>>,
    pub(crate) written: RegSet,
}

impl Allocation {
    /// The edits in `block`, in order. None follows a terminator, and only a `Spill` precedes an instruction
    /// that receives values.
    #[inline]
    pub fn block_edits(&self, block: MachineBlock) -> &[BlockEdit] {
        &self.edits[self.block_starts[block.index()] as usize..self.block_starts[block.index() + 1] as usize]
    }

    /// The edits on the edge with this index in `MachineFunction::edges`, in order. The only edge to a block
    /// without parameters has none.
    #[inline]
    pub fn edge_edits(&self, edge: usize) -> &[Edit] {
        &self.edge_edits[self.edges[edge]]
    }

    /// The spill slot of `vreg`. An operand without a register is there, unless it is a constant that loads.
    /// Slots are aligned to their size, up to 16 bytes.
    #[inline]
    pub fn slot(&self, vreg: VReg) -> Option<StackSlot> {
        self.slots.get(vreg.index())?.expand()
    }

    /// The registers that defs, clobbers and edits write.
    #[inline]
    pub fn written(&self) -> RegSet {
        self.written
    }
}
