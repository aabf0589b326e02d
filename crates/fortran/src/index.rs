//! Numbers and addresses that are known either now or at run time, and arithmetic that folds the former.

use tinsel_mir::builder::FunctionBuilder;
use tinsel_mir::{Error, IntCond, Llt, Op, Result, Symbol, Value};

/// A bound, extent, subscript or length. It converts from an integer and from a [`Value`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Index {
    /// A number.
    Constant(i64),
    /// A signed integer of any width.
    Value(Value),
}

impl From<i64> for Index {
    fn from(number: i64) -> Index {
        Index::Constant(number)
    }
}

impl From<Value> for Index {
    fn from(value: Value) -> Index {
        Index::Value(value)
    }
}

/// Where something lies. It converts from a [`Symbol`] and from a [`Value`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Address {
    /// Nowhere, as for a variable that is not allocated.
    Null,
    /// At a symbol.
    Symbol(Symbol),
    /// At a pointer of any address space. A descriptor holds it as a generic one.
    Value(Value),
}

impl From<Symbol> for Address {
    fn from(symbol: Symbol) -> Address {
        Address::Symbol(symbol)
    }
}

impl From<Value> for Address {
    fn from(value: Value) -> Address {
        Address::Value(value)
    }
}

impl Address {
    /// The address as a generic pointer.
    pub(crate) fn to_value(self, f: &mut FunctionBuilder) -> Result<Value> {
        let pointer = match self {
            Address::Null => f.zero(Llt::PTR),
            Address::Symbol(symbol) => f.address_of(symbol),
            Address::Value(pointer) => pointer,
        };
        match f.type_of(pointer) {
            Llt::PTR => Ok(pointer),
            ty if ty.is_pointer() && ty.address_space() != Some(0) && !ty.is_vector() => {
                Ok(f.addrspacecast(Llt::PTR, pointer))
            }
            ty => Err(Error::invalid(format_args!("a descriptor holds 64-bit pointers, and not {ty}"))),
        }
    }
}

/// The error for a global's initializer that is not constant.
pub(crate) fn not_constant() -> Error {
    Error::invalid("a global descriptor cannot depend on a run-time value")
}

/// 64-bit arithmetic on [`Index`]es. Without a builder, it can only fold.
pub(crate) struct Arithmetic<'f, 'm>(pub(crate) Option<&'f mut FunctionBuilder<'m>>);

