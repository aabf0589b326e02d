//! LLVM's types, and how they lie in memory.
//!
//! Types are compared by structure, pointers forget what they point to, and `<1 x T>` is `T`. That accepts a
//! little more than LLVM does, and changes the meaning of nothing.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tinsel_mir::{Align, DataLayout, Element, Error, FloatFormat, Llt, Result};

use crate::limits;

/// An LLVM type. Scalars and vectors need no table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Type {
    /// Void unless this is a scalar or a vector.
    pub llt: Llt,
    /// Zero for void, scalars and vectors; otherwise the type's place in [`Types`].
    id: u32,
}

impl Type {
    pub(crate) const VOID: Type = Type::of(Llt::VOID);
    pub(crate) const I1: Type = Type::of(Llt::I1);
    pub(crate) const LABEL: Type = Type { llt: Llt::VOID, id: 1 };
    pub(crate) const METADATA: Type = Type { llt: Llt::VOID, id: 2 };
    pub(crate) const TOKEN: Type = Type { llt: Llt::VOID, id: 3 };
    /// A structure without a body.
    pub(crate) const OPAQUE: Type = Type { llt: Llt::VOID, id: 4 };
    const BUILT_IN: [&str; 5] = ["void", "label", "metadata", "token", "opaque"];

    #[inline]
    pub(crate) const fn of(llt: Llt) -> Type {
        Type { llt, id: 0 }
    }

    /// Whether one MIR value holds it: whether it is a scalar or a vector.
    #[inline]
    pub(crate) fn is_single(self) -> bool {
        !self.llt.is_void()
    }

    /// Whether the lanes are integers and not pointers.
    #[inline]
    pub(crate) fn is_integer(self) -> bool {
        self.llt.is_integral() && !self.llt.is_pointer()
    }

    #[inline]
    pub(crate) fn is_scalar_integer(self) -> bool {
        self.is_integer() && !self.llt.is_vector()
    }

    #[inline]
    pub(crate) fn is_scalar_pointer(self) -> bool {
        self.llt.is_pointer() && !self.llt.is_vector()
    }
}

pub(crate) type TypeList = SmallVec<[Type; 4]>;

/// What a type that is not a scalar or a vector consists of.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Shape {
    Array {
        element: Type,
        len: u64,
    },
    Struct {
        fields: TypeList,
        packed: bool,
    },
    Function(FunctionType),
    /// One of [`Type::BUILT_IN`].
    BuiltIn(&'static str),
    /// A type that is an error only if something uses it.
    Refused(Box<str>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FunctionType {
    pub result: Type,
    pub params: TypeList,
    pub variadic: bool,
}

/// The facts of a type that has a size.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Layout {
    /// The distance between neighbours in an array.
    pub bytes: u64,
    pub align: Align,
    /// How many scalars and vectors it holds, saturating.
    pub leaves: u32,
    /// How many members, at any depth, a search for those visits, saturating.
    pub members: u32,
    /// If it is or holds an array: the size of its largest array of `i8`, saturating.
    pub buffer_bytes: Option<u32>,
}

/// A field of a structure or an element of an array.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Member {
    pub ty: Type,
    pub offset: u64,
    /// How many leaves of the aggregate come before it, saturating.
    pub first_leaf: u32,
}

#[derive(Debug)]
struct Compound {
    shape: Shape,
    /// The layout, or the type inside that has none.
    layout: std::result::Result<Layout, Type>,
    fields: Box<[Member]>,
}

/// The types of a module, or those that its functions add to them.
#[derive(Debug, Default)]
pub(crate) struct Types {
    parent: Option<Arc<Types>>,
    /// The id of `compounds[0]`.
    first: u32,
    compounds: Vec<Compound>,
    ids: FxHashMap<Shape, Type>,
    data_layout: DataLayout,
    /// The layouts of the commonest types, which [`DataLayout`] has to search for.
    common: [(Llt, Layout); 8],
    default_pointer: Llt,
}

