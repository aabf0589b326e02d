//! Runs the test kernels on a real GPU: checks their results, and times Tinsel's PTX beside LLVM's.
//!
//! `gpu-check [BLOCKS [DRIVER]]` launches `BLOCKS` blocks of each kernel, through the system's driver or the
//! library at the path `DRIVER`. It exits with 1 if a result is wrong, and with 2 if a kernel is too slow.

#![expect(unsafe_code, reason = "launches kernels")]

use std::process::ExitCode;
use std::time::Duration;

use tinsel::Tier;
use tinsel::cuda::{self, Buffer, Device, Launch, Module};
use tinsel_gpu_tests::{Argument, Case, Outcome, cases, tools};

const DEFAULT_BLOCKS: usize = 16384;
/// A kernel's time is the least of this many runs.
const RUNS: usize = 9;
/// How much longer than with LLVM's PTX a kernel may take.
const ALLOWED_RATIO: f64 = 1.03;

enum Placed<'a> {
    Value(&'a [u8]),
    Buffer(Buffer<u8>),
}

impl cuda::Argument for Placed<'_> {
    fn bytes(&self) -> &[u8] {
        match self {
            Placed::Value(bytes) => bytes,
            Placed::Buffer(buffer) => buffer.bytes(),
        }
    }
}

/// Launches `case` once on fresh buffers, and checks it.
fn run(device: &Device, module: &Module, case: &Case) -> Outcome<Duration> {
    let placed = case.args.iter().map(|arg| match arg {
        Argument::Value(bytes) => Ok(Placed::Value(bytes)),
        Argument::Buffer { before, .. } => device.upload(before).map(Placed::Buffer),
    });
    let placed = placed.collect::<Result<Vec<_>, _>>()?;
    let args: Vec<&dyn cuda::Argument> = placed.iter().map(|arg| arg as _).collect();
    let shape =
        Launch { grid: case.shape.grid, block: case.shape.block, shared_bytes: case.shape.shared_bytes };
    let kernel = module.kernel(case.kernel)?;
    // SAFETY: a case's arguments and buffers fit its kernel, as the interpreter checks.
    let time = device.time(|| unsafe { kernel.launch(shape, &args) })?;
    case.check(|at, _| match &placed[at] {
        Placed::Value(bytes) => Ok(bytes.to_vec()),
        Placed::Buffer(buffer) => Ok(buffer.download()?),
    })?;
    Ok(time)
}

/// Gives the worst ratio of times.
fn compare() -> Outcome<f64> {
    let mut args = std::env::args_os().skip(1);
    let blocks = args.next().map_or(Ok(DEFAULT_BLOCKS), |text| text.to_string_lossy().parse())?;
    // SAFETY: the user vouches for the library.
    let device = args.next().map_or_else(|| Device::open(0), |path| unsafe { Device::open_with(path, 0) })?;
    let cpu = device.cpu()?;
    let bitcode = tools::kernels(&cpu, "-O3")?;
    let fast = device.load(&tools::tinsel(&bitcode, &cpu, Tier::Fast)?)?;
    let ours = device.load(&tools::tinsel(&bitcode, &cpu, Tier::Optimizing)?)?;
    let theirs = device.load(&tools::llc(&bitcode, &cpu)?)?;

    println!("{} ({cpu}), {blocks} blocks", device.name()?);
    println!("{:20}{:>14}{:>14}{:>8}", "kernel", "Tinsel -O2", "llc -O2", "ratio");
    let mut worst = 0f64;
    for case in cases(blocks) {
        run(&device, &fast, &case).map_err(|error| format!("at -O0: {error}"))?;
        let [mut our_time, mut their_time] = [Duration::MAX; 2];
        for _ in 0..RUNS {
            our_time = our_time.min(run(&device, &ours, &case).map_err(|error| format!("at -O2: {error}"))?);
            their_time =
                their_time.min(run(&device, &theirs, &case).map_err(|error| format!("with llc: {error}"))?);
        }
        let ratio = our_time.div_duration_f64(their_time);
        println!("{:20}{our_time:>14.2?}{their_time:>14.2?}{ratio:>8.2}", case.kernel);
        worst = worst.max(ratio);
    }
    println!("Every result is right. The worst ratio is {worst:.2}.");
    Ok(worst)
}

fn main() -> ExitCode {
    match compare() {
        Ok(..=ALLOWED_RATIO) => ExitCode::SUCCESS,
        Ok(_) => ExitCode::from(2),
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
