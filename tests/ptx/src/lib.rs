//! A PTX interpreter, so that GPU code is tested without a GPU.
//!
//! It is stricter than the hardware. A launch fails on a misaligned or out-of-bounds access, a pointer used in
//! the wrong address space, a barrier or shuffle that can never complete, and a location that is both written
//! and read through `ld.global.nc` or `ldu`. Registers and memory start as garbage. Checking the types of
//! operands is left to [`ptxas`]. Approximate instructions are more exact here than on a GPU.
//!
//! ```
//! use tinsel_ptx::{Gpu, Launch};
//!
//! let mut gpu = Gpu::default();
//! let module = gpu.load(
//!     ".version 6.3 .target sm_75 .address_size 64
//!      .entry count(.param .b64 total) {
//!        .reg .b64 %at; .reg .b32 %old;
//!        ld.param.b64 %at, [total];
//!        atom.add.u32 %old, [%at], 1;
//!        ret;
//!      }",
//! )?;
//! let total = gpu.upload(&[0u32]);
//! gpu.launch(&module, "count", Launch::linear(2, 40), &[&total.to_le_bytes()])?;
//! assert_eq!(gpu.download::<u32>(total, 1)?, [80]);
//! # Ok::<(), tinsel_ptx::Fault>(())
//! ```

mod access;
mod block;
mod float;
mod instruction;
mod integer;
mod lex;
mod memory;
mod parse;
mod printf;
mod program;
pub mod ptxas;
mod thread;

use std::fmt;

use bytemuck::Pod;

use crate::block::Grid;
use crate::memory::{Arena, Space};
pub use crate::program::Module;

/// Why a module did not load, or a launch stopped.
#[derive(Clone, PartialEq, Eq)]
pub struct Fault(pub String);

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Fault {}

type Result<T> = std::result::Result<T, Fault>;

/// A [`Fault`] from a format string.
macro_rules! fault {
    ($($text:tt)+) => { $crate::Fault(format!($($text)+)) };
}
pub(crate) use fault;

/// The shape of a launch.
#[derive(Clone, Copy, Debug)]
pub struct Launch {
    /// The blocks in the grid, by dimension.
    pub grid: [u32; 3],
    /// The threads in a block, by dimension.
    pub block: [u32; 3],
    /// The size of each block's dynamic shared memory.
    pub shared_bytes: u32,
}

impl Launch {
    /// `blocks` blocks of `threads` threads, in one dimension.
    pub const fn linear(blocks: u32, threads: u32) -> Launch {
        Launch { grid: [blocks, 1, 1], block: [threads, 1, 1], shared_bytes: 0 }
    }
}

/// A simulated device: its memory, and what its kernels have printed.
pub struct Gpu {
    global: Arena,
    constant: Arena,
    /// The output of `vprintf`.
    pub printed: String,
    /// The instructions run so far.
    pub steps: u64,
    /// A launch fails once `steps` passes this, so that an endless loop does not hang a test.
    pub step_limit: u64,
}

impl Default for Gpu {
    fn default() -> Gpu {
        let [global, constant] = [Space::Global, Space::Const].map(Arena::of);
        Gpu { global, constant, printed: String::new(), steps: 0, step_limit: 2_000_000_000 }
    }
}

impl Gpu {
    /// Parses `ptx` and places its variables in memory.
    pub fn load(&mut self, ptx: &str) -> Result<Module> {
        parse::module(ptx, self)
    }

    /// Copies `items` to new global memory, and gives its address.
    pub fn upload<T: Pod>(&mut self, items: &[T]) -> u64 {
        self.global.add(bytemuck::cast_slice(items).to_vec(), 256)
    }

    /// Frees what [`upload`](Self::upload) gave.
    pub fn free(&mut self, address: u64) -> Result<()> {
        self.global.remove(address)
    }

    /// Reads `count` items of global or constant memory.
    pub fn download<T: Pod>(&mut self, address: u64, count: usize) -> Result<Vec<T>> {
        let bytes = self.host_view(address, count * size_of::<T>())?;
        Ok(bytes.chunks(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect())
    }

    /// Overwrites global or constant memory.
    pub fn write<T: Pod>(&mut self, address: u64, items: &[T]) -> Result<()> {
        self.host_view(address, size_of_val(items))?.copy_from_slice(bytemuck::cast_slice(items));
        Ok(())
    }

    fn host_view(&mut self, address: u64, bytes: usize) -> Result<&mut [u8]> {
        match Space::of_generic(address) {
            (Space::Const, address) => self.constant.bytes(address, bytes),
            _ => self.global.bytes(address, bytes),
        }
    }

    /// Runs a kernel to its end. Each argument is the bytes of one parameter.
    pub fn launch(&mut self, module: &Module, kernel: &str, shape: Launch, args: &[&[u8]]) -> Result<()> {
        let function = module.function(kernel).filter(|function| function.is_kernel);
        let function = function.ok_or_else(|| fault!("there is no kernel `{kernel}`"))?;
        Grid::new(self, module, shape).run(function, args).map(drop)
    }

    /// Runs a device function on one thread, and gives the bytes of its result.
    pub fn call(&mut self, module: &Module, name: &str, args: &[&[u8]]) -> Result<Vec<u8>> {
        let function = module.function(name).filter(|function| !function.is_kernel);
        let function = function.ok_or_else(|| fault!("there is no device function `{name}`"))?;
        Grid::new(self, module, Launch::linear(1, 1)).run(function, args)
    }
}
