//! Awkward shapes at two sizes. Ten times the input should take about ten times as long.

use tinsel::Options;
use tinsel_benches::{Outcome, least_times, shapes};

const SIZES: [usize; 2] = [3_000, 30_000];

fn main() -> Outcome {
    println!(
        "{:24}{:10}{:12}{:>10}{:>10}{:>8}",
        "shape", "target", "tier", "small, ms", "large, ms", "growth"
    );
    for (shape, triple, tier) in shapes::cases() {
        let compile = |text: &str| shapes::compile(text, triple, Options { tier, ..Options::default() });
        let [small, large] = SIZES.map(|n| shape.module(n));
        compile(&large)?;
        let [small, large] = least_times(2, [&mut || drop(compile(&small)), &mut || drop(compile(&large))])
            .map(|time| time.as_secs_f64() * 1e3);
        let (target, tier) = (triple.split('-').next().unwrap_or_default(), format!("{tier:?}"));
        println!("{:24}{target:10}{tier:12}{small:10.1}{large:10.1}{:8.1}", shape.name, large / small);
    }
    Ok(())
}
