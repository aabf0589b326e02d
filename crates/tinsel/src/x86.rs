//! What is particular to x86-64.

use target_lexicon::{Architecture, BinaryFormat, Environment, Triple};
use tinsel_select::Options;
pub use tinsel_x86::{c_signature, c_va_arg, host_cpu};

/// Whether `triple` has the System V ABI, ELF objects and 64-bit pointers.
pub(crate) fn serves(triple: &Triple) -> bool {
    triple.architecture == Architecture::X86_64
        && matches!(triple.binary_format, BinaryFormat::Elf | BinaryFormat::Unknown)
        && triple.environment != Environment::Gnux32
}

/// Replaces the CPU name `native` with what this machine has.
pub(crate) fn with_native_cpu(mut options: Options) -> Options {
    if options.cpu.cpu == "native" {
        let changes = std::mem::replace(&mut options.cpu, host_cpu()).features;
        if !changes.is_empty() {
            options.cpu.features = format!("{},{changes}", options.cpu.features);
        }
    }
    options
}
