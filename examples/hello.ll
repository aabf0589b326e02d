; Greets, and prints the first Fibonacci numbers.

@greeting = private constant [18 x i8] c"Hello from Tinsel\00"
@format = private constant [15 x i8] c"fib(%d) = %ld\0A\00"

declare i32 @puts(ptr)
declare i32 @printf(ptr, ...)

define i32 @main() {
entry:
  call i32 @puts(ptr @greeting)
  br label %loop

loop:
  %index = phi i32 [ 1, %entry ], [ %next, %loop ]
  %previous = phi i64 [ 0, %entry ], [ %current, %loop ]
  %current = phi i64 [ 1, %entry ], [ %sum, %loop ]
  call i32 (ptr, ...) @printf(ptr @format, i32 %index, i64 %current)
  %sum = add i64 %previous, %current
  %next = add i32 %index, 1
  %more = icmp sle i32 %next, 6
  br i1 %more, label %loop, label %done

done:
  ret i32 0
}
