//! Which symbols an ELF object lists, and in what order.

use cranelift_entity::{EntityRef, SecondaryMap};
use object::elf;
use object::write::elf::Sym;
use tinsel_mir::{ComdatId, Error, Linkage, Result, Symbol, SymbolFlags, SymbolKind, Visibility};

use crate::{Image, Relocation, SectionId, SectionKind, Target};

/// What one entry of the symbol table stands for.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Entry {
    Null,
    File,
    Section(SectionId),
    Symbol(Symbol),
    /// The name of a group that none of its symbols has.
    Signature(ComdatId),
    External(u32),
}

#[derive(Debug)]
pub(crate) struct SymbolTable<'i, 'a> {
    image: &'i Image<'a>,
    pub(crate) entries: Vec<Entry>,
    pub(crate) first_global: u32,
    /// The size of the string table that holds the entries' names, in their order.
    pub(crate) name_bytes: usize,
    /// The entries of the module's symbols; 0 for those left out.
    of_symbol: Vec<u32>,
    of_section: Vec<u32>,
    first_external: u32,
    pub(crate) of_signature: SecondaryMap<ComdatId, u32>,
}

impl<'i, 'a> SymbolTable<'i, 'a> {
    /// Lists the definitions, and those undefined, private and section symbols that a relocation needs.
    pub(crate) fn new(image: &'i Image<'a>, groups: impl Iterator<Item = ComdatId>) -> Result<Self> {
        const NEEDED: u32 = u32::MAX;
        let symbols = &image.module.symbols;
        let mut table = SymbolTable {
            image,
            entries: Vec::with_capacity(symbols.len() + image.sections.len() + 8),
            first_global: 0,
            name_bytes: 0,
            of_symbol: vec![0; symbols.len()],
            of_section: vec![0; image.sections.len()],
            first_external: 0,
            of_signature: SecondaryMap::new(),
        };
        for section in image.sections.keys() {
            image.for_each_relocation(section, |relocation| match table.retarget(relocation).0 {
                Target::Symbol(symbol) => table.of_symbol[symbol.index()] = NEEDED,
                Target::Section(section) => table.of_section[section.index()] = NEEDED,
                Target::External(_) => {}
            });
        }
        for (symbol, data) in symbols {
            if !data.is_defined() && data.flags.contains(SymbolFlags::RETAINED) {
                table.of_symbol[symbol.index()] = NEEDED;
            } else if data.is_defined() && data.linkage != Linkage::Private {
                table.of_symbol[symbol.index()] = NEEDED;
                if let Some(comdat) =
                    data.comdat.filter(|&comdat| image.module.comdats[comdat].name == data.name)
                {
                    table.of_signature[comdat] = NEEDED;
                }
            }
        }

        table.add(Entry::Null)?;
        table.add(Entry::File)?;
        for section in image.sections.keys() {
            if table.of_section[section.index()] == NEEDED {
                table.of_section[section.index()] = table.add(Entry::Section(section))?;
            }
        }
        for comdat in groups {
            if table.of_signature[comdat] != NEEDED {
                table.of_signature[comdat] = table.add(Entry::Signature(comdat))?;
            }
        }
        for wants_local in [true, false] {
            table.first_global = table.entries.len() as u32;
            for (symbol, data) in symbols {
                if table.of_symbol[symbol.index()] == NEEDED && data.linkage.is_local() == wants_local {
                    let index = table.add(Entry::Symbol(symbol))?;
                    table.of_symbol[symbol.index()] = index;
                    if let Some(comdat) = data.comdat
                        && table.of_signature[comdat] == NEEDED
                        && image.module.comdats[comdat].name == data.name
                    {
                        table.of_signature[comdat] = index;
                    }
                }
            }
        }
        table.first_external = table.entries.len() as u32;
        (0..image.externals().len() as u32)
            .try_for_each(|index| table.add(Entry::External(index)).map(drop))?;
        Ok(table)
    }

    fn add(&mut self, entry: Entry) -> Result<u32> {
        let [prefix, name] = self.name(entry);
        refuse_zero_byte(name)?;
        self.name_bytes += prefix.len() + name.len() + 1;
        self.entries.push(entry);
        Ok(self.entries.len() as u32 - 1)
    }

    /// The name of `entry`, in two parts.
    pub(crate) fn name(&self, entry: Entry) -> [&'a [u8]; 2] {
        let module = self.image.module;
        match entry {
            Entry::Null | Entry::Section(_) => [b"", b""],
            Entry::File => [b"", module.source_name.as_bytes()],
            Entry::Symbol(symbol) => {
                let data = &module.symbols[symbol];
                // Linkers leave names with this prefix out of their output.
                [if data.linkage == Linkage::Private { b".L" } else { b"" }, &data.name]
            }
            Entry::Signature(comdat) => [b"", &module.comdats[comdat].name],
            Entry::External(index) => [b"", self.image.externals()[index as usize].as_bytes()],
        }
    }

