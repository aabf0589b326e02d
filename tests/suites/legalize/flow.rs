//! Operations that leave the block or the function.

use tinsel_mir::{
    Block, BlockEnd, CallSite, Cursor, Edge, IntCond, LandingPad, Linkage, Llt, Node, Op, Signature,
    SymbolData, SymbolKind, Value,
};

use crate::program::Program;

impl Program {
    /// Calls a function that gives back some of its many arguments.
    pub(crate) fn call_echo(&mut self, op: Op, ty: Llt) -> Value {
        let types = [vec![Llt::I8, Llt::F64], vec![ty; self.rng.usize(1..9)]].concat();
        let kept = types.len() - self.rng.usize(1..4);
        let signature = Signature::new(&types, &types[kept..]);
        let echo = self.add_function(&format!("echo{}", self.bodies.len()), signature.clone());
        let function = self.bodies.last_mut().unwrap();
        let results = function.params(Block::ENTRY)[kept..].to_vec();
        BlockEnd { function, block: Block::ENTRY }.emit_list(Op::Return, Llt::VOID, &results);
        let args: Vec<Value> = types.iter().map(|&ty| self.operand(ty)).collect();
        let callee = self.function().symbol_address(Llt::PTR, echo, 0);
        let cleanup = LandingPad { cleanup: true, clauses: vec![] };
        let landing_pad = (op == Op::Invoke).then(|| self.function().landing_pads.push(cleanup));
        let call = self.call(op, callee, &args, CallSite { signature, landing_pad, ..CallSite::default() });
        let mut results: Vec<Value> = self.function().results(call).collect();
        if op == Op::Invoke {
            let (home, function) = (self.block, &mut self.bodies[0]);
            let (normal, unwind) = (function.add_block(), function.add_block());
            function.attributes.personality = Some(echo);
            function.blocks[home].edges = function.edges.add([normal, unwind].map(Edge::to));
            results = types[kept..].iter().map(|&ty| function.add_param(normal, ty)).collect();
            [Llt::PTR, Llt::I32].into_iter().for_each(|ty| _ = function.add_param(unwind, ty));
            BlockEnd { function, block: unwind }.terminate(Node::new(Op::Unreachable, Llt::VOID, &[]), &[]);
            self.block = normal;
        }
        let last = results.pop().unwrap();
        results.into_iter().for_each(|result| self.output(result));
        last
    }

    /// Swaps two values around a loop, or chooses between them at a branch.
    pub(crate) fn pass_between_blocks(&mut self, op: Op, ty: Llt) -> Value {
        let (a, b) =
            (self.operand(ty), if ty.lane_bits() == 1 { self.condition(ty) } else { self.operand(ty) });
        let (rounds, next, exit) =
            (self.up_to(Llt::I32, 3), self.function().add_block(), self.function().add_block());
        let [mut x, mut y, mut left] = [a, b, rounds];
        if op == Op::Jump {
            let enter = self.edge(next, &[a, b, rounds]);
            self.terminate(Node::new(Op::Jump, Llt::VOID, &[]), &[enter]);
            self.block = next;
            [x, y, left] = [ty, ty, Llt::I32].map(|ty| self.function().add_param(next, ty));
        } else {
            BlockEnd { function: self.function(), block: next }
                .terminate(Node::new(Op::Unreachable, Llt::VOID, &[]), &[]);
        }
        let (is_done, fewer) = (self.icmp_const(IntCond::Eq, left, 0), self.binary_const(Op::Add, left, -1));
        let edges = [
            self.edge(exit, &[x]),
            if op == Op::Jump { self.edge(next, &[y, x, fewer]) } else { self.edge(exit, &[y]) },
        ];
        self.terminate(Node::new(Op::Branch, Llt::VOID, &[is_done]), &edges);
        self.block = exit;
        self.function().add_param(exit, ty)
    }

