; Accesses through %gs keep their segment: from a constant base, and in a copy of any length.
; prints: 11 13 14

@format = private constant [10 x i8] c"%d %d %d\0A\00"
@numbers = global [5 x i32] [i32 10, i32 11, i32 12, i32 13, i32 14]
declare i32 @printf(ptr, ...)
declare i64 @syscall(i64, ...)

define i32 @from_null(i64 %offset) {
  %address = getelementptr i8, ptr addrspace(256) null, i64 %offset
  %number = load i32, ptr addrspace(256) %address
  ret i32 %number
}

define i32 @from_constant(i64 %index) {
  %element = getelementptr i32, ptr addrspace(256) inttoptr (i64 4 to ptr addrspace(256)), i64 %index
  %address = getelementptr i8, ptr addrspace(256) %element, i64 4
  %number = load i32, ptr addrspace(256) %address
  ret i32 %number
}

define i32 @last_of_copy(i64 %bytes) {
  %copy = alloca [5 x i32]
  call void @llvm.memcpy.p0.p256.i64(ptr %copy, ptr addrspace(256) null, i64 %bytes, i1 false)
  %address = getelementptr i32, ptr %copy, i64 4
  %number = load i32, ptr %address
  ret i32 %number
}

define i32 @main() {
  ; arch_prctl(ARCH_SET_GS, numbers)
  call i64 (i64, ...) @syscall(i64 158, i64 4097, ptr @numbers)
  %a = call i32 @from_null(i64 4)
  %b = call i32 @from_constant(i64 1)
  %c = call i32 @last_of_copy(i64 20)
  call i32 (ptr, ...) @printf(ptr @format, i32 %a, i32 %b, i32 %c)
  ret i32 0
}
