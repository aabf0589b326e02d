//! Liveness, and what lies ahead of each live value.
//!
//! A table has a row for the end of each block and a *lane* for each value that outlives its block. Values whose
//! lives do not overlap share a lane, so rows stay short, and one step of the data flow is a few vector
//! instructions. When the lanes run out, a value counts as live from its definition to its last use.

use cranelift_entity::EntityRef;
use tinsel_mir::cfg::{Cfg, Loop};
use tinsel_mir::machine::{MachineBlock, MachineFunction, VReg};

use super::scan::{BlockFacts, Facts};
use crate::values::{Kind, NEVER, Point, Values};

/// The future of a value from some point: three flags, and above them its [`urgency`](Self::urgency).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Outlook(u16);

const LIVE: u16 = 1;
const CROSSES_CALL: u16 = 2;
const USED_BEFORE_CALL: u16 = 4;
const FLAGS: u16 = 7;
/// An urgency of 1. The top bit is headroom for sums.
const CERTAIN: u16 = 0x7ff8;

/// The number of instructions after which a use matters half as much.
const HALF_LIFE: f32 = 32.0;

/// How much a use matters that is `distance` instructions ahead.
#[inline]
pub(crate) fn discount(distance: Point) -> f32 {
    HALF_LIFE / (HALF_LIFE + distance as i32 as f32)
}

/// A number from 0 to 1, in units of 2^-16.
#[derive(Clone, Copy, Debug)]
struct Fraction(u16);

impl Fraction {
    #[inline]
    fn new(number: f32) -> Fraction {
        Fraction((number * 65535.0) as u16)
    }

    /// [`discount`], without a division.
    #[inline]
    fn discount(distance: Point) -> Fraction {
        static TABLE: [u16; 256] = {
            let (mut table, mut distance) = ([0; 256], 0);
            while distance < table.len() {
                table[distance] = (65535.0 * HALF_LIFE / (HALF_LIFE + distance as f32)) as u16;
                distance += 1;
            }
            table
        };
        Fraction(TABLE[distance.min(255) as usize])
    }

    /// This much of the urgency in `bits`, without its flags.
    #[inline]
    fn of(self, bits: u16) -> u16 {
        ((u32::from(bits) * u32::from(self.0)) >> 16) as u16 & !FLAGS
    }
}

impl Outlook {
    pub(crate) const DEAD: Outlook = Outlook(0);
    /// For a value that has no lane.
    const UNKNOWN: Outlook = Outlook((CERTAIN / 8) & !FLAGS | LIVE | USED_BEFORE_CALL);

    /// The outlook of a value whose next use is certain.
    #[inline]
    pub(crate) fn of_use(distance: Point, is_before_call: bool, crosses_call: bool) -> Outlook {
        let flags = (u16::from(is_before_call) * USED_BEFORE_CALL) | (u16::from(crosses_call) * CROSSES_CALL);
        Outlook(Fraction::discount(distance).of(CERTAIN) | flags | LIVE)
    }

    #[inline]
    pub(crate) fn is_live(self) -> bool {
        self.0 & LIVE != 0
    }

    /// Whether it is live after a call on a likely path.
    #[inline]
    pub(crate) fn crosses_call(self) -> bool {
        self.0 & CROSSES_CALL != 0
    }

    /// Whether a likely path uses it before making any call.
    #[inline]
    pub(crate) fn is_used_before_call(self) -> bool {
        self.0 & USED_BEFORE_CALL != 0
    }

    /// The chance of a further use, less the [`discount`] for its distance.
    #[inline]
    pub(crate) fn urgency(self) -> f32 {
        f32::from(self.0 & !FLAGS) * (1.0 / f32::from(CERTAIN))
    }

    /// The outlook at the start of a block that does not use the value, given the one at its end.
    #[inline]
    pub(crate) fn before(self, block: &BlockFacts) -> Outlook {
        Passage::new(block).apply(self)
    }

    /// The outlook of a value that a block uses, given the one that it would have otherwise.
    #[inline]
    pub(crate) fn then(self, unused: Outlook) -> Outlook {
        if self.is_live() { Outlook(self.0 | unused.0 & CROSSES_CALL) } else { unused }
    }
}

