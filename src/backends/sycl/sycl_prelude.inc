// What generated kernels need that is particular to SYCL source. It calls the compiler's SPIR-V
// built-ins directly: SYCL's headers would take seconds a kernel, and would have to be installed.
#pragma clang fp contract(off)
typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long u64;
typedef float f32;
typedef double f64;
typedef u32 words2 __attribute__((ext_vector_type(2)));
typedef u32 words4 __attribute__((ext_vector_type(4)));

typedef u64 id3 __attribute__((ext_vector_type(3)));
extern "C" const __attribute__((opencl_global)) id3 __spirv_BuiltInLocalInvocationId;
extern "C" const __attribute__((opencl_global)) id3 __spirv_BuiltInWorkgroupId;
extern "C" __attribute__((sycl_device)) __attribute__((opencl_local)) u8* __sycl_allocateLocalMemory(u64, u64);

#define KERNEL(threads)                  \
  extern "C" __attribute__((sycl_device)) \
  [[__sycl_detail__::add_ir_attributes_function("sycl-nd-range-kernel", 1)]] void
#define DEVICE static inline __attribute__((always_inline))
#define GLOBAL
#define SHARED
#define RESTRICT
#define SHARED_ARRAY(type, name, count) \
  type* const name = (type*)(u8*)__sycl_allocateLocalMemory(sizeof(type) * count, 16)
#define THREAD ((u32)__spirv_BuiltInLocalInvocationId.x)
#define BLOCK ((u32)__spirv_BuiltInWorkgroupId.x)
// The scope of a work-group, ordering its local or its global memory in sequence.
#define BARRIER() __spirv_ControlBarrier(2, 2, 0x110)
#define GLOBAL_BARRIER() __spirv_ControlBarrier(2, 2, 0x210)
#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")

#define as_f32(x) __builtin_bit_cast(f32, (i32)(x))
#define as_i32(x) __builtin_bit_cast(i32, x)
#define as_f64(x) __builtin_bit_cast(f64, (i64)(x))
#define as_i64(x) __builtin_bit_cast(i64, x)
#define HAS_BFLOAT16_ROUNDING 0
#define HAS_EXTREMES 0
#define HAS_NORMAL_RADIUS 0
#define wide_product_u32(a, b) ((u64)(a) * (b))
#define high_product_u32(a, b) ((u32)((u64)(a) * (b) >> 32))
#define high_product_u64 __spirv_ocl_u_mul_hi

// The scope of the device, in relaxed order.
#define HAS_FLOATING_ATOMICS 0
#define add_atomically_u32(p, x) __spirv_AtomicIAdd((__attribute__((opencl_global)) u32*)(p), 1, 0, x)
#define add_atomically_u64(p, x) __spirv_AtomicIAdd((__attribute__((opencl_global)) u64*)(p), 1, 0, x)
#define count_atomically(shared) __spirv_AtomicIAdd((__attribute__((opencl_local)) u32*)(shared), 2, 0, 1U)
#define exchange_if_u32(p, old, x) __spirv_AtomicCompareExchange((__attribute__((opencl_global)) u32*)(p), 1, 0, 0, x, old)
#define exchange_if_u64(p, old, x) __spirv_AtomicCompareExchange((__attribute__((opencl_global)) u64*)(p), 1, 0, 0, x, old)

#define MATH(name) \
  template <class... T> DEVICE auto name(T... x) { return __spirv_ocl_##name(x...); }
MATH(acos) MATH(acosh) MATH(asin) MATH(asinh) MATH(atan) MATH(atan2) MATH(atanh) MATH(ceil)
MATH(copysign) MATH(cos) MATH(cosh) MATH(erf) MATH(erfc) MATH(exp) MATH(expm1) MATH(fabs)
MATH(floor) MATH(fma) MATH(fmod) MATH(hypot) MATH(lgamma) MATH(log) MATH(log10) MATH(log1p) MATH(log2)
MATH(pow) MATH(rint) MATH(sin) MATH(sinh) MATH(sqrt) MATH(tan) MATH(tanh) MATH(trunc)

#if HAS_FLOAT16
DEVICE f32 f16_to_f32(u16 x) { return (f32)__builtin_bit_cast(_Float16, x); }
DEVICE u16 f32_to_f16(f32 x) { return __builtin_bit_cast(u16, (_Float16)x); }
#else
DEVICE f32 f16_to_f32(u16 x) {
  const u32 size = x & 0x7fff;
  const u32 bits = size < 0x400 ? as_i32((f32)size * 0x1p-24f) : (size << 13) + (size < 0x7c00 ? 0x38000000 : 0x70000000);
  return as_f32(bits | (u32)(x & 0x8000) << 16);
}
DEVICE u16 f32_to_f16(f32 x) {
  const u32 size = as_i32(fabs(x));
  const u32 normal = size < 0x47800000 ? (size - 0x37fff001 + (size >> 13 & 1)) >> 13 : x == x ? 0x7c00 : 0x7e00;
  return (size < 0x38800000 ? as_i32(fabs(x) + 0.5f) - 0x3f000000 : normal) | (as_i32(x) >> 16 & 0x8000);
}
#endif

