//! Orders a set of copies that must seem to happen at once.

use cranelift_entity::EntityRef;
use tinsel_mir::StackSlot;
use tinsel_mir::machine::VReg;
use tinsel_regbank::{ClassId, PReg, RegSet};

use crate::Edit;

/// A register, a family's slot or a scratch slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place(u32);

impl Place {
    #[inline]
    pub(crate) fn register(register: PReg) -> Place {
        Place(register.index() as u32)
    }

    #[inline]
    pub(crate) fn slot(slot: StackSlot) -> Place {
        Place(PReg::LIMIT as u32 + slot.as_u32())
    }

    #[inline]
    fn open(self) -> Result<PReg, StackSlot> {
        match self.0.checked_sub(PReg::LIMIT as u32) {
            None => Ok(PReg(self.0 as u8)),
            Some(slot) => Err(StackSlot::from_u32(slot)),
        }
    }
}

/// Names a family's slot until [`slots`](crate::slots) has laid them out.
#[inline]
pub(crate) fn family_slot(family: VReg) -> StackSlot {
    StackSlot::from_u32(family.as_u32())
}

/// Each class has a scratch slot to break a cycle with, and one to borrow a register with. They are named by the
/// numbers after the families'.
pub(crate) const SCRATCH_SLOTS: usize = 2;

/// Where a copy gets its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// A place, and the class of the value there.
    Place(Place, ClassId),
    /// An index into `MachineFunction::constants`.
    Constant(u32),
}

#[derive(Clone, Copy, Debug)]
struct Transfer {
    from: Origin,
    to: Place,
    class: ClassId,
    is_done: bool,
}

#[derive(Clone, Copy, Debug, Default)]
struct Traffic {
    /// How many transfers have yet to read the place.
    readers: u32,
    /// One more than the index of the transfer that has yet to write it.
    writer: u32,
}

/// The registers that a shuffle may use for its own ends.
pub(crate) struct Room<'a> {
    /// The allocatable registers of each class.
    pub classes: &'a [RegSet],
    /// Those that are worth writing rather than going through memory.
    pub cheap: RegSet,
    /// Those that no transfer writes and whose values must survive.
    pub kept: RegSet,
    /// The class of the value in a register before the shuffle.
    pub class_in: &'a dyn Fn(PReg) -> Option<ClassId>,
}

#[derive(Debug, Default)]
pub(crate) struct Shuffle {
    transfers: Vec<Transfer>,
    /// By place. It is all zeros between shuffles.
    traffic: Vec<Traffic>,
    first_scratch_slot: usize,
    /// The registers that transfers have yet to read, and those that hold their results.
    sources: RegSet,
    results: RegSet,
    result_classes: Vec<ClassId>,
    edits: Vec<Edit>,
    /// Every register that shuffles have written in this function.
    pub written: RegSet,
}

impl Shuffle {
    pub(crate) fn prepare(&mut self, vregs: usize, classes: usize) {
        self.transfers.clear();
        self.first_scratch_slot = vregs;
        let places = PReg::LIMIT + vregs + classes * SCRATCH_SLOTS;
        if self.traffic.len() < places {
            self.traffic = vec![Traffic::default(); places.next_power_of_two()];
        }
        self.result_classes.resize(PReg::LIMIT, ClassId(0));
        self.written = RegSet::EMPTY;
    }

    /// Adds a copy into `to`, which is to hold a value of `class`. No other copy may write there.
    #[inline]
    pub(crate) fn add(&mut self, from: Origin, to: Place, class: ClassId) {
        self.transfers.push(Transfer { from, to, class, is_done: false });
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.transfers.is_empty()
    }

    /// Makes edits of the copies, and forgets those.
    pub(crate) fn finish(&mut self, room: &Room) -> &[Edit] {
        self.edits.clear();
        (self.sources, self.results) = (RegSet::EMPTY, RegSet::EMPTY);
        for at in 0..self.transfers.len() {
            self.traffic[self.transfers[at].to.0 as usize].writer = at as u32 + 1;
            self.hold(self.transfers[at].from);
        }
        let mut left = self.transfers.len();
        for at in 0..self.transfers.len() {
            left -= self.run_chain(at, room);
        }
        // Only cycles are left.
        let mut at = 0;
        while left > 0 {
            if !self.transfers[at].is_done {
                let next = self.set_aside(at, room);
                left -= self.run_chain(next, room);
            }
            at += 1;
        }
        self.transfers.clear();
        &self.edits
    }

