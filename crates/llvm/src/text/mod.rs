//! Reads LLVM's text.

use std::ops::Range;

use tinsel_mir::Result;

use crate::ReadOptions;
use crate::body::Body;
use crate::ir::Unit;

#[derive(Debug)]
pub(crate) struct Text<'a>(std::marker::PhantomData<&'a [u8]>);

#[derive(Debug, Default)]
pub(crate) struct Buffers {}

pub(crate) fn read_module<'a>(_: &'a [u8], _: &ReadOptions, _: &mut Unit<'a>) -> Result<Text<'a>> {
    Err(unsupported!("LLVM text"))
}

impl Text<'_> {
    pub(crate) fn read_body(&self, _: Range<usize>, _: Body, _: &mut Buffers) -> Result<()> {
        Err(unsupported!("LLVM text"))
    }
}
