//! Blocks, phis and terminators.

use cranelift_entity::EntityRef;
use cranelift_entity::packed_option::PackedOption;
use tinsel_mir::{
    Block, CallSite, CallSiteId, Clause, Cursor, Edge, LandingPad, LandingPadId, List, Llt, Node, Op, Result,
    Signature, Symbol, Value,
};

use super::aggregates::is_large;
use super::{Body, Operand};
use crate::ir::constants::{ConstantKind, ValueId};
use crate::ir::types::{Shape, Type};

pub(super) const NO_EDGE: u32 = u32::MAX;

/// What translation keeps about a block.
#[derive(Clone, Copy, Debug)]
pub(super) struct BlockFacts {
    /// The first edge that leads here, and how many do.
    pub first_in: u32,
    pub in_count: u32,
    /// The block that phis name when control comes from here. It differs for the blocks that an `invoke` adds.
    pub origin: Block,
    /// The `invoke` whose exceptions come through here.
    pub unwinds_from: PackedOption<CallSiteId>,
    /// The `landingpad` that the block starts with.
    pub pad: PackedOption<LandingPadId>,
    /// While the phis of block `.0` are resolved, the first edge from here to there.
    pub edge_to: (Block, u32),
}

impl BlockFacts {
    #[inline]
    fn of(block: Block) -> BlockFacts {
        BlockFacts {
            first_in: NO_EDGE,
            in_count: 0,
            origin: block,
            unwinds_from: None.into(),
            pad: None.into(),
            edge_to: (Block::ENTRY, NO_EDGE),
        }
    }
}

/// An edge, as a link in the list of those with its target.
#[derive(Clone, Copy, Debug)]
pub(super) struct InEdge {
    pub source: Block,
    pub next: u32,
}

/// A phi, or the value of a `landingpad`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Phi {
    pub block: Block,
    pub ty: Type,
    /// Its parameters' place among the block's.
    pub params: List<Value>,
    /// In `Buffers::incoming`. A `landingpad` has none.
    pub incoming: Option<List<(ValueId, Block)>>,
    /// The slot of a large aggregate.
    pub home: Option<Value>,
    pub offset: u32,
}

