//! Each kind of input and output through Tinsel and through llc: the CPU time of the whole process.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use tinsel_benches::libraries::{self, MESHOPTIMIZER, QUICKJS};
use tinsel_benches::process::{OBJECT, compile_command, least_cpu_time, run, stands_in_for_tinsel, tinsel};
use tinsel_benches::{Outcome, least_times};

const LEVELS: [&str; 2] = ["-O0", "-O2"];
const ASSEMBLY: &[&str] = &["--filetype=asm", "--relocation-model=pic"];
const PTX: &[&str] = &["--mcpu=sm_80"];

fn main() -> Outcome<ExitCode> {
    if stands_in_for_tinsel() {
        return Ok(tinsel_cli::main());
    }
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let (c, small) =
        (QUICKJS.module(folder, &[])?, Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples/hello.ll"));
    let jobs = [
        ("C", c.clone(), OBJECT),
        ("C, -g", QUICKJS.module(folder, &["-g"])?, OBJECT),
        ("C, unoptimized", QUICKJS.module(folder, &["-O0"])?, OBJECT),
        ("C++", MESHOPTIMIZER.module(folder, &[])?, OBJECT),
        ("C++, unoptimized, -g", MESHOPTIMIZER.module(folder, &["-O0", "-g"])?, OBJECT),
        ("Rust", rust_module(folder, "release")?, OBJECT),
        ("Rust, unoptimized, -g", rust_module(folder, "dev")?, OBJECT),
        ("C, from LLVM text", as_text(&c)?, OBJECT),
        ("C, to assembly", c.clone(), ASSEMBLY),
        ("C, to PTX", libraries::lz4_for_gpu(folder)?, PTX),
        ("a small file", small.clone(), OBJECT),
        ("the same, to assembly", small, ASSEMBLY),
    ];
    let output = folder.join("interfaces.out");
    println!("{:24}{}", "", LEVELS.map(|level| format!("{level:>7}, ms{:>11}", "speed-up")).concat());
    for (name, module, flags) in &jobs {
        print!("{name:24}");
        for level in LEVELS {
            let time = |compiler| least_cpu_time(compile_command(compiler, level, flags, module, &output));
            let (ours, theirs) = (time(tinsel()?)?, time(Command::new("llc-22"))?);
            print!("{:11.1}{:11.1}", ours.as_secs_f64() * 1e3, theirs.div_duration_f64(ours));
        }
        println!();
    }
    for level in LEVELS {
        let mut one = compile_command(tinsel()?, level, &["-j1"], &c, &output);
        let mut two = compile_command(tinsel()?, level, &["-j2"], &c, &output);
        run(&mut two)?;
        let [one, two] = least_times(9, [&mut || _ = run(&mut one), &mut || _ = run(&mut two)]);
        println!("{level} on two threads takes {:.2} of the wall time on one", two.div_duration_f64(one));
    }
    Ok(ExitCode::SUCCESS)
}

/// Tinsel's own LLVM reader as one module, as Cargo's `profile` builds it.
fn rust_module(folder: &Path, profile: &str) -> Outcome<PathBuf> {
    let module = folder.join(format!("reader-{profile}.bc"));
    let debug = if profile == "dev" { "-Cdebuginfo=2" } else { "-Cdebuginfo=0" };
    if !module.exists() {
        run(Command::new(env!("CARGO"))
            .args(["rustc", "--package=tinsel-llvm", "--lib", "--profile", profile, "--target-dir"])
            .arg(tempfile::tempdir()?.path())
            .args(["--", "-Ccodegen-units=1", debug])
            .arg(format!("--emit=llvm-bc={}", module.display()))
            .env("CARGO_PROFILE_DEV_OPT_LEVEL", "0")
            .env("CARGO_PROFILE_RELEASE_LTO", "off")
            .env("CARGO_INCREMENTAL", "0")
            .current_dir(env!("CARGO_MANIFEST_DIR")))?;
    }
    Ok(module)
}

fn as_text(module: &Path) -> Outcome<PathBuf> {
    let text = module.with_extension("ll");
    run(Command::new("llvm-dis-22").arg(module).arg("-o").arg(&text))?;
    Ok(text)
}
