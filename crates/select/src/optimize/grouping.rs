//! Merges the loads, and the stores, of neighbouring elements into vector accesses.
//!
//! It works on legal MIR, a block at a time. Loads move up to the first of their group and stores down to the
//! last. Loads are planned first, so that stores are checked against where the loads end up.

use std::ops::Range;

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use tinsel_mir::cfg::Cfg;
use tinsel_mir::{Access, Align, BlockEnd, CallFlags, Cursor, Function, Llt, Node, Op, OpTraits, Value};

use super::take_insts;

/// The most bases that are followed at once, and the most accesses for each. They keep the work linear.
const MAX_CHAINS: usize = 16;
const MAX_CHAIN_LEN: usize = 128;
/// How many additions are looked through for a base.
const MAX_DEPTH: usize = 8;

/// How a target accesses several elements at once. They have one size, and the address is aligned to them all.
pub trait VectorAccess {
    /// The most bytes that an access like this one can cover in `space`.
    fn widest(&self, space: u32, access: Access) -> u32;

    /// Whether two different address spaces can reach the same memory.
    fn overlap(&self, a: u32, b: u32) -> bool;

    /// Emits a load of elements of these types, and appends them to `lanes`.
    fn load(
        &self,
        cursor: &mut BlockEnd,
        types: &[Llt],
        address: Value,
        access: Access,
        lanes: &mut Vec<Value>,
    );

    /// Emits a store of `lanes`.
    fn store(&self, cursor: &mut BlockEnd, lanes: &[Value], address: Value, access: Access);
}

#[derive(Clone, Copy)]
struct Context<'a> {
    function: &'a Function,
    target: &'a dyn VectorAccess,
}

/// A plain load or store.
#[derive(Clone, Copy, Debug)]
struct Touch {
    inst: Value,
    /// Its index in [`Function::order`], or that of the access that it has joined.
    position: usize,
    is_store: bool,
    access: Access,
    base: Value,
    /// What identifies the base: equal constants are different values.
    key: Node,
    offset: i64,
    bytes: i64,
}

impl Touch {
    fn new(function: &Function, inst: Value, position: usize) -> Option<Touch> {
        let node = &function[inst];
        let (is_store, access) = (node.op == Op::Store, node.access());
        if !(is_store || node.op == Op::Load) || access.is_volatile() {
            return None;
        }
        let (mut base, mut offset) = (node.args[usize::from(is_store)], 0);
        for _ in 0..MAX_DEPTH {
            let sum = &function[base];
            let step = (sum.op == Op::Add && function.ty(sum.args[0]) == sum.ty)
                .then(|| function.as_const(sum.args[1]));
            let Some(Ok(step)) = step.flatten().map(i32::try_from) else { break };
            (base, offset) = (sum.args[0], offset + i64::from(step));
        }
        let key = match (function[base].op, i32::try_from(function[base].immediate())) {
            (Op::Symbol | Op::Slot, Ok(own)) => {
                offset += i64::from(own);
                function[base].with_immediate(0)
            }
            _ => Node::new(Op::Alias, function.ty(base), &[base]),
        };
        let bytes = function.ty(if is_store { node.args[0] } else { inst }).store_bytes().into();
        Some(Touch { inst, position, is_store, access, base, key, offset, bytes })
    }

    fn space(&self) -> u32 {
        self.key.ty.address_space().unwrap_or(0)
    }

    /// Whether the two must stay in order.
    fn conflicts_with(&self, other: &Touch, Context { function, target }: Context) -> bool {
        let [ours, theirs] = [self.space(), other.space()];
        (self.is_store || other.is_store)
            && (ours == theirs || target.overlap(ours, theirs))
            && function.may_alias(self.inst, other.inst)
    }

    fn chains_with(&self, other: &Touch) -> bool {
        let kind =
            |touch: &Touch| (touch.key, touch.is_store, touch.bytes, touch.access.with_align(Align::ONE));
        kind(self) == kind(other)
    }
}

