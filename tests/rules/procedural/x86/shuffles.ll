; Masks that random ones too rarely are.
; cpus: x86-64

define <16 x i8> @even_bytes_twice(<16 x i8> %a) {
  %b = shufflevector <16 x i8> %a, <16 x i8> poison, <16 x i32> <i32 0, i32 2, i32 4, i32 6, i32 8, i32 10, i32 12, i32 14, i32 0, i32 2, i32 4, i32 6, i32 8, i32 10, i32 12, i32 14>
  ret <16 x i8> %b
}

define <8 x i16> @even_words_twice(<8 x i16> %a) {
  %b = shufflevector <8 x i16> %a, <8 x i16> poison, <8 x i32> <i32 0, i32 2, i32 4, i32 6, i32 0, i32 2, i32 4, i32 6>
  ret <8 x i16> %b
}
