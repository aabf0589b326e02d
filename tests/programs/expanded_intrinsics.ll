; The intrinsics that MIR has no operation for, and that the reader expands. Arguments hide the operands.

@integers = private constant [17 x i8] c"%ld %ld %ld %ld\0A\00"
@floats = private constant [13 x i8] c"%g %g %g %g\0A\00"
declare i32 @printf(ptr, ...)
declare void @never_defined()

define internal void @show(<4 x i16> %narrow) {
  %lanes = sext <4 x i16> %narrow to <4 x i64>
  %a = extractelement <4 x i64> %lanes, i32 0
  %b = extractelement <4 x i64> %lanes, i32 1
  %c = extractelement <4 x i64> %lanes, i32 2
  %d = extractelement <4 x i64> %lanes, i32 3
  call i32 (ptr, ...) @printf(ptr @integers, i64 %a, i64 %b, i64 %c, i64 %d)
  ret void
}

define internal void @arithmetic(<4 x i16> %a, <4 x i16> %b) {
  %scmp = call <4 x i16> @llvm.scmp(<4 x i16> %a, <4 x i16> %b)
  call void @show(<4 x i16> %scmp)
  %ucmp = call <4 x i16> @llvm.ucmp(<4 x i16> %a, <4 x i16> %b)
  call void @show(<4 x i16> %ucmp)
  %smul = call <4 x i16> @llvm.smul.fix.sat(<4 x i16> %a, <4 x i16> %b, i32 2)
  call void @show(<4 x i16> %smul)
  %umul = call <4 x i16> @llvm.umul.fix.sat(<4 x i16> %a, <4 x i16> %b, i32 2)
  call void @show(<4 x i16> %umul)
  %sdiv = call <4 x i16> @llvm.sdiv.fix.sat(<4 x i16> %a, <4 x i16> %b, i32 12)
  call void @show(<4 x i16> %sdiv)
  %udiv = call <4 x i16> @llvm.udiv.fix(<4 x i16> %b, <4 x i16> %a, i32 4)
  call void @show(<4 x i16> %udiv)
  ret void
}
; prints: -1 0 1 -1
; prints: 1 0 1 1
; prints: -6 16 32767 -32768
; prints: -16390 16 -1 -1
; prints: -9558 4096 32767 -32768
; prints: 0 16 0 0

define internal void @lanes(<4 x i16> %a, <4 x i16> %b, i32 %two) {
  %reversed = call <4 x i16> @llvm.vector.reverse(<4 x i16> %a)
  call void @show(<4 x i16> %reversed)
  %zipped = call <8 x i16> @llvm.vector.interleave2(<4 x i16> %a, <4 x i16> %b)
  %high = call <4 x i16> @llvm.vector.extract(<8 x i16> %zipped, i64 4)
  call void @show(<4 x i16> %high)
  %halves = call { <2 x i16>, <2 x i16> } @llvm.vector.deinterleave2(<4 x i16> %b)
  %odd = extractvalue { <2 x i16>, <2 x i16> } %halves, 1
  %inserted = call <4 x i16> @llvm.vector.insert(<4 x i16> %a, <2 x i16> %odd, i64 2)
  call void @show(<4 x i16> %inserted)
  %spliced = call <4 x i16> @llvm.vector.splice.right(<4 x i16> %a, <4 x i16> %b, i32 1)
  call void @show(<4 x i16> %spliced)
  %steps = call <4 x i16> @llvm.stepvector.v4i16()
  %active = call <4 x i1> @llvm.get.active.lane.mask(i32 %two, i32 5)
  %inactive = xor <4 x i1> %active, splat (i1 true)
  %first = call i16 @llvm.experimental.cttz.elts(<4 x i1> %inactive, i1 false)
  %marked = insertelement <4 x i16> %steps, i16 %first, i32 0
  call void @show(<4 x i16> %marked)
  ret void
}
; prints: 4 3 2 1
; prints: 3 7 4 8
; prints: 1 2 6 8
; prints: 4 5 6 7
; prints: 3 1 2 3

