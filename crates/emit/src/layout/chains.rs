//! Orders pieces by frequency: the hottest edges become fall-throughs, as Pettis and Hansen proposed.

use tinsel_mir::cfg::Cfg;
use tinsel_mir::machine::MachineFunction;

use super::{Crossing, Layout};
use crate::Label;

/// Falling through saves a whole instruction where it replaces a jump, and only a taken branch elsewhere.
const JUMP_BONUS: f32 = 1.0625;
/// A loop's top is aligned if it runs this many times as often as the padding before it, and as the function.
const ALIGNMENT_PAYOFF: f32 = 4.0;

const NONE: u32 = u32::MAX;

/// A way to fall from one piece into another.
#[derive(Clone, Copy)]
struct Link {
    weight: f32,
    from: u32,
    to: u32,
}

#[derive(Clone, Copy)]
struct Member {
    next: u32,
    previous: u32,
    /// In a chain's first and last piece, the piece at its other end.
    other_end: u32,
    /// How often control falls into it from the previous piece.
    inflow: f32,
    /// Its index in the final order.
    rank: u32,
}

#[derive(Default)]
pub(super) struct Chains {
    links: Vec<Link>,
    members: Vec<Member>,
}

impl Layout {
    /// Rearranges [`order`](Layout::order) so that hot edges fall through, and picks the loops to align.
    pub(super) fn follow_hot_edges(&mut self, machine: &MachineFunction, cfg: &Cfg) {
        let mut chains = std::mem::take(&mut self.chains);
        self.collect_links(machine, cfg, &mut chains.links);
        chains.join(self.label_count());
        std::mem::swap(&mut self.order, &mut self.deferred);
        self.order.clear();
        for &label in &self.deferred {
            chains.place(label, &mut self.order);
        }
        chains.find_loop_tops(&mut self.aligned);
        self.chains = chains;
    }

    fn collect_links(&self, machine: &MachineFunction, cfg: &Cfg, links: &mut Vec<Link>) {
        links.clear();
        for (block, data) in &machine.blocks {
            let label = Label(block.as_u32());
            for (edge, probability) in data.edges.range().zip(cfg.probabilities(block)) {
                let (weight, to) = (cfg.frequency(block) * probability, self.destinations[edge]);
                let goes_on = self.wrapping.crossing(edge) != Some(Crossing::CopiedExit);
                if goes_on && to == self.stub(edge) {
                    let onward = self.entry(machine.edges.items[edge].target);
                    links.push(Link { weight: weight * JUMP_BONUS, from: to.0, to: onward.0 });
                }
                match data.edges.len() {
                    _ if self.entry(block) != label => {}
                    1 if goes_on => links.push(Link { weight: weight * JUMP_BONUS, from: label.0, to: to.0 }),
                    2 => links.push(Link { weight, from: label.0, to: to.0 }),
                    _ => {}
                }
            }
        }
    }
}

impl Chains {
    fn join(&mut self, labels: usize) {
        self.members.clear();
        let alone = |label| Member { next: NONE, previous: NONE, other_end: label, inflow: 0.0, rank: NONE };
        self.members.extend((0..labels as u32).map(alone));
        // Positive floats order as their bits do.
        self.links.sort_by_key(|link| !link.weight.to_bits());
        for &Link { weight, from, to } in &self.links {
            let (tail, head) = (self.members[from as usize], self.members[to as usize]);
            if tail.next == NONE && head.previous == NONE && tail.other_end != to {
                self.members[from as usize].next = to;
                self.members[to as usize] =
                    Member { previous: from, inflow: weight, ..self.members[to as usize] };
                self.members[tail.other_end as usize].other_end = head.other_end;
                self.members[head.other_end as usize].other_end = tail.other_end;
            }
        }
    }

    /// Appends the chain that holds `label`, unless it is placed already.
    fn place(&mut self, label: Label, order: &mut Vec<Label>) {
        let mut at = label.0;
        if self.members[at as usize].rank != NONE {
            return;
        }
        while self.members[at as usize].previous != NONE {
            at = self.members[at as usize].previous;
        }
        while at != NONE {
            self.members[at as usize].rank = order.len() as u32;
            order.push(Label(at));
            at = self.members[at as usize].next;
        }
    }

    fn find_loop_tops(&self, tops: &mut Vec<Label>) {
        let is_hot_back_edge = |link: &&Link| {
            let (from, to) = (&self.members[link.from as usize], &self.members[link.to as usize]);
            to.rank <= from.rank && link.weight >= ALIGNMENT_PAYOFF * to.inflow.max(0.5)
        };
        tops.extend(self.links.iter().filter(is_hot_back_edge).map(|link| Label(link.to)));
        tops.sort_unstable();
    }
}
