// What ir/library/routines needs of a thread, or of the LANES threads that share a matrix.
typedef sx Int;
typedef bool Truth;
#if IS_DOUBLE
typedef f64 Real;
#define epsilon() 0x1p-52
#define least_exponent() (-1022.0)
#define exponent_of(x) ((Real)((i32)(as_i64(x) >> 52) - 1023))
#define two_to(e) as_f64((i64)((i32)(e) + 1023) << 52)
DEVICE Real power_near(Real x) {
  const i64 bits = as_i64(x) & 0x7ff0000000000000L;
  return bits == 0 ? 0x1p-1022 : as_f64(bits);
}
#else
typedef f32 Real;
#define epsilon() 0x1p-23f
#define least_exponent() (-126.0f)
#define exponent_of(x) ((Real)((as_i32(x) >> 23) - 127))
#define two_to(e) as_f32(((i32)(e) + 127) << 23)
DEVICE Real power_near(Real x) {
  const i32 bits = as_i32(x) & 0x7f800000;
  return bits == 0 ? 0x1p-126f : as_f32(bits);
}
#endif

#define number(x) ((Real)(x))
#define root(x) sqrt(x)
#define magnitude(x) fabs(x)
#define is_any(truth) (truth)
DEVICE Real choose(Truth truth, Real x, Real y) { return truth ? x : y; }
DEVICE Truth either(Truth a, Truth b) { return a || b; }

// PoCL 7.1 puts barriers in each loop that all threads run alike, and then takes a time that is
// exponential in their number. It cannot tell that this term is 0 for all.
#ifdef POCL_DEVICE_ADDRESS_BITS
#define LOOP(i, from, to) for (Int i = (from); i < (to) + (Int)(THREAD >> 16); ++i)
#else
#define LOOP(i, from, to) LOOPS for (Int i = (from); i < (to); ++i)
#endif
#if LANES > 1
#define EACH(i, from, to) LOOPS for (Int i = (from) + (Int)(THREAD % LANES); i < (to); i += LANES)
#define CELLS(rows, columns, work) \
  EACH(at, 0, (rows) * (columns)) { const Int i = at / (columns), j = at - i * (columns); work; }
#define ONCE if (THREAD % LANES == 0)
#if IS_SHARED
#define SYNC() BARRIER()
#else
#define SYNC() GLOBAL_BARRIER()
#endif
#else
#define EACH LOOP
#define CELLS(rows, columns, work) LOOP(i, 0, rows) LOOP(j, 0, columns) work;
#define ONCE
#define SYNC()
#endif
