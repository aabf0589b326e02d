//! Orders a set of copies that must seem to happen at once: first those into slots, then those between registers,
//! then the other ones into registers.

use cranelift_entity::EntityRef;
use tinsel_mir::StackSlot;
use tinsel_mir::machine::VReg;
use tinsel_regbank::{ClassId, PReg, RegSet};

use crate::Edit;
use crate::state::best_of;

/// Names a family's slot until [`slots`](crate::slots) has laid them out.
#[inline]
pub(crate) fn family_slot(family: VReg) -> StackSlot {
    StackSlot::from_u32(family.as_u32())
}

/// Where a copy gets its value.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Origin {
    Register(PReg),
    /// A slot, and the class of the value there.
    Slot(StackSlot, ClassId),
    /// An index into `MachineFunction::constants`.
    Constant(u32),
}

impl Origin {
    /// The edit that puts the value in `to`, which is to hold one of `class`.
    #[inline]
    pub(crate) fn edit(self, to: PReg, class: ClassId) -> Edit {
        match self {
            Origin::Register(from) => Edit::Move { class, from, to },
            Origin::Slot(slot, class) => Edit::Reload { class, slot, to },
            Origin::Constant(constant) => Edit::Materialize { constant, to },
        }
    }
}

#[derive(Clone, Copy, Debug)]
struct Store {
    from: Origin,
    slot: StackSlot,
    class: ClassId,
    is_done: bool,
}

#[derive(Clone, Copy, Debug, Default)]
struct Traffic {
    /// How many stores have yet to read the slot.
    readers: u32,
    /// One more than the index of the store that has yet to write it.
    writer: u32,
}

/// What a scratch slot is for. One of each kind and class serves the whole function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Errand {
    BreakCycle,
    BorrowRegister,
    /// Keeps the value for a register while its own slot is overwritten.
    AwaitLoad(PReg),
}

/// The registers that a shuffle may use for its own ends.
pub(crate) struct Room<'a> {
    /// The allocatable registers of each class.
    pub classes: &'a [RegSet],
    /// Those that hold nothing that must survive, and are worth writing rather than going through memory.
    pub spare: RegSet,
    /// The class of the value in a register before the shuffle.
    pub class_in: &'a dyn Fn(PReg) -> Option<ClassId>,
}

#[derive(Debug)]
pub(crate) struct Shuffle {
    /// For each register in `moves`, its source and class.
    sources: [(PReg, ClassId); PReg::LIMIT],
    /// For each register in `loads`, its edit.
    fills: [Edit; PReg::LIMIT],
    moves: RegSet,
    loads: RegSet,
    /// The registers that moves and stores read.
    read: RegSet,
    stores: Vec<Store>,
    /// The last edit that brought a value on its way to a slot, and the one that restores a borrowed register.
    last_load: Option<Edit>,
    borrowed: Option<Edit>,
    /// By slot. It is all zeros between shuffles.
    traffic: Vec<Traffic>,
    /// Scratch slots are named by the numbers after the families'.
    families: usize,
    scratch_slots: Vec<(Errand, ClassId)>,
    /// Every register that shuffles have written in this function.
    pub written: RegSet,
}

impl Default for Shuffle {
    fn default() -> Shuffle {
        Shuffle {
            sources: [(PReg(0), ClassId(0)); PReg::LIMIT],
            fills: [Edit::Materialize { constant: 0, to: PReg(0) }; PReg::LIMIT],
            moves: RegSet::EMPTY,
            loads: RegSet::EMPTY,
            read: RegSet::EMPTY,
            stores: Vec::new(),
            last_load: None,
            borrowed: None,
            traffic: Vec::new(),
            families: 0,
            scratch_slots: Vec::new(),
            written: RegSet::EMPTY,
        }
    }
}

impl Shuffle {
    pub(crate) fn prepare(&mut self, families: usize) {
        (self.moves, self.loads, self.read, self.written) = Default::default();
        self.stores.clear();
        self.scratch_slots.clear();
        self.families = families;
    }

