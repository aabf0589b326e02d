//! The command line.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, CommandFactory, FromArgMatches, Parser};
use tinsel::{CpuRequest, FileType, InputOptions, Options, Relocation, Stage, Threads, Tier};

use crate::failure::Failure;

/// A fast compiler backend for LLVM IR.
#[derive(Parser)]
#[command(name = "tinsel", version)]
pub(crate) enum Command {
    /// Compile a module to an object, assembly or PTX, like llc
    Compile(Compile),
    /// Compile a module in memory and run its `main`, like lli
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    Run(Run),
    /// Show each instruction's legalization, its bank, the rules that fired and what they made
    Explain(Explain),
    /// List the targets' CPUs, features and legal operations
    Targets(Targets),
}

/// What every command that generates code takes.
#[derive(Args)]
pub(crate) struct Codegen {
    /// 0 compiles fastest; 1, 2 and 3 all optimize
    #[arg(short = 'O', value_name = "LEVEL", default_value = "2", value_parser = choice(TIERS))]
    pub(crate) tier: Tier,
    /// The CPU for functions that name none, or `native`
    #[arg(long, value_name = "CPU")]
    mcpu: Option<String>,
    /// Changes to its features, such as +avx2,-fma
    #[arg(long, value_name = "FEATURES", allow_hyphen_values = true)]
    mattr: Vec<String>,
    /// Take missing definitions from this LLVM module, such as libdevice
    #[arg(long, value_name = "FILE")]
    pub(crate) link: Vec<PathBuf>,
    /// Compile a large module on up to N threads
    #[arg(short = 'j', long, value_name = "N", default_value = "1")]
    jobs: NonZeroUsize,
    /// Check Tinsel's own work after each pass, which is slow
    #[arg(long)]
    self_check: bool,
}

impl Codegen {
    pub(crate) fn options(&self) -> Options {
        let cpu = CpuRequest { cpu: self.mcpu.clone().unwrap_or_default(), features: self.mattr.join(",") };
        Options { tier: self.tier, cpu, self_check: self.self_check, ..Options::default() }
    }

    pub(crate) fn input_options(&self) -> InputOptions<'_> {
        InputOptions {
            tier: self.tier,
            cpu: self.mcpu.as_deref().unwrap_or_default(),
            ..InputOptions::default()
        }
    }

    pub(crate) fn threads(&self) -> Threads {
        Threads::AtMost(self.jobs)
    }
}

#[derive(Args)]
#[command(args_override_self = true)]
pub(crate) struct Compile {
    /// LLVM bitcode, LLVM text or MIR text; `-` is standard input
    #[arg(value_name = "IN")]
    pub(crate) input: PathBuf,
    /// Where to write; `-` is standard output [default: IN with .o or .s]
    #[arg(short, value_name = "OUT")]
    pub(crate) output: Option<PathBuf>,
    /// What to write [default: obj, or asm for a GPU]
    #[arg(long, value_name = "TYPE", value_parser = choice(FILE_TYPES))]
    pub(crate) filetype: Option<FileType>,
    /// The target [default: the module's, or else the host]
    #[arg(long, value_name = "TRIPLE")]
    pub(crate) mtriple: Option<String>,
    /// Where the code may be loaded
    #[arg(long, value_name = "MODEL", default_value = "pic", value_parser = choice(RELOCATIONS))]
    pub(crate) relocation_model: Relocation,
    #[command(flatten)]
    pub(crate) codegen: Codegen,
    /// Print where the time went
    #[arg(long)]
    pub(crate) time_passes: bool,
    /// Print each function after these stages, to standard error
    #[arg(long, value_name = "STAGE", value_delimiter = ',', value_parser = choice(PRINTABLE_STAGES))]
    pub(crate) print_after: Vec<Stage>,
    /// Write the module as this stage leaves it, to OUT or standard output
    #[arg(long, value_name = "STAGE", value_parser = choice(PRINTABLE_STAGES))]
    #[arg(conflicts_with_all = ["filetype", "print_after", "time_passes"])]
    pub(crate) stop_after: Option<Stage>,
    /// Draw each function's control flow for Graphviz, as it is read or as --stop-after leaves it
    #[arg(long, value_name = "FORMAT", value_parser = ["dot"])]
    #[arg(conflicts_with_all = ["filetype", "print_after", "time_passes"])]
    pub(crate) emit: Option<String>,
}

