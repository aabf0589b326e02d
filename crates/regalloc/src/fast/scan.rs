//! The fast effort's analysis: where each value is last used, how often, and where it wants to be.

use tinsel_mir::machine::{MachineBlock, Operand};

use crate::values::{Kind, NEVER, NO_REGISTER, Point, Values, end_of};
use crate::walk::Job;

/// A function's calls, and then one that never comes.
#[derive(Debug, Default)]
pub(crate) struct Calls(Vec<Point>);

impl Calls {
    pub(super) fn scan(&mut self, job: &mut Job) {
        let (function, operands, values) = (job.function, &*job.operands, &mut Values(job.values.0));
        self.0.clear();
        let mut at = 0;
        for data in function.blocks.values() {
            let insts = &function.insts[data.insts];
            for inst in insts {
                at += 1;
                let operands = &operands[inst.operands.range()];
                // Defs are taken for uses, which saves a branch that is hard to predict.
                for operand in operands {
                    let value = &mut values[operand.vreg];
                    value.end = at;
                    value.weight += 1.0;
                }
                if inst.clobbers != 0 {
                    self.0.push(at);
                    note_hints(operands, values);
                }
            }
            at += 1;
            if let (true, Some(last)) = (data.edges.is_empty(), insts.last()) {
                note_hints(&operands[last.operands.range()], values);
            }
        }
        self.0.push(NEVER);
        for (block, _) in function.blocks.iter().rev().filter(|(_, data)| !data.params.is_empty()) {
            scan_arguments(job, block);
        }
    }

    #[inline]
    pub(super) fn point(&self, index: usize) -> Point {
        self.0[index]
    }
}

/// Keeps the arguments for the parameters of `block` alive until their edges, and draws each toward its parameter.
#[inline]
fn scan_arguments(job: &mut Job, block: MachineBlock) {
    let (function, values) = (job.function, &mut Values(job.values.0));
    let params = &function.lists[function.blocks[block].params];
    for edge in job.cfg.predecessors(block) {
        let end = end_of(function, edge.block);
        for (&param, &arg) in
            params.iter().zip(&function.lists[function.edges.items[edge.edge as usize].args])
        {
            let web = values[param].web;
            let value = &mut values[arg];
            if value.kind == Kind::Defined {
                (value.end, value.web) = (value.end.max(end), web);
            }
        }
    }
}

#[inline]
fn note_hints(operands: &[Operand], values: &mut Values) {
    for operand in operands.iter().filter(|operand| !operand.is_def()) {
        let value = &mut values[operand.vreg];
        if value.hint == NO_REGISTER {
            value.hint.0 = operand.constraint;
        }
    }
}
