//! NVVM's intrinsics, and its math library, beside LLVM's PTX for them.

use std::fmt::Write;

use tinsel::{Compiler, Input, InputOptions, Options, Tier, nvptx};
use tinsel_gpu_tests::tools;
use tinsel_ptx::{Launch, ptxas};

use crate::{Random, TIERS, compile, load};

/// A result type, a name with alternatives in braces, and arguments. One that is only a type differs by thread.
const COMPARED: &str = "
    float {add,mul,div}.{rn,rz,rm,rp}{,.ftz}.f: float, float
    double {add,mul,div}.{rn,rz,rm,rp}.d: double, double
    float fma.{rn,rz,rm,rp}{,.ftz}.f: float, float, float
    double fma.{rn,rz,rm,rp}.d: double, double, double
    float {rcp,sqrt}.{rn,rz,rm,rp}{,.ftz}.f: float
    double {rcp,sqrt}.{rn,rz,rm,rp}.d: double
    float {floor,ceil,trunc,round,saturate,fabs}{,.ftz}.f: float
    double {floor,ceil,trunc,round,saturate,fabs,rsqrt.approx,rcp.approx.ftz,rsqrt.approx.ftz}.d: double
    float {sin,cos,ex2,lg2,sqrt,rsqrt}.approx{,.ftz}.f: float
    float {sqrt.f,rcp.approx.ftz.f,fabs.f32,fabs.ftz.f32,ex2.approx.f32,ex2.approx.ftz.f32}: float
    float {div.approx.f,div.approx.ftz.f,div.full,div.full.ftz}: float, float
    float f{min,max}{,.ftz}{,.nan}.f: float, float
    double f{min,max}.d: double, double
    half f{min,max}{,.nan}.f16: half, half
    bfloat f{min,max}{,.nan}.bf16: bfloat, bfloat
    half fma.rn.f16: half, half, half
    half {ex2.approx,fabs}.f16: half
    float {i,ui}2f.{rn,rz,rm,rp}: i32
    float {ll,ull}2f.{rn,rz,rm,rp}: i64
    double {i,ui}2d.{rn,rz,rm,rp}: i32
    double {ll,ull}2d.{rn,rz,rm,rp}: i64
    i32 f2{i,ui}.{rn,rz,rm,rp}{,.ftz}: float
    i64 f2{ll,ull}.{rn,rz,rm,rp}{,.ftz}: float
    i32 {d2i.lo,d2i.hi}: double
    i32 d2{i,ui}.{rn,rz,rm,rp}: double
    i64 d2{ll,ull}.{rn,rz,rm,rp}: double
    float d2f.{rn,rz,rm,rp}{,.ftz}: double
    i16 f2h.rn{,.ftz}: float
    bfloat f2bf16.{rn,rz}: float
    <2xhalf> ff2f16x2.{rn,rz}: float, float
    <2xbfloat> ff2bf16x2.{rn,rz}: float, float
    float h2f: i16
    double lohi.i2d: i32, i32
    i16 mulhi.{s,us}: i16, i16
    i32 {mulhi,mul24,min,max}.{i,ui}: i32, i32
    i64 {mulhi,min,max}.{ll,ull}: i64, i64
    i32 {sad.i,sad.ui,prmt,idp4a.s.s,idp4a.s.u,idp4a.u.s,idp4a.u.u,fshl.clamp.i32,fshr.clamp.i32}: i32, i32, i32
    i32 {abs.i,clz.i,popc.i,brev32}: i32
    i32 {clz,popc}.ll: i64
    i32 rotate.b32: i32, i32
    i64 rotate{,.right}.b64: i64, i32
    i32 read.ptx.sreg.{tid,ntid,ctaid,nctaid}.{x,y,z}:
    i32 {read.ptx.sreg.laneid,read.ptx.sreg.warpsize,activemask}:
    i32 shfl.sync.{up,down,bfly,idx}.i32: i32 -1, i32, i32, i32 6175
    {float,i1} shfl.sync.{up,down,bfly,idx}.f32p: i32 -1, float, i32 3, i32 31
    i1 vote.{all,any,uni}.sync: i32 -1, i1
    i32 vote.ballot.sync: i32 -1, i1
    i32 match.any.sync.i64: i32 -1, i64
    {i32,i1} match.all.sync.i32p: i32 -1, i32
    i32 redux.sync.{add,min,max,umin,umax,and,or,xor}: i32, i32 -1
    i32 barrier0.{popc,and,or}: i32
    i32 barrier.cta.red.popc{,.aligned}.all: i32 0, i1
    i1 barrier.cta.red.{and,or}{,.aligned}.all: i32 0, i1
    i1 isspacep.{global,shared,local,const}: ptr %out
    i32 atomic.{add,and,or,xor,min,max,exch,inc,dec}.gen.i.{cta,sys}.i32.p0: ptr %in, i32
    i64 atomic.cas.gen.i.{cta,sys}.i64.p0: ptr %in, i64, i64
    float atomic.{add.gen.f.cta.f32,load.add.f32}.p0: ptr %in, float
    i32 atomic.load.{inc,dec}.32.p0: ptr %in, i32";

