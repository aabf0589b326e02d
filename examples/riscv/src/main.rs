//! `tinsel-riscv -O0|-O2 IN OUT`: compiles LLVM IR or MIR text to a RISC-V object.

use std::error::Error;
use std::process::ExitCode;

use tinsel::{Compiler, Input, InputOptions, NativeCompiler, Options, Relocation, Tier};
use tinsel_riscv::Riscv;

fn main() -> ExitCode {
    run().map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let (tier, from, to) = match &arguments[..] {
        [level, from, to] if level == "-O0" => (Tier::Fast, from, to),
        [level, from, to] if level == "-O2" => (Tier::Optimizing, from, to),
        _ => return Err("usage: tinsel-riscv -O0|-O2 IN OUT".into()),
    };
    let options = Options {
        tier,
        relocation: Relocation::Static,
        self_check: cfg!(debug_assertions),
        ..Options::default()
    };
    let compiler = Compiler::with_backend::<NativeCompiler<Riscv>>(options)?;
    let bytes = std::fs::read(from)?;
    let input = Input::with_options(
        &bytes,
        InputOptions { data_layout: Some(compiler.data_layout()), ..InputOptions::default() },
    )?;
    Ok(std::fs::write(to, compiler.compile(&input)?.object()?)?)
}
