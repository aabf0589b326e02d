//! Huge pages for the heap.
//!
//! A compilation touches each page of a few megabytes once, and the faults take a tenth of its time. One huge
//! page costs far less than the 512 faults that it saves.

/// A smaller input needs too little memory to pay for clearing a huge page.
const SMALLEST_INPUT: usize = 32 << 10;
/// How much address space to set aside. Only the pages that are touched take memory.
const HEAP_PER_INPUT_BYTE: usize = 64;
const SMALLEST_HEAP: usize = 32 << 20;

/// Prepares the heap for compiling an input of this size. It changes only how fast that goes.
pub(crate) fn prepare(input_bytes: usize) {
    if input_bytes >= SMALLEST_INPUT {
        use_huge_pages(input_bytes.saturating_mul(HEAP_PER_INPUT_BYTE).clamp(SMALLEST_HEAP, 2 << 30));
    }
}

/// Prepares it for the disassembler, whose tables fill a huge page however small the input was.
pub(crate) fn prepare_for_disassembly(input_bytes: usize) {
    if input_bytes < SMALLEST_INPUT {
        use_huge_pages(SMALLEST_HEAP);
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "calls to the C library")]
fn use_huge_pages(reserved: usize) {
    const HUGE_PAGE: usize = 2 << 20;

    // SAFETY: The advice covers only the block, whose contents do not matter.
    unsafe {
        // Large blocks come from the main heap too, and it never shrinks.
        libc::mallopt(libc::M_MMAP_MAX, 0);
        libc::mallopt(libc::M_TRIM_THRESHOLD, i32::MAX);
        let block = libc::malloc(reserved);
        if block.is_null() {
            return;
        }
        let skipped = block.align_offset(HUGE_PAGE);
        libc::madvise(
            block.byte_add(skipped),
            (reserved - skipped) / HUGE_PAGE * HUGE_PAGE,
            libc::MADV_HUGEPAGE,
        );
        // All but the part before the first huge page goes back, and later blocks come from there.
        std::hint::black_box(libc::realloc(block, skipped.max(1)));
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn use_huge_pages(_reserved: usize) {}
