; `musttail` keeps the stack flat, with stack arguments that change places, and passes variable arguments on.
; prints: 7 8
; prints: 1 2 3 4 5 6 7 2.5

target triple = "x86_64-unknown-linux-gnu"

@pair = private constant [9 x i8] c"%ld %ld\0A\00"
@row = private constant [26 x i8] c"%d %d %d %d %d %d %d %.1f\00"
@end = private constant [1 x i8] zeroinitializer

declare i32 @printf(ptr, ...)
declare i32 @puts(ptr)
declare i32 @getpid()

define internal void @swap(i64 %turns, i64 %b, i64 %c, i64 %d, i64 %e, i64 %f, i64 %x, i64 %y) {
  %done = icmp eq i64 %turns, 0
  br i1 %done, label %show, label %again
again:
  %left = sub i64 %turns, 1
  musttail call void @swap(i64 %left, i64 %c, i64 %b, i64 %d, i64 %e, i64 %f, i64 %y, i64 %x)
  ret void
show:
  call i32 (ptr, ...) @printf(ptr @pair, i64 %x, i64 %y)
  ret void
}

define internal i32 @thunk(ptr %unused, ...) "thunk" {
  call i32 @getpid()
  %count = musttail call i32 (ptr, ...) @printf(ptr @row, ...)
  ret i32 %count
}

define i32 @main() {
  call void @swap(i64 5000001, i64 2, i64 3, i64 4, i64 5, i64 6, i64 8, i64 7)
  call i32 (ptr, ...) @thunk(ptr null, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, double 2.5)
  call i32 @puts(ptr @end)
  ret i32 0
}
