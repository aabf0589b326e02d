//! Every arithmetic operation and conversion on a range of types, beside the MIR interpreter.

use tinsel::{Compiler, CpuRequest, ModuleBuilder, Options, Tier, nvptx};
use tinsel_mir::interpret::{Certainty, Datum, Lane, Memory, evaluate};
use tinsel_mir::{Access, Align, Cursor, FloatCond, IntCond, Llt, Node, Op, OpTraits, Signature};
use tinsel_ptx::ptxas;

use crate::{Random, load};

const INTEGERS: &[&str] = &["i1", "i8", "i13", "i16", "i32", "i64", "i65", "i128", "v2i16", "v3i8"];
const FLOATS: &[&str] = &["f16", "bf16", "f32", "f64", "v2f16", "v2bf16", "v3f32", "v3f16"];
/// The room for each operand and result in a case's buffer.
const CELL: usize = 32;
const ROUNDS: usize = 40;

#[derive(Debug)]
struct Case {
    node: Node,
    operands: Vec<Llt>,
    results: Vec<Llt>,
}

fn types(names: &[&str]) -> Vec<Llt> {
    names.iter().map(|name| name.parse().unwrap()).collect()
}

fn operations(range: std::ops::RangeInclusive<Op>) -> impl Iterator<Item = Op> {
    Op::ALL.iter().copied().filter(move |op| range.contains(op))
}

fn case(op: Op, results: &[Llt], operands: &[Llt]) -> Case {
    Case { node: Node::new(op, results[0], &[]), operands: operands.to_vec(), results: results.to_vec() }
}

fn comparison(op: Op, ty: Llt, condition: u8) -> Case {
    let case = case(op, &[ty.with_element(Llt::I1)], &[ty, ty]);
    Case { node: case.node.with_attribute(condition), ..case }
}

fn integer_cases(ty: Llt, all: &mut Vec<Case>) {
    let truth = ty.with_element(Llt::I1);
    for op in operations(Op::Add..=Op::SubBorrow) {
        let results = [ty, if op == Op::UMulWide { ty } else { truth }];
        let results = &results[..1 + usize::from(op.has(OpTraits::PAIR))];
        match op {
            Op::Bswap if !ty.lane_bits().is_multiple_of(16) => {}
            Op::ShlAll | Op::LShrAll | Op::AShrAll => {
                all.extend(ty.is_vector().then(|| case(op, results, &[ty, Llt::I32])))
            }
            Op::AddCarry | Op::SubBorrow => {
                all.extend((!ty.is_vector()).then(|| case(op, results, &[ty, ty, truth])))
            }
            _ => all.push(case(op, results, &[ty; 3][..op.arity()])),
        }
    }
    all.extend(IntCond::ALL.iter().map(|&condition| comparison(Op::ICmp, ty, condition.into())));
    for wider in [8, 16, 32, 64, 128].into_iter().filter(|&bits| bits > ty.lane_bits()) {
        let wider = ty.with_element(Llt::int(wider));
        if wider.store_bytes() as usize <= CELL {
            all.extend([
                case(Op::ZExt, &[wider], &[ty]),
                case(Op::SExt, &[wider], &[ty]),
                case(Op::Trunc, &[ty], &[wider]),
            ]);
        }
    }
    for float in types(&FLOATS[..4]).into_iter().map(|float| ty.with_element(float)) {
        all.extend(operations(Op::FpToSi..=Op::FpToUiSat).map(|op| case(op, &[ty], &[float])));
        all.extend([Op::SiToFp, Op::UiToFp].map(|op| case(op, &[float], &[ty])));
    }
}