    /// A private symbol becomes an offset in its section, unless the linker needs to know where it starts.
    #[inline]
    fn retarget(&self, relocation: Relocation) -> (Target, i64) {
        let (image, machine) = (self.image, self.image.machine);
        if let Target::Symbol(symbol) = relocation.target
            && (machine.relative.contains(&relocation.kind) || machine.absolute.contains(&relocation.kind))
            && image.module.symbols[symbol].linkage == Linkage::Private
            && let Some(place) = image.place(symbol)
            && image.sections[place.section].key.kind != SectionKind::Strings
            && !image.is_ifunc(symbol)
        {
            return (Target::Section(place.section), relocation.addend.wrapping_add_unsigned(place.offset));
        }
        (relocation.target, relocation.addend)
    }

    /// The entry and the addend that `relocation` is written with.
    #[inline]
    pub(crate) fn resolve(&self, relocation: Relocation) -> (u32, i64) {
        let (target, addend) = self.retarget(relocation);
        let entry = match target {
            Target::Symbol(symbol) => self.of_symbol[symbol.index()],
            Target::Section(section) => self.of_section[section.index()],
            Target::External(index) => self.first_external + index,
        };
        (entry, addend)
    }

    /// The fields of `entry` but its name, given the header numbers of sections and of groups.
    pub(crate) fn describe(
        &self,
        entry: Entry,
        header_of: impl Fn(SectionId) -> u32,
        group_of: impl Fn(ComdatId) -> u32,
    ) -> Sym {
        let sym = |bind, ty, section| Sym {
            section,
            st_name: 0,
            st_info: elf::SymbolInfo::new(bind, ty),
            st_other: elf::STV_DEFAULT.into(),
            st_shndx: elf::SHN_UNDEF,
            st_value: 0,
            st_size: 0,
        };
        let symbol = match entry {
            Entry::Null => return sym(elf::STB_LOCAL, elf::STT_NOTYPE, None),
            Entry::File => return Sym { st_shndx: elf::SHN_ABS, ..sym(elf::STB_LOCAL, elf::STT_FILE, None) },
            Entry::Section(section) => {
                return sym(elf::STB_LOCAL, elf::STT_SECTION, Some(header_of(section)));
            }
            Entry::Signature(comdat) => return sym(elf::STB_LOCAL, elf::STT_NOTYPE, Some(group_of(comdat))),
            Entry::External(_) => return sym(elf::STB_GLOBAL, elf::STT_NOTYPE, None),
            Entry::Symbol(symbol) => symbol,
        };
        let data = &self.image.module.symbols[symbol];
        let bind = match data.linkage {
            Linkage::Internal | Linkage::Private => elf::STB_LOCAL,
            Linkage::Weak => elf::STB_WEAK,
            Linkage::Common if data.tls.is_some() => elf::STB_WEAK,
            Linkage::External | Linkage::Common => elf::STB_GLOBAL,
        };
        let ty = match self.image.aliasee(symbol).kind {
            _ if data.tls.is_some() => elf::STT_TLS,
            SymbolKind::Function { defined: true, .. } => elf::STT_FUNC,
            SymbolKind::Data { contents: Some(_), .. } => elf::STT_OBJECT,
            SymbolKind::IFunc { .. } => elf::STT_GNU_IFUNC,
            _ => elf::STT_NOTYPE,
        };
        let visibility = match data.visibility {
            Visibility::Default => elf::STV_DEFAULT,
            Visibility::Hidden => elf::STV_HIDDEN,
            Visibility::Protected => elf::STV_PROTECTED,
        };
        let sym = Sym { st_other: visibility.into(), ..sym(bind, ty, None) };
        match (self.image.definitions[symbol], &data.kind) {
            (Some(found), _) => Sym {
                section: Some(header_of(found.place.section)),
                st_value: found.place.offset,
                st_size: found.size,
                ..sym
            },
            (None, &SymbolKind::Data { bytes, contents: Some(_) }) => {
                Sym { st_shndx: elf::SHN_COMMON, st_value: data.align.bytes(), st_size: bytes.max(1), ..sym }
            }
            (None, _) => sym,
        }
    }
}

/// ELF ends its names with one.
pub(crate) fn refuse_zero_byte(name: &[u8]) -> Result<()> {
    if name.contains(&0) {
        return Err(Error::unsupported(format_args!("a zero byte in the name `{}`", name.escape_ascii())));
    }
    Ok(())
}
