use tinsel_types::{Llt, Mvt, MvtSet};

use crate::{ClassId, RegisterFile};

/// A set of CPU features, as one bit each. The target says what the bits mean.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Features(pub u64);

impl Features {
    /// No features.
    pub const NONE: Features = Features(0);

    /// Whether every feature in `needed` is present.
    #[inline]
    pub const fn contains(self, needed: Features) -> bool {
        self.0 & needed.0 == needed.0
    }
}

/// Says that values of a type live in a class, on CPUs with some features.
#[derive(Clone, Copy, Debug)]
pub struct Home {
    /// The type.
    pub ty: Mvt,
    /// The class that holds it.
    pub class: ClassId,
    /// The features that this takes.
    pub needs: Features,
}

/// The class, and through it the bank, of each type on one CPU. A type with a class is *legal*.
#[derive(Clone, Debug)]
pub struct BankAssignment {
    classes: [Option<ClassId>; Mvt::TABLE_LEN],
    legal: MvtSet,
}

impl BankAssignment {
    /// Settles the homes of `file` for a CPU with `features`.
    pub fn new(file: &RegisterFile, features: Features) -> BankAssignment {
        let homes = file.homes.iter().filter(|home| features.contains(home.needs));
        let mut classes = [None; Mvt::TABLE_LEN];
        for home in homes.clone() {
            classes[home.ty.index()].get_or_insert(home.class);
        }
        BankAssignment { classes, legal: homes.map(|home| home.ty).collect() }
    }

    /// The class of values of type `ty`, or `None` if no register holds one.
    #[inline]
    pub fn class_of(&self, ty: Llt) -> Option<ClassId> {
        self.classes[ty.mvt_index()]
    }

    /// The types that have a class.
    #[inline]
    pub fn legal_types(&self) -> MvtSet {
        self.legal
    }
}
