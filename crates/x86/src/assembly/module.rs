//! Assembly outside functions. Each of its sections becomes one nameless function or datum, and each of its
//! labels an alias into one of those.

use rustc_hash::FxHashMap;
use tinsel_emit::{Assembler, NativeTarget};
use tinsel_mir::code::{Code, CompiledFunction, RelocTarget};
use tinsel_mir::{
    Chunk, Comdat, Data, DataReloc, Error, Linkage, Module, Result, Symbol, SymbolData, SymbolFlags,
    SymbolKind, Visibility,
};

use super::parser::{self, Scope};
use super::program::{Meaning, Name, Program, Section, Value};
use crate::X86;

/// Turns the assembly of `module` into symbols, and gives the code of those that are functions.
pub(crate) fn assemble_module(module: &mut Module) -> Result<Code> {
    let program = parser::parse(&std::mem::take(&mut module.assembly), Program::new(), Scope::Module, false)?;
    let named = module.symbols.iter().filter(|(_, data)| data.linkage != Linkage::Private);
    let known: FxHashMap<_, _> = named.map(|(symbol, data)| (data.name.clone(), symbol)).collect();
    let symbols: Vec<_> =
        program.names.iter().map(|name| declare(module, &known, name)).collect::<Result<_>>()?;

    let mut code = Code::default();
    for (index, section) in program.sections.iter().enumerate().filter(|(_, section)| !section.is_empty()) {
        let mut asm = Assembler::default();
        let labels = program.write(index, &mut asm, &mut |_, name| Ok(RelocTarget::Symbol(symbols[name])))?;
        let target = add_section(module, section, &mut asm, &mut code)?;
        let comdat = module.symbols[target].comdat;
        for (name, label) in labels {
            let data = &mut module.symbols[symbols[name]];
            (data.kind, data.comdat) =
                (SymbolKind::Alias { target, offset: asm.label_offset(label).into() }, comdat);
        }
    }
    for (id, name) in
        program.names.iter().enumerate().filter(|(_, name)| matches!(name.meaning, Meaning::Equal(_)))
    {
        let alias = match program.simplify(Value::of_name(id)) {
            Value { plus: Some(other), minus: None, relocation: None, constant } => {
                alias_of(module, symbols[other], constant)
            }
            _ => None,
        };
        match alias {
            Some(alias) => module.symbols[symbols[id]].kind = alias,
            None if name.linkage.is_none() => module.symbols[symbols[id]].linkage = Linkage::External,
            None => {
                return Err(Error::unsupported(format_args!(
                    "the value that assembly gives `{}`",
                    name.text
                )));
            }
        }
    }
    program.versions.iter().for_each(|(name, versioned)| add_version(module, symbols[*name], versioned));
    Ok(code)
}

/// The symbol that `name` stands for, with the linkage and visibility that the assembly gives it.
fn declare(module: &mut Module, known: &FxHashMap<Box<[u8]>, Symbol>, name: &Name) -> Result<Symbol> {
    let is_defined = !matches!(name.meaning, Meaning::Undefined);
    let is_private = name.linkage.is_none() && (name.text.is_empty() || name.text.starts_with(".L"));
    if is_private && !is_defined {
        return Err(Error::invalid(format_args!("assembly does not define the label `{}`", name.text)));
    }
    let symbol = known.get(name.text.as_bytes()).copied().filter(|_| !is_private).unwrap_or_else(|| {
        let text = if is_private { "" } else { &name.text };
        module.symbols.push(SymbolData::new(text.as_bytes(), SymbolKind::Data { bytes: 0, contents: None }))
    });
    let data = &mut module.symbols[symbol];
    if is_defined && data.is_defined() {
        return Err(Error::invalid(format_args!(
            "`{}` is defined both in assembly and outside it",
            name.text
        )));
    }
    let otherwise = match (is_private, is_defined) {
        (true, _) => Linkage::Private,
        (false, true) => Linkage::Internal,
        (false, false) => data.linkage,
    };
    data.linkage = name
        .linkage
        .filter(|&stated| (stated, otherwise) != (Linkage::External, Linkage::Weak))
        .unwrap_or(otherwise);
    data.visibility = if data.linkage.is_local() {
        Visibility::Default
    } else {
        name.visibility.unwrap_or(data.visibility)
    };
    // Naming a symbol is how a header makes the linker bring its library in.
    if !is_defined && !data.is_defined() && name.linkage.is_some() {
        data.flags |= SymbolFlags::RETAINED;
    }
    Ok(symbol)
}

