//! Integer vector arithmetic at the width that it needs.
//!
//! C promotes narrow numbers before it computes, so vectorized loops extend, compute in wide lanes and truncate.
//! Machines have instructions for the whole of such idioms, and fit more narrow lanes in a register. The idioms
//! span types that no register holds, so they are found before legalization.
//!
//! Patterns read the function as it was. What replaces a value is usually an extension of a narrow one, which
//! its users then look through.

mod idioms;
mod lanes;
mod ranges;
mod sums;

use cranelift_entity::EntityRef;
use ranges::Range;
use smallvec::SmallVec;
use tinsel_mir::cfg::Cfg;
use tinsel_mir::{Block, Cursor, Flags, Function, Llt, Mvt, Node, Op, Value};

use super::take_insts;
use crate::Legality;

/// The size of the shortest vector register.
const REGISTER_BITS: u32 = 128;
/// Longer vectors are left alone.
const MAX_LANES: u32 = 256;

#[derive(Debug, Default)]
pub(super) struct Vectors {
    ranges: Vec<Range>,
    /// Whether anything matters of each value besides the sum of its lanes.
    escapes: Vec<bool>,
    replacements: Vec<Option<Value>>,
}

impl Vectors {
    /// Says whether it replaced anything, which leaves dead code.
    pub(super) fn run(&mut self, function: &mut Function, cfg: &Cfg, legality: &Legality) -> bool {
        let resizes = |node: &Node| {
            node.ty.is_vector()
                && matches!(
                    node.op,
                    Op::ZExt | Op::SExt | Op::Trunc | Op::Shuffle | Op::InsertLane | Op::Select
                )
        };
        if !legality.has(Op::Add, Mvt::V8I16.llt()) || !function.nodes.values().any(resizes) {
            return false;
        }
        ranges::compute(function, cfg, &mut self.ranges);
        sums::find_escapes(function, cfg, &mut self.escapes);
        self.replacements.clear();
        self.replacements.resize(function.nodes.len(), None);
        for &block in cfg.order() {
            for at in take_insts(function, block) {
                let inst = function.order.items[at];
                let ty = function.ty(inst);
                if ty.is_vector() && has_plain_lanes(ty.as_int()) && !ty.is_pointer() {
                    let mut narrower = Narrower { function, block, legality, facts: self };
                    self.replacements[inst.index()] = narrower.rewrite(inst);
                }
                if self.replacements[inst.index()].is_none() {
                    function.append(block, inst);
                }
            }
        }
        let mut changed = false;
        for (old, new) in self.replacements.iter().enumerate().filter_map(|(old, new)| Some((old, (*new)?))) {
            function.replace(Value::new(old), new);
            changed = true;
        }
        function.resolve_aliases();
        changed
    }
}

/// Whether `ty` is a vector of integers that registers hold without padding its lanes.
fn has_plain_lanes(ty: Llt) -> bool {
    ty.is_vector()
        && ty.is_integral()
        && matches!(ty.lane_bits(), 8 | 16 | 32 | 64)
        && ty.lanes().is_power_of_two()
        && ty.lanes() <= MAX_LANES
}

fn with_bits(ty: Llt, bits: u32) -> Llt {
    ty.with_element(Llt::int(bits))
}

/// Builds the replacement for one instruction, in front of it.
struct Narrower<'a> {
    function: &'a mut Function,
    block: Block,
    legality: &'a Legality,
    facts: &'a Vectors,
}

impl Cursor for Narrower<'_> {
    fn function(&mut self) -> &mut Function {
        self.function
    }

    fn place(&mut self, inst: Value) {
        self.function.append(self.block, inst);
    }
}