/// What passing backwards through a block does to an outlook.
#[derive(Clone, Copy)]
struct Passage {
    discount: Fraction,
    kept: u16,
    /// [`CROSSES_CALL`] if the block makes one.
    gained: u16,
}

impl Passage {
    #[inline]
    fn new(block: &BlockFacts) -> Passage {
        let calls = u16::from(block.last_call != 0);
        let discount = Fraction::discount(block.end - block.start);
        Passage { discount, kept: FLAGS ^ (calls * USED_BEFORE_CALL), gained: calls * CROSSES_CALL }
    }

    #[inline]
    fn apply(self, Outlook(bits): Outlook) -> Outlook {
        Outlook(self.discount.of(bits) | bits & self.kept | (bits << 1) & self.gained)
    }
}

/// What an edge passes on from its target to its source.
#[derive(Clone, Copy)]
struct Share {
    probability: Fraction,
    flags: u16,
}

impl Share {
    /// An edge is likely if it is taken at least this fraction of an even share of the time.
    const LIKELY: f32 = 0.4;

    #[inline]
    fn new(probabilities: &[f32], nth: usize) -> Share {
        let is_likely = probabilities[nth] * probabilities.len() as i32 as f32 >= Share::LIKELY;
        Share { probability: Fraction::new(probabilities[nth]), flags: if is_likely { FLAGS } else { LIVE } }
    }

    #[inline]
    fn add(self, sum: Outlook, Outlook(bits): Outlook) -> Outlook {
        Outlook(sum.0.wrapping_add(self.probability.of(bits)) | bits & self.flags)
    }

    /// The more urgent of two outlooks, with the flags of both.
    #[inline]
    fn max(self, known: Outlook, Outlook(bits): Outlook) -> Outlook {
        let raise = self.probability.of(bits).saturating_sub(known.0 & !FLAGS);
        Outlook(known.0.wrapping_add(raise) | bits & self.flags)
    }
}

/// A column of the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Lane(u16);

impl Lane {
    /// For the values that never outlive a block.
    pub(crate) const DEAD: Lane = Lane(0);
    /// For the values that found no lane.
    pub(crate) const OVERFLOW: Lane = Lane(1);
    /// The outlook of a value that only back edges use.
    const BACK_EDGE: Lane = Lane(2);
    const RESERVED: usize = 3;

    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0.into()
    }
}

/// Rows grow by this many lanes.
const CHUNK: usize = 16;

/// Combines `from` into `to`, in steps that compile to vector instructions.
#[inline(always)]
fn combine(to: &mut [Outlook], from: &[Outlook], each: impl Fn(Outlook, Outlook) -> Outlook) {
    for (to, from) in to.as_chunks_mut::<CHUNK>().0.iter_mut().zip(from.as_chunks::<CHUNK>().0) {
        *to = std::array::from_fn(|lane| each(to[lane], from[lane]));
    }
}

#[derive(Debug, Default)]
pub(crate) struct Table {
    width: usize,
    /// A row for the end of each block.
    rows: Vec<Outlook>,
    /// A row for the start of each loop's header, without its parameters.
    invariants: Vec<Outlook>,
    /// The row for the start of the current block.
    entry: Vec<Outlook>,
    /// The constants that have lanes. They have them from the function's start.
    pub constants: Vec<VReg>,
    /// Whether every value found a lane.
    pub is_exact: bool,
    lane_ends: Vec<Point>,
    free_lanes: Vec<Lane>,
}

impl Table {
    /// The table of a huge function stays within this many cells, or the least width.
    const MAX_CELLS: usize = 1 << 21;

    const MAX_LANES: usize = 512;

