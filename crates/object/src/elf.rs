//! Writes an [`Image`] as an ELF object, in one pass from its first byte to its last.

use std::io::{self, BufWriter, Write};

use cranelift_entity::SecondaryMap;
use object::LittleEndian;
use object::elf;
use object::write::WritableBuffer;
use object::write::elf::{Encoder, FileHeader, FileHeaderLayout, Rel, SectionHeader};
use tinsel_mir::{ComdatId, Error, ErrorKind, Result};

use crate::symbol_table::{Entry, SymbolTable, refuse_zero_byte};
use crate::{Image, Section, SectionId, SectionKind};

/// Large enough that system calls are few, and small enough to stay in the cache and cost few page faults.
const BUFFER_BYTES: u64 = 32 << 10;

/// What follows one section header.
#[derive(Clone, Copy)]
enum Part {
    Group(ComdatId),
    Contents(SectionId),
    Relocations(SectionId),
    /// Its presence tells the linker that the stack need not be executable.
    StackNote,
    Symbols,
    /// The section numbers that are too large for their symbols' own fields.
    WideSectionNumbers,
    SymbolNames,
    SectionNames,
}

impl Image<'_> {
    /// Writes the image as a relocatable object. It buffers, so `out` need not.
    pub fn write_elf(&self, out: &mut dyn Write) -> Result<()> {
        self.write_loaded_elf(out, &|_| 0)
    }

    /// [`write_elf`](Self::write_elf) with the address that each section was loaded at, for a debugger.
    pub fn write_loaded_elf(&self, out: &mut dyn Write, address: &dyn Fn(SectionId) -> u64) -> Result<()> {
        let plan = Plan::new(self, address)?;
        let capacity = BUFFER_BYTES.min(plan.file_size) as usize;
        let mut output = Output { writer: BufWriter::with_capacity(capacity, out), offset: 0, error: None };
        plan.write(&mut output)?;
        let result = output.error.take().map_or_else(|| output.writer.flush(), Err);
        result.map_err(|error| Error::new(ErrorKind::System, error))
    }
}

/// Every header, with the offset of what it describes.
struct Plan<'i, 'a> {
    image: &'i Image<'a>,
    encoder: Encoder<LittleEndian>,
    symbols: SymbolTable<'i, 'a>,
    /// All but the null header, which is number 0.
    headers: Vec<(Part, SectionHeader)>,
    header_of: SecondaryMap<SectionId, u32>,
    /// Each group's header, then those of its members.
    groups: SecondaryMap<ComdatId, Vec<u32>>,
    section_names: Vec<u8>,
    file_size: u64,
}

impl<'i, 'a> Plan<'i, 'a> {
    fn new(image: &'i Image<'a>, address: &dyn Fn(SectionId) -> u64) -> Result<Self> {
        let (mut parts, mut header_of) = (Vec::new(), SecondaryMap::new());
        let mut groups = SecondaryMap::<ComdatId, Vec<u32>>::new();
        let mut add = |part| {
            parts.push(part);
            parts.len() as u32
        };
        for (id, section) in &image.sections {
            // A group's header must come before its members'.
            if let Some(comdat) = section.key.comdat.filter(|&comdat| groups[comdat].is_empty()) {
                groups[comdat].push(add(Part::Group(comdat)));
            }
            header_of[id] = add(Part::Contents(id));
            let relocations = (section.relocation_count > 0).then(|| add(Part::Relocations(id)));
            if let Some(comdat) = section.key.comdat {
                groups[comdat].extend([header_of[id]].into_iter().chain(relocations));
            }
        }
        add(Part::StackNote);
        let symbols_header = add(Part::Symbols);
        add(Part::SymbolNames);
        if symbols_header > elf::SHN_LORESERVE.into() {
            add(Part::WideSectionNumbers);
        }
        add(Part::SectionNames);

        let used_groups = groups.iter().filter(|(_, members)| !members.is_empty()).map(|(comdat, _)| comdat);
        let symbols = SymbolTable::new(image, used_groups)?;
        let encoder = Encoder::new(LittleEndian, true, elf::Machine(image.machine.machine));
        let (headers, section_names) = (Vec::with_capacity(parts.len()), vec![0]);
        let mut plan =
            Plan { image, encoder, symbols, headers, header_of, groups, section_names, file_size: 0 };
        plan.file_size =
            encoder.file_header_size() + (parts.len() as u64 + 1) * encoder.section_header_size();
        let mut default_names = [None; SectionKind::COUNT];
        for part in parts {
            let sh_name = plan.add_name(part, &mut default_names)?;
            let mut header = SectionHeader { sh_name, ..plan.header(part, symbols_header, address) };
            header.sh_offset = plan.file_size.next_multiple_of(header.sh_addralign.clamp(1, 16));
            if header.sh_type != elf::SHT_NOBITS {
                plan.file_size = header.sh_offset + header.sh_size;
            }
            plan.headers.push((part, header));
        }
        Ok(plan)
    }

