//! The stages after selection that native targets share: allocation, frame and block layout, and encoding.
//!
//! A target implements [`NativeTarget`], and [`NativeCompiler`] turns its functions into
//! [`Code`](tinsel_mir::code::Code).

mod assembler;
mod compiler;
mod detached;
mod emitter;
mod frame;
mod layout;
mod operands;
mod print;
mod target;

pub use assembler::{Assembler, Label, Padding};
pub use compiler::NativeCompiler;
pub use detached::{Detached, Encoded};
pub use emitter::Emitter;
pub use frame::{FrameBases, FrameRequest, MAX_FRAME_BYTES};
pub use operands::{Location, Operands, Place};
pub use target::{Branches, NativeTarget, Registers};
