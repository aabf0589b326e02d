; A feature that changes nothing is accepted. A misspelled one, or one that the code cannot do without, is not.

target triple = "x86_64-unknown-linux-gnu"

define void @nothing() {
  ret void
}

; $ tinsel compile --filetype=asm --mattr=+fxsr,-mmx
; nothing:
;     ret

; $ tinsel compile --filetype=asm --mattr=+avx3
; error: cpu_features.ll: unknown CPU feature `avx3`

; $ tinsel compile --filetype=asm --mattr=-sse2
; error: cpu_features.ll: unsupported: the CPU feature `-sse2`

; $ tinsel compile --filetype=asm --mattr=+soft-float
; error: cpu_features.ll: unsupported: the CPU feature `+soft-float`
