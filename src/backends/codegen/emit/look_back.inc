// A scan in one pass, after Merrill and Garland's decoupled look-back, but with a fixed order of
// addition. Each block publishes its tile's total, and the last of every 32 that of its group, and
// so on up. A block then adds at most 31 entries of each level, and waits for no chain of blocks.
// Blocks start in the order of their numbers, so those that it waits for are running or done.
//
// An entry has 64 bits for each word of a state, of which the high ones say that it is there.
template <class State>
struct Published {
  static constexpr int words = (sizeof(State) + 3) / 4;

  __device__ void put(State total) const {
    u32 bits[words] = {0};
    memcpy(bits, &total, sizeof(State));
    UNROLL for (int i = 0; i < words; ++i) entries[tile * words + i] = (u64)1 << 32 | bits[i];
  }

  // The total of the entries before this one in its group. All of a warp must call it.
  template <State (*combine)(State, State)>
  __device__ State wait_for_earlier(State total) const {
    if (THREAD % 32 < tile % 32) {
      u32 bits[words];
      UNROLL for (int i = 0; i < words; ++i) {
        u64 entry;
        do entry = entries[(tile / 32 * 32 + THREAD % 32) * words + i];
        while (entry == 0);
        bits[i] = (u32)entry;
      }
      memcpy(&total, bits, sizeof(State));
    }
    UNROLL for (int d = 16; d > 0; d /= 2) total = combine(total, shuffle_xor(total, d));
    return total;
  }

  __device__ Published above() const { return {entries + tiles * words, tile / 32, (tiles + 31) / 32}; }

  volatile u64* entries;
  u32 tile, tiles;
};

// The first warp publishes, and the others each take some of the levels.
template <class State, State (*combine)(State, State)>
DEVICE State look_back(State own, State identity, volatile u64* entries, u32 tile, u32 tiles) {
  __shared__ State earlier[THREADS / 32];
  Published<State> level = {entries, tile, tiles};
  State total = identity;
  if (THREAD < 32) {
    for (;; level = level.above()) {
      if (THREAD == 0) level.put(own);
      if (level.tile % 32 != 31) break;
      own = combine(level.template wait_for_earlier<combine>(identity), own);
    }
  } else {
    for (u32 i = 0; level.tile != 0; ++i, level = level.above()) {
      if (i % (THREADS / 32 - 1) + 1 == THREAD / 32)
        total = combine(level.template wait_for_earlier<combine>(identity), total);
    }
  }
  if (THREAD % 32 == 0) earlier[THREAD / 32] = total;
  BARRIER();
  total = identity;
  UNROLL for (int warp = 1; warp < THREADS / 32; ++warp) total = combine(earlier[warp], total);
  return total;
}
