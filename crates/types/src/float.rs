/// A binary floating-point format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatFormat {
    /// IEEE 754 binary16.
    Half,
    /// The upper half of a binary32.
    BFloat,
    /// IEEE 754 binary32.
    Single,
    /// IEEE 754 binary64.
    Double,
    /// The x87's 80-bit format, whose integer bit is explicit.
    Extended,
    /// IEEE 754 binary128.
    Quad,
}

impl FloatFormat {
    /// Every format, in declaration order.
    pub const ALL: [FloatFormat; 6] =
        [Self::Half, Self::BFloat, Self::Single, Self::Double, Self::Extended, Self::Quad];

    /// The width of an encoded value.
    pub const fn bits(self) -> u32 {
        [16, 16, 32, 64, 80, 128][self as usize]
    }

    /// The width of the exponent field.
    pub const fn exponent_bits(self) -> u32 {
        [5, 8, 8, 11, 15, 15][self as usize]
    }

    /// The width of the field below the exponent, with the x87's integer bit.
    pub const fn fraction_bits(self) -> u32 {
        self.bits() - 1 - self.exponent_bits()
    }

    /// The number of significant binary digits.
    pub const fn precision(self) -> u32 {
        self.fraction_bits() + !matches!(self, Self::Extended) as u32
    }

    /// The exponent field's value for 1.0.
    pub const fn bias(self) -> u32 {
        (1 << (self.exponent_bits() - 1)) - 1
    }

    /// The format's name in MIR text and rule files.
    pub const fn name(self) -> &'static str {
        ["f16", "bf16", "f32", "f64", "f80", "f128"][self as usize]
    }
}
