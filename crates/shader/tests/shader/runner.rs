//! Runs a function over columns of lanes, on each machine.

use rustc_apfloat::ieee::{BFloat, Double, Half};
use rustc_apfloat::{Float, FloatConvert};
use tinsel::{
    Compiler, CpuRequest, FunctionBuilder, Jit, Llt, ModuleBuilder, Options, Signature, Source, Tier, Value,
};
use tinsel_ptx::Gpu;

/// A CPU or GPU, and a tier.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Runner(pub(crate) &'static str, pub(crate) Tier);

/// SSE2 cannot fuse a multiplication with an addition, so its formulas differ.
pub(crate) const SSE2: Runner = Runner("x86-64", Tier::Fast);
pub(crate) const HOST: Runner = Runner("native", Tier::Optimizing);
pub(crate) const GPU: Runner = Runner("sm_75", Tier::Optimizing);
pub(crate) const RUNNERS: [Runner; 3] = [SSE2, HOST, GPU];

/// The bits of each lane of each value of one operand or result.
pub(crate) type Column = Vec<u64>;

impl Runner {
    pub(crate) fn is_gpu(self) -> bool {
        self.0.starts_with("sm_")
    }

    fn options(self) -> Options {
        let cpu = CpuRequest { cpu: self.0.to_owned(), ..CpuRequest::default() };
        Options { tier: self.1, cpu, self_check: true, ..Options::default() }
    }

    pub(crate) fn assembly(self, source: &dyn Source) -> tinsel::Result<String> {
        let triple = if self.is_gpu() { tinsel::nvptx::TRIPLE } else { "" };
        Compiler::new(triple, self.options())?.compile(source)?.assembly()
    }

    /// Calls the function `run(input, output)` of `source`, and gives the output.
    pub(crate) fn call(self, source: &dyn Source, input: &[u8], output_bytes: usize) -> Vec<u8> {
        let mut output = vec![0; output_bytes];
        if self.is_gpu() {
            let (ptx, mut gpu) = (self.assembly(source).unwrap(), Gpu::default());
            tinsel_ptx::ptxas::assemble(&ptx).unwrap();
            let module = gpu.load(&ptx).unwrap();
            let [from, to] = [input, &output].map(|bytes| gpu.upload(bytes));
            gpu.call(&module, "run", &[&from.to_le_bytes(), &to.to_le_bytes()]).unwrap();
            return gpu.download(to, output_bytes).unwrap();
        }
        let program = Jit::with_options(self.options()).unwrap().compile(source).unwrap();
        let run = program.function::<fn(*const u8, *mut u8)>("run").unwrap();
        // SAFETY: Each test's function stays within the two buffers.
        unsafe { run.call(input.as_ptr(), output.as_mut_ptr()) };
        output
    }

    /// The results of `body` for each row of `columns`, whose values have type `ty`. An `i1` comes back as 0 or 1.
    pub(crate) fn map(
        self,
        ty: Llt,
        columns: &[Column],
        body: impl FnOnce(&mut FunctionBuilder, &[Value]) -> Value,
    ) -> Column {
        let (lanes, lane_bytes) = (ty.lanes() as usize, ty.scalar().store_bytes() as usize);
        let rows = columns[0].len() / lanes;
        let mut module = ModuleBuilder::new();
        let mut f = module.function("run", Signature::new(&[Llt::PTR; 2], &[])).unwrap();
        let ([input, output], count, mut result_type) = (f.params(), f.int(Llt::I64, rows as i64), Llt::VOID);
        f.for_range(0, count, |f, row| {
            let first = f.element(input, row, ty.store_bytes().into());
            let load = |column| {
                let address = f.offset(first, (column * rows * lanes * lane_bytes) as i64);
                f.load(ty, address)
            };
            let args: Vec<Value> = (0..columns.len()).map(load).collect();
            let mut result = body(f, &args);
            if f.type_of(result).lane_bits() == 1 {
                result = f.zext(f.type_of(result).with_element(Llt::I32), result);
            }
            result_type = f.type_of(result);
            let address = f.element(output, row, result_type.store_bytes().into());
            f.store(result, address);
        });
        f.ret(&[]);
        f.finish().unwrap();

        let all_lanes = columns.iter().flat_map(|column| &column[..rows * lanes]);
        let input: Vec<u8> =
            all_lanes.flat_map(|lane| lane.to_le_bytes().into_iter().take(lane_bytes)).collect();
        let output = self.call(&module, &input, rows * result_type.store_bytes() as usize);
        let lane = |bytes: &[u8]| bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
        output.chunks(result_type.scalar().store_bytes() as usize).map(lane).collect()
    }
}

fn reformat<From: FloatConvert<To>, To: Float>(bits: u64) -> u64 {
    From::from_bits(bits.into()).convert(&mut false).value.to_bits() as u64
}

/// The bits of `number`, rounded to a lane of `ty`.
pub(crate) fn encode(ty: Llt, number: f64) -> u64 {
    match ty.scalar() {
        Llt::F16 => reformat::<Double, Half>(number.to_bits()),
        Llt::BF16 => reformat::<Double, BFloat>(number.to_bits()),
        Llt::F32 => (number as f32).to_bits().into(),
        _ => number.to_bits(),
    }
}

/// The number in a lane of `ty`.
pub(crate) fn decode(ty: Llt, bits: u64) -> f64 {
    match ty.scalar() {
        Llt::F16 => f64::from_bits(reformat::<Half, Double>(bits)),
        Llt::BF16 => f32::from_bits((bits as u32) << 16).into(),
        Llt::F32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}
