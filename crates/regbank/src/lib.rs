//! A machine's registers, and which of them hold each type.
//!
//! A *bank* is a group of registers between which a plain move exists. A *class* is a subset of one bank,
//! with the size of the values that it holds. A [`RegisterFile`] describes both; the rule compiler generates
//! one for each target. [`BankAssignment`] maps each legal type to its class under a set of CPU [`Features`].
//!
//! ```
//! use tinsel_regbank::*;
//! use tinsel_types::{Llt, Mvt};
//!
//! const VECTORS: Features = Features(1);
//! static FILE: RegisterFile = RegisterFile {
//!     registers: &[Register { name: "v0", encoding: 0, dwarf: 32 }],
//!     banks: &["vector"],
//!     classes: &[Class { name: "quad", bank: BankId(0), registers: RegSet(1), bytes: 16 }],
//!     homes: &[Home { ty: Mvt::V4F32, class: ClassId(0), needs: VECTORS }],
//! };
//!
//! let ty = Llt::F32.with_lanes(4);
//! assert_eq!(BankAssignment::new(&FILE, VECTORS).class_of(ty), Some(ClassId(0)));
//! assert_eq!(BankAssignment::new(&FILE, Features::NONE).class_of(ty), None);
//! ```

mod assignment;
mod file;
mod set;

pub use assignment::{BankAssignment, Features, Home};
pub use file::{BankId, Class, ClassId, Register, RegisterFile};
pub use set::{PReg, RegSet};