    #[inline]
    fn hold(&mut self, origin: Origin) {
        if let Origin::Place(place, _) = origin {
            self.traffic[place.0 as usize].readers += 1;
            if let Ok(register) = place.open() {
                self.sources.insert(register);
            }
        }
    }

    /// Gives the transfer that may now write `origin`.
    #[inline]
    fn release(&mut self, origin: Origin) -> Option<usize> {
        let Origin::Place(place, _) = origin else { return None };
        let traffic = &mut self.traffic[place.0 as usize];
        traffic.readers -= 1;
        if traffic.readers != 0 {
            return None;
        }
        if let Ok(register) = place.open() {
            self.sources.remove(register);
        }
        (traffic.writer as usize).checked_sub(1)
    }

    /// Runs a transfer if its target is no longer needed, then the one that was waiting for that, and so on.
    /// Gives their number.
    #[inline]
    fn run_chain(&mut self, mut at: usize, room: &Room) -> usize {
        let transfer = self.transfers[at];
        if transfer.is_done || self.traffic[transfer.to.0 as usize].readers != 0 {
            return 0;
        }
        for count in 1.. {
            let Transfer { from, to, class, .. } = self.transfers[at];
            self.transfers[at].is_done = true;
            self.traffic[to.0 as usize].writer = 0;
            self.copy(from, to, class, room);
            if let Ok(register) = to.open() {
                self.results.insert(register);
            }
            match self.release(from) {
                Some(next) => at = next,
                None => return count,
            }
        }
        0
    }

    /// Opens the cycle through a transfer by moving its source elsewhere. Gives the transfer that can then run.
    fn set_aside(&mut self, at: usize, room: &Room) -> usize {
        let from = self.transfers[at].from;
        let Origin::Place(_, class) = from else { return at };
        let aside = self.spare(class, room).map_or(Place::slot(self.scratch_slot(class, 0)), Place::register);
        self.copy(from, aside, class, room);
        self.transfers[at].from = Origin::Place(aside, class);
        self.hold(self.transfers[at].from);
        self.release(from).unwrap_or(at)
    }

    fn spare(&self, class: ClassId, room: &Room) -> Option<PReg> {
        ((room.classes[usize::from(class.0)] & room.cheap) - room.kept - self.sources - self.results).first()
    }

    fn scratch_slot(&self, class: ClassId, nth: usize) -> StackSlot {
        StackSlot::new(self.first_scratch_slot + usize::from(class.0) * SCRATCH_SLOTS + nth)
    }

    #[inline]
    fn copy(&mut self, from: Origin, to: Place, class: ClassId, room: &Room) {
        match to.open() {
            Ok(to) => {
                self.load(from, to, class);
                self.result_classes[to.index()] = class;
            }
            Err(slot) => self.store(from, slot, class, room),
        }
    }

    #[inline]
    fn load(&mut self, from: Origin, to: PReg, class: ClassId) {
        self.written.insert(to);
        self.edits.push(match from {
            Origin::Constant(constant) => Edit::Materialize { constant, to },
            Origin::Place(place, own_class) => match place.open() {
                Ok(from) => Edit::Move { class, from, to },
                Err(slot) => Edit::Reload { class: own_class, slot, to },
            },
        });
    }

    fn store(&mut self, from: Origin, slot: StackSlot, class: ClassId, room: &Room) {
        let registers = room.classes[usize::from(class.0)];
        if let Origin::Place(place, _) = from {
            match place.open() {
                Ok(from) => return self.edits.push(Edit::Spill { class, from, slot }),
                Err(from_slot) if registers.is_empty() => {
                    return self.edits.push(Edit::Copy { class, from_slot, to_slot: slot });
                }
                Err(_) => {}
            }
        }
        if let Some(spare) = self.spare(class, room) {
            self.load(from, spare, class);
            return self.edits.push(Edit::Spill { class, from: spare, slot });
        }
        let Some(borrowed) = (registers & room.cheap).first().or(registers.first()) else { return };
        let is_rewritten = self.edits.iter().rev().any(|edit| edit.written() == Some(borrowed));
        let saved = if is_rewritten {
            self.result_classes[borrowed.index()]
        } else {
            (room.class_in)(borrowed).unwrap_or(class)
        };
        self.result_classes[borrowed.index()] = saved;
        let scratch = self.scratch_slot(saved, 1);
        self.edits.push(Edit::Spill { class: saved, from: borrowed, slot: scratch });
        self.load(from, borrowed, class);
        self.edits.push(Edit::Spill { class, from: borrowed, slot });
        self.edits.push(Edit::Reload { class: saved, slot: scratch, to: borrowed });
    }
}
