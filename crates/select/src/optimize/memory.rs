//! Loads whose value is at hand, and stores that a later one overwrites.

use tinsel_mir::{Function, Op, OpTraits, Value};

/// How many accesses are remembered, so that each new one takes constant time.
const WINDOW: usize = 12;

/// The latest plain loads and stores on a path without joins, oldest first.
#[derive(Debug, Default)]
pub(super) struct RecentAccesses {
    accesses: Vec<Access>,
    /// Accesses before this index may have been seen by another path, a call or an ordered instruction.
    observed: usize,
}

#[derive(Clone, Copy, Debug)]
struct Access {
    inst: Value,
    address: Value,
    /// What the location holds afterwards.
    contents: Value,
}

/// What an access makes unnecessary.
pub(super) enum Redundancy {
    /// The load itself, which gives this value.
    Load(Value),
    /// This earlier store in the same block.
    Store(Value),
}

impl RecentAccesses {
    /// Starts a block. It keeps what is known if it is reached only from the block before.
    pub(super) fn enter_block(&mut self, continues: bool) {
        if !continues {
            self.accesses.clear();
        }
        self.observed = self.accesses.len();
    }

    /// Takes note of `inst`, which reads or writes memory.
    pub(super) fn visit(&mut self, function: &Function, inst: Value) -> Option<Redundancy> {
        let node = &function[inst];
        let (address, contents) = match node.op {
            Op::Load if !node.access().is_volatile() => (node.args[0], inst),
            Op::Store if !node.access().is_volatile() => (node.args[1], node.args[0]),
            op => {
                self.enter_block(!op.has(OpTraits::WRITES) && !node.has_effects());
                return None;
            }
        };
        let start = self.accesses.len().saturating_sub(WINDOW);
        let is_same_place = |earlier: &Access| {
            earlier.address == address && function.ty(earlier.contents) == function.ty(contents)
        };
        let found = self.accesses[start..].iter().rposition(is_same_place).map(|at| start + at);
        let redundancy = found.and_then(|at| {
            let earlier = self.accesses[at];
            let meets = |op| {
                self.accesses[at + 1..]
                    .iter()
                    .any(|between| function[between.inst].op == op && function.may_alias(between.inst, inst))
            };
            if node.op == Op::Load {
                // Outside its stated range, an earlier load is unspecified where this one need not be.
                let range = |load| function.access_facts(load).range;
                let serves = range(earlier.inst).is_none() || range(earlier.inst) == range(inst);
                (serves && !meets(Op::Store)).then_some(Redundancy::Load(earlier.contents))
            } else {
                let is_unread = at >= self.observed
                    && function[earlier.inst].op == Op::Store
                    && !self.is_read_since(function, at);
                is_unread.then_some(Redundancy::Store(earlier.inst))
            }
        });
        if !matches!(redundancy, Some(Redundancy::Load(_))) {
            self.accesses.push(Access { inst, address, contents });
        }
        redundancy
    }

    fn is_read_since(&self, function: &Function, store: usize) -> bool {
        let reads_it = |later: &Access| {
            function[later.inst].op == Op::Load && function.may_alias(later.inst, self.accesses[store].inst)
        };
        self.accesses[store + 1..].iter().any(reads_it)
    }
}
