//! Whole kernels, in the interpreter.

use tinsel_gpu_tests::{Outcome, cases, tools};
use tinsel_ptx::{Gpu, ptxas};

fn run_all(ptx: &str) -> Outcome {
    ptxas::assemble(ptx)?;
    let mut gpu = Gpu::default();
    let module = gpu.load(ptx)?;
    cases(2).iter().try_for_each(|case| case.interpret(&mut gpu, &module))
}

#[test]
fn the_interpreter_runs_llvms_code() -> Outcome {
    for (cpu, level) in [("sm_70", "-O3"), ("sm_90", "-O3"), ("sm_75", "-O0")] {
        run_all(&tools::llc(&tools::kernels(cpu, level)?, cpu)?)?;
    }
    Ok(())
}