impl Narrower<'_> {
    fn rewrite(&mut self, inst: Value) -> Option<Value> {
        let node = self.function[inst];
        if let Some(moved) = self.lane_moves(inst, node) {
            return Some(moved);
        }
        if node.ty.is_float() {
            return None;
        }
        if !self.facts.escapes[inst.index()] {
            if node.op == Op::Add {
                // Other lanes' terms may move into this one.
                self.function[inst] = node.with_flags(Flags::empty());
                return None;
            }
            if let Some(sums) = self.partial_sums(node) {
                return Some(sums);
            }
        }
        self.idiom(inst, node).or_else(|| self.in_narrow_lanes(inst, node))
    }

    fn range(&self, value: Value) -> Range {
        self.facts.ranges[value.index()]
    }

    /// The node that computes `value` from now on if that is an extension, and else its old one.
    fn current(&self, value: Value) -> Node {
        let replacement =
            self.facts.replacements.get(value.index()).copied().flatten().map(|new| self.function[new]);
        replacement.filter(|node| matches!(node.op, Op::ZExt | Op::SExt)).unwrap_or(self.function[value])
    }

    /// The narrowest lanes in which `value` is at hand without truncating a computed vector.
    fn held_bits(&self, value: Value) -> u32 {
        let node = self.current(value);
        match node.op {
            Op::Const | Op::Bytes | Op::Splat => 8,
            Op::ZExt | Op::SExt if has_plain_lanes(self.function.ty(node.args[0])) => {
                self.function.ty(node.args[0]).lane_bits()
            }
            _ => node.ty.lane_bits(),
        }
    }

    /// Whether `value` is at hand in lanes of `bits`, which `extension` restores it from.
    fn is_extended(&self, value: Value, extension: Op, bits: u32) -> bool {
        self.held_bits(value) <= bits && self.range(value).fits(extension, bits)
    }

    /// The low `bits` of each lane of `value`.
    fn narrow(&mut self, value: Value, bits: u32) -> Value {
        let node = self.current(value);
        let ty = with_bits(node.ty, bits);
        match node.op {
            _ if node.ty == ty => value,
            Op::Const => self.constant(ty, node.immediate()),
            Op::Bytes => {
                let wide = self.function.constant_bytes(value).unwrap_or_default();
                let lanes = wide.chunks(node.ty.lane_bits() as usize / 8);
                let bytes: Vec<u8> = lanes.flat_map(|lane| &lane[..bits as usize / 8]).copied().collect();
                self.function.constant_from_bytes(ty, &bytes)
            }
            Op::Splat => {
                let lane = self.convert(Op::Trunc, ty.scalar(), node.args[0]);
                self.convert(Op::Splat, ty, lane)
            }
            Op::ZExt | Op::SExt => self.extend(node.op, ty, node.args[0]),
            _ => self.convert(Op::Trunc, ty, value),
        }
    }

    /// Whether some register does `op` on lanes like those of `ty`.
    fn has(&self, op: Op, ty: Llt) -> bool {
        self.legality.has(op, ty.with_lanes(REGISTER_BITS / ty.lane_bits()))
    }

    /// Whether `ty` takes at most one register.
    fn fits_register(&self, ty: Llt) -> bool {
        ty.bits() <= REGISTER_BITS || self.legality.types().contains(ty)
    }

    /// Whether one instruction extends lanes, and so can read them from memory.
    fn extends_directly(&self) -> bool {
        self.has(Op::ZExtLow, Llt::I32)
    }

    /// Computes `node` in the narrowest lanes that hold its result and its operands.
    fn in_narrow_lanes(&mut self, inst: Value, node: Node) -> Option<Value> {
        use Op::*;
        let operands = &node.args[..node.op.arity()];
        let count = operands.get(1).and_then(|&count| self.function.as_const(count));
        // The low bits of the first group depend on the operands' low bits alone.
        let (signed, unsigned, widths): (_, _, &[u32]) = match node.op {
            Add | Sub | And | Or | Xor => (None, None, &[8, 16, 32]),
            Mul => (None, None, &[16]),
            Shl if count.is_some() => (None, None, &[16, 32]),
            LShr if count.is_some() => (None, Some(LShr), &[16, 32]),
            AShr if count.is_some() => (Some(AShr), Some(LShr), &[16, 32]),
            UDiv | URem if count.is_some() => (None, Some(node.op), &[16, 32]),
            SDiv if count.is_some() => (Some(SDiv), Some(UDiv), &[16, 32]),
            SMin => (Some(SMin), Some(UMin), &[8, 16, 32]),
            SMax => (Some(SMax), Some(UMax), &[8, 16, 32]),
            UMin | UMax => (None, Some(node.op), &[8, 16, 32]),
            Abs => (Some(Abs), None, &[16, 32]),
            _ => return None,
        };
        let held = operands.iter().map(|&operand| self.held_bits(operand)).max()?;
        let is_shift = matches!(node.op, Shl | LShr | AShr);
        let result = self.range(inst);
        widths.iter().filter(|&&bits| held <= bits && bits < node.ty.lane_bits()).find_map(|&bits| {
            let all_fit =
                |extension| operands.iter().all(|&operand| self.range(operand).fits(extension, bits));
            let op = match (signed, unsigned) {
                _ if is_shift && !count.is_some_and(|count| (0..bits.into()).contains(&count)) => {
                    return None;
                }
                (None, None) => node.op,
                (Some(op), _) if bits > 8 && all_fit(SExt) && result.fits(SExt, bits) => op,
                (_, Some(op)) if all_fit(ZExt) => op,
                _ => return None,
            };
            let extension = [ZExt, SExt].into_iter().find(|&extension| result.fits(extension, bits))?;
            let narrowed: SmallVec<[_; 2]> =
                operands.iter().map(|&operand| self.narrow(operand, bits)).collect();
            let narrow = self.emit(Node::new(op, with_bits(node.ty, bits), &narrowed));
            Some(self.convert(extension, node.ty, narrow))
        })
    }
}
