//! Kernels with known results, and ways to compile and run them.

mod cases;
pub mod tools;

pub use cases::{Argument, Case, cases};
use tinsel_ptx::{Gpu, Module};

/// The result of a step in a test.
pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

impl Case {
    /// Runs the case in the interpreter, and checks its results.
    pub fn interpret(&self, gpu: &mut Gpu, module: &Module) -> Outcome {
        let place = |arg: &Argument| match arg {
            Argument::Value(bytes) => bytes.clone(),
            Argument::Buffer { before, .. } => gpu.upload(before).to_le_bytes().to_vec(),
        };
        let args: Vec<Vec<u8>> = self.args.iter().map(place).collect();
        gpu.launch(module, self.kernel, self.shape, &args.iter().map(Vec::as_slice).collect::<Vec<_>>())?;
        self.check(|at, bytes| Ok(gpu.download(bytemuck::pod_read_unaligned(&args[at]), bytes)?))
    }

    /// Checks each buffer, given a way to read one from its position among the arguments and its size.
    pub fn check(&self, mut read: impl FnMut(usize, usize) -> Outcome<Vec<u8>>) -> Outcome {
        for (at, arg) in self.args.iter().enumerate() {
            if let Argument::Buffer { after, .. } = arg
                && let Some(byte) =
                    read(at, after.len())?.iter().zip(after).position(|(got, wanted)| got != wanted)
            {
                return Err(format!("`{}` leaves byte {byte} of argument {at} wrong", self.kernel).into());
            }
        }
        Ok(())
    }
}
