//! The shader functions on x86 and in the PTX interpreter, against references of higher precision.
#![allow(unsafe_code, reason = "calling generated code")]

mod accuracy;
mod exact;
mod llvm;
mod reference;
mod runner;
mod samples;
