//! Each function that rounds keeps the error bound that the manual states.
//!
//! `TINSEL_SAMPLES` sets the number of random operands, and `--nocapture` shows the largest errors.

use tinsel::mir::Op;
use tinsel::shader::ShaderMath;
use tinsel::{Flags, FunctionBuilder, Llt, Tier, Value};

use crate::reference::worst_error;
use crate::runner::{GPU, HOST, RUNNERS, Runner, SSE2, decode, encode};
use crate::samples;

const FORMATS: [Llt; 3] = [Llt::F16, Llt::F32, Llt::F64];

fn stated_bound(name: &str, ty: Llt) -> f64 {
    let manual =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/shader-math.md")).unwrap();
    let (_, table) = manual.split_once("## Error bounds").unwrap();
    let row = table.lines().find(|line| line.starts_with(&format!("| `{name}` |"))).unwrap();
    let column = FORMATS.iter().position(|format| format.lane_bits() == ty.lane_bits()).unwrap();
    row.split('|').nth(column + 2).unwrap().trim().parse().unwrap()
}

type Body = fn(&mut FunctionBuilder, &[Value]) -> Value;

/// The largest error of `body` as the function `name`, and a complaint if that is too much.
fn measure(
    name: &str,
    arity: usize,
    (runner, ty): (Runner, Llt),
    body: impl FnOnce(&mut FunctionBuilder, &[Value]) -> Value,
) -> (f64, Option<String>) {
    let count: usize = std::env::var("TINSEL_SAMPLES").map_or(8000, |count| count.parse().unwrap());
    // The interpreter is slow, and there are few halves.
    let count = count
        / if runner.is_gpu() {
            100
        } else if ty.lane_bits() == 16 {
            20
        } else {
            1
        };
    let columns = samples::for_function(name, arity, ty, count);
    let worst = worst_error(name, ty, &columns, &runner.map(ty, &columns, body));
    let complaint = || format!("{name} of {ty} on {runner:?} is off by {} ulp: {}", worst.ulps, worst.case);
    (worst.ulps, (worst.ulps > stated_bound(name, ty)).then(complaint))
}

fn check(name: &str, arity: usize, body: Body) {
    let (mut errors, mut complaints) = ([0f64; 3], Vec::new());
    for (error, format) in errors.iter_mut().zip(FORMATS) {
        let shapes: &[_] = match name {
            "cross" => &RUNNERS.map(|runner| (runner, 3)),
            "dot" | "sum" | "length" | "normalize" => {
                &[(SSE2, 4), (HOST, 1), (HOST, 2), (HOST, 3), (HOST, 4), (GPU, 3)]
            }
            _ => &[(SSE2, 1), (SSE2, 3), (HOST, 1), (HOST, 8), (GPU, 2)],
        };
        for &(runner, lanes) in shapes {
            let (ulps, complaint) = measure(name, arity, (runner, format.with_lanes(lanes)), body);
            *error = error.max(ulps);
            complaints.extend(complaint);
        }
    }
    println!("| `{name}` | {:.3} | {:.3} | {:.3} |", errors[0], errors[1], errors[2]);
    assert!(complaints.is_empty(), "{}", complaints.join("\n"));
}

macro_rules! functions {
    ($($name:ident($($operand:literal),+))+) => {$(
        #[test]
        fn $name() {
            check(stringify!($name), [$($operand),+].len(), |f, args| f.shader().$name($(args[$operand]),+));
        }
    )+};
}

functions! {
    exp(0) exp2(0) exp10(0) log(0) log2(0) log10(0) pow(0, 1)
    sin(0) cos(0) tan(0) asin(0) acos(0) atan(0) atan2(0, 1) sinh(0) cosh(0) tanh(0)
    degrees(0) radians(0) rcp(0) rsqrt(0) frac(0) lerp(0, 1, 2) mad(0, 1, 2)
    dot(0, 1) cross(0, 1) sum(0) length(0) normalize(0)
}

const OPERATIONS: [Op; 17] = {
    use Op::*;
    [Exp, Exp2, Exp10, Log, Log2, Log10, Pow, Sin, Cos, Tan, Asin, Acos, Atan, Atan2, Sinh, Cosh, Tanh]
};

fn operation(op: Op, flags: Flags) -> impl Fn(&mut FunctionBuilder, &[Value]) -> Value {
    move |f, args| {
        let result = if op.arity() == 1 { f.unary(op, args[0]) } else { f.binary(op, args[0], args[1]) };
        f.with_flags(result, flags)
    }
}

#[test]
fn plain_operations_need_no_library_on_a_gpu() {
    for (op, ty) in OPERATIONS.into_iter().zip([Llt::F32, Llt::F64, Llt::F16, Llt::BF16].into_iter().cycle())
    {
        let machine = (Runner("sm_70", Tier::Fast), ty);
        assert_eq!(measure(op.name(), op.arity(), machine, operation(op, Flags::empty())).1, None);
    }
}

#[test]
fn approximate_operations_keep_the_bounds_on_a_cpu() {
    for op in OPERATIONS {
        let machine = (HOST, Llt::F32.with_lanes(4));
        assert_eq!(measure(op.name(), op.arity(), machine, operation(op, Flags::AFN)).1, None);
    }
}

#[test]
fn approximate_operations_are_near_on_a_gpu() {
    let ty = Llt::F32.with_lanes(2);
    let columns =
        [[0.3, 1.2, 0.9, 0.7], [2.5, -3.0, 0.0, 1.0]].map(|column| column.map(|x| encode(ty, x)).to_vec());
    for op in OPERATIONS {
        let columns = &columns[..op.arity()];
        let worst = worst_error(op.name(), ty, columns, &GPU.map(ty, columns, operation(op, Flags::AFN)));
        assert!(worst.ulps < 8.0, "{op}: {worst:?}");
    }
    let columns = [[-2.0, -2.0, 0.0, 1.0], [3.0, 2.0, 0.0, f64::NAN]]
        .map(|column| column.map(|x| encode(ty, x)).to_vec());
    let powers = GPU.map(ty, &columns, |f, args| f.shader().approximate().pow(args[0], args[1]));
    assert_eq!(powers.iter().map(|&bits| decode(ty, bits)).collect::<Vec<_>>(), [-8.0, 4.0, 1.0, 1.0]);
}
