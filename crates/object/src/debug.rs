//! DWARF line tables and function names.

use cranelift_entity::EntityRef;
use gimli::write::{
    Address, AttributeValue, DwarfUnit, EndianVec, FileId, LineProgram, LineString, Range, RangeList,
    RelocateWriter, RelocationTarget, Sections,
};
use gimli::{Encoding, Format, LineEncoding, LittleEndian, constants as dw};
use tinsel_mir::{Align, Error, Result};

use crate::image::PlacedFunction;
use crate::section::Table;
use crate::{Image, Relocation, SectionId, SectionKey, SectionKind, Target};

const ENCODING: Encoding = Encoding { format: Format::Dwarf32, version: 4, address_size: 8 };

#[derive(Clone)]
struct DebugSection {
    bytes: EndianVec<LittleEndian>,
    relocations: Vec<gimli::write::Relocation>,
}

impl RelocateWriter for DebugSection {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: gimli::write::Relocation) {
        self.relocations.push(relocation);
    }
}

impl Image<'_> {
    /// Adds line tables and function names for the functions that have source locations. Call it once.
    pub fn add_debug_info(&mut self) -> Result<()> {
        if self.functions.iter().all(|function| function.compiled.lines.is_empty()) {
            return Ok(());
        }
        let mut sections =
            Sections::new(DebugSection { bytes: EndianVec::new(LittleEndian), relocations: Vec::new() });
        self.describe().write(&mut sections).map_err(Error::internal)?;
        sections.for_each_mut(|id, written| {
            if written.bytes.slice().is_empty() {
                return Ok(());
            }
            let relocations = written.relocations.iter().map(|relocation| Relocation {
                offset: relocation.offset as u64,
                kind: self.machine.absolute[relocation.size.ilog2() as usize],
                target: Target::Section(match relocation.target {
                    RelocationTarget::Symbol(section) => SectionId::new(section),
                    RelocationTarget::Section(id) => self.debug_section(id),
                }),
                addend: relocation.addend,
            });
            let table = Table { relocations: relocations.collect(), bytes: written.bytes.take() };
            let section = self.debug_section(id);
            self.sections[section].append_table(table, Align::ONE);
            Ok(())
        })
    }

    fn debug_section(&mut self, id: gimli::SectionId) -> SectionId {
        let custom_name = Some(id.name().as_bytes().into());
        self.section(SectionKey { custom_name, ..SectionKey::new(SectionKind::Unloaded, None) })
    }

    fn describe(&self) -> DwarfUnit {
        let mut dwarf = DwarfUnit::new(ENCODING);
        let (unit, root) = (dwarf.unit.root(), string(self.module.source_name.as_bytes()));
        let (directory, file) = (LineString::String(b".".into()), LineString::String(root.clone()));
        let mut program = LineProgram::new(ENCODING, LineEncoding::default(), directory, None, file, None);
        let mut files: Vec<Option<FileId>> = vec![None; self.module.source_files.len()];
        let mut file_id = |program: &mut LineProgram, file: u32| {
            let name = || LineString::String(string(self.module.source_files[file as usize].as_bytes()));
            let known = files.get_mut(file as usize)?;
            Some(*known.get_or_insert_with(|| program.add_file(name(), program.default_directory(), None)))
        };

        let (mut ranges, mut is_mangled) = (Vec::new(), false);
        for &PlacedFunction { code, compiled, text, .. } in &self.functions {
            let lines = &code.lines[compiled.lines];
            let Some(&(_, first)) = lines.iter().find(|(_, at)| at.line != 0) else { continue };
            let begin = Address::Symbol { symbol: text.section.index(), addend: text.offset as i64 };
            let length = compiled.text.len() as u64;
            program.begin_sequence(Some(begin));
            let prologue = (lines[0].0 != 0).then_some((0, first));
            for (offset, at) in prologue.into_iter().chain(lines.iter().copied()) {
                let file = file_id(&mut program, if at.line == 0 { first.file } else { at.file });
                let row = program.row();
                (row.address_offset, row.line, row.column) =
                    (offset.into(), at.line.into(), at.column.into());
                row.file = file.unwrap_or(row.file);
                program.generate_row();
            }
            program.end_sequence(length);
            ranges.push(Range::StartLength { begin, length: length.max(1) });

            let symbol = &self.module.symbols[compiled.symbol];
            let entry = dwarf.unit.add(unit, dw::DW_TAG_subprogram);
            let entry = dwarf.unit.get_mut(entry);
            let is_this_mangled = symbol.name.starts_with(b"_Z") || symbol.name.starts_with(b"_R");
            is_mangled |= is_this_mangled;
            let name = if is_this_mangled { dw::DW_AT_linkage_name } else { dw::DW_AT_name };
            entry.set(name, AttributeValue::String(string(&symbol.name)));
            entry.set(dw::DW_AT_external, AttributeValue::Flag(!symbol.linkage.is_local()));
            entry.set(dw::DW_AT_decl_file, AttributeValue::FileIndex(file_id(&mut program, first.file)));
            entry.set(dw::DW_AT_decl_line, AttributeValue::Udata(first.line.into()));
            entry.set(dw::DW_AT_low_pc, AttributeValue::Address(begin));
            entry.set(dw::DW_AT_high_pc, AttributeValue::Udata(length));
        }

        dwarf.unit.line_program = program;
        let ranges = dwarf.unit.ranges.add(RangeList(ranges));
        let entry = dwarf.unit.get_mut(unit);
        // Debuggers demangle names only in a language that mangles them.
        let language = if is_mangled { dw::DW_LANG_C_plus_plus } else { dw::DW_LANG_C99 };
        entry.set(
            dw::DW_AT_producer,
            AttributeValue::String(concat!("Tinsel ", env!("CARGO_PKG_VERSION")).into()),
        );
        entry.set(dw::DW_AT_language, AttributeValue::Language(language));
        entry.set(dw::DW_AT_name, AttributeValue::String(root));
        entry.set(dw::DW_AT_low_pc, AttributeValue::Address(Address::Constant(0)));
        entry.set(dw::DW_AT_ranges, AttributeValue::RangeListRef(ranges));
        dwarf
    }
}

/// `name` as DWARF can hold it: without a zero byte, and not empty.
fn string(name: &[u8]) -> Vec<u8> {
    if name.is_empty() {
        return b"<unnamed>".into();
    }
    name.iter().map(|&byte| if byte == 0 { b'?' } else { byte }).collect()
}
