; What a simple front end leaves: variables in memory, repeated work, widened truth values and a constant branch.

target triple = "x86_64-unknown-linux-gnu"

define i32 @tidy(ptr %p, i32 %x) {
  %v = alloca i32
  store i32 %x, ptr %v
  %six = mul i32 2, 3
  %never = icmp sgt i32 %six, 7
  br i1 %never, label %dead, label %live
dead:
  store i32 0, ptr %v
  br label %live
live:
  %a = load i32, ptr %v
  %first = add i32 %a, %six
  %again = add i32 %a, 6
  store i32 1, ptr %p
  store i32 %first, ptr %p
  %back = load i32, ptr %p
  %less = icmp ult i32 %back, %x
  %wide = zext i1 %less to i32
  %truth = icmp ne i32 %wide, 0
  %r = select i1 %truth, i32 %again, i32 %x
  ret i32 %r
}

; The factor leaves the loop only where the store cannot change it. The stride of 24 gets a counter.
define void @scale(ptr noalias %rows, ptr %factor, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %loop]
  %cell = getelementptr [3 x i64], ptr %rows, i64 %i, i64 1
  %f = load i64, ptr %factor
  store i64 %f, ptr %cell
  %next = add i64 %i, 1
  %done = icmp eq i64 %next, %n
  br i1 %done, label %exit, label %loop
exit:
  ret void
}

; $ tinsel compile -O2 --stop-after=optimize
; mir 1
; triple "x86_64-unknown-linux-gnu"
; layout "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
; func @tidy(ptr, i32) -> i32 {
;     slot 0 = size 0, align 1
; b0(%0: ptr, %1: i32):
;     jump b2(%1)
; b1:
;     unreachable
; b2(%2: i32):
;     %3: i32 = add %2, i32 6
;     store %3, %0, align 4
;     %4: i1 = icmp ult %3, %1
;     %5: i32 = select %4, %3, %1
;     return %5
; }
; func @scale(ptr noalias, ptr, i64) {
; b0(%0: ptr, %1: ptr, %2: i64):
;     %3: i64 = load %1, align 8
;     %4: i64 = sub %2, i64 1
;     jump b1(%4, i64 0)
; b1(%5: i64, %6: i64):
;     %7: ptr = add %0, %6
;     %8: ptr = add %7, i64 8
;     store %3, %8, align 8
;     %9: i64 = add %6, i64 24
;     %10: i64, %11: i1 = usub_overflow %5, i64 1
;     branch %11, b2, b1(%10, %9)
; b2:
;     return
; }
