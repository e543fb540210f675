// Writes the positions of the true flags in one row, from `out` on.
DEVICE void compact_row(const GLOBAL u8* flags, ix first, ix width, GLOBAL i64* out) {
  for (ix start = first; start < first + width; start += 16) {
    u32 words[4];
    load_words4(words, flags + start);
    if ((words[0] | words[1] | words[2] | words[3]) == 0) continue;
    UNROLL for (int k = 0; k < 16; ++k) {
      if (get_u8(words, k) != 0) *out++ = start + k;
    }
  }
}
