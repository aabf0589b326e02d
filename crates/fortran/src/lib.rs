//! Fortran array descriptors (`CFI_cdesc_t`, or *boxes*) as operations on Tinsel's builder.
//!
//! [`Fortran::embox`] describes an [`Array`] in memory and [`Descriptor::rebox`] describes what another
//! descriptor does, each through a [`View`] that may take a section or a part of each element. A [`Descriptor`]
//! answers inquiries. All of it is generic MIR, for any target, in the [`Layout`] of flang or of gfortran.
//!
//! As with the builder's own operations, a mistake comes out of
//! [`finish`](tinsel_mir::builder::FunctionBuilder::finish).
//!
//! ```
//! use tinsel_fortran::{Array, Fortran, Layout, Subscript, Type, View};
//! use tinsel_mir::builder::ModuleBuilder;
//! use tinsel_mir::{Llt, Signature};
//!
//! // real :: a(2:11, 3)
//! // call consume(a(9:3:-2, 2))
//! let mut module = ModuleBuilder::new();
//! let consume = module.declare_function("consume", Signature::new(&[Llt::PTR], &[]))?;
//! let mut f = module.function("produce", Signature::new(&[Llt::PTR], &[]))?;
//! let [a] = f.params();
//! let fortran = Fortran::new(&mut f, &Layout::FLANG);
//! let array = Array::new(a, Type::Real(4)).shape([10, 3]);
//! let view = View::whole().origins([2, 1]).section([Subscript::triplet(9, 3, -2), Subscript::at(2)]);
//! let section = fortran.embox(&mut f, &array, &view.bind_c());
//! f.call(consume, &[section.address()]);
//! f.ret(&[]);
//! f.finish()?;
//! # Ok::<(), tinsel_mir::Error>(())
//! ```

mod array;
mod contents;
mod descriptor;
mod global;
mod index;
mod inquiry;
mod layout;
mod types;
mod view;

pub use array::Array;
pub use descriptor::{Descriptor, Fortran, Storage};
pub use global::define_global;
pub use index::{Address, Index};
pub use layout::{Layout, MAX_RANK};
pub use types::{Attribute, Derived, DescriptorType, Rank, Type};
pub use view::{Subscript, View};
