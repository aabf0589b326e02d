//! The types that a compiler backend reasons about.
//!
//! - [`Llt`], a low-level type, is open: an integer of any width, a float of a named format, a pointer in an
//!   address space, or a vector of those.
//! - [`Mvt`], a machine value type, is one of a closed, dense set of register-sized types. It indexes tables.
//! - [`DataLayout`] gives the sizes and alignments of types in memory.
//!
//! ```
//! use tinsel_types::{DataLayout, Llt, Mvt};
//!
//! let quad = Llt::F32.with_lanes(4);
//! assert_eq!(quad.to_string(), "v4f32");
//! assert_eq!(quad.mvt(), Some(Mvt::V4F32));
//! assert_eq!(Llt::int(24).mvt(), None);
//!
//! let layout: DataLayout = "e-i64:64-i128:128-f80:128".parse()?;
//! assert_eq!(layout.alloc_bytes(Llt::F80), 16);
//! # Ok::<(), tinsel_types::LayoutError>(())
//! ```

mod align;
mod float;
mod layout;
mod llt;
mod mvt;

pub use align::Align;
pub use float::FloatFormat;
pub use layout::{DataLayout, LayoutError};
pub use llt::{Element, Llt, ParseTypeError};
pub use mvt::{Mvt, MvtSet};
