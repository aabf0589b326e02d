//! Generic vector operations, in the forms that rules tell apart.

use std::fmt;

use fastrand::Rng;

use crate::harness::Case;

#[derive(Clone, Copy, PartialEq, Eq)]
struct Vector {
    lanes: u32,
    /// Negative for floats.
    bits: i32,
}

impl Vector {
    fn all(widest: u32) -> impl Iterator<Item = Vector> {
        let widths = [64, 128, 256, 512].into_iter().filter(move |&width| width <= widest);
        let types = widths.flat_map(|width| {
            [8, 16, 32, 64, -32, -64i32].map(|bits| Vector { lanes: width / bits.unsigned_abs(), bits })
        });
        types.filter(|ty| ty.lanes > 1)
    }

    fn of(self, bits: i32) -> Vector {
        Vector { bits, ..self }
    }

    fn lane(self) -> String {
        match self.bits {
            -16 => "half".into(),
            -32 => "float".into(),
            -64 => "double".into(),
            bits => format!("i{bits}"),
        }
    }

    /// A case that computes `%r`, of type `result`, from `%a`, `%b` and `%c`.
    fn case(self, result: impl fmt::Display, body: &str) -> Case {
        let loads =
            ["a", "b", "c"].map(|name| format!("%{name} = load {self}, ptr %p{name}, align 64\n")).concat();
        let body = format!("{loads}{body}\nstore {result} %r, ptr %out, align 1");
        let body = body.replace("$T", &self.to_string()).replace("$E", &self.lane());
        Case { body: body.replace("$M", &self.of(1).to_string()), bits: self.bits }
    }
}

impl fmt::Display for Vector {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "<{} x {}>", self.lanes, self.lane())
    }
}

/// A mask with a shape that some instruction has, more or less.
fn mask(rng: &mut Rng, ty: Vector) -> Vec<u32> {
    let count = ty.lanes;
    let block = (128 / ty.bits.unsigned_abs()).min(count);
    let grain = 1 << rng.u32(..count.ilog2());
    let span = [block, count, 2 << rng.u32(..count.ilog2())][rng.usize(..3)].max(grain) / grain;
    let (shape, step, inputs) = (rng.u32(..10), rng.u32(..span), rng.u32(1..=2));
    let (flips, picks): (Vec<_>, Vec<_>) = (0..count).map(|_| (rng.u32(..2), rng.u32(..span))).unzip();
    let repeats = rng.bool();
    let lanes = (0..count).map(|lane| {
        let (group, at) = (lane / grain / span, lane / grain % span);
        let own = (if repeats { at } else { lane / grain }) as usize;
        let (input, index) = match shape {
            0 => (flips[own], at),
            1 => (at % 2, at / 2 + step % 2 * span / 2),
            2 => ((at + step) / span, (at + step) % span),
            3 => (2 * at / span, (2 * at + step % 2) % span),
            4 => (0, step),
            5 => (0, span - 1 - at),
            6 => (2 * at / span, picks[own]),
            7 => {
                if at == step {
                    (1, picks[0])
                } else {
                    (0, at)
                }
            }
            _ => (flips[own], picks[own]),
        };
        (input % inputs + flips[0]) % 2 * count + (group * span + index) * grain + lane % grain
    });
    lanes.collect()
}

pub(crate) fn shuffles(widest: u32) -> Vec<Case> {
    let mut rng = Rng::with_seed(widest.into());
    let mut cases = Vec::new();
    for ty in Vector::all(widest) {
        for _ in 0..(ty.lanes * 12).min(160) {
            let (mask, has_holes) = (mask(&mut rng, ty), rng.u8(..4) == 0);
            let holes: Vec<bool> = mask.iter().map(|_| has_holes && rng.u8(..3) == 0).collect();
            let list = |lane: &dyn Fn(u32, bool) -> String| {
                mask.iter()
                    .zip(&holes)
                    .map(|(&index, &is_hole)| lane(index, is_hole))
                    .collect::<Vec<_>>()
                    .join(", ")
            };
            let picks =
                list(&|index, is_hole| if is_hole { "i32 poison".into() } else { format!("i32 {index}") });
            let kept = list(&|_, is_hole| format!("i1 {}", !is_hole));
            let second = if rng.u8(..4) == 0 { "zeroinitializer" } else { "%b" };
            let shuffle = format!("%s = shufflevector $T %a, $T {second}, {} <{picks}>", ty.of(32));
            cases.push(ty.case(ty, &format!("{shuffle}\n%r = select $M <{kept}>, $T %s, $T %c")));
        }
    }
    cases
}

