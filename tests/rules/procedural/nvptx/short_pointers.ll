; Pointers of 32 bits, and an atomic of 128.
; cpus: sm_90
target datalayout = "e-p3:32:32-p4:32:32-p5:32:32-p6:32:32-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64-A5"

@shared = addrspace(3) global i64 undef

declare void @take(ptr addrspace(3), ptr addrspace(3), ptr, ptr addrspace(5))

define void @pointers(ptr %p, ptr addrspace(3) %short, i32 %size) {
  %narrowed = addrspacecast ptr %p to ptr addrspace(3)
  %widened = addrspacecast ptr addrspace(3) %short to ptr
  %some = alloca i8, i32 %size, addrspace(5)
  call void @take(ptr addrspace(3) @shared, ptr addrspace(3) %narrowed, ptr %widened, ptr addrspace(5) %some)
  %pair = cmpxchg ptr %p, i128 0, i128 1 monotonic monotonic, align 16
  ret void
}