/// Accesses of one kind through one base, any of which can move next to any other.
#[derive(Debug, Default)]
struct Chain {
    /// Indices into [`Grouping::touches`].
    members: SmallVec<[u32; 16]>,
    /// The stores since the first member, which a later load would have to pass.
    passed: SmallVec<[u32; 8]>,
}

/// The pass that merges neighbouring accesses.
#[derive(Debug, Default)]
pub struct Grouping {
    is_live: Vec<bool>,
    /// The accesses since the last instruction that none can pass.
    touches: Vec<Touch>,
    chains: Vec<Chain>,
    /// The accesses of every group in the block, each group's by rising address.
    merged: Vec<Touch>,
    groups: Vec<Range<usize>>,
    is_merged: Vec<bool>,
    lanes: Vec<Value>,
}

impl Grouping {
    /// Rewrites `function`.
    pub fn run(&mut self, function: &mut Function, cfg: &Cfg, target: &dyn VectorAccess) {
        self.find_live(function, cfg);
        self.is_merged.clear();
        self.is_merged.resize(function.nodes.len(), false);
        for &block in cfg.order() {
            for position in function.blocks[block].insts.range() {
                let inst = function.order.items[position];
                match Touch::new(function, inst, position) {
                    Some(touch) => self.touches.push(touch),
                    None if is_barrier(function, inst) => self.plan(Context { function, target }),
                    None => {}
                }
            }
            if !self.groups.is_empty() {
                self.rewrite(&mut BlockEnd { function, block }, target);
            }
        }
        function.resolve_aliases();
    }

    fn find_live(&mut self, function: &Function, cfg: &Cfg) {
        self.is_live.clear();
        self.is_live.resize(function.nodes.len(), false);
        for &block in cfg.order().iter().rev() {
            let args = function.successors(block).iter().flat_map(|edge| &function.lists[edge.args]);
            args.for_each(|arg| self.is_live[arg.index()] = true);
            for &inst in function.insts(block).iter().rev() {
                if function[inst].has_effects()
                    || function.results(inst).any(|result| self.is_live[result.index()])
                {
                    self.is_live[inst.index()] = true;
                    function.operands(inst).iter().for_each(|operand| self.is_live[operand.index()] = true);
                }
            }
        }
    }

    fn plan(&mut self, context: Context) {
        if self.touches.len() > 1 {
            self.sweep(false, context);
            self.touches.sort_unstable_by_key(|touch| touch.position);
            self.sweep(true, context);
        }
        self.touches.clear();
    }

    /// Gathers the stores, or else the loads, into chains.
    fn sweep(&mut self, stores: bool, context: Context) {
        for index in 0..self.touches.len() {
            let touch = self.touches[index];
            for at in (0..self.chains.len()).rev() {
                let (chain, touches) = (&mut self.chains[at], &self.touches);
                let conflicts = |others: &[u32]| {
                    others.iter().any(|&other| touches[other as usize].conflicts_with(&touch, context))
                };
                let first = &touches[chain.members[0] as usize];
                let must_end = match (stores, touch.is_store) {
                    (true, _) => conflicts(&chain.members),
                    (false, false) => first.chains_with(&touch) && conflicts(&chain.passed),
                    (false, true) => {
                        chain.passed.extend((!first.access.is_invariant()).then_some(index as u32));
                        false
                    }
                };
                if must_end || chain.members.len() + chain.passed.len() >= MAX_CHAIN_LEN {
                    self.close(at, context);
                }
            }
            if touch.is_store == stores {
                self.join(index, context);
            }
        }
        (0..self.chains.len()).rev().for_each(|at| self.close(at, context));
    }

    fn join(&mut self, index: usize, context: Context) {
        let fits = |chain: &Chain| self.touches[chain.members[0] as usize].chains_with(&self.touches[index]);
        let at = self.chains.iter().position(fits).unwrap_or_else(|| {
            if self.chains.len() == MAX_CHAINS {
                self.close(0, context);
            }
            self.chains.push(Chain::default());
            self.chains.len() - 1
        });
        self.chains[at].members.push(index as u32);
    }

