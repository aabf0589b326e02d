; Ways into code that pass by its usual start: the side of a loop, and a computed goto past an early exit.
; prints: 84 142
; prints: 1 2

@format = private constant [7 x i8] c"%d %d\0A\00"
@labels = global [2 x ptr] [ptr blockaddress(@dispatch, %leave), ptr blockaddress(@dispatch, %call)]
declare i32 @printf(ptr, ...)
declare i32 @abs(i32)

; The product is invariant, but no one block comes before the loop.
define i32 @side_entry(i1 %by_header, i32 %a, i32 %b) {
entry:
  br i1 %by_header, label %header, label %side
side:
  br label %header
header:
  %sum = phi i32 [0, %entry], [%next, %latch], [100, %side]
  %product = mul i32 %a, %b
  %next = add i32 %sum, %product
  %goes_on = icmp ult i32 %next, 50
  br i1 %goes_on, label %latch, label %done
latch:
  %is_short = icmp ult i32 %next, 45
  br i1 %is_short, label %header, label %side
done:
  ret i32 %next
}

; Only one of the two labels needs a frame.
define i32 @dispatch(ptr %label) {
entry:
  indirectbr ptr %label, [label %leave, label %call]
leave:
  ret i32 1
call:
  %two = call i32 @abs(i32 -2)
  ret i32 %two
}

define i32 @main() {
  %by_header = call i32 @side_entry(i1 true, i32 6, i32 7)
  %by_side = call i32 @side_entry(i1 false, i32 6, i32 7)
  call i32 (ptr, ...) @printf(ptr @format, i32 %by_header, i32 %by_side)
  %leave = load ptr, ptr @labels
  %call = load ptr, ptr getelementptr (ptr, ptr @labels, i64 1)
  %one = call i32 @dispatch(ptr %leave)
  %two = call i32 @dispatch(ptr %call)
  call i32 (ptr, ...) @printf(ptr @format, i32 %one, i32 %two)
  ret i32 0
}
