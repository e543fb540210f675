// What generated kernels need that is particular to CUDA. It includes no header.
typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;
typedef uint2 words2;
typedef uint4 words4;

#define HAS_FLOAT64 1
#define KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads)
// Where values overflow a thread's registers, the compiler would otherwise keep nearly all in memory.
#define GREEDY_KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads, 1)
#define DEVICE static __device__ __forceinline__
#define GLOBAL
#define SHARED
#define RESTRICT __restrict__
#define SHARED_ARRAY(type, name, count) __shared__ __align__(32) type name[count]
// A part of the shared memory that the launch has asked for.
#define SHARED_PART(type, name, offset) \
  extern __shared__ __align__(128) unsigned char asked_for[]; \
  type* const name = (type*)(asked_for + (offset))
#define THREAD threadIdx.x
#define BLOCK blockIdx.x
#define BARRIER() __syncthreads()
#define GLOBAL_BARRIER() __syncthreads()
#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")

#define as_f32 __int_as_float
#define as_i32 __float_as_int
#define as_f64 __longlong_as_double
#define as_i64 __double_as_longlong
#define high_product_u32 __umulhi
#define high_product_u64 __umul64hi
// Written in C, a product with a constant takes a second instruction.
DEVICE u64 wide_product_u32(u32 a, u32 b) {
  u64 result;
  asm("mul.wide.u32 %0, %1, %2;" : "=l"(result) : "r"(a), "r"(b));
  return result;
}

// With the operands the other way round, each use would load its selector into a register.
#define HAS_BYTE_PERMUTES 1
DEVICE u32 with_byte(u32 high, u32 word, int k) { return __byte_perm(high, word, 0x3214 + k); }
// Written in C, two constants take two instructions.
DEVICE u32 with_bits(u32 high, u32 word, u32 mask) {
  asm("lop3.b32 %0, %0, %1, %2, 0xea;" : "+r"(word) : "r"(mask), "r"(high));
  return word;
}

// Each gives what was there before.
#define HAS_FLOATING_ATOMICS (__CUDA_ARCH__ >= 600)
#define add_atomically_u32 atomicAdd
#define add_atomically_u64 atomicAdd
#if HAS_FLOATING_ATOMICS
#define add_atomically_f32 atomicAdd
#define add_atomically_f64 atomicAdd
#endif
#define raise_atomically atomicMax
#define count_atomically(shared) atomicAdd(shared, 1)
#define exchange_if_u32 atomicCAS
#define exchange_if_u64 atomicCAS

DEVICE f32 f16_to_f32(u16 x) {
  f32 result;
  asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(x));
  return result;
}

DEVICE u16 f32_to_f16(f32 x) {
  u16 result;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result) : "f"(x));
  return result;
}

#define HAS_BFLOAT16_ROUNDING (__CUDA_ARCH__ >= 800)
#if HAS_BFLOAT16_ROUNDING
DEVICE u16 f32_to_bf16(f32 x) {
  u16 result;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(result) : "f"(x));
  return result;
}
#endif

#define HAS_EXTREMES (__CUDA_ARCH__ >= 800)
#if HAS_EXTREMES
DEVICE f32 least_f32(f32 a, f32 b) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
DEVICE f32 greatest_f32(f32 a, f32 b) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
#endif

// The library's functions would spend a third of their time on cases that this operand never is.
// With x = 2^e (1 + t) and |t| <= 1/3, the fit of -2 log(1 + t) has a relative error of 3e-8.
#define HAS_NORMAL_RADIUS 1
DEVICE f32 normal_radius(f32 x) {
  const i32 exponent = (as_i32(x) - as_i32(2.0f / 3)) & 0xff800000;
  const f32 t = as_f32(as_i32(x) - exponent) - 1;
  const f32 terms[] = {0.30777097f, -0.27991614f, 0.3283192f, -0.40022337f, 0.5001564f, -0.66666394f, 0.99999875f, -2};
  f32 fit = -0.28052717f;
  UNROLL for (const f32 term : terms) fit = fmaf(fit, t, term);
  f32 radius = fmaf((f32)exponent, -1.38629436f * 0x1p-23f, fit * t);
  asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(radius));
  return radius;
}

