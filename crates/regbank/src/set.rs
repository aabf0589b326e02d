use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Sub, SubAssign};

/// A physical register: an index into [`RegisterFile::registers`](crate::RegisterFile::registers).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PReg(pub u8);

impl PReg {
    /// The most registers that a machine can have, over all banks.
    pub const LIMIT: usize = 64;

    /// The index, always below [`LIMIT`](Self::LIMIT).
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize % Self::LIMIT
    }
}

/// A set of physical registers, as one bit each. It iterates in the order of allocation preference.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct RegSet(pub u64);

impl RegSet {
    /// No registers.
    pub const EMPTY: RegSet = RegSet(0);

    /// The set of these registers.
    #[inline]
    pub const fn of(registers: &[PReg]) -> RegSet {
        match registers {
            [] => RegSet::EMPTY,
            [first, rest @ ..] => RegSet(RegSet::only(*first).0 | RegSet::of(rest).0),
        }
    }

    /// The set of one register.
    #[inline]
    pub const fn only(register: PReg) -> RegSet {
        RegSet(1 << register.index())
    }

    /// Whether `register` is a member.
    #[inline]
    pub const fn contains(self, register: PReg) -> bool {
        self.0 >> register.index() & 1 != 0
    }

    /// Whether there are no members.
    #[inline]
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The number of members.
    #[inline]
    pub const fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    /// The most preferred member.
    #[inline]
    pub const fn first(self) -> Option<PReg> {
        if self.is_empty() { None } else { Some(PReg(self.0.trailing_zeros() as u8)) }
    }

    /// Adds `register`.
    #[inline]
    pub fn insert(&mut self, register: PReg) {
        *self |= RegSet::only(register);
    }

    /// Takes `register` out.
    #[inline]
    pub fn remove(&mut self, register: PReg) {
        *self -= RegSet::only(register);
    }

    /// The members, most preferred first.
    #[inline]
    pub fn iter(mut self) -> impl Iterator<Item = PReg> + Clone {
        std::iter::from_fn(move || {
            let register = self.first()?;
            self.0 &= self.0 - 1;
            Some(register)
        })
    }
}

macro_rules! set_operator {
    ($trait:ident::$method:ident, $assign_trait:ident::$assign:ident, |$a:ident, $b:ident| $bits:expr) => {
        impl $trait for RegSet {
            type Output = RegSet;

            #[inline]
            fn $method(self, RegSet($b): RegSet) -> RegSet {
                let $a = self.0;
                RegSet($bits)
            }
        }

        impl $assign_trait for RegSet {
            #[inline]
            fn $assign(&mut self, other: RegSet) {
                *self = self.$method(other);
            }
        }
    };
}

set_operator!(BitOr::bitor, BitOrAssign::bitor_assign, |a, b| a | b);
set_operator!(BitAnd::bitand, BitAndAssign::bitand_assign, |a, b| a & b);
set_operator!(Sub::sub, SubAssign::sub_assign, |a, b| a & !b);

impl FromIterator<PReg> for RegSet {
    fn from_iter<I: IntoIterator<Item = PReg>>(registers: I) -> RegSet {
        registers.into_iter().fold(RegSet::EMPTY, |set, register| set | RegSet::only(register))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn members_come_in_order_of_preference() {
        let set = RegSet::of(&[PReg(63), PReg(0), PReg(7)]) - RegSet::only(PReg(7));
        assert_eq!(set.iter().collect::<Vec<_>>(), [PReg(0), PReg(63)]);
    }
}
