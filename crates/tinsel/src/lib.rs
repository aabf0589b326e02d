//! A compiler backend to embed in JIT and ahead-of-time compilers.

mod backend;
mod compiler;
mod input;
mod pipeline;
mod source;
mod targets;

pub use backend::{Backend, FileType};
pub use compiler::{Artifact, Compiler};
pub use input::{Input, InputOptions};
pub use pipeline::Threads;
pub use source::{Scratch, Source};
pub use tinsel_mir as mir;
pub use tinsel_mir::{CpuRequest, Error, ErrorKind, Result};
pub use tinsel_select::{Observer, Options, Relocation, Snapshot, Stage, Tier};
