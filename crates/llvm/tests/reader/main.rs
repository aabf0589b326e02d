//! The readers, through their public interface. Bitcode comes from `llvm-as-22`, which `tests/run` installs.

mod errors;
mod formats;
mod linking;
mod metadata;
mod scale;
mod translation;

use std::io::Write;
use std::process::{Command, Stdio};

use tinsel_llvm::{ReadOptions, Reader, Scratch};
use tinsel_mir::{Function, Module, Result, Verifier, text};

const LAYOUT: &str = "e-i64:64-i128:128-f80:128";

/// A module and its bodies.
struct Translation {
    module: Module,
    functions: Vec<Function>,
}

impl Translation {
    fn text(&self) -> String {
        text::module(&self.module, &self.functions).to_string()
    }

    fn function(&self, name: &str) -> &Function {
        let is_named = |function: &&Function| *self.module.symbols[function.symbol].name == *name.as_bytes();
        self.functions.iter().find(is_named).expect("a function of this name")
    }
}

/// Reads everything, and panics if what comes out without an error is not valid MIR.
fn link(input: &[u8], libraries: &[&[u8]], cpu: &str) -> Result<Translation> {
    let default_layout = |_: &str| Ok(LAYOUT.parse().unwrap());
    let options = ReadOptions { default_layout: &default_layout, optimization_hints: true, cpu };
    let reader = Reader::with_libraries(input, libraries, options)?;

    let (mut scratch, mut verifier) = (Scratch::default(), Verifier::default());
    let read = |index| {
        let mut function = Function::default();
        reader.read_function(index, &mut scratch, &mut function)?;
        verifier.verify_input(reader.module(), &function).unwrap();
        Ok(function)
    };
    let functions = (0..reader.function_count()).map(read).collect::<Result<_>>()?;
    Ok(Translation { module: reader.into_module(), functions })
}

fn read(input: impl AsRef<[u8]>) -> Result<Translation> {
    link(input.as_ref(), &[], "")
}

/// The bitcode of `text`, whether or not it is valid, if LLVM can parse it.
fn try_assemble(text: &str) -> Option<Vec<u8>> {
    let mut command = Command::new("llvm-as-22");
    command.args(["--disable-verify", "--data-layout", LAYOUT]);
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
    let mut child = child.expect("llvm-as-22, which `tests/run` installs");
    child.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    output.status.success().then_some(output.stdout)
}

fn assemble(text: &str) -> Vec<u8> {
    try_assemble(text).expect("text that LLVM accepts")
}

/// What `text` becomes, and then what its bitcode does.
fn read_both(text: &str) -> [Translation; 2] {
    [read(text).unwrap(), read(assemble(text)).unwrap()]
}
