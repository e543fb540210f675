// Lists the positions of a row's true flags, and gives their count. Each thread has SHARE
// neighbouring flags, a multiple of 16.
#if SHARE <= 32
#define EACH_FLAG UNROLL
#else
#define EACH_FLAG ROLLED
#endif
DEVICE u32 add_counts(u32 a, u32 b) { return a + b; }
BLOCK_SCAN(u32, add_counts)

DEVICE u32 compact_row(const GLOBAL u8* flags, ix left, SHARED u16* stage, SHARED u32* pool) {
  u32 words[SHARE / 4] = {0};
  EACH_FLAG for (int at = 0; at < SHARE; at += 16) {
    const u32 from = THREAD * SHARE + at;
    if (from + 16 <= left && (u64)flags % 16 == 0) {
      load_words4(words + at / 4, flags + from);
    } else {
      UNROLL for (int k = 0; k < 16; ++k) {
        if (from + k < left) put_u8(words, at + k, flags[from + k]);
      }
    }
  }
  u32 count = 0, next;
  EACH_FLAG for (int k = 0; k < SHARE; ++k) count += get_u8(words, k) != 0 ? 1 : 0;
  block_scan_u32(&count, &next, 1, 0, pool, THREAD);
  EACH_FLAG for (int k = 0; k < SHARE; ++k) {
    if (get_u8(words, k) != 0) stage[next++] = (u16)(THREAD * SHARE + k);
  }
  BARRIER();
  return count;
}
