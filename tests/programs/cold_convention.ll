; LLVM's callers keep values in nearly every register across a `coldcc` call.
; prints: 2.5
; prints: 11 22 33 1.5 2.5

@one = private constant [4 x i8] c"%g\0A\00"
@all = private constant [16 x i8] c"%d %d %d %g %g\0A\00"
declare i32 @printf(ptr, ...)

define internal coldcc void @report(double %x) {
  call i32 (ptr, ...) @printf(ptr @one, double %x)
  ret void
}

define internal coldcc double @twice(double %x) {
  %sum = fadd double %x, %x
  ret double %sum
}

define i32 @main() {
  %x = call coldcc double @twice(double 1.25)
  %kept = call {i32, i32, i32, double, double} asm sideeffect "call *%rbx",
    "={rdx},={rdi},={r11},={xmm1},={xmm0},0,1,2,3,4,{rbx},~{rax},~{memory},~{flags}"
    (i32 11, i32 22, i32 33, double 1.5, double %x, ptr @report)
  %a = extractvalue {i32, i32, i32, double, double} %kept, 0
  %b = extractvalue {i32, i32, i32, double, double} %kept, 1
  %c = extractvalue {i32, i32, i32, double, double} %kept, 2
  %d = extractvalue {i32, i32, i32, double, double} %kept, 3
  %e = extractvalue {i32, i32, i32, double, double} %kept, 4
  call i32 (ptr, ...) @printf(ptr @all, i32 %a, i32 %b, i32 %c, double %d, double %e)
  ret i32 0
}
