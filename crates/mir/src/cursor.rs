//! Unchecked construction of instructions, for readers and passes.

use smallvec::SmallVec;

use crate::{
    Access, Block, CallFlags, CallSite, Edge, FloatCond, Function, IntCond, Llt, Node, Op, Signature, Value,
};

/// A place where instructions are added.
///
/// An implementation says what becomes of a new instruction; the provided methods spell the operations.
/// Nothing here checks types: that is the verifier's job.
pub trait Cursor {
    /// The function being built.
    fn function(&mut self) -> &mut Function;

    /// Places `inst`, whose node and results were just added to the function.
    fn place(&mut self, inst: Value);

    /// The type of `value`.
    #[inline]
    fn ty(&mut self, value: Value) -> Llt {
        self.function().ty(value)
    }

    /// A constant with `bits` in every lane.
    #[inline]
    fn constant(&mut self, ty: Llt, bits: i64) -> Value {
        self.function().constant(ty, bits)
    }

    /// Adds an instruction with at most one result.
    #[inline]
    fn emit(&mut self, node: Node) -> Value {
        let inst = self.function().nodes.push(node);
        self.place(inst);
        inst
    }

    /// Adds an instruction with a second result of type `second`.
    fn emit_pair(&mut self, node: Node, second: Llt) -> (Value, Value) {
        let inst = self.function().nodes.push(node);
        let second = self.function().add_result(inst, second);
        self.place(inst);
        (inst, second)
    }

    /// Adds an instruction whose operands are a list.
    fn emit_list(&mut self, op: Op, ty: Llt, operands: &[Value]) -> Value {
        let list = self.function().lists.add(operands.iter().copied());
        self.emit(Node::new(op, ty, &[]).with_list(list))
    }

    /// An operation with the type of its only operand.
    #[inline]
    fn unary(&mut self, op: Op, a: Value) -> Value {
        let ty = self.ty(a);
        self.emit(Node::new(op, ty, &[a]))
    }

    /// An operation with the type of its first operand. Rules expect a number second, so it goes there.
    #[inline]
    fn binary(&mut self, op: Op, a: Value, b: Value) -> Value {
        let ty = self.ty(a);
        let node = self.function().binary_node(op, ty, a, b);
        self.emit(node)
    }

    /// [`binary`](Self::binary) with a constant second operand.
    #[inline]
    fn binary_const(&mut self, op: Op, a: Value, bits: i64) -> Value {
        let ty = self.ty(a);
        let b = self.constant(ty.as_int(), bits);
        self.emit(Node::new(op, ty, &[a, b]))
    }

    /// A conversion to `ty`.
    #[inline]
    fn convert(&mut self, op: Op, ty: Llt, a: Value) -> Value {
        self.emit(Node::new(op, ty, &[a]))
    }

    /// `a` as `ty`: truncated, extended with `extension`, or as it is if the lanes have that width.
    #[inline]
    fn resize(&mut self, extension: Op, ty: Llt, a: Value) -> Value {
        match self.ty(a).lane_bits().cmp(&ty.lane_bits()) {
            std::cmp::Ordering::Less => self.convert(extension, ty, a),
            std::cmp::Ordering::Equal => a,
            std::cmp::Ordering::Greater => self.convert(Op::Trunc, ty, a),
        }
    }

    /// The bits of `a` as `ty`.
    #[inline]
    fn bitcast(&mut self, ty: Llt, a: Value) -> Value {
        if self.ty(a) == ty { a } else { self.convert(Op::Bitcast, ty, a) }
    }

    /// The low and the high half of an `i128`.
    fn split_i128(&mut self, whole: Value) -> [Value; 2] {
        let high = self.binary_const(Op::LShr, whole, 64);
        [whole, high].map(|half| self.convert(Op::Trunc, Llt::I64, half))
    }

    /// The inverse of [`split_i128`](Self::split_i128).
    fn join_i128(&mut self, halves: [Value; 2]) -> Value {
        let [low, high] = halves.map(|half| self.convert(Op::ZExt, Llt::I128, half));
        let high = self.binary_const(Op::Shl, high, 64);
        self.binary(Op::Or, low, high)
    }

    /// An integer comparison. Rules expect a number second, so it goes there.
    #[inline]
    fn icmp(&mut self, cond: IntCond, a: Value, b: Value) -> Value {
        let first = self.function()[a];
        let (cond, operands) = if first.op == Op::Const { (cond.swapped(), [b, a]) } else { (cond, [a, b]) };
        self.emit(Node::new(Op::ICmp, first.ty.as_truth(), &operands).with_attribute(cond))
    }

    /// [`icmp`](Self::icmp) with a constant second operand.
    fn icmp_const(&mut self, cond: IntCond, a: Value, bits: i64) -> Value {
        let ty = self.ty(a);
        let b = self.constant(ty, bits);
        self.icmp(cond, a, b)
    }