impl Types {
    pub(crate) fn new(data_layout: DataLayout) -> Types {
        let pointer = data_layout.pointer(0).unwrap_or(Llt::PTR);
        let common = [Llt::I8, pointer, Llt::I32, Llt::I64, Llt::F64, Llt::F32, Llt::I16, Llt::I1]
            .map(|llt| (llt, single_layout(&data_layout, llt)));
        let mut types = Types { data_layout, common, default_pointer: pointer, ..Types::default() };
        for name in Type::BUILT_IN {
            types.intern(Shape::BuiltIn(name));
        }
        types
    }

    /// Makes this table an extension of `parent`, and says whether it was not one already.
    pub(crate) fn extend(&mut self, parent: &Arc<Types>) -> bool {
        let is_new = !self.parent.as_ref().is_some_and(|current| Arc::ptr_eq(current, parent));
        if is_new {
            *self = Types {
                parent: Some(parent.clone()),
                first: parent.compounds.len() as u32,
                compounds: Vec::new(),
                ids: FxHashMap::default(),
                data_layout: parent.data_layout.clone(),
                ..**parent
            };
        }
        is_new
    }

    pub(crate) fn data_layout(&self) -> &DataLayout {
        &self.data_layout
    }

    /// The pointer of address space 0.
    #[inline]
    pub(crate) fn default_pointer(&self) -> Llt {
        self.default_pointer
    }

    pub(crate) fn pointer(&mut self, space: u64) -> Type {
        if space == 0 {
            return Type::of(self.default_pointer);
        }
        let Some((space, pointer)) =
            u32::try_from(space).ok().and_then(|n| Some((n, self.data_layout.pointer(n)?)))
        else {
            return self.refused(format!("address space {space}"));
        };
        if self.data_layout.index_bits(space) != pointer.bits() {
            return self
                .refused(format!("address space {space}, whose offsets are narrower than its pointers"));
        }
        Type::of(pointer)
    }

    pub(crate) fn integer(&mut self, bits: u64) -> Type {
        let llt = u32::try_from(bits).ok().and_then(|bits| Llt::new(Element::Int(bits), 1));
        llt.map_or_else(|| self.refused(format!("the type `i{bits}`")), Type::of)
    }

    pub(crate) fn vector(&mut self, element: Type, lanes: u64) -> Result<Type> {
        if matches!(self.shape(element), Shape::Refused(_)) {
            return Ok(element);
        }
        let is_valid = element.is_single() && !element.llt.is_vector() && lanes > 0;
        ensure!(is_valid, "there is no vector of {lanes} x {}", self.show(element));
        let llt = u32::try_from(lanes).ok().and_then(|lanes| Llt::new(element.llt.element(), lanes));
        let lies_as_scalar = || self.data_layout.align(element.llt) == natural_align(element.llt);
        Ok(match llt {
            Some(llt) if lanes > 1 || lies_as_scalar() => Type::of(llt),
            _ => self.refused(format!("the type `<{lanes} x {}>`", self.show(element))),
        })
    }

    /// A type that cannot be compiled. `what` names it in the error.
    pub(crate) fn refused(&mut self, what: impl Into<Box<str>>) -> Type {
        self.intern(Shape::Refused(what.into()))
    }

    /// The structure `{ first, second }`.
    pub(crate) fn pair(&mut self, first: Llt, second: Llt) -> Type {
        self.intern(Shape::Struct {
            fields: [first, second].into_iter().map(Type::of).collect(),
            packed: false,
        })
    }

    pub(crate) fn intern(&mut self, shape: Shape) -> Type {
        let inherited = self.parent.as_ref().and_then(|parent| parent.ids.get(&shape));
        if let Some(&known) = inherited.or_else(|| self.ids.get(&shape)) {
            return known;
        }
        let ty = Type { llt: Llt::VOID, id: self.first + self.compounds.len() as u32 };
        let mut fields = Vec::new();
        let layout = match &shape {
            &Shape::Array { element, len } => self.array_layout(element, len),
            Shape::Struct { fields: types, packed } => self.struct_layout(types, *packed, &mut fields),
            _ => Err(ty),
        };
        let layout =
            layout.and_then(|layout| if layout.bytes <= limits::TYPE_BYTES { Ok(layout) } else { Err(ty) });
        self.compounds.push(Compound { shape: shape.clone(), layout, fields: fields.into() });
        self.ids.insert(shape, ty);
        ty
    }

