//! Modules in files.

use tinsel_mir::{DataLayout, Error, Function, Module, Result, text};
use tinsel_select::Tier;

use crate::{Scratch, Source, targets};

/// How to read an [`Input`].
#[derive(Clone, Copy, Debug, Default)]
pub struct InputOptions<'o> {
    /// The data layout of a module that states none. The default is that of the module's triple.
    pub data_layout: Option<&'o str>,
    /// The tier that the module is read for. [`Tier::Fast`] skips what only optimization uses.
    pub tier: Tier,
    /// The CPU that the module is read for, which NVVM's `__nvvm_reflect` asks about.
    pub cpu: &'o str,
}

/// A module in LLVM bitcode, LLVM text or MIR text. Its bodies are decoded as they are compiled.
#[derive(Debug)]
pub struct Input<'a>(Format<'a>);

#[derive(Debug)]
enum Format<'a> {
    Mir(Box<text::Reader<'a>>),
    #[cfg(feature = "llvm")]
    Llvm(Box<tinsel_llvm::Reader<'a>>),
}

impl<'a> Input<'a> {
    /// Reads everything but the function bodies. The content tells the format.
    pub fn new(bytes: &'a [u8]) -> Result<Input<'a>> {
        Input::with_options(bytes, InputOptions::default())
    }

    /// [`new`](Self::new) with other than the default options.
    pub fn with_options(bytes: &'a [u8], options: InputOptions) -> Result<Input<'a>> {
        Input::with_libraries(bytes, &[], options)
    }

    /// Reads LLVM IR, and takes the definitions that it lacks from the first of `libraries` that has them. Only
    /// those that it reaches are taken, and they become internal. See [`Error::library`].
    pub fn with_libraries(
        bytes: &'a [u8],
        libraries: &[&'a [u8]],
        options: InputOptions,
    ) -> Result<Input<'a>> {
        let default_layout = |triple: &str| -> Result<DataLayout> {
            let text =
                options.data_layout.map_or_else(|| targets::find(triple).map(|row| row.data_layout), Ok)?;
            text.parse().map_err(Error::invalid)
        };
        if !libraries.is_empty() && libraries.iter().chain([&bytes]).any(|bytes| text::is_mir(bytes)) {
            return Err(Error::unsupported("linking MIR text"));
        }
        if text::is_mir(bytes) {
            let mut reader = Box::new(text::Reader::new(bytes)?);
            if reader.module().layout == DataLayout::default() {
                reader.set_layout(default_layout(&reader.module().triple)?);
            }
            return Ok(Input(Format::Mir(reader)));
        }
        #[cfg(feature = "llvm")]
        {
            let optimization_hints = options.tier == Tier::Optimizing;
            let options = tinsel_llvm::ReadOptions {
                default_layout: &default_layout,
                optimization_hints,
                cpu: options.cpu,
            };
            Ok(Input(Format::Llvm(Box::new(tinsel_llvm::Reader::with_libraries(bytes, libraries, options)?))))
        }
        #[cfg(not(feature = "llvm"))]
        Err(Error::unsupported("input other than MIR text, without the cargo feature `llvm`"))
    }

    /// The symbols and data.
    pub fn module(&self) -> &Module {
        match &self.0 {
            Format::Mir(reader) => reader.module(),
            #[cfg(feature = "llvm")]
            Format::Llvm(reader) => reader.module(),
        }
    }
}

impl Source for Input<'_> {
    fn module(&self) -> Result<&Module> {
        Ok(Input::module(self))
    }

    fn function_count(&self) -> usize {
        match &self.0 {
            Format::Mir(reader) => reader.function_count(),
            #[cfg(feature = "llvm")]
            Format::Llvm(reader) => reader.function_count(),
        }
    }

    fn size_hint(&self, index: usize) -> usize {
        match &self.0 {
            Format::Mir(reader) => reader.size_hint(index),
            #[cfg(feature = "llvm")]
            Format::Llvm(reader) => reader.size_hint(index),
        }
    }

    fn read_function(&self, index: usize, scratch: &mut Scratch, function: &mut Function) -> Result<()> {
        match &self.0 {
            Format::Mir(reader) => {
                reader.read_function(index, function)?;
                scratch
                    .verifier
                    .verify_input(reader.module(), function)
                    .map_err(|error| error.at(reader.offset_of(index, scratch.verifier.culprit())))
            }
            #[cfg(feature = "llvm")]
            Format::Llvm(reader) => reader.read_function(index, &mut scratch.llvm, function),
        }
    }

    #[cfg(feature = "llvm")]
    fn may_have_math(&self, scratch: &Scratch) -> bool {
        !matches!(self.0, Format::Llvm(_)) || scratch.llvm.met_math()
    }
}
