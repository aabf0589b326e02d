//! Runs each case as Tinsel and as llc compile it, on this machine if it can and else in Bochs.

use std::collections::BTreeSet;
use std::fmt::Write;

use tinsel_tests::{CLANG, Workspace, workspace};

/// A function from three buffers to a fourth.
pub(crate) struct Case {
    /// LLVM instructions that read `%pa`, `%pb` and `%pc`, and write `%out`.
    pub body: String,
    /// The width of the buffers' lanes, which is negative for floats.
    pub bits: i32,
}

/// Flags for a compiler, and what the machine must have to run its code.
#[derive(Clone, Copy)]
pub(crate) struct Level {
    pub flags: &'static str,
    pub runs_here: fn() -> bool,
}

/// What a suite needs besides its cases.
#[derive(Clone, Copy)]
pub(crate) struct Setting<'a> {
    pub level: Level,
    pub reference_flags: &'a str,
    /// More of Tinsel's module, and of llc's.
    pub preludes: [&'a str; 2],
}

const BOCHS_SETTINGS: &str = "\
megs: 64
cpu: model=corei7_icelake_u, reset_on_triple_fault=0
romimage: file=rom.bin
display_library: term
port_e9_hack: enabled=1
speaker: enabled=0
sound: driver=dummy
panic: action=fatal
log: bochs.log
";

fn module(table: &str, prelude: &str, cases: &[Case]) -> String {
    let mut text = format!("{prelude}\n@{table}_count = constant i64 {}\n", cases.len());
    let rows = cases
        .iter()
        .enumerate()
        .map(|(at, case)| format!("{{ptr, i64}} {{ptr @case{at}, i64 {}}}", case.bits));
    _ = writeln!(
        text,
        "@{table} = constant [{} x {{ptr, i64}}] [{}]",
        cases.len(),
        rows.collect::<Vec<_>>().join(", ")
    );
    for (at, Case { body, .. }) in cases.iter().enumerate() {
        _ = writeln!(
            text,
            "define internal void @case{at}(ptr %pa, ptr %pb, ptr %pc, ptr %out) {{\n{body}\nret void\n}}"
        );
    }
    text
}

/// Links `ours.o` and `theirs.o`, and gives what the program prints.
fn execute(workspace: &Workspace, level: Level) -> String {
    workspace.write("driver.c", include_str!("driver.c"));
    if (level.runs_here)() {
        workspace.run("gcc -O2 driver.c ours.o theirs.o -lm -o program");
        return String::from_utf8_lossy(&workspace.attempt("./program").stdout).into_owned();
    }
    workspace.write("rom.s", include_str!("rom.s"));
    workspace.write("settings", BOCHS_SETTINGS);
    workspace.write("commands", "continue\nquit\n");
    workspace.run(
        "gcc -O2 -DBARE -ffreestanding -fno-stack-protector -static -nostdlib driver.c ours.o theirs.o -lgcc \
         -Wl,-Ttext=0x100000,--build-id=none -o program",
    );
    workspace.run("objcopy -O binary program program.bin");
    workspace.run(&format!("{CLANG} -c rom.s"));
    workspace.run("objcopy -O binary rom.o rom.bin");
    let output = workspace.command("bochs -q -f settings -rc commands").env("TERM", "dumb").output();
    String::from_utf8_lossy(&output.expect("Bochs, which `tests/run` installs").stdout).into_owned()
}

/// Checks that Tinsel's code at both tiers gives the results of llc's.
pub(crate) fn compare(Setting { level, reference_flags, preludes }: Setting, cases: &[Case]) {
    let workspace = workspace!();
    workspace.write("ours.ll", module("ours", preludes[0], cases));
    workspace.write("theirs.ll", module("theirs", &preludes[1].replace("\"target-", "\"ignored-"), cases));
    workspace.run(&format!("llc-22 -O1 {reference_flags} --relocation-model=pic --filetype=obj theirs.ll"));
    let mut faults = BTreeSet::new();
    for tier in ["-O0", "-O2"] {
        workspace.run(&format!("tinsel compile {tier} {} --self-check ours.ll -o ours.o", level.flags));
        let output = execute(&workspace, level);
        let start =
            output.find("[.").or(output.find("[X")).unwrap_or_else(|| panic!("no case ran: {output}"));
        let marks: Vec<_> = output[start + 1..].bytes().take_while(|mark| b".X".contains(mark)).collect();
        if let Some(case) = cases.get(marks.len()) {
            faults.insert(format!("a crash at {tier} in\n{}", case.body));
        }
        let wrong = cases.iter().zip(marks).filter(|(_, mark)| *mark == b'X');
        faults.extend(wrong.map(|(case, _)| format!("other results at {tier} from\n{}", case.body)));
    }
    let shown: Vec<_> = faults.iter().take(40).map(String::as_str).collect();
    assert!(faults.is_empty(), "{} faults with {}:\n{}", faults.len(), level.flags, shown.join("\n\n"));
}
