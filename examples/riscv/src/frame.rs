//! The stack frame. From the top: a variadic function's argument registers, saved registers, stack objects, and
//! the stack arguments of its own calls.

use tinsel_emit::{Emitter, FrameBases, FrameRequest, NativeTarget, Registers};
use tinsel_mir::code::UnwindStep;
use tinsel_mir::{Error, FunctionFlags, Result};
use tinsel_regbank::RegSet;

use crate::calls::ARGUMENTS;
use crate::tables::reg::*;
use crate::tables::{TABLES, op};
use crate::{Riscv, State};

const SAVED: RegSet = RegSet::of(&[S0, S1, S2, S3, S4, S5, S6, S7, S8, S9, S10, S11]);
const TEMPORARY: RegSet = RegSet(RegSet::of(&ARGUMENTS).0 | RegSet::of(&[T0, T1, T2, T3, T4, T5]).0);

/// A call overwrites `ra`, and a function saves it if that happens: so it counts as both.
pub(crate) const CALL_CLOBBERS: RegSet = RegSet(TEMPORARY.0 | RegSet::only(RA).0);
pub(crate) const REGISTERS: Registers = Registers {
    allocatable: RegSet(TEMPORARY.0 | SAVED.0),
    callee_saved: RegSet(SAVED.0 | RegSet::only(RA).0),
};

/// The shape of a function's frame.
#[derive(Clone, Copy)]
pub struct Frame {
    pub(crate) bytes: i32,
    saved: RegSet,
    /// The size of the copy of the argument registers.
    variadic_bytes: i32,
}

pub(crate) fn lay_out(request: &FrameRequest, state: &State) -> Result<(Frame, FrameBases)> {
    let lacking =
        FunctionFlags::FRAME_POINTER | FunctionFlags::FRAME_POINTER_UNLESS_LEAF | FunctionFlags::NAKED;
    if request.align > Riscv::STACK_ALIGN || request.function.attributes.flags.intersects(lacking) {
        return Err(Error::unsupported(
            "a frame pointer, a naked function or a stack object aligned above 16 bytes",
        ));
    }
    let variadic_bytes =
        if request.function.signature.variadic_after.is_some() { 8 * ARGUMENTS.len() as i32 } else { 0 };
    let objects = Riscv::STACK_ALIGN.round_up(state.outgoing_bytes.into());
    let top = 8 * request.saved.len() as u64 + variadic_bytes as u64;
    let bytes = Riscv::STACK_ALIGN.round_up(objects + u64::from(request.bytes) + top) as i32;
    let sp = TABLES.registers.register(SP).encoding;
    let bases = FrameBases { objects: (sp, objects as i32), incoming: (sp, bytes), outgoing: (sp, 0) };
    Ok((Frame { bytes, saved: request.saved, variadic_bytes }, bases))
}

impl Frame {
    /// Each saved register, and its distance from the top of the frame.
    fn saves(self) -> impl Iterator<Item = (tinsel_regbank::PReg, i32)> {
        self.saved.iter().zip(1..).map(move |(register, count)| (register, -self.variadic_bytes - 8 * count))
    }
}

pub(crate) fn prologue(e: &mut Emitter<Riscv>) {
    let frame = e.frame;
    if frame.bytes > 0 {
        e.emit_memory(op::LA, &[SP, SP], -frame.bytes);
        e.asm.unwind(UnwindStep::CfaOffset(frame.bytes));
    }
    for (register, offset) in frame.saves() {
        e.emit_memory(op::SD, &[register, SP], frame.bytes + offset);
        e.asm.unwind(UnwindStep::Saved { register: TABLES.registers.register(register).dwarf, offset });
    }
    for (register, offset) in ARGUMENTS.into_iter().zip((-frame.variadic_bytes..0).step_by(8)) {
        e.emit_memory(op::SD, &[register, SP], frame.bytes + offset);
    }
}

pub(crate) fn epilogue(e: &mut Emitter<Riscv>) {
    let frame = e.frame;
    e.asm.unwind(UnwindStep::Remember);
    frame.saves().for_each(|(register, offset)| e.emit_memory(op::LD, &[register, SP], frame.bytes + offset));
    if frame.bytes > 0 {
        e.emit_memory(op::LA, &[SP, SP], frame.bytes);
        e.asm.unwind(UnwindStep::CfaOffset(0));
    }
}
