//! The functions that the driver provides: `vprintf`, `malloc` and `free`.

use crate::access::number;
use crate::block::Grid;
use crate::memory::Space;
use crate::thread::Thread;
use crate::{Result, fault};

impl Thread<'_> {
    pub(crate) fn system_call(&mut self, grid: &mut Grid, name: &str, args: &[&[u8]]) -> Result<Vec<u8>> {
        let args: Vec<u64> = args.iter().map(|arg| number(arg) as u64).collect();
        match (name, args.as_slice()) {
            ("vprintf", &[format, values]) => Ok(self.print(grid, format, values)?.to_le_bytes().into()),
            ("malloc", &[bytes]) => Ok(grid.gpu.global.add_garbage(bytes as usize, 16).to_le_bytes().into()),
            ("free", &[address]) => grid.gpu.free(address).map(|()| Vec::new()),
            _ => Err(fault!("`{name}` is not defined")),
        }
    }

    /// Takes the next value from a buffer in which each is aligned to its size.
    fn take(&mut self, grid: &mut Grid, address: &mut u64, bytes: u64) -> Result<u64> {
        *address = address.next_multiple_of(bytes) + bytes;
        let place = Space::of_generic(*address - bytes);
        Ok(number(self.memory(grid, place, bytes as usize, None)?) as u64)
    }

    fn string(&mut self, grid: &mut Grid, mut address: u64) -> Result<String> {
        let mut text = Vec::new();
        while let byte @ 1.. = self.take(grid, &mut address, 1)? {
            text.push(byte as u8);
        }
        Ok(String::from_utf8_lossy(&text).into_owned())
    }

    /// Knows conversions without flags, width or precision, and gives how many there were.
    fn print(&mut self, grid: &mut Grid, format: u64, mut values: u64) -> Result<u32> {
        let (format, mut count) = (self.string(grid, format)?, 0);
        let mut rest = format.as_str();
        while let Some((plain, conversion)) = rest.split_once('%') {
            let letters = conversion.trim_start_matches('l');
            let (letter, after) = letters.split_at_checked(1).unwrap_or_default();
            let long = letters.len() < conversion.len() || matches!(letter, "f" | "s");
            let value = self.take(grid, &mut values, if long { 8 } else { 4 })?;
            let text = match letter {
                "d" if long => (value as i64).to_string(),
                "d" => (value as i32).to_string(),
                "u" => value.to_string(),
                "x" => format!("{value:x}"),
                "c" => char::from(value as u8).to_string(),
                "f" => format!("{:.6}", f64::from_bits(value)),
                "s" => self.string(grid, value)?,
                _ => return Err(fault!("unknown conversion in {format:?}")),
            };
            grid.gpu.printed.extend([plain, &text]);
            (rest, count) = (after, count + 1);
        }
        grid.gpu.printed.push_str(rest);
        Ok(count)
    }
}
