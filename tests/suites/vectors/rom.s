# The firmware of the emulated machine: enters long mode with all vector state on, and runs the program.

    .set SIZE, 0x200000
    .set PROGRAM, 0x100000
    .incbin "program.bin"

    .org SIZE - 0x10000
    .code16
start:
    # Page tables that map the first and the fourth gigabyte to themselves.
    movl $0x2003, 0x1000
    movl $0x83, 0x2000
    movl $0xC0000083, 0x2018
    mov $0x1000, %eax
    mov %eax, %cr3
    # PAE, OSFXSR, OSXMMEXCPT and OSXSAVE.
    mov $0x40620, %eax
    mov %eax, %cr4
    # EFER.LME.
    mov $0xC0000080, %ecx
    mov $0x100, %eax
    xor %edx, %edx
    wrmsr
    lgdtl %cs:descriptors - start
    # Paging, protection, and a numeric coprocessor.
    mov $0x80000033, %eax
    mov %eax, %cr0
    ljmpl $8, $0xF0000 + long_mode - start

    .code64
long_mode:
    # XCR0: x87, SSE, AVX, and the three parts of AVX-512.
    xor %ecx, %ecx
    xor %edx, %edx
    mov $0xE7, %eax
    xsetbv
    fninit
    mov $0x3000000, %esp
    mov $0x100000000 - SIZE, %esi
    mov $PROGRAM, %edi
    mov $SIZE / 8, %ecx
    rep movsq
    mov $PROGRAM, %eax
    call *%rax

    .balign 8
table:
    .quad 0, 0x00209A0000000000
descriptors:
    .word 15
    .long 0xF0000 + table - start

    .code16
    .org SIZE - 16
    ljmp $0xF000, $0
    .org SIZE
