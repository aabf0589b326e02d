//! Mutable variables, and their translation to SSA form.
//!
//! A read that its own block cannot answer gets a candidate parameter. Once all edges are known, each candidate
//! asks the block's predecessors, which may make more candidates. Those that get only one value are dropped.
//! So blocks need no sealing, and can be filled in any order.

use cranelift_entity::{EntityRef, PrimaryMap};
use rustc_hash::FxHashMap;

use super::{FunctionBuilder, Operand};
use crate::{Block, Function, List, Llt, Node, Op, Pool, Value, entity};

entity! {
    /// A mutable variable of one function. It lives in registers, and has no address.
    Variable, "variable"
}

/// Each round drops the parameters of one more level of loops. One that is left over is only a needless copy.
const MAX_ROUNDS: usize = 8;

impl FunctionBuilder<'_> {
    /// A new variable, set to `initial` here.
    pub fn variable(&mut self, initial: Value) -> Variable {
        let variable = self.declare_variable(self.type_of(initial));
        self.set(variable, initial);
        variable
    }

    /// A new variable, which is zero until it is set.
    pub fn declare_variable(&mut self, ty: Llt) -> Variable {
        if ty.is_void() {
            self.misuse("a variable cannot be void");
        }
        self.draft.variables.types.push(ty)
    }

    /// The variable's value here.
    pub fn get(&mut self, variable: Variable) -> Value {
        let draft = &mut *self.draft;
        if !draft.variables.types.is_valid(variable) {
            return self.misuse(FOREIGN_VARIABLE);
        }
        match draft.variables.latest.get(&(self.block, variable)) {
            Some(&value) => value,
            None => draft.variables.add_candidate(&mut draft.function, self.block, variable),
        }
    }

    /// Gives the variable a new value.
    pub fn set(&mut self, variable: Variable, value: impl Operand) {
        let Some(&ty) = self.draft.variables.types.get(variable) else {
            self.misuse(FOREIGN_VARIABLE);
            return;
        };
        let value = value.into_value(self, ty);
        if self.type_of(value) != ty {
            self.misuse(format_args!(
                "{variable} has type {ty}, and is set to a value of type {}",
                self.type_of(value)
            ));
        } else if self.is_ended() {
            let block = self.block;
            self.misuse(format_args!("{variable} is set after the terminator of {block}"));
        }
        self.draft.variables.latest.insert((self.block, variable), value);
    }

    /// Sets the variable to what `change` makes of its value.
    pub fn update(&mut self, variable: Variable, change: impl FnOnce(&mut Self, Value) -> Value) {
        let old = self.get(variable);
        let new = change(self, old);
        self.set(variable, new);
    }
}

const FOREIGN_VARIABLE: &str = "a variable belongs to another function";

/// A variable's value at the start of a block, which becomes a parameter if predecessors disagree on it.
#[derive(Clone, Copy, Debug)]
struct Candidate {
    block: Block,
    variable: Variable,
    param: Value,
    /// A value for each edge that leads to the block.
    incoming: List<Value>,
}

#[derive(Debug, Default)]
pub(super) struct Variables {
    types: PrimaryMap<Variable, Llt>,
    /// What each variable holds at the end of each block, where that is known.
    latest: FxHashMap<(Block, Variable), Value>,
    candidates: Vec<Candidate>,
    incoming: Pool<Value>,
    /// The edges as their source and their index in the function, grouped by target.
    predecessors: Vec<(Block, u32)>,
    /// Where each block's predecessors start, and then where the last one's end.
    first_predecessor: Vec<u32>,
    /// The blocks that one search has passed through.
    passed: Vec<Block>,
}

impl Variables {
    pub(super) fn clear(&mut self) {
        self.types.clear();
        self.latest.clear();
        self.candidates.clear();
        self.incoming.clear();
    }

    fn add_candidate(&mut self, function: &mut Function, block: Block, variable: Variable) -> Value {
        let param =
            function.nodes.push(Node::new(Op::Param, self.types[variable], &[]).with_payload(block.as_u32()));
        self.candidates.push(Candidate { block, variable, param, incoming: List::EMPTY });
        self.latest.insert((block, variable), param);
        param
    }