impl<'m> Arithmetic<'_, 'm> {
    pub(crate) fn builder(&mut self) -> Result<&mut FunctionBuilder<'m>> {
        self.0.as_deref_mut().ok_or_else(not_constant)
    }

    /// The number that `index` is, if that is known now.
    pub(crate) fn constant(&self, index: impl Into<Index>) -> Option<i64> {
        match index.into() {
            Index::Constant(number) => Some(number),
            Index::Value(value) => {
                let f = self.0.as_deref()?;
                f.as_const(value).filter(|_| is_integer(f.type_of(value)))
            }
        }
    }

    /// `index` as an `i64`.
    pub(crate) fn value(&mut self, index: impl Into<Index>) -> Result<Value> {
        let index = index.into();
        let number = self.constant(index);
        let f = self.builder()?;
        match (number, index) {
            (Some(number), _) | (_, Index::Constant(number)) => Ok(f.int(Llt::I64, number)),
            (None, Index::Value(value)) => match f.type_of(value) {
                ty if is_integer(ty) => Ok(f.resize_signed(Llt::I64, value)),
                ty => Err(Error::invalid(format_args!("a Fortran index must be an integer, and not {ty}"))),
            },
        }
    }

    fn binary(&mut self, op: Op, a: Index, b: Index, fold: fn(i64, i64) -> i64) -> Result<Index> {
        match (op, self.constant(a), self.constant(b)) {
            (_, Some(a), Some(b)) => Ok(fold(a, b).into()),
            (Op::Mul, Some(0), _) | (Op::Mul, _, Some(0)) => Ok(0.into()),
            (Op::Add | Op::Sub | Op::Or, _, Some(0)) | (Op::Mul | Op::SDiv, _, Some(1)) => Ok(a),
            (Op::Add | Op::Or, Some(0), _) | (Op::Mul, Some(1), _) => Ok(b),
            (Op::SDiv, _, Some(-1)) => self.sub(0, a),
            _ => {
                let (a, b) = (self.value(a)?, self.value(b)?);
                Ok(self.builder()?.binary(op, a, b).into())
            }
        }
    }

    /// The product of two sizes, which is an error if it is constant and too large.
    pub(crate) fn mul_sizes(&mut self, a: impl Into<Index>, b: impl Into<Index>) -> Result<Index> {
        let (a, b) = (a.into(), b.into());
        match (self.constant(a), self.constant(b)) {
            (Some(a), Some(b)) if a.checked_mul(b).is_none() => {
                Err(Error::invalid(format_args!("a size of {a} times {b} overflows 64 bits")))
            }
            _ => self.mul(a, b),
        }
    }

    /// How many numbers `first:last:step` counts.
    pub(crate) fn count(&mut self, first: Index, last: Index, step: Index) -> Result<Index> {
        match [first, last, step].map(|index| self.constant(index).map(i128::from)) {
            [_, _, Some(0)] => Err(Error::invalid("a section has a step of zero")),
            [Some(first), Some(last), Some(step)] => {
                i64::try_from(((last - first + step) / step).max(0)).map(Index::from).map_err(|_| {
                    Error::invalid(format_args!("the extent of {first}:{last}:{step} overflows 64 bits"))
                })
            }
            _ => {
                let start = self.sub(first, step)?;
                let span = self.sub(last, start)?;
                let steps = self.binary(Op::SDiv, span, step, i64::wrapping_div)?;
                self.max(steps, 0)
            }
        }
    }

    /// `then` if `extent` is zero, and else `otherwise`.
    pub(crate) fn if_empty(&mut self, extent: Index, then: i64, otherwise: Index) -> Result<Index> {
        match self.constant(extent) {
            Some(0) => Ok(then.into()),
            None if self.constant(otherwise) != Some(then) => {
                let [extent, then, otherwise] =
                    [self.value(extent)?, self.value(then)?, self.value(otherwise)?];
                let f = self.builder()?;
                let is_empty = f.icmp(IntCond::Eq, extent, 0);
                Ok(f.select(is_empty, then, otherwise).into())
            }
            _ => Ok(otherwise),
        }
    }

    /// `offset`, moved on to `subscript` in a dimension that starts at `origin`.
    pub(crate) fn advance(
        &mut self,
        offset: Index,
        subscript: Index,
        origin: Index,
        stride: Index,
    ) -> Result<Index> {
        let position = self.sub(subscript, origin)?;
        let distance = self.mul(position, stride)?;
        self.add(offset, distance)
    }

    /// The address `bytes` past `base`.
    pub(crate) fn displace(&mut self, base: Value, bytes: Index) -> Result<Value> {
        if let Some(bytes) = self.constant(bytes) {
            return Ok(self.builder()?.offset(base, bytes));
        }
        let bytes = self.value(bytes)?;
        Ok(self.builder()?.element(base, bytes, 1))
    }
}

macro_rules! wrapping_operations {
    ($($name:ident = $op:ident, $fold:expr;)+) => {
        impl Arithmetic<'_, '_> {
            $(pub(crate) fn $name(&mut self, a: impl Into<Index>, b: impl Into<Index>) -> Result<Index> {
                self.binary(Op::$op, a.into(), b.into(), $fold)
            })+
        }
    };
}

wrapping_operations! {
    add = Add, i64::wrapping_add;
    sub = Sub, i64::wrapping_sub;
    mul = Mul, i64::wrapping_mul;
    max = SMax, i64::max;
    and = And, |a, b| a & b;
    or = Or, |a, b| a | b;
    shl = Shl, |a, b| a << b;
}

fn is_integer(ty: Llt) -> bool {
    ty.is_integral() && !ty.is_pointer() && !ty.is_vector()
}