fn add_section(
    module: &mut Module,
    section: &Section,
    asm: &mut Assembler,
    code: &mut Code,
) -> Result<Symbol> {
    let symbol = module.symbols.next_key();
    let (kind, align) = if section.is_code {
        let compiled = asm.complete::<X86>(&[], code)?;
        let align = compiled.text_align;
        code.functions.push(CompiledFunction { symbol, ..compiled });
        (SymbolKind::Function { signature: Box::default(), defined: true }, align)
    } else {
        let mut contents = Code::default();
        let compiled = asm.complete::<X86>(&[], &mut contents)?;
        (as_data(contents, symbol, &section.name)?, compiled.text_align)
    };
    let comdat = section.group.as_ref().map(|group| {
        let known =
            module.comdats.iter().find(|(_, comdat)| *comdat.name == *group.as_bytes()).map(|entry| entry.0);
        known.unwrap_or_else(|| {
            module.comdats.push(Comdat { name: group.as_bytes().into(), deduplicate: true })
        })
    });
    let is_usual = matches!(&*section.name, ".text" | ".data" | ".bss");
    Ok(module.symbols.push(SymbolData {
        linkage: Linkage::Private,
        flags: if section.is_writable { SymbolFlags::empty() } else { SymbolFlags::CONSTANT },
        align,
        section: (!is_usual).then(|| section.name.as_bytes().into()),
        comdat,
        ..SymbolData::new([], kind)
    }))
}

/// The bytes and relocations of `code` as the contents of `symbol`.
fn as_data(code: Code, symbol: Symbol, section: &str) -> Result<SymbolKind> {
    let relocs = code.relocs.items.iter().map(|reloc| {
        let width = |kinds: [u32; 4]| kinds.iter().position(|&kind| kind == reloc.kind).map(|log2| 1 << log2);
        let RelocTarget::Symbol(target) = reloc.target else { return None };
        let (offset, addend) = (reloc.offset.into(), reloc.addend);
        Some(match width(X86::ELF.relative) {
            Some(bytes) => DataReloc {
                offset,
                bytes,
                target,
                addend: addend.wrapping_sub_unsigned(offset),
                minus: Some(symbol),
                space: 0,
            },
            None => {
                DataReloc { offset, bytes: width(X86::ELF.absolute)?, target, addend, minus: None, space: 0 }
            }
        })
    });
    let relocs = relocs.collect::<Option<_>>();
    let relocs = relocs
        .ok_or_else(|| Error::unsupported(format_args!("a code relocation in the section `{section}`")))?;
    let bytes = code.bytes.items;
    Ok(SymbolKind::Data {
        bytes: bytes.len() as u64,
        contents: Some(Data { chunks: vec![Chunk { offset: 0, bytes }], relocs }),
    })
}

/// What makes a symbol another name for the place `offset` bytes past `symbol`, if that is defined.
fn alias_of(module: &Module, symbol: Symbol, offset: i64) -> Option<SymbolKind> {
    match module.symbols[symbol].kind {
        SymbolKind::Alias { target, offset: first } => {
            Some(SymbolKind::Alias { target, offset: first.wrapping_add(offset) })
        }
        _ => module.symbols[symbol].is_defined().then_some(SymbolKind::Alias { target: symbol, offset }),
    }
}

/// A definition gets `versioned` as a further name, and a reference goes by it alone.
fn add_version(module: &mut Module, symbol: Symbol, versioned: &str) {
    let alias = alias_of(module, symbol, 0);
    let name = versioned.replace("@@@", if alias.is_some() { "@@" } else { "@" }).into_bytes().into();
    let data = &mut module.symbols[symbol];
    match alias {
        Some(kind) => {
            let twin = SymbolData { name, kind, section: None, ..data.clone() };
            module.symbols.push(twin);
        }
        None => data.name = name,
    }
}
