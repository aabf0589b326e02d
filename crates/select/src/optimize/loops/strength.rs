//! Strength reduction: rewrites each address in a loop as `invariant + index + constant`.
//!
//! The invariant terms are summed before the loop. An index that is a counter times a stride, other than one
//! that an addressing mode scales by, becomes a counter of its own.

use smallvec::SmallVec;
use tinsel_mir::{Block, BlockEnd, Cursor, Flags, List, Llt, Node, Op, Value};

use super::{Site, insert_before_terminator};
use crate::optimize::{address_operands, take_insts};

/// How many instructions deep an address is taken apart.
const MAX_DEPTH: u32 = 6;
/// The most counters, bases and new counters of one loop. Each takes a register.
const MAX_COUNTERS: usize = 16;
const MAX_BASES: usize = 16;
const MAX_NEW_COUNTERS: usize = 4;
/// The largest stride that an addressing mode scales by.
const MAX_SCALE: i64 = 8;

/// A parameter of the header that grows by an invariant step in each turn.
#[derive(Clone, Copy, Debug)]
struct Counter {
    param: Value,
    start: Value,
    step: Value,
    /// The parameter plus the step.
    next: Value,
}

/// `value * factor * scale`, where `factor` is invariant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Term {
    value: Value,
    factor: Option<Value>,
    scale: i64,
    /// Whether it is the pointer that the rest is added to, and so tells the alias query the object.
    is_origin: bool,
}

type Terms = SmallVec<[Term; 4]>;

#[derive(Debug, Default)]
struct Sum {
    invariant: Terms,
    varying: Terms,
    constant: i64,
    /// How many instructions in the loop it was taken from.
    steps: u32,
}

#[derive(Debug, Default)]
pub(super) struct Reducer {
    counters: Vec<Counter>,
    bases: Vec<(Terms, Value)>,
    new_counters: Vec<(Term, Value)>,
    increments: Vec<Value>,
}

impl Reducer {
    pub(super) fn run(&mut self, site: &mut Site) {
        let &[_, back] = site.cfg.predecessors(site.data.header) else { return };
        let (latch, back_edge) = (site.cfg.block(back.block), site.cfg.edge_index(site.function, back));
        self.find_counters(site, back_edge);
        self.bases.clear();
        self.new_counters.clear();
        // A counter costs an addition in every turn, which only a block that runs in most turns repays.
        let often = site.cfg.frequency(site.data.header) / 2.0;
        for position in site.own_blocks().filter(|&position| site.cfg.frequency(position) >= often) {
            let block = site.cfg.block(position);
            for at in take_insts(site.function, block) {
                let inst = site.function.order.items[at];
                if matches!(site.function[inst].op, Op::Load | Op::Store) {
                    let operand = address_operands(site.function[inst].op).start;
                    if let Some(address) =
                        self.rebuild(site, block, site.function[inst].args[operand], back_edge)
                    {
                        site.function[inst].args[operand] = address;
                    }
                }
                site.function.append(block, inst);
            }
        }
        if !self.increments.is_empty() {
            insert_before_terminator(site.function, latch, &mut self.increments);
        }
        self.counters.iter().for_each(|counter| compare_next(site, latch, counter));
    }

    fn find_counters(&mut self, site: &Site, back_edge: usize) {
        let function = &*site.function;
        let [starts, nexts] =
            [site.entry, back_edge].map(|edge| &function.lists[function.edges.items[edge].args]);
        let params = function.params(site.cfg.block(site.data.header)).iter().zip(starts).zip(nexts);
        let counters = params.filter_map(|((&param, &start), &next)| {
            let Node { op, args: [previous, step, _], .. } = function[next];
            (op == Op::Add && previous == param && site.is_invariant(step)).then_some(Counter {
                param,
                start,
                step,
                next,
            })
        });
        self.counters.clear();
        self.counters.extend(counters.take(MAX_COUNTERS));
    }

    fn counter(&self, value: Value) -> Option<&Counter> {
        self.counters.iter().find(|counter| counter.param == value)
    }