    /// Gives blocks their parameters and edges their arguments.
    pub(super) fn resolve(&mut self, function: &mut Function) {
        if self.candidates.is_empty() {
            return;
        }
        self.find_predecessors(function);
        let mut next = 0;
        while let Some(&Candidate { block, variable, .. }) = self.candidates.get(next) {
            let start = self.incoming.items.len();
            for at in self.predecessors_of(block) {
                let value = self.value_after(function, self.predecessors[at].0, variable);
                self.incoming.items.push(value);
            }
            self.candidates[next].incoming = self.incoming.since(start);
            next += 1;
        }
        for _ in 0..MAX_ROUNDS {
            let before = self.candidates.len();
            self.candidates.retain(|candidate| !drop_if_redundant(function, candidate, &self.incoming));
            if self.candidates.len() == before {
                break;
            }
            // Values flow with the order of the blocks or against it, depending on who asked first.
            self.candidates.reverse();
        }
        self.candidates.sort_unstable_by_key(|candidate| (candidate.block, candidate.param));
        for group in self.candidates.chunk_by(|a, b| a.block == b.block) {
            let block = group[0].block;
            group.iter().for_each(|candidate| {
                function.lists.push(&mut function.blocks[block].params, candidate.param)
            });
            for (position, at) in self.predecessors_of(block).enumerate() {
                let args = &mut function.edges.items[self.predecessors[at].1 as usize].args;
                group.iter().for_each(|candidate| {
                    function.lists.push(args, self.incoming[candidate.incoming][position])
                });
            }
        }
        function.resolve_aliases();
    }

    fn find_predecessors(&mut self, function: &Function) {
        let edges = || {
            function.blocks.iter().flat_map(|(block, data)| data.edges.range().map(move |edge| (block, edge)))
        };
        let target = |edge: usize| function.edges.items[edge].target.index();
        self.first_predecessor.clear();
        self.first_predecessor.resize(function.blocks.len() + 1, 0);
        edges().for_each(|(_, edge)| self.first_predecessor[target(edge)] += 1);
        let mut end = 0;
        for first in &mut self.first_predecessor {
            end += *first;
            *first = end;
        }
        self.predecessors.resize(end as usize, Default::default());
        for (block, edge) in edges() {
            let first = &mut self.first_predecessor[target(edge)];
            *first -= 1;
            self.predecessors[*first as usize] = (block, edge as u32);
        }
    }

    fn predecessors_of(&self, block: Block) -> std::ops::Range<usize> {
        self.first_predecessor[block.index()] as usize..self.first_predecessor[block.index() + 1] as usize
    }

    /// The variable's value at the end of `block`. Only a block where paths join gets a candidate.
    fn value_after(&mut self, function: &mut Function, mut block: Block, variable: Variable) -> Value {
        let value = loop {
            if let Some(&value) = self.latest.get(&(block, variable)) {
                break value;
            }
            match self.predecessors[self.predecessors_of(block)] {
                // The count ends the search in an unreachable loop.
                [(only, _)] if self.passed.len() < function.blocks.len() => {
                    self.passed.push(std::mem::replace(&mut block, only));
                }
                _ => break self.add_candidate(function, block, variable),
            }
        };
        self.latest.extend(self.passed.drain(..).map(|block| ((block, variable), value)));
        value
    }
}

/// Replaces a candidate that gets at most one value besides itself.
fn drop_if_redundant(function: &mut Function, candidate: &Candidate, incoming: &Pool<Value>) -> bool {
    let mut only = None;
    for &value in &incoming[candidate.incoming] {
        let value = function.resolve_and_shorten(value);
        if value != candidate.param && only.replace(value).is_some_and(|other| other != value) {
            return false;
        }
    }
    let value = only.unwrap_or_else(|| function.constant(function.ty(candidate.param), 0));
    function.replace(candidate.param, value);
    true
}
