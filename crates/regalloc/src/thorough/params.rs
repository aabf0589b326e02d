//! Where a block's parameters are: in which registers, or in memory.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use tinsel_mir::machine::VReg;
use tinsel_regbank::{PReg, RegSet};

use super::join::Entries;
use super::{Outlook, Thorough};
use crate::state::set_of;
use crate::values::{Kind, NO_REGISTER, Value};
use crate::walk::{Applicant, Strategy, Walk};

/// The share of the edges that may store a parameter so that it counts as clean.
const MOSTLY_CLEAN: f32 = 0.2;

/// The chance that a register saves a later move: if a back edge wants it, which also settles a tie; if some
/// other use does; and if it is callee-saved and calls lie ahead.
const HOME: f32 = 1.01;
const HINT: f32 = 0.7;
const SAFETY: f32 = 0.6;

impl Walk<'_, Thorough<'_>> {
    pub(super) fn place_params(&mut self, params: &[VReg], entries: Entries, is_header: bool) {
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
            let register = if !(free & set_of(applicant.register)).is_empty() {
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
        let (root, frequency) = (&self.values[param.web], self.strategy.frequency);
        let pull = if root.is_resident { HOME * frequency } else { HINT * param.weight.min(frequency) };
        let safety = if outlook.crosses_call() && self.now.is_framed { SAFETY * frequency } else { 0.0 };
        let score = |&(register, vote): &(PReg, f32)| {
            let pull = if register == root.hint { pull } else { 0.0 };
            vote + pull + if self.environment.callee_saved.contains(register) { safety } else { 0.0 }
        };
        let free = self.registers_of(param.class) - self.now.occupied;
        let hinted = set_of(root.hint).first().filter(|_| root.is_resident || !votes.is_empty());
        let candidates =
            votes.iter().copied().chain(hinted.map(|hint| (hint, 0.0))).filter(|vote| free.contains(vote.0));
        candidates
            .reduce(|best, other| if score(&other) > score(&best) { other } else { best })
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
