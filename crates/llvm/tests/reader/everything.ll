; Every instruction, and most of what a module can say about a global.
source_filename = "everything"
target triple = "x86_64-unknown-linux-gnu"
module asm "nop"

$group = comdat any

%Pair = type { i32, %Inner }
%Inner = type <{ i8, [2 x double] }>

@text = private unnamed_addr constant [4 x i8] c"a;}\00", align 1
@pair = weak_odr hidden global %Pair { i32 -1, %Inner <{ i8 2, [2 x double] [double 1.0e+2, double 0x7FF8000000000000] }> }, comdat($group)
@table = internal constant [2 x ptr] [ptr getelementptr inbounds (i8, ptr @pair, i64 4), ptr blockaddress(@control, %far)], section ".table"
@lanes = protected global <3 x i7> <i7 1, i7 poison, i7 -1>, align 16
@shared = common global i65 0
@local = external thread_local(initialexec) global i32
@maybe = extern_weak global i8
@far = dso_local addrspace(1) externally_initialized global fp128 0xL00000000000000013FFF000000000000
@llvm.used = appending global [1 x ptr] [ptr @table], section "llvm.metadata"
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 7, ptr @nothing, ptr @pair }]

declare i32 @personality(...)
declare { i64, i8 } @outside(ptr byval(%Pair) align 16, i8 signext, ...) nonlazybind

define linkonce_odr void @nothing() comdat($group) align 32 {
  ret void
}

define internal fastcc zeroext i1 @scalars(i32 %a, double %x, ptr noalias readonly %p) #0 {
  %1 = add nuw nsw i32 3, %a
  %2 = sub i32 %1, %a
  %3 = udiv exact i32 %2, 4
  %4 = or disjoint i32 %3, 1
  %5 = srem i32 %4, %a
  %6 = ashr i32 %5, 2
  %7 = zext nneg i32 %6 to i128
  %8 = mul i128 %7, 170141183460469231731687303715884105727
  %9 = trunc nuw i128 %8 to i16
  %10 = sitofp i16 %9 to float
  %11 = fpext float %10 to double
  %12 = fmul contract nsz double %11, %x
  %13 = fneg fast double %12
  %14 = fcmp nnan ult double %13, -2.5e-1
  %15 = ptrtoint ptr %p to i32
  %16 = inttoptr i32 %15 to ptr
  %17 = addrspacecast ptr %16 to ptr addrspace(1)
  %18 = icmp samesign ugt ptr addrspace(1) @far, %17
  %19 = select i1 %14, i1 %18, i1 true, !unpredictable !{}
  %20 = freeze i1 %19
  ret i1 %20
}

define <2 x i64> @vectors(<4 x float> %v, i32 %i, <1 x double> %one) {
  %lane = extractelement <4 x float> %v, i32 %i
  %start = insertelement <4 x float> poison, float %lane, i64 0
  %splat = shufflevector <4 x float> %start, <4 x float> poison, <4 x i32> zeroinitializer
  %mixed = shufflevector <4 x float> %splat, <4 x float> <float 1.0, float undef, float 2.0, float 3.0>, <2 x i32> <i32 6, i32 poison>
  %wide = fptoui <2 x float> %mixed to <2 x i64>
  %twice = shufflevector <1 x double> %one, <1 x double> %one, <2 x i32> <i32 0, i32 1>
  %bits = bitcast <2 x double> %twice to <2 x i64>
  %turned = call <2 x i64> @llvm.fshl.v2i64(<2 x i64> %wide, <2 x i64> %wide, <2 x i64> splat (i64 3))
  %sum = xor <2 x i64> %turned, %bits
  ret <2 x i64> %sum
}

define i32 @memory(i64 %n, ptr %list) sspstrong {
  %fixed = alloca %Pair, align 64
  %dynamic = alloca i32, i64 %n
  %field = getelementptr inbounds nuw %Pair, ptr %fixed, i64 %n, i32 1, i32 1, i64 1
  store volatile double 0.0, ptr %field, align 1, !nontemporal !{i32 1}
  call void @llvm.memcpy.p0.p0.i64(ptr align 4 %dynamic, ptr align 16 @pair, i64 %n, i1 false)
  %mine = call ptr @llvm.threadlocal.address.p0(ptr @local)
  %old = atomicrmw volatile umax ptr %mine, i32 1 syncscope("singlethread") release
  %both = cmpxchg weak ptr %dynamic, i32 %old, i32 2 release acquire, align 4
  %seen = extractvalue { i32, i1 } %both, 0
  store atomic i32 %seen, ptr %mine seq_cst, align 4
  fence acq_rel
  %again = load atomic i32, ptr %mine unordered, align 4
  %next = va_arg ptr %list, i32
  %result = call i32 asm sideeffect inteldialect "add $0, $1", "=r,r,0"(i32 %again, i32 %next)
  ret i32 %result
}

define i64 @control(i32 %n, ptr %p) personality ptr @personality {
entry:
  switch i32 %n, label %call [ i32 1, label %far
                               i32 2, label %far
                               i32 3, label %jump ], !prof !{!"branch_weights", i32 9, i32 1, i32 2, i32 3}
jump:
  indirectbr ptr %p, [label %far, label %stop]
stop:
  unreachable
call:
  %got = invoke { i64, i8 } (ptr, i8, ...) @outside(ptr byval(%Pair) %p, i8 1, double 2.0) cold to label %fine unwind label %pad
fine:
  %first = extractvalue { i64, i8 } %got, 0
  br label %far
pad:
  %from = phi i64 [ 5, %call ]
  %caught = landingpad { ptr, i32 } cleanup catch ptr @maybe filter [1 x ptr] [ptr @text]
  %selector = extractvalue { ptr, i32 } %caught, 1
  %wanted = call i32 @llvm.eh.typeid.for.p0(ptr @maybe)
  %is_mine = icmp eq i32 %selector, %wanted
  br i1 %is_mine, label %far, label %rethrow
rethrow:
  resume { ptr, i32 } %caught
far:
  %value = phi i64 [ 0, %entry ], [ 0, %entry ], [ 1, %jump ], [ %first, %fine ], [ %from, %pad ]
  %result = musttail call i64 @control(i32 0, ptr @other_name)
  ret i64 %result
}

define internal ptr @resolve() {
  ret ptr @picked
}

@other_name = alias i8, getelementptr (i8, ptr @pair, i64 2)
@picked = ifunc void (), ptr @resolve

attributes #0 = { noredzone memory(argmem: read) "frame-pointer"="all" "target-cpu"="haswell" "unknown"="harmless" }

!llvm.module.flags = !{!0}
!0 = !{i32 8, !"cf-protection-branch", i32 1}
