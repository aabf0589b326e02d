//! The built-in targets.

use target_lexicon::Triple;
use tinsel_mir::{Error, Result};
use tinsel_select::Options;

use crate::{Backend, Compiler};

/// A built-in target.
pub(crate) struct Row {
    serves: fn(&Triple) -> bool,
    pub(crate) data_layout: &'static str,
    pub(crate) compiler: fn(Options) -> Result<Compiler>,
}

impl Row {
    #[allow(dead_code, reason = "every target is optional")]
    const fn new<B: Backend>(serves: fn(&Triple) -> bool) -> Row {
        Row { serves, data_layout: B::DATA_LAYOUT, compiler: Compiler::with_backend::<B> }
    }
}

static TARGETS: &[Row] = &[
    #[cfg(feature = "x86")]
    Row {
        compiler: |options| Compiler::with_backend::<X86>(crate::x86::with_native_cpu(options)),
        ..Row::new::<X86>(crate::x86::serves)
    },
    #[cfg(feature = "nvptx")]
    Row::new::<tinsel_nvptx::PtxCompiler>(crate::nvptx::serves),
];

#[cfg(feature = "x86")]
type X86 = tinsel_emit::NativeCompiler<tinsel_x86::X86>;

/// The target for `triple`, or for the host if that is empty.
pub(crate) fn find(triple: &str) -> Result<&'static Row> {
    let parsed = if triple.is_empty() { Ok(Triple::host()) } else { triple.parse() };
    let row = parsed.ok().and_then(|triple| TARGETS.iter().find(|row| (row.serves)(&triple)));
    row.ok_or_else(|| match triple {
        "" => Error::unsupported(format_args!("the host, `{}`, as a target", Triple::host())),
        _ => Error::unsupported(format_args!("the target triple `{triple}`")),
    })
}
