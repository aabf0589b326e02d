// Stands in for the CUDA toolkit's headers.
#include <__clang_cuda_builtin_vars.h>

#define kernel extern "C" __attribute__((global)) void
#define device __attribute__((device))
#define outlined device __attribute__((noinline))
#define block_shared __attribute__((shared))
#define constant_memory __attribute__((constant))
#define restrict __restrict__

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef _Float16 half2 __attribute__((ext_vector_type(2)));

constexpr u32 whole_warp = 0xffffffff;

device inline int global_id() { return threadIdx.x + blockDim.x * blockIdx.x; }
device inline int lane_id() { return __nvvm_read_ptx_sreg_laneid(); }
