//! Whole kernels, in the interpreter.

use tinsel_gpu_tests::{Outcome, cases, tools};
use tinsel_ptx::{Gpu, ptxas};

use crate::TIERS;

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

#[test]
fn optimized_kernels_give_the_right_results() -> Outcome {
    for cpu in ["sm_70", "sm_80", "sm_90", "sm_120"] {
        let bitcode = tools::kernels(cpu, "-O3")?;
        TIERS.into_iter().try_for_each(|tier| run_all(&tools::tinsel(&bitcode, cpu, tier)?))?;
    }
    Ok(())
}

#[test]
fn unoptimized_kernels_give_the_right_results() -> Outcome {
    let bitcode = tools::kernels("sm_75", "-O0")?;
    TIERS.into_iter().try_for_each(|tier| run_all(&tools::tinsel(&bitcode, "sm_75", tier)?))
}