fn float_cases(ty: Llt, all: &mut Vec<Case>) {
    let exponent = ty.with_element(Llt::I32);
    // `fmuladd` has two right results.
    let exact = operations(Op::FAdd..=Op::NearbyInt).filter(|&op| op != Op::FMulAdd);
    all.extend(exact.map(|op| case(op, &[ty], &[ty; 3][..op.arity()])));
    all.extend([case(Op::Ldexp, &[ty], &[ty, exponent]), case(Op::Frexp, &[ty, exponent], &[ty])]);
    all.extend(FloatCond::ALL.iter().map(|&condition| comparison(Op::FCmp, ty, condition.into())));
    for classes in [0x3, 0x60, 0x90, 0x108, 0x204] {
        let case = case(Op::IsFpClass, &[ty.with_element(Llt::I1)], &[ty]);
        all.push(Case { node: case.node.with_payload(classes), ..case });
    }
    for wider in [Llt::F32, Llt::F64].into_iter().filter(|wider| wider.bits() > ty.lane_bits()) {
        let wider = ty.with_element(wider);
        all.extend([case(Op::FpExt, &[wider], &[ty]), case(Op::FpTrunc, &[ty], &[wider])]);
    }
}

/// A function for each case, which reads its operands from a buffer and writes its results after them.
fn build(cases: &[Case]) -> tinsel::Result<ModuleBuilder> {
    let (mut module, access) = (ModuleBuilder::new(), Access::new(Align::covering(CELL as u64)));
    for (number, case) in cases.iter().enumerate() {
        let mut f = module.function(format!("case{number}"), Signature::new(&[Llt::PTR], &[]))?;
        let ([buffer], mut node) = (f.params(), case.node);
        let cells = [0, 1, 2, 3, 4].map(|cell| f.offset(buffer, cell * CELL as i64));
        for (at, &ty) in case.operands.iter().enumerate() {
            node.args[at] = f.load_with(ty, cells[at], access);
        }
        let results = match case.results[..] {
            [_, second] => <[_; 2]>::from(f.emit_pair(node, second)).to_vec(),
            _ => vec![f.emit(node)],
        };
        results
            .into_iter()
            .zip(&cells[3..])
            .for_each(|(result, &cell)| _ = f.store_with(result, cell, access));
        f.ret(&[]);
        f.finish()?;
    }
    Ok(module)
}

/// Zeros, ones or noise, perhaps with its lowest or highest bits changed.
fn field(random: &mut Random, bits: u32) -> u128 {
    let noise = u128::from(random.next()) << 64 | u128::from(random.next());
    let field = random.pick(&[0, u128::MAX, noise]) ^ random.pick(&[0, 0, noise >> 125, noise >> 122]);
    (field ^ random.pick(&[0, 0, 1]) << (bits - 1)) & u128::MAX >> (128 - bits)
}

fn operand(random: &mut Random, ty: Llt) -> Datum {
    let mut lane = || match ty.float_format() {
        None => field(random, ty.lane_bits()),
        Some(format) => {
            let (high, low) = (format.exponent_bits(), format.fraction_bits());
            let (exponent, fraction) = (field(random, high), field(random, low));
            let quiet = u128::from(exponent + 1 == 1 << high && fraction != 0) << (low - 1);
            (random.pick(&[0, 1]) << high | exponent) << low | fraction | quiet
        }
    };
    Datum { ty, lanes: (0..ty.lanes()).map(|_| Lane::wrapping(lane(), ty.lane_bits())).collect() }
}

fn expected_results(node: Node, operands: &[Datum]) -> tinsel::Result<Vec<Datum>> {
    if node.op != Op::Select {
        return evaluate(node, operands);
    }
    let conditions = operands[0].lanes.iter().enumerate();
    let lanes = conditions.map(|(at, holds)| operands[2 - holds.low_bits() as usize].lanes[at].clone());
    Ok(vec![Datum { ty: node.ty, lanes: lanes.collect() }])
}

fn is_right(ty: Llt, found: &Lane, expected: &Lane) -> bool {
    let magnitude = |lane: &Lane| lane.low_bits() & u128::MAX >> (129 - ty.lane_bits());
    let is_nan = |lane| {
        ty.float_format().is_some_and(|format| {
            magnitude(lane) > ((1 << format.exponent_bits()) - 1) << format.fraction_bits()
        })
    };
    match expected.certainty {
        Certainty::Exact => found.bits == expected.bits,
        Certainty::SomeNan => is_nan(found),
        Certainty::Unknown => true,
    }
}

