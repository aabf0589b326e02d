//! The quick tests that let most code through untouched.

use tinsel_mir::{Block, Function, Llt, Mvt, Node, Op, Signature};

use super::Conventions;
use super::calls::results_fit;
use super::shifts::by_one_count;
use crate::Legality;

/// What decides whether an instruction of legal types can stay.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Test {
    /// The legality table alone.
    Table,
    /// Nothing: the selector takes it by hand.
    Always,
    /// The table, and the access's alignment.
    Aligned,
    /// The table, and a look at its operands.
    Operands,
}

static TESTS: [Test; 256] = {
    use Op::*;
    let mut tests = [Test::Table; 256];
    let mut at = 0;
    while at < Op::ALL.len() {
        tests[at] = match Op::ALL[at] {
            Call | Invoke | Intrinsic | InlineAsm | Return | Jump | Branch | Unreachable => Test::Always,
            Load | Store => Test::Aligned,
            SDiv | UDiv | SRem | URem | Mul | Shl | LShr | AShr | ExtractLane | InsertLane | Shuffle
            | Switch | MemCopy | MemMove | MemSet | AtomicLoad | AtomicStore | AtomicRmw | CmpXchg => {
                Test::Operands
            }
            _ => Test::Table,
        };
        at += 1;
    }
    tests
};

/// The types of mask registers, which cross calls in another form.
const MASK_TYPES: u64 = (2 << Mvt::V64I1.index()) - (1 << Mvt::V2I1.index());

/// All that is known of the target.
#[derive(Clone, Copy, Debug)]
pub(super) struct Check<'a> {
    pub legality: &'a Legality,
    pub conventions: &'a Conventions,
}

impl Check<'_> {
    /// Whether every value, dead or not, has a legal type, and every signature can stay as it is.
    pub(super) fn types_are_settled(self, function: &Function) -> bool {
        let mut used = 0;
        let mut note = |ty: Llt| used |= u64::from(!ty.is_void()) << ty.mvt_index();
        function.nodes.values().for_each(|node| note(node.ty));
        function.signature.results.iter().for_each(|result| note(result.ty));
        let fits = |signature: &Signature| signature.results.len() < 2 || results_fit(self, signature);
        used & !(self.legality.types().0 & !MASK_TYPES & !1) == 0
            && fits(&function.signature)
            && function.calls.values().all(|site| fits(&site.signature))
    }

    /// Whether all of `block` can stay, given that its types are legal.
    #[inline]
    pub(super) fn accepts_block(self, function: &Function, block: Block) -> bool {
        function.insts(block).iter().all(|&inst| self.accepts(function, &function[inst]))
    }

    /// Whether `node` can stay, given that its types are legal.
    #[inline(always)]
    pub(super) fn accepts(self, function: &Function, node: &Node) -> bool {
        let test = TESTS[node.op as usize];
        if test == Test::Operands {
            return self.legality.allows(function, node) && self.accepts_operands(function, node);
        }
        let looks_at_alignment = (test == Test::Aligned) & !self.conventions.misaligned_access;
        (self.legality.allows(function, node) | (test == Test::Always))
            && (!looks_at_alignment || is_aligned(function, node))
    }

    fn accepts_operands(self, function: &Function, node: &Node) -> bool {
        let [first, second, third] = node.args;
        let names_a_lane = |index| {
            function
                .as_const(index)
                .is_some_and(|lane| (0..function.ty(first).lanes().into()).contains(&lane))
        };
        match node.op {
            Op::SDiv | Op::UDiv | Op::SRem | Op::URem => function.as_const(second).is_none_or(|by| by == 0),
            Op::Mul => {
                !node.ty.is_vector() || function.as_const(second).is_none_or(|by| !pays_to_shift(node, by))
            }
            Op::Shl | Op::LShr | Op::AShr => {
                !node.ty.is_vector()
                    || !matches!(function[second].op, Op::Const | Op::Splat)
                    || !self.legality.has(by_one_count(node.op), node.ty)
            }
            Op::ExtractLane => names_a_lane(second),
            Op::InsertLane => names_a_lane(third),
            Op::Shuffle => function.ty(first).lanes() == node.ty.lanes(),
            Op::MemCopy | Op::MemMove | Op::MemSet | Op::Switch => false,
            _ => is_aligned(function, node),
        }
    }
}

/// Whether a vector multiplication by `factor` is better done with a shift and at most one addition.
pub(super) fn pays_to_shift(node: &Node, factor: i64) -> bool {
    let is_power = |number: i64| number > 1 && number.count_ones() == 1;
    let is_near_power = is_power(factor.wrapping_sub(1)) || is_power(factor.wrapping_add(1));
    is_power(factor) || is_near_power && node.ty.lane_bits() != 16
}

/// Whether an access is aligned to its size.
pub(super) fn is_aligned(function: &Function, node: &Node) -> bool {
    let ty = if node.ty.is_void() { function.ty(node.args[0]) } else { node.ty };
    node.access().align().bytes() >= ty.store_bytes().into()
}
