//! The place of every function and datum.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;
use tinsel_mir::code::{Code, CompiledFunction, ElfMachine, RelocTarget};
use tinsel_mir::{Align, Error, Linkage, Module, Result, Symbol, SymbolKind};

use crate::{Relocation, Section, SectionId, SectionKey, SectionKind, Target};

/// The most bytes that one section stores, which is also the reach of a 32-bit relative address.
pub(crate) const MAX_STORED_BYTES: u64 = i32::MAX as u64;
/// The most bytes in a section of zeros: a process has no more addresses.
const MAX_ZEROED_BYTES: u64 = 1 << 47;

/// A position in an [`Image`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// The section.
    pub section: SectionId,
    /// The distance from its start.
    pub offset: u64,
}

impl Place {
    pub(crate) fn plus(self, bytes: impl Into<i64>) -> Place {
        Place { offset: self.offset.wrapping_add_signed(bytes.into()), ..self }
    }
}

/// A symbol's place and size.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Definition {
    pub(crate) place: Place,
    pub(crate) size: u64,
}

/// A compiled function and where its parts are.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PlacedFunction<'a> {
    pub(crate) code: &'a Code,
    pub(crate) compiled: &'a CompiledFunction,
    pub(crate) text: Place,
    data: Place,
    /// Where the targets of its batch's externals start in [`Image::external_targets`].
    first_external: u32,
}

/// A module's code and data, laid out in sections but not yet at any address.
#[derive(Debug)]
pub struct Image<'a> {
    pub(crate) module: &'a Module,
    pub(crate) machine: &'a ElfMachine,
    pub(crate) sections: PrimaryMap<SectionId, Section<'a>>,
    /// The sections with a default name and no group, which most symbols want.
    plain_sections: [Option<SectionId>; SectionKind::COUNT],
    other_sections: FxHashMap<SectionKey<'a>, SectionId>,
    pub(crate) definitions: SecondaryMap<Symbol, Option<Definition>>,
    pub(crate) functions: Vec<PlacedFunction<'a>>,
    externals: Vec<&'a str>,
    /// What each entry of each batch's `externals` resolves to.
    external_targets: Vec<Target>,
    /// The words that hold the addresses of personality routines and exception types.
    pub(crate) indirections: FxHashMap<Symbol, Place>,
}

impl<'a> Image<'a> {
    /// Lays out `module`, whose function bodies are in `batches`. How they are split into batches makes no
    /// difference. The module must pass [`verify_module`](tinsel_mir::verify_module).
    pub fn new(module: &'a Module, batches: &'a [Code], machine: &'a ElfMachine) -> Result<Image<'a>> {
        if !module.assembly.trim().is_empty() {
            return Err(Error::unsupported("assembly outside a function"));
        }
        let mut image = Image {
            module,
            machine,
            sections: PrimaryMap::with_capacity(4),
            plain_sections: [None; SectionKind::COUNT],
            other_sections: FxHashMap::default(),
            definitions: SecondaryMap::new(),
            functions: Vec::with_capacity(batches.iter().map(|code| code.functions.len()).sum()),
            externals: Vec::new(),
            external_targets: Vec::new(),
            indirections: FxHashMap::default(),
        };
        image.definitions.resize(module.symbols.len());
        image.place_functions(batches)?;
        image.resolve_externals(batches);
        let patched = image.place_data()?;
        image.place_derived_symbols()?;
        image.relocate_data(&patched)?;
        image.add_unwind_tables();
        image.check_sizes()?;
        Ok(image)
    }

    /// The sections.
    pub fn sections(&self) -> &PrimaryMap<SectionId, Section<'a>> {
        &self.sections
    }

    /// Where `symbol` is, unless it is undefined or common. An ifunc is where its resolver is.
    pub fn place(&self, symbol: Symbol) -> Option<Place> {
        self.definitions[symbol].map(|definition| definition.place)
    }

    /// The run-time library symbols that the code uses and the module does not declare.
    pub fn externals(&self) -> &[&'a str] {
        &self.externals
    }

