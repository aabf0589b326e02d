//! Reads LLVM IR, as bitcode or as text, into generic MIR.

use tinsel_mir::{DataLayout, Error, Function, Module, Result, Symbol};

/// What the input leaves open, and which of its optional parts to read.
#[derive(Clone, Copy)]
pub struct ReadOptions<'o> {
    /// Gives the data layout of a module that states none, from its triple, which may be empty.
    pub default_layout: &'o dyn Fn(&str) -> Result<DataLayout>,
    /// Whether to read the metadata that says which accesses cannot overlap. Only optimization uses it.
    pub alias_metadata: bool,
}

impl Default for ReadOptions<'_> {
    fn default() -> Self {
        ReadOptions { default_layout: &|_| Ok(DataLayout::default()), alias_metadata: false }
    }
}

/// The buffers that reading a function needs. Keep one for each thread.
#[derive(Debug, Default)]
pub struct Scratch {}

/// A module whose function bodies are read on demand, in any order and on any thread.
#[derive(Debug)]
pub struct Reader<'a> {
    module: Module,
    bodies: Vec<(Symbol, &'a [u8])>,
}

impl<'a> Reader<'a> {
    /// Reads everything in `input` but the function bodies. The content tells bitcode from text.
    pub fn new(_input: &'a [u8], _options: ReadOptions) -> Result<Reader<'a>> {
        Err(Error::unsupported("LLVM IR"))
    }

    /// The symbols and data.
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// The symbols and data, once no more bodies are needed.
    pub fn into_module(self) -> Module {
        self.module
    }

    /// The number of function bodies.
    pub fn function_count(&self) -> usize {
        self.bodies.len()
    }

    /// The symbol that body number `index` defines.
    pub fn function_symbol(&self, index: usize) -> Symbol {
        self.bodies[index].0
    }

    /// Roughly how many instructions body number `index` has.
    pub fn size_hint(&self, index: usize) -> usize {
        self.bodies[index].1.len() / 8
    }

    /// Replaces the contents of `function` with body number `index`.
    pub fn read_function(
        &self,
        _index: usize,
        _scratch: &mut Scratch,
        _function: &mut Function,
    ) -> Result<()> {
        Err(Error::unsupported("LLVM IR"))
    }
}
