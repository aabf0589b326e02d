; An i1 from memory that held something else is still 0 or 1, and a preserving convention keeps no result register.
; prints: 1 5 6

target triple = "x86_64-unknown-linux-gnu"

@byte = global i8 254
@yes = global i1 true
@format = private constant [12 x i8] c"%d %ld %ld\0A\00"

declare i32 @printf(ptr, ...)

define preserve_mostcc <1 x i128> @pair(i64 %low) noinline {
  %wide = zext i64 %low to i128
  %both = or i128 %wide, u0x60000000000000000
  %vector = bitcast i128 %both to <1 x i128>
  ret <1 x i128> %vector
}

define i32 @main() {
  %stray = load volatile i1, ptr @byte
  %known = load volatile i1, ptr @yes
  %either = select i1 %known, i1 true, i1 %stray
  %one = zext i1 %either to i32
  %vector = call preserve_mostcc <1 x i128> @pair(i64 5)
  %halves = bitcast <1 x i128> %vector to <2 x i64>
  %low = extractelement <2 x i64> %halves, i32 0
  %high = extractelement <2 x i64> %halves, i32 1
  call i32 (ptr, ...) @printf(ptr @format, i32 %one, i64 %low, i64 %high)
  ret i32 0
}
