//! The shader functions: their names, the types that they take and give, and the formula for each.

use std::f64::consts::PI;

use smallvec::{SmallVec, smallvec};
use tinsel_mir::{Error, Flags, FloatCond, FloatFormat, Llt, Op, ReduceOp, Result};

use crate::term::Term;
use crate::{elementary, geometry, lanewise};

/// How the names of LLVM's intrinsics start, and those of the builder's.
const LLVM_PREFIX: &str = "llvm.dx.";
pub(crate) const BUILDER_PREFIX: &str = "shader.";

/// What the lanes of a function's operands may be.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Domain {
    Floats,
    Integers,
    Numbers,
    Only(Llt),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Intrinsic {
    Elementary(Op),
    Abs,
    All,
    Any,
    AsDouble,
    /// Of floats or signed integers.
    Clamp,
    FloatClamp,
    SignedClamp,
    UnsignedClamp,
    Cross,
    Degrees,
    /// Of floats or integers, in any number of lanes.
    Dot,
    FloatDot,
    IntegerDot,
    /// Of two vectors with this many lanes, or of all their lanes as scalars.
    SizedDot(usize),
    Dot2Add,
    /// With the shift that extends a byte.
    Dot4Add(Op),
    FirstBitLow,
    FirstBitSignedHigh,
    FirstBitUnsignedHigh,
    Frac,
    HalfToFloat,
    IsInf,
    IsNan,
    Length,
    Lerp,
    Mad,
    IntegerMad,
    Normalize,
    Radians,
    Rcp,
    Rsqrt,
    Saturate,
    Sign,
    SplitDouble,
    Step,
    Sum,
}

use Intrinsic::*;

/// The functions that LLVM has, by their names after the prefix and before any types.
const LLVM_NAMES: &[(&str, Intrinsic)] = &[
    ("all", All),
    ("any", Any),
    ("asdouble", AsDouble),
    ("clamp", Clamp),
    ("cross", Cross),
    ("degrees", Degrees),
    ("dot2", SizedDot(2)),
    ("dot2add", Dot2Add),
    ("dot3", SizedDot(3)),
    ("dot4", SizedDot(4)),
    ("dot4add.i8packed", Dot4Add(Op::AShr)),
    ("dot4add.u8packed", Dot4Add(Op::LShr)),
    ("fdot", FloatDot),
    ("firstbitlow", FirstBitLow),
    ("firstbitshigh", FirstBitSignedHigh),
    ("firstbituhigh", FirstBitUnsignedHigh),
    ("frac", Frac),
    ("imad", IntegerMad),
    ("isinf", IsInf),
    ("isnan", IsNan),
    ("legacyf16tof32", HalfToFloat),
    ("length", Length),
    ("lerp", Lerp),
    ("nclamp", FloatClamp),
    ("normalize", Normalize),
    ("radians", Radians),
    ("rcp", Rcp),
    ("rsqrt", Rsqrt),
    ("saturate", Saturate),
    ("sclamp", SignedClamp),
    ("sdot", IntegerDot),
    ("sign", Sign),
    ("splitdouble", SplitDouble),
    ("step", Step),
    ("uclamp", UnsignedClamp),
    ("udot", IntegerDot),
    ("umad", IntegerMad),
];

/// What the builder has besides those and the elementary functions.
const BUILDER_NAMES: &[(&str, Intrinsic)] = &[("abs", Abs), ("dot", Dot), ("mad", Mad), ("sum", Sum)];

/// Whether the intrinsic called `name` is this crate's to expand or refuse.
pub(crate) fn is_ours(name: &str) -> bool {
    name.starts_with(LLVM_PREFIX) || name.starts_with(BUILDER_PREFIX)
}

