use crate::{Home, PReg, RegSet};

/// An index into [`RegisterFile::banks`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct BankId(pub u8);

/// An index into [`RegisterFile::classes`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ClassId(pub u8);

/// One physical register.
#[derive(Clone, Copy, Debug)]
pub struct Register {
    /// Its name in rule files and dumps.
    pub name: &'static str,
    /// Its number in instructions.
    pub encoding: u8,
    /// Its number in unwind tables.
    pub dwarf: u16,
}

/// Registers of one bank that hold values of one size.
#[derive(Clone, Copy, Debug)]
pub struct Class {
    /// Its name in rule files and dumps.
    pub name: &'static str,
    /// The bank that it is part of.
    pub bank: BankId,
    /// Its members. A class without any keeps its values in stack slots, or is never allocated.
    pub registers: RegSet,
    /// The size of a value, and so of its spill slot.
    pub bytes: u8,
}

/// All the registers of a machine.
#[derive(Clone, Copy, Debug)]
pub struct RegisterFile {
    /// The registers, each bank's in order of allocation preference.
    pub registers: &'static [Register],
    /// The banks' names.
    pub banks: &'static [&'static str],
    /// The classes.
    pub classes: &'static [Class],
    /// Where each type lives. The first row that applies wins.
    pub homes: &'static [Home],
}

impl RegisterFile {
    /// The description of `register`.
    #[inline]
    pub fn register(&self, register: PReg) -> &'static Register {
        &self.registers[register.index()]
    }

    /// The description of `class`.
    #[inline]
    pub fn class(&self, class: ClassId) -> &'static Class {
        &self.classes[usize::from(class.0)]
    }

    /// The register of this name.
    pub fn find(&self, name: &str) -> Option<PReg> {
        self.registers.iter().position(|register| register.name == name).map(|index| PReg(index as u8))
    }
}