/// Those that the interpreter has no meaning for.
const ASSEMBLED: &str = "
    i32 read.ptx.sreg.{warpid,nwarpid,smid,nsmid,gridid,clock,globaltimer.lo,total_smem_size,dynamic_smem_size}:
    i32 read.ptx.sreg.{lanemask.eq,lanemask.le,lanemask.lt,lanemask.ge,lanemask.gt,cluster.ctarank,cluster.nctarank}:
    i32 read.ptx.sreg.{clusterid,nclusterid,cluster.ctaid,cluster.nctaid}.{x,y,z}:
    i64 read.ptx.sreg.{clock64,globaltimer}:
    void {membar.cta,membar.gl,membar.sys,fence.sc.cluster,exit,barrier0}:
    void barrier.cluster.{arrive,wait}{,.aligned}:
    void {nanosleep,bar.warp.sync,barrier.n,bar.sync,barrier.sync,barrier.cta.sync.all,barrier.cta.sync.aligned.all}: i32
    void {barrier,barrier.sync.cnt}: i32 1, i32 64
    void barrier.cta.{sync,arrive}{,.aligned}.count: i32 1, i32 64
    i1 barrier.cta.red.or{,.aligned}.count: i32 1, i32 64, i1
    ptr mapa: ptr %in, i32";

fn alternatives(pattern: &str) -> Vec<String> {
    let Some((before, rest)) = pattern.split_once('{') else { return vec![pattern.to_owned()] };
    let (choices, after) = rest.split_once('}').unwrap();
    choices.split(',').flat_map(|choice| alternatives(&format!("{before}{choice}{after}"))).collect()
}

/// A module with a kernel for each intrinsic in `table`, and their names. Each thread has 32 bytes of each buffer.
fn kernels(table: &str) -> (String, Vec<String>) {
    let (mut ir, mut names) = ("declare i32 @llvm.nvvm.read.ptx.sreg.laneid()\n".to_owned(), Vec::new());
    for (head, args) in table.lines().filter_map(|line| line.trim().split_once(':')) {
        let (result, pattern) = head.split_once(' ').unwrap();
        let (result, args) = (result.replace("<2x", "<2 x "), args.split_terminator(',').map(str::trim));
        let (mut loads, mut values, mut types) = (String::new(), Vec::new(), Vec::new());
        for (at, arg) in args.enumerate() {
            types.push(arg.split(' ').next().unwrap());
            values.push(if arg.contains(' ') { arg.to_owned() } else { format!("{arg} %a{at}") });
            _ = writeln!(
                loads,
                "%p{at} = getelementptr i64, ptr %in, i32 {at}  %w{at} = load i64, ptr %p{at}"
            );
            _ = match types[at] {
                "i1" => writeln!(loads, "%a{at} = trunc i64 %w{at} to i1"),
                ty => writeln!(loads, "%a{at} = load {ty}, ptr %p{at}"),
            };
        }
        for name in alternatives(pattern) {
            let call = format!("call {result} @llvm.nvvm.{name}({})", values.join(", "));
            let call =
                if result == "void" { call } else { format!("%r = {call}  store {result} %r, ptr %out") };
            if !name.ends_with("laneid") {
                _ = writeln!(ir, "declare {result} @llvm.nvvm.{name}({})", types.join(", "));
            }
            _ = writeln!(
                ir,
                "define ptx_kernel void @k{}(ptr %ins, ptr %outs) {{
                   %lane = call i32 @llvm.nvvm.read.ptx.sreg.laneid()
                   %in = getelementptr [4 x i64], ptr %ins, i32 %lane
                   %out = getelementptr [4 x i64], ptr %outs, i32 %lane
                   {loads} {call}
                   ret void
                 }}",
                names.len()
            );
            names.push(name);
        }
    }
    (ir, names)
}

/// Words whose low and whole parts are often special as integers and as floats.
fn operands(random: &mut Random, count: usize) -> Vec<u64> {
    let floats = [0.0, -0.0, 0.5, 1.0, -2.5, 3.5, 1e-40, -1e-310, 3e9, 1e19, f64::INFINITY, f64::NAN];
    let mut next = || {
        let (float, bits) = (random.pick(&floats), random.next());
        let ordinary = (bits as i32) as f64 / 1e8;
        let singles = [float, ordinary].map(|number| u64::from((number as f32).to_bits()));
        random.pick(&[float.to_bits(), ordinary.to_bits(), singles[0], singles[1], bits, bits % 40, u64::MAX])
    };
    (0..count).map(|_| next()).collect()
}

