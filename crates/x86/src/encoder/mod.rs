//! The methods that `encode` clauses call.

mod branch;
mod evex;
mod format;
mod pseudo;

use tinsel_emit::{Emitter, Label};
use tinsel_mir::machine::Opcode;

use crate::X86;

/// ELF relocation types, from the x86-64 psABI.
pub(crate) mod reloc {
    pub(crate) const ABS64: u32 = 1;
    pub(crate) const PC32: u32 = 2;
    pub(crate) const PLT32: u32 = 4;
    pub(crate) const GOTPCREL: u32 = 9;
    pub(crate) const ABS32: u32 = 10;
    pub(crate) const ABS32_SIGNED: u32 = 11;
    pub(crate) const ABS16: u32 = 12;
    pub(crate) const PC16: u32 = 13;
    pub(crate) const ABS8: u32 = 14;
    pub(crate) const PC8: u32 = 15;
    pub(crate) const TLSGD: u32 = 19;
    pub(crate) const TLSLD: u32 = 20;
    pub(crate) const DTPOFF32: u32 = 21;
    pub(crate) const GOTTPOFF: u32 = 22;
    pub(crate) const TPOFF32: u32 = 23;
    pub(crate) const PC64: u32 = 24;
    pub(crate) const GOTPCRELX: u32 = 41;
    pub(crate) const REX_GOTPCRELX: u32 = 42;
}

/// Encodes one instruction.
pub(crate) struct Encoder<'e, 'a> {
    out: &'e mut Emitter<'a, X86>,
    opcode: Opcode,
    /// The label of a skip or a loop inside the instruction.
    local: Option<Label>,
}

impl<'e, 'a> Encoder<'e, 'a> {
    #[inline]
    pub(crate) fn new(out: &'e mut Emitter<'a, X86>, opcode: Opcode) -> Self {
        Encoder { out, opcode, local: None }
    }
}
