//! LLVM bitcode.

#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};

fuzz_target!(|bytes: &[u8]| -> Corpus {
    if !bytes.starts_with(b"BC\xc0\xde") {
        return Corpus::Reject;
    }
    tinsel_fuzz::compile(bytes);
    Corpus::Keep
});
