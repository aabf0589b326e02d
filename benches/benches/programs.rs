//! Real libraries through Tinsel and through llc: compile time, in all and by stage, run time and code size.
//!
//! Arguments name the libraries to take. Without any, it takes them all.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use tinsel_benches::Outcome;
use tinsel_benches::libraries::{self, Library};
use tinsel_benches::process::{
    OBJECT, compile_command, least_cpu_time, least_cpu_times, link, run, run_times, stands_in_for_tinsel,
    tinsel,
};

const LEVELS: [&str; 2] = ["-O0", "-O2"];
const COLUMNS: [&str; 5] = ["Tinsel ms", "llc ms", "speed-up", "run time", "code size"];

fn main() -> Outcome<ExitCode> {
    if stands_in_for_tinsel() {
        return Ok(tinsel_cli::main());
    }
    let names: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let chosen = libraries::ALL
        .iter()
        .filter(|library| names.is_empty() || names.iter().any(|name| name == library.name()));
    let rows = chosen.map(|library| Ok((library.name(), measure(library)?))).collect::<Outcome<Vec<_>>>()?;
    for (tier, level) in LEVELS.iter().enumerate() {
        println!(
            "\n{:16}{}",
            format!("{level}, to llc's"),
            COLUMNS.map(|title| format!("{title:>11}")).concat()
        );
        let print = |name: &str, figures: [f64; 5]| {
            println!("{name:16}{}", figures.map(|figure| format!("{figure:11.2}")).concat())
        };
        rows.iter().for_each(|(name, figures)| print(name, figures[tier]));
        let mean = |column: usize| {
            (rows.iter().map(|row| row.1[tier][column].ln()).sum::<f64>() / rows.len() as f64).exp()
        };
        print("geometric mean", std::array::from_fn(mean));
    }
    Ok(ExitCode::SUCCESS)
}

/// The figures of [`COLUMNS`] at each level.
fn measure(library: &Library) -> Outcome<Vec<[f64; 5]>> {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let (module, empty) = (library.module(folder, &[])?, folder.join("empty.ll"));
    std::fs::write(&empty, "")?;
    let at_level = |level: &str| {
        let objects =
            ["tinsel", "llc"].map(|backend| folder.join(format!("{}{level}-{backend}.o", library.name())));
        let both = |module: &Path| -> Outcome<_> {
            Ok([
                compile_command(tinsel()?, level, OBJECT, module, &objects[0]),
                compile_command(Command::new("llc-22"), level, OBJECT, module, &objects[1]),
            ])
        };
        let start_up = least_cpu_times(5, &mut both(&empty)?)?;
        println!("\n{} {level}", library.name());
        both(&module)?[0].arg("--time-passes").status()?;
        let [ours, theirs] = both(&module)?.map(least_cpu_time);
        let times = [ours?, theirs?];
        let [our_ms, their_ms] = [0, 1].map(|at| times[at].saturating_sub(start_up[at]).as_secs_f64() * 1e3);
        let runs =
            run_times(5, &objects.iter().map(|object| link(&[object])).collect::<Outcome<Vec<PathBuf>>>()?)?;
        Ok([
            our_ms,
            their_ms,
            their_ms / our_ms,
            runs[0].div_duration_f64(runs[1]),
            code_bytes(&objects[0])? / code_bytes(&objects[1])?,
        ])
    };
    LEVELS.into_iter().map(at_level).collect()
}

fn code_bytes(object: &Path) -> Outcome<f64> {
    let sections = String::from_utf8(run(Command::new("size").arg("-A").arg(object))?)?;
    let sizes = sections
        .lines()
        .filter(|line| line.starts_with(".text"))
        .filter_map(|line| line.split_whitespace().nth(1));
    sizes.map(|size| Ok(size.parse::<f64>()?)).sum()
}
