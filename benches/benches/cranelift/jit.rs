//! From a function to callable code, and how fast that code runs.
#![expect(unsafe_code, reason = "calling generated code")]

use std::hint::black_box;
use std::time::Duration;

use cranelift_codegen::Context;
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, default_libcall_names};
use tinsel::{FunctionBuilder, FunctionType, IntCond, Jit, Llt, ModuleBuilder, Options, Value};
use tinsel_benches::{Outcome, least_times};

use crate::{CRANELIFT, TIERS, bridge, cranelift};

/// Takes rows of [`COLUMNS`] numbers and their count.
type Scan = fn(*const i64, i64) -> i64;
type Body = fn(&mut FunctionBuilder) -> Value;

const COLUMNS: i64 = 16;
const ROWS: i64 = 20_000;
const COMPILES: u32 = 50;

/// Twenty instructions that mix the first row's cells.
fn small(f: &mut FunctionBuilder) -> Value {
    let [row, mut mixed] = f.params();
    for column in 1..=4 {
        let address = f.offset(row, 8 * column);
        let cell = f.load(Llt::I64, address);
        let (product, shifted) = (f.mul(mixed, cell), f.lshr(mixed, column));
        mixed = f.xor(product, shifted);
    }
    mixed
}

/// A loop over the rows with `TERMS` filtered sums.
fn query<const TERMS: i64>(f: &mut FunctionBuilder) -> Value {
    let ([table, rows], zero) = (f.params(), f.int(Llt::I64, 0));
    let sums: Vec<_> = (0..TERMS.min(6)).map(|_| f.variable(zero)).collect();
    f.for_range(0, rows, |f, index| {
        let row = f.element(table, index, 8 * COLUMNS);
        for (term, &sum) in (0..TERMS).zip(sums.iter().cycle()) {
            let [key, price, discount] = [0, 5, 11].map(|column| {
                let address = f.offset(row, 8 * ((term + column) % COLUMNS));
                f.load(Llt::I64, address)
            });
            let (above, below) = (f.icmp(IntCond::Sgt, key, term), f.icmp(IntCond::Slt, discount, 990));
            let is_kept = f.and(above, below);
            f.if_then(is_kept, |f| {
                let product = f.mul(price, discount);
                let share = f.sdiv(product, 100 + term);
                f.update(sum, |f, so_far| f.add(so_far, share));
            });
        }
    });
    sums.into_iter().fold(zero, |total, sum| {
        let sum = f.get(sum);
        f.xor(total, sum)
    })
}

fn build(body: Body) -> ModuleBuilder {
    let mut module = ModuleBuilder::new();
    let mut f = module.function("scan", Scan::signature()).expect("the name is new");
    let result = body(&mut f);
    f.ret(&[result]);
    f.finish().expect("the function is valid");
    module
}

pub(crate) fn compare() -> Outcome {
    let table: Vec<i64> = (0..ROWS * COLUMNS).map(|cell| cell * 7919 % 1000).collect();
    for (name, body) in [("small", small as Body), ("query", query::<6>), ("large query", query::<60>)] {
        let module = build(body);
        println!(
            "\n{name}: {} instructions\n{:24}{:>16}{:>12}",
            module.bodies()[0].order.items.len(),
            "",
            "to callable, µs",
            "run, µs"
        );
        let mut answers = Vec::new();
        let mut report = |backend: &str, compile: Duration, code: &dyn Fn() -> i64| {
            let [run] = least_times(20, [&mut || _ = black_box(code())]);
            answers.push(code());
            println!(
                "{backend:24}{:16.1}{:12.1}",
                (compile / COMPILES).as_secs_f64() * 1e6,
                run.as_secs_f64() * 1e6
            );
        };
        for (backend, tier) in TIERS {
            let jit = Jit::with_options(Options {
                tier,
                cpu: tinsel::CpuRequest { cpu: "x86-64".into(), features: String::new() },
                ..Options::default()
            })?;
            let compile = || jit.compile(&build(body)).and_then(|program| program.function::<Scan>("scan"));
            let [time] = least_times(10, [&mut || (0..COMPILES).for_each(|_| drop(black_box(compile())))]);
            let scan = compile()?;
            // SAFETY: It reads the rows of the table.
            report(backend, time, &|| unsafe { scan.call(table.as_ptr(), ROWS) });
        }
        for (backend, opt_level, allocator) in CRANELIFT {
            let mut jit = JITModule::new(JITBuilder::with_isa(
                cranelift(opt_level, allocator, false)?,
                default_libcall_names(),
            ));
            let function = bridge::translate(module.module(), &module.bodies()[0], &mut jit)
                .ok_or("the bridge lacks an operation")?;
            let mut context = Context::new();
            // Tinsel's time includes building the function. Cranelift's has only a copy of it.
            let mut compile = || -> Outcome<*const u8> {
                context.clear();
                context.func.clone_from(&function);
                let id = jit.declare_anonymous_function(&function.signature)?;
                jit.define_function(id, &mut context)?;
                jit.finalize_definitions()?;
                Ok(jit.get_finalized_function(id))
            };
            let [time] = least_times(10, [&mut || (0..COMPILES).for_each(|_| drop(black_box(compile())))]);
            // SAFETY: The code has this signature, and reads the rows of the table.
            let scan: extern "C" fn(*const i64, i64) -> i64 = unsafe { std::mem::transmute(compile()?) };
            report(backend, time, &|| scan(table.as_ptr(), ROWS));
        }
        if answers.iter().any(|&answer| answer != answers[0]) {
            return Err(format!("the backends disagree on `{name}`: {answers:?}").into());
        }
    }
    Ok(())
}
