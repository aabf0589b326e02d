//! The fast effort. A value counts as live until its last use in the order of the blocks, and one that is ever
//! reloaded is stored right after its definition.
//!
//! Giving up a register is then always safe and needs no notes, so what is known of liveness only guides choices.

mod join;
mod scan;

use cranelift_entity::EntityRef;
use tinsel_mir::Result;
use tinsel_mir::cfg::Predecessor;
use tinsel_mir::machine::{MachineBlock, VReg};
use tinsel_regbank::{PReg, RegSet};

use crate::state::{best_of, prefer, set_of, shun};
use crate::thorough::discount;
use crate::values::{Kind, Point, Value};
use crate::walk::{Job, Strategy, Walk};
pub(crate) use scan::Calls;

pub(crate) struct Fast<'a> {
    calls: &'a Calls,
    /// The index in `calls` of the first after the current instruction, and its point.
    next_call: usize,
    next_call_at: Point,
}

pub(crate) fn run(mut job: Job, calls: &mut Calls) -> Result<()> {
    calls.scan(&mut job);
    let next_call = calls.first();
    let mut walk = Walk::new(job, Fast { calls, next_call, next_call_at: calls.point(next_call) });
    for block in walk.cfg.positions() {
        walk.walk_block(block)?;
    }
    walk.finish();
    Ok(())
}

impl Walk<'_, Fast<'_>> {
    #[inline]
    fn walk_block(&mut self, block: MachineBlock) -> Result<()> {
        let insts = self.open_block(block);
        let params = self.params(block);
        match self.cfg.predecessors(block) {
            [] => {}
            // With nothing skipped, no more values have died.
            [only]
                if params.is_empty() && only.block.index() + 1 == block.index() && self.around.is_none() => {}
            [only] if params.is_empty() => self.take_over(only.block),
            predecessors => self.join(predecessors, params)?,
        }
        for inst in insts {
            self.at += 1;
            if inst.clobbers != 0 {
                self.strategy.next_call -= 1;
                self.strategy.next_call_at = self.strategy.calls.point(self.strategy.next_call);
            }
            self.step(inst)?;
        }
        self.at += 1;
        self.save_state();
        if self.around.is_some() {
            self.resolve_back_edges()?;
        }
        Ok(())
    }

    #[inline]
    fn resolve_back_edges(&mut self) -> Result<()> {
        for (edge, &target) in self.cfg.edges(self.block).zip(self.cfg.successors(self.block)) {
            if target <= self.block
                && let Some(id) = self.cfg.innermost_loop(target)
            {
                let edge = Predecessor { block: self.block, edge: edge as u32 };
                self.cross(edge, self.params(target), self.header_state(id))?;
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn cross(&mut self, edge: Predecessor, params: &[VReg], target: usize) -> Result<()> {
        self.resolve(edge, params, target).map(drop)
    }
}

impl Strategy for Walk<'_, Fast<'_>> {
    const TRACKS_DIRT: bool = false;

    #[inline]
    fn outlives(&self, value: &Value, _: Point) -> bool {
        value.end > self.at
    }

    #[inline]
    fn choose(&self, vreg: VReg, free: RegSet, _: RegSet) -> PReg {
        let value = &self.values[vreg];
        let root = &self.values[value.web];
        let crosses_call =
            (value.end > self.strategy.next_call_at) & (value.kind == Kind::Defined) & !root.is_resident;
        let good = prefer(free, RegSet(self.environment.callee_saved.0 * u64::from(crosses_call)));
        best_of(prefer(shun(good, self.reserved - set_of(root.hint)), set_of(root.hint)))
    }

    #[inline]
    fn urgency(&self, value: &Value) -> f32 {
        if value.next_use < self.block_end {
            return discount(value.next_use.saturating_sub(self.at));
        }
        let uses = (value.weight / self.frequency).min(4.0) + if value.is_resident { 4.0 } else { 0.0 };
        uses * 0.1 * discount(self.block_end - self.at)
    }

    #[inline]
    fn eviction_cost(&self, register: PReg) -> f32 {
        let value = &self.values[self.now.holder(register)];
        let stores = (value.kind == Kind::Defined) & !value.is_spilled;
        self.urgency(value) * if stores { 2.0 } else { 1.0 }
    }

    #[inline]
    fn note_eviction(&mut self, _: PReg) {}

    #[inline]
    fn note_def(&mut self, _: VReg, _: std::ops::Range<usize>) {}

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
            if !refuges.is_empty() && value.kind == Kind::Defined && !value.is_spilled {
                let to = best_of(shun(refuges, self.reserved));
                free.remove(to);
                self.relocate(from, to);
            }
        }
        self.now.occupied -= displaced;
    }
}