impl Intrinsic {
    pub(crate) fn named(name: &str) -> Result<Intrinsic> {
        let find = |rows: &[(&str, Intrinsic)], name: &str| {
            let matches = |stem| {
                name.strip_prefix(stem).is_some_and(|types| matches!(types.get(..1), None | Some(".")))
            };
            rows.iter().find(|row| matches(row.0)).map(|row| row.1)
        };
        let found = match name.strip_prefix(BUILDER_PREFIX) {
            Some(name) => find(LLVM_NAMES, name)
                .or_else(|| find(BUILDER_NAMES, name))
                .or_else(|| Op::from_name(name).filter(|&op| elementary::is_elementary(op)).map(Elementary)),
            None => name.strip_prefix(LLVM_PREFIX).and_then(|name| find(LLVM_NAMES, name)),
        };
        found.ok_or_else(|| {
            let name = name.escape_debug();
            Error::unsupported(format_args!(
                "the intrinsic `{name}`; of DirectX's, only the math is compiled"
            ))
        })
    }

    /// The number of operands and what they may be. They all have one type.
    fn operands(self) -> (usize, Domain) {
        use Domain::*;
        match self {
            Elementary(op) => (op.arity(), Floats),
            Degrees | Frac | IsInf | IsNan | Length | Normalize | Radians | Rcp | Rsqrt | Saturate => {
                (1, Floats)
            }
            Cross | FloatDot | SizedDot(_) | Step => (2, Floats),
            FloatClamp | Lerp => (3, Floats),
            FirstBitLow | FirstBitSignedHigh | FirstBitUnsignedHigh | HalfToFloat => (1, Integers),
            IntegerDot => (2, Integers),
            IntegerMad | SignedClamp | UnsignedClamp => (3, Integers),
            Abs | All | Any | Sign | Sum => (1, Numbers),
            Dot => (2, Numbers),
            Clamp | Mad => (3, Numbers),
            AsDouble => (2, Only(Llt::I32)),
            Dot2Add => (4, Only(Llt::F16)),
            Dot4Add(_) => (3, Only(Llt::I32)),
            SplitDouble => (1, Only(Llt::F64)),
        }
    }

    /// The types of the results for operands of types `args`, or why the function does not take those.
    pub(crate) fn results(self, name: &str, args: &[Llt]) -> Result<SmallVec<[Llt; 2]>> {
        let refuse = |wanted: &str| {
            let found: Vec<String> = args.iter().map(Llt::to_string).collect();
            Err(Error::invalid(format_args!(
                "`{}` takes {wanted}, not ({})",
                name.escape_debug(),
                found.join(", ")
            )))
        };
        let (count, domain) = self.operands();
        let (count, alike) = match (self, args) {
            (SizedDot(lanes), [first, ..]) if !first.is_vector() => (2 * lanes, args),
            (Dot2Add, [Llt::F32, halves @ ..]) if halves == [Llt::F16; 4] => (count, halves),
            (Dot2Add, _) => return refuse("an f32 and four of f16"),
            _ => (count, args),
        };
        let ty = match alike {
            [first, rest @ ..] if alike.len() == count && rest.iter().all(|ty| ty == first) => *first,
            _ if count == 1 => return refuse("one operand"),
            _ => return refuse(&format!("{count} operands of one type")),
        };
        let (is_integer, lanes) = (ty.is_integral() && !ty.is_pointer(), ty.lanes() as usize);
        match (self, domain) {
            (_, Domain::Floats) if !ty.is_float() => refuse("floats"),
            (_, Domain::Integers) if !is_integer => refuse("integers"),
            (_, Domain::Numbers) if !is_integer && !ty.is_float() => refuse("floats or integers"),
            (_, Domain::Only(element)) if ty.scalar() != element => refuse(&format!("lanes of {element}")),
            (Cross, _) if lanes != 3 => refuse("vectors of 3 lanes"),
            (FloatDot, _) if !(2..=4).contains(&lanes) => refuse("vectors of 2 to 4 lanes"),
            (SizedDot(wanted), _) if lanes != 1 && lanes != wanted => {
                refuse(&format!("vectors of {wanted} lanes"))
            }
            _ if ty.is_float() && !has_formulas(ty) => {
                Err(Error::unsupported(format_args!("`{}` of {ty}", name.escape_debug())))
            }
            (All | Any, _) => Ok(smallvec![Llt::I1]),
            (IsInf | IsNan, _) => Ok(smallvec![ty.with_element(Llt::I1)]),
            (FirstBitLow | FirstBitSignedHigh | FirstBitUnsignedHigh | Sign, _) => {
                Ok(smallvec![ty.with_element(Llt::I32)])
            }
            (SplitDouble, _) => Ok(smallvec![ty.with_element(Llt::I32); 2]),
            (Dot2Add | HalfToFloat, _) => Ok(smallvec![ty.with_element(Llt::F32)]),
            (AsDouble, _) => Ok(smallvec![ty.with_element(Llt::F64)]),
            (Dot | FloatDot | IntegerDot | SizedDot(_) | Length | Sum, _) => Ok(smallvec![ty.scalar()]),
            _ => Ok(smallvec![ty]),
        }
    }

