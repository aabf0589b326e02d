; Loops whose counter only ends them, which -O2 counts down. Each function gives its number of turns, times 3.
; prints: 15 15 3 3
; prints: 3 12 9 3
; prints: 3 12 12 6
; prints: 9 3 6 6
; prints: 6 9 6 12

@format = private constant [13 x i8] c"%d %d %d %d\0A\00"
declare i32 @printf(ptr, ...)

define i32 @below(i64 %start, i64 %end) {
entry:
  br label %loop
loop:
  %counter = phi i64 [%start, %entry], [%next, %loop]
  %before = phi i32 [0, %entry], [%total, %loop]
  %total = add i32 %before, 3
  %next = add i64 %counter, 1
  %test = icmp slt i64 %next, %end
  br i1 %test, label %loop, label %done
done:
  ret i32 %total
}

define i32 @unsigned_below(i32 %start, i32 %end) {
entry:
  br label %loop
loop:
  %counter = phi i32 [%start, %entry], [%next, %loop]
  %before = phi i32 [0, %entry], [%total, %loop]
  %total = add i32 %before, 3
  %next = add i32 %counter, 1
  %test = icmp ult i32 %next, %end
  br i1 %test, label %loop, label %done
done:
  ret i32 %total
}

define i32 @until(i32 %start, i32 %end) {
entry:
  br label %loop
loop:
  %counter = phi i32 [%start, %entry], [%next, %loop]
  %before = phi i32 [0, %entry], [%total, %loop]
  %total = add i32 %before, 3
  %next = add i32 %counter, 1
  %test = icmp eq i32 %next, %end
  br i1 %test, label %done, label %loop
done:
  ret i32 %total
}

define i32 @unless_at_least(i64 %start, i64 %end) {
entry:
  br label %loop
loop:
  %counter = phi i64 [%start, %entry], [%next, %loop]
  %before = phi i32 [0, %entry], [%total, %loop]
  %total = add i32 %before, 3
  %next = add i64 %counter, 1
  %test = icmp sge i64 %next, %end
  br i1 %test, label %done, label %loop
done:
  ret i32 %total
}

; The first loop leads straight into the second, and is expected to end at once.
define i32 @in_a_row(i32 %first, i32 %second) {
entry:
  br label %one
one:
  %i = phi i32 [0, %entry], [%next_i, %one]
  %before = phi i32 [0, %entry], [%middle, %one]
  %middle = add i32 %before, 3
  %next_i = add i32 %i, 1
  %more_i = icmp slt i32 %next_i, %first
  br i1 %more_i, label %one, label %two, !prof !{!"branch_weights", i32 1, i32 9}
two:
  %j = phi i32 [0, %one], [%next_j, %two]
  %so_far = phi i32 [%middle, %one], [%total, %two]
  %total = add i32 %so_far, 3
  %next_j = add i32 %j, 1
  %more_j = icmp slt i32 %next_j, %second
  br i1 %more_j, label %two, label %done
done:
  ret i32 %total
}

define i32 @main() {
  %below0 = call i32 @below(i64 0, i64 5)
  %below1 = call i32 @below(i64 -3, i64 2)
  %below2 = call i32 @below(i64 7, i64 7)
  %below3 = call i32 @below(i64 0, i64 -9223372036854775808)
  call i32 (ptr, ...) @printf(ptr @format, i32 %below0, i32 %below1, i32 %below2, i32 %below3)
  %unsigned_below0 = call i32 @unsigned_below(i32 0, i32 1)
  %unsigned_below1 = call i32 @unsigned_below(i32 2147483646, i32 -2147483646)
  %unsigned_below2 = call i32 @unsigned_below(i32 -1, i32 2)
  %unsigned_below3 = call i32 @unsigned_below(i32 9, i32 3)
  call i32 (ptr, ...) @printf(ptr @format, i32 %unsigned_below0, i32 %unsigned_below1, i32 %unsigned_below2, i32 %unsigned_below3)
  %until0 = call i32 @until(i32 0, i32 1)
  %until1 = call i32 @until(i32 0, i32 4)
  %until2 = call i32 @until(i32 -2, i32 2)
  %until3 = call i32 @until(i32 2147483647, i32 -2147483647)
  call i32 (ptr, ...) @printf(ptr @format, i32 %until0, i32 %until1, i32 %until2, i32 %until3)
  %unless_at_least0 = call i32 @unless_at_least(i64 9223372036854775807, i64 -9223372036854775806)
  %unless_at_least1 = call i32 @unless_at_least(i64 5, i64 0)
  %unless_at_least2 = call i32 @unless_at_least(i64 9223372036854775805, i64 9223372036854775807)
  %unless_at_least3 = call i32 @unless_at_least(i64 0, i64 2)
  call i32 (ptr, ...) @printf(ptr @format, i32 %unless_at_least0, i32 %unless_at_least1, i32 %unless_at_least2, i32 %unless_at_least3)
  %in_a_row0 = call i32 @in_a_row(i32 1, i32 1)
  %in_a_row1 = call i32 @in_a_row(i32 2, i32 0)
  %in_a_row2 = call i32 @in_a_row(i32 -5, i32 1)
  %in_a_row3 = call i32 @in_a_row(i32 1, i32 3)
  call i32 (ptr, ...) @printf(ptr @format, i32 %in_a_row0, i32 %in_a_row1, i32 %in_a_row2, i32 %in_a_row3)
  ret i32 0
}
