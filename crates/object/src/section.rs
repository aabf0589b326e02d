//! Sections, and which one each symbol belongs in.

use std::borrow::Cow;

use tinsel_mir::{Align, ComdatId, Data, Initializer, Module, Symbol, SymbolData, SymbolFlags, SymbolKind};

/// An index into [`Image::sections`](crate::Image::sections).
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct SectionId(u32);
cranelift_entity::entity_impl!(SectionId, "section");

/// What a section holds, which decides its ELF type and flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SectionKind {
    /// Instructions.
    Code,
    /// Constants.
    ReadOnly,
    /// C strings, which the linker may merge.
    Strings,
    /// Constants that hold addresses, and so are written at load time.
    RelocatedReadOnly,
    /// Variables.
    Data,
    /// Variables that start as zero, and take no room in the file.
    Zeroed,
    /// Thread-local variables.
    ThreadData,
    /// Thread-local variables that start as zero.
    ThreadZeroed,
    /// Addresses of functions that run before all constructors.
    EarlyConstructors,
    /// Addresses of constructors.
    Constructors,
    /// Addresses of destructors, which run from last to first.
    Destructors,
    /// ELF notes.
    Note,
    /// Call frame information.
    Unwind,
    /// The tables that personality routines read.
    Exceptions,
    /// What is never loaded, such as debug information.
    Unloaded,
}

impl SectionKind {
    pub(crate) const COUNT: usize = SectionKind::Unloaded as usize + 1;

    /// The name of the section that holds such contents unless a symbol asks for another.
    const fn default_name(self) -> &'static str {
        match self {
            SectionKind::Code => ".text",
            SectionKind::ReadOnly => ".rodata",
            SectionKind::Strings => ".rodata.str1.1",
            SectionKind::RelocatedReadOnly => ".data.rel.ro",
            SectionKind::Data => ".data",
            SectionKind::Zeroed => ".bss",
            SectionKind::ThreadData => ".tdata",
            SectionKind::ThreadZeroed => ".tbss",
            SectionKind::EarlyConstructors => ".preinit_array",
            SectionKind::Constructors => ".init_array",
            SectionKind::Destructors => ".fini_array",
            SectionKind::Note => ".note",
            SectionKind::Unwind => ".eh_frame",
            SectionKind::Exceptions => ".gcc_except_table",
            SectionKind::Unloaded => ".comment",
        }
    }

    /// Whether every byte is zero, and none is stored.
    pub fn is_zeroed(self) -> bool {
        matches!(self, SectionKind::Zeroed | SectionKind::ThreadZeroed)
    }

    /// Whether each thread has a copy.
    pub fn is_thread_local(self) -> bool {
        matches!(self, SectionKind::ThreadData | SectionKind::ThreadZeroed)
    }

    /// The kind that linkers take a section called `name` for.
    fn implied_by(name: &[u8]) -> Option<SectionKind> {
        use SectionKind::*;
        let kinds = [
            Code,
            Data,
            Zeroed,
            ThreadData,
            ThreadZeroed,
            EarlyConstructors,
            Constructors,
            Destructors,
            Note,
        ];
        kinds
            .into_iter()
            .find(|kind| matches!(name.strip_prefix(kind.default_name().as_bytes()), Some([] | [b'.', ..])))
    }
}

/// Everything that tells one section from another.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SectionKey<'a> {
    /// What it holds.
    pub kind: SectionKind,
    /// A name in place of the kind's default.
    pub custom_name: Option<Cow<'a, [u8]>>,
    /// The group that it belongs to.
    pub comdat: Option<ComdatId>,
    /// Whether the linker keeps it even if nothing refers to it.
    pub is_retained: bool,
}

