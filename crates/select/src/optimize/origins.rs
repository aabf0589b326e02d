//! Follows each pointer back to the objects that it may point into.
//!
//! Where those all lie in one address space, generic pointers become pointers of that space. Where none of them
//! changes, loads become invariant.

use cranelift_entity::EntityRef;
use tinsel_mir::cfg::Cfg;
use tinsel_mir::{Block, BlockEnd, Cursor, DataLayout, Function, Llt, Node, Op, OpTraits, Value};

use super::{address_operands, take_insts};

const GENERIC: u32 = 0;

/// What is known of the objects that a pointer may point into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    /// The address space that holds them all, or 0.
    pub space: u32,
    /// Whether none of them changes while the function runs.
    pub is_constant: bool,
}

impl Origin {
    /// Nothing is known.
    pub const ANYWHERE: Origin = Origin { space: GENERIC, is_constant: false };

    fn join(self, other: Origin) -> Origin {
        let space = if self.space == other.space { self.space } else { GENERIC };
        Origin { space, is_constant: self.is_constant && other.is_constant }
    }
}

/// What a target knows of its address spaces. Space 0 is the generic one, which reaches all the others.
pub trait AddressSpaces {
    /// The origin of a pointer that is not computed from another: a symbol, slot, argument or loaded value.
    fn origin(&self, function: &Function, pointer: Value) -> Origin;

    /// Whether operand number `operand` of `op`, an address, may be a pointer of `space`.
    fn accepts(&self, op: Op, operand: usize, space: u32) -> bool;
}

#[derive(Clone, Copy, Debug, Default)]
struct Pointer {
    /// `None` until some object is known to reach it.
    origin: Option<Origin>,
    /// The start of the list, in [`Origins::flows`], of the pointers that are computed from it.
    first_flow: Option<u32>,
    /// The same location, as a pointer of its origin's space.
    twin: Option<Value>,
}

/// The pass that infers address spaces and invariant loads.
#[derive(Debug, Default)]
pub struct Origins {
    pointers: Vec<Pointer>,
    /// A computed pointer, and the next entry of its list.
    flows: Vec<(Value, Option<u32>)>,
    changed: Vec<Value>,
}

fn is_pointer(ty: Llt) -> bool {
    ty.is_pointer() && !ty.is_vector()
}

/// The operands that `node`'s result points into the objects of.
fn sources(node: &Node) -> &[Value] {
    match node.op {
        Op::Add | Op::AddrSpaceCast if is_pointer(node.ty) => &node.args[..1],
        Op::Select if is_pointer(node.ty) => &node.args[1..],
        _ => &[],
    }
}

impl Origins {
    /// Rewrites `function`, whose pointers have the widths in `layout`.
    pub fn run(
        &mut self,
        function: &mut Function,
        cfg: &Cfg,
        layout: &DataLayout,
        spaces: &dyn AddressSpaces,
    ) {
        self.connect(function, cfg, spaces);
        self.propagate(function);
        let mut rewriter = Rewriter { pointers: &mut self.pointers, layout, spaces };
        cfg.order().iter().for_each(|&block| rewriter.rewrite(BlockEnd { function, block }));
        function.resolve_aliases();
    }

    /// Finds how pointers flow, and the origins of those that flow from no other.
    fn connect(&mut self, function: &Function, cfg: &Cfg, spaces: &dyn AddressSpaces) {
        self.pointers.clear();
        self.flows.clear();
        for (value, node) in &function.nodes {
            let is_merge = node.op == Op::Param && node.payload() != Block::ENTRY.as_u32();
            let origin = match node.ty.address_space() {
                _ if node.op == Op::Undef => None,
                _ if !is_pointer(node.ty) => Some(Origin::ANYWHERE),
                _ if is_merge || !sources(node).is_empty() => None,
                Some(GENERIC) | None => Some(spaces.origin(function, value)),
                Some(space) => Some(Origin { space, ..spaces.origin(function, value) }),
            };
            self.pointers.push(Pointer { origin, ..Pointer::default() });
        }
        for &block in cfg.order() {
            for &inst in function.insts(block) {
                sources(&function[inst]).iter().for_each(|&source| self.add_flow(source, inst));
            }
            for edge in function.successors(block) {
                let pairs = function.lists[edge.args].iter().zip(function.params(edge.target));
                for (&arg, &param) in pairs.filter(|&(_, &param)| is_pointer(function.ty(param))) {
                    self.add_flow(arg, param);
                }
            }
        }
    }

    fn add_flow(&mut self, from: Value, to: Value) {
        let next = self.pointers[from.index()].first_flow.replace(self.flows.len() as u32);
        self.flows.push((to, next));
        if next.is_none() {
            self.changed.push(from);
        }
    }

    /// An origin changes at most three times, so this takes linear time.
    fn propagate(&mut self, function: &Function) {
        while let Some(from) = self.changed.pop() {
            let Pointer { origin: Some(origin), first_flow: mut flow, .. } = self.pointers[from.index()]
            else {
                continue;
            };
            while let Some(at) = flow {
                let to;
                (to, flow) = self.flows[at as usize];
                let space = function.ty(to).address_space().filter(|&space| space != GENERIC);
                let arriving = Origin { space: space.unwrap_or(origin.space), ..origin };
                let known = &mut self.pointers[to.index()].origin;
                let joined = known.map_or(arriving, |known| known.join(arriving));
                if known.replace(joined) != Some(joined) {
                    self.changed.push(to);
                }
            }
        }
    }
}

