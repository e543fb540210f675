// Device code that every generated kernel may use, in the C subset that all dialects share.
// A dialect's own prelude comes first, and gives the types and the few things that differ.

#ifndef GREEDY_KERNEL
#define GREEDY_KERNEL KERNEL
#endif

typedef u16 f16;
typedef u16 bf16;
#define as_i16(x) ((i16)(x))
#define as_f16(x) ((f16)(x))
#define as_bf16(x) ((bf16)(x))

// A thread keeps a vector of elements as 32-bit words, so that loading it unpacks nothing. `k` is
// known once loops are unrolled, and `put_` expects words that start as zero.
#define NARROW_LANES(T, Bits, per_word)                                                     \
  DEVICE T get_##T(const u32* w, int k) { return (T)(w[k / per_word] >> k % per_word * (32 / per_word)); } \
  DEVICE void put_##T(u32* w, int k, T x) { w[k / per_word] |= (u32)(Bits)x << k % per_word * (32 / per_word); }
NARROW_LANES(i8, u8, 4)
NARROW_LANES(u8, u8, 4)
NARROW_LANES(i16, u16, 2)
NARROW_LANES(u16, u16, 2)
NARROW_LANES(f16, u16, 2)
NARROW_LANES(bf16, u16, 2)
NARROW_LANES(i32, u32, 1)
NARROW_LANES(u32, u32, 1)
DEVICE u64 get_u64(const u32* w, int k) { return (u64)w[2 * k + 1] << 32 | w[2 * k]; }
DEVICE void put_u64(u32* w, int k, u64 x) { w[2 * k] = (u32)x; w[2 * k + 1] = (u32)(x >> 32); }
DEVICE i64 get_i64(const u32* w, int k) { return (i64)get_u64(w, k); }
DEVICE void put_i64(u32* w, int k, i64 x) { put_u64(w, k, (u64)x); }

DEVICE void load_words1(u32* w, const GLOBAL void* p) { w[0] = *(const GLOBAL u32*)p; }
DEVICE void store_words1(GLOBAL void* p, const u32* w) { *(GLOBAL u32*)p = w[0]; }
DEVICE void load_words2(u32* w, const GLOBAL void* p) {
  const words2 v = *(const GLOBAL words2*)p;
  w[0] = v.x; w[1] = v.y;
}
DEVICE void store_words2(GLOBAL void* p, const u32* w) {
  words2 v;
  v.x = w[0]; v.y = w[1];
  *(GLOBAL words2*)p = v;
}
DEVICE void load_words4(u32* w, const GLOBAL void* p) {
  const words4 v = *(const GLOBAL words4*)p;
  w[0] = v.x; w[1] = v.y; w[2] = v.z; w[3] = v.w;
}
DEVICE void store_words4(GLOBAL void* p, const u32* w) {
  words4 v;
  v.x = w[0]; v.y = w[1]; v.z = w[2]; v.w = w[3];
  *(GLOBAL words4*)p = v;
}

// Loads from any address by way of the aligned words that hold its first so many bytes, and no others.
DEVICE void load_cut(u32* w, const GLOBAL void* p, int count, u32 bytes) {
  const u32 skip = (u32)(u64)p % 4, end = skip + (bytes < 4 * count ? bytes : 4 * count);
  const GLOBAL u32* aligned = (const GLOBAL u32*)((const GLOBAL u8*)p - skip);
  u32 low = aligned[0];
  UNROLL for (int i = 0; i < count; ++i) {
    const u32 high = 4 * (i + 1) < end ? aligned[i + 1] : 0;
    w[i] = (u32)(((u64)high << 32 | low) >> 8 * skip);
    low = high;
  }
}
DEVICE void load_shifted(u32* w, const GLOBAL void* p, int count) { load_cut(w, p, count, 4 * count); }

// Division of a number below half the range, by a divisor whose magic number the host worked out.
DEVICE u32 divide_u32(u32 n, u32 magic, u32 shift) { return (high_product_u32(n, magic) + n) >> shift; }
DEVICE u64 divide_u64(u64 n, u64 magic, u64 shift) { return (high_product_u64(n, magic) + n) >> shift; }

// A thread keeps a bad index to itself until it ends, so that its loads have no store between them.
typedef struct { i64 index, length, indexer; } BadIndex;
DEVICE i64 saturate_index(u64 index) { return (i64)index < 0 ? 0x7fffffffffffffffL : (i64)index; }
DEVICE i64 position_of(i64 index, i64 length, int indexer, BadIndex* bad) {
  const i64 position = index < 0 ? index + length : index;
  if ((u64)position < (u64)length) return position;
  bad->index = index; bad->length = length; bad->indexer = indexer;
  return length;
}
DEVICE void report(GLOBAL i64* fault, BadIndex bad) {
  if (bad.length == 0) return;
  fault[1] = bad.index; fault[2] = bad.length; fault[3] = bad.indexer; fault[0] = 1;
}

