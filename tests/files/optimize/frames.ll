; An early exit runs without the frame, and a call in tail position becomes a jump.

target triple = "x86_64-unknown-linux-gnu"

declare i64 @slow(ptr)

define i64 @cached(ptr %cell) {
entry:
  %known = load i64, ptr %cell
  %missing = icmp eq i64 %known, 0
  br i1 %missing, label %fill, label %done
fill:
  %value = call i64 @slow(ptr %cell)
  store i64 %value, ptr %cell
  br label %done
done:
  %result = phi i64 [%known, %entry], [%value, %fill]
  ret i64 %result
}

define i64 @guarded(ptr %p, i64 %n) {
entry:
  %given = icmp ne ptr %p, null
  %small = icmp ult i64 %n, 10
  %both = and i1 %given, %small
  br i1 %both, label %call, label %done
call:
  %value = tail call i64 @slow(ptr %p)
  br label %done
done:
  %result = phi i64 [%n, %entry], [%value, %call]
  ret i64 %result
}

; $ tinsel compile -O2 --filetype=asm
; cached:
;     mov (%rdi), %rax
;     test %rax, %rax
;     je .L1_9
;     ret
; .L1_9:
;     push %rbx
;     mov %rdi, %rbx
;     call slow@PLT
;     mov %rax, (%rbx)
;     pop %rbx
;     ret
; guarded:
;     test %rdi, %rdi
;     je .L2_10
;     cmp $0xa, %rsi
;     jae .L2_10
;     jmp slow@PLT
; .L2_10:
;     mov %rsi, %rax
;     ret
