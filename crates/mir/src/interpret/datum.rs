//! Values at run time, and how much of each the operations' meaning settles.

use num_bigint::{BigInt, BigUint};

use crate::Llt;

/// How far a lane follows from the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// Every correct compiler gives these bits.
    Exact,
    /// Every correct compiler gives a NaN, of any sign and payload.
    SomeNan,
    /// The bits depend on an unspecified value.
    Unknown,
}

/// A scalar, or one lane of a vector.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lane {
    /// The encoding, with zeros above the lane's width.
    pub bits: BigUint,
    /// How far it follows from the program.
    pub certainty: Certainty,
}

/// The number with the low `width` bits set.
pub(super) fn ones(width: u32) -> BigUint {
    (BigUint::from(1u8) << width) - 1u8
}

impl Lane {
    /// The low `width` bits of `number` in two's complement.
    pub fn wrapping(number: impl Into<BigInt>, width: u32) -> Lane {
        let (_, bits) = (number.into() & BigInt::from(ones(width))).into_parts();
        Lane { bits, certainty: Certainty::Exact }
    }

    /// All ones or all zeros.
    pub(super) fn truth(holds: bool, width: u32) -> Lane {
        Lane::wrapping(-i8::from(holds), width)
    }

    pub(super) fn unsigned(&self) -> BigInt {
        self.bits.clone().into()
    }

    pub(super) fn signed(&self, width: u32) -> BigInt {
        let is_negative = self.bits.bit((width - 1).into());
        self.unsigned() - (BigInt::from(u8::from(is_negative)) << width)
    }

    /// The low 128 bits.
    pub fn low_bits(&self) -> u128 {
        self.bits.iter_u64_digits().take(2).zip([0, 64]).map(|(digit, at)| u128::from(digit) << at).sum()
    }

    pub(super) fn is_on(&self) -> bool {
        self.bits.bit(0)
    }

    /// This lane, unknown unless the bits of all `inputs` are exact.
    pub(super) fn given<'a>(mut self, inputs: impl IntoIterator<Item = &'a Lane>) -> Lane {
        if inputs.into_iter().any(|input| input.certainty != Certainty::Exact) {
            self.certainty = Certainty::Unknown;
        }
        self
    }
}

/// A value of any type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Datum {
    /// Its type.
    pub ty: Llt,
    /// One entry for each lane of the type.
    pub lanes: Vec<Lane>,
}

impl Datum {
    /// The low bits of `number` in every lane.
    pub fn new(ty: Llt, number: impl Into<BigInt>) -> Datum {
        Datum { ty, lanes: vec![Lane::wrapping(number, ty.lane_bits()); ty.lanes() as usize] }
    }

    /// The low 64 bits of the first lane.
    pub fn to_u64(&self) -> u64 {
        self.lanes[0].low_bits() as u64
    }

    /// Lane number `index`. A scalar stands for all lanes.
    pub(super) fn lane(&self, index: usize) -> &Lane {
        &self.lanes[index.min(self.lanes.len() - 1)]
    }

    /// The bits of `parts` side by side, from the low end, cut or padded to `ty`.
    pub fn from_parts(ty: Llt, parts: &[Datum]) -> Datum {
        let (mut bits, mut doubtful, mut end) = (BigUint::ZERO, BigUint::ZERO, 0u32);
        for part in parts {
            for lane in &part.lanes {
                bits |= &lane.bits << end;
                if lane.certainty != Certainty::Exact {
                    doubtful |= ones(part.ty.lane_bits()) << end;
                }
                end += part.ty.lane_bits();
            }
        }
        let mask = ones(ty.lane_bits());
        let lanes = (0..ty.lanes()).map(|index| {
            let [bits, doubtful] = [&bits, &doubtful].map(|all| (all >> (index * ty.lane_bits())) & &mask);
            Lane {
                bits,
                certainty: if doubtful == BigUint::ZERO { Certainty::Exact } else { Certainty::Unknown },
            }
        });
        Datum { ty, lanes: lanes.collect() }
    }
}

/// The source of unspecified values. They are garbage, so that code which relies on one goes wrong.
#[derive(Debug, Default)]
pub(super) struct Noise(u64);

impl Noise {
    pub(super) fn word(&mut self) -> u32 {
        self.0 = self.0.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(0x1405_7b7e_f767_814f);
        (self.0 >> 32) as u32
    }

    pub(super) fn lane(&mut self, width: u32) -> Lane {
        let bits = BigUint::new((0..width.div_ceil(32)).map(|_| self.word()).collect()) & ones(width);
        Lane { bits, certainty: Certainty::Unknown }
    }

    pub(super) fn datum(&mut self, ty: Llt) -> Datum {
        Datum { ty, lanes: (0..ty.lanes()).map(|_| self.lane(ty.lane_bits())).collect() }
    }
}
