//! What the registers hold at the start of a block.
//!
//! A block takes over the state of its most frequent predecessor. Where paths join, a value stays in its register
//! if reloading it on the edges that lack it costs less than reloading it when it is next used.

use cranelift_entity::EntityRef;
use tinsel_mir::Result;
use tinsel_mir::cfg::Predecessor;
use tinsel_mir::machine::{MachineBlock, VReg};
use tinsel_regbank::{PReg, RegSet};

use super::sink::Eviction;
use super::{Lane, Outlook, Thorough};
use crate::spill::{Site, Store};
use crate::state::set_of;
use crate::values::{Kind, NO_REGISTER, Value, start_of};
use crate::walk::{Applicant, Strategy, Walk};

/// The forward edges into the current block.
#[derive(Clone, Copy)]
pub(super) struct Entries<'a> {
    pub edges: &'a [Predecessor],
    /// The one that edits are dearest on.
    pub main: Predecessor,
    /// The sum of their [weights](Walk::weight).
    pub weight: f32,
}

impl<'a> Walk<'a, Thorough<'_>> {
    /// The outlook of `value` at the start of the block.
    #[inline]
    pub(super) fn outlook_at_start(&self, value: &Value) -> Outlook {
        let block = &self.strategy.block;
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

    pub(super) fn join(&mut self, predecessors: &'a [Predecessor], params: &[VReg]) -> Result<()> {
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
        if self.strategy.is_rehearsing {
            return Ok(());
        }
        self.save_state();
        edges.iter().try_for_each(|&edge| self.cross(edge, self.block, self.block.index()))
    }

    /// Makes the edits of `edge`, whose `target` starts with the state at index `state`.
    pub(super) fn cross(&mut self, edge: Predecessor, target: MachineBlock, state: usize) -> Result<()> {
        let crossing = self.resolve(edge, self.params(target), state)?;
        let from = &self.states[edge.block.index()];
        let (is_back_edge, start) = (target <= edge.block, start_of(self.function, target));
        for register in (from.occupied & from.dirty & (crossing.stored | RegSet(!crossing.carried.0))).iter()
        {
            let vreg = from.holder(register);
            let value = &self.values[vreg];
            let is_live = if is_back_edge { value.def < start } else { self.is_live(value) };
            if is_live || crossing.stored.contains(register) {
                let store = Store { vreg, block: edge.block, site: Site::Edge(edge.edge), from: register };
                let cost = self.weight(edge);
                self.strategy.notes.evictions.push(Eviction { store, cost });
            }
        }
        Ok(())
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
            let state = &self.states[edge.block.index()];
            self.now.is_framed |= state.is_framed;
            let same = self.now.agreement(state);
            self.now.dirty |= same & state.dirty;
            for register in (self.now.occupied - same).iter() {
                match state.find(self.now.holders[register.index()], NO_REGISTER) {
                    Some(other) if state.dirty.contains(other) => self.now.dirty.insert(register),
                    Some(_) => {}
                    None => {
                        lacking[register.index()] += self.weight(edge);
                        disputed.insert(register);
                    }
                }
            }
        }
        for register in disputed.iter() {
            let value = &self.values[self.now.holder(register)];
            let mut lacking = lacking[register.index()];
            if self.now.dirty.contains(register) {
                // Dropping it would add a store on the main edge.
                lacking *= 0.5;
            }
            // A value without a lane of its own may be dead, and then the other edges have nothing to load.
            let is_surely_live = value.lane != Lane::OVERFLOW || value.next_use < self.strategy.block.end;
            let is_due = lacking < entries.weight * self.duty(value);
            if !(is_surely_live
                && (is_due
                    || self.is_worth_loading(self.outlook_at_start(value), register, lacking, entries)))
            {
                if self.strategy.is_rehearsing {
                    self.note_loss(register);
                }
                self.now.occupied.remove(register);
            }
        }
    }

    fn place_params(&mut self, params: &[VReg], entries: Entries, is_header: bool) {
        self.open_families();
        let mut homeless = std::mem::take(self.applicants);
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
            if let Some(register) = (inherited - self.now.occupied).first()
                && (is_header
                    || self.is_worth_loading(outlook, register, net_loading, entries)
                    || net_loading <= 0.0)
            {
                self.occupy_as_param(register, param, is_dirty);
            } else if !is_header && !allowed.is_empty() {
                let gain = outlook.urgency() - net_loading / entries.weight;
                homeless
                    .push(Applicant { is_dirty, ..Applicant::new(param, gain, arguments.other_register) });
            }
        }
        for applicant in homeless.drain(..).filter(|applicant| applicant.worth > 0.0) {
            let allowed = self.registers_of(self.values[applicant.vreg].class);
            let free = allowed - self.now.occupied;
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
        *self.applicants = homeless;
    }

    fn occupy_as_param(&mut self, register: PReg, param: VReg, is_dirty: bool) {
        self.occupy(register, param, is_dirty);
        self.lead_web(param, register);
    }

    /// Chooses the family of `param`, and sums up where its arguments are.
    fn survey_arguments(&mut self, param: VReg, nth: usize, entries: Entries) -> Arguments {
        let mut best = (0.0, param);
        for &edge in entries.edges {
            let value = &self.values[self.arguments(edge.edge)[nth]];
            let may_share = self.may_join_family(&self.values[param], value) && !self.is_live(value);
            let merit = self.weight(edge)
                * if value.is_spilled || value.birthplace == NO_REGISTER { 1e6 } else { 1.0 };
            if may_share && merit > best.0 {
                best = (merit, value.family);
            }
        }
        let family = best.1;
        self.join_family(param, family);

        let mut arguments =
            Arguments { loading: 0.0, storing: 0.0, main_register: NO_REGISTER, other_register: NO_REGISTER };
        for &edge in entries.edges {
            let arg = self.arguments(edge.edge)[nth];
            let value = &self.values[arg];
            let state = &self.states[edge.block.index()];
            let held = if value.kind == Kind::Defined { state.find(arg, value.register) } else { None };
            let is_kin = value.family == family;
            match held {
                Some(register) if edge == entries.main => arguments.main_register = register,
                Some(register) if !self.now.occupied.contains(register) => {
                    arguments.other_register = register
                }
                None if is_kin => arguments.loading += self.weight(edge),
                _ => {}
            }
            if !is_kin || held.is_some_and(|register| state.dirty.contains(register)) {
                arguments.storing += self.weight(edge);
            }
        }
        arguments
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