#[test]
fn each_intrinsic_computes_what_it_does_with_llvm() {
    let (ir, names) = kernels(COMPARED);
    let mut devices = [tools::llc(ir.as_bytes(), "sm_90").unwrap(), compile(&ir, "sm_90", Tier::Optimizing)]
        .map(|ptx| load(&ptx));
    let mut random = Random(5);
    for (number, name) in names.iter().enumerate().flat_map(|row| [row; 3]) {
        let inputs = operands(&mut random, 128);
        let [theirs, ours] = devices.each_mut().map(|(gpu, module)| {
            let buffers = [gpu.upload(&inputs), gpu.upload(&[0u64; 128])];
            let args = buffers.map(u64::to_le_bytes);
            gpu.launch(module, &format!("k{number}"), Launch::linear(1, 32), &[&args[0], &args[1]]).unwrap();
            buffers.map(|buffer| gpu.download::<u64>(buffer, 128).unwrap()).concat()
        });
        let difference = ours.iter().zip(&theirs).position(|(ours, theirs)| ours != theirs);
        assert_eq!(
            difference.map(|at| format!(
                "{:x?}: {:x}, not {:x}",
                &inputs[at & 124..][..3],
                ours[at],
                theirs[at]
            )),
            None,
            "{name}"
        );
    }
}

#[test]
fn the_other_intrinsics_assemble() {
    let (ir, names) = kernels(ASSEMBLED);
    assert_eq!(compile(&ir, "sm_90", Tier::Fast).matches(".entry").count(), names.len());
}

#[test]
fn nvidias_math_library_computes_what_it_does_with_llvm() {
    let library =
        tools::optimized(&std::fs::read(ptxas::toolkit().join("nvvm/libdevice/libdevice.10.bc")).unwrap())
            .unwrap();
    let reference = tools::llc(&library, "sm_75").unwrap();
    let (mut their_gpu, theirs) = load(&reference);
    // Functions of numbers alone. The others return more through pointers.
    let has_pointer = |name: &str| {
        ["sincos", "frexp", "modf", "remquo", "nan", "norm"].iter().any(|part| name.contains(part))
    };
    let headers =
        reference.split(".visible .func").skip(1).filter_map(|text| text.split_once('{')).map(|text| text.0);
    let signatures = headers.filter_map(|header| header.split_once(") ")?.1.split_once('('));
    // The order of a Bessel function is a trip count.
    let signatures: Vec<_> = signatures
        .filter(|row| !has_pointer(row.0) && !["jn", "yn"].contains(&row.0.get(5..7).unwrap()))
        .collect();
    assert!(signatures.len() > 300);
    for tier in TIERS {
        let ptx = tools::tinsel(&library, "sm_75", tier).unwrap();
        ptxas::assemble(&ptx).unwrap();
        let ((mut gpu, ours), mut random) = (load(&ptx), Random(6));
        for &(name, params) in signatures.iter().flat_map(|row| [row; 24]) {
            let sizes =
                params.split(".param ").skip(1).map(|param| if param.starts_with(".b64") { 8 } else { 4 });
            let words: Vec<_> = operands(&mut random, 4).into_iter().map(u64::to_le_bytes).collect();
            let args: Vec<&[u8]> = sizes.zip(&words).map(|(bytes, word)| &word[..bytes]).collect();
            let results =
                [gpu.call(&ours, name, &args).unwrap(), their_gpu.call(&theirs, name, &args).unwrap()];
            let is_nan = |bytes: &Vec<u8>| match bytes[..].try_into() {
                Ok(double) => f64::from_le_bytes(double).is_nan(),
                Err(_) => bytes[..].try_into().is_ok_and(|single| f32::from_le_bytes(single).is_nan()),
            };
            assert!(
                results[0] == results[1] || results.iter().all(is_nan),
                "{name}({args:x?}): {results:x?}"
            );
        }
    }
}

#[test]
fn a_module_links_against_nvidias_math_library() {
    let library = std::fs::read(ptxas::toolkit().join("nvvm/libdevice/libdevice.10.bc")).unwrap();
    let module = b"
        declare float @__nv_sinf(float)
        define float @sine(float %x) {
          %y = call float @__nv_sinf(float %x)
          ret float %y
        }";
    for tier in TIERS {
        let options = InputOptions { data_layout: Some(nvptx::DATA_LAYOUT), tier, ..InputOptions::default() };
        let input = Input::with_libraries(module, &[&library], options).unwrap();
        let compiler = Compiler::new(nvptx::TRIPLE, Options { tier, ..Options::default() }).unwrap();
        let ptx = compiler.compile(&input).unwrap().assembly().unwrap();
        assert!(!ptx.contains("__nv_cosf") && !ptx.contains("reflect"));
        ptxas::assemble(&ptx).unwrap();
        let (mut gpu, loaded) = load(&ptx);
        for x in [0.5f32, -3.0, 1e9] {
            let sine = f32::from_le_bytes(
                gpu.call(&loaded, "sine", &[&x.to_le_bytes()]).unwrap().try_into().unwrap(),
            );
            assert!((f64::from(sine) - f64::from(x).sin()).abs() < 1e-6, "{x}: {sine}");
        }
    }
}