impl<'a> SectionKey<'a> {
    /// The default section of `kind`, in the group `comdat`.
    pub(crate) fn new(kind: SectionKind, comdat: Option<ComdatId>) -> SectionKey<'a> {
        SectionKey { kind, custom_name: None, comdat, is_retained: false }
    }

    /// The section of a function or of defined data.
    pub(crate) fn of_symbol(symbol: &'a SymbolData) -> SectionKey<'a> {
        let kind = match &symbol.kind {
            SymbolKind::Data { bytes, contents: Some(contents) } => data_kind(symbol, *bytes, contents),
            _ => SectionKind::Code,
        };
        SectionKey {
            kind,
            custom_name: symbol.section.as_deref().map(Cow::Borrowed),
            comdat: symbol.comdat,
            is_retained: symbol.flags.contains(SymbolFlags::RETAINED),
        }
    }

    /// Each constructor and destructor that this module is to register, with the section for its address.
    pub(crate) fn of_initializers(module: &Module) -> impl Iterator<Item = (SectionKey<'a>, Symbol)> {
        let of_kind = |kind| move |entry| (kind, entry);
        let constructors = module.constructors.iter().map(of_kind(SectionKind::Constructors));
        let entries = constructors.chain(module.destructors.iter().map(of_kind(SectionKind::Destructors)));
        entries.filter_map(|(kind, &Initializer { function, priority, associated })| {
            let associated = associated.map(|symbol| &module.symbols[symbol]);
            let mut key = SectionKey::new(kind, associated.and_then(|symbol| symbol.comdat));
            if priority < u16::MAX.into() {
                key.custom_name = Some(format!("{}.{priority:05}", kind.default_name()).into_bytes().into());
            }
            associated.is_none_or(SymbolData::is_defined).then_some((key, function))
        })
    }

    /// The section for a word that holds the address of `symbol`. It must be dropped if a local symbol is.
    pub(crate) fn of_indirection(symbol: &SymbolData) -> SectionKey<'a> {
        SectionKey::new(SectionKind::RelocatedReadOnly, symbol.comdat.filter(|_| symbol.linkage.is_local()))
    }

    /// The name in an object, in parts. A group's code is named after the group, since disassemblers match
    /// symbols to sections by name.
    pub(crate) fn full_name<'s>(&'s self, module: &'s Module) -> [&'s [u8]; 3] {
        match self.comdat.filter(|_| self.kind == SectionKind::Code && self.custom_name.is_none()) {
            Some(comdat) => [self.name(), b".", &module.comdats[comdat].name],
            None => [self.name(), b"", b""],
        }
    }

    /// The section's name.
    pub fn name(&self) -> &[u8] {
        self.custom_name.as_deref().unwrap_or(self.kind.default_name().as_bytes())
    }
}

fn data_kind(symbol: &SymbolData, size: u64, contents: &Data) -> SectionKind {
    let is_constant = symbol.flags.contains(SymbolFlags::CONSTANT)
        && !symbol.flags.contains(SymbolFlags::EXTERNALLY_INITIALIZED);
    // The linker settles a difference, so only a whole address needs writing at load time.
    let is_read_only = is_constant && contents.relocs.iter().all(|reloc| reloc.minus.is_some());
    let is_thread_local = symbol.tls.is_some();
    match &symbol.section {
        Some(name) => match SectionKind::implied_by(name) {
            Some(kind) if kind.is_thread_local() == is_thread_local => kind,
            _ if is_thread_local => SectionKind::ThreadData,
            _ if is_read_only => SectionKind::ReadOnly,
            _ => SectionKind::Data,
        },
        None if is_thread_local && contents.is_zero() => SectionKind::ThreadZeroed,
        None if is_thread_local => SectionKind::ThreadData,
        None if is_read_only && is_mergeable_string(symbol, size, contents) => SectionKind::Strings,
        None if is_read_only => SectionKind::ReadOnly,
        None if is_constant => SectionKind::RelocatedReadOnly,
        None if contents.is_zero() => SectionKind::Zeroed,
        None => SectionKind::Data,
    }
}

fn is_mergeable_string(symbol: &SymbolData, size: u64, contents: &Data) -> bool {
    let is_plain = symbol.linkage.is_local() && symbol.comdat.is_none() && symbol.align == Align::ONE;
    let ([chunk], []) = (&contents.chunks[..], &contents.relocs[..]) else { return false };
    let text = chunk.bytes.strip_suffix(&[0]).unwrap_or(&chunk.bytes);
    let is_one_string = chunk.offset == 0 && text.len() as u64 + 1 == size && !text.contains(&0);
    is_plain && symbol.flags.contains(SymbolFlags::UNNAMED_ADDRESS) && is_one_string
}