define internal void @fractions(double %x) {
  %parts = call { double, double } @llvm.modf(double %x)
  %fraction = extractvalue { double, double } %parts, 0
  %whole = extractvalue { double, double } %parts, 1
  %same = call double @llvm.canonicalize(double %x)
  %half = call i16 @llvm.convert.to.fp16(double %x)
  %back = call double @llvm.convert.from.fp16(i16 %half)
  call i32 (ptr, ...) @printf(ptr @floats, double %fraction, double %whole, double %same, double %back)
  ret void
}
; prints: -0.5 -2 -2.5 -2.5
; prints: -0 -inf -inf -inf

define internal void @roundings(double %x) strictfp {
  %away = call i64 @llvm.experimental.constrained.llround(double %x, metadata !"fpexcept.ignore")
  %even = call i64 @llvm.experimental.constrained.llrint(double %x, metadata !"round.tonearest", metadata !"fpexcept.ignore")
  %twice = call double @llvm.experimental.constrained.fadd(double %x, double %x, metadata !"round.tonearest", metadata !"fpexcept.ignore")
  %whole = call i64 @llvm.experimental.constrained.fptosi(double %twice, metadata !"fpexcept.ignore")
  %less = call i1 @llvm.experimental.constrained.fcmp(double %x, double %twice, metadata !"olt", metadata !"fpexcept.ignore")
  %flag = zext i1 %less to i64
  call i32 (ptr, ...) @printf(ptr @integers, i64 %away, i64 %even, i64 %whole, i64 %flag)
  ret void
}
; prints: 3 2 5 1

define internal void @memory(i8 %byte, <1 x i1> %off) {
  %from = alloca [16 x i8], align 16
  %to = alloca <4 x i16>
  call void @llvm.memset.inline(ptr %from, i8 %byte, i64 15, i1 false)
  store <4 x i16> zeroinitializer, ptr %to
  %inside = getelementptr i8, ptr %from, i64 13
  %start = call ptr @llvm.ptrmask(ptr %inside, i64 -16)
  call void @llvm.memcpy.inline(ptr %to, ptr %start, i64 5, i1 false)
  call void @llvm.masked.store(<1 x i16> <i16 5>, ptr align 2 null, <1 x i1> %off)
  %fallback = call <1 x i16> @llvm.masked.load(ptr align 2 null, <1 x i1> %off, <1 x i16> <i16 9>)
  %last = getelementptr i16, ptr %to, i64 3
  store <1 x i16> %fallback, ptr %last
  %all = load <4 x i16>, ptr %to
  call void @show(<4 x i16> %all)
  ret void
}
; prints: 257 257 1 9

; The program links only if the call that a query rules out is gone.
define internal void @queries(i32 %n, ptr %p) {
entry:
  %is_known = call i1 @llvm.is.constant(i32 %n)
  br i1 %is_known, label %check, label %decided
check:
  %is_large = icmp ugt i32 %n, 8
  br label %decided
decided:
  %is_wrong = phi i1 [ false, %entry ], [ %is_large, %check ]
  %size = call i64 @llvm.objectsize(ptr %p, i1 false, i1 true, i1 false)
  %has_size = icmp ne i64 %size, -1
  %fails = or i1 %is_wrong, %has_size
  br i1 %fails, label %fail, label %done
fail:
  call void @never_defined()
  br label %done
done:
  ret void
}

define i32 @main(i32 %count, ptr %arguments) {
  call void @arithmetic(<4 x i16> <i16 -7, i16 8, i16 30000, i16 -30000>, <4 x i16> <i16 3, i16 8, i16 100, i16 100>)
  call void @lanes(<4 x i16> <i16 1, i16 2, i16 3, i16 4>, <4 x i16> <i16 5, i16 6, i16 7, i16 8>, i32 2)
  call void @fractions(double -2.5)
  call void @fractions(double 0xFFF0000000000000)
  call void @roundings(double 2.5)
  call void @memory(i8 1, <1 x i1> zeroinitializer)
  call void @queries(i32 %count, ptr %arguments)
  ret i32 0
}