    /// A section's name is the tail of its relocations' name, and groups share the default names.
    fn add_name(&mut self, part: Part, default_names: &mut [Option<u32>; SectionKind::COUNT]) -> Result<u32> {
        const RELA: &[u8] = b".rela";
        let mut add = |prefix: &[u8], name: &[&[u8]]| {
            let offset = self.section_names.len() + prefix.len();
            self.section_names.extend_from_slice(prefix);
            name.iter().for_each(|part| self.section_names.extend_from_slice(part));
            self.section_names.push(0);
            offset as u32
        };
        Ok(match part {
            Part::Contents(id) => {
                let key = &self.image.sections[id].key;
                let name = key.full_name(self.image.module);
                refuse_zero_byte(name[0])?;
                let known = &mut default_names[key.kind as usize];
                if key.custom_name.is_some() || !name[1].is_empty() {
                    add(RELA, &name)
                } else {
                    *known.get_or_insert_with(|| add(RELA, &name))
                }
            }
            Part::Relocations(id) => {
                self.headers[self.header_of[id] as usize - 1].1.sh_name - RELA.len() as u32
            }
            Part::Group(_) => add(b"", &[b".group"]),
            Part::StackNote => add(b"", &[b".note.GNU-stack"]),
            Part::Symbols => add(b"", &[b".symtab"]),
            Part::WideSectionNumbers => add(b"", &[b".symtab_shndx"]),
            Part::SymbolNames => add(b"", &[b".strtab"]),
            Part::SectionNames => add(b"", &[b".shstrtab"]),
        })
    }

    fn header(&self, part: Part, symbols_header: u32, address: &dyn Fn(SectionId) -> u64) -> SectionHeader {
        let (encoder, symbols) = (self.encoder, &self.symbols);
        let table = |header: SectionHeader, entries: usize| SectionHeader {
            sh_size: header.sh_entsize.max(1) * entries as u64,
            ..header
        };
        match part {
            Part::Group(comdat) => SectionHeader {
                sh_link: symbols_header,
                sh_info: symbols.of_signature[comdat],
                ..table(encoder.comdat_section_header(), self.groups[comdat].len())
            },
            Part::Contents(id) => {
                SectionHeader { sh_addr: address(id), ..contents_header(&self.image.sections[id]) }
            }
            Part::Relocations(id) => {
                let section = &self.image.sections[id];
                let header = table(encoder.relocation_section_header(true), section.relocation_count);
                let sh_flags = header.sh_flags | flag_if(section.key.comdat.is_some(), elf::SHF_GROUP);
                SectionHeader { sh_flags, sh_link: symbols_header, sh_info: self.header_of[id], ..header }
            }
            Part::StackNote => {
                SectionHeader { sh_type: elf::SHT_PROGBITS, sh_addralign: 1, ..Default::default() }
            }
            Part::Symbols => table(
                encoder.symtab_section_header(symbols_header + 1, symbols.first_global),
                symbols.entries.len(),
            ),
            Part::WideSectionNumbers => {
                table(encoder.symtab_shndx_section_header(symbols_header), symbols.entries.len())
            }
            Part::SymbolNames => table(encoder.strtab_section_header(), symbols.name_bytes),
            Part::SectionNames => table(encoder.strtab_section_header(), self.section_names.len()),
        }
    }

    fn write(&self, out: &mut Output) -> Result<()> {
        let (image, encoder) = (self.image, self.encoder);
        let uses_extensions = image.sections.values().any(|section| section.key.is_retained)
            || self
                .symbols
                .entries
                .iter()
                .any(|entry| matches!(entry, Entry::Symbol(symbol) if image.is_ifunc(*symbol)));
        let header = FileHeader {
            os_abi: if uses_extensions { elf::ELFOSABI_GNU } else { elf::ELFOSABI_NONE },
            e_type: elf::ET_REL,
            e_machine: elf::Machine(image.machine.machine),
            e_flags: elf::FileFlags(image.machine.flags),
            ..FileHeader::default()
        };
        let layout = FileHeaderLayout {
            e_shoff: encoder.file_header_size(),
            section_num: self.headers.len() as u32 + 1,
            shstrtab_index: self.headers.len() as u32,
            ..FileHeaderLayout::default()
        };
        encoder.file_header(out, &header, &layout).map_err(Error::internal)?;
        encoder.null_section_header(out, &layout);
        self.headers.iter().for_each(|(_, header)| encoder.section_header(out, header));
        for (part, header) in self.headers.iter().filter(|(_, header)| header.sh_type != elf::SHT_NOBITS) {
            out.skip_to(header.sh_offset);
            self.write_part(out, *part, header.sh_offset);
            out.skip_to(header.sh_offset + header.sh_size);
        }
        Ok(())
    }