#define PREFETCH(p) asm volatile("prefetch.global.L2 [%0];" : : "l"(__cvta_generic_to_global(p)))

// A copy to shared memory that holds no register. A thread closes a batch of them, and later waits
// until at most so many of its batches are unfinished.
#if __CUDA_ARCH__ >= 800
template <int bytes, bool bypasses_cache>
DEVICE void start_copy(void* to, const void* from) {
  const u32 shared = (u32)__cvta_generic_to_shared(to);
  const u64 global = __cvta_generic_to_global(from);
  if (bypasses_cache) asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" : : "r"(shared), "l"(global) : "memory");
  else asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" : : "r"(shared), "l"(global), "n"(bytes) : "memory");
}
#define CLOSE_COPIES() asm volatile("cp.async.commit_group;" : : : "memory")
#define AWAIT_COPIES(unfinished) asm volatile("cp.async.wait_group %0;" : : "n"(unfinished) : "memory")
#endif

// Shuffles a value of any size, a word at a time.
#define SHUFFLE(name, intrinsic)                                                          \
  template <class T>                                                                      \
  DEVICE T name(T x, int by) {                                                            \
    u32 words[(sizeof(T) + 3) / 4] = {0};                                                 \
    memcpy(words, &x, sizeof(T));                                                         \
    UNROLL for (u32& word : words) word = intrinsic(0xffffffff, word, by);                \
    memcpy(&x, words, sizeof(T));                                                         \
    return x;                                                                             \
  }
SHUFFLE(shuffle_xor, __shfl_xor_sync)
SHUFFLE(shuffle_up, __shfl_up_sync)
SHUFFLE(shuffle_from, __shfl_sync)

// Stores 16 bytes at any address. Stored one by one, the elements would each cost a request to the
// cache. So where neighbouring threads have neighbouring vectors, each writes the aligned 16 bytes
// that straddle its own and the one before, and only the two ends of such a run go by elements.
// Every thread of the warp must call it; those with nothing to store pass `active` as false.
template <class T>
DEVICE void store_shifted(T* p, const u32* w, bool active) {
  const u64 address = active ? (u64)p : 0;
  const u32 skip = (u32)address % 16;
  const bool joined = shuffle_up(address, 1) + 16 == address;
  const bool followed = (__ballot_sync(0xffffffff, joined) >> 1 >> THREAD % 32 & 1) != 0;
  u32 both[8];
  UNROLL for (int i = 0; i < 4; ++i) {
    both[i] = shuffle_up(w[i], 1);
    both[i + 4] = w[i];
  }
  const u32 from = 16 - skip;
  UNROLL for (int i = 0; i < 6; ++i) both[i] = (from & 8) != 0 ? both[i + 2] : both[i];
  UNROLL for (int i = 0; i < 5; ++i) both[i] = (from & 4) != 0 ? both[i + 1] : both[i];
  UNROLL for (int i = 0; i < 4; ++i) {
    if (sizeof(T) < 4) both[i] = __funnelshift_r(both[i], both[i + 1], 8 * from);
    both[i] = skip == 0 ? w[i] : both[i];
  }
  const bool whole = joined || (active && skip == 0);
  if (whole) *(uint4*)(address - skip) = make_uint4(both[0], both[1], both[2], both[3]);
  const u32 head = (1U << from / sizeof(T)) - 1;
  const u32 singles = (active && !whole ? head : 0) | (active && !followed ? ~head : 0);
  UNROLL for (int k = 0; k < 16 / sizeof(T); ++k) {
    if ((singles >> k & 1) != 0) p[k] = (T)(w[k * sizeof(T) / 4] >> k * sizeof(T) % 4 * 8);
  }
}

