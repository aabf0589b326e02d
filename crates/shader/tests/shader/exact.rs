//! The functions and cases that have one right answer.

use fastrand::Rng;
use tinsel::shader::ShaderMath;
use tinsel::{ErrorKind, FunctionBuilder, Llt, ModuleBuilder, Signature, Value};

use crate::runner::{Column, RUNNERS, decode, encode};
use crate::samples::{combinations, special_values};

type Body = fn(&mut FunctionBuilder, &[Value]) -> Value;

/// Checks `body` on scalars and vectors of `element`. `same` judges a result lane, given the operands' lanes.
fn check(element: Llt, columns: &[Column], body: Body, same: impl Fn(&[u64], u64) -> bool) {
    for (runner, lanes) in RUNNERS.into_iter().flat_map(|runner| [(runner, 1), (runner, 4)]) {
        let ty = element.with_lanes(lanes);
        for (row, result) in runner.map(ty, columns, body).into_iter().enumerate() {
            let args: Vec<u64> = columns.iter().map(|column| column[row]).collect();
            assert!(same(&args, result), "{ty} on {runner:?}: {args:x?} gives {result:#x}");
        }
    }
}

/// Checks a function of floats on all combinations of special values. Either zero stands for the other.
fn check_floats(arity: usize, result: Option<Llt>, body: Body, expected: fn(&[f64]) -> f64) {
    for ty in [Llt::F16, Llt::F32, Llt::F64] {
        let few = [f64::NEG_INFINITY, -2.0, -0.0, 0.25, 1.0, f64::NAN].map(|number| encode(ty, number));
        let columns = if arity == 1 { vec![special_values(ty)] } else { combinations(&few, arity) };
        check(ty, &columns, body, |args, bits| {
            let wanted = expected(&args.iter().map(|&arg| decode(ty, arg)).collect::<Vec<_>>());
            let got = if result.is_some() { f64::from(bits as i32) } else { decode(ty, bits) };
            got == wanted || got.is_nan() && wanted.is_nan()
        });
    }
}

/// An integer lane.
#[derive(Clone, Copy)]
struct Int {
    signed: i64,
    unsigned: u64,
    width: u32,
}

fn integers(ty: Llt, arity: usize) -> Vec<Column> {
    let (mask, mut rng) = (u64::MAX >> (64 - ty.lane_bits()), Rng::with_seed(9));
    let mut columns = combinations(&[0, 1, mask, mask / 2, mask / 2 + 1, 6], arity);
    for column in &mut columns {
        column.extend((0..40).map(|_| rng.u64(..) >> rng.u32(..64) << rng.u32(..16) & mask));
    }
    columns
}

fn check_integers(types: &[Llt], arity: usize, result: Option<Llt>, body: Body, expected: fn(&[Int]) -> i64) {
    for &ty in types {
        let (width, mask) = (ty.lane_bits(), u64::MAX >> (64 - result.unwrap_or(ty).lane_bits()));
        let lane = |&unsigned: &u64| Int {
            signed: (unsigned as i64) << (64 - width) >> (64 - width),
            unsigned,
            width,
        };
        check(ty, &integers(ty, arity), body, |args, bits| {
            expected(&args.iter().map(lane).collect::<Vec<_>>()) as u64 & mask == bits
        });
    }
}

const INTEGERS: &[Llt] = &[Llt::I16, Llt::I32, Llt::I64];
const I32: Option<Llt> = Some(Llt::I32);

#[test]
fn comparisons_of_floats() {
    check_floats(1, None, |f, a| f.shader().abs(a[0]), |a| a[0].abs());
    check_floats(
        1,
        None,
        |f, a| f.shader().saturate(a[0]),
        |a| if a[0].is_nan() { 0.0 } else { a[0].clamp(0.0, 1.0) },
    );
    check_floats(3, None, |f, a| f.shader().clamp(a[0], a[1], a[2]), |a| a[0].max(a[1]).min(a[2]));
    check_floats(2, None, |f, a| f.shader().step(a[0], a[1]), |a| if a[1] < a[0] { 0.0 } else { 1.0 });
    check_floats(1, I32, |f, a| f.shader().sign(a[0]), |a| f64::from(a[0] > 0.0) - f64::from(a[0] < 0.0));
    check_floats(1, I32, |f, a| f.shader().isinf(a[0]), |a| a[0].is_infinite().into());
    check_floats(1, I32, |f, a| f.shader().isnan(a[0]), |a| a[0].is_nan().into());
}

#[test]
fn lerp_reaches_its_end() {
    check_floats(2, None, |f, a| f.shader().lerp(a[0], a[1], 1.0), |a| a[1]);
}

