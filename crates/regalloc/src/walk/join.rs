//! What the registers hold at the start of a block.
//!
//! A block takes over the state of its most frequent predecessor. Where paths join, a value stays in its register
//! if reloading it on the edges that lack it costs less than reloading it when it is next used.

use cranelift_entity::EntityRef;
use tinsel_mir::Result;
use tinsel_mir::cfg::Predecessor;
use tinsel_mir::machine::{MachineBlock, VReg};
use tinsel_regbank::{PReg, RegSet};

use super::Walk;
use super::choice::set_of;
use crate::outlook::{Lane, Outlook};
use crate::values::{Kind, NO_REGISTER, Value};

/// The forward edges into the current block.
#[derive(Clone, Copy)]
pub(super) struct Entries<'a> {
    pub edges: &'a [Predecessor],
    /// The one that edits are dearest on.
    pub main: Predecessor,
    /// The sum of their [weights](Walk::weight).
    pub weight: f32,
}

impl<'a> Walk<'a> {
    pub(super) fn enter_block(&mut self) -> Result<()> {
        let predecessors = self.cfg.predecessors(self.block);
        let params = &self.function.lists[self.function.blocks[self.block].params];
        self.note_loop();
        match predecessors {
            [] => Ok(()),
            [only] if params.is_empty() => {
                self.take_over(only.block);
                Ok(())
            }
            _ => self.join(predecessors, params),
        }
    }

    #[inline]
    fn note_loop(&mut self) {
        (self.reserved, self.contested) = match self.cfg.innermost_loop(self.block) {
            None => (RegSet::EMPTY, RegSet::EMPTY),
            Some(id) if self.cfg.loops()[id].header == self.block => {
                (RegSet::EMPTY, self.facts.loops[id.index()].demanded)
            }
            Some(id) => {
                let header = self.record.states.get(self.header_state(id));
                (header.occupancy.occupied, self.facts.loops[id.index()].demanded)
            }
        };
    }

    /// Takes the state at the end of `predecessor`, without the values that are dead here.
    #[inline]
    fn take_over(&mut self, predecessor: MachineBlock) {
        if predecessor.index() + 1 != self.block.index() {
            let state = self.record.states.get(predecessor.index());
            self.holders[..state.holders.len()].copy_from_slice(state.holders);
            let occupancy = state.occupancy;
            (self.occupied, self.dirty, self.is_framed) =
                (occupancy.occupied, occupancy.dirty, occupancy.is_framed);
        }
        let mut dead = RegSet::EMPTY;
        for register in self.occupied.iter() {
            let vreg = self.holder(register);
            self.values[vreg].register = register;
            dead |= RegSet(u64::from(!self.is_live(&self.values[vreg])) << register.index());
        }
        self.occupied -= dead;
    }

    /// The outlook of `value` at the start of the block.
    #[inline]
    pub(super) fn outlook_at_start(&self, value: &Value) -> Outlook {
        let block = &self.block_facts;
        let unused = self.outlook_at_end(value).before(block);
        if value.next_use >= block.end {
            return unused;
        }
        let crosses_call = block.first_call < value.end.min(block.end) && value.end < block.end;
        Outlook::of_use(value.next_use - block.start, value.next_use <= block.first_call, crosses_call)
            .then(unused)
    }

    /// What one edit on `edge` costs. An edge that leaves a branch may need a jump as well.
    #[inline]
    pub(super) fn weight(&self, edge: Predecessor) -> f32 {
        self.cfg.edge_frequency(edge) * if self.cfg.edges(edge.block).len() > 1 { 1.5 } else { 1.0 }
    }

    fn join(&mut self, predecessors: &'a [Predecessor], params: &[VReg]) -> Result<()> {
        let headed = self.cfg.loop_headed_by(self.block);
        let edges = &predecessors[..predecessors.partition_point(|edge| edge.block < self.block)];
        let mut entries = Entries { edges, main: edges[0], weight: 0.0 };
        let mut most = 0.0;
        for &edge in edges {
            let weight = self.weight(edge);
            entries.weight += weight;
            if weight >= most {
                (entries.main, most) = (edge, weight);
            }
        }
        self.take_over(entries.main.block);
        if edges.len() > 1 {
            self.reconcile(entries);
        }
        if !params.is_empty() {
            self.place_params(params, entries, headed.is_some());
        }
        if let Some(id) = headed {
            self.choose_residents(id, params);
        }
        for &param in params {
            let birthplace = self.register_of(param).unwrap_or(NO_REGISTER);
            self.values[param].birthplace = birthplace;
        }
        edges.iter().try_for_each(|&edge| self.resolve_forward_edge(edge))
    }

    /// Whether `value` is worth having in `register` if `lacking` of the `entries` would have to load it.
    #[inline]
    fn is_worth_loading(&self, outlook: Outlook, register: PReg, lacking: f32, entries: Entries) -> bool {
        let will_last = outlook.is_used_before_call() | self.environment.callee_saved.contains(register);
        lacking < entries.weight * outlook.urgency() * if will_last { 1.0 } else { 0.125 }
    }