fn check(cases: &[Case], cpu: &str, tier: Tier) -> tinsel::Result<()> {
    let options = Options {
        tier,
        cpu: CpuRequest { cpu: cpu.into(), ..CpuRequest::default() },
        self_check: true,
        ..Options::default()
    };
    let ptx = Compiler::new(nvptx::TRIPLE, options)?.compile(&build(cases)?)?.assembly()?;
    ptxas::assemble(&ptx).unwrap();
    let ((mut gpu, module), mut random, mut host) = (load(&ptx), Random(11), Memory::default());
    let (staging, buffer) = (host.allocate(5 * CELL as u64, Align::ONE)?, gpu.upload(&[0u8; 5 * CELL]));
    let cell = |number: usize| staging + (number * CELL) as u64;
    for (number, case) in cases.iter().enumerate() {
        let (name, mut defined) = (format!("case{number}"), 0);
        for _ in 0..ROUNDS {
            let operands: Vec<Datum> = case.operands.iter().map(|&ty| operand(&mut random, ty)).collect();
            // Only a division can be undefined.
            let Ok(expected) = expected_results(case.node, &operands) else { continue };
            operands
                .iter()
                .enumerate()
                .try_for_each(|(at, operand)| host.store(operand, cell(at), Align::ONE))?;
            let bytes: Vec<u8> =
                host.bytes(staging, 3 * CELL as u64, Align::ONE)?.iter().map(|byte| byte.0).collect();
            gpu.write(buffer, &bytes).unwrap();
            gpu.call(&module, &name, &[&buffer.to_le_bytes()]).unwrap();
            host.write(staging, &gpu.download(buffer, 5 * CELL).unwrap())?;
            for (expected, at) in expected.iter().zip(3..) {
                let found = host.load(expected.ty, cell(at), Align::ONE)?;
                let agrees = found
                    .lanes
                    .iter()
                    .zip(&expected.lanes)
                    .all(|(found, wanted)| is_right(expected.ty, found, wanted));
                assert!(
                    agrees,
                    "{} on {cpu} at {tier:?}: {operands:x?} gives {found:x?}, not {expected:x?}",
                    case.node.op
                );
            }
            defined += 1;
        }
        assert!(defined > 0, "{case:?} never ran");
    }
    Ok(())
}

#[test]
fn integer_operations() -> tinsel::Result<()> {
    let mut cases = Vec::new();
    types(INTEGERS).into_iter().for_each(|ty| integer_cases(ty, &mut cases));
    check(&cases, "sm_70", Tier::Fast)?;
    check(&cases, "sm_90", Tier::Optimizing)
}

#[test]
fn float_operations() -> tinsel::Result<()> {
    let mut cases = Vec::new();
    types(FLOATS).into_iter().for_each(|ty| float_cases(ty, &mut cases));
    check(&cases, "sm_70", Tier::Optimizing)?;
    check(&cases, "sm_80", Tier::Fast)?;
    check(&cases, "sm_90", Tier::Optimizing)
}

#[test]
fn selection_among_values_of_any_type() -> tinsel::Result<()> {
    let all = types(INTEGERS).into_iter().chain(types(FLOATS));
    let cases: Vec<_> = all.map(|ty| case(Op::Select, &[ty], &[ty.with_element(Llt::I1), ty, ty])).collect();
    check(&cases, "sm_75", Tier::Optimizing)
}

#[test]
fn arithmetic_on_formats_that_gpus_lack_is_refused() {
    for ty in [Llt::F80, Llt::F128] {
        let error = check(&[case(Op::FMul, &[ty], &[ty, ty])], "sm_90", Tier::Fast).unwrap_err();
        assert!(error.to_string().contains(&format!("`fmul` of {ty}")), "{error}");
    }
}