    /// Gives the values their lanes, and fills the table.
    pub(crate) fn compute(
        &mut self,
        function: &MachineFunction,
        cfg: &Cfg,
        facts: &Facts,
        values: &mut Values,
    ) {
        let affordable = (Table::MAX_CELLS / facts.blocks.len()).next_multiple_of(4 * CHUNK);
        self.assign_lanes(facts, values, Table::MAX_LANES.min(affordable.max(4 * CHUNK)));
        self.width = self.lane_ends.len();
        for (rows, count) in [
            (&mut self.rows, facts.blocks.len()),
            (&mut self.invariants, facts.loops.len()),
            (&mut self.entry, 1),
        ] {
            rows.clear();
            rows.resize(count * self.width, Outlook::DEAD);
        }
        for block in cfg.positions().rev() {
            self.add_arguments(block, function, cfg, values);
            self.flow_through(block, function, facts, values);
            self.flow_to_predecessors(block, cfg, facts);
        }
        self.flow_around_loops(cfg);
    }

    fn assign_lanes(&mut self, facts: &Facts, values: &mut Values, limit: usize) {
        self.lane_ends.clear();
        self.lane_ends.resize(Lane::RESERVED, NEVER);
        self.free_lanes.clear();
        self.is_exact = true;
        self.add_lanes();
        self.constants.clear();
        for &constant in &facts.loop_constants {
            if values[constant].lane == Lane::DEAD && self.constants.len() < limit / 4 {
                if self.free_lanes.is_empty() {
                    self.add_lanes();
                }
                values[constant].lane = self.take_lane(values[constant].end);
                self.constants.push(constant);
            }
        }
        for block in &facts.blocks {
            let mut has_swept = false;
            for &vreg in &facts.exports[block.exports.range()] {
                if self.free_lanes.is_empty() {
                    if !std::mem::replace(&mut has_swept, true) {
                        let ended =
                            (0..self.lane_ends.len()).filter(|&lane| self.lane_ends[lane] < block.end);
                        self.free_lanes.extend(ended.map(|lane| Lane(lane as u16)));
                    }
                    // Growing early keeps the sweeps rare.
                    if self.free_lanes.len() <= self.lane_ends.len() / 8 && self.lane_ends.len() < limit {
                        self.add_lanes();
                    }
                }
                values[vreg].lane = self.take_lane(values[vreg].end);
            }
        }
    }

    fn add_lanes(&mut self) {
        let added = self.lane_ends.len()..(self.lane_ends.len() + 1).next_multiple_of(CHUNK);
        self.lane_ends.resize(added.end, 0);
        self.free_lanes.extend(added.map(|lane| Lane(lane as u16)));
    }

    #[inline]
    fn take_lane(&mut self, end: Point) -> Lane {
        let Some(lane) = self.free_lanes.pop() else {
            self.is_exact = false;
            return Lane::OVERFLOW;
        };
        self.lane_ends[lane.index()] = end;
        lane
    }

    /// An argument is as urgent as its parameter, which may well stay in memory.
    #[inline]
    fn add_arguments(&mut self, block: MachineBlock, function: &MachineFunction, cfg: &Cfg, values: &Values) {
        let row = &mut self.rows[block.index() * self.width..][..self.width];
        for (nth, edge) in function.edges[function.blocks[block].edges].iter().enumerate() {
            let is_back_edge = edge.target <= block;
            if edge.args.is_empty() && !is_back_edge {
                continue;
            }
            let share = Share::new(cfg.probabilities(block), nth);
            if is_back_edge {
                let cell = &mut row[Lane::BACK_EDGE.index()];
                *cell = share.add(*cell, Outlook::of_use(0, true, false));
            }
            let params = &function.lists[function.blocks[edge.target].params];
            for (&param, &arg) in params.iter().zip(&function.lists[edge.args]) {
                let mut outlook = values[param].outlook;
                if is_back_edge && !outlook.is_live() {
                    outlook = Outlook(LIVE);
                }
                if values[arg].kind == Kind::Defined {
                    let cell = &mut row[values[arg].lane.index()];
                    *cell = share.add(*cell, outlook);
                }
            }
        }
        row[Lane::DEAD.index()] = Outlook::DEAD;
        row[Lane::OVERFLOW.index()] = Outlook::UNKNOWN;
    }

