//! Places data symbols, and turns the addresses in them into relocations.

use std::borrow::Cow;

use tinsel_mir::{Align, Data, DataReloc, Error, Linkage, Result, Symbol, SymbolData, SymbolKind};

use crate::image::{Definition, MAX_STORED_BYTES};
use crate::section::Piece;
use crate::{Image, Place, Relocation, SectionKey, Target};

/// A data symbol that holds addresses.
pub(crate) struct Relocated<'a> {
    symbol: Symbol,
    contents: &'a Data,
    /// Its first piece. If a field is a difference, that piece is a copy of the whole symbol.
    piece: usize,
}

impl<'a> Image<'a> {
    pub(crate) fn place_data(&mut self) -> Result<Vec<Relocated<'a>>> {
        let mut relocated = Vec::new();
        for (symbol, data) in &self.module.symbols {
            let SymbolKind::Data { bytes: size, contents: Some(ref contents) } = data.kind else { continue };
            if data.linkage == Linkage::Common && data.tls.is_none() {
                continue;
            }
            let id = self.section(SectionKey::of_symbol(data));
            let section = &mut self.sections[id];
            // Empty objects still get distinct addresses, except where the user lays out the section.
            let offset = section.reserve(size.max(data.section.is_none().into()), data.align);
            self.definitions[symbol] = Some(Definition { place: Place { section: id, offset }, size });
            if section.key.kind.is_zeroed() {
                if data.section.is_some() && !contents.is_zero() {
                    return Err(about(
                        data,
                        Error::invalid,
                        "has contents, and a section that holds only zeros",
                    ));
                }
                continue;
            }
            if section.size > MAX_STORED_BYTES {
                return Err(about(data, Error::unsupported, "takes its section past 2 GiB of contents"));
            }
            if !contents.relocs.is_empty() {
                relocated.push(Relocated { symbol, contents, piece: section.pieces.len() });
            }
            let piece = |at: u64, bytes| Piece { offset: offset + at, bytes, is_code: false };
            if contents.relocs.iter().any(|reloc| reloc.minus.is_some()) {
                section.pieces.push(piece(0, Cow::Owned(flattened(size, contents))));
            } else {
                section.pieces.extend(
                    contents.chunks.iter().map(|chunk| piece(chunk.offset, Cow::Borrowed(&chunk.bytes))),
                );
                if section.key.kind == crate::SectionKind::Code {
                    // The zeros at its end are not a gap to pad.
                    section.pieces.push(piece(size, Cow::Borrowed(&[])));
                }
            }
        }
        for (key, function) in SectionKey::of_initializers(self.module) {
            self.add_pointer(key, function);
        }
        Ok(relocated)
    }

    /// Adds a word that holds the address of `symbol`.
    pub(crate) fn add_pointer(&mut self, key: SectionKey<'a>, symbol: Symbol) -> Place {
        let section = self.section(key);
        let offset = self.sections[section].reserve(8, Align::covering(8));
        let kind = self.machine.absolute[3];
        self.sections[section].relocate(Relocation {
            offset,
            kind,
            target: Target::Symbol(symbol),
            addend: 0,
        });
        Place { section, offset }
    }

    pub(crate) fn relocate_data(&mut self, relocated: &[Relocated]) -> Result<()> {
        for entry in relocated {
            let start = self.place(entry.symbol).expect("`place_data` placed it");
            for reloc in &entry.contents.relocs {
                self.relocate_field(start, entry.piece, reloc).map_err(|problem| {
                    about(&self.module.symbols[entry.symbol], Error::unsupported, problem)
                })?;
            }
        }
        Ok(())
    }

    fn relocate_field(&mut self, start: Place, piece: usize, reloc: &DataReloc) -> Result<(), &'static str> {
        const NO_DIFFERENCE: &str = "holds a difference of addresses that no relocation computes";
        let (offset, width) = (start.offset + reloc.offset, reloc.bytes.ilog2() as usize);
        let (kind, addend) =
            match reloc.minus.map(|minus| self.place(minus).ok_or(NO_DIFFERENCE)).transpose()? {
                None => (self.machine.absolute[width], reloc.addend),
                Some(minus) if let Some(distance) = self.fixed_distance(reloc.target, minus) => {
                    let value = distance.wrapping_add(reloc.addend).to_le_bytes();
                    let field = &mut self.sections[start.section].pieces[piece].bytes.to_mut()
                        [reloc.offset as usize..];
                    field[..reloc.bytes.into()].copy_from_slice(&value[..reloc.bytes.into()]);
                    return Ok(());
                }
                Some(minus) if minus.section == start.section => (
                    self.machine.relative[width],
                    reloc.addend.wrapping_add_unsigned(offset.wrapping_sub(minus.offset)),
                ),
                Some(_) => return Err(NO_DIFFERENCE),
            };
        if kind == 0 {
            return Err("holds an address of a width that the machine cannot relocate");
        }
        self.sections[start.section].relocate(Relocation {
            offset,
            kind,
            target: Target::Symbol(reloc.target),
            addend,
        });
        Ok(())
    }

    /// How far `symbol` is past `origin`, if no linker can change that.
    fn fixed_distance(&self, symbol: Symbol, origin: Place) -> Option<i64> {
        let data = &self.module.symbols[symbol];
        let place = self.place(symbol).filter(|place| place.section == origin.section)?;
        let is_fixed = data.linkage != Linkage::Weak
            && !self.is_ifunc(symbol)
            && self.sections[place.section].key.kind != crate::SectionKind::Strings;
        is_fixed.then_some(place.offset.wrapping_sub(origin.offset) as i64)
    }

    /// Whether `symbol` is an ifunc, or an alias of one.
    pub fn is_ifunc(&self, symbol: Symbol) -> bool {
        matches!(self.aliasee(symbol).kind, SymbolKind::IFunc { .. })
    }

    /// What `symbol` is another name for, or else itself.
    pub(crate) fn aliasee(&self, symbol: Symbol) -> &'a SymbolData {
        let symbols = &self.module.symbols;
        &symbols[if let SymbolKind::Alias { target, .. } = symbols[symbol].kind { target } else { symbol }]
    }
}

fn flattened(size: u64, contents: &Data) -> Vec<u8> {
    let mut bytes = vec![0; size as usize];
    for chunk in &contents.chunks {
        bytes[chunk.offset as usize..][..chunk.bytes.len()].copy_from_slice(&chunk.bytes);
    }
    bytes
}

fn about(symbol: &SymbolData, error: fn(String) -> Error, problem: &str) -> Error {
    error(format!("the data `{}`, which {problem}", symbol.display_name()))
}