fn integer_bodies(ty: Vector) -> Vec<String> {
    let last = ty.bits - 1;
    let mut bodies: Vec<_> =
        ["add", "sub", "mul", "and", "or", "xor"].map(|op| format!("%r = {op} $T %a, %b")).into();
    for op in ["smin", "smax", "umin", "umax", "sadd.sat", "uadd.sat", "ssub.sat", "usub.sat"] {
        bodies.push(format!("%r = call $T @llvm.{op}($T %a, $T %b)"));
    }
    bodies.extend(["ctpop", "bitreverse"].map(|op| format!("%r = call $T @llvm.{op}($T %a)")));
    bodies.extend(["abs", "ctlz", "cttz"].map(|op| format!("%r = call $T @llvm.{op}($T %a, i1 false)")));
    for count in ["%b", "splat ($E 3)"] {
        bodies
            .extend(["fshl", "fshr"].map(|op| format!("%r = call $T @llvm.{op}($T %a, $T %a, $T {count})")));
    }
    let each = format!("%n = and $T %b, splat ($E {last})\n");
    let all = format!("{each}%s = shufflevector $T %n, $T poison, {} zeroinitializer\n", ty.of(32));
    for op in ["shl", "lshr", "ashr"] {
        bodies.extend([1, 5, last].map(|count| format!("%r = {op} $T %a, splat ($E {count})")));
        bodies.extend([format!("{each}%r = {op} $T %a, %n"), format!("{all}%r = {op} $T %a, %s")]);
    }
    bodies.extend(["sdiv", "udiv"].map(|op| format!("%r = {op} $T %a, splat ($E 7)")));
    for (first, second) in [("lshr", "lshr"), ("ashr", "ashr"), ("lshr", "ashr")] {
        bodies.extend([0, 1].map(|more| {
            let count = format!("splat ($E {})", ty.bits / 2 + more);
            format!("%x = {first} $T %a, {count}\n%y = {second} $T %b, {count}\n%r = mul $T %x, %y")
        }));
    }
    bodies
}

fn float_bodies() -> Vec<String> {
    let mut bodies: Vec<_> = ["fadd", "fsub", "fmul", "fdiv"].map(|op| format!("%v = {op} $T %a, %b")).into();
    bodies.extend(
        ["sqrt", "fabs", "floor", "ceil", "trunc", "rint"]
            .map(|op| format!("%v = call $T @llvm.{op}($T %a)")),
    );
    bodies.extend(
        ["minnum", "maxnum"]
            .map(|op| format!("%m = call $T @llvm.{op}($T %a, $T %b)\n%v = fadd $T %m, zeroinitializer")),
    );
    for (a, c) in [("%a", "%c"), ("%na", "%c"), ("%a", "%nc"), ("%na", "%nc")] {
        bodies.push(format!(
            "%na = fneg $T %a\n%nc = fneg $T %c\n%v = call $T @llvm.fma($T {a}, $T %b, $T {c})"
        ));
    }
    let one_nan = "\n%nan = fcmp uno $T %v, %v\n%r = select $M %nan, $T splat ($E 42.0), $T %v";
    bodies.into_iter().map(|body| body + one_nan).collect()
}

