; Initializers and constant expressions of every kind, and the addresses that `getelementptr` computes.

@line = private constant [13 x i8] c"%ld %ld %ld\0A\00"
declare i32 @printf(ptr, ...)

define internal void @show(i64 %a, i64 %b, i64 %c) {
  call i32 (ptr, ...) @printf(ptr @line, i64 %a, i64 %b, i64 %c)
  ret void
}

@0 = private constant [2 x [3 x i32]] [[3 x i32] [i32 1, i32 2, i32 3], [3 x i32] [i32 4, i32 undef, i32 -6]]
@itself = internal global { ptr, i64 } { ptr getelementptr (i8, ptr @itself, i64 8), i64 77 }
@"odd \22name\5C" = internal alias i32, getelementptr ([2 x [3 x i32]], ptr @0, i64 0, i64 1)
@further = internal alias i32, getelementptr (i32, ptr @"odd \22name\5C", i64 2)
@relative = private constant [1 x i32]
  [i32 trunc (i64 sub (i64 ptrtoint (ptr @further to i64), i64 ptrtoint (ptr @relative to i64)) to i32)]

define internal void @addresses() {
  %inner = load ptr, ptr @itself
  %a = load i64, ptr %inner
  %target = call ptr @llvm.load.relative.i32(ptr @relative, i32 0)
  %b = load i32, ptr %target
  %wide = sext i32 %b to i64
  call void @show(i64 %a, i64 %wide, i64 sub (i64 ptrtoint (ptr @further to i64), i64 ptrtoint (ptr @0 to i64)))
  ret void
}
; prints: 77 -6 20

@bits = internal global <12 x i1> <i1 1, i1 0, i1 1, i1 0, i1 0, i1 0, i1 0, i1 0, i1 0, i1 1, i1 0, i1 0>
@wide = internal global i128 -36893488147419103233
@splat = internal global <4 x i16> splat (i16 -2)
@floats = internal global { half, float, x86_fp80, fp128 }
  { half 1.5, float 0x36A0000000000000, x86_fp80 0xK4000C000000000000000, fp128 0xL00000000000000074000000000000000 }
@sparse = internal global { i8, [1000000 x i8], i64 } { i8 1, [1000000 x i8] zeroinitializer, i64 ptrtoint (ptr getelementptr ({ i8, double }, ptr null, i64 3) to i64) }

define internal void @numbers() {
  %bits = load i16, ptr @bits
  %a = zext i16 %bits to i64
  %b = load i64, ptr getelementptr (i64, ptr @wide, i64 1)
  %c = load i64, ptr @splat
  call void @show(i64 %a, i64 %b, i64 %c)
  %d = load i64, ptr @floats
  %e = load i64, ptr getelementptr (i8, ptr @floats, i64 18), align 2
  %f = load i64, ptr getelementptr (i8, ptr @floats, i64 32)
  call void @show(i64 %d, i64 %e, i64 %f)
  %g = load i64, ptr getelementptr (i8, ptr @sparse, i64 1000008)
  call void @show(i64 %g, i64 ptrtoint (ptr inttoptr (i32 -1 to ptr) to i64), i64 u0xFF)
  ret void
}
; prints: 517 -3 -281479271743490
; prints: 4294983168 4611897124659920896 7
; prints: 48 4294967295 255

; Narrow indices are signed, and a vector index makes a vector of addresses.
define internal void @indices(i8 %back, <2 x i32> %each) {
  %one = getelementptr { i16, [5 x i32] }, ptr null, i8 %back, i32 1, i8 %back
  %two = getelementptr { i16, [5 x i32] }, ptr %one, <2 x i32> %each, i32 1, i64 1
  %numbers = ptrtoint <2 x ptr> %two to <2 x i64>
  %a = ptrtoint ptr %one to i64
  %b = extractelement <2 x i64> %numbers, i32 0
  %c = extractelement <2 x i64> %numbers, i32 1
  call void @show(i64 %a, i64 %b, i64 %c)
  ret void
}
; prints: -24 32 -88

@labels = internal constant [1 x ptr] [ptr blockaddress(@jump, %far)]
@counter = internal thread_local global [2 x i64] [i64 10, i64 20]

; The thread-local address in the phi needs instructions, which must run before the edge is taken.
define internal void @jump(i1 %near) {
entry:
  %far_address = load ptr, ptr @labels
  %address = select i1 %near, ptr blockaddress(@jump, %0), ptr %far_address
  indirectbr ptr %address, [label %0, label %far]
0:
  br label %far
far:
  %place = phi ptr [ @counter, %entry ], [ getelementptr (i64, ptr @counter, i64 1), %0 ]
  %value = load i64, ptr %place
  call void @show(i64 %value, i64 0, i64 0)
  ret void
}
; prints: 20 0 0
; prints: 10 0 0

define i32 @main() {
  call void @addresses()
  call void @numbers()
  call void @indices(i8 -1, <2 x i32> <i32 2, i32 -3>)
  call void @jump(i1 true)
  call void @jump(i1 false)
  ret i32 0
}