#[derive(Args)]
#[command(args_override_self = true)]
pub(crate) struct Explain {
    /// LLVM bitcode, LLVM text or MIR text; `-` is standard input
    #[arg(value_name = "IN")]
    pub(crate) input: PathBuf,
    /// Explain only this function
    #[arg(long, value_name = "NAME")]
    pub(crate) function: Option<String>,
    /// The target [default: the module's, or else the host]
    #[arg(long, value_name = "TRIPLE")]
    pub(crate) mtriple: Option<String>,
    #[command(flatten)]
    pub(crate) codegen: Codegen,
}

#[derive(Args)]
pub(crate) struct Targets {
    /// List only this target
    #[arg(value_name = "TARGET")]
    pub(crate) target: Option<String>,
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[derive(Args)]
#[command(args_override_self = true)]
pub(crate) struct Run {
    #[command(flatten)]
    pub(crate) codegen: Codegen,
    /// Load this shared library first, for the module to call
    #[arg(long, value_name = "LIB")]
    pub(crate) dlopen: Vec<OsString>,
    /// Tell gdb of the module's functions and source lines
    #[arg(long)]
    pub(crate) gdb: bool,
    /// Tell perf of the module's functions, in /tmp/perf-PID.map
    #[arg(long)]
    pub(crate) perf: bool,
    /// LLVM bitcode, LLVM text or MIR text, and then the program's own arguments
    #[arg(value_names = ["IN", "ARGS"], required = true, num_args = 1.., trailing_var_arg = true)]
    pub(crate) command: Vec<OsString>,
}

const TIERS: &[(&str, Tier)] =
    &[("0", Tier::Fast), ("1", Tier::Optimizing), ("2", Tier::Optimizing), ("3", Tier::Optimizing)];
const FILE_TYPES: &[(&str, FileType)] = &[("obj", FileType::Object), ("asm", FileType::Assembly)];
const RELOCATIONS: &[(&str, Relocation)] = &[("pic", Relocation::Pic), ("static", Relocation::Static)];
pub(crate) const STAGES: &[(&str, Stage)] = &[
    ("read", Stage::Read),
    ("optimize", Stage::Optimize),
    ("legalize", Stage::Legalize),
    ("select", Stage::Select),
    ("allocate", Stage::Allocate),
    ("emit", Stage::Emit),
];
/// What the last stage leaves is the output itself.
const PRINTABLE_STAGES: &[(&str, Stage)] = STAGES.split_at(STAGES.len() - 1).0;

fn choice<T: Copy + Send + Sync>(rows: &'static [(&'static str, T)]) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(rows.iter().map(|row| row.0))
        .map(|name| rows.iter().find(|row| row.0 == name).expect("the parser admits only these names").1)
}

pub(crate) fn parse(arguments: impl Iterator<Item = OsString>) -> Result<Command, Failure> {
    let command = Command::command();
    let arguments = with_double_dashes(&command, arguments.collect());
    let parsed =
        command.try_get_matches_from(arguments).and_then(|matches| Command::from_arg_matches(&matches));
    parsed.map_err(Failure::Usage)
}

/// Rewrites llc's `-mcpu=x` as `--mcpu=x`, and leaves values and a program's own arguments alone.
fn with_double_dashes(command: &clap::Command, mut arguments: Vec<OsString>) -> Vec<OsString> {
    let Some(command) = arguments.get(1).and_then(|name| command.find_subcommand(name)) else {
        return arguments;
    };
    let has_own_arguments = command.get_positionals().any(|positional| positional.is_trailing_var_arg_set());
    let mut is_value = false;
    for argument in arguments.iter_mut().skip(2).take_while(|argument| *argument != "--") {
        let text = argument.to_string_lossy().into_owned();
        if std::mem::take(&mut is_value) {
            continue;
        } else if has_own_arguments && (text == "-" || !text.starts_with('-')) {
            break;
        }
        let name = text.trim_start_matches('-').split('=').next();
        let long = command.get_arguments().find(|known| text.starts_with('-') && known.get_long() == name);
        let short = || {
            command
                .get_arguments()
                .find(|known| known.get_short().is_some_and(|letter| text == format!("-{letter}")))
        };
        is_value =
            !text.contains('=') && long.or_else(short).is_some_and(|known| known.get_action().takes_values());
        if long.is_some() && !text.starts_with("--") {
            *argument = OsString::from_iter(["-".as_ref(), argument.as_os_str()]);
        }
    }
    arguments
}
