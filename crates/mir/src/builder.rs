//! Builds modules and functions, with checks.
//!
//! A [`ModuleBuilder`] declares functions and data. A [`FunctionBuilder`] adds one function's instructions, and
//! turns its [`Variable`]s into SSA form. Its operations do not fail one by one: the first mistake comes out of
//! [`FunctionBuilder::finish`], as an error that shows the instruction.
//!
//! ```
//! use tinsel_mir::builder::ModuleBuilder;
//! use tinsel_mir::{Llt, Signature};
//!
//! let mut module = ModuleBuilder::new();
//! let mut f = module.function("sum", Signature::new(&[Llt::PTR, Llt::I64], &[Llt::F64]))?;
//! let [numbers, count] = f.params();
//! let zero = f.float(Llt::F64, 0.0);
//! let total = f.variable(zero);
//! f.for_range(0, count, |f, index| {
//!     let address = f.element(numbers, index, 8);
//!     let number = f.load(Llt::F64, address);
//!     f.update(total, |f, total| f.fadd(total, number));
//! });
//! let total = f.get(total);
//! f.ret(&[total]);
//! f.finish()?;
//! assert!(module.to_string().contains("b1(%3: i64, %4: f64):"));
//! # Ok::<(), tinsel_mir::Error>(())
//! ```

pub mod c;
mod calls;
mod control;
mod function;
mod memory;
mod module;
mod operations;
mod variables;

pub use calls::Results;
pub use control::Successor;
pub use function::FunctionBuilder;
pub use module::ModuleBuilder;
pub use operations::Operand;
pub use variables::Variable;
