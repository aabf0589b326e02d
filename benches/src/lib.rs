//! What the benchmarks share: timing, and code from other compilers.

pub mod chart;
pub mod libraries;
pub mod process;
pub mod shapes;

use std::process::Command;
use std::time::{Duration, Instant};

use libloading::Library;

/// The result of a benchmark.
pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// The least time that each of `runs` takes in `rounds` turns. They alternate, so that other work on the machine
/// disturbs them alike.
pub fn least_times<const N: usize>(rounds: usize, mut runs: [&mut dyn FnMut(); N]) -> [Duration; N] {
    let mut least = [Duration::MAX; N];
    for _ in 0..rounds {
        for (least, run) in least.iter_mut().zip(&mut runs) {
            let start = Instant::now();
            run();
            *least = start.elapsed().min(*least);
        }
    }
    least
}

/// Writes `source` to the file `name` in a new directory, runs `commands` there, and loads the `peer.so` that
/// they make.
#[expect(unsafe_code, reason = "loading a library")]
pub fn peer_library(name: &str, source: &str, commands: &[&str]) -> Outcome<Library> {
    let directory = tempfile::tempdir()?;
    std::fs::write(directory.path().join(name), source)?;
    for line in commands {
        let mut words = line.split_whitespace();
        process::run(Command::new(words.next().unwrap_or_default()).args(words).current_dir(&directory))?;
    }
    // SAFETY: It holds only the benchmark's own functions and their compiler's runtime.
    Ok(unsafe { Library::new(directory.path().join("peer.so")) }?)
}
