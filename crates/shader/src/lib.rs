//! Shader math as generic MIR, so that one formula serves vector code on a CPU and scalar code on a GPU.
//!
//! Three things reach the same formulas: the methods of [`Shader`], LLVM's `llvm.dx.*` intrinsics, and
//! operations such as [`Op::Exp`](tinsel_mir::Op::Exp) that may be approximated or have no library to call.
//! They stay single instructions until [`expand`] knows the [`Machine`]. The `tinsel` crate calls that for
//! each function that [`has_math`].
//!
//! ```
//! use tinsel_mir::builder::ModuleBuilder;
//! use tinsel_mir::{Llt, Signature};
//! use tinsel_shader::ShaderMath;
//!
//! let float3 = Llt::F32.with_lanes(3);
//! let mut module = ModuleBuilder::new();
//! let mut f = module.function("highlight", Signature::new(&[float3, float3], &[Llt::F32]))?;
//! let [normal, halfway] = f.params();
//! let halfway = f.shader().normalize(halfway);
//! let cosine = f.shader().dot(normal, halfway);
//! let cosine = f.shader().saturate(cosine);
//! let highlight = f.shader().pow(cosine, 32.0);
//! f.ret(&[highlight]);
//! f.finish()?;
//! # Ok::<(), tinsel_mir::Error>(())
//! ```

mod builder;
mod elementary;
mod emitter;
mod expand;
mod geometry;
mod intrinsic;
mod lanewise;
mod term;

pub use builder::{Shader, ShaderMath};
pub use expand::{Machine, expand, has_math};
