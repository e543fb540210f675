// Sorting unsigned keys of type `Key` with blocks of `THREADS` threads, each of which holds 8.
#define TILE (8 * THREADS)
#define LAST_KEY ((Key)-1)
// A gap after every 32 keys puts those of neighbouring threads in different banks.
#define SLOT(i) ((i) + (i) / 32)

// Sorts each run of 2^levels keys in the tile with a bitonic network. A thread takes the 8 keys
// whose numbers differ in three neighbouring bits, and so does three stages on each visit.
DEVICE void sort_runs(SHARED Key* tile, int levels) {
  for (int level = 1; level <= levels; ++level) {
    for (int top = level - 1; top >= 0; top -= 3) {
      const int low = top > 2 ? top - 2 : 0;
      const u32 base = (THREAD >> low << (low + 3)) | (THREAD & ((1U << low) - 1));
      Key keys[8];
      BARRIER();
      UNROLL for (u32 i = 0; i < 8; ++i) {
        const u32 number = base | i << low;
        // A run that must descend is held inverted.
        keys[i] = tile[SLOT(number)] ^ (level < levels && (number >> level & 1) != 0 ? LAST_KEY : 0);
      }
      UNROLL for (int bit = 2; bit >= 0; --bit) {
        if (low + bit > top) continue;
        UNROLL for (int i = 0; i < 8; ++i) {
          if ((i >> bit & 1) != 0) continue;
          const Key a = keys[i], b = keys[i | 1 << bit];
          keys[i] = a < b ? a : b;
          keys[i | 1 << bit] = a < b ? b : a;
        }
      }
      UNROLL for (u32 i = 0; i < 8; ++i) {
        const u32 number = base | i << low;
        tile[SLOT(number)] = keys[i] ^ (level < levels && (number >> level & 1) != 0 ? LAST_KEY : 0);
      }
    }
  }
  BARRIER();
}

// Sorts the runs of 2^levels keys that make up each row, of which a row has `runs`.
DEVICE void sort_tiles(const GLOBAL Key* in, GLOBAL Key* out, SHARED Key* tile, ix rows, ix length,
                       ix runs, int levels) {
  ix places[8];
  bool inside[8];
  UNROLL for (u32 u = 0; u < 8; ++u) {
    const u32 i = u * THREADS + THREAD;
    const ix run = (ix)BLOCK * (TILE >> levels) + (i >> levels);
    const ix row = runs == 1 ? run : run / runs;
    const ix column = ((run - row * runs) << levels) + (i & ((1U << levels) - 1));
    inside[u] = row < rows && column < length;
    places[u] = row * length + column;
    tile[SLOT(i)] = inside[u] ? in[places[u]] : LAST_KEY;
  }
  sort_runs(tile, levels);
  UNROLL for (u32 u = 0; u < 8; ++u) {
    if (inside[u]) out[places[u]] = tile[SLOT(u * THREADS + THREAD)];
  }
}

// Sets `taken` to how many of the first `count` keys of a merge come from its first side.
#define SPLIT(taken, count, first_length, second_length, FIRST, SECOND)                     \
  taken = count > second_length ? count - second_length : 0;                                \
  for (ix high = count < first_length ? count : first_length; taken < high;) {              \
    const ix middle = taken + (high - taken) / 2;                                           \
    if (FIRST(middle) <= SECOND(count - 1 - middle)) taken = middle + 1; else high = middle; \
  }

// Merges neighbouring sorted runs of `width` keys, a multiple of the tile. A block makes one tile
// of the result: it finds the two pieces that go into that, and merges them in shared memory.
DEVICE void merge_runs(const GLOBAL Key* in, GLOBAL Key* out, SHARED Key* tile, SHARED ix* splits,
                       ix length, ix tiles, ix width) {
  const ix row = BLOCK / tiles, start = (BLOCK - row * tiles) * TILE;
  const ix pair = start & ~(2 * width - 1), done = start - pair;
  const ix first_length = length - pair < width ? length - pair : width;
  const ix rest = length - pair - first_length, second_length = rest < width ? rest : width;
  const ix size = length - start < TILE ? length - start : TILE;
  const GLOBAL Key* first = in + row * length + pair;
  const GLOBAL Key* second = first + first_length;
#define IN_FIRST(i) first[i]
#define IN_SECOND(i) second[i]
  if (THREAD < 2) {
    const ix count = done + THREAD * size;
    ix taken;
    SPLIT(taken, count, first_length, second_length, IN_FIRST, IN_SECOND)
    splits[THREAD] = taken;
  }
  BARRIER();
  const ix skipped = splits[0], own_first = splits[1] - skipped, own_second = size - own_first;
  UNROLL for (u32 u = 0; u < 8; ++u) {
    const u32 i = u * THREADS + THREAD;
    if (i < size) tile[SLOT(i)] = i < own_first ? first[skipped + i] : second[done - skipped + i - own_first];
  }
  BARRIER();
#define OWN_FIRST(i) tile[SLOT(i)]
#define OWN_SECOND(i) tile[SLOT(own_first + (i))]
  const ix count = 8 * THREAD < size ? 8 * THREAD : size;
  ix i;
  SPLIT(i, count, own_first, own_second, OWN_FIRST, OWN_SECOND)
  ix j = count - i;
  Key keys[8];
  UNROLL for (int u = 0; u < 8; ++u) {
    const Key a = i < own_first ? OWN_FIRST(i) : LAST_KEY, b = j < own_second ? OWN_SECOND(j) : LAST_KEY;
    keys[u] = a <= b ? a : b;
    if (a <= b) ++i; else ++j;
  }
  BARRIER();
  UNROLL for (u32 u = 0; u < 8; ++u) tile[SLOT(8 * THREAD + u)] = keys[u];
  BARRIER();
  UNROLL for (u32 u = 0; u < 8; ++u) {
    const u32 k = u * THREADS + THREAD;
    if (k < size) out[row * length + start + k] = tile[SLOT(k)];
  }
}
