; What fires the rules that look at where a mask or a vector of addresses comes from, and at unused results.
; cpus: x86-64-v4

declare x86_fp80 @extended()
declare <8 x i32> @llvm.masked.gather.v8i32.v8p0(<8 x ptr>, <8 x i1>, <8 x i32>)
declare void @llvm.masked.scatter.v8i32.v8p0(<8 x i32>, <8 x ptr>, <8 x i1>)
declare <16 x float> @llvm.x86.avx512.mask.scalef.ps.512(<16 x float>, <16 x float>, <16 x float>, i16, i32)
declare <8 x double> @llvm.x86.avx512.mask.scalef.pd.512(<8 x double>, <8 x double>, <8 x double>, i8, i32)
declare <16 x i1> @llvm.x86.avx512.mask.cmp.ps.512(<16 x float>, <16 x float>, i32, <16 x i1>, i32)

define x86_fp80 @scalars(ptr %p, i16 %bits) {
  %unused = atomicrmw or ptr %p, i16 %bits seq_cst
  %mask = call i16 asm sideeffect "", "=k,k"(i16 %bits)
  store i16 %mask, ptr %p
  %x = call x86_fp80 @extended()
  %y = fneg x86_fp80 %x
  ret x86_fp80 %y
}

define <8 x i32> @from_bits(i8 %bits, <8 x i32> %a, <8 x i32> %b) {
  %c = bitcast i8 %bits to <8 x i1>
  %chosen = select <8 x i1> %c, <8 x i32> %a, <8 x i32> %b
  ret <8 x i32> %chosen
}

define <16 x i32> @joined(<16 x i64> %x, <16 x i64> %y, <16 x i32> %a, <16 x i32> %b) {
  %c = icmp slt <16 x i64> %x, %y
  %chosen = select <16 x i1> %c, <16 x i32> %a, <16 x i32> %b
  ret <16 x i32> %chosen
}

define void @narrowed(<2 x i64> %x, <2 x i64> %y, <4 x i32> %z, <2 x i32> %a, <4 x i16> %b, ptr %p) {
  %c = icmp slt <2 x i64> %x, %y
  call void @llvm.masked.store.v2i32.p0(<2 x i32> %a, ptr %p, <2 x i1> %c)
  %d = icmp slt <4 x i32> %z, splat (i32 3)
  call void @llvm.masked.store.v4i16.p0(<4 x i16> %b, ptr %p, <4 x i1> %d)
  ret void
}
declare void @llvm.masked.store.v2i32.p0(<2 x i32>, ptr, <2 x i1>)
declare void @llvm.masked.store.v4i16.p0(<4 x i16>, ptr, <4 x i1>)

define <16 x float> @through_bits(<16 x float> %a, <16 x float> %b, <8 x double> %x, <8 x double> %y, ptr %p) {
  %c = call <16 x i1> @llvm.x86.avx512.mask.cmp.ps.512(<16 x float> %a, <16 x float> %b, i32 1, <16 x i1> splat (i1 true), i32 4)
  %bits = bitcast <16 x i1> %c to i16
  %scaled = call <16 x float> @llvm.x86.avx512.mask.scalef.ps.512(<16 x float> %a, <16 x float> %b, <16 x float> %a, i16 %bits, i32 4)
  %d = fcmp olt <8 x double> %x, %y
  %byte = bitcast <8 x i1> %d to i8
  %wide = call <8 x double> @llvm.x86.avx512.mask.scalef.pd.512(<8 x double> %x, <8 x double> %y, <8 x double> %x, i8 %byte, i32 4)
  store <8 x double> %wide, ptr %p
  ret <16 x float> %scaled
}

define void @scattered(ptr %base, <8 x i32> %indices, <8 x ptr> %anywhere, <8 x i1> %c) {
  %wide = sext <8 x i32> %indices to <8 x i64>
  %addresses = getelementptr i32, ptr %base, <8 x i64> %wide
  %first = call <8 x i32> @llvm.masked.gather.v8i32.v8p0(<8 x ptr> %addresses, <8 x i1> %c, <8 x i32> %indices)
  %second = call <8 x i32> @llvm.masked.gather.v8i32.v8p0(<8 x ptr> %anywhere, <8 x i1> %c, <8 x i32> %first)
  call void @llvm.masked.scatter.v8i32.v8p0(<8 x i32> %second, <8 x ptr> %addresses, <8 x i1> %c)
  ret void
}
