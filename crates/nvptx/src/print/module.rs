//! A whole module. PTX wants everything declared before its use.

use std::collections::BTreeMap;

use cranelift_entity::{EntitySet, SecondaryMap};
use tinsel_mir::{DataReloc, Error, Linkage, Module, Result, Symbol, SymbolKind};
use tinsel_select::Options;

use super::data::put_variable;
use super::declaration::{linkage, put_header};
use super::name::put_symbol;
use crate::abi::Prototype;
use crate::architecture::{Architecture, Version};
use crate::compiler::check_layout;
use crate::{Functions, space};

/// The first version that has `.alias`.
const ALIASES: Version = 63;

/// The PTX for `module`, whose functions were compiled with `options` into `parts`.
pub fn module_text(options: &Options, module: &Module, parts: &[Functions]) -> Result<String> {
    check_layout(module)?;
    if !module.constructors.is_empty() || !module.destructors.is_empty() {
        return Err(Error::unsupported("global constructors and destructors, on a GPU"));
    }
    let mut declarations = Declarations { module, text: String::new(), aliases: String::new(), version: 0 };
    declarations.put_all(parts)?;
    let (architecture, _) = Architecture::of(options, module);
    let version =
        parts.iter().map(|part| part.version).fold(architecture.version.max(declarations.version), Ord::max);

    let mut out = String::with_capacity(
        parts.iter().map(|part| part.text.len()).sum::<usize>() + declarations.text.len() + 4096,
    );
    put!(
        out,
        ".version {}.{}\n.target {}\n.address_size 64\n\n",
        version / 10,
        version % 10,
        architecture.name
    );
    if parts.iter().any(|part| part.has_locations) {
        module.source_files.iter().zip(1..).for_each(|(path, number)| put_file(&mut out, number, path));
    }
    if !module.assembly.is_empty() {
        out.extend([&module.assembly, "\n"]);
    }
    out.push_str(&declarations.text);
    out.extend(parts.iter().map(|part| part.text.as_str()));
    out.push_str(&declarations.aliases);
    Ok(out)
}

/// PTX is ASCII and its strings have no escapes, so other bytes are written as in a URL.
fn put_file(mut out: &mut String, number: u32, path: &str) {
    put!(out, ".file {number} \"");
    for byte in path.bytes() {
        match byte {
            b' '..=b'~' if !matches!(byte, b'"' | b'\\') => out.push(byte.into()),
            _ => put!(out, "%{byte:02X}"),
        }
    }
    out.push_str("\"\n");
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Progress {
    #[default]
    Waiting,
    Started,
    Declared,
}

struct Declarations<'a> {
    module: &'a Module,
    text: String,
    /// What must follow the functions' bodies.
    aliases: String,
    version: Version,
}

impl<'a> Declarations<'a> {
    fn addresses_in(&self, symbol: Symbol) -> &'a [DataReloc] {
        match &self.module.symbols[symbol].kind {
            SymbolKind::Data { contents: Some(data), .. } => &data.relocs,
            _ => &[],
        }
    }

    fn put_all(&mut self, parts: &[Functions]) -> Result<()> {
        let (module, mut is_named) = (self.module, EntitySet::new());
        let in_data =
            module.symbols.keys().flat_map(|symbol| self.addresses_in(symbol)).map(|field| field.target);
        for symbol in parts.iter().flat_map(|part| part.symbols.iter().copied()).chain(in_data) {
            is_named.insert(space::unalias(module, symbol).0);
        }
        let externals = parts.iter().flat_map(|part| &part.externals);
        let mut externals: BTreeMap<_, _> = externals.map(|(name, text)| (name.as_bytes(), text)).collect();
        let mut progress = SecondaryMap::new();
        for (symbol, data) in &module.symbols {
            let is_wanted = externals.remove(&*data.name).is_some() || is_named.contains(symbol);
            let result = match data.kind {
                SymbolKind::Function { .. } if !is_wanted => Ok(()),
                SymbolKind::Data { contents: None, .. } if !is_wanted => Ok(()),
                SymbolKind::Alias { .. } if data.linkage.is_local() => Ok(()),
                _ => self.put_with_dependencies(symbol, &mut progress),
            };
            result.map_err(|error| {
                Error::new(error.kind(), format_args!("in `{}`: {error}", data.display_name()))
            })?;
        }
        externals.into_values().for_each(|declaration| self.text.extend([declaration, ";\n"]));
        Ok(())
    }

    /// Declares `root` after all that its contents name.
    fn put_with_dependencies(
        &mut self,
        root: Symbol,
        progress: &mut SecondaryMap<Symbol, Progress>,
    ) -> Result<()> {
        let mut path = vec![(root, self.addresses_in(root).iter())];
        while let Some((symbol, fields)) = path.last_mut().filter(|_| progress[root] != Progress::Declared) {
            progress[*symbol] = Progress::Started;
            match fields.next().map(|field| space::unalias(self.module, field.target).0) {
                Some(next) if progress[next] == Progress::Waiting => {
                    path.push((next, self.addresses_in(next).iter()))
                }
                Some(next) if progress[next] == Progress::Started => {
                    return Err(Error::unsupported(
                        "initial contents that lead back to their own variable, on a GPU",
                    ));
                }
                Some(_) => {}
                None => {
                    progress[*symbol] = Progress::Declared;
                    self.put(*symbol)?;
                    path.pop();
                }
            }
        }
        Ok(())
    }

    fn put(&mut self, symbol: Symbol) -> Result<()> {
        let (module, data) = (self.module, &self.module.symbols[symbol]);
        let (target, offset) = space::unalias(module, symbol);
        let signature = match &module.symbols[target].kind {
            SymbolKind::Function { signature, .. } if offset == 0 => signature,
            SymbolKind::Data { .. } if target == symbol => {
                self.version = self.version.max(put_variable(&mut self.text, module, symbol)?);
                return Ok(());
            }
            _ => {
                return Err(Error::unsupported(
                    "an ifunc, or an exported alias of other than a function, on a GPU",
                ));
            }
        };
        let prototype = Prototype::new(signature, &module.layout)?;
        let is_weak = [symbol, target].iter().any(|&name| module.symbols[name].linkage == Linkage::Weak);
        if target != symbol && (prototype.is_kernel || is_weak) {
            return Err(Error::unsupported(
                "an exported alias that is weak, or of a kernel or a weak function",
            ));
        }
        put_header(&mut self.text, linkage(data), &prototype, |out| put_symbol(out, module, symbol));
        self.text.push_str(";\n");
        if target != symbol {
            self.version = self.version.max(ALIASES);
            for (before, name) in [(".alias ", symbol), (", ", target)] {
                self.aliases.push_str(before);
                put_symbol(&mut self.aliases, module, name);
            }
            self.aliases.push_str(";\n");
        }
        Ok(())
    }
}