    /// Drops the values that too many of the other edges lack.
    fn reconcile(&mut self, entries: Entries) {
        let mut lacking = [0.0; PReg::LIMIT];
        let mut disputed = RegSet::EMPTY;
        for &edge in entries.edges.iter().filter(|edge| edge.block != entries.main.block) {
            let state = self.record.states.get(edge.block.index());
            self.is_framed |= state.occupancy.is_framed;
            let holds = |register: PReg| state.holders[register.index()] == self.holders[register.index()];
            let shared = self.occupied & state.occupancy.occupied;
            let same =
                shared.iter().fold(0, |same, register| same | u64::from(holds(register)) << register.index());
            self.dirty |= RegSet(same) & state.occupancy.dirty;
            for register in (self.occupied - RegSet(same)).iter() {
                match state.find(self.holders[register.index()], NO_REGISTER) {
                    Some(other) if state.occupancy.dirty.contains(other) => self.dirty.insert(register),
                    Some(_) => {}
                    None => {
                        lacking[register.index()] += self.weight(edge);
                        disputed.insert(register);
                    }
                }
            }
        }
        for register in disputed.iter() {
            let value = &self.values[self.holder(register)];
            let mut lacking = lacking[register.index()];
            if self.dirty.contains(register) {
                // Dropping it would add a store on the main edge.
                lacking *= 0.5;
            }
            // A value without a lane of its own may be dead, and then the other edges have nothing to load.
            let is_surely_live = value.lane != Lane::OVERFLOW || value.next_use < self.block_facts.end;
            if !(is_surely_live
                && self.is_worth_loading(self.outlook_at_start(value), register, lacking, entries))
            {
                self.occupied.remove(register);
            }
        }
    }

    /// The argument for parameter `nth` on `edge`.
    #[inline]
    fn argument(&self, edge: Predecessor, nth: usize) -> VReg {
        self.function.lists[self.function.edges.items[edge.edge as usize].args][nth]
    }

    fn place_params(&mut self, params: &[VReg], entries: Entries, is_header: bool) {
        self.record.joins += 1;
        let mut homeless = std::mem::take(&mut self.record.applicants);
        homeless.clear();
        for (nth, &param) in params.iter().enumerate() {
            let value = self.values[param];
            if value.end == 0 {
                continue;
            }
            let arguments = self.survey_arguments(param, nth, entries);
            let allowed = self.registers_of(value.class);
            let is_dirty = is_header || arguments.storing > 0.0;
            let outlook = self.outlook_at_start(&value);
            // A parameter in memory costs a store on each edge that does not have it there already.
            let net_loading = arguments.loading - arguments.storing;
            let inherited = allowed & set_of(arguments.main_register);
            if let Some(register) = (inherited - self.occupied).first()
                && (is_header
                    || self.is_worth_loading(outlook, register, net_loading, entries)
                    || net_loading <= 0.0)
            {
                self.occupy_as_param(register, param, is_dirty);
            } else if !is_header && !allowed.is_empty() {
                let gain = outlook.urgency() - net_loading / entries.weight;
                homeless.push(super::header::Applicant::new(param, gain, is_dirty, arguments.other_register));
            }
        }
        for applicant in homeless.iter().filter(|applicant| applicant.worth > 0.0) {
            let allowed = self.registers_of(self.values[applicant.vreg].class);
            let free = allowed - self.occupied;
            let register = if (free & set_of(applicant.register)).first().is_some() {
                applicant.register
            } else if !free.is_empty() {
                self.choose(applicant.vreg, free, RegSet::EMPTY)
            } else {
                match self.cheapest(allowed) {
                    Some((victim, cost)) if cost < applicant.worth => victim,
                    _ => continue,
                }
            };
            self.occupy_as_param(register, applicant.vreg, applicant.is_dirty);
        }
        self.record.applicants = homeless;
    }

    fn occupy_as_param(&mut self, register: PReg, param: VReg, is_dirty: bool) {
        self.define(register, param);
        self.occupy(register, param, is_dirty);
    }

    /// Chooses the family of `param`, and sums up where its arguments are.
    fn survey_arguments(&mut self, param: VReg, nth: usize, entries: Entries) -> Arguments {
        let class = self.values[param].class;
        let mut best = (0.0, param);
        for &edge in entries.edges {
            let value = &self.values[self.argument(edge, nth)];
            let may_share = value.kind == Kind::Defined
                && value.class == class
                && !self.is_live_on_entry(value)
                && self.record.claims[value.family.index()] != self.record.joins;
            let merit =
                self.weight(edge) * if value.is_read || value.birthplace == NO_REGISTER { 1e6 } else { 1.0 };
            if may_share && merit > best.0 && !self.function.returns_twice {
                best = (merit, value.family);
            }
        }
        let family = best.1;
        self.values[param].family = family;
        self.record.claims[family.index()] = self.record.joins;

        let mut arguments =
            Arguments { loading: 0.0, storing: 0.0, main_register: NO_REGISTER, other_register: NO_REGISTER };
        for &edge in entries.edges {
            let arg = self.argument(edge, nth);
            let value = &self.values[arg];
            let state = self.record.states.get(edge.block.index());
            let held = if value.kind == Kind::Defined { state.find(arg, value.register) } else { None };
            let is_kin = value.family == family;
            match held {
                Some(register) if edge == entries.main => arguments.main_register = register,
                Some(register) if !self.occupied.contains(register) => arguments.other_register = register,
                None if is_kin => arguments.loading += self.weight(edge),
                _ => {}
            }
            if !is_kin || held.is_some_and(|register| state.occupancy.dirty.contains(register)) {
                arguments.storing += self.weight(edge);
            }
        }
        arguments
    }

    /// Whether `value`, which is live at the end of a predecessor, is live at the start of this block.
    #[inline]
    pub(super) fn is_live_on_entry(&self, value: &Value) -> bool {
        self.is_live(value)
    }
}

/// Where a parameter's arguments are.
struct Arguments {
    /// The weight of the edges that would have to load it only if it is in a register.
    loading: f32,
    /// The weight of the edges that would have to store it only if it is in memory.
    storing: f32,
    main_register: PReg,
    other_register: PReg,
}