impl Body<'_> {
    pub(crate) fn add_block(&mut self) -> Block {
        self.buffers.blocks.push(BlockFacts::of(self.function.blocks.next_key()));
        self.function.add_block()
    }

    pub(crate) fn add_blocks(&mut self, count: usize) {
        let first = self.buffers.blocks.len();
        self.buffers.blocks.extend((first..first + count).map(|index| BlockFacts::of(Block::new(index))));
        self.function.blocks.extend(std::iter::repeat_n(Default::default(), count));
    }

    /// Starts to fill `block`. The last one has its terminator.
    #[inline]
    pub(crate) fn enter(&mut self, block: Block) {
        self.block = block;
        self.block_start = self.function.order.items.len();
    }

    #[inline]
    pub(crate) fn is_block_empty(&self) -> bool {
        self.function.order.items.len() == self.block_start
    }

    /// Finds the blocks whose address is taken. `block_of` gives the one that a `blockaddress` names by a number.
    pub(crate) fn add_labels(&mut self, mut block_of: impl FnMut(u32) -> Option<Block>) -> Result<()> {
        for (key, symbol) in self.context.bindings.labels_of(self.global) {
            let block = block_of(key).filter(|&block| block != Block::ENTRY);
            let block =
                block.ok_or_else(|| invalid!("a `blockaddress` names the entry block, or no block"))?;
            self.function.labels.push((symbol, block));
        }
        Ok(())
    }

    /// Adds a block parameter for each part of a value of type `ty`.
    #[inline]
    fn add_params(&mut self, ty: Type, incoming: Option<List<(ValueId, Block)>>) -> Result<Operand> {
        let block = self.block;
        let is_first = self.is_block_empty() && self.facts(block).pad.is_none();
        ensure!(
            is_first && block != Block::ENTRY,
            "a phi or `landingpad` must open a block other than the entry"
        );
        // `finish` makes the block's list, since constants may add lists between one phi and the next.
        let mut params = List::new(self.function.nodes.len() as u32, 0);
        let param = |llt| Node::new(Op::Param, llt, &[]).with_payload(block.as_u32());
        let mut operand = self.build(ty, |function, llt| function.nodes.push(param(llt)))?;
        params = List::new(params.start() as u32, (self.function.nodes.len() - params.start()) as u32);
        let mut home = None;
        if !ty.is_single() && is_large(self.layout(ty)?) {
            let slot = self.temporary(self.layout(ty)?)?;
            (operand, home) = (self.join(ty, &[slot]), Some(slot));
        }
        self.buffers.phis.push(Phi { block, ty, params, incoming, home, offset: self.offset });
        Ok(operand)
    }

    #[inline]
    pub(super) fn facts(&mut self, block: Block) -> &mut BlockFacts {
        &mut self.buffers.blocks[block.index()]
    }

    /// Adds an entry to the phi that [`phi`](Self::phi) is about to close.
    #[inline]
    pub(crate) fn add_incoming(&mut self, value: ValueId, from: Block) {
        self.buffers.incoming.push((value, from));
    }

    /// A phi with the last `count` entries.
    #[inline]
    pub(crate) fn phi(&mut self, ty: Type, count: usize) -> Result<Operand> {
        let incoming = List::new((self.buffers.incoming.len() - count) as u32, count as u32);
        self.add_params(ty, Some(incoming))
    }

    /// A `landingpad`, whose clauses are constants: a pointer to catch, or an array of them as a filter.
    pub(crate) fn landing_pad(&mut self, ty: Type, cleanup: bool, clauses: &[ValueId]) -> Result<Operand> {
        ensure!(self.function.attributes.personality.is_some(), "a `landingpad` needs a personality");
        ensure!(cleanup || !clauses.is_empty(), "a `landingpad` needs a clause or `cleanup`");
        let expected = self.buffers.types.pair(self.buffers.types.default_pointer(), Llt::I32);
        if ty != expected {
            return Err(unsupported!("a `landingpad` of type {}", self.buffers.types.show(ty)));
        }
        let operand = self.add_params(ty, None)?;
        let clauses = clauses.iter().map(|&clause| self.clause(clause)).collect::<Result<_>>()?;
        self.facts(self.block).pad = self.function.landing_pads.push(LandingPad { cleanup, clauses }).into();
        Ok(operand)
    }

    fn clause(&mut self, id: ValueId) -> Result<Clause> {
        let constant = self.buffers.constants.get(id)?;
        let Shape::Array { len, .. } = *self.buffers.types.shape(constant.ty) else {
            let caught = self.exception_type(id)?;
            return Ok(Clause::Catch(self.selector(caught)));
        };
        self.budget.spend(len)?;
        let members = self.buffers.constants.operands_of(id).to_vec();
        let selector = |index| {
            let allowed = members.get(index).map_or(Ok(None), |&member| self.exception_type(member))?;
            Ok(self.selector(allowed))
        };
        (0..len as usize).map(selector).collect::<Result<_>>().map(Clause::Filter)
    }

    /// [`Function::selector`](tinsel_mir::Function::selector), without its search.
    pub(super) fn selector(&mut self, ty: Option<Symbol>) -> u32 {
        *self.buffers.selectors.entry(ty).or_insert_with(|| {
            self.function.catch_types.push(ty);
            self.function.catch_types.len() as u32
        })
    }

    /// The symbol that describes a type of exception, or `None` for the null that stands for any.
    fn exception_type(&self, id: ValueId) -> Result<Option<Symbol>> {
        let constants = &self.buffers.constants;
        match constants.underlying_global(id) {
            Some(global) => self.context.bindings.symbol(self.context.unit, global).map(Some),
            None if matches!(constants.get(id)?.kind, ConstantKind::Bits(0)) => Ok(None),
            None => Err(invalid!("a `landingpad`'s clause must name a global, or be null")),
        }
    }

    /// Adds an edge to the terminator that is about to close the block.
    #[inline(always)]
    pub(crate) fn add_edge(&mut self, target: Block) {
        let edge = self.function.edges.items.len() as u32;
        let facts = self.facts(target);
        facts.in_count += 1;
        let next = std::mem::replace(&mut facts.first_in, edge);
        self.buffers.in_edges.push(InEdge { source: self.block, next });
        self.function.edges.items.push(Edge::to(target));
    }

    /// Closes the block, whose terminator has been placed, with the last `edge_count` edges.
    #[inline]
    pub(super) fn close_block(&mut self, edge_count: usize) {
        let function = &mut *self.function;
        let data = &mut function.blocks[self.block];
        data.insts = function.order.since(self.block_start);
        data.edges = function.edges.since(function.edges.items.len() - edge_count);
    }

    #[inline(always)]
    fn terminate(&mut self, op: Op, operands: &[Value], targets: &[Block]) {
        self.emit(Node::new(op, Llt::VOID, operands));
        for &target in targets {
            self.add_edge(target);
        }
        self.close_block(targets.len());
    }

    #[inline(always)]
    pub(crate) fn jump(&mut self, target: Block) {
        self.terminate(Op::Jump, &[], &[target]);
    }

    #[inline(always)]
    pub(crate) fn branch(&mut self, condition: Operand, then: Block, otherwise: Block) -> Result<()> {
        self.expect(condition, Type::I1)?;
        self.terminate(Op::Branch, &[condition.value], &[then, otherwise]);
        Ok(())
    }

    /// A `switch` whose edges have been added: the default's, and then one for each case.
    pub(crate) fn switch(&mut self, selector: Operand, cases: &[Operand]) -> Result<()> {
        self.require_scalar_integer(selector)?;
        self.buffers.cases.clear();
        let mut wide_cases = Vec::new();
        for &case in cases {
            self.expect(case, selector.ty)?;
            match self.function.as_const(case.value) {
                Some(bits) => self.buffers.cases.push(bits),
                None => wide_cases.push(
                    self.function
                        .constant_bytes(case.value)
                        .ok_or_else(|| invalid!("a case must be a number"))?,
                ),
            }
        }
        let is_repeated = has_duplicates(&mut self.buffers.cases) || has_duplicates(&mut wide_cases);
        ensure!(!is_repeated, "a `switch` lists a case twice");
        let operands = std::iter::once(&selector).chain(cases).map(|operand| operand.value);
        let list = self.function.lists.add(operands);
        self.emit(Node::new(Op::Switch, Llt::VOID, &[]).with_list(list));
        self.close_block(cases.len() + 1);
        Ok(())
    }

    pub(crate) fn indirect_jump(&mut self, address: Operand, targets: &[Block]) -> Result<()> {
        self.require_pointer(address)?;
        match targets {
            [] => self.unreachable(),
            _ => self.terminate(Op::IndirectJump, &[address.value], targets),
        }
        Ok(())
    }

    pub(crate) fn unreachable(&mut self) {
        self.terminate(Op::Unreachable, &[], &[]);
    }

    pub(crate) fn ret(&mut self, result: Operand) -> Result<()> {
        self.expect(result, self.result)?;
        let leaves = match result.ty {
            Type::VOID => Default::default(),
            ty if ty.is_single() => self.parts(result)?,
            _ => self.flatten(result)?,
        };
        self.emit_list(Op::Return, Llt::VOID, &leaves);
        self.close_block(0);
        Ok(())
    }

    pub(crate) fn resume(&mut self, caught: Operand) -> Result<()> {
        let pointer = self.buffers.types.default_pointer();
        let expected = self.buffers.types.pair(pointer, Llt::I32);
        self.expect(caught, expected)?;
        let exception = self.parts(caught)?[0];
        let callee = self.function.external(pointer, "_Unwind_Resume");
        let site = CallSite { signature: Signature::new(&[pointer], &[]), ..CallSite::default() };
        self.call(Op::Call, callee, &[exception], CallSite { flags: tinsel_mir::CallFlags::COLD, ..site });
        self.unreachable();
        Ok(())
    }
}

fn has_duplicates<T: Ord>(items: &mut [T]) -> bool {
    items.sort_unstable();
    items.windows(2).any(|pair| pair[0] == pair[1])
}
