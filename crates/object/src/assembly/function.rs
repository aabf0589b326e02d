//! A function's instructions, constants and exception table.
//!
//! The assembler may pick other sizes for instructions, so every offset into the code becomes a label.

use std::collections::{BTreeMap, BTreeSet};

use gimli::constants as dw;
use tinsel_mir::code::{
    Code, CompiledFunction, Disassembler, ExceptionTable, Reloc, RelocTarget, UnwindStep,
};
use tinsel_mir::{Align, Error, Result};

use super::names::{self, with_offset};
use super::{FIELD_DIRECTIVES, Printer};
use crate::exceptions::Actions;
use crate::unwind::{INDIRECT, RELATIVE};
use crate::{SectionKey, SectionKind};

/// The labels of one function.
struct Labels {
    function: u32,
    in_text: BTreeSet<u32>,
    /// The places in its constants that its instructions refer to.
    in_data: BTreeSet<i64>,
}

impl Labels {
    fn text(&mut self, offset: u32) -> String {
        self.in_text.insert(offset);
        format!(".L{}_{offset:x}", self.function)
    }

    fn data(&self) -> String {
        format!(".Lconstants{}", self.function)
    }
}

impl Printer<'_, '_> {
    pub(super) fn function(
        &mut self,
        code: &Code,
        compiled: &CompiledFunction,
        disassembler: &mut dyn Disassembler,
    ) -> Result<()> {
        let (symbol, name) = (&self.module.symbols[compiled.symbol], self.names[compiled.symbol].clone());
        let (in_text, in_data) = Default::default();
        let mut labels = Labels { function: compiled.symbol.as_u32(), in_text, in_data };
        let handlers = compiled.exceptions.as_deref().filter(|table| !table.invokes.is_empty());
        let exceptions = handlers.map(|handlers| self.exception_table(compiled, handlers, &mut labels));
        let mut directives = self.directives(code, compiled);
        // The constants' labels depend on the instructions', and either may split an instruction.
        let (instructions, constants) = loop {
            let known = labels.in_text.len();
            let boundaries = labels.in_text.iter().chain(directives.keys()).copied().collect();
            let instructions = self.instructions(code, compiled, disassembler, &boundaries, &mut labels)?;
            let constants = self.constants(code, compiled, &mut labels)?;
            let is_start = |offset: &u32| instructions.contains_key(offset);
            if labels.in_text.len() == known
                || labels.in_text.range(..compiled.text.len() as u32).all(is_start)
            {
                break (instructions, constants);
            }
        };

        self.section(SectionKey::of_symbol(symbol), compiled.text_align.max(symbol.align))?;
        self.declare(compiled.symbol, Some("function"))?;
        self.label(&name)?;
        self.line(".cfi_startproc")?;
        if let Some(handlers) = handlers {
            let routine = self.indirection(handlers.personality);
            self.line(format_args!(".cfi_personality {INDIRECT:#x},{routine}"))?;
            self.line(format_args!(".cfi_lsda {RELATIVE:#x},.Lexceptions{}", labels.function))?;
        }
        let end = (compiled.text.len() as u32, format!(".size {name},.-{name}"));
        for (offset, text) in instructions.into_iter().chain([end]) {
            if labels.in_text.contains(&offset) {
                self.label(labels.text(offset))?;
            }
            directives.remove(&offset).into_iter().flatten().try_for_each(|line| self.line(line))?;
            self.line(text)?;
        }
        self.line(".cfi_endproc")?;

        let tables = [
            (SectionKind::ReadOnly, compiled.data_align, labels.data(), constants),
            (
                SectionKind::Exceptions,
                Align::ONE,
                format!(".Lexceptions{}", labels.function),
                exceptions.unwrap_or_default(),
            ),
        ];
        for (kind, align, label, lines) in tables.into_iter().filter(|table| !table.3.is_empty()) {
            self.section(SectionKey::new(kind, symbol.comdat), align)?;
            self.label(label)?;
            lines.iter().try_for_each(|line| self.line(line))?;
        }
        Ok(())
    }

    /// What stands before the instruction at each offset.
    fn directives(&self, code: &Code, compiled: &CompiledFunction) -> BTreeMap<u32, Vec<String>> {
        let labels = code.labels[compiled.labels]
            .iter()
            .map(|&(label, offset)| (offset, format!("{}:", self.names[label])));
        let frames =
            code.unwind[compiled.unwind].iter().map(|&(offset, step)| (offset, frame_directive(step)));
        let lines = code.lines[compiled.lines].iter().filter(|(_, at)| at.line != 0);
        let lines =
            lines.map(|&(offset, at)| (offset, format!(".loc {} {} {}", at.file + 1, at.line, at.column)));
        let mut directives = BTreeMap::<u32, Vec<String>>::new();
        labels
            .chain(frames)
            .chain(lines)
            .for_each(|(offset, line)| directives.entry(offset).or_default().push(line));
        directives
    }

    /// The text at each offset. No instruction crosses one of `boundaries`.
    fn instructions(
        &self,
        code: &Code,
        compiled: &CompiledFunction,
        disassembler: &mut dyn Disassembler,
        boundaries: &BTreeSet<u32>,
        labels: &mut Labels,
    ) -> Result<BTreeMap<u32, String>> {
        let text = &code.bytes[compiled.text];
        let mut relocs = code.relocs[compiled.text_relocs].to_vec();
        relocs.sort_by_key(|reloc| reloc.offset);
        let (mut lines, mut offset, mut relocs) = (BTreeMap::new(), 0, &relocs[..]);
        while (offset as usize) < text.len() {
            let end =
                boundaries.range(offset + 1..).next().map_or(text.len(), |&end| text.len().min(end as usize));
            let bytes = &text[offset as usize..end];
            let mut name = |target, addend, modifier: &str| {
                self.address(code, compiled, labels, target, addend, modifier)
            };
            let (size, line) = match relocs.first().filter(|reloc| reloc.offset == offset) {
                Some(reloc) => self.field(reloc, 0, &mut name)?,
                None => disassembler
                    .instruction(bytes, offset, relocs, &mut name)
                    .unwrap_or_else(|| (1, format!(".byte {:#x}", bytes[0]))),
            };
            lines.insert(offset, line);
            offset += size;
            relocs = &relocs[relocs.partition_point(|reloc| reloc.offset < offset)..];
        }
        Ok(lines)
    }