    /// Each function's symbol, place and size.
    pub fn functions(&self) -> impl Iterator<Item = (Symbol, Place, usize)> {
        self.functions.iter().map(|placed| (placed.compiled.symbol, placed.text, placed.compiled.text.len()))
    }

    /// Gives common symbols a place among the zeroed data, as a linker would in the end.
    pub fn allocate_common_symbols(&mut self) -> Result<()> {
        for (symbol, data) in &self.module.symbols {
            if let (Linkage::Common, SymbolKind::Data { bytes, .. }, None) =
                (data.linkage, &data.kind, data.tls)
            {
                let section = self.section(SectionKey::new(SectionKind::Zeroed, None));
                let offset = self.sections[section].reserve(*bytes.max(&1), data.align);
                self.definitions[symbol] =
                    Some(Definition { place: Place { section, offset }, size: *bytes });
            }
        }
        self.check_sizes()
    }

    /// Calls `write` with the offset and bytes of each stored run of `section`, in order. The rest is zero.
    pub fn for_each_run(&self, section: SectionId, mut write: impl FnMut(u64, &[u8])) {
        let padding = [self.machine.padding; 64];
        let mut end = 0;
        for piece in &self.sections[section].pieces {
            // A longer gap is over-alignment, or data that someone put among the code.
            if piece.is_code
                && let Some(gap @ [_, ..]) = padding.get(..(piece.offset - end) as usize)
            {
                write(end, gap);
            }
            write(piece.offset, &piece.bytes);
            end = piece.offset + piece.bytes.len() as u64;
        }
    }

    /// Calls `visit` with each relocation of `section`.
    pub fn for_each_relocation(&self, section: SectionId, mut visit: impl FnMut(Relocation)) {
        let contents = &self.sections[section];
        for &index in &contents.relocated_functions {
            let PlacedFunction { code, compiled, text, data, first_external } =
                self.functions[index as usize];
            let (start, relocs) = if text.section == section {
                (text, compiled.text_relocs)
            } else {
                (data, compiled.data_relocs)
            };
            for reloc in &code.relocs[relocs] {
                let (target, offset) = match reloc.target {
                    RelocTarget::Symbol(symbol) => (Target::Symbol(symbol), 0),
                    RelocTarget::External(index) => {
                        (self.external_targets[(first_external + index) as usize], 0)
                    }
                    RelocTarget::OwnText => (Target::Section(text.section), text.offset),
                    RelocTarget::OwnData => (Target::Section(data.section), data.offset),
                };
                let addend = reloc.addend.wrapping_add_unsigned(offset);
                visit(Relocation {
                    offset: start.offset + u64::from(reloc.offset),
                    kind: reloc.kind,
                    target,
                    addend,
                });
            }
        }
        contents.relocations.iter().copied().for_each(visit);
    }

    /// The section for `key`, which is added if it is new.
    pub(crate) fn section(&mut self, key: SectionKey<'a>) -> SectionId {
        let add = |key: &SectionKey<'a>| self.sections.push(Section::new(key.clone()));
        if key == SectionKey::new(key.kind, None) {
            let mut add = add;
            *self.plain_sections[key.kind as usize].get_or_insert_with(|| add(&key))
        } else {
            *self.other_sections.entry(key).or_insert_with_key(add)
        }
    }

    fn append(&mut self, key: SectionKey<'a>, bytes: &'a [u8], align: Align, relocations: usize) -> Place {
        let section = self.section(key);
        let contents = &mut self.sections[section];
        if relocations > 0 {
            contents.relocated_functions.push(self.functions.len() as u32);
            contents.relocation_count += relocations;
        }
        Place { section, offset: contents.append(bytes, align) }
    }

