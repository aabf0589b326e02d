//! What a target gives the compiler.

use std::io::Write;

use tinsel_mir::{Function, Module, Op, Result};
use tinsel_select::{Cpu, Observer, Options};

/// The form of a compiler's output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileType {
    /// An ELF object.
    Object,
    /// Text for the target's assembler, such as PTX.
    Assembly,
}

/// A target's code generator: one thread's reusable buffers, and the way from its results to a file.
///
/// [`Compiler::with_backend`](crate::Compiler::with_backend) runs one over a module.
pub trait Backend: Send + Sized + 'static {
    /// The code of a run of functions. The output must not depend on where one run ends and the next starts.
    type Batch: Default + Send + Sync;

    /// The data layout of a module that states none.
    const DATA_LAYOUT: &'static str;
    /// The usual form of its output.
    const FILE_TYPE: FileType;
    /// The operations that one instruction approximates on `f32`, each with the name of its intrinsic.
    const APPROXIMATIONS: &'static [(Op, &'static str)] = &[];

    /// Checks `options`, and makes a context that can serve any number of modules.
    fn new(options: &Options) -> Result<Self>;

    /// The CPU that `function` is compiled for.
    fn cpu(&mut self, module: &Module, function: &Function) -> Result<&Cpu>;

    /// Compiles `function`, which it may change, and appends the code to `batch`.
    fn compile(
        &mut self,
        module: &Module,
        function: &mut Function,
        batch: &mut Self::Batch,
        observer: &mut dyn Observer,
    ) -> Result<()>;

    /// Writes `module`, whose functions are in `batches`.
    fn write(
        options: &Options,
        module: &Module,
        batches: &[Self::Batch],
        file_type: FileType,
        out: &mut dyn Write,
    ) -> Result<()>;
}