    /// A cheaper form of `address`, built at the end of `block`.
    fn rebuild(&mut self, site: &mut Site, block: Block, address: Value, back_edge: usize) -> Option<Value> {
        if site.function.ty(address) != Llt::PTR || site.is_invariant(address) {
            return None;
        }
        let mut sum = Sum::default();
        let whole = Term { value: address, factor: None, scale: 1, is_origin: true };
        self.take_apart(site, whole, MAX_DEPTH, &mut sum);
        let &[term] = &sum.varying[..] else { return None };
        let is_mode = term.factor.is_none()
            && (1..=MAX_SCALE).contains(&term.scale)
            && (term.scale as u64).is_power_of_two();
        let least_steps = 1 + u32::from(is_mode && term.scale > 1) + u32::from(sum.constant != 0);
        if sum.invariant.is_empty() || sum.steps <= least_steps || i32::try_from(sum.constant).is_err() {
            return None;
        }
        let index = if is_mode { term.value } else { self.counter_for(site, term, back_edge)? };
        let ty = if term.is_origin { Llt::PTR } else { sum_type(&sum.invariant) };
        let base = self.base_for(site, sum.invariant)?;
        let first_new = site.function.nodes.len();
        let mut b = BlockEnd { function: site.function, block };
        let index = if is_mode && term.scale > 1 {
            b.binary_const(Op::Shl, index, term.scale.ilog2().into())
        } else {
            index
        };
        let indexed =
            b.emit(Node::new(Op::Add, ty, &if term.is_origin { [index, base] } else { [base, index] }));
        let address = b.offset(indexed, sum.constant);
        // What is built here varies, as far as any later question is concerned.
        site.homes.resize(first_new, 0);
        site.homes.resize(site.function.nodes.len(), site.data.header.as_u32());
        Some(address)
    }

    /// Adds `term` to `sum`, split into its own terms.
    fn take_apart(&self, site: &Site, term: Term, depth: u32, sum: &mut Sum) {
        let node = &site.function[term.value];
        let [a, b, _] = node.args;
        if let (Op::Const, None) = (node.op, term.factor) {
            sum.constant = sum.constant.wrapping_add(node.immediate().wrapping_mul(term.scale));
            return;
        }
        if site.is_invariant(term.value) {
            return sum.invariant.push(term);
        }
        let times = |value, scale: i64| Term {
            value,
            scale: term.scale.wrapping_mul(scale),
            is_origin: false,
            ..term
        };
        let number = || site.function.as_const(b);
        let parts = match node.op {
            _ if depth == 0 => [None, None],
            Op::Add if node.ty.is_pointer() => [Some(Term { value: a, ..term }), Some(times(b, 1))],
            Op::Add => [Some(times(a, 1)), Some(times(b, 1))],
            Op::Or if node.flags().contains(Flags::DISJOINT) => [Some(times(a, 1)), Some(times(b, 1))],
            Op::Sub => [Some(times(a, 1)), Some(times(b, -1))],
            Op::Shl => {
                [number().filter(|count| (0..32).contains(count)).map(|count| times(a, 1 << count)), None]
            }
            Op::Mul => match (number(), term.factor) {
                (Some(scale), _) => [Some(times(a, scale)), None],
                (None, None) if site.is_invariant(b) => [Some(Term { factor: Some(b), ..times(a, 1) }), None],
                (None, None) if site.is_invariant(a) => [Some(Term { factor: Some(a), ..times(b, 1) }), None],
                _ => [None, None],
            },
            _ => [None, None],
        };
        if parts[0].is_none() {
            return sum.varying.push(term);
        }
        sum.steps += 1;
        parts.into_iter().flatten().for_each(|part| self.take_apart(site, part, depth - 1, sum));
    }

    /// The sum of invariant `terms`, computed before the loop.
    fn base_for(&mut self, site: &mut Site, mut terms: Terms) -> Option<Value> {
        // The pointer comes first, as in all address arithmetic.
        terms.sort_by_key(|term| (!term.is_origin, term.value));
        if let Some((_, base)) = self.bases.iter().find(|known| known.0 == terms) {
            return Some(*base);
        }
        (self.bases.len() < MAX_BASES).then_some(())?;
        let products: SmallVec<[Value; 4]> = terms.iter().map(|&term| product(site, term)).collect();
        let ty = sum_type(&terms);
        let base =
            products.into_iter().reduce(|sum, term| site.emit(Node::new(Op::Add, ty, &[sum, term])))?;
        self.bases.push((terms, base));
        Some(base)
    }

