; What fires the rules of calls, frames, address spaces and merged accesses, which no pattern describes.
; cpus: sm_70 sm_90 sm_100 sm_100,+ptx88

@global = addrspace(1) global i64 0
@shared = addrspace(3) global i64 undef

declare void @take(ptr, ptr, ptr addrspace(1), ptr addrspace(3), ptr)
declare void @llvm.trap()
declare void @llvm.debugtrap()
declare ptr @llvm.stacksave.p0()
declare void @llvm.stackrestore.p0(ptr)

define ptx_kernel void @spaces(ptr %p, ptr addrspace(1) %g, i64 %size, ptr %callee) {
  %slot = alloca i64
  %top = call ptr @llvm.stacksave.p0()
  %some = alloca i8, i64 %size
  %generic = addrspacecast ptr addrspace(1) %g to ptr
  %specific = addrspacecast ptr %p to ptr addrspace(3)
  call void @take(ptr %slot, ptr %some, ptr addrspace(1) @global, ptr addrspace(3) %specific, ptr %generic)
  call void %callee(ptr addrspacecast (ptr addrspace(3) @shared to ptr))
  call void @llvm.stackrestore.p0(ptr %top)
  ret void
}

define i32 @control(i32 %index) {
  switch i32 %index, label %done [ i32 0, label %a  i32 1, label %stop  i32 2, label %b  i32 3, label %pause  i32 4, label %stop ]
a:
  ret i32 5
b:
  %sum = call i32 asm "add.s32 $0, $1, 1;", "=r,r"(i32 %index)
  ret i32 %sum
stop:
  call void @llvm.trap()
  unreachable
pause:
  call void @llvm.debugtrap()
  br label %done
done:
  ret i32 0
}

define ptx_kernel void @vectors(ptr addrspace(1) %p, ptr addrspace(1) %q) {
  %two = load <2 x i32>, ptr addrspace(1) %p
  store <2 x i32> %two, ptr addrspace(1) %q
  %four = load <4 x i32>, ptr addrspace(1) %p
  store <4 x i32> %four, ptr addrspace(1) %q
  %eight = load <8 x i32>, ptr addrspace(1) %p
  store <8 x i32> %eight, ptr addrspace(1) %q
  ret void
}

declare ptr @llvm.frameaddress.p0(i32)
declare ptr @llvm.returnaddress(i32)
declare i32 @llvm.nvvm.ldu.global.i.i32.p1(ptr addrspace(1), i32)

define ptx_kernel void @parameters(ptr byval([4 x i32]) align 4 "nvvm.grid_constant" %table, ptr addrspace(1) %g, ptr %p) {
  %frame = call ptr @llvm.frameaddress.p0(i32 0)
  %return = call ptr @llvm.returnaddress(i32 0)
  %uniform = call i32 @llvm.nvvm.ldu.global.i.i32.p1(ptr addrspace(1) %g, i32 4)
  %parameter = addrspacecast ptr %p to ptr addrspace(101)
  %word = load i32, ptr addrspace(101) %parameter
  %sum = add i32 %uniform, %word
  store i32 %sum, ptr addrspace(1) %g
  call void @take(ptr %frame, ptr %return, ptr addrspace(1) %g, ptr addrspace(3) @shared, ptr %table)
  ret void
}

define void @short_loop(ptr %p, i32 %count) {
entry:
  br label %again
again:
  %at = phi i32 [ 0, %entry ], [ %next, %again ]
  store volatile i32 %at, ptr %p
  %next = add i32 %at, 1
  %is_last = icmp eq i32 %next, %count
  br i1 %is_last, label %done, label %again
done:
  ret void
}
