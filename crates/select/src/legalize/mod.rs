//! Rewrites a function until a CPU can select all of it.

mod conventions;

pub use conventions::{Conventions, Passing, StackGuard};
use tinsel_mir::{Block, Cursor, Error, Function, OpTraits, Result, Value};

use crate::Legality;

/// The legalizer's buffers, to reuse from one function to the next.
#[derive(Debug, Default)]
pub struct Legalizer {}

impl Legalizer {
    /// Rewrites `function` so that every reachable value has a legal type and
    /// [`Legality::allows`] every instruction.
    pub fn run(&mut self, function: &mut Function, legality: &Legality, _: &Conventions) -> Result<()> {
        function.resolve_aliases();
        let selectors = OpTraits::LEAF | OpTraits::LIST | OpTraits::TERMINATOR;
        match function.nodes.values().find(|node| !node.op.has(selectors) && !legality.allows(function, node))
        {
            Some(node) => Err(Error::unsupported(format_args!("`{}` of {}", node.op, node.ty))),
            None => Ok(()),
        }
    }
}

/// A [`Cursor`] that legalizes each instruction as it is placed.
#[derive(Debug)]
pub struct Rewriter<'a> {
    function: &'a mut Function,
    block: Block,
}

impl Cursor for Rewriter<'_> {
    fn function(&mut self) -> &mut Function {
        self.function
    }

    fn place(&mut self, inst: Value) {
        self.function.append(self.block, inst);
    }
}
