//! NVIDIA's assembler, as the judge of whether PTX is well formed.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::{Fault, fault};

/// The folder of NVIDIA's compiler tools: `$CUDA_NVCC`, or else where `tests/run` installs them.
pub fn toolkit() -> PathBuf {
    let installed = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/tools/nvidia/cuda_nvcc");
    std::env::var_os("CUDA_NVCC").map_or_else(installed, PathBuf::from)
}

/// Assembles `ptx` for the GPU that its `.target` names. A fault holds the assembler's messages.
pub fn assemble(ptx: &str) -> Result<(), Fault> {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let target = ptx.split(".target").nth(1).and_then(|rest| rest.split([' ', ',', '\n']).nth(1));
    let target = target.ok_or_else(|| fault!("the PTX names no target"))?;
    let name = format!("tinsel-{}-{}.ptx", std::process::id(), NEXT.fetch_add(1, Ordering::Relaxed));
    let source = std::env::temp_dir().join(name);
    let object = source.with_extension("o");
    std::fs::write(&source, ptx).map_err(|error| fault!("cannot write {}: {error}", source.display()))?;
    let program = toolkit().join("bin/ptxas");
    let output =
        Command::new(&program).args(["-O0", "-c", "-arch", target, "-o"]).args([&object, &source]).output();
    _ = std::fs::remove_file(object);
    let output = output
        .map_err(|error| fault!("cannot run {} (tests/run installs it): {error}", program.display()))?;
    if !output.status.success() {
        return Err(fault!("{}", String::from_utf8_lossy(&output.stderr)));
    }
    _ = std::fs::remove_file(source);
    Ok(())
}
