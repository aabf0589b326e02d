//! What a target adds to [`Target`] to have machine code emitted.

use tinsel_mir::code::{Code, Disassembler, ElfMachine};
use tinsel_mir::machine::MachineFunction;
use tinsel_mir::{Align, Error, Function, Module, Result};
use tinsel_regbank::RegSet;
use tinsel_select::Target;

use crate::{Emitter, FrameBases, FrameRequest, Operands};

/// A machine with registers to allocate and instructions to encode.
pub trait NativeTarget: Target + Branches {
    /// How its ELF objects look.
    const ELF: ElfMachine;
    /// Its data layout, for modules that state none.
    const DATA_LAYOUT: &'static str;
    /// The alignment of the stack pointer at a call. Spill slots never ask for more.
    const STACK_ALIGN: Align;
    /// The alignment that suits the start of a function or a hot loop.
    const CODE_ALIGN: Align;
    /// The size of the lines in which code is fetched. A short loop that straddles two takes longer.
    const FETCH_LINE: Align = Self::CODE_ALIGN;

    /// The target's description of a function's frame.
    type Frame;

    /// The registers that a function may use.
    fn registers(function: &Function, machine: &MachineFunction, state: &Self::State) -> Registers;

    /// Lays a frame out.
    fn frame(request: &FrameRequest, state: &Self::State) -> Result<(Self::Frame, FrameBases)>;

    /// Builds the frame. The instructions that leave the function take it down again.
    fn prologue(emitter: &mut Emitter<Self>);

    /// Whether building the frame and taking it down take no instructions.
    fn is_empty(frame: &Self::Frame) -> bool;

    /// Whether the prologue may wait until a block needs the frame. It must then overwrite no register, and
    /// the function must reach the frame only through anchors.
    fn can_defer(_frame: &Self::Frame, _state: &Self::State) -> bool {
        false
    }

    /// Records the unwind rules that hold as [`Emitter::has_frame`] says, whichever held before. Only a target
    /// that [`can_defer`](Self::can_defer) its prologue is asked to.
    fn restate_unwind(_emitter: &mut Emitter<Self>) {}

    /// Marks a place that indirect calls, indirect jumps or exceptions may reach, in a function that asks for
    /// branch protection.
    fn mark_indirect_target(_emitter: &mut Emitter<Self>) {}

    /// Replaces the [`assembly`](Module::assembly) of `module` by symbols, and gives the code of the new functions.
    fn assemble_module(_module: &mut Module) -> Result<Code> {
        Err(Error::unsupported("assembly outside a function"))
    }

    /// What assembly output is made with, if the target has that.
    fn disassembler() -> Option<Box<dyn Disassembler>> {
        None
    }

    /// The generated `encode`.
    fn encode(emitter: &mut Emitter<Self>, inst: &Operands);
}

/// The registers that a function may use.
#[derive(Clone, Copy, Debug)]
pub struct Registers {
    /// Those that may hold values.
    pub allocatable: RegSet,
    /// Those that it must save if it writes them.
    pub callee_saved: RegSet,
}

/// The instructions whose size is settled last. The target numbers its kinds of branch.
pub trait Branches {
    /// The kind of an unconditional jump.
    const JUMP: u32;

    /// The size of a branch whose target is `distance` bytes past its own start. It must not grow as the
    /// distance nears zero.
    fn branch_size(kind: u32, distance: i64) -> u8;

    /// Fills `out`, whose length [`branch_size`](Self::branch_size) gave for at least this distance.
    fn write_branch(kind: u32, distance: i64, out: &mut [u8]);

    /// Fills `out` with instructions that do nothing.
    fn write_padding(out: &mut [u8]);
}

/// Includes the encoder that the rule compiler wrote, as the module `encodings`. It calls methods of `$encoder`.
#[macro_export]
macro_rules! include_encoder {
    ($encoder:ident) => {
        #[allow(clippy::all, unused)]
        mod encodings {
            use super::$encoder as Encoder;
            include!(concat!(env!("OUT_DIR"), "/encoder.rs"));
        }
    };
}