#[test]
fn a_fractional_part_is_below_one() {
    for ty in [Llt::F16, Llt::F32, Llt::F64] {
        let tiny = vec![1 << (ty.lane_bits() - 1) | 1; 4];
        check(ty, &[tiny], |f, a| f.shader().frac(a[0]), |_, bits| bits == encode(ty, 1.0) - 1);
    }
}

#[test]
fn arithmetic_on_integers() {
    check_integers(INTEGERS, 1, None, |f, a| f.shader().abs(a[0]), |a| a[0].signed.wrapping_abs());
    check_integers(INTEGERS, 1, I32, |f, a| f.shader().sign(a[0]), |a| a[0].signed.signum());
    let mad: Body = |f, a| f.shader().mad(a[0], a[1], a[2]);
    check_integers(INTEGERS, 3, None, mad, |a| {
        a[0].signed.wrapping_mul(a[1].signed).wrapping_add(a[2].signed)
    });
    let clamp: Body = |f, a| f.shader().clamp(a[0], a[1], a[2]);
    check_integers(INTEGERS, 3, None, clamp, |a| a[0].signed.max(a[1].signed).min(a[2].signed));
    let uclamp: Body = |f, a| f.shader().uclamp(a[0], a[1], a[2]);
    check_integers(INTEGERS, 3, None, uclamp, |a| a[0].unsigned.max(a[1].unsigned).min(a[2].unsigned) as i64);
}

#[test]
fn first_bits() {
    fn search(x: Int, positions: impl Iterator<Item = u32>, wanted: bool) -> i64 {
        positions
            .map(|at| x.unsigned >> at & 1 == 1)
            .position(|bit| bit == wanted)
            .map_or(-1, |count| count as i64)
    }
    check_integers(
        INTEGERS,
        1,
        I32,
        |f, a| f.shader().firstbitlow(a[0]),
        |a| search(a[0], 0..a[0].width, true),
    );
    let unsigned: Body = |f, a| f.shader().firstbituhigh(a[0]);
    check_integers(INTEGERS, 1, I32, unsigned, |a| search(a[0], (0..a[0].width).rev(), true));
    let signed: Body = |f, a| f.shader().firstbitshigh(a[0]);
    check_integers(INTEGERS, 1, I32, signed, |a| search(a[0], (0..a[0].width).rev(), a[0].signed >= 0));
}

#[test]
fn packed_values() {
    fn dot(a: &[Int], extend: fn(u8) -> i64) -> i64 {
        let [x, y] = [a[1], a[2]].map(|word| (word.unsigned as u32).to_le_bytes().map(extend));
        a[0].signed + x.iter().zip(y).map(|(x, y)| x * y).sum::<i64>()
    }
    let signed: Body = |f, a| f.shader().dot4add_i8packed(a[0], a[1], a[2]);
    check_integers(&[Llt::I32], 3, None, signed, |a| dot(a, |byte| (byte as i8).into()));
    let unsigned: Body = |f, a| f.shader().dot4add_u8packed(a[0], a[1], a[2]);
    check_integers(&[Llt::I32], 3, None, unsigned, |a| dot(a, i64::from));
    let join: Body = |f, a| f.shader().asdouble(a[0], a[1]);
    check_integers(&[Llt::I32], 2, Some(Llt::I64), join, |a| (a[0].unsigned | a[1].unsigned << 32) as i64);

    let doubles = integers(Llt::I64, 1);
    check(Llt::F64, &doubles, |f, a| f.shader().splitdouble(a[0]).0, |a, low| low == a[0] & 0xffff_ffff);
    check(Llt::F64, &doubles, |f, a| f.shader().splitdouble(a[0]).1, |a, high| high == a[0] >> 32);
    let halves = special_values(Llt::F16).iter().map(|bits| bits | 0xabcd_0000).collect();
    check(
        Llt::I32,
        &[halves],
        |f, a| f.shader().f16tof32(a[0]),
        |a, bits| {
            let (got, wanted) = (decode(Llt::F32, bits), decode(Llt::F16, a[0] & 0xffff));
            got.to_bits() == wanted.to_bits() || got.is_nan() && wanted.is_nan()
        },
    );
}