// The four words of the stream of Philox4x32-10 that share a counter with the one at a position.
DEVICE void philox_words(u32* w, u64 position, u64 key) {
  u32 x0 = (u32)(position >> 2), x1 = (u32)(position >> 34), x2 = 0, x3 = 0;
  UNROLL for (u32 round = 0; round < 10; ++round) {
    const u64 first = wide_product_u32(0xd2511f53U, x0), second = wide_product_u32(0xcd9e8d57U, x2);
    x0 = (u32)(second >> 32) ^ x1 ^ ((u32)key + round * 0x9e3779b9U);
    x2 = (u32)(first >> 32) ^ x3 ^ ((u32)(key >> 32) + round * 0xbb67ae85U);
    x1 = (u32)second;
    x3 = (u32)first;
  }
  w[0] = x0; w[1] = x1; w[2] = x2; w[3] = x3;
}
DEVICE u32 philox_word(u64 position, u64 key) {
  u32 w[4];
  philox_words(w, position, key);
  return (position & 2) == 0 ? ((position & 1) == 0 ? w[0] : w[1]) : ((position & 1) == 0 ? w[2] : w[3]);
}

// Integer ops that C leaves undefined somewhere. U is the type in which T's arithmetic wraps. The
// remainder has no branch: with one, NVRTC 13.0 never finishes a narrow one that goes on to u64 and f64.
#define INTEGER_OPS(T, U, is_signed)                                                  \
  DEVICE T floor_divide_##T(T a, T b) {                                               \
    if (b == 0) return 0;                                                             \
    if (is_signed && b == (T)-1) return (T)(0 - (U)a);                                \
    return (T)(a / b - (is_signed && a % b != 0 && (a > 0) != (b > 0) ? 1 : 0));      \
  }                                                                                   \
  DEVICE T remainder_##T(T a, T b) {                                                  \
    const T rest = (T)(a % (b == 0 || (is_signed && b == (T)-1) ? (T)1 : b));         \
    return (T)(rest + (is_signed && rest != 0 && (rest > 0) != (b > 0) ? b : (T)0));  \
  }                                                                                   \
  DEVICE T pow_##T(T a, T b) {                                                        \
    if (is_signed && (i64)b < 0) return a == (T)-1 && b % 2 != 0 ? a : (T)(a == 1 || a == (T)-1); \
    U result = 1;                                                                     \
    for (U square = (U)a; b != 0; b /= 2, square *= square) {                         \
      if (b % 2 != 0) result *= square;                                               \
    }                                                                                 \
    return (T)result;                                                                 \
  }                                                                                   \
  DEVICE T shift_left_##T(T a, T b) { return (U)b < 8 * sizeof(T) ? (T)((U)a << b) : (T)0; } \
  DEVICE T shift_right_##T(T a, T b) {                                                \
    return (U)b < 8 * sizeof(T) ? (T)(a >> b) : (T)(is_signed && (i64)a < 0 ? -1 : 0); \
  }
INTEGER_OPS(i8, u32, 1)
INTEGER_OPS(i16, u32, 1)
INTEGER_OPS(i32, u32, 1)
INTEGER_OPS(i64, u64, 1)
INTEGER_OPS(u8, u32, 0)
INTEGER_OPS(u16, u32, 0)
INTEGER_OPS(u32, u32, 0)
INTEGER_OPS(u64, u64, 0)

// Floats become integers by truncating and saturating, NaN giving 0.
#define SATURATE(F, T, least, most)                                                   \
  DEVICE T F##_to_##T(F x) {                                                          \
    return x > (F)(least) ? (x < (F)(most) ? (T)x : (T)(most)) : (x == x ? (T)(least) : (T)0); \
  }