/// Gives each generic pointer with a known space a twin there. The pointer itself becomes a cast of its twin,
/// which is dead unless the pointer escapes.
struct Rewriter<'a> {
    pointers: &'a mut [Pointer],
    layout: &'a DataLayout,
    spaces: &'a dyn AddressSpaces,
}

impl Rewriter<'_> {
    /// The type of the twin of `value`, if it is to have one.
    fn twin_type(&self, function: &Function, value: Value) -> Option<Llt> {
        let space = self.pointers.get(value.index())?.origin?.space;
        let is_generic = function.ty(value).address_space() == Some(GENERIC);
        (is_generic && space != GENERIC).then(|| self.layout.pointer(space))?
    }

    /// `value` as a pointer of type `ty`. Only an undefined pointer, or a constant, has no twin by now.
    fn twin(&mut self, function: &mut Function, value: Value, ty: Llt) -> Value {
        let mut node = function[value];
        node.ty = ty;
        match &mut self.pointers[value.index()] {
            Pointer { origin: None, .. } => function.undef(ty),
            Pointer { twin, .. } => *twin.get_or_insert_with(|| function.nodes.push(node)),
        }
    }

    fn adopt(&mut self, cursor: &mut BlockEnd, value: Value, twin: Value) {
        self.pointers[value.index()].twin = Some(twin);
        cursor.function[value] = Node::new(Op::AddrSpaceCast, cursor.ty(value), &[twin]);
        cursor.place(value);
    }

    fn rewrite(&mut self, mut cursor: BlockEnd) {
        let (block, cursor) = (cursor.block, &mut cursor);
        let insts = take_insts(cursor.function, block);
        for at in cursor.function.blocks[block].params.range() {
            let param = cursor.function.lists.items[at];
            match self.twin_type(cursor.function, param) {
                Some(ty) if block == Block::ENTRY => self.cast_into(cursor, param, ty),
                Some(ty) => {
                    let twin = self.twin(cursor.function, param, ty);
                    cursor.function.lists.items[at] = twin;
                    self.adopt(cursor, param, twin);
                }
                None => {}
            }
        }
        insts.for_each(|at| self.rewrite_inst(cursor, cursor.function.order.items[at]));
        let function = &mut *cursor.function;
        for at in function.blocks[block].edges.range() {
            let edge = function.edges.items[at];
            for (arg, param) in edge.args.range().zip(function.blocks[edge.target].params.range()) {
                // Along a back edge, the parameter has been replaced by its twin already.
                let param = function.lists.items[param];
                let is_twin = param.index() >= self.pointers.len();
                if let Some(ty) = self.twin_type(function, param).or(is_twin.then(|| function.ty(param))) {
                    function.lists.items[arg] = self.twin(function, function.lists.items[arg], ty);
                }
            }
        }
    }

    fn cast_into(&mut self, cursor: &mut BlockEnd, value: Value, ty: Llt) {
        self.pointers[value.index()].twin = Some(cursor.convert(Op::AddrSpaceCast, ty, value));
    }

    fn rewrite_inst(&mut self, cursor: &mut BlockEnd, inst: Value) {
        let mut node = cursor.function[inst];
        let [a, b, c] = node.args;
        match (node.op, self.twin_type(cursor.function, inst)) {
            (Op::AddrSpaceCast, Some(ty)) if cursor.ty(a) == ty => self.pointers[inst.index()].twin = Some(a),
            (Op::AddrSpaceCast, None) if self.twin_type(cursor.function, a) == Some(node.ty) => {
                let twin = self.twin(cursor.function, a, node.ty);
                return cursor.function.replace(inst, twin);
            }
            (Op::Add, Some(ty)) => {
                let offset = match cursor.function.as_const(b) {
                    Some(number) => cursor.constant(ty.as_int(), number),
                    None => cursor.resize(Op::SExt, ty.as_int(), b),
                };
                let base = self.twin(cursor.function, a, ty);
                let twin = cursor.emit(Node::new(Op::Add, ty, &[base, offset]));
                return self.adopt(cursor, inst, twin);
            }
            (Op::Select, Some(ty)) => {
                let [b, c] = [b, c].map(|choice| self.twin(cursor.function, choice, ty));
                let twin = cursor.select(a, b, c);
                return self.adopt(cursor, inst, twin);
            }
            (Op::ICmp, _)
                if let Some(ty) = self.twin_type(cursor.function, a)
                    && self.twin_type(cursor.function, b) == Some(ty) =>
            {
                node.args[..2].copy_from_slice(&[a, b].map(|side| self.twin(cursor.function, side, ty)));
            }
            (op, _) if op.has(OpTraits::ACCESS) => node = self.specialize_access(cursor.function, node),
            _ => {}
        }
        cursor.function[inst] = node;
        cursor.place(inst);
        for result in cursor.function.results(inst) {
            if let Some(ty) = self.twin_type(cursor.function, result)
                && self.pointers[result.index()].twin.is_none()
            {
                self.cast_into(cursor, result, ty);
            }
        }
    }

    fn specialize_access(&mut self, function: &mut Function, mut node: Node) -> Node {
        for operand in address_operands(node.op) {
            let address = node.args[operand];
            let Some(origin) = self.pointers[address.index()].origin else { continue };
            if origin.is_constant && node.op == Op::Load && !node.has_effects() {
                node = node.with_access(node.access().invariant(true));
            }
            if let Some(ty) = self.twin_type(function, address)
                && self.spaces.accepts(node.op, operand, origin.space)
            {
                node.args[operand] = self.twin(function, address, ty);
            }
        }
        node
    }
}
