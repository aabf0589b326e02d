//! The thorough effort: exact liveness, the urgency of each value, rehearsed loops and sunk stores.

mod choice;
mod family;
mod header;
mod join;
mod outlook;
mod params;
mod rehearsal;
mod scan;
mod sink;

use cranelift_entity::EntityRef;
use tinsel_mir::cfg::Predecessor;
use tinsel_mir::machine::{MachineBlock, VReg};
use tinsel_mir::{List, Pool, Result};

use crate::spill::Store;
use crate::values::{NEVER, Point};
use crate::walk::{Job, Walk};
use outlook::Table;
pub(crate) use outlook::{Lane, Outlook, discount};
use scan::{BlockFacts, Facts};

/// With fewer lanes than this, too few parameters are in memory for clans to matter.
const MIN_CLAN_WIDTH: usize = 48;

/// The memory of the thorough effort.
#[derive(Debug, Default)]
pub(crate) struct Analyses {
    facts: Facts,
    table: Table,
    notes: Notes,
    sinker: sink::Sinker,
}

/// What the walk writes down.
#[derive(Debug, Default)]
struct Notes {
    /// Each place where a dirty register was given up.
    evictions: Vec<sink::Eviction>,
    /// The value that has each lane at the current point.
    lane_owners: Vec<VReg>,
    clans: family::Clans,
    trials: Pool<rehearsal::Trial>,
    /// By loop. Empty for one that has not been rehearsed.
    loop_trials: Vec<List<rehearsal::Trial>>,
}

pub(crate) struct Thorough<'a> {
    facts: &'a Facts,
    table: &'a Table,
    notes: &'a mut Notes,
    is_rehearsing: bool,
    block: BlockFacts,
    frequency: f32,
    /// The outlook of each lane at the block's end.
    outlooks: &'a [Outlook],
    /// The index in `facts.demands` of the first after the current instruction.
    next_demand: usize,
}

/// Leaves the stores that the walk needs in `stores`.
pub(crate) fn run(mut job: Job, analyses: &mut Analyses, stores: &mut Vec<Store>) -> Result<()> {
    let Analyses { facts, table, notes, sinker } = analyses;
    if job.record.next_uses.len() < job.operands.len() {
        job.record.next_uses = vec![0; job.operands.len().next_power_of_two()];
    }
    facts.scan(&mut job);
    table.compute(job.function, job.cfg, facts, &mut job.values);
    notes.evictions.clear();
    notes.lane_owners.clear();
    notes.lane_owners.resize(table.width(), VReg::PLACEHOLDER);
    for &constant in &table.constants {
        notes.lane_owners[job.values[constant].lane.index()] = constant;
    }
    notes.clans.clear();
    if table.is_exact && table.width() >= MIN_CLAN_WIDTH && !job.function.returns_twice {
        notes.clans.compute(job.function, &job.values);
    }
    notes.trials.clear();
    notes.loop_trials.clear();
    notes.loop_trials.resize(job.cfg.loops().len(), List::EMPTY);

    let (block, next_demand) = (BlockFacts::default(), facts.demands.len() - 1);
    let mut walk = Walk::new(
        job,
        Thorough {
            facts,
            table,
            notes,
            is_rehearsing: false,
            block,
            frequency: 1.0,
            outlooks: &[],
            next_demand,
        },
    );
    for block in walk.cfg.positions() {
        if let Some(id) = walk.cfg.loop_headed_by(block).filter(|&id| walk.cfg.loops()[id].depth == 1) {
            walk.rehearse(id)?;
        }
        walk.walk_block(block)?;
    }
    walk.finish();
    sinker.run(&mut walk, stores);
    Ok(())
}

impl Walk<'_, Thorough<'_>> {
    fn walk_block(&mut self, block: MachineBlock) -> Result<()> {
        self.open_block(block);
        let facts = self.strategy.facts;
        self.strategy.block = facts.blocks[block.index()];
        (self.at, self.strategy.frequency) = (self.strategy.block.start, self.cfg.frequency(block));
        self.strategy.outlooks = self.strategy.table.at_end(block);
        self.open_families();
        self.strategy.notes.clans.is_surveyed = false;
        let params = self.params(block);
        match self.cfg.predecessors(block) {
            [] => {}
            [only] if params.is_empty() => self.take_over(only.block),
            predecessors => self.join(predecessors, params)?,
        }
        let data = &self.function.blocks[block];
        let parting = if data.edges.len() > 1 { self.parting_point() } else { NEVER };
        for inst in &self.function.insts[data.insts] {
            self.at += 1;
            if self.at == parting {
                self.promote();
            }
            self.strategy.next_demand -= usize::from(facts.demands[self.strategy.next_demand].at == self.at);
            self.step(inst)?;
        }
        self.at += 1;
        self.leave_block()
    }

    /// The point before which to [`promote`](Self::promote) values in a block that branches: that of the comparison,
    /// which is best kept next to its branch, unless the block starts there and may be receiving values.
    #[inline]
    fn parting_point(&self) -> Point {
        let is_receiving = self.strategy.facts.demands[self.strategy.next_demand].at == self.at + 1;
        (self.strategy.block.end - 2).max(self.at + 1 + Point::from(is_receiving))
    }

    #[inline]
    fn leave_block(&mut self) -> Result<()> {
        self.save_state();
        let facts = self.strategy.facts;
        if facts.loops.is_empty() && self.strategy.notes.clans.is_empty() {
            return Ok(());
        }
        for &export in &facts.exports[self.strategy.block.exports.range()] {
            self.strategy.notes.lane_owners[self.values[export].lane.index()] = export;
        }
        for (edge, &target) in self.cfg.edges(self.block).zip(self.cfg.successors(self.block)) {
            if target <= self.block
                && let Some(id) = self.cfg.innermost_loop(target)
            {
                let edge = Predecessor { block: self.block, edge: edge as u32 };
                if self.strategy.is_rehearsing {
                    self.note_back_edge(edge, id);
                } else {
                    self.cross(edge, target, self.target(target, self.header_state(id)))?;
                }
            }
        }
        Ok(())
    }
}
