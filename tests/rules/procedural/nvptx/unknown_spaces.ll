; It is refused.
; cpus: sm_75

define ptr addrspace(9) @cast(ptr addrspace(8) %p) {
  %q = addrspacecast ptr addrspace(8) %p to ptr addrspace(9)
  ret ptr addrspace(9) %q
}
