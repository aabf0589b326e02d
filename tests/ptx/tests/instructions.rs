//! Instructions on the operands where their definitions have corners.

use tinsel_ptx::Gpu;

#[test]
fn corners_follow_the_specification() {
    for (code, expected) in [
        ("shl.b32 %r, 1, 32;", 0u32),
        ("shr.s32 %r, -8, 99;", u32::MAX),
        ("shf.l.wrap.b32 %r, 0x80000000, 1, 33;", 3),
        ("shf.r.clamp.b32 %r, 5, 7, 33;", 7),
        ("bfe.s32 %r, 0x0f00, 8, 4;", u32::MAX),
        ("bfi.b32 %r, 0xff, 1, 4, 4;", 0xf1),
        ("bfind.shiftamt.u32 %r, 1;", 31),
        ("prmt.b32 %r, 0x44332211, 0x88776655, 0xf740;", 0xff88_5511),
        ("mul.hi.s32 %r, -1, 2;", u32::MAX),
        ("mul.hi.u32 %r, -1, 2;", 1),
        ("add.cc.u32 %r, -1, 1; addc.u32 %r, 4, 5;", 10),
        ("sub.cc.u32 %r, 0, 1; subc.u32 %r, 9, 5;", 3),
        ("lop3.b32 %r, 0xf0, 0xcc, 0xaa, 0x1a;", 0x1a),
        ("cvt.s32.s8 %r, 0x180;", 0xffff_ff80),
        ("cvt.rzi.s32.f32 %r, 0f7F800000;", 0x7fff_ffff),
        ("cvt.rzi.u32.f32 %r, 0f7FC00000;", 0),
        ("cvt.rni.s32.f32 %r, 0f40200000;", 2),
        ("cvt.rz.f32.u32 %r, -1;", 0x4f7f_ffff),
        ("cvt.rn.f16x2.f32 %r, 0f3F800000, 0f40000000;", 0x3c00_4000),
        ("add.rp.f32 %r, 0f3F800000, 0f00000001;", 0x3f80_0001),
        ("add.rm.f32 %r, 0f3F800000, 0fBF800000;", 0x8000_0000),
        ("add.ftz.f32 %r, 0f00000001, 0f00000001;", 0),
        ("mul.rn.f32 %r, 0f80000000, 0f3F800000;", 0x8000_0000),
        ("sqrt.rp.f32 %r, 0f40000000;", 0x3fb5_04f4),
        ("div.rz.f32 %r, 0f3F800000, 0f40400000;", 0x3eaa_aaaa),
        ("min.f32 %r, 0f00000000, 0f80000000;", 0x8000_0000),
        ("max.f32 %r, 0f7FC00000, 0f3F800000;", 0x3f80_0000),
        ("max.NaN.f32 %r, 0f7FC00000, 0f3F800000;", 0x7fff_ffff),
    ] {
        let ptx = format!(
            ".version 7.0 .target sm_80 .address_size 64
             .func (.param .b32 result) test() {{ .reg .b32 %r; {code} st.param.b32 [result], %r; ret; }}"
        );
        let mut gpu = Gpu::default();
        let module = gpu.load(&ptx).unwrap();
        assert_eq!(gpu.call(&module, "test", &[]).unwrap(), expected.to_le_bytes(), "{code}");
    }
}
