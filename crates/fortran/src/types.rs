//! What is known of a descriptor when the code is built.

use std::fmt;

use tinsel_mir::{Error, Result, Symbol};

use crate::{Index, Layout, MAX_RANK};

/// The declared type of an array's elements. The number in an intrinsic type is its kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    /// `integer(kind)`.
    Integer(u8),
    /// `unsigned(kind)`.
    Unsigned(u8),
    /// `logical(kind)`.
    Logical(u8),
    /// `real(kind)`. Kind 3 is bfloat16, and kind 10 the x87's format.
    Real(u8),
    /// `complex(kind)`.
    Complex(u8),
    /// `character(length, kind)`.
    Character {
        /// The bytes in a character.
        kind: u8,
        /// The characters in an element, or `None` where a descriptor says.
        length: Option<Index>,
    },
    /// `type(c_ptr)`.
    CPointer,
    /// `type(c_funptr)`.
    CFunctionPointer,
    /// `type(t)`.
    Derived(Derived),
    /// `class(t)`.
    Class(Derived),
    /// `class(*)`.
    Unlimited,
    /// `type(*)`.
    Assumed,
}

/// A derived type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Derived {
    /// The distance between neighbours in an array.
    pub bytes: u32,
    /// flang's type descriptor, which for type `t` of module `m` is called `_QMmEXdtXt`. Polymorphism,
    /// finalization and derived-type I/O need it.
    pub info: Option<Symbol>,
}

impl Type {
    /// `character(length, kind)`.
    pub fn character(kind: u8, length: impl Into<Index>) -> Type {
        Type::Character { kind, length: Some(length.into()) }
    }

    /// The size of an element, if only the type decides it.
    pub(crate) fn fixed_bytes(self) -> Option<i64> {
        let real_bytes = |kind| match kind {
            3 => 2,
            10 => 16,
            _ => i64::from(kind),
        };
        match self {
            Type::Integer(kind) | Type::Unsigned(kind) | Type::Logical(kind) => Some(kind.into()),
            Type::Real(kind) => Some(real_bytes(kind)),
            Type::Complex(kind) => Some(2 * real_bytes(kind)),
            Type::CPointer | Type::CFunctionPointer => Some(8),
            Type::Derived(derived) => Some(derived.bytes.into()),
            Type::Character { .. } | Type::Class(_) | Type::Unlimited | Type::Assumed => None,
        }
    }

    /// Whether the elements' own type is known only from a descriptor.
    pub(crate) fn is_dynamic(self) -> bool {
        matches!(self, Type::Class(_) | Type::Unlimited | Type::Assumed)
    }

    /// Whether the elements may be of a derived type.
    pub(crate) fn may_be_derived(self) -> bool {
        self.is_dynamic() || matches!(self, Type::Derived(_))
    }

    /// The type as a descriptor has it, which is where a length is kept.
    pub(crate) fn without_length(self) -> Type {
        match self {
            Type::Character { kind, .. } => Type::Character { kind, length: None },
            other => other,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Type::Integer(kind) => write!(f, "integer({kind})"),
            Type::Unsigned(kind) => write!(f, "unsigned({kind})"),
            Type::Logical(kind) => write!(f, "logical({kind})"),
            Type::Real(kind) => write!(f, "real({kind})"),
            Type::Complex(kind) => write!(f, "complex({kind})"),
            Type::Character { kind, .. } => write!(f, "character(kind={kind})"),
            Type::CPointer => f.write_str("type(c_ptr)"),
            Type::CFunctionPointer => f.write_str("type(c_funptr)"),
            Type::Derived(derived) => write!(f, "a derived type of {} bytes", derived.bytes),
            Type::Class(derived) => write!(f, "the class of a derived type of {} bytes", derived.bytes),
            Type::Unlimited => f.write_str("class(*)"),
            Type::Assumed => f.write_str("type(*)"),
        }
    }
}

/// The number of dimensions. It converts from a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rank {
    /// So many; a scalar has none.
    Fixed(usize),
    /// As many as the descriptor says.
    Assumed,
}

impl From<usize> for Rank {
    fn from(rank: usize) -> Rank {
        Rank::Fixed(rank)
    }
}

impl Rank {
    /// The most dimensions that there may be.
    pub(crate) fn limit(self) -> usize {
        match self {
            Rank::Fixed(rank) => rank.min(MAX_RANK),
            Rank::Assumed => MAX_RANK,
        }
    }
}

/// What kind of variable a descriptor stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Attribute {
    /// Neither of the others, such as an assumed-shape argument.
    #[default]
    Other,
    /// A `pointer`.
    Pointer,
    /// An `allocatable`.
    Allocatable,
}

/// The declaration that a descriptor stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DescriptorType {
    /// The type of the elements.
    pub element: Type,
    /// The number of dimensions.
    pub rank: Rank,
    /// What kind of variable it is.
    pub attribute: Attribute,
}

impl DescriptorType {
    /// A variable that is neither a pointer nor allocatable.
    pub fn new(element: Type, rank: impl Into<Rank>) -> DescriptorType {
        DescriptorType { element, rank: rank.into(), attribute: Attribute::Other }
    }

    /// The same declaration with `attribute`.
    #[must_use]
    pub fn with(self, attribute: Attribute) -> DescriptorType {
        DescriptorType { attribute, ..self }
    }

    pub(crate) fn check(self, layout: &Layout) -> Result<()> {
        match self.rank {
            Rank::Fixed(rank) if rank > MAX_RANK => {
                Err(Error::invalid(format_args!("rank {rank} is above Fortran's limit of {MAX_RANK}")))
            }
            _ => layout.type_code(self.element).map(drop),
        }
    }
}

/// Checks that `found` of `what` are given for the `rank` dimensions of an array.
pub(crate) fn check_rank(rank: usize, found: usize, what: &str) -> Result<()> {
    if found == rank {
        return Ok(());
    }
    Err(Error::invalid(format_args!(
        "rank mismatch: an array of rank {rank} takes {rank} {what}, not {found}"
    )))
}
