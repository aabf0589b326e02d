; What fires the rules of calls, frames, linking and inline assembly, which no pattern describes.
; cpus: x86-64 x86-64-v3 x86-64-v4

@near = internal global [4 x i64] zeroinitializer
@far = external global i64
@dynamic = external thread_local global i64
@initial = external thread_local(initialexec) global i64
@local = thread_local(localexec) global i64 0

declare void @take(...)
declare void @fixed(ptr byval([31 x i8]), ptr byval([999 x i8]), i1 signext, i8 signext, i16 signext, i1 zeroext)
declare i32 @personality(...)
declare void @llvm.va_start.p0(ptr)
declare void @llvm.trap()
declare void @llvm.debugtrap()
declare ptr @llvm.stacksave.p0()
declare void @llvm.stackrestore.p0(ptr)
declare ptr @llvm.frameaddress.p0(i32)
declare ptr @llvm.returnaddress(i32)
declare ptr @llvm.thread.pointer.p0()

define void @addresses(ptr addrspace(270) %signed, ptr addrspace(271) %unsigned, ptr %p) {
  %slot = alloca i64
  %distant = getelementptr i8, ptr %slot, i64 100000000
  %remote = getelementptr i8, ptr %slot, i64 10000000000
  %a = addrspacecast ptr addrspace(270) %signed to ptr
  %b = addrspacecast ptr addrspace(271) %unsigned to ptr
  %c = addrspacecast ptr %p to ptr addrspace(256)
  %block = call ptr @llvm.thread.pointer.p0()
  call void (...) @take(ptr @near, ptr @far, ptr getelementptr (i8, ptr @far, i64 8), ptr getelementptr (i8, ptr @far, i64 10000000000))
  call void (...) @take(ptr %slot, ptr %distant, ptr %remote, ptr @dynamic, ptr @initial, ptr @local, ptr %block, ptr %a, ptr %b, ptr addrspace(256) %c)
  ret void
}

define x86_fp80 @arguments([8 x double] %vectors, [6 x i64] %words, i1 %bit, i8 %byte, i16 %short, half %h, float %f,
    x86_fp80 %x, <4 x i32> %v, <8 x i32> %w, <16 x i32> %z, ptr %p) {
  call void (...) @take([8 x double] %vectors, [6 x i64] %words, i8 %byte, half %h, float %f, x86_fp80 %x, <4 x i32> %v, <8 x i32> %w, <16 x i32> %z)
  call void @fixed(ptr byval([31 x i8]) %p, ptr byval([999 x i8]) %p, i1 signext %bit, i8 signext %byte, i16 signext %short, i1 zeroext %bit)
  ret x86_fp80 %x
}

define void @stack(i32 %count, i64 %size, ...) {
  %list = alloca [3 x i64]
  call void @llvm.va_start.p0(ptr %list)
  %top = call ptr @llvm.stacksave.p0()
  %some = alloca i8, i32 %count
  %more = alloca i8, i64 %size
  %frame = call ptr @llvm.frameaddress.p0(i32 1)
  %own = call ptr @llvm.returnaddress(i32 0)
  %outer = call ptr @llvm.returnaddress(i32 1)
  call void (...) @take(ptr %some, ptr %more, ptr %frame, ptr %own, ptr %outer)
  call void @llvm.stackrestore.p0(ptr %top)
  ret void
}

define void @control(i32 %index, ptr %label) personality ptr @personality {
  switch i32 %index, label %done [ i32 0, label %jump  i32 1, label %stop  i32 2, label %try  i32 3, label %pause  i32 4, label %stop ]
jump:
  indirectbr ptr %label, [ label %stop, label %done ]
stop:
  call void @llvm.trap()
  unreachable
pause:
  call void @llvm.debugtrap()
  br label %done
try:
  invoke void (...) @take(ptr blockaddress(@control, %stop), ptr blockaddress(@control, %done)) to label %done unwind label %pad
pad:
  %exception = landingpad { ptr, i32 } cleanup
  br label %done
done:
  ret void
}

define void @wide_atomics(ptr %p) "target-features"="+cx16" {
  %old = load atomic i128, ptr %p acquire, align 16
  store atomic i128 %old, ptr %p seq_cst, align 16
  %pair = cmpxchg ptr %p, i128 %old, i128 1 seq_cst seq_cst, align 16
  ret void
}

define i32 @assembly(ptr %p, i1 %bit, i8 %byte, i16 %short, i32 %int, i64 %long, half %h, float %f, double %d, <4 x i32> %v) {
  call void asm sideeffect "", "m,m,m,m,r,x,f"(i1 %bit, i32 %int, half %h, float %f, double %d, i64 %long, double %d)
  call void asm sideeffect "", "=*rm,=*rm,=*rm,=*rm,0,1,2,3"(ptr elementtype(i8) %p, ptr elementtype(i16) %p,
    ptr elementtype(i32) %p, ptr elementtype(i64) %p, i8 %byte, i16 %short, i32 %int, i64 %long)
  call void asm sideeffect "", "=*xm,=*xm,=*xm,0,1,2"(ptr elementtype(float) %p, ptr elementtype(double) %p,
    ptr elementtype(<4 x i32>) %p, float %f, double %d, <4 x i32> %v)
  %low = call i1 asm sideeffect "", "=r"()
  store i1 %low, ptr %p
  %flag = call i32 asm sideeffect "", "={@ccz}"()
  ret i32 %flag
}

define void @forward(ptr %first, ...) {
  musttail call void (ptr, ...) %first(ptr %first, ...)
  ret void
}
