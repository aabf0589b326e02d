//! The compilers that tests run.

use std::io::Write;
use std::process::{Command, Stdio};

use tinsel::{Compiler, CpuRequest, Input, InputOptions, Options, Tier, nvptx};

use crate::Outcome;

/// The output of a command that reads `input`.
fn filter(command: &mut Command, input: &[u8]) -> Outcome<Vec<u8>> {
    let name = command.get_program().display().to_string();
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = child.map_err(|error| format!("cannot run {name} (tests/run installs it): {error}"))?;
    child.stdin.take().ok_or("the pipe is missing")?.write_all(input)?;
    let output = child.wait_with_output()?;
    if !output.status.success() {
        return Err(format!("{name}: {}", String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(output.stdout)
}

/// The test kernels as bitcode for `cpu`, optimized at clang's `level`.
pub fn kernels(cpu: &str, level: &str) -> Outcome<Vec<u8>> {
    let mut clang = Command::new("clang-22");
    clang.args(["-xcuda", "--cuda-device-only", "-nocudainc", "-nocudalib", "--cuda-feature=+ptx87", "-w"]);
    clang.args([level, &format!("--cuda-gpu-arch={cpu}"), "-c", "-emit-llvm", "-o", "-"]);
    filter(clang.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/kernels.cu")), &[])
}

/// LLVM's PTX for a module.
pub fn llc(module: &[u8], cpu: &str) -> Outcome<String> {
    let mut llc = Command::new("llc-22");
    llc.args(["-O2", "-mtriple=nvptx64-nvidia-cuda", "-mattr=+ptx87", &format!("-mcpu={cpu}")]);
    Ok(String::from_utf8(filter(&mut llc, module)?)?)
}

/// Tinsel's PTX for a module. `cpu` may be empty, and features may follow it after a comma.
pub fn tinsel(module: &[u8], cpu: &str, tier: Tier) -> tinsel::Result<String> {
    let (cpu, features) = cpu.split_once(',').unwrap_or((cpu, ""));
    let cpu = CpuRequest { cpu: cpu.into(), features: features.into() };
    let compiler =
        Compiler::new(nvptx::TRIPLE, Options { tier, cpu, self_check: true, ..Options::default() })?;
    let options = InputOptions { data_layout: Some(nvptx::DATA_LAYOUT), tier, ..InputOptions::default() };
    compiler.compile(&Input::with_options(module, options)?)?.assembly()
}

/// A module after LLVM's optimizer, with its questions to `__nvvm_reflect` answered.
pub fn optimized(module: &[u8]) -> Outcome<Vec<u8>> {
    let mut opt = Command::new("opt-22");
    filter(
        opt.args(["-mtriple=nvptx64-nvidia-cuda", "-mcpu=sm_75", "-passes=nvvm-reflect,default<O2>"]),
        module,
    )
}
