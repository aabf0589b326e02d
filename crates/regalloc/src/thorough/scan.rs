//! The one backward pass over the instructions. It chains each value's uses, bounds its life, gathers hints, and
//! sums up each block for [`outlook`](super::outlook).

use cranelift_entity::EntityRef;
use tinsel_mir::List;
use tinsel_mir::cfg::Cfg;
use tinsel_mir::machine::{MachineBlock, Operand, Role, VReg};
use tinsel_regbank::RegSet;

use super::outlook::Outlook;
use crate::values::{Kind, NEVER, NO_REGISTER, Point, Values};
use crate::walk::Job;

/// An instruction that names particular registers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Demand {
    pub at: Point,
    /// Its fixed uses.
    pub read: RegSet,
    /// Its fixed defs and its clobbers.
    pub written: RegSet,
}

/// A value that a block uses and does not define.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Import {
    pub vreg: VReg,
    /// What the block alone says of it, at its start.
    pub outlook: Outlook,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct BlockFacts {
    pub start: Point,
    pub end: Point,
    /// Its first and last instruction with clobbers: [`NEVER`] and 0 if it has none.
    pub first_call: Point,
    pub last_call: Point,
    pub imports: List<Import>,
    /// The values that it defines and that are live at its end.
    pub exports: List<VReg>,
    /// The chance of a call on the way from its start.
    pub call_chance: f32,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LoopFacts {
    pub start: Point,
    pub end: Point,
    /// How many calls one trip makes.
    pub calls: f32,
    /// The fixed operands of its instructions other than calls.
    pub demanded: RegSet,
}

/// A loop whose end the scan has passed, and not yet its header.
#[derive(Clone, Copy, Debug)]
struct OpenLoop {
    id: usize,
    call_frequency: f32,
}

#[derive(Debug, Default)]
pub(crate) struct Facts {
    pub blocks: Vec<BlockFacts>,
    pub loops: Vec<LoopFacts>,
    /// From the last to the first, after one at [`NEVER`].
    pub demands: Vec<Demand>,
    pub imports: Vec<Import>,
    pub exports: Vec<VReg>,
    /// The constants that loops use, some more than once.
    pub loop_constants: Vec<VReg>,
    /// The sum of the frequencies of the blocks with calls.
    pub call_frequency: f32,
    /// The values that the current block uses, each with its last use there.
    used: Vec<(VReg, Point)>,
    open_loops: Vec<OpenLoop>,
    /// The outermost loops that lie wholly after the current point, from the last to the first.
    passed_loops: Vec<(Point, Point)>,
}

impl Facts {
    pub(crate) fn scan(&mut self, job: &mut Job) {
        let (function, cfg) = (job.function, job.cfg);
        self.blocks.clear();
        self.blocks.resize(function.blocks.len(), BlockFacts::default());
        self.loops.clear();
        self.loops.resize(cfg.loops().len(), LoopFacts::default());
        self.demands.clear();
        self.demands.push(Demand { at: NEVER, read: RegSet::EMPTY, written: RegSet::EMPTY });
        self.imports.clear();
        self.exports.clear();
        self.loop_constants.clear();
        self.passed_loops.clear();
        self.call_frequency = 0.0;

        let mut end = (function.insts.items.len() + function.blocks.len()) as Point;
        for block in cfg.positions().rev() {
            self.open_loops_ending_with(block, end, cfg);
            end = self.scan_block(block, end, job);
        }
        for &constant in &self.loop_constants {
            job.values[constant].end = self.past_loops(job.values[constant].end);
        }
    }

    #[inline]
    fn open_loops_ending_with(&mut self, block: MachineBlock, end: Point, cfg: &Cfg) {
        let before = self.open_loops.len();
        let mut around = cfg.innermost_loop(block);
        while let Some(id) = around.filter(|&id| cfg.loops()[id].end.index() == block.index() + 1) {
            self.loops[id.index()].end = end;
            self.open_loops.push(OpenLoop { id: id.index(), call_frequency: 0.0 });
            around = cfg.loops()[id].parent;
        }
        if self.open_loops.len() > before + 1 {
            self.open_loops[before..].reverse();
        }
    }

    fn close_loop(&mut self, start: Point, header_frequency: f32) {
        let Some(closed) = self.open_loops.pop() else { return };
        let facts = &mut self.loops[closed.id];
        (facts.start, facts.calls) = (start, closed.call_frequency / header_frequency);
        let LoopFacts { end, demanded, .. } = *facts;
        if let Some(outer) = self.open_loops.last_mut() {
            outer.call_frequency += closed.call_frequency;
            self.loops[outer.id].demanded |= demanded;
        }
        while self.passed_loops.pop_if(|inner| inner.1 <= end).is_some() {}
        self.passed_loops.push((start, end));
    }

    /// Moves `last_use` to the end of the outermost loop that holds it and not the current point.
    #[inline]
    fn past_loops(&self, last_use: Point) -> Point {
        let around = self.passed_loops.partition_point(|&(start, _)| start >= last_use);
        self.passed_loops.get(around).map_or(last_use, |&(_, end)| end.max(last_use))
    }

    /// Gives the block's start.
    fn scan_block(&mut self, block: MachineBlock, end: Point, job: &mut Job) -> Point {
        let (function, cfg, values) = (job.function, job.cfg, &mut Values(job.values.0));
        let (all_operands, all_next_uses) = (&*job.operands, &mut job.record.next_uses[..job.operands.len()]);
        let data = &function.blocks[block];
        let frequency = cfg.frequency(block);
        let first_export = self.exports.len();
        let mut facts = BlockFacts { end, first_call: NEVER, ..Default::default() };
        for (edge, &probability) in function.edges[data.edges].iter().zip(cfg.probabilities(block)) {
            facts.call_chance += probability * self.blocks[edge.target.index()].call_chance;
            if !edge.args.is_empty() {
                let pull = frequency * probability;
                let params = &function.lists[function.blocks[edge.target].params];
                scan_arguments(params, &function.lists[edge.args], edge.target <= block, end, pull, values);
            }
        }

        let mut at = end;
        let mut demanded = RegSet::EMPTY;
        for inst in function.insts[data.insts].iter().rev() {
            at -= 1;
            let operands = &all_operands[inst.operands.range()];
            let next_uses = &mut all_next_uses[inst.operands.range()];
            let mut is_constrained = inst.clobbers != 0;
            for (operand, next_use) in operands.iter().zip(next_uses).rev() {
                let value = &mut values[operand.vreg];
                is_constrained |= (operand.constraint != Operand::NONE) & (operand.role != Role::TiedDef);
                *next_use = value.next_use;
                if !operand.is_def() {
                    value.next_use = at;
                    value.end = value.end.max(at);
                    if *next_use > end {
                        self.used.push((operand.vreg, at));
                    }
                    continue;
                }
                (value.def, value.block) = (at, block);
                if value.end >= end {
                    self.exports.push(operand.vreg);
                }
                if (operand.role == Role::TiedDef) & (value.weight > 0.0) {
                    pass_hint(operand.vreg, operands[usize::from(operand.constraint)].vreg, at, values);
                }
            }
            if is_constrained {
                let mut demand = scan_fixed(operands, at, frequency, values);
                if inst.clobbers != 0 {
                    (facts.first_call, facts.last_call) = (at, facts.last_call.max(at));
                    demand.written |= function.clobber_sets[usize::from(inst.clobbers)];
                } else {
                    demanded |= demand.read | demand.written;
                }

                self.demands.push(demand);
            }
        }
        facts.start = at - 1;

        let is_header = cfg.loop_headed_by(block).is_some();
        for &param in &function.lists[data.params] {
            let value = &mut values[param];
            (value.def, value.block) = (facts.start, block);
            if value.end >= end {
                self.exports.push(param);
            }
            if is_header {
                value.web = param;
            }
        }
        facts.exports = List::new(first_export as u32, (self.exports.len() - first_export) as u32);
        if !self.passed_loops.is_empty() {
            for &export in &self.exports[first_export..] {
                values[export].end = self.past_loops(values[export].end);
            }
        }
        facts.imports = self.summarize_uses(&facts, values);

        let call_frequency = if facts.last_call != 0 { frequency } else { 0.0 };
        facts.call_chance = if facts.last_call != 0 { 1.0 } else { facts.call_chance };
        self.call_frequency += call_frequency;
        if let Some(around) = self.open_loops.last_mut() {
            around.call_frequency += call_frequency;
            self.loops[around.id].demanded |= demanded;
        }
        if is_header {
            self.close_loop(facts.start, frequency);
        }
        self.blocks[block.index()] = facts;
        facts.start
    }

    /// Turns `used` into the block's imports and its parameters' outlooks.
    #[inline]
    fn summarize_uses(&mut self, facts: &BlockFacts, values: &mut Values) -> List<Import> {
        let first = self.imports.len();
        let is_in_loop = !self.open_loops.is_empty();
        for &(vreg, last_use) in &self.used {
            let value = &mut values[vreg];
            if value.def.wrapping_sub(facts.start + 1) < facts.end - facts.start {
                continue;
            }
            let outlook = Outlook::of_use(
                value.next_use - facts.start,
                value.next_use <= facts.first_call,
                last_use > facts.first_call,
            );
            if value.def == facts.start {
                value.outlook = outlook;
            } else if value.kind == Kind::Defined {
                self.imports.push(Import { vreg, outlook });
            } else if is_in_loop && value.kind == Kind::Constant && value.hint == NO_REGISTER {
                self.imports.push(Import { vreg, outlook });
                self.loop_constants.push(vreg);
            }
        }
        self.used.clear();
        List::new(first as u32, (self.imports.len() - first) as u32)
    }
}

/// Keeps the arguments of an edge alive until `end`, and draws each toward its parameter.
fn scan_arguments(
    params: &[VReg],
    args: &[VReg],
    is_back_edge: bool,
    end: Point,
    pull: f32,
    values: &mut Values,
) {
    for (&param, &arg) in params.iter().zip(args) {
        let web = if is_back_edge { param } else { values[param].web };
        let is_dead = !is_back_edge && values[param].end == 0;
        let value = &mut values[arg];
        if value.kind == Kind::Defined && !is_dead {
            value.end = value.end.max(end);
            if pull > value.weight {
                (value.web, value.weight) = (web, pull);
            }
        }
    }
}

/// Draws the tied use `source` where `def` wants to be, if this is its last use.
#[inline]
fn pass_hint(def: VReg, source: VReg, at: Point, values: &mut Values) {
    let def_value = values[def];
    let value = &mut values[source];
    if value.end == at && value.kind == Kind::Defined {
        value.web = if def_value.web == def { source } else { def_value.web };
        (value.hint, value.weight) = (def_value.hint, def_value.weight);
    }
}

/// Draws each fixed use to its register.
fn scan_fixed(operands: &[Operand], at: Point, pull: f32, values: &mut Values) -> Demand {
    let mut demand = Demand { at, read: RegSet::EMPTY, written: RegSet::EMPTY };
    for operand in operands {
        let Some(register) = operand.fixed() else { continue };
        if operand.is_def() {
            demand.written.insert(register);
            continue;
        }
        demand.read.insert(register);
        let value = &mut values[operand.vreg];
        if pull >= value.weight {
            (value.web, value.hint, value.weight) = (operand.vreg, register, pull);
        }
    }
    demand
}
