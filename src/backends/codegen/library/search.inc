// Binary searches. These are defined before it:
//   T, BEFORE   the type of the elements, and whether one of the table lies before a value
//   THREADS     in a block
//   TOGETHER    how many searches a thread has in flight

// Gaps keep the first few probes of different threads in different banks.
#define SAMPLE(i) samples[(i) + (i) / 32]

#define NARROW(probe, size)                                                    \
  for (ix length = size; length > 0;) {                                        \
    const ix stride = length > 1 ? length / 2 : 1;                             \
    UNROLL for (int u = 0; u < TOGETHER; ++u) {                                \
      const T element = probe(low[u] + stride - 1);                            \
      if (BEFORE(element, values[u])) low[u] += stride;                        \
    }                                                                          \
    length -= stride;                                                          \
  }
#define IN_TABLE(i) table[i]

// A block keeps every `step`th element in shared memory. The rest of a search is then within a line
// or two of the cache.
DEVICE void search(const GLOBAL T* table, ix size, ix step, ix sampled, const GLOBAL T* all,
                   GLOBAL i64* positions, ix count, ix blocks, SHARED T* samples) {
  for (ix i = THREAD; i < sampled; i += THREADS) SAMPLE(i) = table[(i + 1) * step - 1];
  BARRIER();
  for (ix first = (ix)BLOCK * THREADS * TOGETHER + THREAD; first < count;
       first += blocks * THREADS * TOGETHER) {
    T values[TOGETHER];
    ix low[TOGETHER];
    UNROLL for (int u = 0; u < TOGETHER; ++u) {
      values[u] = all[first + u * THREADS < count ? first + u * THREADS : first];
      low[u] = 0;
    }
    NARROW(SAMPLE, sampled)
    UNROLL for (int u = 0; u < TOGETHER; ++u)
      low[u] = low[u] * step < size - (step - 1) ? low[u] * step : size - (step - 1);
    NARROW(IN_TABLE, step - 1)
    UNROLL for (int u = 0; u < TOGETHER; ++u) {
      if (first + u * THREADS < count) positions[first + u * THREADS] = low[u];
    }
  }
}