    fn place_functions(&mut self, batches: &'a [Code]) -> Result<()> {
        let mut first_external = 0;
        for code in batches {
            for compiled in &code.functions {
                let symbol = &self.module.symbols[compiled.symbol];
                if self.definitions[compiled.symbol].is_some() {
                    return Err(Error::invalid("it is defined twice").in_function(symbol.display_name()));
                }
                let (key, align) = (SectionKey::of_symbol(symbol), compiled.text_align.max(symbol.align));
                let text = self.append(key, &code.bytes[compiled.text], align, compiled.text_relocs.len());
                let mut data = text;
                if !compiled.data.is_empty() {
                    let (key, bytes) =
                        (SectionKey::new(SectionKind::ReadOnly, symbol.comdat), &code.bytes[compiled.data]);
                    data = self.append(key, bytes, compiled.data_align, compiled.data_relocs.len());
                }
                self.definitions[compiled.symbol] =
                    Some(Definition { place: text, size: compiled.text.len() as u64 });
                for &(label, offset) in &code.labels[compiled.labels] {
                    self.definitions[label] = Some(Definition { place: text.plus(offset), size: 0 });
                }
                self.functions.push(PlacedFunction { code, compiled, text, data, first_external });
            }
            first_external += code.externals.len() as u32;
        }
        Ok(())
    }

    /// Binds each external to the module's symbol of that name, or else to one entry of `externals`.
    fn resolve_externals(&mut self, batches: &'a [Code]) {
        let names = || batches.iter().flat_map(|code| &code.externals);
        let mut targets: FxHashMap<&[u8], Option<Target>> =
            names().map(|name| (name.as_bytes(), None)).collect();
        if targets.is_empty() {
            return;
        }
        // Most names are longer than any external, and so are never hashed.
        let longest = targets.keys().map(|name| name.len()).max().unwrap_or(0);
        for (symbol, data) in &self.module.symbols {
            if data.name.len() <= longest
                && data.linkage != Linkage::Private
                && let Some(target) = targets.get_mut(&*data.name)
            {
                *target = Some(Target::Symbol(symbol));
            }
        }
        for name in names() {
            let target = targets.entry(name.as_bytes()).or_default().get_or_insert_with(|| {
                self.externals.push(name);
                Target::External(self.externals.len() as u32 - 1)
            });
            self.external_targets.push(*target);
        }
    }

    /// Places the symbols that are defined by other ones. Aliases come last, since one may name an ifunc.
    fn place_derived_symbols(&mut self) -> Result<()> {
        let mut has_aliases = false;
        for (symbol, data) in &self.module.symbols {
            match data.kind {
                SymbolKind::Function { defined: true, .. } if self.definitions[symbol].is_none() => {
                    return Err(Error::invalid("it has no body").in_function(data.display_name()));
                }
                SymbolKind::IFunc { resolver } => self.definitions[symbol] = self.definitions[resolver],
                // Nothing can jump to a label whose block was dropped, so any address will do.
                SymbolKind::Label { function } if self.definitions[symbol].is_none() => {
                    self.definitions[symbol] =
                        self.definitions[function].map(|found| Definition { size: 0, ..found });
                }
                SymbolKind::Alias { .. } => has_aliases = true,
                _ => {}
            }
        }
        for (symbol, data) in self.module.symbols.iter().take_while(|_| has_aliases) {
            if let SymbolKind::Alias { target, offset } = data.kind {
                let Some(Definition { place, size }) = self.definitions[target] else {
                    let name = data.display_name();
                    return Err(Error::invalid(format_args!(
                        "the alias `{name}` names nothing that is defined here"
                    )));
                };
                let size = size.saturating_sub(offset as u64);
                self.definitions[symbol] = Some(Definition { place: place.plus(offset), size });
            }
        }
        Ok(())
    }

    fn check_sizes(&self) -> Result<()> {
        self.sections.values().try_for_each(|section| {
            let limit = if section.key.kind.is_zeroed() { MAX_ZEROED_BYTES } else { MAX_STORED_BYTES };
            if section.size.max(section.align.bytes()) <= limit {
                return Ok(());
            }
            let name = section.key.name().escape_ascii();
            Err(Error::unsupported(format_args!(
                "a size or alignment above {limit} bytes in section `{name}`"
            )))
        })
    }
}