    fn write_part(&self, out: &mut Output, part: Part, start: u64) {
        let (image, symbols) = (self.image, &self.symbols);
        let describe =
            |&entry| symbols.describe(entry, |id| self.header_of[id], |comdat| self.groups[comdat][0]);
        match part {
            Part::Group(comdat) => {
                let flags = if image.module.comdats[comdat].deduplicate { elf::GRP_COMDAT.0 } else { 0 };
                [flags]
                    .iter()
                    .chain(&self.groups[comdat][1..])
                    .for_each(|word| out.write_bytes(&word.to_le_bytes()));
            }
            Part::Contents(id) => image.for_each_run(id, |offset, bytes| {
                out.skip_to(start + offset);
                out.write_bytes(bytes);
            }),
            Part::Relocations(id) => image.for_each_relocation(id, |relocation| {
                let (r_sym, r_addend) = symbols.resolve(relocation);
                let r_type = elf::RelocationType(relocation.kind);
                self.encoder.relocation(
                    out,
                    true,
                    &Rel { r_offset: relocation.offset, r_sym, r_type, r_addend },
                );
            }),
            Part::StackNote => {}
            Part::Symbols => {
                let mut st_name = 0;
                for entry in &symbols.entries {
                    let [prefix, name] = symbols.name(*entry).map(|part| part.len() as u32);
                    let own = if prefix + name == 0 { 0 } else { st_name };
                    self.encoder.symbol(out, &object::write::elf::Sym { st_name: own, ..describe(entry) });
                    st_name += prefix + name + 1;
                }
            }
            Part::WideSectionNumbers => {
                for section in symbols.entries.iter().map(|entry| describe(entry).section) {
                    let wide = section.filter(|&number| number >= elf::SHN_LORESERVE.into());
                    out.write_bytes(&wide.unwrap_or(0).to_le_bytes());
                }
            }
            Part::SymbolNames => {
                for [prefix, name] in symbols.entries.iter().map(|&entry| symbols.name(entry)) {
                    [prefix, name, &[0]].into_iter().for_each(|bytes| out.write_bytes(bytes));
                }
            }
            Part::SectionNames => out.write_bytes(&self.section_names),
        }
    }
}

fn flag_if(condition: bool, flag: elf::SectionFlags) -> elf::SectionFlags {
    if condition { flag } else { elf::SectionFlags(0) }
}

pub(crate) fn contents_header(section: &Section) -> SectionHeader {
    use elf::{SHF_ALLOC, SHF_TLS, SHT_NOBITS, SHT_PROGBITS};
    let writable = SHF_ALLOC | elf::SHF_WRITE;
    let (sh_type, flags, sh_entsize) = match section.key.kind {
        SectionKind::Code => (SHT_PROGBITS, SHF_ALLOC | elf::SHF_EXECINSTR, 0),
        SectionKind::ReadOnly | SectionKind::Unwind | SectionKind::Exceptions => (SHT_PROGBITS, SHF_ALLOC, 0),
        SectionKind::Strings => (SHT_PROGBITS, SHF_ALLOC | elf::SHF_MERGE | elf::SHF_STRINGS, 1),
        SectionKind::RelocatedReadOnly | SectionKind::Data => (SHT_PROGBITS, writable, 0),
        SectionKind::Zeroed => (SHT_NOBITS, writable, 0),
        SectionKind::ThreadData => (SHT_PROGBITS, writable | SHF_TLS, 0),
        SectionKind::ThreadZeroed => (SHT_NOBITS, writable | SHF_TLS, 0),
        SectionKind::EarlyConstructors => (elf::SHT_PREINIT_ARRAY, writable, 8),
        SectionKind::Constructors => (elf::SHT_INIT_ARRAY, writable, 8),
        SectionKind::Destructors => (elf::SHT_FINI_ARRAY, writable, 8),
        SectionKind::Note => (elf::SHT_NOTE, SHF_ALLOC, 0),
        SectionKind::Unloaded => (SHT_PROGBITS, elf::SectionFlags(0), 0),
    };
    let sh_flags = flags
        | flag_if(section.key.comdat.is_some(), elf::SHF_GROUP)
        | flag_if(section.key.is_retained, elf::SHF_GNU_RETAIN);
    let (sh_size, sh_addralign) = (section.size, section.align.bytes());
    SectionHeader { sh_type, sh_flags, sh_size, sh_addralign, sh_entsize, ..SectionHeader::default() }
}

/// A writer that counts its bytes, and keeps its first error for the end.
struct Output<'w> {
    writer: BufWriter<&'w mut dyn Write>,
    offset: u64,
    error: Option<io::Error>,
}

impl Output<'_> {
    #[inline]
    fn skip_to(&mut self, offset: u64) {
        self.write_zeros(offset - self.offset);
    }
}

impl WritableBuffer for Output<'_> {
    fn reserve(&mut self, _: u64) -> Result<(), ()> {
        Ok(())
    }

    #[inline]
    fn write_bytes(&mut self, bytes: &[u8]) {
        self.offset += bytes.len() as u64;
        if self.error.is_none()
            && let Err(error) = self.writer.write_all(bytes)
        {
            self.error = Some(error);
        }
    }
}
