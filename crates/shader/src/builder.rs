//! The shader functions as operations of the builder.

use smallvec::SmallVec;
use tinsel_mir::builder::{FunctionBuilder, Operand, Results};
use tinsel_mir::{Cursor, Flags, Llt, Value};

use crate::intrinsic::{BUILDER_PREFIX, Intrinsic};

/// Gives a [`FunctionBuilder`] the shader functions.
pub trait ShaderMath<'m> {
    /// The shader functions, as in `f.shader().dot(a, b)`.
    fn shader(&mut self) -> Shader<'_, 'm>;
}

impl<'m> ShaderMath<'m> for FunctionBuilder<'m> {
    fn shader(&mut self) -> Shader<'_, 'm> {
        Shader { builder: self, flags: Flags::empty() }
    }
}

/// The shader functions. They take scalars or vectors of one type, work lane by lane unless they say otherwise,
/// and are expanded inline. Wrong operands come out of [`FunctionBuilder::finish`] as an error.
#[derive(Debug)]
pub struct Shader<'f, 'm> {
    builder: &'f mut FunctionBuilder<'m>,
    flags: Flags,
}

impl Shader<'_, '_> {
    /// Lets the functions use the machine's approximate instructions, which keep no stated error bound.
    #[must_use]
    pub fn approximate(self) -> Self {
        Shader { flags: Flags::AFN, ..self }
    }

    /// The low and the high 32 bits of an `f64`.
    pub fn splitdouble(&mut self, x: Value) -> (Value, Value) {
        let halves = self.call("shader.splitdouble", &[x]);
        (halves[0], halves[halves.len() - 1])
    }

    /// The `f32` `sum` plus the dot product of two pairs of `f16`.
    pub fn dot2add(&mut self, sum: Value, [ax, ay]: [Value; 2], [bx, by]: [Value; 2]) -> Value {
        self.call("shader.dot2add", &[sum, ax, ay, bx, by])[0]
    }

    fn call(&mut self, name: &'static str, args: &[Value]) -> Results {
        let f = &mut *self.builder;
        let types: SmallVec<[Llt; 8]> = args.iter().map(|&arg| f.type_of(arg)).collect();
        match Intrinsic::named(name).and_then(|it| it.results(&name[BUILDER_PREFIX.len()..], &types)) {
            Ok(types) => {
                let results = f.intrinsic(name, args, &types);
                let node = &mut f.function()[results[0]];
                *node = node.with_flags(self.flags);
                results
            }
            Err(error) => {
                f.fail(error);
                Results::from_elem(f.undef(Llt::F32), 1)
            }
        }
    }
}

macro_rules! functions {
    ($($(#[$doc:meta])* $method:ident = $name:literal ($first:ident $(, $rest:ident)*);)+) => {
        impl Shader<'_, '_> {$(
            $(#[$doc])*
            pub fn $method(&mut self, $first: Value $(, $rest: impl Operand)*) -> Value {
                let args = [$first $(, $rest.into_value(self.builder, self.builder.type_of($first)))*];
                self.call(concat!("shader.", $name), &args)[0]
            }
        )+}
    };
}

functions! {
    /// The magnitude of a float or a signed integer. The least integer maps to itself.
    abs = "abs"(x);
    /// One `i1`: whether no lane is zero. A NaN is not zero.
    all = "all"(x);
    /// One `i1`: whether some lane is not zero.
    any = "any"(x);
    /// The `f64` whose halves are these two `i32`.
    asdouble = "asdouble"(low, high);
    /// `min(max(x, low), high)` of floats or signed integers. A NaN gives `low`.
    clamp = "clamp"(x, low, high);
    /// [`clamp`](Self::clamp) of unsigned integers.
    uclamp = "uclamp"(x, low, high);
    /// A float clamped from 0 to 1. A NaN gives 0.
    saturate = "saturate"(x);
    /// The cross product of two vectors of three floats.
    cross = "cross"(a, b);
    /// One scalar: the sum of the lanes' products, which wraps for integers.
    dot = "dot"(a, b);
    /// The `i32` `sum` plus the dot product of the four signed bytes in each of two `i32`.
    dot4add_i8packed = "dot4add.i8packed"(sum, a, b);
    /// The `i32` `sum` plus the dot product of the four unsigned bytes in each of two `i32`.
    dot4add_u8packed = "dot4add.u8packed"(sum, a, b);
    /// One scalar: the lanes added from the first to the last.
    sum = "sum"(x);
    /// One scalar: the Euclidean length, with no overflow or underflow on the way.
    length = "length"(v);
    /// The vector over its length. One of zeros stays as it is.
    normalize = "normalize"(v);
    /// An angle in radians, in degrees.
    degrees = "degrees"(x);
    /// An angle in degrees, in radians.
    radians = "radians"(x);
    /// `x + s (y - x)`, and exactly `y` where `s` is 1.
    lerp = "lerp"(x, y, s);
    /// `a * b + c` of floats or integers, fused where the machine can.
    mad = "mad"(a, b, c);
    /// 0 where `x` is below `edge`, and else 1.
    step = "step"(edge, x);
    /// -1, 0 or 1 as an `i32`, for a float or a signed integer. A NaN gives 0.
    sign = "sign"(x);
    /// `x - floor(x)`, kept below 1.
    frac = "frac"(x);
    /// `1 / x`.
    rcp = "rcp"(x);
    /// `1 / sqrt(x)`.
    rsqrt = "rsqrt"(x);
    /// Whether a float is infinite.
    isinf = "isinf"(x);
    /// Whether a float is a NaN.
    isnan = "isnan"(x);
    /// The `i32` number of zeros below the lowest set bit, or -1 if there is none.
    firstbitlow = "firstbitlow"(x);
    /// The `i32` number of zeros above the highest set bit, or -1 if there is none.
    firstbituhigh = "firstbituhigh"(x);
    /// The `i32` number of bits above the highest that differs from the sign, or -1 if there is none.
    firstbitshigh = "firstbitshigh"(x);
    /// The `f32` value of the `f16` in an integer's low 16 bits.
    f16tof32 = "legacyf16tof32"(bits);
    /// C's `exp`.
    exp = "exp"(x);
    /// C's `exp2`.
    exp2 = "exp2"(x);
    /// C's `exp10`.
    exp10 = "exp10"(x);
    /// C's `log`.
    log = "log"(x);
    /// C's `log2`.
    log2 = "log2"(x);
    /// C's `log10`.
    log10 = "log10"(x);
    /// C's `pow`.
    pow = "pow"(x, y);
    /// C's `sin`.
    sin = "sin"(x);
    /// C's `cos`.
    cos = "cos"(x);
    /// C's `tan`.
    tan = "tan"(x);
    /// C's `asin`.
    asin = "asin"(x);
    /// C's `acos`.
    acos = "acos"(x);
    /// C's `atan`.
    atan = "atan"(x);
    /// C's `atan2`.
    atan2 = "atan2"(y, x);
    /// C's `sinh`.
    sinh = "sinh"(x);
    /// C's `cosh`.
    cosh = "cosh"(x);
    /// C's `tanh`.
    tanh = "tanh"(x);
}
