//! Calls to and from C functions that take or return structs and unions by value.
//!
//! A [`CType`] describes a value. A target turns a [`Prototype`] of those into a [`CSignature`], which says how its
//! C convention passes each one. In the builder, an aggregate is always the address of its bytes.

use super::FunctionBuilder;
use crate::verify::count;
use crate::{Access, Align, Llt, Param, ParamFlags, Signature, Value};

/// No convention passes a larger aggregate in registers, so its scalars need not be listed.
const LARGEST_LISTED: u64 = 64;

/// A C type, with every scalar at its natural alignment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CType {
    size: u64,
    align: Align,
    as_scalar: Option<Param>,
    scalars: Vec<(u64, Llt)>,
    offsets: Vec<u64>,
}

impl CType {
    /// A float, a pointer, a vector, or an integer of at least 32 bits.
    pub fn scalar(ty: Llt) -> CType {
        let align = Align::covering(ty.store_bytes().into());
        CType {
            size: align.bytes(),
            align,
            as_scalar: Some(Param::new(ty)),
            scalars: vec![(0, ty)],
            offsets: Vec::new(),
        }
    }

    /// A signed integer.
    pub fn signed(ty: Llt) -> CType {
        CType::integer(ty, ParamFlags::SEXT)
    }

    /// An unsigned integer. `_Bool` is an unsigned `i1`.
    pub fn unsigned(ty: Llt) -> CType {
        CType::integer(ty, ParamFlags::ZEXT)
    }

    fn integer(ty: Llt, extension: ParamFlags) -> CType {
        let flags = if ty.bits() < 32 { extension } else { ParamFlags::empty() };
        CType { as_scalar: Some(Param::new(ty).with(flags)), ..CType::scalar(ty) }
    }

    /// A `struct`.
    pub fn structure(fields: &[CType]) -> CType {
        CType::aggregate(fields, |end, field| (field.align.round_up(end), field.align))
    }

    /// A `struct` without padding.
    pub fn packed(fields: &[CType]) -> CType {
        CType::aggregate(fields, |end, _| (end, Align::ONE))
    }

    /// A `union`.
    pub fn union(fields: &[CType]) -> CType {
        CType::aggregate(fields, |_, field| (0, field.align))
    }

    /// An array, as a field of an aggregate.
    pub fn array(element: &CType, len: u64) -> CType {
        let size = element.size.saturating_mul(len);
        let listed = if (1..=LARGEST_LISTED).contains(&size) { len } else { 0 };
        let scalars = (0..listed).flat_map(|index| element.scalars_at(index * element.size)).collect();
        CType { size, align: element.align, as_scalar: None, scalars, offsets: Vec::new() }
    }

    /// `place` gives a field's offset and the alignment that it needs, from the end of those before it.
    fn aggregate(fields: &[CType], place: fn(u64, &CType) -> (u64, Align)) -> CType {
        let mut whole =
            CType { size: 0, align: Align::ONE, as_scalar: None, scalars: Vec::new(), offsets: Vec::new() };
        for field in fields {
            let (offset, align) = place(whole.size, field);
            (whole.size, whole.align) =
                (whole.size.max(offset.saturating_add(field.size)), whole.align.max(align));
            whole.offsets.push(offset);
        }
        whole.size = whole.align.round_up(whole.size);
        if whole.size <= LARGEST_LISTED {
            for scalar in
                fields.iter().zip(&whole.offsets).flat_map(|(field, &offset)| field.scalars_at(offset))
            {
                if !whole.scalars.contains(&scalar) {
                    whole.scalars.push(scalar);
                }
            }
        }
        whole
    }

    fn scalars_at(&self, start: u64) -> impl Iterator<Item = (u64, Llt)> {
        self.scalars.iter().map(move |&(offset, ty)| (start + offset, ty))
    }

    /// `sizeof`.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// `alignof`.
    pub fn align(&self) -> Align {
        self.align
    }

    /// The offset of each field of a struct or union.
    pub fn offsets(&self) -> &[u64] {
        &self.offsets
    }

    /// How it is passed, if it is no aggregate.
    pub fn as_scalar(&self) -> Option<Param> {
        self.as_scalar
    }

    /// The offset and type of every scalar in it, if it has at most 64 bytes.
    pub fn scalars(&self) -> &[(u64, Llt)] {
        &self.scalars
    }
}

/// The type of a C function, or of one call to a variadic one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Prototype {
    /// The parameters. For a call, the variable arguments follow, promoted as in C.
    pub params: Vec<CType>,
    /// The result, or `None` for `void`.
    pub result: Option<CType>,
    /// For a variadic function, how many parameters are fixed.
    pub variadic_after: Option<usize>,
}

