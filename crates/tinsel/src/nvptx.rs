//! The target for NVIDIA GPUs. [`Artifact::assembly`](crate::Artifact::assembly) gives its PTX as a `String`.

use std::io::Write;

use target_lexicon::{Architecture, OperatingSystem, Triple};
use tinsel_mir::{Error, ErrorKind, Function, Module, Op, Result};
pub use tinsel_nvptx::{DATA_LAYOUT, ptx_name};
use tinsel_nvptx::{Functions, PtxCompiler};
use tinsel_select::{Cpu, Observer, Options};

use crate::{Backend, FileType};

/// The target's triple.
pub const TRIPLE: &str = "nvptx64-nvidia-cuda";

pub(crate) fn serves(triple: &Triple) -> bool {
    triple.architecture == Architecture::Nvptx64
        && matches!(triple.operating_system, OperatingSystem::Cuda | OperatingSystem::Unknown)
}

impl Backend for PtxCompiler {
    type Batch = Functions;

    const DATA_LAYOUT: &'static str = DATA_LAYOUT;
    const FILE_TYPE: FileType = FileType::Assembly;
    const APPROXIMATIONS: &'static [(Op, &'static str)] = &[
        (Op::Sin, "llvm.nvvm.sin.approx.f"),
        (Op::Cos, "llvm.nvvm.cos.approx.f"),
        (Op::Exp2, "llvm.nvvm.ex2.approx.f"),
        (Op::Log2, "llvm.nvvm.lg2.approx.f"),
    ];

    fn new(options: &Options) -> Result<PtxCompiler> {
        PtxCompiler::new(options)
    }

    fn cpu(&mut self, module: &Module, function: &Function) -> Result<&Cpu> {
        self.pipeline().cpu(module, function)
    }

    fn compile(
        &mut self,
        module: &Module,
        function: &mut Function,
        batch: &mut Functions,
        observer: &mut dyn Observer,
    ) -> Result<()> {
        PtxCompiler::compile(self, module, function, batch, observer)
    }

    fn write(
        options: &Options,
        module: &Module,
        batches: &[Functions],
        file_type: FileType,
        out: &mut dyn Write,
    ) -> Result<()> {
        if file_type == FileType::Object {
            return Err(Error::unsupported(
                "an object file for a GPU: the driver or ptxas makes one from PTX",
            ));
        }
        let text = tinsel_nvptx::module_text(options, module, batches)?;
        out.write_all(text.as_bytes()).map_err(|error| Error::new(ErrorKind::System, error))
    }
}
