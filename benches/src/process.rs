//! Running and timing other programs.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use crate::Outcome;

/// Runs `command` and gives what it printed. A failure is an error.
pub fn run(command: &mut Command) -> Outcome<Vec<u8>> {
    // Cargo's library folders would lengthen the start of every program.
    let output = command
        .env_remove("LD_LIBRARY_PATH")
        .output()
        .map_err(|error| format!("{command:?}: {error}; `tests/run --install` installs the tools"))?;
    if !output.status.success() {
        return Err(
            format!("{command:?}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr)).into()
        );
    }
    Ok(output.stdout)
}

/// The least CPU time, user and system, that each of `commands` takes in `rounds` turns.
pub fn least_cpu_times(rounds: usize, commands: &mut [Command]) -> Outcome<Vec<Duration>> {
    let mut least = vec![Duration::MAX; commands.len()];
    for _ in 0..rounds {
        for (least, command) in least.iter_mut().zip(&mut *commands) {
            let before = children_time();
            run(command)?;
            *least = (children_time() - before).min(*least);
        }
    }
    Ok(least)
}

/// The least CPU time of `command`, which runs in pairs for long enough to outlast a disturbance of the machine.
pub fn least_cpu_time(command: Command) -> Outcome<Duration> {
    let (start, mut commands, mut least) = (Instant::now(), [command], Duration::MAX);
    while start.elapsed() < Duration::from_secs(3) {
        least = least.min(least_cpu_times(2, &mut commands)?[0]);
    }
    Ok(least)
}

#[expect(unsafe_code, reason = "a call to the C library")]
fn children_time() -> Duration {
    // SAFETY: Zeros are a valid `rusage`, which the call then fills.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime]
        .map(|time| Duration::from_micros((time.tv_sec * 1_000_000 + time.tv_usec) as u64))
        .iter()
        .sum()
}

/// `tinsel compile`. Whole processes are compared, so a second run of the benchmark stands in for the program.
pub fn tinsel() -> Outcome<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.arg("compile");
    Ok(command)
}

/// Whether [`tinsel()`] started this process.
pub fn stands_in_for_tinsel() -> bool {
    std::env::args().nth(1).as_deref() == Some("compile")
}

/// The flags for an object that [`link`] takes.
pub const OBJECT: &[&str] = &["--filetype=obj", "--relocation-model=pic"];

/// `compiler` with the arguments, which llc and Tinsel share, that turn `module` into `output`.
pub fn compile_command(
    mut compiler: Command,
    level: &str,
    flags: &[&str],
    module: &Path,
    output: &Path,
) -> Command {
    compiler.arg(level).args(flags).arg(module).arg("-o").arg(output);
    compiler
}

/// Links `objects` into a program beside the first.
pub fn link(objects: &[&Path]) -> Outcome<PathBuf> {
    let program = objects[0].with_extension("exe");
    run(Command::new("c++").args(objects).arg("-o").arg(&program))?;
    Ok(program)
}

/// The run time of each of `programs`, which must all print the same.
pub fn run_times(rounds: usize, programs: &[PathBuf]) -> Outcome<Vec<Duration>> {
    let mut commands: Vec<_> = programs.iter().map(Command::new).collect();
    let outputs = commands.iter_mut().map(run).collect::<Outcome<Vec<_>>>()?;
    match outputs.iter().position(|output| *output != outputs[0]) {
        Some(odd) => {
            Err(format!("{} and {} print different things", programs[0].display(), programs[odd].display())
                .into())
        }
        None => least_cpu_times(rounds, &mut commands),
    }
}
