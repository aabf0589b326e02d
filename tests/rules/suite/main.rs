//! Tests every rule by execution: makes inputs from its pattern, runs the code that it selects, and compares the
//! results with the MIR interpreter's, or with llc's for an intrinsic.
//!
//! An argument keeps only the rules whose `target/file.isel:LINE` holds it. `TINSEL_SEED` picks other cases, and
//! `TINSEL_VERBOSE` prints each one before it runs, which finds the one that crashes.

mod case;
mod explore;
mod generate;
mod goal;
mod intrinsic;
mod machine;
mod report;
mod shapes;

use std::process::ExitCode;

use explore::Explorer;
use goal::Callers;
use machine::Machine;
use report::{Findings, Status, place};
use tinsel_tablegen::outline::{Choice, Subject, Way};

/// The rules are dealt among this many threads on any machine, so that the cases are the same everywhere.
const SHARES: usize = 4;

/// How many cases are wanted for each way of a rule, and how many may be made to get them.
const FIRST_EFFORT: (usize, usize) = (3, 16);
/// A combination stands for all types at once.
const COMBINATION_EFFORT: (usize, usize) = (24, 60);
/// How many more cases are made for a rule as written that has still not fired.
const SECOND_ATTEMPTS: usize = 4000;

fn main() -> ExitCode {
    let filter = std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    let seed = std::env::var("TINSEL_SEED").map_or(0, |seed| seed.parse().expect("TINSEL_SEED is a number"));
    let verdicts = [Machine::x86(), Machine::nvptx()].map(|machine| test(&machine, &filter, seed));
    if verdicts.contains(&false) { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

fn outline(name: &str) -> Vec<Choice> {
    let files = tinsel_tablegen::read_folder(&Machine::folder(name).join("rules")).unwrap();
    tinsel_tablegen::outline(&files).unwrap_or_else(|error| panic!("{error}"))
}

fn test(machine: &Machine, filter: &str, seed: u64) -> bool {
    if filter.split_once('/').is_some_and(|(target, _)| target != machine.name) {
        return true;
    }
    let (tables, choices, combiner) = (machine.tables, outline(machine.name), outline("select"));
    let callers = Callers::new(&choices);
    let is_chosen = |place: &str| format!("{}/{place}", machine.name).contains(filter);
    let combinations = combiner.iter().filter(|choice| matches!(choice.subject, Subject::Combination(_)));
    let mut ways: Vec<(&Subject, &Way, String)> = Vec::new();
    for (subject, way) in choices
        .iter()
        .chain(combinations)
        .flat_map(|choice| choice.ways.iter().map(|way| (&choice.subject, way)))
    {
        let is_own = !matches!(subject, Subject::Combination(_));
        let place = if is_own { place(tables, way.rule) } else { format!("combine:{}", way.line) };
        ways.extend(is_chosen(&place).then_some((subject, way, place)));
    }
    if ways.is_empty() {
        return true;
    }

    let mut explorer = Explorer::new(machine, &callers, seed, Findings::new(tables));
    for file in
        std::fs::read_dir(format!("{}/procedural/{}", env!("CARGO_MANIFEST_DIR"), machine.name)).unwrap()
    {
        explorer.compile_module(&std::fs::read_to_string(file.unwrap().path()).unwrap());
    }
    let findings = in_shares(machine, &callers, seed, explorer.finish(), |explorer, share| {
        for (subject, way, place) in ways.iter().skip(share).step_by(SHARES) {
            let is_combination = matches!(subject, Subject::Combination(_));
            explorer.pursue(
                subject,
                way,
                place,
                if is_combination { COMBINATION_EFFORT } else { FIRST_EFFORT },
            );
        }
    });
    let lacking = findings.as_written(tables).into_values().filter(|&(_, status)| status == Status::Unfired);
    let lacking: Vec<_> =
        lacking.map(|(rule, _)| place(tables, rule)).filter(|place| !is_excused(machine, place)).collect();
    let findings = in_shares(machine, &callers, seed + 1, findings, |explorer, share| {
        for place in lacking.iter().skip(share).step_by(SHARES) {
            let family: Vec<_> = ways.iter().filter(|way| way.2 == *place).collect();
            for (subject, way, _) in family.iter().cycle().take(SECOND_ATTEMPTS) {
                explorer.pursue(subject, way, place, (1, 1));
                if explorer.findings.statuses[way.rule] != Status::Unfired {
                    break;
                }
            }
        }
    });
    report(machine, &findings, is_chosen)
}

/// Runs `work` on each share, and joins what it finds to `findings`.
fn in_shares<'a>(
    machine: &'a Machine,
    callers: &'a Callers<'a>,
    seed: u64,
    findings: Findings,
    work: impl Fn(&mut Explorer<'a>, usize) + Sync,
) -> Findings {
    let run = |share: usize| {
        let mut explorer = Explorer::new(machine, callers, seed << 8 | share as u64, findings.clone());
        work(&mut explorer, share);
        explorer.finish()
    };
    let found = std::thread::scope(|scope| {
        let threads: [_; SHARES] = std::array::from_fn(|share| scope.spawn(move || run(share)));
        threads.map(|thread| thread.join().unwrap())
    });
    found.into_iter().fold(findings, Findings::merge)
}

/// Prints the counts, the rules that were not executed, and the failures. Says whether all is well.
fn report(machine: &Machine, findings: &Findings, is_chosen: impl Fn(&str) -> bool) -> bool {
    let tables = machine.tables;
    let written =
        findings.as_written(tables).into_values().map(|(rule, status)| (place(tables, rule), status));
    let written: Vec<_> = written.filter(|rule| is_chosen(&rule.0)).collect();
    let expanded = findings.statuses.iter().enumerate().filter(|&(rule, _)| is_chosen(&place(tables, rule)));
    let expanded: Vec<_> = expanded.map(|(_, &status)| status).collect();
    println!(
        "{}: {} instructions; {} rules as written, {} after expansion",
        machine.name,
        tables.insts.len(),
        written.len(),
        expanded.len()
    );
    for (status, title) in [
        (Status::Executed, "executed"),
        (Status::Uncompared, "with no result to compare"),
        (Status::Unrunnable, "that cannot run here"),
        (Status::Unfired, "that never fired"),
    ] {
        let places: Vec<_> = written.iter().filter(|rule| rule.1 == status).map(|rule| &*rule.0).collect();
        let list = if status == Status::Executed { String::new() } else { places.join(" ") };
        println!(
            "  {} ({}) {title} {list}",
            places.len(),
            expanded.iter().filter(|&&other| other == status).count()
        );
    }
    findings.failures.values().for_each(|failure| println!("\n{failure}"));
    findings.failures.is_empty()
        && written.iter().all(|rule| rule.1 != Status::Unfired || is_excused(machine, &rule.0))
}

/// Whether the rule at `place` says that it is there only to make its cases complete.
fn is_excused(machine: &Machine, place: &str) -> bool {
    let (file, line) = place.split_once(':').unwrap();
    let text = std::fs::read_to_string(Machine::folder(machine.name).join("rules").join(file)).unwrap();
    text.lines().nth(line.parse::<usize>().unwrap() - 1).is_some_and(|line| line.contains("# Never fires"))
}
