; What is known of one access must not pass to another.
; prints: 1 12

@format = private constant [7 x i8] c"%d %d\0A\00"
declare i32 @printf(ptr, ...)

; Only the first load has a range.
define i32 @low_bit(ptr %p, i1 %is_flag) {
  %flag = load i32, ptr %p, !range !{i32 0, i32 2}
  %number = load i32, ptr %p
  %bit = and i32 %number, 1
  %result = select i1 %is_flag, i32 %flag, i32 %bit
  ret i32 %result
}

; `%buffer` is a term of the address, which points into `%out`.
define i32 @same_offset(ptr noalias %buffer, ptr %out, ptr %start, i64 %count) {
entry:
  br label %loop
loop:
  %index = phi i64 [0, %entry], [%next, %loop]
  %before = phi i32 [0, %entry], [%total, %loop]
  %cursor = getelementptr i32, ptr %buffer, i64 %index
  %to = ptrtoint ptr %cursor to i64
  %from = ptrtoint ptr %start to i64
  %offset = sub i64 %to, %from
  %address = getelementptr i8, ptr %out, i64 %offset
  %element = load i32, ptr %address
  store i32 100, ptr %out
  %total = add i32 %before, %element
  %next = add i64 %index, 1
  %goes_on = icmp ult i64 %next, %count
  br i1 %goes_on, label %loop, label %done
done:
  ret i32 %total
}

define i32 @main() {
  %out = alloca [2 x i32]
  %buffer = alloca [2 x i32]
  store [2 x i32] [i32 7, i32 5], ptr %out
  %bit = call i32 @low_bit(ptr %out, i1 false)
  %sum = call i32 @same_offset(ptr %buffer, ptr %out, ptr %buffer, i64 2)
  call i32 (ptr, ...) @printf(ptr @format, i32 %bit, i32 %sum)
  ret i32 0
}
