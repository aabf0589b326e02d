; A load folds into the multiplication only if the store between them cannot change what it reads.

target triple = "x86_64-unknown-linux-gnu"

define i32 @nothing_known(ptr %p, ptr %q, i32 %x) {
  %a = load i32, ptr %p
  store i32 0, ptr %q
  %r = mul i32 %x, %a
  ret i32 %r
}

define i32 @noalias_parameter(ptr noalias %p, ptr %q, i32 %x) {
  %a = load i32, ptr %p
  store i32 0, ptr %q
  %r = mul i32 %x, %a
  ret i32 %r
}

define i32 @other_type(ptr %p, ptr %q, i32 %x) {
  %a = load i32, ptr %p, !tbaa !3
  store i32 0, ptr %q, !tbaa !4
  %r = mul i32 %x, %a
  ret i32 %r
}

define i32 @same_type(ptr %p, ptr %q, i32 %x) {
  %a = load i32, ptr %p, !tbaa !3
  store i32 0, ptr %q, !tbaa !3
  %r = mul i32 %x, %a
  ret i32 %r
}

define i32 @outside_the_scope(ptr %p, ptr %q, i32 %x) {
  %a = load i32, ptr %p, !alias.scope !7
  store i32 0, ptr %q, !noalias !7
  %r = mul i32 %x, %a
  ret i32 %r
}

define i32 @invariant(ptr %p, ptr %q, i32 %x) {
  %a = load i32, ptr %p, !invariant.load !{}
  store i32 0, ptr %q
  %r = mul i32 %x, %a
  ret i32 %r
}

define i32 @across_a_fence(ptr noalias %p, i32 %x) {
  %a = load i32, ptr %p
  fence acquire
  %r = mul i32 %x, %a
  ret i32 %r
}

; A range makes the signed division an unsigned one, which is a shift.
define i32 @in_range(ptr %p) {
  %a = load i32, ptr %p, !range !{i32 0, i32 100}
  %r = sdiv i32 %a, 4
  ret i32 %r
}

define i32 @any_range(ptr %p) {
  %a = load i32, ptr %p
  %r = sdiv i32 %a, 4
  ret i32 %r
}

!0 = !{!"root"}
!1 = !{!"int", !0, i64 0}
!2 = !{!"long", !0, i64 0}
!3 = !{!1, !1, i64 0}
!4 = !{!2, !2, i64 0}
!5 = distinct !{!5}
!6 = distinct !{!6, !5}
!7 = !{!6}

; $ tinsel compile -O2 --filetype=asm
; nothing_known:
;     mov (%rdi), %edi
;     movl $0, (%rsi)
;     imul %edi, %edx
;     mov %rdx, %rax
;     ret
; noalias_parameter:
;     movl $0, (%rsi)
;     imul (%rdi), %edx
;     mov %rdx, %rax
;     ret
; other_type:
;     movl $0, (%rsi)
;     imul (%rdi), %edx
;     mov %rdx, %rax
;     ret
; same_type:
;     mov (%rdi), %edi
;     movl $0, (%rsi)
;     imul %edi, %edx
;     mov %rdx, %rax
;     ret
; outside_the_scope:
;     movl $0, (%rsi)
;     imul (%rdi), %edx
;     mov %rdx, %rax
;     ret
; invariant:
;     movl $0, (%rsi)
;     imul (%rdi), %edx
;     mov %rdx, %rax
;     ret
; across_a_fence:
;     mov (%rdi), %edi
;     imul %edi, %esi
;     mov %rsi, %rax
;     ret
; in_range:
;     mov (%rdi), %eax
;     shr $2, %eax
;     ret
; any_range:
;     mov (%rdi), %edi
;     mov %rdi, %rax
;     sar $0x1f, %eax
;     shr $0x1e, %eax
;     add %edi, %eax
;     sar $2, %eax
;     ret
