// One tile of a matrix product. A block has SIDE x SIDE threads, each of which sums 4 x 4 elements,
// and takes the operands through shared memory in slabs of DEPTH. The operands are of type `In`,
// which WIDEN makes a `Sum`; MULTIPLY_ADD adds a term, and NARROW gives an `Out`.
#define EDGE (4 * SIDE)
#define DEPTH 16
#define PITCH (EDGE + 1)

// Copies `lines` lines of `depth` elements to slab[k][line], and fills the rest with zeros.
// Neighbouring threads go along whichever of the two is dense.
DEVICE void fetch_slab(SHARED Sum* slab, const GLOBAL In* from, ix lines, ix line_stride, ix depth,
                       ix depth_stride, Sum zero) {
  UNROLL for (u32 u = 0; u < EDGE * DEPTH / (SIDE * SIDE); ++u) {
    const u32 item = u * SIDE * SIDE + THREAD;
    const u32 line = depth_stride == 1 ? item / DEPTH : item % EDGE;
    const u32 k = depth_stride == 1 ? item % DEPTH : item / EDGE;
    Sum value = zero;
    if (line < lines && k < depth) value = WIDEN(from[(sx)(line * line_stride + k * depth_stride)]);
    slab[k * PITCH + line] = value;
  }
}

// The thread's sums are in every SIDE-th row from `y`, and column from `x`.
DEVICE void add_slabs(Sum* sums, const SHARED Sum* rows, const SHARED Sum* columns, u32 x, u32 y) {
  UNROLL for (int k = 0; k < DEPTH; ++k) {
    UNROLL for (int i = 0; i < 16; ++i)
      sums[i] = MULTIPLY_ADD(rows[k * PITCH + y + i / 4 * SIDE], columns[k * PITCH + x + i % 4 * SIDE], sums[i]);
  }
}

// The first tile of a product that has m rows and n columns.
DEVICE void sum_tile(Sum* sums, const GLOBAL In* a, ix a_row, ix a_column, const GLOBAL In* b, ix b_row,
                     ix b_column, ix m, ix n, ix depth, u32 x, u32 y, SHARED Sum* slabs, Sum zero) {
  UNROLL for (int i = 0; i < 16; ++i) sums[i] = zero;
  for (ix done = 0; done < depth; done += DEPTH) {
    fetch_slab(slabs, a + (sx)(done * a_column), m, a_row, depth - done, a_column, zero);
    fetch_slab(slabs + DEPTH * PITCH, b + (sx)(done * b_row), n, b_column, depth - done, b_row, zero);
    BARRIER();
    add_slabs(sums, slabs, slabs + DEPTH * PITCH, x, y);
    BARRIER();
  }
}
