//! The fast effort's one backward pass, which chains each value's uses and weighs them.

use tinsel_mir::machine::{MachineBlockData, MachineFunction, Operand};

use crate::values::{Kind, NEVER, NO_REGISTER, Point, Values, end_of};
use crate::walk::Job;

#[derive(Clone, Copy, Debug)]
struct Call {
    at: Point,
    /// The sum of the frequencies of this call and the later ones.
    onward: f64,
}

/// A function's calls, from the last to the first, after one that never comes.
#[derive(Debug, Default)]
pub(crate) struct Calls(Vec<Call>);

impl Calls {
    pub(super) fn scan(&mut self, job: &mut Job) {
        let (function, operands, values) = (job.function, &*job.operands, &mut Values(job.values.0));
        let next_uses = &mut job.record.next_uses[..operands.len()];
        self.0.clear();
        self.0.push(Call { at: NEVER, onward: 0.0 });
        let mut onward = 0.0;
        for (block, data) in function.blocks.iter().rev() {
            let (frequency, mut at) = (job.cfg.frequency(block), end_of(function, block));
            scan_arguments(function, data, at, values);
            let mut passes_values = data.edges.is_empty();
            for inst in function.insts[data.insts].iter().rev() {
                at -= 1;
                let range = inst.operands.range();
                // Defs are taken for uses, which saves a branch that is hard to predict.
                for (operand, next_use) in
                    operands[range.clone()].iter().zip(&mut next_uses[range.clone()]).rev()
                {
                    let value = &mut values[operand.vreg];
                    *next_use = std::mem::replace(&mut value.next_use, at);
                    value.end = value.end.max(at);
                    value.weight += frequency;
                }
                if inst.clobbers != 0 {
                    onward += f64::from(frequency);
                    self.0.push(Call { at, onward });
                }
                if std::mem::take(&mut passes_values) | (inst.clobbers != 0) {
                    note_hints(&operands[range], values);
                }
            }
        }
    }

    pub(super) fn first(&self) -> usize {
        self.0.len() - 1
    }

    #[inline]
    pub(super) fn point(&self, index: usize) -> Point {
        self.0[index].at
    }

    /// The sum of the frequencies of the calls from the one at `index` up to the point `end`.
    pub(super) fn frequency(&self, index: usize, end: Point) -> f32 {
        let beyond = self.0[..=index].partition_point(|call| call.at > end) - 1;
        (self.0[index].onward - self.0[beyond].onward) as f32
    }
}

/// Keeps the arguments of a block's edges alive until its `end`, and draws each toward its parameter.
#[inline]
fn scan_arguments(function: &MachineFunction, block: &MachineBlockData, end: Point, values: &mut Values) {
    for edge in function.edges[block.edges].iter().filter(|edge| !edge.args.is_empty()) {
        let params = &function.lists[function.blocks[edge.target].params];
        for (&param, &arg) in params.iter().zip(&function.lists[edge.args]) {
            let web = values[param].web;
            let value = &mut values[arg];
            if value.kind == Kind::Defined {
                value.end = value.end.max(end);
                value.web = if web == arg { value.web } else { web };
            }
        }
    }
}

#[inline]
fn note_hints(operands: &[Operand], values: &mut Values) {
    for operand in operands.iter().filter(|operand| !operand.is_def()) {
        values[operand.vreg].hint = operand.fixed().unwrap_or(NO_REGISTER);
    }
}