#[test]
fn reductions() {
    for (runner, &element) in
        RUNNERS.into_iter().flat_map(|runner| INTEGERS.iter().map(move |ty| (runner, ty)))
    {
        let (ty, columns, mask) =
            (element.with_lanes(3), integers(element, 2), u64::MAX >> (64 - element.bits()));
        let rows = || columns[0].chunks_exact(3).zip(columns[1].chunks_exact(3));
        let total = |terms: &mut dyn Iterator<Item = u64>| terms.fold(0, u64::wrapping_add) & mask;
        let dots: Column =
            rows().map(|(a, b)| total(&mut a.iter().zip(b).map(|(a, b)| a.wrapping_mul(*b)))).collect();
        assert_eq!(runner.map(ty, &columns, |f, a| f.shader().dot(a[0], a[1])), dots);
        let sums: Column = rows().map(|(a, _)| total(&mut a.iter().copied())).collect();
        assert_eq!(runner.map(ty, &columns, |f, a| f.shader().sum(a[0])), sums);
    }
    for runner in RUNNERS {
        for ty in [Llt::F16, Llt::F32, Llt::F64].map(|ty| ty.with_lanes(2)) {
            let column = [[0.0, -0.0], [0.0, f64::NAN], [f64::NAN, -1.0]]
                .as_flattened()
                .iter()
                .map(|&x| encode(ty, x));
            let columns = [column.collect()];
            assert_eq!(runner.map(ty, &columns, |f, a| f.shader().all(a[0])), [0, 0, 1]);
            assert_eq!(runner.map(ty, &columns, |f, a| f.shader().any(a[0])), [0, 1, 1]);
        }
        let columns = [vec![0, 0, 0, 0, 256, 0, 1, 2, 3]];
        assert_eq!(runner.map(Llt::I32.with_lanes(3), &columns, |f, a| f.shader().all(a[0])), [0, 0, 1]);
        assert_eq!(runner.map(Llt::I32.with_lanes(3), &columns, |f, a| f.shader().any(a[0])), [0, 1, 1]);
    }
}

#[test]
fn vectors_at_the_ends_of_the_range() {
    let (huge, tiny, ty) = (2f64.powi(125), 2f64.powi(-149), Llt::F32.with_lanes(2));
    let lanes = |numbers: &[f64]| numbers.iter().map(|&number| encode(ty, number)).collect::<Column>();
    let vectors = [lanes(&[3.0 * huge, -4.0 * huge, 3.0 * tiny, 4.0 * tiny, -0.0, 0.0])];
    for runner in RUNNERS {
        assert_eq!(
            runner.map(ty, &vectors, |f, a| f.shader().length(a[0])),
            lanes(&[5.0 * huge, 5.0 * tiny, 0.0])
        );
        assert_eq!(
            runner.map(ty, &vectors, |f, a| f.shader().normalize(a[0])),
            lanes(&[0.6, -0.8, 0.6, 0.8, -0.0, 0.0])
        );
        let infinite = [lanes(&[1.0, f64::NEG_INFINITY])];
        assert_eq!(runner.map(ty, &infinite, |f, a| f.shader().length(a[0])), lanes(&[f64::INFINITY]));
        let zeros = [lanes(&[-0.0, -0.0])];
        assert_eq!(runner.map(ty, &zeros, |f, a| f.shader().sum(a[0])), lanes(&[-0.0]));
    }
}

#[test]
fn powers_that_a_float_holds_are_exact() {
    let lanes = |numbers: [f64; 8]| numbers.map(|number| encode(Llt::F32, number)).to_vec();
    let columns =
        [[10.0, -2.0, 2.0, 3.0, 0.5, 9.0, -0.0, 7.0], [10.0, 3.0, -149.0, 2.0, -127.0, 0.5, -1.0, 1.0]];
    let expected = [1e10, -8.0, 2f64.powi(-149), 9.0, 2f64.powi(127), 3.0, f64::NEG_INFINITY, 7.0];
    for runner in RUNNERS {
        assert_eq!(
            runner.map(Llt::F32, &columns.map(lanes), |f, a| f.shader().pow(a[0], a[1])),
            lanes(expected)
        );
    }
}

#[test]
fn wrong_operands_are_errors_that_say_why() {
    let error = |params: &[Llt], body: Body| {
        let mut module = ModuleBuilder::new();
        let mut f = module.function("main", Signature::new(params, &[])).unwrap();
        let args = f.all_params().to_vec();
        body(&mut f, &args);
        f.ret(&[]);
        f.finish().unwrap_err()
    };
    let float4 = Llt::F32.with_lanes(4);
    assert_eq!(
        error(&[float4; 2], |f, a| f.shader().cross(a[0], a[1])).to_string(),
        "in function `main`: `cross` takes vectors of 3 lanes, not (v4f32, v4f32)"
    );
    let mixed = error(&[float4, Llt::F32], |f, a| f.shader().dot(a[0], a[1]));
    assert!(mixed.to_string().ends_with("`dot` takes 2 operands of one type, not (v4f32, f32)"));
    assert!(
        error(&[Llt::I32], |f, a| f.shader().exp(a[0]))
            .to_string()
            .ends_with("`exp` takes floats, not (i32)")
    );
    assert_eq!(error(&[Llt::F128], |f, a| f.shader().exp(a[0])).kind(), ErrorKind::Unsupported);
}
