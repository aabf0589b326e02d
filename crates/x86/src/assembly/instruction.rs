//! From an instruction's text to its bytes.

use std::sync::LazyLock;

use tinsel_emit::{Branches, Detached, Encoded};
use tinsel_mir::machine::{Anchor, InstFlags};
use tinsel_mir::{Error, Result};

use super::catalog::{self, Match};
use super::lex::Token;
use super::mnemonic::{self, Reading};
use super::operand::{Memory, Operand, bad_address};
use super::parser::Parser;
use super::program::{Usage, Value};
use super::register::{Kind, Register, SEGMENT_PREFIXES};
use crate::X86;
use crate::tables::{TABLES, feature};

static ENCODER: LazyLock<Detached<X86>> = LazyLock::new(Detached::default);

const OPERAND_SIZE: u8 = 0x66;
const ADDRESS_SIZE: u8 = 0x67;
const EMPTY_REX: u8 = 0x40;
const CALL: u8 = 0xE8;

const PREFIXES: [(&str, u8); 12] = [
    ("addr32", ADDRESS_SIZE),
    ("data16", OPERAND_SIZE),
    ("lock", 0xF0),
    ("notrack", 0x3E),
    ("rep", 0xF3),
    ("repe", 0xF3),
    ("repne", 0xF2),
    ("repnz", 0xF2),
    ("repz", 0xF3),
    ("rex64", 0x48),
    ("xacquire", 0xF2),
    ("xrelease", 0xF3),
];

/// The transfers that have one size: the bytes before their distance, and its size.
const FIXED_TRANSFERS: [(&str, &[u8], usize); 10] = [
    ("call", &[CALL], 4),
    ("callq", &[CALL], 4),
    ("jecxz", &[ADDRESS_SIZE, 0xE3], 1),
    ("jrcxz", &[0xE3], 1),
    ("loop", &[0xE2], 1),
    ("loope", &[0xE1], 1),
    ("loopne", &[0xE0], 1),
    ("loopnz", &[0xE0], 1),
    ("loopz", &[0xE1], 1),
    ("xbegin", &[0xC7, 0xF8], 4),
];

/// The x87 instructions that are `fwait` and then the one with `fn` for `f`.
const WAITING: [&str; 5] = ["fclex", "finit", "fstcw", "fstenv", "fstsw"];

/// An instruction's bytes, and the fields in them whose values come later.
struct Assembled {
    bytes: Vec<u8>,
    /// By rising offset: that offset, the size, the value and how it is held.
    fields: Vec<(usize, usize, Value, Usage)>,
}

impl Parser<'_> {
    pub(super) fn instruction(&mut self) -> Result<()> {
        // The operands may speak of `.`, which is the start of the instruction with its prefixes.
        let mut prefixes = Vec::new();
        while let Some(prefix) = self.prefix() {
            prefixes.push(prefix);
        }
        let wants_vex = self.eat("{") && self.expect("vex").and_then(|()| self.expect("}")).map(|()| true)?;
        if self.at_end() {
            self.program.put(&prefixes);
            return Ok(());
        }
        let mut name = self.word()?.to_ascii_lowercase();
        let operands = self.operands()?;
        self.program.put(&prefixes);
        if WAITING.contains(&&*name) {
            self.assemble("fwait", &[], false)?;
            name.insert(1, 'n');
        }
        if let [Operand::Memory(Memory { is_bare: true, displacement: target, .. })] = operands[..]
            && self.transfer(&name, target)
        {
            return Ok(());
        }
        self.assemble(&name, &operands, wants_vex)
    }

    fn prefix(&mut self) -> Option<u8> {
        let Token::Word(word) = self.peek() else { return None };
        let segment = Register::named(word).filter(|register| register.kind == Kind::Segment);
        let named = PREFIXES.iter().find(|prefix| prefix.0.eq_ignore_ascii_case(word)).map(|prefix| prefix.1);
        let prefix = named.or(segment.map(|segment| SEGMENT_PREFIXES[usize::from(segment.number)]))?;
        self.next();
        Some(prefix)
    }

    /// Adds a jump or a call to `target`, if `name` is one.
    fn transfer(&mut self, name: &str, target: Value) -> bool {
        if let Some(&(_, opcode, bytes)) = FIXED_TRANSFERS.iter().find(|transfer| transfer.0 == name) {
            self.program.put(opcode);
            self.program.field(bytes, target, Usage::Transfer);
            return true;
        }
        let kind = match name {
            "jmp" | "jmpq" => Some(X86::JUMP),
            _ => name.strip_prefix('j').and_then(mnemonic::condition).map(u32::from),
        };
        kind.map(|kind| self.program.branch(kind, target)).is_some()
    }

    fn assemble(&mut self, name: &str, operands: &[Operand], wants_vex: bool) -> Result<()> {
        let readings = mnemonic::readings(name, operands, self.is_intel);
        if readings.is_empty() {
            return Err(Error::unsupported(format_args!("the mnemonic `{name}`")));
        }
        let mut candidates = readings.iter().map(|reading| (reading, catalog::matches(reading)));
        let (reading, mut matches) = candidates
            .find(|(_, matches)| !matches.is_empty())
            .ok_or_else(|| Error::unsupported(format_args!("`{name}` with these operands")))?;
        keep_one_size(name, reading, &mut matches)?;
        // These few had their EVEX encoding first, so that is what their names mean.
        let is_late_vex = |found: &Match| {
            TABLES.variants[usize::from(found.inst.opcode.0)].needs.contains(feature::AVXVNNI)
        };
        let encoded = matches.into_iter().map(|found| Ok((is_late_vex(&found) != wants_vex, encode(found)?)));
        let encoded = encoded.collect::<Result<Vec<_>>>()?;
        let best =
            encoded.into_iter().min_by_key(|(is_unwanted, assembled)| (*is_unwanted, assembled.bytes.len()));
        let (_, mut assembled) = best.ok_or_else(|| Error::internal("no encoding is left"))?;
        assembled.expose_high_bytes(operands)?;

        let mut done = 0;
        for &(at, bytes, value, usage) in &assembled.fields {
            self.program.put(&assembled.bytes[done..at]);
            self.program.field(bytes, value, usage);
            done = at + bytes;
        }
        self.program.put(&assembled.bytes[done..]);
        Ok(())
    }
}

