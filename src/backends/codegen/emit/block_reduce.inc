// Joining the states of a row group's threads, for any type of state and its `combine`. Every thread
// of a block must make the same calls. These are defined before it:
//   THREADS   in a block
//   GROUP     threads in a row group, a power of two; `thread` is one's number among them
//   APART     how far two neighbours of a group are from each other in the block
//   SHUFFLES  whether the threads of a warp trade values directly; then APART is 1
#define LANES (!SHUFFLES ? 1 : GROUP < 32 ? GROUP : 32)
#define WARPS (GROUP / LANES)

// block_reduce leaves the whole group's total for each of `rows` rows with every thread.
#if SHUFFLES
#define BLOCK_REDUCE(State, combine)                                                          \
  DEVICE State warp_reduce_##State(State x, int lanes) {                                      \
    UNROLL for (int d = lanes / 2; d > 0; d /= 2) x = combine(x, shuffle_xor(x, d));          \
    return x;                                                                                 \
  }                                                                                           \
  DEVICE void block_reduce_##State(State* totals, int rows, SHARED State* pool, u32 thread) { \
    UNROLL for (int k = 0; k < rows; ++k) {                                                   \
      totals[k] = warp_reduce_##State(totals[k], LANES);                                      \
      if (WARPS == 1) continue;                                                               \
      if (THREAD % LANES == 0) pool[THREAD / LANES] = totals[k];                              \
      BARRIER();                                                                              \
      totals[k] = pool[(THREAD - thread) / LANES + THREAD % WARPS];                           \
      BARRIER();                                                                              \
      totals[k] = warp_reduce_##State(totals[k], WARPS);                                      \
    }                                                                                         \
  }
#else
#define BLOCK_REDUCE(State, combine)                                                               \
  DEVICE void block_reduce_##State(State* totals, int rows, SHARED State* pool, u32 thread) {      \
    UNROLL for (int k = 0; k < rows; ++k) pool[k * THREADS + THREAD] = totals[k];                  \
    BARRIER();                                                                                     \
    for (u32 d = GROUP / 2; d > 0; d /= 2) {                                                       \
      if (thread < d) {                                                                            \
        UNROLL for (int k = 0; k < rows; ++k) {                                                    \
          totals[k] = combine(totals[k], pool[k * THREADS + THREAD + d * APART]);                  \
          pool[k * THREADS + THREAD] = totals[k];                                                  \
        }                                                                                          \
      }                                                                                            \
      BARRIER();                                                                                   \
    }                                                                                              \
    UNROLL for (int k = 0; k < rows; ++k) totals[k] = pool[k * THREADS + THREAD - thread * APART]; \
    BARRIER();                                                                                     \
  }
#endif

// warp_scan turns a thread's state into the total up to it in its warp, or with one warp in a group
// into the whole total. `before` gets the total of the lanes before it, if there are any.
#if SHUFFLES && GROUP > 1
#define WARP_SCAN(State, combine)                                      \
  DEVICE void warp_scan_##State(State* x, State* before, u32 thread) { \
    UNROLL for (int d = 1; d < LANES; d *= 2) {                        \
      const State other = shuffle_up(*x, d);                           \
      if (thread % LANES >= d) *x = combine(other, *x);                \
    }                                                                  \
    const State previous = shuffle_up(*x, 1);                          \
    if (thread % LANES != 0) *before = previous;                       \
    if (WARPS == 1) *x = shuffle_from(*x, THREAD | (LANES - 1));       \
  }
#else
#define WARP_SCAN(State, combine) DEVICE void warp_scan_##State(State* x, State* before, u32 thread) {}
#endif

// block_scan takes a thread's own state for each of `runs` runs in `all`. It leaves the group's total
// there, and that of the earlier threads in `before`. Each thread adds up the warps one by one.
#define BLOCK_SCAN(State, combine)                                                                     \
  WARP_SCAN(State, combine)                                                                            \
  DEVICE void block_scan_##State(State* all, State* before, int runs, State identity,                  \
                                 SHARED State* pool, u32 thread) {                                     \
    UNROLL for (int i = 0; i < runs; ++i) {                                                            \
      before[i] = identity;                                                                            \
      warp_scan_##State(&all[i], &before[i], thread);                                                  \
    }                                                                                                  \
    if (WARPS == 1) return;                                                                            \
    UNROLL for (int i = 0; i < runs; ++i) {                                                            \
      if (thread % LANES == LANES - 1) pool[THREAD / LANES * runs + i] = all[i];                       \
      all[i] = identity;                                                                               \
    }                                                                                                  \
    BARRIER();                                                                                         \
    for (u32 warp = 0; warp < WARPS; ++warp) {                                                         \
      UNROLL for (int i = 0; i < runs; ++i) {                                                          \
        if (warp == thread / LANES) before[i] = LANES == 1 ? all[i] : combine(all[i], before[i]);      \
        all[i] = combine(all[i], pool[((THREAD - thread * APART) / LANES + warp * APART) * runs + i]); \
      }                                                                                                \
    }                                                                                                  \
    BARRIER();                                                                                         \
  }
