//! Thread-local variables.
//!
//! Loaded code calls [`address`] in place of `__tls_get_addr`. As with the C library's, a thread gets its copy of
//! a module's variables on first use, and keeps it until the thread ends or another module takes the slot.

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ffi::c_void;
use std::ptr;
use std::sync::{Arc, LazyLock, Mutex};

use super::{host, lock};

/// How many times the C library goes over the destructors of a thread's keys.
const DESTRUCTOR_ROUNDS: u32 = 4;

static SLOTS: Mutex<Slots> = Mutex::new(Slots { next_id: 1, count: 0, freed: Vec::new() });

struct Slots {
    next_id: u64,
    count: usize,
    freed: Vec<usize>,
}

/// Where a thread gets its copy of some thread-locals from.
#[derive(Debug)]
pub(super) enum Origin {
    /// A module's own: the address and length of their initial bytes, after which they are zero.
    Template { start: usize, len: usize, layout: Layout },
    /// One variable of the process, by name.
    Host(Box<[u8]>),
}

/// A block of thread-locals that loaded code can ask for.
#[derive(Debug)]
pub(super) struct Block {
    /// Its place in every thread's table.
    slot: usize,
    /// Tells it from earlier blocks in the same slot.
    id: u64,
    origin: Origin,
}

impl Block {
    /// Code holds the block's address, so it must not move.
    pub(super) fn new(origin: Origin) -> Arc<Block> {
        let mut slots = lock(&SLOTS);
        slots.next_id += 1;
        let slot = slots.freed.pop().unwrap_or_else(|| {
            slots.count += 1;
            slots.count - 1
        });
        Arc::new(Block { slot, id: slots.next_id, origin })
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        lock(&SLOTS).freed.push(self.slot);
    }
}

/// The argument of [`address`].
#[repr(C)]
pub(super) struct Index {
    block: *const Block,
    offset: usize,
}

/// One thread's copy of a [`Block`].
struct Instance {
    id: u64,
    start: *mut u8,
    /// How it was allocated, unless it belongs to the process.
    layout: Option<Layout>,
}

impl Drop for Instance {
    fn drop(&mut self) {
        if let Some(layout) = self.layout {
            // SAFETY: `instantiate` allocated it with this layout.
            unsafe { alloc::dealloc(self.start, layout) };
        }
    }
}

#[derive(Default)]
struct Table {
    instances: Vec<Option<Instance>>,
    destructor_rounds: u32,
}

thread_local! {
    /// It has no destructor, since loaded code's own destructors may need it after Rust's have run.
    static TABLE: Cell<*mut Table> = const { Cell::new(ptr::null_mut()) };
}

/// The key whose destructor frees a thread's table. Without one, the table outlives its thread.
static KEY: LazyLock<Option<libc::pthread_key_t>> = LazyLock::new(|| {
    let mut key = 0;
    // SAFETY: The destructor takes what `free_at_exit` stores.
    (unsafe { libc::pthread_key_create(&raw mut key, Some(free_table)) } == 0).then_some(key)
});

fn free_at_exit(table: *mut Table) {
    if let Some(key) = *KEY {
        // SAFETY: The key exists.
        unsafe { libc::pthread_setspecific(key, table.cast()) };
    }
}

/// Waits for the last round, since other keys' destructors may be loaded code.
unsafe extern "C" fn free_table(table: *mut c_void) {
    let table = table.cast::<Table>();
    // SAFETY: It is this thread's table, from `Box::into_raw`.
    unsafe {
        (*table).destructor_rounds += 1;
        if (*table).destructor_rounds < DESTRUCTOR_ROUNDS {
            return free_at_exit(table);
        }
        TABLE.set(ptr::null_mut());
        drop(Box::from_raw(table));
    }
}

/// This thread's address of a thread-local.
///
/// # Safety
/// The index's block and its template must be alive, as they are while their module's code runs.
pub(super) unsafe extern "C" fn address(index: &Index) -> *mut u8 {
    // SAFETY: The caller vouches for the block, and only this thread uses its table.
    unsafe {
        let block = &*index.block;
        let start = match TABLE.get().as_ref().and_then(|table| table.instances.get(block.slot)) {
            Some(Some(instance)) if instance.id == block.id => instance.start,
            _ => instantiate(block),
        };
        start.wrapping_add(index.offset)
    }
}

/// # Safety
/// As for [`address`].
#[cold]
unsafe fn instantiate(block: &Block) -> *mut u8 {
    let (start, layout) = match block.origin {
        Origin::Host(ref name) => {
            (ptr::with_exposed_provenance_mut(host::in_process(name).unwrap_or(0)), None)
        }
        // SAFETY: The layout is not empty, and has room for the template.
        Origin::Template { start, len, layout } => unsafe {
            let copy = alloc::alloc_zeroed(layout);
            if copy.is_null() {
                alloc::handle_alloc_error(layout);
            }
            copy.copy_from_nonoverlapping(ptr::with_exposed_provenance(start), len);
            (copy, Some(layout))
        },
    };
    if TABLE.get().is_null() {
        TABLE.set(Box::into_raw(Box::default()));
        free_at_exit(TABLE.get());
    }
    // SAFETY: The table exists, and only this thread uses it.
    let instances = unsafe { &mut (*TABLE.get()).instances };
    if instances.len() <= block.slot {
        instances.resize_with(block.slot + 1, || None);
    }
    instances[block.slot] = Some(Instance { id: block.id, start, layout });
    start
}
