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

/// Registers are copied and compared in groups of this many.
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
        self.matching(self.occupied, |_| vreg).first()
    }

    /// The registers that hold the same value in `other`.
    #[inline]
    pub(crate) fn agreement(&self, other: &State) -> RegSet {
        self.matching(self.occupied & other.occupied, |index| other.holders[index])
    }

    /// Those of `among` that hold what `expected` gives for their index.
    #[inline(always)]
    fn matching(&self, among: RegSet, expected: impl Fn(usize) -> VReg) -> RegSet {
        let group = |first: usize| {
            let lanes =
                (0..GROUP).map(|at| u32::from(self.holders[first + at] == expected(first + at)) << at);
            u64::from(lanes.fold(0, |all, lane| all | lane)) << first
        };
        let mut matches = group(0);
        if among.0 >> GROUP != 0 {
            matches |= (GROUP..PReg::LIMIT).step_by(GROUP).map(group).fold(0, |all, group| all | group);
        }
        RegSet(matches) & among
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
