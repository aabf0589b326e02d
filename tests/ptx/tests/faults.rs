//! The mistakes that the interpreter must catch.

use tinsel_ptx::{Fault, Gpu, Launch};

/// Runs `body` on 64 threads, with the address of 16 bytes of global memory in `%a` and the thread in `%t`.
fn run(body: &str) -> Result<(), Fault> {
    let mut gpu = Gpu::default();
    gpu.step_limit = 100_000;
    let module = gpu.load(&format!(
        ".version 6.3 .target sm_75 .address_size 64
         .const .align 4 .b8 table[8];
         .entry test(.param .b64 buffer) {{
           .reg .b64 %a; .reg .b32 %t, %x; .reg .pred %p;
           .shared .align 4 .b8 tile[16]; .local .align 4 .b8 own[16];
           ld.param.b64 %a, [buffer]; mov.u32 %t, %tid.x; setp.lt.u32 %p, %t, 16;
           {body}
           ret;
         }}"
    ))?;
    let buffer = gpu.upload(&[0u8; 16]);
    gpu.launch(&module, "test", Launch::linear(1, 64), &[&buffer.to_le_bytes()])
}

#[test]
fn sound_code_runs() {
    run("ld.global.nc.b32 %x, [%a]; st.b32 [%a+12], %x; cvta.shared.u64 %a, tile; st.b32 [%a+12], %x; bar.sync 0;")
        .unwrap();
}

#[test]
fn each_mistake_is_a_fault() {
    for (body, message) in [
        ("ld.global.b32 %x, [%a+16];", "out-of-bounds"),
        ("ld.global.b32 %x, [%a+-4];", "out-of-bounds"),
        ("st.shared.b32 [tile+16], 0;", "out-of-bounds"),
        ("ld.global.b32 %x, [%a+2];", "misaligned"),
        ("ld.global.v2.b32 {%x, %t}, [%a+4];", "misaligned"),
        ("ld.local.v2.b32 {%x, %t}, [own];", "misaligned"),
        ("mov.b64 %a, tile; ld.b32 %x, [%a];", "out-of-bounds"),
        ("mov.b64 %a, tile; ld.local.b32 %x, [%a];", "out-of-bounds"),
        ("cvta.shared.u64 %a, tile; ld.global.b32 %x, [%a];", "out-of-bounds"),
        ("cvta.const.u64 %a, table; st.b32 [%a], 0;", "a write to Const"),
        ("ld.global.nc.b32 %x, [%a]; st.global.b8 [%a+3], 0;", "non-coherent"),
        ("@%p bra other; bar.sync 0; ret; other: bar.sync 1;", "different barriers"),
        ("@%p bar.sync 0; shfl.sync.idx.b32 %x, %t, 0, 31, -1;", "never reach"),
        ("vote.sync.ballot.b32 %x, %p, 1;", "not in its own mask"),
        ("again: bra again;", "limit of steps"),
        ("bra nowhere;", "not declared"),
        ("frobnicate.b32 %x, 1;", "unknown instruction"),
        ("trap;", "trap"),
    ] {
        let Fault(fault) = run(body).expect_err(body);
        assert!(fault.contains(message), "{body}: {fault}");
    }
}
