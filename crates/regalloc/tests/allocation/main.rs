//! Tests of register allocation on a made-up machine.

mod machine;
mod quality;
mod random;