    /// The class of each scratch slot, in the order of their names.
    pub(crate) fn scratch_classes(&self) -> impl ExactSizeIterator<Item = ClassId> {
        self.scratch_slots.iter().map(|slot| slot.1)
    }

    /// Adds a copy into `to`, which is to hold a value of `class`. No other copy may write there.
    #[inline]
    pub(crate) fn fill(&mut self, from: Origin, to: PReg, class: ClassId) {
        if let Origin::Register(from) = from {
            self.sources[to.index()] = (from, class);
            self.moves.insert(to);
            self.read.insert(from);
        } else {
            self.fills[to.index()] = from.edit(to, class);
            self.loads.insert(to);
        }
    }

    /// Adds a copy into `slot`, likewise.
    pub(crate) fn store(&mut self, from: Origin, slot: StackSlot, class: ClassId) {
        if let Origin::Register(from) = from {
            self.read.insert(from);
        }
        self.stores.push(Store { from, slot, class, is_done: false });
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        (self.moves | self.loads).is_empty() & self.stores.is_empty()
    }

    /// Makes edits of the copies, and forgets those.
    #[inline]
    pub(crate) fn finish(&mut self, room: &Room, mut emit: impl FnMut(Edit)) {
        if !self.stores.is_empty() {
            self.run_stores(room, &mut emit);
        }
        let (moves, loads) = (std::mem::take(&mut self.moves), std::mem::take(&mut self.loads));
        let mut read = std::mem::take(&mut self.read);
        self.written |= moves | loads;
        let mut pending = moves;
        while !pending.is_empty() {
            let ready = pending - read;
            pending &= read;
            for to in ready.iter() {
                let (from, class) = self.sources[to.index()];
                emit(Edit::Move { class, from, to });
            }
            let still_read: RegSet = pending.iter().map(|to| self.sources[to.index()].0).collect();
            if ready.is_empty() && (pending - still_read).is_empty() {
                pending -= self.run_cycle(best_of(pending), room.spare - moves, room, &mut emit);
            }
            read = still_read;
        }
        loads.iter().for_each(|to| emit(self.fills[to.index()]));
    }

    /// Runs the cycle of moves through `first`, and gives its registers.
    #[cold]
    fn run_cycle(&mut self, first: PReg, spare: RegSet, room: &Room, emit: &mut dyn FnMut(Edit)) -> RegSet {
        let mut last = first;
        while self.sources[last.index()].0 != first {
            last = self.sources[last.index()].0;
        }
        let class = self.sources[last.index()].1;
        let aside = match (room.classes[usize::from(class.0)] & spare).first() {
            Some(to) => {
                self.written.insert(to);
                emit(Edit::Move { class, from: first, to });
                Origin::Register(to)
            }
            None => {
                let slot = self.scratch_slot(Errand::BreakCycle, class);
                emit(Edit::Spill { class, from: first, slot });
                Origin::Slot(slot, class)
            }
        };
        let (mut to, mut cycle) = (first, RegSet::only(last));
        while to != last {
            let (from, class) = self.sources[to.index()];
            emit(Edit::Move { class, from, to });
            cycle.insert(to);
            to = from;
        }
        emit(aside.edit(last, class));
        cycle
    }

    fn scratch_slot(&mut self, errand: Errand, class: ClassId) -> StackSlot {
        let known = self.scratch_slots.iter().position(|&slot| slot == (errand, class));
        let nth = known.unwrap_or_else(|| {
            self.scratch_slots.push((errand, class));
            self.scratch_slots.len() - 1
        });
        StackSlot::new(self.families + nth)
    }

