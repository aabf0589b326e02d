//! What loading needs to know of x86-64.

use object::elf::{self, RelocationType};

/// The size of a stub, and of the table entry that holds one.
pub(super) const STUB_BYTES: usize = 8;

/// What a relocation's field is computed from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Reference {
    /// The target's address.
    Address,
    /// The address of the target or of a stub that jumps to it.
    Call,
    /// The address of a word that holds the target's address.
    Indirect,
    /// The address of the argument for `__tls_get_addr` that gives the target.
    ThreadLocal,
    /// The same for the start of the module's thread-locals.
    ThreadLocalBlock,
    /// The target's distance from the start of the module's thread-locals.
    ThreadLocalOffset,
}

/// How a relocation's field is filled.
#[derive(Clone, Copy, Debug)]
pub(super) struct Field {
    pub(super) reference: Reference,
    pub(super) bytes: usize,
    /// Whether the field's own address is subtracted.
    pub(super) is_relative: bool,
}

/// The meaning of a relocation type, if position-independent code that is loaded late can use it.
#[inline]
pub(super) fn field(kind: u32) -> Option<Field> {
    let (reference, bytes, is_relative) = match RelocationType(kind) {
        elf::R_X86_64_64 => (Reference::Address, 8, false),
        elf::R_X86_64_PC64 => (Reference::Address, 8, true),
        elf::R_X86_64_PC32 => (Reference::Address, 4, true),
        elf::R_X86_64_PC16 => (Reference::Address, 2, true),
        elf::R_X86_64_PC8 => (Reference::Address, 1, true),
        elf::R_X86_64_PLT32 => (Reference::Call, 4, true),
        elf::R_X86_64_GOTPCREL | elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX => {
            (Reference::Indirect, 4, true)
        }
        elf::R_X86_64_TLSGD => (Reference::ThreadLocal, 4, true),
        elf::R_X86_64_TLSLD => (Reference::ThreadLocalBlock, 4, true),
        elf::R_X86_64_DTPOFF32 => (Reference::ThreadLocalOffset, 4, false),
        elf::R_X86_64_DTPOFF64 => (Reference::ThreadLocalOffset, 8, false),
        _ => return None,
    };
    Some(Field { reference, bytes, is_relative })
}

/// The distance to `to` from the end of an instruction that ends at `end`.
fn displacement(end: u64, to: u64) -> [u8; 4] {
    (to.wrapping_sub(end) as u32).to_le_bytes()
}

/// `jmp *slot(%rip)`, for the address `at`.
pub(super) fn stub(at: u64, slot: u64) -> [u8; STUB_BYTES] {
    let [a, b, c, d] = displacement(at + 6, slot);
    [0xff, 0x25, a, b, c, d, 0xcc, 0xcc]
}

/// Code for `at` that turns `atexit(f)` into `__cxa_atexit(f, null, handle)`, which the word at `slot` addresses.
pub(super) fn atexit_thunk(at: u64, handle: u64, slot: u64) -> [u8; 3 * STUB_BYTES] {
    let [a, b, c, d] = displacement(at + 9, handle);
    let mut code = [0xcc; 3 * STUB_BYTES];
    // xor %esi, %esi; lea handle(%rip), %rdx
    code[..9].copy_from_slice(&[0x31, 0xf6, 0x48, 0x8d, 0x15, a, b, c, d]);
    code[9..][..STUB_BYTES].copy_from_slice(&stub(at + 9, slot));
    code
}