fn condition_cases(ty: Vector, cases: &mut Vec<Case>) {
    let (compare, conditions) = match ty.bits {
        ..0 => ("fcmp", "oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno"),
        _ => ("icmp", "eq ne ult ule ugt uge slt sle sgt sge"),
    };
    let (lanes, bits) = (ty.of(ty.bits.abs()), format!("i{}", ty.lanes));
    for condition in conditions.split(' ') {
        let test = format!("%m = {compare} {condition} $T %a, %b\n");
        cases.push(ty.case(ty, &format!("{test}%r = select $M %m, $T %a, $T %b")));
        cases.push(ty.case(lanes, &format!("{test}%r = sext $M %m to {lanes}")));
    }
    let less = if ty.bits < 0 { "fcmp olt" } else { "icmp slt" };
    let compared = format!("%m = {less} $T %a, %b\n");
    let combined = format!("%x = {less} $T %a, %b\n%y = {less} $T %c, zeroinitializer\n%m = xor $M %x, %y\n");
    let loaded = String::from(
        "%w = load i64, ptr %pc\n%k = bitcast i64 %w to <64 x i1>\n%m = call $M @llvm.vector.extract(<64 x i1> %k, i64 0)\n",
    );
    let from_bits =
        format!("%l = load i128, ptr %pc\n%w = trunc i128 %l to {bits}\n%m = bitcast {bits} %w to $M\n");
    let indices = format!("%i = bitcast $T %c to {lanes}\n%j = and {lanes} %i, splat (i{} 63)\n", lanes.bits);
    let addresses = |base| format!("{indices}%p = getelementptr $E, ptr {base}, {lanes} %j\n");
    let pointers = format!("<{} x ptr> align 1 %p", ty.lanes);
    for mask in [compared, combined, loaded, from_bits] {
        let stored = "\n%r = add i8 0, 0\nret void\nunused:";
        cases.extend([
            ty.case("i64", &format!("{mask}%s = bitcast $M %m to {bits}\n%t = zext {bits} %s to i128\n%r = trunc i128 %t to i64")),
            ty.case(ty, &format!("{mask}%r = select $M %m, $T %c, $T zeroinitializer")),
            ty.case(ty, &format!("{mask}%r = call $T @llvm.masked.load(ptr align 1 %pc, $M %m, $T %b)")),
            ty.case(ty, &format!("{mask}%r = call $T @llvm.masked.load(ptr align 1 %pc, $M %m, $T zeroinitializer)")),
            ty.case("i8", &format!("{mask}call void @llvm.masked.store($T %a, ptr align 1 %out, $M %m){stored}")),
        ]);
        for other in [8, 16, 32, 64]
            .map(|bits| ty.of(bits))
            .into_iter()
            .filter(|other| other.lanes * other.bits as u32 <= 1024)
        {
            let operands =
                format!("%u = load {other}, ptr %pa, align 1\n%v = load {other}, ptr %pc, align 1\n");
            cases.push(ty.case(other, &format!("{mask}{operands}%r = select $M %m, {other} %u, {other} %v")));
        }
        if lanes.bits >= 32 {
            cases.extend([
                ty.case(
                    ty,
                    &format!(
                        "{mask}{}%r = call $T @llvm.masked.gather({pointers}, $M %m, $T %b)",
                        addresses("%pa")
                    ),
                ),
                ty.case(
                    "i8",
                    &format!(
                        "{mask}{}call void @llvm.masked.scatter($T %a, {pointers}, $M %m){stored}",
                        addresses("%out")
                    ),
                ),
                ty.case(ty, &format!("{mask}%r = call $T @llvm.masked.expandload(ptr %pc, $M %m, $T %b)")),
                ty.case(
                    "i8",
                    &format!("{mask}call void @llvm.masked.compressstore($T %a, ptr %out, $M %m){stored}"),
                ),
            ]);
        }
    }
}