    fn array_layout(&self, element: Type, len: u64) -> std::result::Result<Layout, Type> {
        let each = self.try_layout(element)?;
        let count = u32::try_from(len).unwrap_or(u32::MAX);
        Ok(Layout {
            bytes: each.bytes.saturating_mul(len),
            align: each.align,
            leaves: each.leaves.saturating_mul(count),
            members: if each.leaves == 0 { 0 } else { each.members.saturating_add(1).saturating_mul(count) },
            buffer_bytes: Some(if element.llt == Llt::I8 { count } else { 0 }),
        })
    }

    fn struct_layout(
        &self,
        types: &[Type],
        packed: bool,
        fields: &mut Vec<Member>,
    ) -> std::result::Result<Layout, Type> {
        let align = if packed { Align::ONE } else { self.data_layout.aggregate_align() };
        let mut whole = Layout { align, ..Layout::default() };
        fields.reserve_exact(types.len());
        for &ty in types {
            let field = self.try_layout(ty)?;
            let align = if packed { Align::ONE } else { field.align };
            let offset = align.round_up(whole.bytes);
            fields.push(Member { ty, offset, first_leaf: whole.leaves });
            whole = Layout {
                bytes: offset.saturating_add(field.bytes),
                align: whole.align.max(align),
                leaves: whole.leaves.saturating_add(field.leaves),
                members: whole.members.saturating_add(field.members).saturating_add(1),
                buffer_bytes: whole.buffer_bytes.max(field.buffer_bytes),
            };
        }
        Ok(Layout { bytes: whole.align.round_up(whole.bytes), ..whole })
    }

    #[inline]
    fn compound(&self, ty: Type) -> &Compound {
        match &self.parent {
            Some(parent) if ty.id < self.first => &parent.compounds[ty.id as usize],
            _ => &self.compounds[(ty.id - self.first) as usize],
        }
    }

    /// What `ty` consists of. A scalar or a vector has the shape of void.
    #[inline]
    pub(crate) fn shape(&self, ty: Type) -> &Shape {
        &self.compound(ty).shape
    }

    #[inline]
    pub(crate) fn function(&self, ty: Type) -> Result<&FunctionType> {
        match self.shape(ty) {
            Shape::Function(function) => Ok(function),
            _ => Err(self.misused(ty, "a function type")),
        }
    }

    #[inline]
    fn try_layout(&self, ty: Type) -> std::result::Result<Layout, Type> {
        if !ty.is_single() {
            return self.compound(ty).layout;
        }
        let common = self.common.iter().find(|(llt, _)| *llt == ty.llt);
        Ok(common.map_or_else(|| single_layout(&self.data_layout, ty.llt), |&(_, layout)| layout))
    }

    #[inline(always)]
    pub(crate) fn layout(&self, ty: Type) -> Result<Layout> {
        self.try_layout(ty).map_err(|culprit| self.without_size(culprit))
    }

    #[cold]
    fn without_size(&self, culprit: Type) -> Error {
        match self.shape(culprit) {
            Shape::Array { .. } | Shape::Struct { .. } => Error::unsupported("a type of over 2^60 bytes"),
            _ => self.misused(culprit, "a type with a size"),
        }
    }

    /// Member number `index` of a structure or an array that has a size.
    #[inline]
    pub(crate) fn member(&self, aggregate: Type, index: u64) -> Result<Member> {
        let compound = self.compound(aggregate);
        let member = match compound.shape {
            Shape::Array { element, len } if index < len => {
                let each = self.layout(element)?;
                let first_leaf = each.leaves.saturating_mul(u32::try_from(index).unwrap_or(u32::MAX));
                Some(Member { ty: element, offset: each.bytes.saturating_mul(index), first_leaf })
            }
            _ => compound.fields.get(index as usize).copied(),
        };
        member.ok_or_else(|| invalid!("{} has no member {index}", self.show(aggregate)))
    }

