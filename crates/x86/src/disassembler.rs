//! Finished code as AT&T assembly.

use std::cell::RefCell;
use std::rc::Rc;

use iced_x86::{
    Code, CpuidFeature, Decoder, DecoderOptions, Formatter, GasFormatter, Instruction, OpKind,
    SymbolResolver, SymbolResult,
};
use tinsel_mir::code::{AddressNamer, Disassembler, Reloc, RelocTarget};

use crate::encoder::reloc;

/// What stands for the numbers in the instruction being printed.
#[derive(Default)]
struct Symbols {
    /// A memory operand's displacement, or a branch's target.
    address: Option<String>,
    immediate: Option<String>,
}

#[derive(Clone, Default)]
struct SharedSymbols(Rc<RefCell<Symbols>>);

impl SymbolResolver for SharedSymbols {
    fn symbol(
        &mut self,
        inst: &Instruction,
        _: u32,
        operand: Option<u32>,
        address: u64,
        _: u32,
    ) -> Option<SymbolResult<'_>> {
        let mut symbols = self.0.borrow_mut();
        let text = match inst.op_kind(operand?) {
            OpKind::Memory | OpKind::NearBranch64 => symbols.address.take(),
            _ => symbols.immediate.take(),
        };
        text.map(|text| SymbolResult::with_string(address, text))
    }
}

pub(crate) struct AttSyntax {
    formatter: GasFormatter,
    symbols: SharedSymbols,
}

impl AttSyntax {
    pub(crate) fn new() -> AttSyntax {
        let symbols = SharedSymbols::default();
        let mut formatter = GasFormatter::with_options(Some(Box::new(symbols.clone())), None);
        let options = formatter.options_mut();
        options.set_rip_relative_addresses(true);
        options.set_show_branch_size(false);
        options.set_space_after_operand_separator(true);
        options.set_uppercase_hex(false);
        options.set_signed_immediate_operands(false);
        AttSyntax { formatter, symbols }
    }
}

/// How a relocation is asked for, and whether its field's address is subtracted.
fn modifier(kind: u32) -> Option<(&'static str, bool)> {
    Some(match kind {
        reloc::ABS64 | reloc::ABS32 => ("", false),
        reloc::PC32 => ("", true),
        reloc::PLT32 => ("@PLT", true),
        reloc::GOTPCREL | reloc::GOTPCRELX | reloc::REX_GOTPCRELX => ("@GOTPCREL", true),
        reloc::TLSGD => ("@TLSGD", true),
        reloc::GOTTPOFF => ("@GOTTPOFF", true),
        reloc::TPOFF32 => ("@TPOFF", false),
        _ => return None,
    })
}

impl Disassembler for AttSyntax {
    fn instruction(
        &mut self,
        bytes: &[u8],
        offset: u32,
        relocs: &[Reloc],
        name: &mut AddressNamer,
    ) -> Option<(u32, String)> {
        let mut decoder = Decoder::with_ip(64, bytes, offset.into(), DecoderOptions::NONE);
        let inst = Some(decoder.decode()).filter(|inst| !inst.is_invalid())?;
        let (fields, size) = (decoder.get_constant_offsets(&inst), inst.len() as u32);
        let is_branch = inst.op0_kind() == OpKind::NearBranch64;
        let mut symbols = Symbols::default();
        for reloc in relocs.iter().take_while(|reloc| reloc.offset < offset + size) {
            let ((modifier, is_relative), at) = (modifier(reloc.kind)?, (reloc.offset - offset) as usize);
            // The assembler counts from the end of the instruction, and a relocation from its own field.
            let text = name(
                reloc.target,
                reloc.addend + if is_relative { i64::from(size) - at as i64 } else { 0 },
                modifier,
            );
            match at {
                _ if is_branch || at == fields.displacement_offset() => symbols.address = Some(text),
                _ if at == fields.immediate_offset() => symbols.immediate = Some(text),
                _ => return None,
            }
        }
        let mut text = String::new();
        if symbols.address.is_some() {
            text.extend(padding(&inst, bytes).iter().map(|byte| format!(".byte {byte:#x}; ")));
        } else if is_branch || inst.is_ip_rel_memory_operand() {
            let target = if is_branch { inst.near_branch_target() } else { inst.ip_rel_memory_address() };
            symbols.address = Some(name(RelocTarget::OwnText, target as i64, ""));
        }
        // Unless told, the assembler gives these mnemonics their AVX-512 encodings.
        if inst
            .cpuid_features()
            .iter()
            .any(|feature| matches!(feature, CpuidFeature::AVX_VNNI | CpuidFeature::AVX_IFMA))
        {
            text += "{vex} ";
        }
        *self.symbols.0.borrow_mut() = symbols;
        self.formatter.format(&inst, &mut text);
        Some((size, text))
    }
}

/// The prefixes that do nothing but give a thread-local access the length that linkers rewrite.
fn padding<'b>(inst: &Instruction, bytes: &'b [u8]) -> &'b [u8] {
    let needed = match inst.code() {
        Code::Lea_r64_m if inst.is_ip_rel_memory_operand() => 7,
        Code::Call_rm64 if inst.is_ip_rel_memory_operand() => 6,
        Code::Call_rel32_64 => 5,
        _ => inst.len(),
    };
    if bytes[0] == 0x66 { &bytes[..inst.len() - needed] } else { &[] }
}
