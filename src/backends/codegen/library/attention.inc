// EDGE queries on their way through the keys, EDGE at a time, by the online softmax. It follows
// matmul.inc. A result has CHUNKS tiles of columns, and the first EDGE threads each weigh a query.
DEVICE void attend_tile(const GLOBAL In* q, ix q_row, const GLOBAL In* k, ix k_row, const GLOBAL In* v, ix v_row,
                        const GLOBAL In* bias, ix bias_row, GLOBAL Out* out, ix out_row, ix top, ix queries,
                        ix keys, sx reach, ix depth, ix value_depth, Sum scale, SHARED Sum* slabs) {
  SHARED Sum* const scores = slabs + 2 * DEPTH * PITCH;  // [key][query]
  SHARED Sum* const factors = scores + EDGE * PITCH;
  const u32 x = THREAD % SIDE, y = THREAD / SIDE;
  Sum sums[CHUNKS][16], peak = LOWEST, total = 0;
  UNROLL for (int i = 0; i < 16 * CHUNKS; ++i) sums[i / 16][i % 16] = 0;
  for (ix first = 0; first < keys && (sx)first < (sx)(top + EDGE) + reach; first += EDGE) {
    Sum own[16];
    sum_tile(own, q + top * q_row, q_row, 1, k + first * k_row, 1, k_row, queries - top, keys - first, depth, x, y, slabs, 0);
    UNROLL for (int i = 0; i < 16; ++i) {
      const u32 row = y + i / 4 * SIDE, column = x + i % 4 * SIDE;
      const ix query = top + row, key = first + column;
      Sum added = query < queries && key < keys && (sx)key <= (sx)query + reach ? 0 : LEFT_OUT;
      if (HAS_BIAS && added == 0) added = WIDEN(bias[query * bias_row + key]);
      scores[column * PITCH + row] = added == LEFT_OUT ? LEFT_OUT : own[i] * scale + added;
    }
    BARRIER();
    if (THREAD < EDGE) {
      const Sum before = peak;
      Sum added = 0;
      for (int i = 0; i < EDGE; ++i) peak = fmax(peak, scores[i * PITCH + THREAD]);
      for (int i = 0; i < EDGE; ++i) added += scores[i * PITCH + THREAD] = exp(scores[i * PITCH + THREAD] - peak);
      factors[THREAD] = exp(before - peak);
      total = total * factors[THREAD] + added;
    }
    BARRIER();
    UNROLL for (int c = 0; c < CHUNKS; ++c) {
      UNROLL for (int i = 0; i < 16; ++i) sums[c][i] *= factors[y + i / 4 * SIDE];
      for (ix done = 0; done < EDGE && first + done < keys; done += DEPTH) {
        fetch_slab(slabs, v + (first + done) * v_row + c * EDGE, value_depth - c * EDGE, 1, keys - first - done, v_row, 0);
        BARRIER();
        add_slabs(sums[c], scores + done * PITCH, slabs, x, y);
        BARRIER();
      }
    }
  }
  if (THREAD < EDGE) factors[THREAD] = 1 / total;
  BARRIER();
  UNROLL for (int i = 0; i < 16 * CHUNKS; ++i) {
    const u32 row = y + i % 16 / 4 * SIDE, column = i / 16 * EDGE + x + i % 4 * SIDE;
    if (top + row < queries && column < value_depth)
      out[(top + row) * out_row + column] = NARROW(sums[i / 16][i % 16] * factors[row]);
  }
}