    fn constants(
        &self,
        code: &Code,
        compiled: &CompiledFunction,
        labels: &mut Labels,
    ) -> Result<Vec<String>> {
        let (data, mut lines, mut at) = (&code.bytes[compiled.data], Vec::new(), 0);
        let plain = |bytes: &[u8]| -> Vec<String> {
            let line =
                |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:#04x}")).collect::<Vec<_>>().join(",");
            bytes.chunks(16).map(|bytes| format!(".byte {}", line(bytes))).collect()
        };
        for reloc in &code.relocs[compiled.data_relocs] {
            lines.extend(plain(&data[at..reloc.offset as usize]));
            // A jump table's entry counts from the table's start, which is a place that the code refers to.
            let table = labels.in_data.range(..=i64::from(reloc.offset)).next_back().copied().unwrap_or(0);
            let mut name = |target, addend, modifier: &str| {
                self.address(code, compiled, labels, target, addend, modifier)
            };
            let (size, line) = self.field(reloc, i64::from(reloc.offset) - table, &mut name)?;
            lines.push(line);
            at = (reloc.offset + size) as usize;
        }
        lines.extend(plain(&data[at..]));
        Ok(lines)
    }

    /// The size and directive of a field that is no instruction's. A relative one counts from `back` bytes earlier.
    fn field(
        &self,
        reloc: &Reloc,
        back: i64,
        name: &mut tinsel_mir::code::AddressNamer,
    ) -> Result<(u32, String)> {
        let width = |kinds: [u32; 4]| kinds.iter().position(|&kind| kind == reloc.kind);
        let (width, value) = match (width(self.machine.absolute), width(self.machine.relative)) {
            (Some(width), _) => (width, name(reloc.target, reloc.addend, "")),
            (_, Some(width)) => (
                width,
                format!("{}-({})", name(reloc.target, reloc.addend - back, ""), with_offset(".", -back)),
            ),
            _ => {
                return Err(Error::unsupported(format_args!(
                    "relocation type {} outside an instruction",
                    reloc.kind
                )));
            }
        };
        Ok((1 << width, format!("{} {value}", FIELD_DIRECTIVES[width])))
    }

    fn address(
        &self,
        code: &Code,
        compiled: &CompiledFunction,
        labels: &mut Labels,
        target: RelocTarget,
        addend: i64,
        modifier: &str,
    ) -> String {
        let (name, addend) = match target {
            RelocTarget::Symbol(symbol) => (self.names[symbol].clone(), addend),
            RelocTarget::External(index) => {
                let name = code.externals[index as usize].as_bytes();
                (names::global(name).unwrap_or_else(|_| names::quoted(name).to_string()), addend)
            }
            RelocTarget::OwnText => {
                let inside = addend.clamp(0, compiled.text.len() as i64);
                (labels.text(inside as u32), addend - inside)
            }
            RelocTarget::OwnData => {
                labels.in_data.insert(addend);
                (labels.data(), addend)
            }
        };
        with_offset(&(name + modifier), addend)
    }

    fn exception_table(
        &mut self,
        compiled: &CompiledFunction,
        handlers: &ExceptionTable,
        labels: &mut Labels,
    ) -> Vec<String> {
        let actions = Actions::new(&handlers.landing_pads);
        let bytes = |bytes: &[u8]| format!(".ascii {}", names::quoted(bytes));
        let (omit, uleb128) = (dw::DW_EH_PE_omit.0, dw::DW_EH_PE_uleb128.0);
        let mut lines = vec![format!(".byte {omit:#x},{INDIRECT:#x}"), ".uleb128 4f-1f".to_owned()];
        lines.extend([format!("1: .byte {uleb128:#x}"), ".uleb128 3f-2f".to_owned(), "2:".to_owned()]);
        for [start, end, landing, action] in actions.call_sites(handlers, compiled.text.len() as u32) {
            let [entry, start, end, landing] = [0, start, end, landing].map(|offset| labels.text(offset));
            lines.push(format!(".uleb128 {start}-{entry},{end}-{start},{landing}-{entry},{action}"));
        }
        lines.push(format!("3: {}", bytes(&actions.records)));
        lines.extend(handlers.catch_types.iter().rev().map(|ty| match ty {
            Some(symbol) => format!(".long {}-.", self.indirection(*symbol)),
            None => ".long 0".to_owned(),
        }));
        lines.push(format!("4: {}", bytes(&actions.filters)));
        lines
    }
}

fn frame_directive(step: UnwindStep) -> String {
    match step {
        UnwindStep::Cfa { register, offset } => format!(".cfi_def_cfa {register},{offset}"),
        UnwindStep::CfaOffset(offset) => format!(".cfi_def_cfa_offset {offset}"),
        UnwindStep::Saved { register, offset } => format!(".cfi_offset {register},{offset}"),
        UnwindStep::Restored(register) => format!(".cfi_restore {register}"),
        UnwindStep::Remember => ".cfi_remember_state".to_owned(),
        UnwindStep::Recall => ".cfi_restore_state".to_owned(),
    }
}
