//! gdb's JIT interface: a list of ELF objects in memory, and a function that gdb stops at when the list changes.

use std::ptr;
use std::sync::Mutex;

use super::lock;

const REGISTER: u32 = 1;
const UNREGISTER: u32 = 2;

#[repr(C)]
struct Entry {
    next: *mut Entry,
    previous: *mut Entry,
    object: *const u8,
    size: u64,
}

#[repr(C)]
struct Descriptor {
    version: u32,
    action: u32,
    relevant: *mut Entry,
    first: *mut Entry,
}

#[unsafe(export_name = "__jit_debug_descriptor")]
static mut DESCRIPTOR: Descriptor =
    Descriptor { version: 1, action: 0, relevant: ptr::null_mut(), first: ptr::null_mut() };

/// Guards the descriptor and the links of every entry.
static LIST: Mutex<()> = Mutex::new(());

#[unsafe(export_name = "__jit_debug_register_code")]
#[inline(never)]
extern "C" fn notify() {
    // Otherwise the call, and the stores that only gdb reads, could be optimized away.
    std::hint::black_box(&raw const DESCRIPTOR);
}

/// An object that gdb knows of, until this is dropped.
#[derive(Debug)]
pub(super) struct Registration {
    entry: usize,
    _object: Vec<u8>,
}

impl Registration {
    pub(super) fn new(object: Vec<u8>) -> Registration {
        let _guard = lock(&LIST);
        // SAFETY: The lock is held, and each entry in the list is alive until it is unlinked.
        unsafe {
            let (next, previous) = (DESCRIPTOR.first, ptr::null_mut());
            let entry = Box::into_raw(Box::new(Entry {
                next,
                previous,
                object: object.as_ptr(),
                size: object.len() as u64,
            }));
            if !next.is_null() {
                (*next).previous = entry;
            }
            (DESCRIPTOR.first, DESCRIPTOR.relevant, DESCRIPTOR.action) = (entry, entry, REGISTER);
            notify();
            Registration { entry: entry.expose_provenance(), _object: object }
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let _guard = lock(&LIST);
        let entry = ptr::with_exposed_provenance_mut::<Entry>(self.entry);
        // SAFETY: As in `new`, which boxed this entry.
        unsafe {
            let Entry { next, previous, .. } = *entry;
            *(if previous.is_null() { &raw mut DESCRIPTOR.first } else { &raw mut (*previous).next }) = next;
            if !next.is_null() {
                (*next).previous = previous;
            }
            (DESCRIPTOR.relevant, DESCRIPTOR.action) = (entry, UNREGISTER);
            notify();
            drop(Box::from_raw(entry));
        }
    }
}
