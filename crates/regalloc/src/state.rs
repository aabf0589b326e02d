//! What the registers hold at one point, and helpers for choosing among them.

use tinsel_mir::machine::VReg;
use tinsel_regbank::{PReg, RegSet};

use crate::values::NO_REGISTER;

/// The members of `set` that are in `liked`, or all of them if none is.
#[inline]
pub(crate) fn prefer(set: RegSet, liked: RegSet) -> RegSet {
    if (set & liked).is_empty() { set } else { set & liked }
}

/// The members of `set` that are not in `disliked`, or all of them if none is left.
#[inline]
pub(crate) fn shun(set: RegSet, disliked: RegSet) -> RegSet {
    prefer(set, RegSet(!disliked.0))
}

/// The set of `register` if `condition` holds, without a branch.
#[inline]
pub(crate) fn set_if(condition: bool, register: PReg) -> RegSet {
    RegSet(u64::from(condition) << register.index())
}

/// The set of `register`, which may be [`NO_REGISTER`].
#[inline]
pub(crate) fn set_of(register: PReg) -> RegSet {
    set_if(register != NO_REGISTER, register)
}

/// The most preferred member of a set that has one.
#[inline]
pub(crate) fn best_of(set: RegSet) -> PReg {
    PReg(set.0.trailing_zeros() as u8)
}

/// Registers are copied in groups of this many.
const GROUP: usize = 16;

#[derive(Clone, Debug)]
#[repr(C)]
pub(crate) struct State {
    pub occupied: RegSet,
    /// The registers whose values may not be in their slots yet. It means nothing for a free register.
    pub dirty: RegSet,
    /// Whether a path here has made a call, so that the frame is set up and callee-saved registers are at hand.
    pub is_framed: bool,
    /// A free register's entry is stale.
    pub holders: [VReg; PReg::LIMIT],
}

impl State {
    pub(crate) const EMPTY: State = State {
        occupied: RegSet::EMPTY,
        dirty: RegSet::EMPTY,
        is_framed: false,
        holders: [VReg::PLACEHOLDER; PReg::LIMIT],
    };

    #[inline]
    pub(crate) fn holder(&self, register: PReg) -> VReg {
        self.holders[register.index()]
    }

    #[inline]
    pub(crate) fn holds(&self, register: PReg, vreg: VReg) -> bool {
        self.occupied.contains(register) & (self.holder(register) == vreg)
    }

    /// The register that holds `vreg`, which is probably `guess`.
    #[inline]
    pub(crate) fn find(&self, vreg: VReg, guess: PReg) -> Option<PReg> {
        if self.holds(guess, vreg) {
            return Some(PReg(guess.index() as u8));
        }
        self.occupied.iter().find(|&register| self.holder(register) == vreg)
    }

    /// Those of `among` that hold the same value in `other`. They are occupied here.
    #[inline]
    pub(crate) fn agreement(&self, other: &State, among: RegSet) -> RegSet {
        let among = among & other.occupied;
        among.iter().fold(RegSet::EMPTY, |all, register| {
            all | set_if(self.holder(register) == other.holder(register), register)
        })
    }

    /// Mostly only the first registers are occupied, and only they are copied.
    #[inline]
    pub(crate) fn copy_from(&mut self, other: &State) {
        (self.occupied, self.dirty, self.is_framed) = (other.occupied, other.dirty, other.is_framed);
        self.holders[..GROUP].copy_from_slice(&other.holders[..GROUP]);
        if other.occupied.0 >> GROUP != 0 {
            self.holders[GROUP..].copy_from_slice(&other.holders[GROUP..]);
        }
    }
}