    /// A float comparison.
    fn fcmp(&mut self, cond: FloatCond, a: Value, b: Value) -> Value {
        let ty = self.ty(a).as_truth();
        self.emit(Node::new(Op::FCmp, ty, &[a, b]).with_attribute(cond))
    }

    /// `a` where `condition` holds, and `b` elsewhere.
    #[inline]
    fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        let ty = self.ty(a);
        self.emit(Node::new(Op::Select, ty, &[condition, a, b]))
    }

    /// The address `offset` bytes past `base`. A symbol's or slot's address stays a constant.
    #[inline]
    fn offset(&mut self, base: Value, offset: i64) -> Value {
        let node = self.function()[base];
        match node.op {
            _ if offset == 0 => base,
            Op::Symbol | Op::Slot => {
                self.function().nodes.push(node.with_immediate(node.immediate().wrapping_add(offset)))
            }
            _ => self.binary_const(Op::Add, base, offset),
        }
    }

    /// A load that is not atomic.
    #[inline]
    fn load(&mut self, ty: Llt, address: Value, access: Access) -> Value {
        self.emit(Node::new(Op::Load, ty, &[address]).with_access(access))
    }

    /// A store that is not atomic.
    #[inline]
    fn store(&mut self, value: Value, address: Value, access: Access) -> Value {
        self.emit(Node::new(Op::Store, Llt::VOID, &[value, address]).with_access(access))
    }

    /// Lane number `index` of `vector`.
    fn extract_lane(&mut self, vector: Value, index: u32) -> Value {
        let (ty, index) = (self.ty(vector).scalar(), self.constant(Llt::I32, index.into()));
        self.emit(Node::new(Op::ExtractLane, ty, &[vector, index]))
    }

    /// `vector` with `scalar` in lane number `index`.
    fn insert_lane(&mut self, vector: Value, scalar: Value, index: u32) -> Value {
        let (ty, index) = (self.ty(vector), self.constant(Llt::I32, index.into()));
        self.emit(Node::new(Op::InsertLane, ty, &[vector, scalar, index]))
    }

    /// The lanes of `a` and `b` that `mask`, of two or more entries, picks.
    fn shuffle(&mut self, a: Value, b: Value, mask: &[i32]) -> Value {
        let ty = self.ty(a).with_lanes(mask.len() as u32);
        let table = self.function().add_table(mask.iter().copied());
        self.emit(Node::new(Op::Shuffle, ty, &[a, b]).with_payload(table))
    }

    /// A `call`, `intrinsic`, `inline_asm` or `invoke` with results as in the site's signature.
    /// [`Function::results`] lists them.
    #[inline]
    fn call(&mut self, op: Op, callee: Value, args: &[Value], site: CallSite) -> Value {
        let function = self.function();
        let operands = function.lists.add(std::iter::once(callee).chain(args.iter().copied()));
        let results = if op == Op::Invoke { &[] } else { &site.signature.results[..] };
        let ty = results.first().map_or(Llt::VOID, |result| result.ty);
        let payload = function.calls.next_key().as_u32();
        let inst = function.nodes.push(Node::new(op, ty, &[]).with_list(operands).with_payload(payload));
        for result in results.iter().skip(1) {
            function.add_result(inst, result.ty);
        }
        function.calls.push(site);
        self.place(inst);
        inst
    }

    /// A [`call`](Self::call) of the intrinsic `name`, whose parameters have the types of `args`.
    fn call_intrinsic(
        &mut self,
        name: &'static str,
        args: &[Value],
        results: &[Llt],
        flags: CallFlags,
    ) -> Value {
        let params: SmallVec<[Llt; 9]> = args.iter().map(|&arg| self.ty(arg)).collect();
        let site = CallSite { signature: Signature::new(&params, results), flags, ..CallSite::default() };
        let callee = self.function().external(Llt::PTR, name);
        self.call(Op::Intrinsic, callee, args, site)
    }
}

/// A [`Cursor`] at the end of a block.
#[derive(Debug)]
pub struct BlockEnd<'f> {
    /// The function being built.
    pub function: &'f mut Function,
    /// The block being filled.
    pub block: Block,
}

impl BlockEnd<'_> {
    /// Ends the block with `terminator` and its `edges`.
    pub fn terminate(&mut self, terminator: Node, edges: &[Edge]) -> Value {
        self.function.blocks[self.block].edges = self.function.edges.add(edges.iter().copied());
        self.emit(terminator)
    }
}

impl Cursor for BlockEnd<'_> {
    #[inline]
    fn function(&mut self) -> &mut Function {
        self.function
    }

    #[inline]
    fn place(&mut self, inst: Value) {
        self.function.append(self.block, inst);
    }
}
