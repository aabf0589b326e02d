//! Programs that are compiled, linked and run in every way, at both tiers, with the self-checks on.
//!
//! Each must exit with status 0. A C or C++ program must print what it does when Clang compiles it; one in LLVM
//! or MIR text, what its `; prints: ` lines say. A line `// flags: ` gives Clang further flags.

use std::fs;
use std::path::Path;

use tinsel_tests::{CLANG, Workspace, test_each_file, workspace};

fn main() {
    test_each_file("programs", check)
}

fn check(path: &Path) {
    let (workspace, text) = (workspace!(), fs::read_to_string(path).expect("a text file"));
    let stated = |prefix| text.lines().filter_map(move |line| line.strip_prefix(prefix));
    let extension = path.extension().expect("an extension").to_string_lossy();
    let source = format!("source.{extension}");
    workspace.write(&source, &text);
    let libraries = if extension == "cpp" { "-lstdc++ -lm -latomic" } else { "-lm -latomic" };
    if !matches!(&*extension, "c" | "cpp") {
        let expected: String = stated("; prints: ").map(|line| format!("{line}\n")).collect();
        return in_every_way(&workspace, &source, libraries, &expected);
    }

    let clang = format!("{CLANG} -w -fPIC {} {source}", stated("// flags: ").collect::<Vec<_>>().join(" "));
    workspace.run(&format!("{clang} -o reference {libraries}"));
    let expected = workspace.run("./reference");
    for (level, module) in [("-O0 -g", "plain.bc"), ("-O2", "optimized.bc")] {
        workspace.run(&format!("{clang} {level} -c -emit-llvm -o {module}"));
        in_every_way(&workspace, module, libraries, &expected);
    }
}

fn in_every_way(workspace: &Workspace, module: &str, libraries: &str, expected: &str) {
    for tier in ["-O0", "-O2"] {
        let compile = format!("tinsel compile {tier} --self-check {module}");
        let link = |inputs| format!("cc -Wl,--fatal-warnings {inputs} {libraries}");
        let ways: [&[String]; 4] = [
            &[format!("{compile} -o pic.o"), link("-pie -Wl,--gc-sections pic.o")],
            &[link("-shared -Wl,-z,text pic.o -o library.so"), link("./library.so")],
            &[format!("{compile} --relocation-model=static -o static.o"), link("-static static.o")],
            &[format!("{compile} --filetype=asm -o text.s"), link("text.s")],
        ];
        for steps in ways {
            steps.iter().for_each(|step| _ = workspace.run(step));
            assert_eq!(workspace.run("./a.out"), expected, "{tier} {module} after {steps:?}");
        }
        let in_memory = format!("tinsel run {tier} --self-check {module}");
        assert_eq!(workspace.run(&in_memory), expected, "`{in_memory}`");
    }
}