/// What a [`Relocation`] addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    /// A symbol of the module.
    Symbol(Symbol),
    /// An index into [`Image::externals`](crate::Image::externals).
    External(u32),
    /// The start of a section.
    Section(SectionId),
}

/// A field of a section that holds an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    /// Where the field starts.
    pub offset: u64,
    /// The machine's ELF relocation type.
    pub kind: u32,
    /// What it addresses.
    pub target: Target,
    /// The ELF addend.
    pub addend: i64,
}

/// A section of an [`Image`](crate::Image).
#[derive(Debug)]
pub struct Section<'a> {
    /// Its kind, name and group.
    pub key: SectionKey<'a>,
    /// Its size in memory.
    pub size: u64,
    /// The alignment of its start.
    pub align: Align,
    /// Its contents, by rising offset. Gaps are zero.
    pub(crate) pieces: Vec<Piece<'a>>,
    /// The relocations that are not in a function's own lists.
    pub(crate) relocations: Vec<Relocation>,
    /// The functions whose instructions or constants are here and have relocations.
    pub(crate) relocated_functions: Vec<u32>,
    pub(crate) relocation_count: usize,
}

#[derive(Debug)]
pub(crate) struct Piece<'a> {
    pub(crate) offset: u64,
    pub(crate) bytes: Cow<'a, [u8]>,
    /// Whether the gap before it takes the machine's padding.
    pub(crate) is_code: bool,
}

impl<'a> Section<'a> {
    pub(crate) fn new(key: SectionKey<'a>) -> Section<'a> {
        let (pieces, relocations, relocated_functions) = Default::default();
        Section {
            key,
            size: 0,
            align: Align::ONE,
            pieces,
            relocations,
            relocated_functions,
            relocation_count: 0,
        }
    }

    /// Makes room at the end, and gives its offset.
    pub(crate) fn reserve(&mut self, size: u64, align: Align) -> u64 {
        let offset = align.round_up(self.size);
        self.size = offset.saturating_add(size);
        self.align = self.align.max(align);
        offset
    }

    /// Adds `bytes` at the end, and gives their offset.
    pub(crate) fn append(&mut self, bytes: impl Into<Cow<'a, [u8]>>, align: Align) -> u64 {
        let bytes = bytes.into();
        let offset = self.reserve(bytes.len() as u64, align);
        self.pieces.push(Piece { offset, bytes, is_code: self.key.kind == SectionKind::Code });
        offset
    }

    pub(crate) fn relocate(&mut self, relocation: Relocation) {
        self.relocations.push(relocation);
        self.relocation_count += 1;
    }

    /// Adds a generated table at the end, and gives its offset.
    pub(crate) fn append_table(&mut self, table: Table, align: Align) -> u64 {
        let start = self.append(table.bytes, align);
        let mut relocations = table.relocations;
        relocations.iter_mut().for_each(|relocation| relocation.offset += start);
        self.relocation_count += relocations.len();
        if self.relocations.is_empty() {
            self.relocations = relocations;
        } else {
            self.relocations.append(&mut relocations);
        }
        start
    }
}

/// Generated contents, before they have a place.
#[derive(Debug, Default)]
pub(crate) struct Table {
    pub(crate) bytes: Vec<u8>,
    pub(crate) relocations: Vec<Relocation>,
}

impl Table {
    pub(crate) fn unsigned(&mut self, number: impl Into<u64>) {
        self.bytes.extend_from_slice(gimli::leb128::write::Leb128::unsigned(number.into()).bytes());
    }

    pub(crate) fn signed(&mut self, number: impl Into<i64>) {
        self.bytes.extend_from_slice(gimli::leb128::write::Leb128::signed(number.into()).bytes());
    }

    pub(crate) fn word(&mut self, number: u32) {
        self.bytes.extend_from_slice(&number.to_le_bytes());
    }

    /// Adds a four-byte field that the relocation `kind` fills with the address of `place`.
    pub(crate) fn address(&mut self, kind: u32, place: crate::Place) {
        let (target, addend) = (Target::Section(place.section), place.offset as i64);
        self.relocations.push(Relocation { offset: self.bytes.len() as u64, kind, target, addend });
        self.word(0);
    }
}