    /// Finds the row for the start of `block`, and the outlooks of its parameters.
    #[inline]
    fn flow_through(
        &mut self,
        block: MachineBlock,
        function: &MachineFunction,
        facts: &Facts,
        values: &mut Values,
    ) {
        let block_facts = &facts.blocks[block.index()];
        let passage = Passage::new(block_facts);
        let entry = &mut self.entry[..];
        combine(entry, &self.rows[block.index() * self.width..], |_, at_end| passage.apply(at_end));
        for &param in &function.lists[function.blocks[block].params] {
            let value = &mut values[param];
            value.outlook = value.outlook.then(entry[value.lane.index()]);
        }
        for &export in &facts.exports[block_facts.exports.range()] {
            entry[values[export].lane.index()] = Outlook::DEAD;
        }
        for import in &facts.imports[block_facts.imports.range()] {
            let cell = &mut entry[values[import.vreg].lane.index()];
            *cell = import.outlook.then(*cell);
        }
    }

    #[inline]
    fn flow_to_predecessors(&mut self, block: MachineBlock, cfg: &Cfg, facts: &Facts) {
        if let Some(id) = cfg.loop_headed_by(block) {
            self.note_invariants(id, cfg, facts);
        }
        for edge in cfg.predecessors(block).iter().take_while(|edge| edge.block < block) {
            let share =
                Share::new(cfg.probabilities(edge.block), edge.edge as usize - cfg.edges(edge.block).start);
            let row = &mut self.rows[edge.block.index() * self.width..];
            combine(row, &self.entry, |sum, ahead| share.add(sum, ahead));
        }
    }

    /// Keeps the row for the start of a loop: what is live there is live all through it.
    fn note_invariants(&mut self, id: Loop, cfg: &Cfg, facts: &Facts) {
        const FREQUENT_CALLS: f32 = 0.2;
        let gained = if facts.loops[id.index()].calls >= FREQUENT_CALLS { CROSSES_CALL } else { 0 };
        let invariants = &mut self.invariants[id.index() * self.width..][..self.width];
        combine(invariants, &self.entry, |_, Outlook(bits)| Outlook(bits | (bits << 1) & gained));
        invariants[..Lane::RESERVED].fill(Outlook::DEAD);
        self.entry[Lane::RESERVED..].copy_from_slice(&invariants[Lane::RESERVED..]);

        let side_entries = &cfg.side_entries()[cfg.side_entries().partition_point(|entry| entry.0 < id)..];
        for (_, source) in side_entries.iter().take_while(|entry| entry.0 == id) {
            let row = &mut self.rows[source.index() * self.width..];
            combine(row, invariants, |known, ahead| Outlook(known.0 | ahead.0 & LIVE));
        }
    }

    /// Adds what lies beyond the back edges.
    fn flow_around_loops(&mut self, cfg: &Cfg) {
        let width = self.width;
        for (id, data) in cfg.loops() {
            if let Some(parent) = data.parent {
                let (outer, inner) = self.invariants.split_at_mut(id.index() * width);
                let share = Share { probability: Fraction::new(1.0 / 32.0), flags: LIVE };
                combine(inner, &outer[parent.index() * width..][..width], |known, ahead| {
                    share.max(known, ahead)
                });
            }
        }
        let Some(first) = cfg.loops().values().next() else { return };
        for block in cfg.positions().skip(first.header.index()) {
            let Some(id) = cfg.innermost_loop(block) else { continue };
            let row = &mut self.rows[block.index() * width..][..width];
            let Outlook(back) = row[Lane::BACK_EDGE.index()];
            let flags = LIVE | CROSSES_CALL | back & USED_BEFORE_CALL;
            let share = Share { probability: Fraction(back.saturating_mul(2)), flags };
            combine(row, &self.invariants[id.index() * width..], |known, ahead| share.max(known, ahead));
        }
    }

    /// The outlook of each lane at the end of `block`.
    #[inline]
    pub(crate) fn at_end(&self, block: MachineBlock) -> &[Outlook] {
        &self.rows[block.index() * self.width..][..self.width]
    }

    /// The outlook of each lane at the header of a loop, but for the parameters.
    #[inline]
    pub(crate) fn invariants(&self, id: Loop) -> &[Outlook] {
        &self.invariants[id.index() * self.width..][..self.width]
    }

    #[inline]
    pub(crate) fn width(&self) -> usize {
        self.width
    }
}
