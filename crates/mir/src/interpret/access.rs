//! The operations that touch memory.

use super::datum::{Certainty, Datum, Lane, Noise};
use super::memory::Memory;
use super::pure::by_lanes;
use crate::{Align, Llt, Node, Op, Result, RmwOp};

pub(super) fn perform(
    node: Node,
    operands: &[Datum],
    memory: &mut Memory,
    noise: &mut Noise,
) -> Result<Vec<Datum>> {
    let (ty, align) = (node.ty, node.access().align());
    let number = |at: usize| operands[at].to_u64();
    Ok(match node.op {
        Op::Fence => vec![],
        Op::Load | Op::AtomicLoad => vec![memory.load(ty, number(0), align)?],
        Op::Store | Op::AtomicStore => memory.store(&operands[0], number(1), align).map(|()| vec![])?,
        Op::AtomicRmw => {
            let old = memory.load(ty, number(1), align)?;
            memory.store(&updated(node.rmw_op(), &old, &operands[0], noise)?, number(1), align)?;
            vec![old]
        }
        Op::CmpXchg => {
            let old = memory.load(ty, number(2), align)?;
            let matches =
                old.lanes.iter().zip(&operands[0].lanes).all(|(found, expected)| found.bits == expected.bits);
            let inputs = || old.lanes.iter().chain(&operands[0].lanes);
            let new = if matches { &operands[1] } else { &old }
                .lanes
                .iter()
                .map(|lane| lane.clone().given(inputs()));
            memory.store(&Datum { ty, lanes: new.collect() }, number(2), align)?;
            let replaced = Datum { ty: Llt::I1, lanes: vec![Lane::truth(matches, 1).given(inputs())] };
            vec![old, replaced]
        }
        Op::MemCopy | Op::MemMove => {
            memory.bytes(number(0), number(2), align)?;
            memory.bytes(number(1), number(2), Align::from_log2(node.attribute))?;
            memory.copy(number(0), number(1), number(2)).map(|()| vec![])?
        }
        Op::MemSet => {
            let is_exact = operands[1].lanes[0].certainty == Certainty::Exact;
            memory.bytes(number(0), number(2), align)?.fill((number(1) as u8, is_exact));
            vec![]
        }
        _ => masked(node, operands, memory)?,
    })
}

fn masked(node: Node, operands: &[Datum], memory: &mut Memory) -> Result<Vec<Datum>> {
    let is_load = !node.ty.is_void();
    let (mut data, mask) =
        if is_load { (operands[2].clone(), &operands[0]) } else { (operands[0].clone(), &operands[2]) };
    let (scalar, addresses) = (data.ty.scalar(), &operands[1]);
    let mut offset = 0;
    for (index, lane) in data.lanes.iter_mut().enumerate() {
        let is_on = mask.lanes[index].is_on();
        if is_on {
            let (address, align) =
                (addresses.lane(index).low_bits() as u64 + offset, node.access().align().at_offset(offset));
            if is_load {
                *lane = memory.load(scalar, address, align)?.lanes.remove(0);
            } else {
                memory.store(&Datum { ty: scalar, lanes: vec![lane.clone()] }, address, align)?;
            }
        }
        let advances = match node.op {
            Op::MaskedLoad | Op::MaskedStore => true,
            op => is_on && matches!(op, Op::ExpandLoad | Op::CompressStore),
        };
        offset += u64::from(advances) * u64::from(scalar.store_bytes());
    }
    Ok(is_load.then_some(data).into_iter().collect())
}

/// What `atomic_rmw` stores.
fn updated(op: RmwOp, old: &Datum, operand: &Datum, noise: &mut Noise) -> Result<Datum> {
    if let Some(plain) = op.op() {
        return Ok(by_lanes(Node::new(plain, old.ty, &[]), &[old.clone(), operand.clone()], noise)?.remove(0));
    }
    if op == RmwOp::Xchg {
        return Ok(operand.clone());
    }
    let lanes = old.lanes.iter().zip(&operand.lanes).map(|(old_lane, operand)| {
        let (a, b) = (old_lane.unsigned(), operand.unsigned());
        let new = match op {
            RmwOp::Nand => !(a & b),
            RmwOp::IncWrap if a >= b => 0.into(),
            RmwOp::IncWrap => a + 1,
            RmwOp::DecWrap if a == 0.into() || a > b => b,
            RmwOp::DecWrap => a - 1,
            _ if a >= b => a - b,
            _ => a,
        };
        Lane::wrapping(new, old.ty.lane_bits()).given([old_lane, operand])
    });
    Ok(Datum { ty: old.ty, lanes: lanes.collect() })
}
