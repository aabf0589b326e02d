//! The operands of a record.

use tinsel_mir::{Error, Result};

/// The operands of the last record. The memory past them stays initialized.
#[derive(Debug, Default)]
pub(super) struct Record {
    memory: Vec<u64>,
    len: usize,
}

impl Record {
    #[inline(always)]
    pub(super) fn resize(&mut self, len: usize) -> &mut [u64] {
        if self.memory.len() < len {
            self.memory.resize(len, 0);
        }
        self.len = len;
        &mut self.memory[..len]
    }
}

impl std::ops::Deref for Record {
    type Target = [u64];

    #[inline(always)]
    fn deref(&self) -> &[u64] {
        &self.memory[..self.len]
    }
}

/// The operands of a record that have not been read yet.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fields<'r>(pub &'r [u64]);

impl<'r> Fields<'r> {
    #[inline]
    pub(super) fn next(&mut self) -> Result<u64> {
        self.0.split_off_first().copied().ok_or_else(short_record)
    }

    /// An operand that LLVM leaves out when it is zero, or that older versions lack.
    #[inline]
    pub(super) fn optional(&mut self) -> u64 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    /// An operand that numbers something. One too large to be valid stays so.
    #[inline]
    pub(super) fn index(&mut self) -> Result<u32> {
        self.next().map(index)
    }

    pub(super) fn take(&mut self, count: u64) -> Result<&'r [u64]> {
        self.0.split_off(..count as usize).ok_or_else(short_record)
    }

    /// Skips a range of integers of `width` bits.
    pub(super) fn skip_range(&mut self, width: u64) -> Result<()> {
        let words =
            if width > 64 { self.next().map(|both| (both >> 32) + u64::from(both as u32))? } else { 2 };
        self.take(words).map(drop)
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

#[cold]
fn short_record() -> Error {
    Error::invalid("a bitcode record has too few operands")
}

/// A field that numbers something. One too large to be valid stays so.
#[inline]
pub(super) fn index(field: u64) -> u32 {
    u32::try_from(field).unwrap_or(u32::MAX)
}

/// A field that holds an index plus one, or zero for none.
pub(super) fn optional_index(field: u64) -> Option<u32> {
    field.checked_sub(1).map(index)
}

/// A field whose lowest bit is its sign.
#[inline]
pub(super) fn signed(field: u64) -> i64 {
    match field {
        1 => i64::MIN,
        _ if field & 1 == 0 => (field >> 1) as i64,
        _ => -((field >> 1) as i64),
    }
}

/// Fields that hold one byte each.
pub(super) fn bytes(fields: &[u64]) -> Vec<u8> {
    fields.iter().map(|&field| field as u8).collect()
}
