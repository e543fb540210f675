// What generated kernels need that is particular to OpenCL C.
#pragma OPENCL FP_CONTRACT OFF
typedef char i8;
typedef short i16;
typedef int i32;
typedef long i64;
typedef uchar u8;
typedef ushort u16;
typedef uint u32;
typedef ulong u64;
typedef float f32;
typedef uint2 words2;
typedef uint4 words4;
#if HAS_FLOAT64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double f64;
#endif

#define KERNEL(threads) __kernel __attribute__((reqd_work_group_size(threads, 1, 1))) void
#define DEVICE static inline __attribute__((always_inline))
#define GLOBAL __global
#define SHARED __local
#define RESTRICT restrict
#define SHARED_ARRAY(type, name, count) __local type name[count] __attribute__((aligned(16)))
#define THREAD ((u32)get_local_id(0))
#define BLOCK ((u32)get_group_id(0))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define GLOBAL_BARRIER() barrier(CLK_GLOBAL_MEM_FENCE)
#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")

#define as_f32 as_float
#define as_i32 as_int
#define as_f64 as_double
#define as_i64 as_long
#define HAS_BFLOAT16_ROUNDING 0
#define HAS_EXTREMES 0
#define HAS_NORMAL_RADIUS 0
#define wide_product_u32(a, b) ((u64)(a) * (b))
#define high_product_u32(a, b) ((u32)((u64)(a) * (b) >> 32))
#define high_product_u64 mul_hi

#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#endif
#define HAS_FLOATING_ATOMICS 0
#define add_atomically_u32 atomic_add
#define add_atomically_u64 atom_add
#define count_atomically atomic_inc
#define exchange_if_u32 atomic_cmpxchg
#define exchange_if_u64 atom_cmpxchg

#if HAS_FLOAT16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
DEVICE f32 f16_to_f32(u16 x) { return (f32)as_half(x); }
DEVICE u16 f32_to_f16(f32 x) { return as_ushort((half)x); }
#else
DEVICE f32 f16_to_f32(u16 x) { return vload_half(0, (const half*)&x); }
DEVICE u16 f32_to_f16(f32 x) {
  u16 result;
  vstore_half_rte(x, 0, (half*)&result);
  return result;
}
#endif

