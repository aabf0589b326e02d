//! What the legalizer must know of a target besides its [`Legality`].

use tinsel_mir::{Llt, Value};

use super::Rewriter;
use crate::Legality;

/// A target's habits, as far as they shape legalization.
///
/// Start from [`Conventions::HOSTED`] and override what differs.
#[derive(Clone, Copy, Debug)]
pub struct Conventions {
    /// The type of a function's address, and of pointers that library functions take.
    pub pointer: Llt,
    /// The type of a stack slot's address.
    pub stack_pointer: Llt,
    /// Whether libc, libm, libgcc and libatomic can be called. Without them, an operation is expanded inline
    /// or refused.
    pub library_calls: bool,
    /// Whether a load or store may be aligned to less than its size. If not, such an access is split.
    pub misaligned_access: bool,
    /// The most stores that an inline `memcpy`, `memmove` or `memset` may take.
    pub inline_stores: u32,
    /// The fewest cases that earn a jump table.
    pub jump_table_cases: u32,
    /// Where the stack protector's canary lies.
    pub stack_guard: StackGuard,
    /// Whether results with these legal parts fit in registers. If not, they go through a hidden first
    /// parameter with [`SRET`](tinsel_mir::ParamFlags::SRET). Not asked about a single part.
    pub results_fit: fn(&[Llt]) -> bool,
    /// How a value crosses calls. Asked about every type that is illegal or has `i1` lanes.
    pub passing: fn(Llt, &Legality) -> Passing,
    /// Gets the first go at an instruction whose types are legal and whose operation is not. It emits a
    /// replacement and gives its result (any value, if the instruction has none), or declines with `None`.
    pub rewrite: fn(&mut Rewriter, Value) -> Option<Value>,
}

impl Conventions {
    /// A 64-bit CPU under an operating system, with two integer and two other result registers.
    pub const HOSTED: Conventions = Conventions {
        pointer: Llt::PTR,
        stack_pointer: Llt::PTR,
        library_calls: true,
        misaligned_access: true,
        inline_stores: 8,
        jump_table_cases: 4,
        stack_guard: StackGuard::Symbol("__stack_chk_guard"),
        results_fit: |parts| {
            let integers = parts.iter().filter(|ty| ty.is_integral() && !ty.is_vector()).count();
            integers <= 2 && parts.len() - integers <= 2
        },
        passing: Passing::standard,
        rewrite: |_, _| None,
    };
}

/// Where the stack protector's canary lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StackGuard {
    /// In a global variable of the C library.
    Symbol(&'static str),
    /// This many bytes past the thread pointer.
    ThreadOffset(i32),
    /// Nowhere: a function that asks for a protector is refused.
    Missing,
}

/// How a value is cut into the parts that cross a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Passing {
    /// What the value is padded to: it has at least as many lanes, and they are at least as wide.
    pub padded: Llt,
    /// The legal type of each part. The parts are the bits of `padded`, from the low end.
    pub part: Llt,
}

impl Passing {
    /// What LLVM does with a type on which the ABI is silent.
    pub fn standard(ty: Llt, _legality: &Legality) -> Passing {
        Passing { padded: ty, part: ty }
    }

    /// The number of parts.
    pub fn parts(self) -> u32 {
        self.padded.bits() / self.part.bits()
    }
}
