//! A compiler backend to embed in JIT and ahead-of-time compilers.

mod backend;
mod compiler;
mod input;
mod native;
mod pipeline;
mod source;
mod targets;

pub use backend::{Backend, FileType};
pub use compiler::{Artifact, Compiler};
pub use input::{Input, InputOptions};
pub use pipeline::Threads;
pub use source::{Scratch, Source};
pub use tinsel_emit::{NativeCompiler, NativeTarget};
pub use tinsel_mir as mir;
pub use tinsel_mir::builder::{FunctionBuilder, ModuleBuilder, Operand, Successor, Variable};
pub use tinsel_mir::{
    Access, Align, Block, CallConv, CpuRequest, Error, ErrorKind, Flags, FloatCond, IntCond, Linkage, Llt,
    Ordering, Param, ParamFlags, ReduceOp, Result, RmwOp, Signature, SourceLocation, Symbol, Value,
};
pub use tinsel_select::{Observer, Options, Relocation, Snapshot, Stage, Tier};
