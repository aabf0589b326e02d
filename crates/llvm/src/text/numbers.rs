//! Integer and floating-point literals.

use tinsel_mir::{FloatFormat, Result};

use super::lexer::decimal;
use crate::limits;

/// A literal's bits.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Literal {
    /// To be sign-extended or truncated.
    Narrow(i64),
    /// Little-endian, and at least as wide as the type.
    Wide(Vec<u8>),
}

/// A decimal integer that fits 64 bits with its sign, or that is for a type of at most 64 `bits`.
#[inline]
pub(super) fn narrow_integer(text: &[u8], bits: u32) -> Option<i64> {
    let (is_negative, digits) = text.strip_prefix(b"-").map_or((false, text), |digits| (true, digits));
    let magnitude = decimal(digits)? as i64;
    (magnitude >= 0 || bits <= 64).then_some(if is_negative { magnitude.wrapping_neg() } else { magnitude })
}

/// An integer of `bits` bits, in decimal or as `u0x` or `s0x`. Like LLVM, this drops the bits that do not fit.
pub(super) fn integer(text: &[u8], bits: u32) -> Result<Literal> {
    if let Some(number) = narrow_integer(text, bits) {
        return Ok(Literal::Narrow(number));
    }
    if text.len() > limits::DECIMAL_DIGITS {
        return Err(unsupported!("an integer of over {} digits", limits::DECIMAL_DIGITS));
    }
    let (radix, digits) = match text {
        [b'u' | b's', b'0', b'x', digits @ ..] => (16, digits),
        [b'-', digits @ ..] | digits => (10, digits),
    };
    ensure!(!digits.is_empty(), "expected an integer");
    let mut words = Vec::<u64>::new();
    for chunk in digits.chunks(15) {
        let chunk_value = str::from_utf8(chunk).ok().and_then(|chunk| u64::from_str_radix(chunk, radix).ok());
        let mut carry = chunk_value.ok_or_else(|| invalid!("expected an integer"))?;
        for word in &mut words {
            (*word, carry) = word.carrying_mul(u64::from(radix).pow(chunk.len() as u32), carry);
        }
        words.extend((carry != 0).then_some(carry));
    }
    // The highest set bit of an `s0x` number is its sign.
    let is_signed = text[0] == b's' && !words.is_empty();
    if let Some(top) = words.last_mut().filter(|_| is_signed) {
        *top |= u64::MAX << top.ilog2();
    }
    words.resize(bits.div_ceil(64) as usize, if is_signed { u64::MAX } else { 0 });
    if text[0] == b'-' {
        let mut borrow = false;
        words.iter_mut().for_each(|word| (*word, borrow) = 0u64.borrowing_sub(*word, borrow));
    }
    Ok(match words[..] {
        [word] => Literal::Narrow(word as i64),
        _ => Literal::Wide(words.iter().flat_map(|word| word.to_le_bytes()).collect()),
    })
}

/// A float in `format`: in hexadecimal after the format's letter, or as a double that fits exactly.
pub(super) fn float(text: &[u8], format: FloatFormat) -> Result<Literal> {
    let text = str::from_utf8(text).unwrap_or_default();
    let hexadecimal = |digits: &str| u128::from_str_radix(digits, 16).ok();
    let as_double = |bits: Option<u64>| narrow(bits?, format).map(u128::from);
    let bits = match (text.strip_prefix("0x").map(|rest| rest.split_at(rest.len().min(1))), format) {
        (Some(("H", digits)), FloatFormat::Half) | (Some(("R", digits)), FloatFormat::BFloat) => {
            hexadecimal(digits)
        }
        (Some(("K", digits)), FloatFormat::Extended) if digits.len() == 20 => hexadecimal(digits),
        // The low half comes first.
        (Some(("L", digits)), FloatFormat::Quad) if digits.len() == 32 => {
            hexadecimal(digits).map(|bits| bits.rotate_left(64))
        }
        (Some(_), _) => as_double(u64::from_str_radix(&text[2..], 16).ok()),
        (None, _) => as_double(text.parse().ok().filter(|_| text.contains('.')).map(f64::to_bits)),
    };
    let bits = bits.filter(|bits| bits.checked_shr(format.bits()).unwrap_or(0) == 0);
    let bits = bits.ok_or_else(|| invalid!("`{text}` is not a value of this float type"))?;
    Ok(if format.bits() <= 64 {
        Literal::Narrow(bits as i64)
    } else {
        Literal::Wide(bits.to_le_bytes().into())
    })
}

/// The bits in `format` of the double with `bits`, if `format` is no wider and holds it exactly.
fn narrow(bits: u64, format: FloatFormat) -> Option<u64> {
    const DOUBLE: FloatFormat = FloatFormat::Double;
    if format.bits() >= DOUBLE.bits() {
        return (format == DOUBLE).then_some(bits);
    }
    let all_ones = |format: FloatFormat| (1i64 << format.exponent_bits()) - 1;
    let implicit_bit = 1 << DOUBLE.fraction_bits();
    let (exponent, fraction) =
        ((bits >> DOUBLE.fraction_bits()) as i64 & all_ones(DOUBLE), bits & (implicit_bit - 1));
    let rebased = exponent - i64::from(DOUBLE.bias()) + i64::from(format.bias());
    let (exponent, significand, extra_shift) = match exponent {
        0 => (fraction == 0).then_some((0, 0, 0))?,
        _ if exponent == all_ones(DOUBLE) => (all_ones(format), fraction, 0),
        _ if rebased <= 0 => (0, implicit_bit | fraction, (1 - rebased) as u32),
        _ => (rebased < all_ones(format)).then_some((rebased, fraction, 0))?,
    };
    let shift = DOUBLE.fraction_bits() - format.fraction_bits() + extra_shift;
    let kept = significand.checked_shr(shift).filter(|kept| kept << shift == significand)?;
    Some(bits >> 63 << (format.bits() - 1) | (exponent as u64) << format.fraction_bits() | kept)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubles_narrow_exactly_or_not_at_all() {
        for single in [0.0, -0.0, 1.5, f32::MAX, f32::MIN_POSITIVE, 1e-45, -3e-40, f32::INFINITY] {
            assert_eq!(
                narrow(f64::from(single).to_bits(), FloatFormat::Single),
                Some(single.to_bits().into())
            );
        }
        for double in [0.1, 1e39, 1e-46, f64::MIN_POSITIVE / 2.0] {
            assert_eq!(narrow(f64::to_bits(double), FloatFormat::Single), None);
        }
        assert_eq!(narrow(65504f64.to_bits(), FloatFormat::Half), Some(0x7bff));
        assert_eq!(narrow(0x7ff4_0000_0000_0000, FloatFormat::Single), Some(0x7fa0_0000));
    }

    #[test]
    fn wide_integers_are_twos_complement() {
        let wide = |number: i128| Literal::Wide(number.to_le_bytes().into());
        assert_eq!(integer(i128::MIN.to_string().as_bytes(), 128), Ok(wide(i128::MIN)));
        assert_eq!(integer(b"18446744073709551615", 128), Ok(wide(u64::MAX.into())));
        assert_eq!(integer(b"-18446744073709551617", 100), Ok(wide(-(1 << 64) - 1)));
        assert_eq!(integer(b"u0xFF", 32), Ok(Literal::Narrow(255)));
    }
}
