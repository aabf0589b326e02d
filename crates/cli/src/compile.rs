//! `tinsel compile`.

use std::io::{self, IsTerminal, Write};
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use tinsel::{Compiler, ErrorKind, FileType, Options, Stage};

use crate::arguments::Compile;
use crate::failure::Failure;
use crate::graph;
use crate::heap;
use crate::input::InputFiles;
use crate::output::{self, is_standard_stream};
use crate::watch::{Stopwatch, Watcher};

/// The large values are never dropped: the process is about to end, and freeing them only takes time.
pub(crate) fn run(arguments: &Compile) -> Result<(), Failure> {
    let mut stopwatch = Stopwatch::start();
    let file = ManuallyDrop::new(InputFiles::open(&arguments.input, &arguments.codegen.link)?);
    heap::prepare(file.size());
    let options = Options { relocation: arguments.relocation_model, ..arguments.codegen.options() };
    let (input, compiler) =
        &*ManuallyDrop::new(file.read_for(arguments.mtriple.as_deref(), &arguments.codegen, options)?);
    stopwatch.lap("read module");

    let write = |path: &Path, contents: &dyn Fn(&mut dyn Write) -> tinsel::Result<()>| {
        output::replace(path, contents).map_err(|error| match error.kind() {
            ErrorKind::System if is_standard_stream(path) => {
                Failure::new(format_args!("cannot write the output: {error}"))
            }
            ErrorKind::System => Failure::new(format_args!("cannot write `{}`: {error}", path.display())),
            _ => file.failure(error),
        })
    };
    if let Some(stage) = arguments.stop_after.or(arguments.emit.as_ref().map(|_| Stage::Read)) {
        let show = if arguments.emit.is_some() { graph::draw } else { Compiler::text_after };
        let text = show(compiler, input, stage).map_err(|error| file.failure(error))?;
        let path = arguments.output.as_deref().unwrap_or(Path::new("-"));
        return write(path, &|out| out.write_all(text.as_bytes()).map_err(output::system_error));
    }

    let file_type = arguments.filetype.unwrap_or(compiler.file_type());
    let path = arguments.output.clone().unwrap_or_else(|| default_output(&arguments.input, file_type));
    if file_type == FileType::Object && is_standard_stream(&path) && io::stdout().is_terminal() {
        return Err(Failure::new(
            "an object is not for a terminal: name a file with `-o`, or use `--filetype=asm`",
        ));
    }
    let (module, print_after) = (input.module(), &arguments.print_after[..]);
    let mut watcher = Watcher { module, print_after, stopwatch: &mut stopwatch, instructions: 0 };
    let artifact = if arguments.time_passes || !print_after.is_empty() {
        compiler.compile_observed(input, &mut watcher)
    } else {
        compiler.compile(input)
    };
    let (artifact, instructions) =
        (ManuallyDrop::new(artifact.map_err(|error| file.failure(error))?), watcher.instructions);
    if file_type == FileType::Assembly && compiler.file_type() == FileType::Object {
        heap::prepare_for_disassembly(file.size());
    }
    write(&path, &|out| artifact.write(file_type, out))?;
    if arguments.time_passes {
        stopwatch.lap("write");
        stopwatch.print(instructions).map_err(Failure::new)?;
    }
    Ok(())
}

/// As with llc: beside the input, or on standard output if the input is standard input.
fn default_output(input: &Path, file_type: FileType) -> PathBuf {
    let extension = if file_type == FileType::Object { "o" } else { "s" };
    match input.extension().and_then(|extension| extension.to_str()) {
        _ if is_standard_stream(input) => input.to_owned(),
        Some("bc" | "ll" | "mir") => input.with_extension(extension),
        _ => input.with_added_extension(extension),
    }
}