    fn run_stores(&mut self, room: &Room, emit: &mut dyn FnMut(Edit)) {
        if self.traffic.len() < self.families {
            self.traffic = vec![Traffic::default(); self.families.next_power_of_two()];
        }
        for (at, store) in self.stores.iter().enumerate() {
            self.traffic[store.slot.index()].writer = at as u32 + 1;
            if let Origin::Slot(slot, _) = store.from {
                self.traffic[slot.index()].readers += 1;
            }
        }
        let spare = room.spare - self.read;
        self.last_load = None;
        for to in self.loads.iter() {
            let Edit::Reload { class, slot, .. } = self.fills[to.index()] else { continue };
            if self.traffic[slot.index()].writer == 0 {
                continue;
            }
            let aside = self.scratch_slot(Errand::AwaitLoad(to), class);
            self.copy_to_slot(Origin::Slot(slot, class), aside, class, spare, room, emit);
            self.fills[to.index()] = Edit::Reload { class, slot: aside, to };
        }
        for at in 0..self.stores.len() {
            if !self.stores[at].is_done && self.traffic[self.stores[at].slot.index()].readers == 0 {
                self.run_chain(Some(at), spare, room, emit);
            }
        }
        // Only cycles are left.
        for at in 0..self.stores.len() {
            if let Store { from: from @ Origin::Slot(_, class), is_done: false, .. } = self.stores[at] {
                let aside = self.scratch_slot(Errand::BreakCycle, class);
                self.copy_to_slot(from, aside, class, spare, room, emit);
                self.stores[at].from = Origin::Slot(aside, class);
                let next = self.release(from);
                self.run_chain(next, spare, room, emit);
            }
        }
        self.give_back(emit);
        self.stores.clear();
    }

    /// Runs a store whose slot is no longer needed, then the one that was waiting for that, and so on.
    fn run_chain(&mut self, mut next: Option<usize>, spare: RegSet, room: &Room, emit: &mut dyn FnMut(Edit)) {
        while let Some(at) = next {
            let Store { from, slot, class, .. } = self.stores[at];
            self.stores[at].is_done = true;
            self.traffic[slot.index()].writer = 0;
            self.copy_to_slot(from, slot, class, spare, room, emit);
            next = self.release(from);
        }
    }

    /// Gives the store that may now write `origin`.
    fn release(&mut self, origin: Origin) -> Option<usize> {
        let Origin::Slot(slot, _) = origin else { return None };
        let traffic = self.traffic[..self.families].get_mut(slot.index())?;
        traffic.readers -= 1;
        (traffic.writer as usize).checked_sub(1).filter(|_| traffic.readers == 0)
    }

    fn copy_to_slot(
        &mut self,
        from: Origin,
        slot: StackSlot,
        class: ClassId,
        spare: RegSet,
        room: &Room,
        emit: &mut dyn FnMut(Edit),
    ) {
        let registers = room.classes[usize::from(class.0)];
        match from {
            Origin::Register(from) => {
                self.give_back(emit);
                return emit(Edit::Spill { class, from, slot });
            }
            Origin::Slot(from_slot, _) if registers.is_empty() => {
                return emit(Edit::Copy { class, from_slot, to_slot: slot });
            }
            _ => {}
        }
        let via = (registers & spare).first().unwrap_or(best_of(registers));
        self.written.insert(via);
        if !spare.contains(via) && self.borrowed.is_none_or(|restore| restore.written() != Some(via)) {
            self.give_back(emit);
            let class = (room.class_in)(via).unwrap_or(class);
            let slot = self.scratch_slot(Errand::BorrowRegister, class);
            emit(Edit::Spill { class, from: via, slot });
            self.borrowed = Some(Edit::Reload { class, slot, to: via });
        }
        // Many parameters in memory often start from one constant.
        let load = from.edit(via, class);
        if self.last_load.replace(load) != Some(load) || !matches!(from, Origin::Constant(_)) {
            emit(load);
        }
        emit(Edit::Spill { class, from: via, slot });
    }

    fn give_back(&mut self, emit: &mut dyn FnMut(Edit)) {
        if let Some(restore) = self.borrowed.take() {
            emit(restore);
            self.last_load = None;
        }
    }
}
