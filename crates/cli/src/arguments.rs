//! The command line.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, CommandFactory, FromArgMatches, Parser};
use tinsel::{CpuRequest, FileType, Options, Relocation, Stage, Threads, Tier};

use crate::failure::Failure;

/// A fast compiler backend for LLVM IR.
#[derive(Parser)]
#[command(name = "tinsel", version)]
pub(crate) enum Command {
    /// Compile a module to an object, assembly or PTX, like llc
    Compile(Compile),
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

/// Rewrites llc's `-mcpu=x` as `--mcpu=x`.
fn with_double_dashes(command: &clap::Command, mut arguments: Vec<OsString>) -> Vec<OsString> {
    let Some(command) = arguments.get(1).and_then(|name| command.find_subcommand(name)) else {
        return arguments;
    };
    for argument in arguments.iter_mut().skip(2).take_while(|argument| *argument != "--") {
        let name = argument.to_str().and_then(|text| text.strip_prefix('-')?.split('=').next());
        if name.is_some() && command.get_arguments().any(|known| known.get_long() == name) {
            *argument = OsString::from_iter(["-".as_ref(), argument.as_os_str()]);
        }
    }
    arguments
}
