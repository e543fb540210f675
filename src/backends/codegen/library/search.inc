// Binary searches. These are defined before it:
//   T, BEFORE   the type of the elements, and whether one of the table lies before a value
//   THREADS     in a block
//   TOGETHER    how many searches a thread has in flight
//   WIDTH, GET  1, or the elements in an aligned vector of the table; and how to take one from that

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
#define END_OF_VECTOR(i) table[(i) * WIDTH + WIDTH - 1]

// How many of a vector's elements lie before a value. One load stands for the last few probes.
DEVICE ix count_before(const GLOBAL T* table, ix size, ix first, T value) {
  ix count = 0;
  if (first + WIDTH <= size) {
    u32 words[4];
    load_words4(words, table + first);
    UNROLL for (int k = 0; k < WIDTH; ++k) count += BEFORE(GET(words, k), value) ? 1 : 0;
  } else {
    for (ix i = first; i < size; ++i) count += BEFORE(table[i], value) ? 1 : 0;
  }
  return count;
}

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
    const ix vectors = step / WIDTH, last = size / WIDTH - (vectors - 1);
    UNROLL for (int u = 0; u < TOGETHER; ++u)
      low[u] = low[u] * vectors < last ? low[u] * vectors : last;
    NARROW(END_OF_VECTOR, vectors - 1)
    UNROLL for (int u = 0; u < TOGETHER; ++u) {
      if (WIDTH > 1) low[u] = low[u] * WIDTH + count_before(table, size, low[u] * WIDTH, values[u]);
    }
    UNROLL for (int u = 0; u < TOGETHER; ++u) {
      if (first + u * THREADS < count) positions[first + u * THREADS] = low[u];
    }
  }
}