#define FLOATING_OPS(F, C, I)                                                         \
  typedef struct { F re, im; } C;                                                     \
  DEVICE C make_##C(F re, F im) { C z; z.re = re; z.im = im; return z; }              \
  DEVICE C add_##C(C a, C b) { return make_##C(a.re + b.re, a.im + b.im); }           \
  DEVICE C multiply_##C(C a, C b) {                                                   \
    return make_##C(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);            \
  }                                                                                   \
  DEVICE F get_##F(const u32* w, int k) { return as_##F(get_##I(w, k)); }             \
  DEVICE void put_##F(u32* w, int k, F x) { put_##I(w, k, as_##I(x)); }               \
  DEVICE C get_##C(const u32* w, int k) { return make_##C(get_##F(w, 2 * k), get_##F(w, 2 * k + 1)); } \
  DEVICE void put_##C(u32* w, int k, C z) { put_##F(w, 2 * k, z.re); put_##F(w, 2 * k + 1, z.im); } \
  /* A GPU divides zero by a slow path, and zeros are common. The stand-in is small enough */ \
  /* not to overflow over any divisor, so the product has the right sign, or is NaN. */ \
  DEVICE F divide_##F(F x, F y) {                                                     \
    const F quotient = (x == 0 ? (F)0x1p-60f : x) / y;                                \
    return x == 0 ? x * quotient : quotient;                                          \
  }                                                                                   \
  /* Where one side is negligible the library may round the largest value up to infinity. */ \
  DEVICE F hypot_##F(F x, F y) {                                                      \
    const F sum = fabs(x) + fabs(y);                                                  \
    return sum == fabs(x) || sum == fabs(y) ? sum : hypot(x, y);                      \
  }                                                                                   \
  /* Kahan's compensated addition. An infinite total has no error to carry. */        \
  DEVICE void accumulate_##F(F* total, F* error, F term) {                            \
    const F corrected = term - *error;                                                \
    const F next = *total + corrected;                                                \
    const F lost = (next - *total) - corrected;                                       \
    *error = lost - lost == 0 ? lost : (F)0;                                          \
    *total = next;                                                                    \
  }                                                                                   \
  DEVICE void accumulate_##C(C* total, C* error, C term) {                            \
    accumulate_##F(&total->re, &error->re, term.re);                                  \
    accumulate_##F(&total->im, &error->im, term.im);                                  \
  }                                                                                   \
  SATURATE(F, i8, -128, 127)                                                          \
  SATURATE(F, i16, -32768, 32767)                                                     \
  SATURATE(F, i32, -2147483647 - 1, 2147483647)                                       \
  SATURATE(F, i64, -9223372036854775807L - 1, 9223372036854775807L)                   \
  SATURATE(F, u8, 0, 255)                                                             \
  SATURATE(F, u16, 0, 65535)                                                          \
  SATURATE(F, u32, 0, 4294967295U)                                                    \
  SATURATE(F, u64, 0, 18446744073709551615UL)

FLOATING_OPS(f32, c64, i32)

// They give some NaN if either is one, and either of two zeros.
#if !HAS_EXTREMES
DEVICE f32 least_f32(f32 a, f32 b) { return a < b || a != a ? a : b; }
DEVICE f32 greatest_f32(f32 a, f32 b) { return a > b || a != a ? a : b; }
#endif

#if !HAS_NORMAL_RADIUS
DEVICE f32 normal_radius(f32 x) { return sqrt(log(x) * -2); }
#endif

// A GPU converts a short integer at an eighth of the rate at which it adds.
DEVICE f32 u16_to_f32(u32 x) { return as_f32(as_i32(0x1p23f) | (i32)x) - 0x1p23f; }
DEVICE f32 i16_to_f32(i32 x) { return as_f32(as_i32(0x1.8p23f) + x) - 0x1.8p23f; }
#if !HAS_BYTE_PERMUTES
DEVICE u32 with_byte(u32 high, u32 word, int k) { return high | (word >> 8 * k & 255); }
DEVICE u32 with_bits(u32 high, u32 word, u32 mask) { return high | (word & mask); }
#endif
DEVICE f32 u8_in_word_to_f32(u32 word, int k, int addend) {
  return as_f32((i32)with_byte(as_i32(0x1p23f), word, k)) - (0x1p23f - addend);
}
DEVICE f32 i8_in_word_to_f32(u32 word, int k, int addend) { return u8_in_word_to_f32(word ^ 0x80808080U, k, addend - 128); }
DEVICE f32 bits_to_f32(u32 word, u32 mask, int addend) {
  return as_f32((i32)with_bits(as_i32(0x1p23f), word, mask)) - (0x1p23f - addend);
}
DEVICE u32 mask_bytes(u32 word, u8 mask) { return word & mask * 0x01010101U; }
DEVICE u32 shift_bytes(u32 word, u8 by) { return mask_bytes(word >> (by & 7), shift_right_u8(255, by)); }

DEVICE f32 bf16_to_f32(bf16 x) { return as_f32((i32)((u32)x << 16)); }
#if !HAS_BFLOAT16_ROUNDING
DEVICE bf16 f32_to_bf16(f32 x) {
  const u32 bits = (u32)as_i32(x);
  return (bf16)((x != x ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}
#endif

#if HAS_FLOAT64
FLOATING_OPS(f64, c128, i64)
DEVICE f64 f32_to_f64(f32 x) { return (f64)x; }
DEVICE f32 f64_to_f32(f64 x) { return (f32)x; }

// Narrows toward zero and sets the last bit if anything was lost, so that a second rounding, to 16
// bits, gives what a single one would have.
DEVICE f32 narrow_to_odd(f64 x) {
  const f32 nearest = (f32)x;
  if (x != x || (f64)nearest == x) return nearest;
  return as_f32((as_i32(nearest) - (fabs((f64)nearest) > fabs(x) ? 1 : 0)) | 1);
}
#endif
