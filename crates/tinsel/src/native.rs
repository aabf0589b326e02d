//! Targets that produce machine code.

use std::io::Write;

use tinsel_emit::{NativeCompiler, NativeTarget};
use tinsel_mir::code::Code;
use tinsel_mir::{Error, Function, Module, Result};
use tinsel_object::Image;
use tinsel_select::{Cpu, Observer, Options};

use crate::{Backend, FileType};

impl<T: NativeTarget> Backend for NativeCompiler<T> {
    type Batch = Code;

    const DATA_LAYOUT: &'static str = T::DATA_LAYOUT;
    const FILE_TYPE: FileType = FileType::Object;

    fn new(options: &Options) -> Result<Self> {
        NativeCompiler::new(options)
    }

    fn cpu(&mut self, module: &Module, function: &Function) -> Result<&Cpu> {
        self.pipeline().cpu(module, function)
    }

    fn compile(
        &mut self,
        module: &Module,
        function: &mut Function,
        code: &mut Code,
        observer: &mut dyn Observer,
    ) -> Result<()> {
        NativeCompiler::compile(self, module, function, code, observer)
    }

    fn write(
        _: &Options,
        module: &Module,
        batches: &[Code],
        file_type: FileType,
        out: &mut dyn Write,
    ) -> Result<()> {
        let machine = T::ELF;
        let assembled = with_assembly::<T>(module, batches)?;
        let (module, batches) =
            assembled.as_ref().map_or((module, batches), |(module, batches)| (module, batches));
        if file_type == FileType::Assembly {
            let mut disassembler =
                T::disassembler().ok_or_else(|| Error::unsupported("assembly output in this build"))?;
            return tinsel_object::write_assembly(module, batches, &machine, &mut *disassembler, out);
        }
        let mut image = Image::new(module, batches, &machine)?;
        image.add_debug_info()?;
        image.write_elf(out)
    }
}

/// `module` and its `batches` with its assembly turned into symbols and code, if it has any.
pub(crate) fn with_assembly<T: NativeTarget>(
    module: &Module,
    batches: &[Code],
) -> Result<Option<(Module, Vec<Code>)>> {
    if module.assembly.is_empty() {
        return Ok(None);
    }
    let mut module = module.clone();
    let assembled = T::assemble_module(&mut module)?;
    Ok(Some((module, batches.iter().cloned().chain([assembled]).collect())))
}