    /// How many members a structure or an array has.
    pub(crate) fn member_count(&self, aggregate: Type) -> Option<u64> {
        match self.shape(aggregate) {
            Shape::Array { len, .. } => Some(*len),
            Shape::Struct { fields, .. } => Some(fields.len() as u64),
            _ => None,
        }
    }

    /// The scalars and vectors in `ty`, with their offsets. The caller has checked how many there are.
    pub(crate) fn leaves(&self, ty: Type) -> Result<SmallVec<[(Llt, u64); 8]>> {
        let mut leaves = SmallVec::new();
        let mut pending: SmallVec<[(Type, u64); 8]> = smallvec::smallvec![(ty, 0)];
        while let Some((ty, offset)) = pending.pop() {
            if ty.is_single() {
                leaves.push((ty.llt, offset));
            } else if self.layout(ty)?.leaves > 0 {
                for index in (0..self.member_count(ty).unwrap_or(0)).rev() {
                    let member = self.member(ty, index)?;
                    pending.push((member.ty, offset + member.offset));
                }
            }
        }
        Ok(leaves)
    }

    /// The error for finding `ty` in place of what was `wanted`.
    #[cold]
    pub(crate) fn misused(&self, ty: Type, wanted: &str) -> Error {
        match self.shape(ty) {
            Shape::Refused(what) => Error::unsupported(what),
            _ => invalid!("expected {wanted}, found {}", self.show(ty)),
        }
    }

    /// Checks that a value of type `found` may stand where one of type `wanted` belongs.
    #[inline]
    pub(crate) fn expect(&self, found: Type, wanted: Type) -> Result<()> {
        if found == wanted { Ok(()) } else { Err(self.mismatch(found, wanted)) }
    }

    #[cold]
    fn mismatch(&self, found: Type, wanted: Type) -> Error {
        self.misused(found, &format!("a value of type {}", self.show(wanted)))
    }

    /// The type as LLVM spells it, with the deeper levels left out.
    pub(crate) fn show(&self, ty: Type) -> String {
        self.show_levels(ty, 2)
    }

    fn show_levels(&self, ty: Type, levels: u32) -> String {
        let list = |types: &[Type]| {
            let shown = types.iter().take(8).map(|&ty| self.show_levels(ty, levels - 1));
            shown.chain((types.len() > 8).then(|| "...".into())).collect::<Vec<_>>().join(", ")
        };
        match self.shape(ty) {
            _ if ty.is_single() => show_single(ty.llt),
            Shape::BuiltIn(name) => (*name).into(),
            Shape::Refused(what) => what.to_string(),
            _ if levels == 0 => "...".into(),
            Shape::Array { element, len } => format!("[{len} x {}]", list(&[*element])),
            Shape::Struct { fields, packed: false } => format!("{{ {} }}", list(fields)),
            Shape::Struct { fields, packed: true } => format!("<{{ {} }}>", list(fields)),
            Shape::Function(function) => format!("{} ({})", list(&[function.result]), list(&function.params)),
        }
    }
}

/// The float types by their LLVM names, in the order of [`FloatFormat::ALL`].
pub(crate) const FLOAT_NAMES: [&str; 6] = ["half", "bfloat", "float", "double", "x86_fp80", "fp128"];

fn show_single(llt: Llt) -> String {
    match llt.element() {
        _ if llt.is_vector() => format!("<{} x {}>", llt.lanes(), show_single(llt.scalar())),
        Element::Float(format) => FLOAT_NAMES[format as usize].into(),
        Element::Pointer { space: 0, .. } => "ptr".into(),
        Element::Pointer { space, .. } => format!("ptr addrspace({space})"),
        Element::Int(_) | Element::Void => llt.to_string(),
    }
}

fn natural_align(llt: Llt) -> Align {
    Align::covering(llt.store_bytes().into())
}

fn single_layout(data_layout: &DataLayout, llt: Llt) -> Layout {
    let align = data_layout.align(llt);
    Layout {
        bytes: align.round_up(llt.store_bytes().into()),
        align,
        leaves: 1,
        members: 0,
        buffer_bytes: None,
    }
}

impl From<FloatFormat> for Type {
    fn from(format: FloatFormat) -> Type {
        Type::of(Llt::float(format))
    }
}
