//! Prints everything outside function bodies.

use std::fmt::{self, Formatter};

use cranelift_entity::SecondaryMap;

use super::VERSION;
use super::print_body::BodyPrinter;
use super::spelling::{self, flags, offset, quoted};
use crate::{Align, Data, Function, Linkage, Module, Symbol, SymbolData, SymbolKind, Visibility};

pub(super) fn module(out: &mut Formatter, module: &Module, bodies: &[Function]) -> fmt::Result {
    preamble(out, module)?;
    let mut body_of = SecondaryMap::<Symbol, Option<&Function>>::new();
    for body in bodies.iter().filter(|body| module.symbols.is_valid(body.symbol)) {
        body_of[body.symbol] = Some(body);
    }
    let mut needs_gap = true;
    for (symbol, data) in &module.symbols {
        if let Some(body) = body_of[symbol] {
            writeln!(out)?;
            BodyPrinter::new(module, body).function(out)?;
            needs_gap = true;
        } else if !matches!(data.kind, SymbolKind::Function { defined: true, .. }) {
            if std::mem::take(&mut needs_gap) {
                writeln!(out)?;
            }
            declaration(out, module, symbol)?;
        }
    }
    for (word, list) in [("constructor", &module.constructors), ("destructor", &module.destructors)] {
        for entry in list {
            write!(out, "{word} {}, priority {}", spelling::symbol(module, entry.function), entry.priority)?;
            if let Some(associated) = entry.associated {
                write!(out, ", associated {}", spelling::symbol(module, associated))?;
            }
            writeln!(out)?;
        }
    }
    Ok(())
}

fn preamble(out: &mut Formatter, module: &Module) -> fmt::Result {
    writeln!(out, "mir {VERSION}")?;
    let layout = module.layout.to_string();
    let strings = [
        ("source", &module.source_name),
        ("triple", &module.triple),
        ("layout", &layout),
        ("assembly", &module.assembly),
    ];
    for (word, text) in strings.into_iter().filter(|(_, text)| !text.is_empty()) {
        writeln!(out, "{word} {}", quoted(text))?;
    }
    for (index, file) in module.source_files.iter().enumerate() {
        writeln!(out, "file {index} = {}", quoted(file))?;
    }
    for (id, request) in &module.cpus {
        writeln!(out, "cpu {} = {}, {}", id.as_u32(), quoted(&request.cpu), quoted(&request.features))?;
    }
    for (id, comdat) in &module.comdats {
        let kind = if comdat.deduplicate { "" } else { ", keep_all" };
        writeln!(out, "comdat {} = {}{kind}", id.as_u32(), quoted(&comdat.name))?;
    }
    Ok(())
}

fn declaration(out: &mut Formatter, module: &Module, symbol: Symbol) -> fmt::Result {
    let name = |symbol| spelling::symbol(module, symbol);
    let (own, data) = (name(symbol), &module.symbols[symbol]);
    match &data.kind {
        SymbolKind::Function { signature, .. } => write!(out, "func {own}{signature}"),
        SymbolKind::Data { bytes, .. } => write!(out, "data {own}, size {bytes}"),
        SymbolKind::Alias { target, offset: by } => {
            write!(out, "alias {own} = {}{}", name(*target), offset(*by))
        }
        SymbolKind::IFunc { resolver } => write!(out, "ifunc {own} = {}", name(*resolver)),
        SymbolKind::Label { function } => write!(out, "label {own} in {}", name(*function)),
    }?;
    symbol_options(out, data)?;
    if let SymbolKind::Data { contents: Some(data), .. } = &data.kind {
        contents(out, module, data)?;
    }
    writeln!(out)
}

pub(super) fn symbol_options(out: &mut Formatter, data: &SymbolData) -> fmt::Result {
    if data.linkage != Linkage::External {
        write!(out, ", {}", data.linkage)?;
    }
    if data.visibility != Visibility::Default {
        write!(out, ", {}", data.visibility)?;
    }
    write!(out, "{}", flags(", ", data.flags))?;
    if let Some(model) = data.tls {
        write!(out, ", thread_local {model}")?;
    }
    if data.space != 0 {
        write!(out, ", space {}", data.space)?;
    }
    if data.align != Align::ONE {
        write!(out, ", align {}", data.align.bytes())?;
    }
    if let Some(section) = &data.section {
        write!(out, ", section {}", quoted(section))?;
    }
    data.comdat.map_or(Ok(()), |comdat| write!(out, ", comdat {}", comdat.as_u32()))
}

fn contents(out: &mut Formatter, module: &Module, data: &Data) -> fmt::Result {
    if *data == Data::default() {
        return write!(out, " {{}}");
    }
    writeln!(out, " {{")?;
    for chunk in &data.chunks {
        writeln!(out, "    {}: {}", chunk.offset, quoted(&chunk.bytes))?;
    }
    for reloc in &data.relocs {
        let (bits, target) = (u32::from(reloc.bytes) * 8, spelling::symbol(module, reloc.target));
        write!(out, "    {}: i{bits} {target}{}", reloc.offset, offset(reloc.addend))?;
        if let Some(minus) = reloc.minus {
            write!(out, ", minus {}", spelling::symbol(module, minus))?;
        }
        if reloc.space != 0 {
            write!(out, ", space {}", reloc.space)?;
        }
        writeln!(out)?;
    }
    write!(out, "}}")
}
