//! The edits that turn the state at the end of a block into the one at the start of its successor.

use cranelift_entity::EntityRef;
use tinsel_mir::cfg::Predecessor;
use tinsel_mir::machine::{MachineBlock, VReg};
use tinsel_mir::{Error, Result};
use tinsel_regbank::{PReg, RegSet};

use super::{Strategy, Walk};
use crate::shuffle::{Origin, Room, family_slot};
use crate::state::{set_if, set_of};
use crate::values::{Kind, NO_REGISTER};

/// What an edge does with the registers at the end of its source.
#[derive(Clone, Copy, Default)]
pub(crate) struct Crossing {
    /// Those that already hold what the target expects.
    kept: RegSet,
    /// Those whose values go on in dirty registers.
    pub carried: RegSet,
    /// Those whose values become parameters that the target expects in the same slots.
    pub stored: RegSet,
}

/// Where edges lead.
#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    params: &'a [VReg],
    /// The index of its state.
    state: usize,
    /// The registers of its values other than parameters.
    others: RegSet,
}

impl<'a, S> Walk<'a, S>
where
    Self: Strategy,
{
    /// The start of `block`, which has the state at index `state`.
    #[inline]
    pub(crate) fn target(&self, block: MachineBlock, state: usize) -> Target<'a> {
        let params = self.params(block);
        let births =
            params.iter().fold(RegSet::EMPTY, |all, &param| all | set_of(self.values[param].birthplace));
        Target { params, state, others: self.states[state].occupied - births }
    }

    /// Makes the edits of `edge`. The registers in `agreed` are known to hold the right values.
    #[inline(always)]
    pub(crate) fn resolve(&mut self, edge: Predecessor, target: Target, agreed: RegSet) -> Result<Crossing> {
        let (source, Target { params, state: target, others }) = (edge.block.index(), target);
        let (from, to) = (&self.states[source], &self.states[target]);
        let mut crossing =
            Crossing { kept: (others & agreed) | to.agreement(from, others - agreed), ..Crossing::default() };
        let missing = others - crossing.kept;
        crossing.carried = crossing.kept & to.dirty;
        for (&param, &arg) in params.iter().zip(self.arguments(edge.edge)) {
            self.pass_argument(arg, param, source, target, &mut crossing)?;
        }
        for register in missing.iter() {
            let vreg = self.states[target].holder(register);
            let held = self.states[source].find(vreg, self.values[vreg].register);
            if let Some(held) = held {
                crossing.carried |= set_if(self.states[target].dirty.contains(register), held);
            }
            if let Some(origin) = self.origin(vreg, held) {
                self.shuffle.fill(origin, register, self.values[vreg].class);
            }
        }
        if !self.shuffle.is_empty() {
            self.finish_edge(edge, crossing.kept);
        }
        Ok(crossing)
    }

    #[inline(always)]
    fn pass_argument(
        &mut self,
        arg: VReg,
        param: VReg,
        source: usize,
        target: usize,
        crossing: &mut Crossing,
    ) -> Result<()> {
        let (from, to) = (&self.values[arg], &self.values[param]);
        if to.end == 0 {
            return Ok(());
        }
        let held = if from.kind == Kind::Defined { self.locate(arg, source) } else { None };
        let (register, class) = (to.birthplace, to.class);
        if register == NO_REGISTER || Self::IS_THOROUGH && !self.states[target].dirty.contains(register) {
            self.pass_in_memory(arg, param, held, crossing)?;
        }
        if held == Some(register) {
            crossing.kept.insert(register);
        } else if register != NO_REGISTER
            && let Some(origin) = self.origin(arg, held)
        {
            self.shuffle.fill(origin, register, class);
        }
        Ok(())
    }

    fn pass_in_memory(
        &mut self,
        arg: VReg,
        param: VReg,
        held: Option<PReg>,
        crossing: &mut Crossing,
    ) -> Result<()> {
        let (from, to) = (self.values[arg], self.values[param]);
        self.need_slot(param);
        if from.family == to.family {
            self.need_slot(arg);
            crossing.stored |= held.map_or(RegSet::EMPTY, RegSet::only);
        } else if from.kind == Kind::Constant && self.registers_of(to.class).is_empty() {
            return Err(Error::internal("a constant of a class without registers is an edge's argument"));
        } else if let Some(origin) = self.origin(arg, held) {
            self.shuffle.store(origin, family_slot(to.family), to.class);
        }
        Ok(())
    }

    /// The register that holds `vreg` in the state at index `state`. The fast effort may reload any value, so it
    /// only tries the likely ones.
    #[inline]
    pub(crate) fn locate(&self, vreg: VReg, state: usize) -> Option<PReg> {
        let (state, value) = (&self.states[state], &self.values[vreg]);
        if Self::IS_THOROUGH {
            return state.find(vreg, value.register);
        }
        [value.register, value.birthplace]
            .into_iter()
            .find(|&guess| guess != NO_REGISTER && state.holds(guess, vreg))
    }

    #[inline]
    fn origin(&mut self, vreg: VReg, held: Option<PReg>) -> Option<Origin> {
        held.map(Origin::Register).or_else(|| self.origin_in_memory(vreg))
    }

    #[inline(never)]
    fn finish_edge(&mut self, edge: Predecessor, kept: RegSet) {
        let from = &self.states[edge.block.index()];
        let at_hand = if from.is_framed { self.written } else { RegSet::EMPTY };
        let spare = self.environment.allocatable - (self.environment.callee_saved - at_hand) - kept;
        let class_in =
            &|register| from.occupied.contains(register).then(|| self.values[from.holder(register)].class);
        let pool = &mut self.allocation.edge_edits;
        let start = pool.items.len();
        self.shuffle.finish(&Room { classes: self.classes, spare, class_in }, |edit| pool.items.push(edit));
        self.allocation.edges[edge.edge as usize] = pool.since(start);
    }
}
