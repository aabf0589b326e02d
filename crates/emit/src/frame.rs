//! Where stack objects lie among themselves. The target puts the whole into its frame.

use tinsel_mir::machine::MachineFunction;
use tinsel_mir::{Align, Error, Function, Result, StackSlot};
use tinsel_regbank::RegSet;

/// The most bytes of stack objects in one function.
pub const MAX_FRAME_BYTES: u64 = (1 << 31) - (1 << 24);

/// What a function's frame must hold.
#[derive(Clone, Copy, Debug)]
pub struct FrameRequest<'a> {
    /// The function.
    pub function: &'a Function,
    /// The same after allocation.
    pub machine: &'a MachineFunction,
    /// The size of the block of stack objects and spill slots.
    pub bytes: u32,
    /// The alignment of that block.
    pub align: Align,
    /// The callee-saved registers that the function writes.
    pub saved: RegSet,
}

/// How the parts of a frame are addressed: a register's encoding and an offset for each.
#[derive(Clone, Copy, Debug, Default)]
pub struct FrameBases {
    /// The block of stack objects.
    pub objects: (u8, i32),
    /// The arguments that the caller put on the stack.
    pub incoming: (u8, i32),
    /// The stack arguments of the function's own calls.
    pub outgoing: (u8, i32),
}

/// The offset of each stack slot.
#[derive(Default)]
pub(crate) struct SlotLayout {
    pub offsets: Vec<i32>,
}

impl SlotLayout {
    /// Objects up to this size come first, where short displacements reach.
    const SMALL_BYTES: u64 = 32;

    /// Places the slots, of which those from `first_spill` on came from allocation. Gives the block's size and
    /// alignment. A stack protector needs the slots `in_order`, since its canary follows what it guards.
    pub(crate) fn place(
        &mut self,
        machine: &MachineFunction,
        first_spill: usize,
        spill_align: Align,
        in_order: bool,
    ) -> Result<(u32, Align)> {
        self.offsets.clear();
        self.offsets.resize(machine.slots.len(), 0);
        let (mut end, mut block_align) = (0u64, Align::ONE);
        let order = (first_spill..machine.slots.len()).chain(0..first_spill);
        for small in [true, false] {
            for index in order.clone() {
                let slot = machine.slots[StackSlot::from_u32(index as u32)];
                if (in_order || slot.bytes <= Self::SMALL_BYTES) == small {
                    let align = if index < first_spill { slot.align } else { slot.align.min(spill_align) };
                    let offset = align.round_up(end);
                    self.offsets[index] = offset as i32;
                    (end, block_align) = (offset.saturating_add(slot.bytes), block_align.max(align));
                }
            }
        }
        if end.saturating_add(block_align.bytes()) > MAX_FRAME_BYTES {
            return Err(Error::unsupported(format_args!(
                "a stack frame of more than {MAX_FRAME_BYTES} bytes"
            )));
        }
        Ok((end as u32, block_align))
    }
}
