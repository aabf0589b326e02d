//! A function that can be replaced while other threads call it.

use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use tinsel_mir::{Align, Result};

use super::memory::{Extent, Memory, OpenMemory, Segment};
use super::{Function, lock, x86};

/// A function that can be replaced while other threads call it, as when a tier compiles it again.
///
/// Rust calls it through [`get`](Self::get), and an old version is freed when its last call returns. Generated
/// code calls it at [`entry`](Self::entry).
#[derive(Debug)]
pub struct Replaceable<F> {
    versions: Mutex<Versions<F>>,
    entry: usize,
    /// The address of the word that the entry jumps through.
    word: usize,
    _memory: Memory,
}

#[derive(Debug)]
struct Versions<F> {
    current: Function<F>,
    /// The versions that a call through the entry may still be in, once its address has been given out.
    retired: Option<Vec<Function<F>>>,
}

impl<F> Replaceable<F> {
    /// Starts as `function`.
    pub fn new(function: Function<F>) -> Result<Replaceable<F>> {
        let word = Extent { size: 8, align: Align::covering(8) };
        let mut memory = OpenMemory::new([word, Extent::default(), word], false)?;
        let (entry, word) = (memory.address(Segment::Code), memory.address(Segment::Variables));
        memory.bytes(Segment::Code).copy_from_slice(&x86::stub(entry, word));
        memory.bytes(Segment::Variables).copy_from_slice(&function.address().addr().to_le_bytes());
        let versions = Mutex::new(Versions { current: function, retired: None });
        Ok(Replaceable { versions, entry: entry as usize, word: word as usize, _memory: memory.seal()? })
    }

    /// The current version.
    pub fn get(&self) -> Function<F> {
        lock(&self.versions).current.clone()
    }

    /// Makes later calls go to `function`, and gives the old version. Calls in progress finish in that.
    pub fn replace(&self, function: Function<F>) -> Function<F> {
        let mut versions = lock(&self.versions);
        // SAFETY: The word is aligned, lives as long as `self`, and is only ever accessed atomically.
        let word = unsafe { AtomicUsize::from_ptr(ptr::with_exposed_provenance_mut(self.word)) };
        word.store(function.address().addr(), Ordering::Release);
        let old = std::mem::replace(&mut versions.current, function);
        if let Some(retired) = &mut versions.retired {
            retired.push(old.clone());
        }
        old
    }

    /// An address that always leads to the current version, for as long as this lives.
    ///
    /// Nothing says when a call through it returns, so from now on old versions are kept until
    /// [`free_retired`](Self::free_retired).
    pub fn entry(&self) -> *const u8 {
        lock(&self.versions).retired.get_or_insert_default();
        ptr::with_exposed_provenance(self.entry)
    }

    /// Lets go of the versions that were replaced. No call through [`entry`](Self::entry) may still be in one.
    pub fn free_retired(&self) {
        // They are dropped after the lock, since their destructors may use it.
        let retired = lock(&self.versions).retired.as_mut().map(std::mem::take);
        drop(retired);
    }
}