fn conversion_cases(ty: Vector, cases: &mut Vec<Case>) {
    for to in [8, 16, 32, 64, -32, -64].map(|bits| ty.of(bits)).into_iter().filter(|&to| to != ty) {
        let ops: &[&str] = match (ty.bits > 0, to.bits > 0) {
            (true, true) if to.bits > ty.bits => &["zext", "sext"],
            (true, true) => &["trunc"],
            (true, false) => &["sitofp", "uitofp"],
            (false, false) if to.bits < ty.bits => &["fpext"],
            (false, false) => &["fptrunc"],
            (false, true) => {
                cases.extend(
                    ["fptosi", "fptoui"]
                        .map(|op| ty.case(to, &format!("%r = call {to} @llvm.{op}.sat($T %a)"))),
                );
                &[]
            }
        };
        cases.extend(ops.iter().map(|op| ty.case(to, &format!("%r = {op} $T %a to {to}"))));
    }
}

fn lane_cases(ty: Vector, cases: &mut Vec<Case>) {
    for at in [0, 1, ty.lanes / 2, ty.lanes - 1] {
        cases.push(ty.case("$E", &format!("%r = extractelement $T %a, i32 {at}")));
        for source in ["load $E, ptr %pc", "extractelement $T %b, i32 1"] {
            cases.push(ty.case(ty, &format!("%e = {source}\n%r = insertelement $T %a, $E %e, i32 {at}")));
        }
    }
    let splat = format!(
        "%s = insertelement $T poison, $E %e, i32 0\n%r = shufflevector $T %s, $T poison, {} zeroinitializer",
        ty.of(32)
    );
    cases.extend(
        ["load", "load volatile"].map(|load| ty.case(ty, &format!("%e = {load} $E, ptr %pc\n{splat}"))),
    );
    let steps = (0..ty.lanes).map(|at| {
        let before = if at == 0 { "poison".into() } else { format!("%v{}", at - 1) };
        let load = format!(
            "%p{at} = getelementptr $E, ptr %pa, i32 {}\n%e{at} = load $E, ptr %p{at}\n",
            at * 5 % 64
        );
        format!("{load}%v{at} = insertelement $T {before}, $E %e{at}, i32 {at}\n")
    });
    cases.push(ty.case(ty, &format!("{}%r = freeze $T %v{}", steps.collect::<String>(), ty.lanes - 1)));
}

/// Types on which the ABI is silent, or that need a wide register. In Bochs, llc's own callers get odd numbers of
/// `i1` lanes wrong.
const PASSED: [(u32, i32); 8] = [(2, 1), (16, 1), (32, 1), (64, 1), (128, 1), (6, 32), (32, 16), (16, 64)];

/// Functions for llc to compile or for Tinsel to declare, which give their last argument, and calls to them.
pub(crate) fn calls() -> ([String; 2], Vec<Case>) {
    let (mut preludes, mut cases) = ([String::new(), String::new()], Vec::new());
    for (number, (lanes, bits)) in PASSED.into_iter().enumerate() {
        let (ty, stored) = (Vector { lanes, bits }, Vector { lanes, bits: bits.max(8) });
        let signature = format!("{ty} @last{number}({}i32 %n, {ty} %b)", format!("{ty}, ").repeat(8));
        preludes[0] += &format!("declare {signature}\n");
        preludes[1] += &format!("define {signature} noinline {{ ret {ty} %b }}\n");
        let (narrow, widen) = if bits == 1 { ("trunc", "zext") } else { ("bitcast", "bitcast") };
        let call =
            format!("call {ty} @last{number}({}i32 1, {ty} %x)", format!("{ty} zeroinitializer, ").repeat(8));
        cases.push(
            stored.case(
                stored,
                &format!("%x = {narrow} $T %a to {ty}\n%y = {call}\n%r = {widen} {ty} %y to $T"),
            ),
        );
    }
    (preludes, cases)
}

pub(crate) fn all(widest: u32) -> Vec<Case> {
    let mut cases = Vec::new();
    for ty in Vector::all(widest) {
        let bodies = if ty.bits < 0 { float_bodies() } else { integer_bodies(ty) };
        cases.extend(bodies.iter().map(|body| ty.case(ty, body)));
        condition_cases(ty, &mut cases);
        conversion_cases(ty, &mut cases);
        lane_cases(ty, &mut cases);
    }
    cases
}