    /// Ends a chain, and cuts it into the widest groups that are aligned.
    fn close(&mut self, chain: usize, context: Context) {
        let mut members = self.chains.remove(chain).members;
        members.sort_unstable_by_key(|&member| (self.touches[member as usize].offset, member));
        members.dedup_by_key(|member| self.touches[*member as usize].offset);
        // The best-aligned member vouches for the others.
        let touches = members.iter().map(|&member| &self.touches[member as usize]);
        let Some(&witness) = touches.max_by_key(|touch| touch.access.align()) else { return };
        let mut rest = &members[..];
        while let Some(&first) = rest.first() {
            let first = &mut self.touches[first as usize];
            let implied = witness.access.align().at_offset(first.offset.abs_diff(witness.offset));
            first.access = first.access.with_align(first.access.align().max(implied));
            let bytes =
                first.access.align().bytes().min(context.target.widest(first.space(), first.access).into());
            let most = bytes as usize / first.bytes as usize;
            let group;
            (group, rest) = rest.split_at(self.group_len(&rest[..most.clamp(1, rest.len())]));
            if group.len() > 1 {
                self.record(group);
            }
        }
    }

    /// How many of `members`, from the first, make a group. Both of its halves have a use.
    fn group_len(&self, members: &[u32]) -> usize {
        let touch = |member: &u32| &self.touches[*member as usize];
        let adjacent =
            |pair: &&[u32]| touch(&pair[0]).offset + touch(&pair[0]).bytes == touch(&pair[1]).offset;
        let is_used = |half: &[u32]| half.iter().any(|member| self.is_live[touch(member).inst.index()]);
        let mut len = 1 << (1 + members.windows(2).take_while(adjacent).count()).ilog2();
        while len > 1 && !members[..len].chunks(len / 2).all(is_used) {
            len /= 2;
        }
        len
    }

    fn record(&mut self, group: &[u32]) {
        let positions = group.iter().map(|&member| self.touches[member as usize].position);
        let position =
            if self.touches[group[0] as usize].is_store { positions.max() } else { positions.min() };
        self.groups.push(self.merged.len()..self.merged.len() + group.len());
        for &member in group {
            let touch = &mut self.touches[member as usize];
            touch.position = position.unwrap_or_default();
            self.is_merged[touch.inst.index()] = true;
            self.merged.push(*touch);
        }
    }

    fn rewrite(&mut self, cursor: &mut BlockEnd, target: &dyn VectorAccess) {
        self.groups.sort_unstable_by_key(|group| std::cmp::Reverse(self.merged[group.start].position));
        for position in take_insts(cursor.function, cursor.block) {
            let inst = cursor.function.order.items[position];
            if let Some(group) = self.groups.pop_if(|group| self.merged[group.start].position == position) {
                emit(cursor, &self.merged[group], &mut self.lanes, target);
            } else if !self.is_merged[inst.index()] {
                cursor.place(inst);
            }
        }
        self.merged.clear();
    }
}

/// Whether no plain access may move across `inst`.
fn is_barrier(function: &Function, inst: Value) -> bool {
    match function[inst].op {
        Op::Intrinsic => !function.call_site(inst).flags.contains(CallFlags::NO_READS | CallFlags::NO_WRITES),
        op => op.has(OpTraits::READS | OpTraits::WRITES | OpTraits::TERMINATOR),
    }
}

fn emit(cursor: &mut BlockEnd, group: &[Touch], lanes: &mut Vec<Value>, target: &dyn VectorAccess) {
    let Touch { key, base, offset, access, is_store, .. } = group[0];
    let base = if key.op == Op::Alias { base } else { cursor.function.nodes.push(key) };
    let address = cursor.offset(base, offset);
    lanes.clear();
    if is_store {
        lanes.extend(group.iter().map(|touch| cursor.function.resolve(cursor.function[touch.inst].args[0])));
        return target.store(cursor, lanes, address, access);
    }
    let types: SmallVec<[Llt; 32]> = group.iter().map(|touch| cursor.ty(touch.inst)).collect();
    target.load(cursor, &types, address, access, lanes);
    group.iter().zip(lanes).for_each(|(touch, &mut lane)| cursor.function.replace(touch.inst, lane));
}
