//! Every SQLite function that the bridge can express: the time to compile them, and the run time of the whole.
//!
//! Tinsel compiles the data and the few other functions for all, and the linker joins the two parts.

use std::path::Path;
use std::process::Command;

use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_module::{Module as _, default_libcall_names};
use cranelift_object::{ObjectBuilder, ObjectModule};
use tinsel::{Compiler, Input, Linkage, Options, Scratch, Source, Threads, Tier};
use tinsel_benches::chart::{self, Point};
use tinsel_benches::process::{OBJECT, compile_command, least_cpu_times, link, run_times};
use tinsel_benches::{Outcome, least_times, libraries};
use tinsel_mir::{Function, Module, SymbolKind, Visibility};

use crate::{CRANELIFT, TIERS, bridge, cranelift};

/// Functions that are in memory already.
struct Loaded {
    module: Module,
    functions: Vec<Function>,
}

impl Source for Loaded {
    fn module(&self) -> tinsel::Result<&Module> {
        Ok(&self.module)
    }

    fn function_count(&self) -> usize {
        self.functions.len()
    }

    fn size_hint(&self, index: usize) -> usize {
        self.functions[index].order.items.len()
    }

    fn read_function(&self, index: usize, _: &mut Scratch, function: &mut Function) -> tinsel::Result<()> {
        function.copy_from(&self.functions[index]);
        Ok(())
    }
}

impl Loaded {
    /// Reads a module, and lets another object refer to each of its symbols.
    fn read(path: &Path) -> Outcome<Loaded> {
        let bytes = std::fs::read(path)?;
        let (input, mut scratch) = (Input::new(&bytes)?, Scratch::default());
        let mut functions = vec![Function::default(); input.function_count()];
        functions
            .iter_mut()
            .enumerate()
            .try_for_each(|(index, function)| input.read_function(index, &mut scratch, function))?;
        let mut module = input.module().clone();
        for (symbol, data) in module.symbols.iter_mut().filter(|(_, data)| data.is_defined()) {
            if data.linkage.is_local() {
                data.name = format!("{}.{symbol}", data.display_name()).into_bytes().into();
            }
            (data.linkage, data.visibility) = (Linkage::External, Visibility::Hidden);
        }
        Ok(Loaded { module, functions })
    }

    /// The data, and those of the functions that `keeps` accepts.
    fn with_functions(&self, mut keeps: impl FnMut(&Function) -> bool) -> Loaded {
        let mut part = Loaded { module: self.module.clone(), functions: Vec::new() };
        for function in &self.functions {
            if keeps(function) {
                part.functions.push(function.clone());
            } else if let SymbolKind::Function { defined, .. } =
                &mut part.module.symbols[function.symbol].kind
            {
                *defined = false;
            }
        }
        part
    }
}

fn tinsel(tier: Tier) -> Outcome<Compiler> {
    Ok(Compiler::new("", Options { tier, ..Options::default() })?.with_threads(Threads::ONE))
}

fn object_module(opt_level: &str, allocator: &str) -> Outcome<ObjectModule> {
    Ok(ObjectModule::new(ObjectBuilder::new(
        cranelift(opt_level, allocator, true)?,
        "sqlite",
        default_libcall_names(),
    )?))
}

pub(crate) fn compare() -> Outcome {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let path = libraries::SQLITE.module(folder, &["-fno-vectorize", "-fno-slp-vectorize"])?;
    let (whole, mut probe) = (Loaded::read(&path)?, object_module("none", "backtracking")?);
    let shared =
        whole.with_functions(|function| bridge::translate(&whole.module, function, &mut probe).is_some());
    let rest =
        whole.with_functions(|function| shared.functions.iter().all(|other| other.symbol != function.symbol));
    let rest_object = folder.join("rest.o");
    std::fs::write(&rest_object, tinsel(Tier::Optimizing)?.compile(&rest)?.object()?)?;

    let (mut compile_times, mut programs) = (Vec::new(), Vec::new());
    for (backend, tier) in TIERS {
        let (compiler, object) = (tinsel(tier)?, folder.join(format!("{backend}.o")));
        compile_times.push((backend, least_times(5, [&mut || drop(compiler.compile(&shared))])[0]));
        std::fs::write(&object, compiler.compile(&whole)?.object()?)?;
        programs.push(link(&[&object])?);
    }
    for (backend, opt_level, allocator) in CRANELIFT {
        let (mut output, object) =
            (object_module(opt_level, allocator)?, folder.join(format!("{backend}.o")));
        compile_times.push((backend, compile_with_cranelift(&whole.module, &shared.functions, &mut output)?));
        std::fs::write(&object, output.finish().emit()?)?;
        programs.push(link(&[&object, &rest_object])?);
    }
    for (backend, level) in [("llc -O0", "-O0"), ("llc -O2", "-O2")] {
        let object = folder.join(format!("{backend}.o"));
        compile_times.push((
            backend,
            least_cpu_times(
                1,
                &mut [compile_command(Command::new("llc-22"), level, OBJECT, &path, &object)],
            )?[0],
        ));
        programs.push(link(&[&object])?);
    }

    let share = |part: &Loaded| (0..part.function_count()).map(|index| part.size_hint(index)).sum::<usize>();
    println!(
        "\nSQLite: {} of {} functions, {} of {} instructions",
        shared.functions.len(),
        whole.functions.len(),
        share(&shared),
        share(&whole)
    );
    println!("{:24}{:>16}{:>12}", "", "compile, ms", "run, ms");
    let points = compile_times
        .into_iter()
        .zip(run_times(5, &programs)?)
        .map(|((label, compile), run)| Point { label, compile, run });
    let points: Vec<_> = points.collect();
    for Point { label, compile, run } in &points {
        println!("{label:24}{:16.1}{:12.1}", compile.as_secs_f64() * 1e3, run.as_secs_f64() * 1e3);
    }
    Ok(std::fs::write(
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/performance.svg"),
        chart::draw("SQLite", &points),
    )?)
}

/// Defines `functions` in `output`, and gives the time that compiling them takes by itself.
fn compile_with_cranelift(
    module: &Module,
    functions: &[Function],
    output: &mut ObjectModule,
) -> Outcome<std::time::Duration> {
    let translated = functions
        .iter()
        .map(|function| bridge::translate(module, function, output))
        .collect::<Option<Vec<_>>>();
    let (translated, mut context) = (translated.ok_or("the bridge changed its mind")?, Context::new());
    for (function, own) in functions.iter().zip(&translated) {
        let name = module.symbols[function.symbol].display_name();
        let id = output.declare_function(&name, cranelift_module::Linkage::Hidden, &own.signature)?;
        output.define_function(id, &mut Context::for_function(own.clone()))?;
    }
    let mut compile_all = || {
        for function in &translated {
            context.clear();
            context.func.clone_from(function);
            context.compile(output.isa(), &mut ControlPlane::default()).expect("it has compiled before");
        }
    };
    Ok(least_times(2, [&mut compile_all])[0])
}
