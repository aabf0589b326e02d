//! Turns a [`Module`](tinsel_mir::Module) and its compiled [`Code`](tinsel_mir::code::Code) into an ELF object.
//!
//! An [`Image`] gives each function and datum a place in a section, and adds unwind, exception and line tables.
//! It borrows the bytes and copies none. [`Image::write_elf`] streams it out as a 64-bit, little-endian
//! relocatable object; a loader can instead read its sections and relocations. [`write_assembly`] gives the
//! same program as text.

mod assembly;
mod data;
mod debug;
mod elf;
mod exceptions;
mod image;
mod section;
mod symbol_table;
mod unwind;

pub use assembly::write_assembly;
pub use image::{Image, Place};
pub use section::{Relocation, Section, SectionId, SectionKey, SectionKind, Target};
