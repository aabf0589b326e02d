//! The features that LLVM names and that no rule asks for.

use tinsel_mir::{Error, Result};

/// How the names start of those that change what the code must be, when they are on.
const MODES: &str = "soft-float retpoline lvi- seses harden-sls 16bit-mode 32bit-mode reserve-";
/// Those that all code takes for granted.
const ASSUMED: &str = "sse x87 cmov";
/// How the names start of the extensions and tunings that change nothing.
const UNUSED: &str = "64bit allow- amx- avx10. avx512bf16 avx512bitalg avx512fp16 avx512vbmi2 avx512vp2intersect avxifma \
    avxneconvert avxvnniint branch ccmp cf cldemote clflushopt clwb clzero cmpccxadd cx8 egpr enqcmd ermsb evex512 false-deps- \
    fast fma4 fsgsbase fsrm fxsr hreset idiv inline-asm- invpcid kl lea- lwp macrofusion mmx movdir movrs mwaitx ndd nf \
    no-bypass- nopl pad- pconfig pku ppx prefer- prefetchi prfchw ptwrite push2pop2 raoint rdpid rdpru rtm sahf sbb- serialize \
    sgx sha512 shstk slow- sm3 sm4 sse-unaligned-mem sse4a tagged-globals tbm tsxldtrk tuning- uintr use- usermsr vzeroupper \
    waitpkg wbnoinvd widekl xop xsave zu";

fn starts_with_any(name: &str, starts: &str) -> bool {
    starts.split(' ').any(|start| name.starts_with(start))
}

fn is_assumed(name: &str) -> bool {
    ASSUMED.split(' ').any(|assumed| name == assumed)
}

pub(crate) fn is_known(name: &str) -> bool {
    starts_with_any(name, MODES) || is_assumed(name) || starts_with_any(name, UNUSED)
}

pub(crate) fn ignore(name: &str, on: bool) -> Result<()> {
    match on {
        true if starts_with_any(name, MODES) => {
            Err(Error::unsupported(format_args!("the CPU feature `+{name}`")))
        }
        false if is_assumed(name) => Err(Error::unsupported(format_args!("the CPU feature `-{name}`"))),
        _ => Ok(()),
    }
}
