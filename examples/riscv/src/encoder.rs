//! The methods that `encode` clauses call, and the branches.

use tinsel_emit::{Branches, Emitter, Location};
use tinsel_mir::code::UnwindStep;

use crate::{Riscv, frame};

const ADDI: i64 = 0x13;
const ADDIW: i64 = 0x1B;
const SLLI: i64 = 0x1013;
const ADD: i64 = 0x33;
const LUI: i64 = 0x37;
const AUIPC: i64 = 0x17;
const JALR: i64 = 0x67;
const RA: u8 = 1;
/// t6, which the allocator never sees.
const SCRATCH: u8 = 31;

const R_RISCV_CALL_PLT: u32 = 19;
const R_RISCV_HI20: u32 = 26;
const R_RISCV_LO12_I: u32 = 27;

/// `value` as a multiple of 4096 and a signed 12-bit remainder.
fn split(value: i64) -> (i64, i64) {
    let low = value << 52 >> 52;
    (value.wrapping_sub(low), low)
}

fn i_word(code: i64, d: i64, a: i64, immediate: i64) -> u32 {
    (code | d << 7 | a << 15 | immediate << 20) as u32
}

pub(crate) struct Encoder<'e, 'a>(pub &'e mut Emitter<'a, Riscv>);

impl Encoder<'_, '_> {
    pub(crate) fn i_type(&mut self, code: i64, d: impl Into<i64>, a: impl Into<i64>, immediate: i64) {
        self.0.asm.put(&i_word(code, d.into(), a.into(), immediate).to_le_bytes());
    }

    pub(crate) fn r_type(&mut self, code: i64, d: u8, a: impl Into<i64>, b: u8) {
        self.i_type(code, d, a, b.into());
    }

    pub(crate) fn load_immediate(&mut self, d: u8, value: i64) {
        let (high, low) = split(value);
        if high == 0 {
            return self.i_type(ADDI, d, 0, low);
        }
        let is_word = i32::try_from(value).is_ok();
        if is_word {
            self.i_type(LUI | high, d, 0, 0);
        } else {
            self.load_immediate(d, high >> high.trailing_zeros());
            self.i_type(SLLI, d, d, high.trailing_zeros().into());
        }
        if low != 0 {
            self.i_type(if is_word { ADDIW } else { ADDI }, d, d, low);
        }
    }

    /// A base register and a 12-bit offset for `location`. What does not fit is built in the scratch register.
    fn reach(&mut self, location: Location) -> (u8, i64) {
        let (base, (high, low)) = (location.base.unwrap_or(0), split(location.offset.into()));
        if let Some(target) = location.target {
            self.0.asm.reloc(0, R_RISCV_HI20, target, location.offset.into());
            self.0.asm.reloc(4, R_RISCV_LO12_I, target, location.offset.into());
            self.i_type(LUI, SCRATCH, 0, 0);
            return (SCRATCH, 0);
        }
        if high == 0 {
            return (base, low);
        }
        self.load_immediate(SCRATCH, high);
        self.r_type(ADD, SCRATCH, SCRATCH, base);
        (SCRATCH, low)
    }

    /// A load, or an `addi` that gives the address itself.
    pub(crate) fn with_address(&mut self, code: i64, d: u8, location: Location) {
        let (base, offset) = self.reach(location);
        self.i_type(code, d, base, offset);
    }

    /// No rule stores to a symbol directly, so the offset is never a relocation.
    pub(crate) fn store(&mut self, code: i64, a: u8, location: Location) {
        let (base, offset) = self.reach(location);
        self.i_type(code, offset & 31, base, offset & !31 | i64::from(a));
    }

    pub(crate) fn call(&mut self, callee: Location) {
        callee.target.into_iter().for_each(|target| self.0.asm.reloc(0, R_RISCV_CALL_PLT, target, 0));
        self.i_type(AUIPC, RA, 0, 0);
        self.i_type(JALR, RA, RA, 0);
    }

    /// Takes the block's first edge if the condition holds, and else its second.
    pub(crate) fn branch(&mut self, condition: i64, a: u8, b: impl Into<i64>) {
        let flip = usize::from(self.0.is_next(self.0.destination(0)));
        let word = i_word(0x63 | (condition ^ flip as i64) << 12, 0, a.into(), b.into());
        self.0.asm.branch(word, self.0.destination(flip));
        self.0.go_to(self.0.destination(1 - flip));
    }

    pub(crate) fn epilogue(&mut self) {
        frame::epilogue(self.0);
    }

    pub(crate) fn end_epilogue(&mut self) {
        self.0.asm.unwind(UnwindStep::Recall);
    }
}

/// A branch's kind is its instruction word without the offset. One out of reach skips over a jump.
impl Branches for Riscv {
    const JUMP: u32 = 0x6F;

    fn branch_size(kind: u32, distance: i64) -> u8 {
        let jump = if distance.abs() < (1 << 20) - 8 { 4 } else { 8 };
        match kind {
            Riscv::JUMP => jump,
            _ if distance.abs() < 1 << 12 => 4,
            _ => 4 + jump,
        }
    }

    fn write_branch(kind: u32, distance: i64, out: &mut [u8]) {
        let bits = |low: u32, count: u32, to: u32| (distance as u32 >> low & ((1 << count) - 1)) << to;
        let (first, rest) = out.split_at_mut(4);
        let word = match (kind, rest.len()) {
            (Riscv::JUMP, 0) => kind | bits(12, 8, 12) | bits(11, 1, 20) | bits(1, 10, 21) | bits(20, 1, 31),
            (Riscv::JUMP, _) => {
                let (high, low) = split(distance);
                rest.copy_from_slice(&i_word(JALR, 0, SCRATCH.into(), low).to_le_bytes());
                i_word(AUIPC | high, SCRATCH.into(), 0, 0)
            }
            (_, 0) => kind | bits(11, 1, 7) | bits(1, 4, 8) | bits(5, 6, 25) | bits(12, 1, 31),
            (_, jump) => {
                Riscv::write_branch(Riscv::JUMP, distance - 4, rest);
                return Riscv::write_branch(kind ^ 1 << 12, 4 + jump as i64, first);
            }
        };
        first.copy_from_slice(&word.to_le_bytes());
    }

    fn write_padding(out: &mut [u8]) {
        out.chunks_mut(4).for_each(|word| word.copy_from_slice(&(ADDI as u32).to_le_bytes()));
    }
}
