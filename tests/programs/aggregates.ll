; Structures and arrays as values: small ones in registers, and large ones in stack slots.

@line = private constant [13 x i8] c"%ld %ld %ld\0A\00"
declare i32 @printf(ptr, ...)

define internal void @show(i64 %a, i64 %b, i64 %c) {
  call i32 (ptr, ...) @printf(ptr @line, i64 %a, i64 %b, i64 %c)
  ret void
}

%Nested = type { i8, <{ i8, i64 }>, [2 x i16], {} }
%Large = type { [40 x i64], [33 x i8] }

@nested = internal global %Nested { i8 1, <{ i8, i64 }> <{ i8 2, i64 3 }>, [2 x i16] [i16 4, i16 5], {} zeroinitializer }
@large = internal global %Large zeroinitializer

define internal %Nested @change(%Nested %old, i1 %keep) {
  %new = insertvalue %Nested %old, [2 x i16] [i16 6, i16 7], 2
  %chosen = select i1 %keep, %Nested %old, %Nested %new
  %frozen = freeze %Nested %chosen
  ret %Nested %frozen
}

define internal void @small() {
  %old = load %Nested, ptr @nested
  %new = call %Nested @change(%Nested %old, i1 false)
  store %Nested %new, ptr @nested
  %packed = extractvalue %Nested %new, 1, 1
  %before = extractvalue %Nested %old, 2, 1
  %after = load i16, ptr getelementptr (%Nested, ptr @nested, i64 0, i32 2, i64 1)
  %b = zext i16 %before to i64
  %a = zext i16 %after to i64
  call void @show(i64 %packed, i64 %b, i64 %a)
  ret void
}
; prints: 3 5 7

; Two large phis swap on each turn, and one is read after its next value has been made.
define internal void @swap() {
entry:
  %one = insertvalue [40 x i64] zeroinitializer, i64 1, 39
  %two = insertvalue [40 x i64] zeroinitializer, i64 2, 39
  br label %loop
loop:
  %x = phi [40 x i64] [ %one, %entry ], [ %y, %loop ]
  %y = phi [40 x i64] [ %two, %entry ], [ %grown, %loop ]
  %turn = phi i64 [ 0, %entry ], [ %next, %loop ]
  %last = extractvalue [40 x i64] %x, 39
  %tenfold = mul i64 %last, 10
  %grown = insertvalue [40 x i64] %x, i64 %tenfold, 39
  %other = extractvalue [40 x i64] %y, 39
  call void @show(i64 %turn, i64 %last, i64 %other)
  %next = add i64 %turn, 1
  %more = icmp ult i64 %next, 3
  br i1 %more, label %loop, label %done
done:
  ret void
}
; prints: 0 1 2
; prints: 1 2 10
; prints: 2 10 20

define internal [40 x i64] @first_to_last([40 x i64] %array) {
  %first = extractvalue [40 x i64] %array, 0
  %changed = insertvalue [40 x i64] %array, i64 %first, 39
  ret [40 x i64] %changed
}

; A loaded value does not follow the memory that it came from.
define internal void @snapshot() {
  store i64 8, ptr @large
  %whole = load %Large, ptr @large
  store %Large { [40 x i64] zeroinitializer, [33 x i8] c"abcdefghijklmnopqrstuvwxyzABCDEFG" }, ptr @large
  %array = extractvalue %Large %whole, 0
  %changed = call [40 x i64] @first_to_last([40 x i64] %array)
  %last = extractvalue [40 x i64] %changed, 39
  %now = load i64, ptr @large
  %letter = load i8, ptr getelementptr (i8, ptr @large, i64 352)
  %code = zext i8 %letter to i64
  call void @show(i64 %last, i64 %now, i64 %code)
  ret void
}
; prints: 8 0 71

; The pair is used above its definition, and reaches a phi along two edges from one block.
define internal void @out_of_order(i64 %n) {
entry:
  br label %define
use:
  %low = extractvalue { i64, i64 } %pair, 0
  switch i64 %low, label %join [ i64 4, label %join
                                 i64 5, label %other ]
other:
  br label %join
join:
  %result = phi { i64, i64 } [ %pair, %use ], [ { i64 -1, i64 -2 }, %other ], [ %pair, %use ]
  %a = extractvalue { i64, i64 } %result, 0
  %b = extractvalue { i64, i64 } %result, 1
  call void @show(i64 %n, i64 %a, i64 %b)
  ret void
define:
  %pair = insertvalue { i64, i64 } { i64 undef, i64 9 }, i64 %n, 0
  br label %use
dead:
  %itself = add i64 %itself, 1
  %same = bitcast i64 %same to i64
  br label %dead
}
; prints: 3 3 9
; prints: 4 4 9
; prints: 5 -1 -2

define i32 @main() {
  call void @small()
  call void @swap()
  call void @snapshot()
  call void @out_of_order(i64 3)
  call void @out_of_order(i64 4)
  call void @out_of_order(i64 5)
  ret i32 0
}
