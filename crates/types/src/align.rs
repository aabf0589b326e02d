/// An alignment in bytes: always a power of two.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Align(u8);

impl Align {
    /// No alignment beyond a byte's.
    pub const ONE: Align = Align(0);

    /// The alignment of `bytes`, if that is a power of two.
    pub const fn new(bytes: u64) -> Option<Align> {
        if bytes.is_power_of_two() { Some(Align(bytes.trailing_zeros() as u8)) } else { None }
    }

    /// The alignment of `2^log2` bytes, capped at `2^63`.
    pub const fn from_log2(log2: u8) -> Align {
        Align(if log2 > 63 { 63 } else { log2 })
    }

    /// The least alignment that is at least `bytes`: the natural one for an object of that size.
    pub const fn covering(bytes: u64) -> Align {
        Align::from_log2((u64::BITS - bytes.saturating_sub(1).leading_zeros()) as u8)
    }

    /// The alignment in bytes.
    pub const fn bytes(self) -> u64 {
        1 << self.0
    }

    /// The base-two logarithm of [`bytes`](Self::bytes).
    pub const fn log2(self) -> u8 {
        self.0
    }

    /// What is known of an address `offset` bytes past one with this alignment.
    pub fn at_offset(self, offset: u64) -> Align {
        Align(self.0.min(offset.trailing_zeros() as u8))
    }

    /// Rounds `offset` up to a multiple of this alignment.
    pub const fn round_up(self, offset: u64) -> u64 {
        offset.saturating_add(self.bytes() - 1) & !(self.bytes() - 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn covering_rounds_up_to_a_power_of_two() {
        assert_eq!([0, 1, 2, 3, 10, 16].map(|size| Align::covering(size).bytes()), [1, 1, 2, 4, 16, 16]);
    }

    #[test]
    fn an_offset_weakens_alignment() {
        let align = Align::covering(16);
        assert_eq!([0, 4, 24, 64].map(|offset| align.at_offset(offset).bytes()), [16, 4, 8, 16]);
    }
}