    /// A parameter of the header that always equals `term`, if that is a multiple of a counter.
    fn counter_for(&mut self, site: &mut Site, term: Term, back_edge: usize) -> Option<Value> {
        if let Some((_, param)) = self.new_counters.iter().find(|known| known.0 == term) {
            return Some(*param);
        }
        let &Counter { start, step, .. } =
            self.counter(term.value).filter(|_| self.new_counters.len() < MAX_NEW_COUNTERS)?;
        let [start, step] = [start, step].map(|value| product(site, Term { value, ..term }));
        let param = site.function.add_param(site.cfg.block(site.data.header), Llt::I64);
        let next = site.function.nodes.push(Node::new(Op::Add, Llt::I64, &[param, step]));
        for (edge, value) in [(site.entry, start), (back_edge, next)] {
            site.function.lists.push(&mut site.function.edges.items[edge].args, value);
        }
        [param, next].into_iter().for_each(|value| site.set_home(value, site.data.header.as_u32()));
        self.increments.push(next);
        self.new_counters.push((term, param));
        Some(param)
    }
}

/// A sum without the address's origin is an integer, even if pointers are among its `terms`.
fn sum_type(terms: &[Term]) -> Llt {
    if terms.iter().any(|term| term.is_origin) { Llt::PTR } else { Llt::I64 }
}

/// The value of an invariant `term`, computed before the loop.
fn product(site: &mut Site, term: Term) -> Value {
    let (value, scale) = match (site.function.as_const(term.value), term.factor) {
        (Some(0), _) => return site.constant(Llt::I64, 0),
        (Some(number), None) => return site.constant(Llt::I64, number.wrapping_mul(term.scale)),
        (Some(number), Some(factor)) => (factor, number.wrapping_mul(term.scale)),
        (None, Some(factor)) => (site.emit(Node::new(Op::Mul, Llt::I64, &[term.value, factor])), term.scale),
        (None, None) => (term.value, term.scale),
    };
    if scale == 1 {
        return value;
    }
    let scale = site.constant(Llt::I64, scale);
    site.emit(Node::new(Op::Mul, Llt::I64, &[value, scale]))
}

/// Lets a counter and its next value share a register: the latch's test reads the next one, and the step
/// comes as late as it can.
fn compare_next(site: &mut Site, latch: Block, counter: &Counter) {
    let function = &mut *site.function;
    let insts: List<Value> = function.blocks[latch].insts;
    let Some(from) = function.order[insts].iter().rposition(|&inst| inst == counter.next) else { return };
    let terminator = function.order.items[insts.range().end - 1];
    if function[terminator].op == Op::Branch
        && let test = function[function[terminator].args[0]]
        && test.op == Op::ICmp
        && matches!(test.int_cond(), tinsel_mir::IntCond::Eq | tinsel_mir::IntCond::Ne)
        && test.args[0] == counter.param
        && let (Some(limit), Some(step)) = (function.as_const(test.args[1]), function.as_const(counter.step))
        && function.ty(counter.param).bits() <= 64
    {
        // The old promise that the step does not overflow was not made for the last turn.
        function[counter.next] = function[counter.next].with_flags(Flags::empty());
        let limit = function.constant(function.ty(counter.param), limit.wrapping_add(step));
        let test = function
            .nodes
            .push(Node::new(Op::ICmp, test.ty, &[counter.next, limit]).with_attribute(test.attribute));
        function[terminator].args[0] = test;
        insert_before_terminator(function, latch, &mut vec![test]);
    }
    let insts = function.blocks[latch].insts;
    let later = &function.order[insts][from + 1..];
    let distance = later
        .iter()
        .position(|&inst| function.operands(inst).contains(&counter.next))
        .unwrap_or(later.len() - 1);
    function.order[insts][from..=from + distance].rotate_left(1);
}
