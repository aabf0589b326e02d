//! The place where formulas put their instructions.

use std::cell::{RefCell, RefMut};

use tinsel_mir::{Block, BlockEnd, Cursor, Edge, Function, Llt, Node, Op, ReduceOp, SourceLocation, Value};

use crate::Machine;
use crate::term::Term;

/// How much likelier it is that no lane takes a rare path than that one does.
const USUAL_WEIGHT: u32 = 2000;

/// The end of the block that is being filled.
pub(crate) struct Place {
    pub(crate) function: Function,
    pub(crate) block: Block,
    /// That of the instruction being expanded.
    pub(crate) location: SourceLocation,
}

impl Cursor for Place {
    fn function(&mut self) -> &mut Function {
        &mut self.function
    }

    fn place(&mut self, inst: Value) {
        self.function.append(self.block, inst);
        if self.location != SourceLocation::default() {
            self.function.locations[inst] = self.location;
        }
    }
}

impl Place {
    fn terminate(&mut self, terminator: Node, edges: &[Edge]) {
        BlockEnd { function: &mut self.function, block: self.block }.terminate(terminator, edges);
    }

    fn edge<const N: usize>(&mut self, target: Block, args: [Term; N], weight: u32) -> Edge {
        Edge { target, args: self.function.lists.add(args.map(|arg| arg.value)), weight }
    }
}

/// A [`Place`] that all of a formula's [`Term`]s share.
pub(crate) struct Emitter {
    pub(crate) machine: Machine,
    place: RefCell<Place>,
}

impl Emitter {
    pub(crate) fn new(function: Function, machine: Machine) -> Emitter {
        let place = Place { function, block: Block::ENTRY, location: SourceLocation::default() };
        Emitter { machine, place: place.into() }
    }

    pub(crate) fn finish(self) -> Function {
        self.place.into_inner().function
    }

    pub(crate) fn place(&self) -> RefMut<'_, Place> {
        self.place.borrow_mut()
    }

    /// The term for what `make` gives, which must not itself use a term's operations.
    pub(crate) fn term(&self, make: impl FnOnce(&mut Place) -> Value) -> Term<'_> {
        let mut place = self.place();
        let value = make(&mut place);
        Term { emitter: self, value, ty: place.function.ty(value) }
    }

    /// `usual`, with `rare` in the lanes where `condition` holds. `rare` runs only if there is such a lane.
    pub(crate) fn rarely<'e, const N: usize>(
        &'e self,
        condition: Term<'e>,
        rare: impl FnOnce() -> [Term<'e>; N],
        usual: [Term<'e>; N],
    ) -> [Term<'e>; N] {
        let is_needed = condition.reduce(ReduceOp::Or);
        let after = {
            let mut place = self.place();
            let [aside, after] = [(); 2].map(|()| place.function.add_block());
            let edges = [place.edge(aside, [], 1), place.edge(after, usual, USUAL_WEIGHT)];
            place.terminate(Node::new(Op::Branch, Llt::VOID, &[is_needed.value]), &edges);
            place.block = aside;
            after
        };
        let mut merged = rare();
        if condition.ty.is_vector() {
            merged = std::array::from_fn(|at| condition.select(merged[at], usual[at]));
        }
        {
            let mut place = self.place();
            let edge = place.edge(after, merged, 0);
            place.terminate(Node::new(Op::Jump, Llt::VOID, &[]), &[edge]);
            place.block = after;
        }
        usual.map(|usual| self.term(|place| place.function.add_param(after, usual.ty)))
    }
}
