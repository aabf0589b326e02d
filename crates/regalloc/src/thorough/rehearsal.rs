//! A trial walk through a loop, which shows which values keep their registers all the way around.
//!
//! The trial gives a register to every value that could use one, and lets them compete with the loop's own
//! values. One that is usually gone by the back edge, or by its first use, is not admitted in the real walk.

use cranelift_entity::EntityRef;
use tinsel_mir::Result;
use tinsel_mir::cfg::{Loop, Predecessor};
use tinsel_mir::machine::{MachineBlock, VReg};
use tinsel_regbank::PReg;

use super::Thorough;
use crate::values::{Kind, Point};
use crate::walk::Walk;

/// A resident of a loop in its rehearsal.
#[derive(Clone, Copy, Debug)]
pub(super) struct Trial {
    pub vreg: VReg,
    pub first_use: Point,
    /// The frequency with which it lost its register before that use.
    pub lost_unused: f32,
    /// The frequency of the back edges that had to reload it.
    pub missing: f32,
}

impl Walk<'_, Thorough<'_>> {
    /// Walks the loop and those inside it, and undoes all but the trials.
    pub(super) fn rehearse(&mut self, id: Loop) -> Result<()> {
        let data = self.cfg.loops()[id];
        let blocks = (data.header.index()..data.end.index()).map(MachineBlock::new);
        let (edits, spilled) = (self.allocation.edits.len(), self.spilled.len());
        let saved = (self.strategy.next_demand, self.written, self.shuffle.written);
        self.strategy.is_rehearsing = true;
        blocks.clone().try_for_each(|block| self.walk_block(block))?;
        self.strategy.is_rehearsing = false;
        self.unpin_residents();
        (self.strategy.next_demand, self.written, self.shuffle.written) = saved;
        self.allocation.edits.truncate(edits);
        self.allocation.block_starts.truncate(data.header.index());
        self.spilled.drain(spilled..).for_each(|vreg| self.values[vreg].is_spilled = false);

        for block in blocks.rev() {
            let mut at = self.strategy.facts.blocks[block.index()].end;
            for inst in self.function.insts[self.function.blocks[block].insts].iter().rev() {
                at -= 1;
                for operand in self.operands[inst.operands.range()].iter().filter(|operand| !operand.is_def())
                {
                    self.values[operand.vreg].next_use = at;
                }
            }
        }
        Ok(())
    }

    /// Puts the values that the registers hold at the header of a loop on trial.
    pub(super) fn open_trials(&mut self, id: Loop) {
        let trials = self.now.occupied.iter().map(|register| {
            let vreg = self.now.holders[register.index()];
            Trial { vreg, first_use: self.values[vreg].next_use, lost_unused: 0.0, missing: 0.0 }
        });
        self.strategy.notes.loop_trials[id.index()] = self.strategy.notes.trials.add(trials);
    }

    /// Notes that the value in `register` is given up.
    pub(super) fn note_loss(&mut self, register: PReg) {
        let (Some(id), vreg) = (self.around, self.now.holder(register)) else { return };
        let trials = &mut self.strategy.notes.trials[self.strategy.notes.loop_trials[id.index()]];
        if let Some(trial) = trials.iter_mut().find(|trial| trial.vreg == vreg)
            && trial.first_use == self.values[vreg].next_use
            && trial.first_use > self.at
        {
            trial.lost_unused += self.strategy.frequency;
        }
    }

    /// Notes which residents the back edge with this number would have to reload.
    pub(super) fn note_back_edge(&mut self, edge: Predecessor, id: Loop) {
        let function = self.function;
        let edge_data = &function.edges.items[edge.edge as usize];
        let params = &function.lists[function.blocks[edge_data.target].params];
        let trials = self.strategy.notes.loop_trials[id.index()].range();
        for at in trials {
            let vreg = self.strategy.notes.trials.items[at].vreg;
            let is_param = self.values[vreg].def == self.strategy.facts.loops[id.index()].start;
            let nth = if is_param { params.iter().position(|&param| param == vreg) } else { None };
            let source = nth.map_or(vreg, |nth| function.lists[edge_data.args][nth]);
            let is_fresh_constant = is_param && self.values[source].kind != Kind::Defined;
            if self.register_of(source).is_none() && !is_fresh_constant {
                self.strategy.notes.trials.items[at].missing += self.weight(edge);
            }
        }
    }

    /// Whether the rehearsal of a loop showed that `vreg`, this urgent at its header, should have a register.
    pub(super) fn has_passed_trial(&self, id: Loop, vreg: VReg, urgency: f32) -> bool {
        let trials = &self.strategy.notes.trials[self.strategy.notes.loop_trials[id.index()]];
        trials.iter().find(|trial| trial.vreg == vreg).is_some_and(|trial| {
            trial.missing <= (3.0 * urgency).min(0.75) * self.strategy.frequency
                && trial.lost_unused <= 0.5 * self.strategy.frequency
        })
    }
}
