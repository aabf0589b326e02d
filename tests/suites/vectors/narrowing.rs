//! Random arithmetic on extended lanes, which the optimizing tier does in narrower ones.

use std::fmt::Write;

use fastrand::Rng;

use crate::harness::Case;

const CASES: usize = 500;
const NUMBERS: [i64; 14] = [1, 1, 2, 3, 7, 100, 127, 255, 256, 32767, 65535, -1, -128, -32768];

fn case(rng: &mut Rng) -> Case {
    let (lanes, wide) = (2 << rng.u32(..5), [16, 32, 32, 32, 64][rng.usize(..5)]);
    let narrow: u32 = if wide == 16 { 8 } else { [8, 16, wide / 2][rng.usize(..3)] };
    let vector = |bits: u32| format!("<{lanes} x i{bits}>");
    let (ty, source, mut body) = (vector(wide), vector(narrow), String::new());
    let usual = ["zext", "sext"][rng.usize(..2)];
    for (at, buffer) in ["%pa", "%pb", "%pc"].into_iter().enumerate() {
        let stride = [1, 1, 2, 4][rng.usize(..4)];
        let (records, field) = (format!("<{} x i{narrow}>", lanes * stride), rng.u32(..stride));
        let mask: Vec<_> = (0..lanes).map(|lane| format!("i32 {}", lane * stride + field)).collect();
        let extension = if rng.u8(..8) == 0 { "sext" } else { usual };
        _ = writeln!(body, "%l{at} = load {records}, ptr {buffer}, align 1");
        _ = writeln!(
            body,
            "%f{at} = shufflevector {records} %l{at}, {records} poison, {} <{}>",
            vector(32),
            mask.join(", ")
        );
        _ = writeln!(body, "%v{at} = {extension} {source} %f{at} to {ty}");
    }
    let last = 3 + rng.usize(..5);
    for at in 3..=last {
        let constant = |number: i64| format!("splat (i{wide} {})", number << (64 - wide) >> (64 - wide));
        let a = format!("{ty} %v{}", if rng.u8(..4) == 0 { rng.usize(..at) } else { at - 1 });
        let b = if rng.bool() {
            format!("%v{}", rng.usize(..at))
        } else {
            constant(NUMBERS[rng.usize(..NUMBERS.len())])
        };
        let computation = match rng.u8(..12) {
            0..6 => format!(
                "{} {a}, {b}",
                ["add", "add", "sub", "mul", "mul", "and", "or", "xor"][rng.usize(..8)]
            ),
            6 | 7 => {
                let count = [1, 4, 8, 15, 16, 17][rng.usize(..6)] % i64::from(wide);
                format!("{} {a}, {}", ["shl", "lshr", "ashr"][rng.usize(..3)], constant(count))
            }
            8 => format!(
                "{} {a}, {}",
                ["udiv", "sdiv", "urem"][rng.usize(..3)],
                constant(NUMBERS[rng.usize(2..8)])
            ),
            9 => format!("call {ty} @llvm.abs({a}, i1 false)"),
            _ => {
                format!("call {ty} @llvm.{}({a}, {ty} {b})", ["smin", "smax", "umin", "umax"][rng.usize(..4)])
            }
        };
        _ = writeln!(body, "%v{at} = {computation}");
    }
    let half = vector([8, wide / 2][rng.usize(..2)]);
    _ = match rng.u8(..3) {
        0 => write!(body, "store {ty} %v{last}, ptr %out"),
        1 => write!(body, "%r = trunc {ty} %v{last} to {half}\nstore {half} %r, ptr %out"),
        _ => write!(
            body,
            "%r = call i{wide} @llvm.vector.reduce.add({ty} %v{last})\nstore i{wide} %r, ptr %out"
        ),
    };
    Case { body: body.replace("ptr %out", "ptr %out, align 1"), bits: narrow as i32 }
}

pub(crate) fn cases(seed: &str) -> Vec<Case> {
    let mut rng = Rng::with_seed(seed.bytes().map(u64::from).sum());
    (0..CASES).map(|_| case(&mut rng)).collect()
}
