//! The fast effort. A value counts as live until its last use in the order of the blocks, and one that is ever
//! reloaded is stored right after its definition.
//!
//! Giving up a register is then always safe and needs no notes, so what is known of liveness only guides choices.

mod join;
mod scan;
mod sprint;

use cranelift_entity::EntityRef;
use tinsel_mir::Result;
use tinsel_mir::cfg::{Loop, Predecessor};
use tinsel_mir::machine::{MachineBlock, MachineBlockData, MachineEdge, MachineInst, VReg};
use tinsel_regbank::{PReg, RegSet};

use crate::state::{best_of, prefer, set_of, shun};
use crate::thorough::discount;
use crate::values::{Kind, Point, Value, Values};
use crate::walk::{Job, Strategy, Walk};
pub(crate) use scan::Calls;

/// What being a resident adds to a value's urgency, and how many times as dear its first eviction is.
const RESIDENT: f32 = 0.2;
const FIRST_EVICTION: f32 = 4.0;

pub(crate) struct Fast<'a> {
    calls: &'a Calls,
    /// The index in `calls` of the first after the current instruction, and its point.
    next_call: usize,
    next_call_at: Point,
    callee_saved: RegSet,
}

impl Fast<'_> {
    /// The best of the registers in `free` for `vreg`. A loop's back edges need those in `reserved`.
    #[inline(always)]
    fn choose(&self, values: &Values, vreg: VReg, free: RegSet, reserved: RegSet) -> PReg {
        let value = &values[vreg];
        let mut hint = set_of(value.hint);
        if value.web != vreg {
            let root = &values[value.web];
            hint = set_of(root.hint);
            if root.is_resident && !(free & hint).is_empty() {
                return root.hint;
            }
        }
        let liked = if value.end > self.next_call_at { self.callee_saved } else { hint };
        best_of(prefer(shun(free, reserved - hint), liked))
    }
}

pub(crate) fn run(mut job: Job, calls: &mut Calls) -> Result<()> {
    calls.scan(&mut job);
    let strategy = Fast {
        calls,
        next_call: 0,
        next_call_at: calls.point(0),
        callee_saved: job.environment.callee_saved,
    };
    let mut walk = Walk::new(job, strategy);
    for (block, data) in &walk.function.blocks {
        walk.walk_block(block, data)?;
    }
    walk.finish();
    Ok(())
}

impl Walk<'_, Fast<'_>> {
    #[inline]
    fn walk_block(&mut self, block: MachineBlock, data: &MachineBlockData) -> Result<()> {
        self.open_block(block);
        match self.cfg.predecessors(block) {
            [] => {}
            [only] if data.params.is_empty() => {
                // With nothing skipped, hardly any more values have died.
                if only.block.index() + 1 != block.index() {
                    self.take_over(only.block);
                }
            }
            predecessors => self.join(predecessors, &self.function.lists[data.params])?,
        }
        let mut insts = &self.function.insts[data.insts];
        while let [inst, rest @ ..] = self.sprint(insts) {
            self.stride(inst)?;
            insts = rest;
        }
        self.at += 1;
        if data.edges.is_empty() {
            return Ok(());
        }
        self.save_state();
        if self.around.is_some() {
            self.resolve_back_edges(data)?;
        }
        Ok(())
    }

    #[inline(never)]
    fn stride(&mut self, inst: &MachineInst) -> Result<()> {
        self.at += 1;
        if inst.clobbers != 0 {
            self.strategy.next_call += 1;
            self.strategy.next_call_at = self.strategy.calls.point(self.strategy.next_call);
        }
        self.step(inst)
    }

    #[inline]
    fn resolve_back_edges(&mut self, data: &MachineBlockData) -> Result<()> {
        for (edge, &MachineEdge { target, .. }) in data.edges.range().zip(&self.function.edges[data.edges]) {
            if target <= self.block
                && let Some(id) = self.cfg.innermost_loop(target)
            {
                let edge = Predecessor { block: self.block, edge: edge as u32 };
                self.cross_back(edge, target, id)?;
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn cross_back(&mut self, edge: Predecessor, header: MachineBlock, id: Loop) -> Result<()> {
        self.resolve(edge, self.target(header, self.header_state(id)), RegSet::EMPTY).map(drop)
    }
}

impl Strategy for Walk<'_, Fast<'_>> {
    const IS_THOROUGH: bool = false;

    #[inline]
    fn outlives(&self, value: &Value, _: Point) -> bool {
        value.end > self.at
    }

    #[inline]
    fn choose(&self, vreg: VReg, free: RegSet, _: RegSet) -> PReg {
        let free = if self.values[vreg].kind == Kind::Defined {
            free
        } else {
            shun(free, self.strategy.callee_saved)
        };
        self.strategy.choose(&self.values, vreg, free, self.reserved)
    }

    /// This goes by how densely the uses would lie if they were all still to come.
    #[inline]
    fn urgency(&self, value: &Value) -> f32 {
        let density = value.weight * discount(value.end.saturating_sub(self.at)) / 4.0;
        if value.end < self.at {
            0.0
        } else if value.is_resident {
            density + RESIDENT
        } else {
            density
        }
    }

    #[inline]
    fn eviction_cost(&self, register: PReg) -> f32 {
        let value = &self.values[self.now.holder(register)];
        let stores = (value.kind == Kind::Defined) & !value.is_spilled;
        self.urgency(value) * if stores { FIRST_EVICTION } else { 1.0 }
    }

    #[inline]
    fn costly(&self) -> RegSet {
        self.environment.callee_saved - self.written
    }

    #[inline]
    fn rescue(&mut self, displaced: RegSet, barred: RegSet) {
        let mut free = self.environment.allocatable - self.now.occupied - barred;
        for from in displaced.iter() {
            if free.is_empty() {
                break;
            }

            let value = &self.values[self.now.holder(from)];
            let refuges = free & self.registers_of(value.class);
            if !refuges.is_empty() && value.end > self.at && value.kind == Kind::Defined && !value.is_spilled
            {
                let to = best_of(shun(refuges, self.reserved));
                free.remove(to);
                self.relocate(from, to);
            }
        }
        self.now.occupied -= displaced;
    }
}