    /// The function of `args`, whose first [result](Self::results) has type `result`. Floats of 16 bits are
    /// computed as `f32` and rounded once.
    pub(crate) fn evaluate<'e>(
        self,
        args: &[Term<'e>],
        result: Llt,
        flags: Flags,
    ) -> SmallVec<[Term<'e>; 2]> {
        let is_short = |ty: Llt| ty.is_float() && ty.lane_bits() == 16;
        let widen = |&arg: &Term<'e>| if is_short(arg.ty) { arg.convert(Op::FpExt, Llt::F32) } else { arg };
        let args: SmallVec<[Term; 8]> = args.iter().map(widen).collect();
        let [x, y, z] = [0, 1, 2].map(|at| *args.get(at).unwrap_or(&args[0]));
        let (is_float, flags) = (x.ty.is_float(), flags & Flags::AFN);
        let term = match self {
            Elementary(op) => elementary::evaluate(op, &args, flags),
            Abs => x.unary(if is_float { Op::FAbs } else { Op::Abs }),
            All => x.ne(0).reduce(ReduceOp::And),
            Any => x.ne(0).reduce(ReduceOp::Or),
            AsDouble => lanewise::as_double(x, y),
            Clamp | FloatClamp if is_float => lanewise::clamp([Op::MaxNum, Op::MinNum], x, y, z),
            Clamp | FloatClamp | SignedClamp => lanewise::clamp([Op::SMax, Op::SMin], x, y, z),
            UnsignedClamp => lanewise::clamp([Op::UMax, Op::UMin], x, y, z),
            Cross => geometry::cross(x, y),
            Degrees => x * (180.0 / PI),
            SizedDot(lanes) if args.len() > 2 => geometry::dot_of_scalars(&args[..lanes], &args[lanes..]),
            Dot | FloatDot | IntegerDot | SizedDot(_) => geometry::dot(x, y),
            Dot2Add => x + geometry::dot_of_scalars(&args[1..3], &args[3..]),
            Dot4Add(shift) => lanewise::dot_of_bytes(shift, x, y, z),
            FirstBitLow => lanewise::first_bit(Op::Cttz, x),
            FirstBitSignedHigh => lanewise::first_bit(Op::Ctlz, lanewise::unlike_sign(x)),
            FirstBitUnsignedHigh => lanewise::first_bit(Op::Ctlz, x),
            Frac => lanewise::frac(x, result.float_format().unwrap_or(x.format())),
            HalfToFloat => lanewise::half_to_float(x),
            IsInf => x.abs().eq(f64::INFINITY),
            IsNan => x.compare(FloatCond::Uno, x),
            Length => geometry::length(x, flags),
            Lerp => lanewise::lerp(x, y, z),
            Mad if is_float => x.mul_add(y, z),
            Mad | IntegerMad => x * y + z,
            Normalize => geometry::normalize(x, flags),
            Radians => x * (PI / 180.0),
            Rcp => (x.number(1.0) / x).with_flags(flags),
            Rsqrt => (x.number(1.0) / x.sqrt().with_flags(flags)).with_flags(flags),
            Saturate => lanewise::saturate(x),
            Sign => lanewise::sign(x),
            SplitDouble => return lanewise::split_double(x).into(),
            Step => lanewise::step(x, y),
            Sum => geometry::sum(x),
        };
        smallvec![if is_short(result) { term.convert(Op::FpTrunc, result.scalar()) } else { term }]
    }
}

/// Whether the formulas cover the float type `ty`.
pub(crate) fn has_formulas(ty: Llt) -> bool {
    !matches!(ty.float_format(), Some(FloatFormat::Extended | FloatFormat::Quad))
}