    /// A switch on clumps of cases, and on a value that is often one of them or next to one.
    pub(crate) fn switch(&mut self, ty: Llt) -> Value {
        let mut numbers = Vec::new();
        for _ in 0..self.rng.u32(0..5) {
            let (start, spread) = (
                [0, 1, -5, i64::MAX - 9, i32::MAX.into(), self.rng.i64(..)][self.rng.usize(0..6)],
                1 << self.rng.u32(1..8),
            );
            let unused = 64u32.saturating_sub(ty.bits());
            numbers.extend(
                (0..self.rng.u32(1..14))
                    .map(|_| start.wrapping_add(self.rng.i64(0..spread)) << unused >> unused),
            );
        }
        numbers.sort_unstable();
        numbers.dedup();
        self.rng.shuffle(&mut numbers);
        let cases: Vec<Value> = numbers.iter().map(|&number| self.constant(ty, number)).collect();
        let (choice, any) = (self.up_to(Llt::I32, cases.len() as u32), self.input(ty));
        let case = cases.iter().zip(0..).fold(any, |other, (&case, at)| {
            let is_chosen = self.icmp_const(IntCond::Eq, choice, at);
            self.select(is_chosen, case, other)
        });
        let nudge = self.input(Llt::int(2));
        let nudge = self.resize(Op::SExt, ty, nudge);
        let value = self.binary(Op::Add, case, nudge);
        let (exit, targets, is_weighted) =
            (self.function().add_block(), self.rng.i64(2..12), self.rng.bool());
        let edges = (0..=cases.len()).map(|_| {
            let (number, weight) = (self.rng.i64(0..targets), u32::from(is_weighted) << self.rng.u32(0..32));
            let arg = self.constant(Llt::int(70), number);
            Edge { weight, ..self.edge(exit, &[arg]) }
        });
        let mut edges: Vec<Edge> = edges.collect();
        // Cases that share a block are what ranges and bit tests are made from.
        let shared: Vec<_> = (0..targets).map(|_| self.function().add_block()).collect();
        let home = self.block;
        for (number, &block) in (0..).zip(&shared) {
            let arg = self.constant(Llt::int(70), number);
            let onward = self.edge(exit, &[arg]);
            self.block = block;
            self.terminate(Node::new(Op::Jump, Llt::VOID, &[]), &[onward]);
        }
        for edge in edges.iter_mut().skip(self.rng.usize(0..3)) {
            *edge = Edge { weight: edge.weight, ..Edge::to(shared[self.rng.usize(0..shared.len())]) };
        }
        self.block = home;
        let operands = self.function().lists.add(std::iter::once(value).chain(cases));
        self.terminate(Node::new(Op::Switch, Llt::VOID, &[]).with_list(operands), &edges);
        self.block = exit;
        self.function().add_param(exit, Llt::int(70))
    }

    /// Three indirect jumps, each to the first one or two of three labels, with arguments of its own.
    pub(crate) fn jump_to_labels(&mut self, ty: Llt) -> Value {
        let [exit, first, second, never] = [(); 4].map(|()| self.function().add_block());
        let addresses = [first, second, never].map(|block| {
            let (name, function) = (format!("label.{block}"), self.function().symbol);
            let data = SymbolData::new(name.as_bytes(), SymbolKind::Label { function });
            let label = self.module.symbols.push(SymbolData { linkage: Linkage::Private, ..data });
            self.function().labels.push((label, block));
            self.function().symbol_address(Llt::PTR, label, 0)
        });
        let args = [(); 6].map(|()| self.operand(ty));
        let (choice, is_first) = (self.up_to(Llt::I32, 2), self.input(Llt::I1));
        let either = self.select(is_first, addresses[0], addresses[1]);
        let jumps = [(); 3].map(|()| self.function().add_block());
        let operands = [choice, self.constant(Llt::I32, 1), self.constant(Llt::I32, 2)];
        let operands = self.function().lists.add(operands);
        self.terminate(Node::new(Op::Switch, Llt::VOID, &[]).with_list(operands), &jumps.map(Edge::to));
        for (block, args) in jumps.into_iter().zip(args.chunks(2)) {
            let edges = [self.edge(first, &args[..1]), self.edge(second, &args[1..])];
            let (address, count) =
                if block != jumps[0] && self.rng.bool() { (addresses[0], 1) } else { (either, 2) };
            self.block = block;
            self.terminate(Node::new(Op::IndirectJump, Llt::VOID, &[address]), &edges[..count]);
        }
        for block in [first, second, never] {
            let param = self.function().add_param(block, ty);
            let onward = self.edge(exit, &[param]);
            self.block = block;
            self.terminate(Node::new(Op::Jump, Llt::VOID, &[]), &[onward]);
        }
        self.block = exit;
        self.function().add_param(exit, ty)
    }
}