/// Leaves the matches whose memory operand has the size that the text means.
fn keep_one_size(name: &str, reading: &Reading, matches: &mut Vec<Match>) -> Result<()> {
    let size =
        |found: &Match| found.memory.map(|_| u16::from(TABLES.form(found.inst.opcode).memory_bytes) * 8);
    if matches.iter().any(|found| size(found) == reading.bits) {
        matches.retain(|found| size(found) == reading.bits);
    }
    if matches.iter().any(|found| size(found) != size(&matches[0])) {
        return Err(Error::invalid(format_args!("`{name}` needs the size of its memory operand")));
    }
    Ok(())
}

fn encode(found: Match) -> Result<Assembled> {
    let mut assembled = match found.memory {
        Some(memory) => encode_with_address(found.clone(), memory)?,
        None => Assembled { bytes: ENCODER.encode(&found.inst, &found.registers).bytes, fields: Vec::new() },
    };
    if let Some((value, bytes)) = found.late_immediate {
        let is_extended = bytes == 4 && found.inst.immediate == i32::MAX.into();
        let usage = if is_extended { Usage::Signed } else { Usage::Plain };
        assembled.fields.push((assembled.bytes.len() - bytes, bytes, value, usage));
    }
    Ok(assembled)
}

fn encode_with_address(found: Match, memory: Memory) -> Result<Assembled> {
    let Match { mut inst, mut registers, .. } = found;
    let Memory { segment, index, scale, displacement, .. } = memory;
    let is_relative = memory.base.is_some_and(|base| base.kind == Kind::InstructionPointer);
    let base = memory.base.filter(|_| !is_relative);
    let bits = base.or(index).map_or(64, |register| register.bits);
    let is_usable = |register: Register| register == Register::general(register.number, bits) && bits >= 32;
    let is_index = |register: Register| !is_relative && register.number != Register::STACK_POINTER.number;
    if !base.into_iter().chain(index).all(is_usable) || !index.is_none_or(is_index) {
        return Err(bad_address());
    }

    // An anchor makes the encoder leave four bytes, and count from the next instruction unless there is a base.
    let offset = displacement.as_number().filter(|_| !is_relative);
    let borrows_base = offset.is_none() && !is_relative && base.is_none();
    match offset.map(|offset| i32::try_from(if bits == 32 { (offset as i32).into() } else { offset })) {
        Some(Ok(offset)) => inst.offset = offset,
        Some(Err(_)) => return Err(Error::invalid("a displacement does not fit 32 bits")),
        None => inst.anchor = Anchor::ConstantPool,
    }
    (inst.flags, inst.scale) = (InstFlags::ADDRESS, scale);
    let base = if borrows_base { Some(Register::STACK_POINTER) } else { base };
    for (register, flag) in [(base, InstFlags::BASE), (index, InstFlags::INDEX)] {
        registers.extend(register.and_then(Register::physical));
        inst.flags.set(flag, register.is_some());
    }
    let Encoded { mut bytes, linked_field } = ENCODER.encode(&inst, &registers);
    if let Some(at) = linked_field.filter(|_| borrows_base) {
        // Mode 0 in the ModRM byte with base 5 in the SIB byte means no base.
        (bytes[at - 2], bytes[at - 1]) = (bytes[at - 2] & 0x3F, bytes[at - 1] & !7 | 5);
    }

    let segment = segment.map(|segment| SEGMENT_PREFIXES[usize::from(segment.number)]);
    let prefixes: Vec<_> = segment.into_iter().chain((bits == 32).then_some(ADDRESS_SIZE)).collect();
    let field = linked_field.map(|at| {
        let usage = if is_relative { Usage::Relative(bytes.len() - at - 4) } else { Usage::Signed };
        (prefixes.len() + at, 4, displacement, usage)
    });
    Ok(Assembled { bytes: [prefixes, bytes].concat(), fields: field.into_iter().collect() })
}

impl Assembled {
    /// The high bytes were encoded as `spl` to `dil`, which they are but for an empty REX prefix.
    fn expose_high_bytes(&mut self, operands: &[Operand]) -> Result<()> {
        let registers = operands.iter().filter_map(|operand| match operand {
            Operand::Register(register) if register.bits == 8 => Some(register),
            _ => None,
        });
        let Some(high) = registers.clone().find(|register| register.kind == Kind::HighByte) else {
            return Ok(());
        };
        let is_prefix = |byte: &u8| {
            matches!(*byte, OPERAND_SIZE | ADDRESS_SIZE | 0xF2 | 0xF3) || SEGMENT_PREFIXES.contains(byte)
        };
        let at = self.bytes.iter().take_while(|byte| is_prefix(byte)).count();
        if self.bytes.get(at) != Some(&EMPTY_REX)
            || registers.into_iter().any(|register| register.number >= 4)
        {
            return Err(Error::invalid(format_args!(
                "`{high}` cannot stand in an instruction with a REX prefix"
            )));
        }
        self.bytes.remove(at);
        self.fields.iter_mut().for_each(|field| field.0 -= 1);
        Ok(())
    }
}
