//! Descriptors against the formulas, and against flang's and gfortran's code and runtimes.
#![allow(unsafe_code, reason = "calling generated code")]

mod compilers;
mod errors;
mod gpu;
mod interop;
mod operations;
mod polymorphism;
mod sections;
mod support;
