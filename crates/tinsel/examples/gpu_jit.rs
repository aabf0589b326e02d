//! Compiles a kernel for a polynomial that is known only at run time, and runs it: on the GPU if there is one,
//! and in the test suite's PTX interpreter otherwise.
#![allow(unsafe_code, reason = "launching generated code")]

use tinsel::{
    CallConv, Compiler, CpuRequest, IntCond, Llt, ModuleBuilder, Options, Param, ParamFlags, Signature, nvptx,
};
// With the cargo feature `cuda`, this is `tinsel::cuda`.
use tinsel_jit::cuda::{Device, Launch};

const THREADS: u32 = 128;

/// The PTX for `evaluate(inputs, outputs, count)`. The highest power's coefficient comes first.
fn compile(coefficients: &[f32], cpu: String) -> tinsel::Result<String> {
    // These promises let the kernel read its inputs through the read-only cache.
    let inputs = Param::new(Llt::PTR).with(ParamFlags::NOALIAS | ParamFlags::READONLY);
    let params = [inputs, Llt::PTR.into(), Llt::I32.into()].into_iter().collect();
    let mut module = ModuleBuilder::new();
    let mut f =
        module.function("evaluate", Signature { conv: CallConv::Kernel, params, ..Signature::default() })?;
    let [inputs, outputs, count] = f.params();
    let [block, size, thread] = ["ctaid", "ntid", "tid"]
        .map(|name| f.intrinsic(format!("llvm.nvvm.read.ptx.sreg.{name}.x"), &[], &[Llt::I32])[0]);
    let first = f.mul(block, size);
    let index = f.add(first, thread);
    let is_inside = f.icmp(IntCond::Slt, index, count);
    f.if_then(is_inside, |f| {
        let [from, to] = [inputs, outputs].map(|array| f.element(array, index, 4));
        let (x, zero) = (f.load(Llt::F32, from), f.float(Llt::F32, 0.0));
        let sum = coefficients.iter().fold(zero, |sum, &next| f.fma(sum, x, f64::from(next)));
        f.store(sum, to);
    });
    f.ret(&[]);
    f.finish()?;

    let options = Options { cpu: CpuRequest { cpu, ..CpuRequest::default() }, ..Options::default() };
    Compiler::new(nvptx::TRIPLE, options)?.compile(&module)?.assembly()
}

fn run_on(device: &Device, coefficients: &[f32], inputs: &[f32]) -> tinsel::Result<Vec<f32>> {
    let kernel = device.load(&compile(coefficients, device.cpu()?)?)?.kernel("evaluate")?;
    let (from, to, count) = (device.upload(inputs)?, device.upload(inputs)?, inputs.len() as u32);
    // SAFETY: The arguments match the kernel's, and it stays within `count` elements.
    unsafe { kernel.launch(Launch::linear(count.div_ceil(THREADS), THREADS), &[&from, &to, &count])? };
    to.download()
}

fn interpret(coefficients: &[f32], inputs: &[f32]) -> Result<Vec<f32>, Box<dyn std::error::Error>> {
    let (ptx, mut gpu) = (compile(coefficients, "sm_75".into())?, tinsel_ptx::Gpu::default());
    println!("{ptx}");
    let (module, from, to, count) =
        (gpu.load(&ptx)?, gpu.upload(inputs), gpu.upload(inputs), inputs.len() as u32);
    let shape = tinsel_ptx::Launch::linear(count.div_ceil(THREADS), THREADS);
    gpu.launch(&module, "evaluate", shape, &[&from.to_le_bytes(), &to.to_le_bytes(), &count.to_le_bytes()])?;
    Ok(gpu.download(to, inputs.len())?)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let coefficients = [0.5, -3.0, 0.0, 7.0];
    let inputs: Vec<f32> = (0..1000).map(|step| step as f32 / 100.0).collect();
    let (outputs, place) = match Device::open(0) {
        Ok(device) => (run_on(&device, &coefficients, &inputs)?, device.name()?),
        Err(error) => (interpret(&coefficients, &inputs)?, format!("the interpreter ({error})")),
    };
    let expected = inputs.iter().map(|&x| coefficients.iter().fold(0f32, |sum, &next| sum.mul_add(x, next)));
    assert!(outputs.iter().copied().eq(expected));
    println!("{} right results from {place}", outputs.len());
    Ok(())
}