/// Some bytes of an aggregate that travel in one register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece {
    /// Where they start.
    pub offset: u32,
    /// How many there are.
    pub bytes: u32,
    /// The type that carries them in its low end.
    pub ty: Llt,
}

/// How one C value crosses a call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Passing {
    /// As one value.
    Scalar,
    /// As one value for each piece.
    Pieces(Vec<Piece>),
    /// As an address: a `BYVAL` parameter, or for the result, a first parameter that is `SRET`.
    Memory,
}

/// A [`Prototype`] as one target passes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CSignature {
    /// What to declare the function with.
    pub signature: Signature,
    /// Each parameter, and how it is passed.
    pub params: Vec<(CType, Passing)>,
    /// The result, and how it is passed.
    pub result: Option<(CType, Passing)>,
}

impl FunctionBuilder<'_> {
    /// Calls the C function at `callee`. An aggregate result is put in a new stack slot.
    pub fn call_c(&mut self, callee: Value, c: &CSignature, args: &[Value]) -> Option<Value> {
        if args.len() != c.params.len() {
            return Some(
                self.misuse(format_args!("the C function takes {}", count(c.params.len(), "argument"))),
            );
        }
        let returned_in = match &c.result {
            Some((ty, Passing::Memory)) => Some(self.stack_slot(ty.size, ty.align)),
            _ => None,
        };
        let mut values = Vec::from_iter(returned_in);
        for ((ty, passing), &arg) in c.params.iter().zip(args) {
            self.take_apart(ty, passing, arg, &mut values);
        }
        let results = self.call_indirect(callee, c.signature.clone(), &values);
        let (ty, passing) = c.result.as_ref()?;
        returned_in.or_else(|| Some(self.put_together(ty, passing, &mut results.into_iter())))
    }

    /// The parameters of this function, which was declared with the signature of `c`.
    pub fn c_params(&mut self, c: &CSignature) -> Vec<Value> {
        if self.draft.function.signature != c.signature {
            self.misuse(format_args!("the function was not declared with the C signature {}", c.signature));
        }
        let hidden = usize::from(matches!(c.result, Some((_, Passing::Memory))));
        let mut values = Vec::from(self.all_params()).into_iter().skip(hidden);
        c.params.iter().map(|(ty, passing)| self.put_together(ty, passing, &mut values)).collect()
    }

    /// Returns `value` from this function, which was declared with the signature of `c`.
    pub fn ret_c(&mut self, c: &CSignature, value: Option<Value>) {
        let mut values = Vec::new();
        match (&c.result, value, self.all_params().first()) {
            (Some((ty, Passing::Memory)), Some(value), Some(&to)) => {
                self.memcpy(to, value, ty.size as i64, ty.align)
            }
            (Some((ty, passing)), Some(value), _) => self.take_apart(ty, passing, value, &mut values),
            (None, None, _) => {}
            _ => _ = self.misuse("`ret_c` takes a value exactly if the C function has a result"),
        }
        self.ret(&values);
    }

    fn take_apart(&mut self, ty: &CType, passing: &Passing, value: Value, values: &mut Vec<Value>) {
        let Passing::Pieces(pieces) = passing else { return values.push(value) };
        for piece in pieces {
            let (address, access) = self.locate(ty, piece, value);
            values.push(match piece.narrow_type() {
                None => self.load_with(piece.ty, address, access),
                Some(narrow) => {
                    let bits = self.load_with(narrow, address, access);
                    let bits = self.zext(piece.ty.as_int(), bits);
                    self.bitcast(piece.ty, bits)
                }
            });
        }
    }

    /// The C value that the next of `values` carry. An aggregate in pieces is put in a new stack slot.
    fn put_together(
        &mut self,
        ty: &CType,
        passing: &Passing,
        values: &mut dyn Iterator<Item = Value>,
    ) -> Value {
        let mut next =
            |f: &mut Self| values.next().unwrap_or_else(|| f.misuse("the C signature is malformed"));
        let Passing::Pieces(pieces) = passing else { return next(self) };
        let slot = self.stack_slot(ty.size, ty.align);
        for piece in pieces {
            let mut value = next(self);
            if let Some(narrow) = piece.narrow_type() {
                let bits = self.bitcast(piece.ty.as_int(), value);
                value = self.trunc(narrow, bits);
            }
            let (address, access) = self.locate(ty, piece, slot);
            self.store_with(value, address, access);
        }
        slot
    }

    fn locate(&mut self, ty: &CType, piece: &Piece, base: Value) -> (Value, Access) {
        (self.offset(base, piece.offset.into()), Access::new(ty.align).at_offset(piece.offset.into()))
    }
}

impl Piece {
    /// The integer of just its bytes, if those do not fill its type.
    fn narrow_type(&self) -> Option<Llt> {
        (1..self.ty.store_bytes()).contains(&self.bytes).then(|| Llt::int(8 * self.bytes))
    }
}
