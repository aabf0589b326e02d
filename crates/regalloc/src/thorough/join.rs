//! What the registers hold at the start of a block.
//!
//! A block takes over the state of its most frequent predecessor. Where paths join, a value stays in its register
//! if reloading it on the edges that lack it costs less than reloading it when it is next used.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use tinsel_mir::Result;
use tinsel_mir::cfg::Predecessor;
use tinsel_mir::machine::{MachineBlock, VReg};
use tinsel_regbank::{PReg, RegSet};

use super::sink::Eviction;
use super::{Lane, Outlook, Thorough};
use crate::spill::{Site, Store};
use crate::state::{set_if, set_of};
use crate::values::{Kind, NO_REGISTER, Value, start_of};
use crate::walk::{Applicant, Strategy, Target, Walk};

/// The share of the edges that may store a parameter so that it counts as clean.
const MOSTLY_CLEAN: f32 = 0.2;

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
        self.cfg.edge_frequency(edge) * if self.cfg.edges(edge.block).len() > 1 { 2.0 } else { 1.0 }
    }

    /// What one more edit on an edge to this block costs for its size alone.
    #[inline]
    fn bulk(&self) -> f32 {
        0.01 * self.strategy.frequency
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
        let target = self.target(self.block, self.block.index());
        edges.iter().try_for_each(|&edge| self.cross(edge, self.block, target))
    }

    /// Makes the edits of `edge`, which leads to `block`, and notes the dirty registers that it gives up.
    pub(super) fn cross(&mut self, edge: Predecessor, block: MachineBlock, target: Target) -> Result<()> {
        let crossing = self.resolve(edge, target, RegSet::EMPTY)?;
        let from = &self.states[edge.block.index()];
        let (is_back_edge, start) = (block <= edge.block, start_of(self.function, block));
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
        let mut better_homes = SmallVec::<[(PReg, PReg); 8]>::new();
        for &edge in entries.edges.iter().filter(|edge| edge.block != entries.main.block) {
            let state = &self.states[edge.block.index()];
            self.now.is_framed |= state.is_framed;
            let same = self.now.agreement(state, self.now.occupied);
            self.now.dirty |= same & state.dirty;
            for register in (self.now.occupied - same).iter() {
                match state.find(self.now.holder(register), NO_REGISTER) {
                    Some(other) => {
                        self.now.dirty |= set_if(state.dirty.contains(other), register);
                        if self.is_better_home(other, register, self.weight(edge) / entries.weight) {
                            better_homes.push((register, other));
                        }
                    }
                    None => {
                        lacking[register.index()] += self.weight(edge) + self.bulk();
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
        let mut unmoved = self.now.occupied;
        for (from, to) in better_homes {
            if unmoved.contains(from) && !self.now.occupied.contains(to) {
                unmoved.remove(from);
                self.now.occupied.remove(from);
                self.occupy(to, self.now.holder(from), self.now.dirty.contains(from));
            }
        }
    }

    /// Whether the value in `register` is bound for `other`, where this `share` of the edges has it already.
    fn is_better_home(&self, other: PReg, register: PReg, share: f32) -> bool {
        let (value, callee_saved) = (&self.values[self.now.holder(register)], self.environment.callee_saved);
        if value.is_resident {
            return value.hint == other;
        }
        let is_safer = callee_saved.contains(other) && !callee_saved.contains(register);
        is_safer && share > 0.1 && self.outlook_at_start(value).crosses_call()
    }

    fn place_params(&mut self, params: &[VReg], entries: Entries, is_header: bool) {
        let mut homeless = std::mem::take(self.applicants);
        for (nth, &param) in params.iter().enumerate() {
            let value = self.values[param];
            if value.end == 0 {
                continue;
            }
            let arguments = self.survey_arguments(param, nth, entries);
            let allowed = self.registers_of(value.class);
            // One that is nearly always in its slot already is put there on the other edges too.
            let is_dirty = arguments.storing
                > if arguments.is_any_in_slot { MOSTLY_CLEAN * entries.weight } else { 0.0 };
            let outlook = self.outlook_at_start(&value);
            // A parameter in memory costs a store on each edge that does not have it there already.
            let net_loading = arguments.loading - arguments.storing;
            let inherited = (allowed & set_of(arguments.main_register)) - self.now.occupied;
            let favorite =
                if is_header { inherited.first() } else { self.elect(&value, outlook, &arguments.votes) };
            if let Some(register) = favorite.filter(|&favorite| inherited.contains(favorite))
                && (is_header
                    || net_loading <= 0.0
                    || self.is_worth_loading(outlook, register, net_loading, entries))
            {
                self.occupy_as_param(register, param, is_dirty);
            } else if !is_header && !allowed.is_empty() {
                let gain = outlook.urgency() + self.duty(&value) - net_loading / entries.weight;
                homeless.push(Applicant {
                    is_dirty,
                    ..Applicant::new(param, gain, favorite.unwrap_or(NO_REGISTER))
                });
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

    /// The free register that saves `param` the most moves: on the edges, by their `votes`, and later on.
    fn elect(&self, param: &Value, outlook: Outlook, votes: &[(PReg, f32)]) -> Option<PReg> {
        let root = &self.values[param.web];
        let pull = if root.is_resident {
            1.01 * self.strategy.frequency
        } else {
            0.7 * param.weight.min(self.strategy.frequency)
        };
        let safety =
            if outlook.crosses_call() && self.now.is_framed { 0.6 * self.strategy.frequency } else { 0.0 };
        let free = self.registers_of(param.class) - self.now.occupied;
        let hinted = (free & set_of(root.hint)).first().map(|hint| (hint, 0.0));
        let score = |(register, vote): (PReg, f32)| {
            let is_saved = self.environment.callee_saved.contains(register);
            (
                register,
                vote + if register == root.hint { pull } else { 0.0 } + if is_saved { safety } else { 0.0 },
            )
        };
        let candidates = votes.iter().copied().filter(|vote| free.contains(vote.0));
        let hinted = hinted.filter(|_| root.is_resident || !votes.is_empty());
        candidates
            .chain(hinted)
            .map(score)
            .reduce(|best, other| if other.1 > best.1 { other } else { best })
            .map(|best| best.0)
    }

    fn occupy_as_param(&mut self, register: PReg, param: VReg, is_dirty: bool) {
        self.occupy(register, param, is_dirty);
        self.values.lead_web(param, register);
    }

    /// Chooses the family of `param`, and sums up where its arguments are.
    fn survey_arguments(&mut self, param: VReg, nth: usize, entries: Entries) -> Arguments {
        self.choose_family(param, nth, entries.edges);
        let family = self.values[param].family;
        let mut arguments = Arguments {
            loading: 0.0,
            storing: 0.0,
            is_any_in_slot: false,
            main_register: NO_REGISTER,
            votes: SmallVec::new(),
        };
        for &edge in entries.edges {
            let arg = self.arguments(edge.edge)[nth];
            let value = &self.values[arg];
            let state = &self.states[edge.block.index()];
            let held = if value.kind == Kind::Defined { state.find(arg, value.register) } else { None };
            let is_kin = value.family == family;
            let weight = self.weight(edge);
            if let Some(register) = held {
                match arguments.votes.iter_mut().find(|vote| vote.0 == register) {
                    Some(vote) => vote.1 += weight,
                    None => arguments.votes.push((register, weight)),
                }
                if edge == entries.main {
                    arguments.main_register = register;
                }
            } else if is_kin {
                arguments.loading += weight + self.bulk();
            }
            if !is_kin || held.is_some_and(|register| state.dirty.contains(register)) {
                arguments.storing += weight;
            } else {
                arguments.is_any_in_slot = true;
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
    is_any_in_slot: bool,
    main_register: PReg,
    /// Each register that some are in, and the weight of their edges.
    votes: SmallVec<[(PReg, f32); 4]>,
}
