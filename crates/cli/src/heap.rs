//! Huge pages for the heap.
//!
//! A compilation touches each page of a few megabytes once, and the faults take a tenth of its time. One huge
//! page costs far less than the 512 faults that it saves.

/// A smaller input needs too little memory to pay for clearing a huge page.
const SMALLEST_INPUT: usize = 32 << 10;

/// Prepares the heap for compiling an input of this size. It changes only how fast that goes.
pub(crate) fn prepare(input_bytes: usize) {
    if input_bytes >= SMALLEST_INPUT {
        use_huge_pages();
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "calls to the C library")]
fn use_huge_pages() {
    const HUGE_PAGE: usize = 2 << 20;
    /// The most that the GNU C library takes from its main heap at once.
    const LARGEST_BLOCK: usize = 32 << 20;
    const RESERVED: usize = LARGEST_BLOCK - HUGE_PAGE / 2;

    // SAFETY: The advice covers only the block, whose contents do not matter.
    unsafe {
        // Large blocks come from the main heap too, and it never shrinks.
        libc::mallopt(libc::M_MMAP_THRESHOLD, LARGEST_BLOCK as i32);
        libc::mallopt(libc::M_TRIM_THRESHOLD, i32::MAX);
        let block = libc::malloc(RESERVED);
        if block.is_null() {
            return;
        }
        let skipped = block.align_offset(HUGE_PAGE);
        libc::madvise(
            block.byte_add(skipped),
            (RESERVED - skipped) / HUGE_PAGE * HUGE_PAGE,
            libc::MADV_HUGEPAGE,
        );
        // All but the part before the first huge page goes back, and later blocks come from there.
        std::hint::black_box(libc::realloc(block, skipped.max(1)));
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn use_huge_pages() {}
