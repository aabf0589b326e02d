//! Block frequencies from edge probabilities.
//!
//! One pass finds each block's *share*: how often it runs in one trip of its innermost loop. When a loop ends,
//! the share that returns to its header gives its trip count. A second pass multiplies the two.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap};

use super::{Cfg, Loop, Predecessor};
use crate::machine::MachineBlock;

/// The trip count of a loop that seems never to end.
const MAX_TRIPS: f32 = 4096.0;

/// Keeps sums of frequencies finite, and products of two of them clear of slow subnormal numbers.
#[inline]
fn bounded(frequency: f32) -> f32 {
    frequency.clamp(1e-15, 1e15)
}

#[derive(Clone, Copy, Debug, Default)]
struct Flow {
    /// The share that enters the loop in one trip of its parent. Once it has ended, times its trip count.
    scale: f32,
    has_ended: bool,
    /// A loop around it, and how often its header runs in one trip of that one. This skips ended loops.
    outer: PackedOption<Loop>,
    scale_to_outer: f32,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Estimator {
    flows: PrimaryMap<Loop, Flow>,
    /// The loops around the current block, outermost first.
    open: Vec<Loop>,
}

impl Cfg {
    pub(super) fn estimate_frequencies(&mut self) {
        self.estimator.flows.clear();

        for block in self.positions() {
            let headed = self.loop_headed_by(block);
            let entering = self.entering_share(block);
            self.places[block.index()].frequency = if let Some(id) = headed {
                self.estimator.flows.push(Flow { scale: entering, ..Flow::default() });
                self.estimator.open.push(id);
                1.0
            } else {
                entering
            };
            while let Some(id) =
                self.estimator.open.pop_if(|id| self.loops[*id].end.index() == block.index() + 1)
            {
                self.end_loop(id);
            }
        }
        if self.loops.is_empty() {
            return;
        }

        let flows = &mut self.estimator.flows;
        for (id, data) in &self.loops {
            flows[id].scale =
                bounded(flows[id].scale * data.parent.map_or(1.0, |parent| flows[parent].scale));
        }
        for place in &mut self.places {
            if let Some(id) = place.innermost.expand() {
                place.frequency = bounded(place.frequency * flows[id].scale);
            }
        }
    }

    /// The share that reaches `block` by forward edges, in one trip of the innermost open loop.
    #[inline]
    fn entering_share(&mut self, block: MachineBlock) -> f32 {
        let mut sum = if block.index() == 0 { 1.0 } else { 0.0 };
        let start = self.estimator.open.last().map_or(MachineBlock::new(0), |&id| self.loops[id].header);
        for at in self.places[block.index()].predecessors.range() {
            let edge = self.predecessors[at];
            if edge.block >= block {
                break;
            }
            let share = self.edge_share(edge);
            if edge.block >= start {
                sum += share;
            } else {
                // A side entry counts as entering by the header of the outermost loop that it enters.
                let Estimator { flows, open } = &mut self.estimator;
                let entered = open[open.partition_point(|&id| self.loops[id].header <= edge.block)];
                flows[entered].scale += share;
            }
        }
        bounded(sum)
    }

    /// The share of `edge` in one trip of the innermost loop around its source that has not ended.
    #[inline]
    fn edge_share(&mut self, edge: Predecessor) -> f32 {
        let mut share = self.edge_frequency(edge);
        let mut around = self.innermost_loop(edge.block);
        let flows = &mut self.estimator.flows;
        while let Some(id) = around.filter(|&id| flows[id].has_ended) {
            if let Some(outer) = flows[id].outer.expand().map(|outer| flows[outer]).filter(|it| it.has_ended)
            {
                flows[id].scale_to_outer = bounded(flows[id].scale_to_outer * outer.scale_to_outer);
                flows[id].outer = outer.outer;
            }
            share = bounded(share * flows[id].scale_to_outer);
            around = flows[id].outer.expand();
        }
        share
    }

    fn end_loop(&mut self, id: Loop) {
        let header = self.loops[id].header;
        let mut returning = 0.0;
        for at in self.places[header.index()].predecessors.range() {
            let edge = self.predecessors[at];
            if edge.block >= header {
                returning += self.edge_share(edge);
            }
        }
        let scale = bounded(self.estimator.flows[id].scale / (1.0 - returning).max(1.0 / MAX_TRIPS));
        let outer = self.loops[id].parent.into();
        self.estimator.flows[id] = Flow { scale, has_ended: true, outer, scale_to_outer: scale };
    }
}
