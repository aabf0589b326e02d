//! The built-in targets.

use target_lexicon::Triple;
use tinsel_mir::{Error, Result};
use tinsel_select::{Options, Tables, Target};

use crate::{Backend, Compiler};

/// A built-in target.
pub(crate) struct Row {
    name: &'static str,
    tables: &'static Tables,
    serves: fn(&Triple) -> bool,
    pub(crate) data_layout: &'static str,
    pub(crate) compiler: fn(Options) -> Result<Compiler>,
}

impl Row {
    #[allow(dead_code, reason = "every target is optional")]
    const fn new<B: Backend, T: Target>(name: &'static str, serves: fn(&Triple) -> bool) -> Row {
        Row {
            name,
            tables: T::TABLES,
            serves,
            data_layout: B::DATA_LAYOUT,
            compiler: Compiler::with_backend::<B>,
        }
    }
}

static TARGETS: &[Row] = &[
    #[cfg(feature = "x86")]
    Row {
        compiler: |options| Compiler::with_backend::<X86>(crate::x86::with_native_cpu(options)),
        ..Row::new::<X86, tinsel_x86::X86>("x86_64", crate::x86::serves)
    },
    #[cfg(feature = "nvptx")]
    Row::new::<tinsel_nvptx::PtxCompiler, tinsel_nvptx::Nvptx>("nvptx64", crate::nvptx::serves),
];

#[cfg(feature = "x86")]
type X86 = tinsel_emit::NativeCompiler<tinsel_x86::X86>;

/// Each built-in target's architecture, as a triple names it, and what its rule files declare.
pub fn targets() -> impl Iterator<Item = (&'static str, &'static Tables)> {
    TARGETS.iter().map(|row| (row.name, row.tables))
}

/// The target for `triple`, or for the host if that is empty.
pub(crate) fn find(triple: &str) -> Result<&'static Row> {
    let parsed = if triple.is_empty() { Ok(Triple::host()) } else { triple.parse() };
    let row = parsed.ok().and_then(|triple| TARGETS.iter().find(|row| (row.serves)(&triple)));
    row.ok_or_else(|| match triple {
        "" => Error::unsupported(format_args!("the host, `{}`, as a target", Triple::host())),
        _ => Error::unsupported(format_args!("the target triple `{triple}`")),
    })
}
