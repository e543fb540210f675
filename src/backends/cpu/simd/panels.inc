// Multiplies a panel that is packed, a few vectors wide, by rows that are read where they lie. It is
// included once for each target.

// So many rows by so many vectors of sums fill the CPU's registers.
constexpr int strip_rows = 6;
constexpr int panel_vectors = HWY_MAX_BYTES >= 64 ? 4 : 2;

template <class T>
constexpr int64_t lanes_of = static_cast<int64_t>(hn::MaxLanes(hn::ScalableTag<T>()));
template <class T>
constexpr int64_t width_of = panel_vectors* lanes_of<T>;

// NOLINTBEGIN(modernize-loop-convert): a counted loop is what the compilers unroll.
#undef STRIDA_UNROLLED
#define STRIDA_UNROLLED(i, count) _Pragma("GCC unroll 8") for (int i = 0; i < (count); ++i)

/// `held[i][j] += rows[i][at] * panel[j]`.
template <class T, class Vector, int vectors>
HWY_INLINE void add_term(Vector (&held)[strip_rows][vectors], const T* const* rows, int64_t at,
                         const T* panel) {
  const hn::ScalableTag<T> d;
  STRIDA_UNROLLED(i, strip_rows) {
    const auto factor = hn::Set(d, rows[i][at]);
    STRIDA_UNROLLED(j, vectors)
    held[i][j] = hn::MulAdd(factor, hn::LoadU(d, panel + j * lanes_of<T>), held[i][j]);
  }
}

/// `sums[i][j] += rows[i][offsets[k]] * panel[k][j]`, for the first few vectors of `j`.
template <class T, int vectors = panel_vectors>
HWY_NOINLINE void multiply_strip(const T* const* rows, const int64_t* offsets, int64_t depth,
                                 const T* panel, T* sums, bool adds) {
  const hn::ScalableTag<T> d;
  hn::Vec<decltype(d)> held[strip_rows][vectors];
  STRIDA_UNROLLED(i, strip_rows)
  STRIDA_UNROLLED(j, vectors)
  held[i][j] = adds ? hn::LoadU(d, sums + i * width_of<T> + j * lanes_of<T>) : hn::Zero(d);
  for (int64_t k = 0; k < depth; ++k, panel += width_of<T>) add_term(held, rows, offsets[k], panel);
  STRIDA_UNROLLED(i, strip_rows)
  STRIDA_UNROLLED(j, vectors) hn::StoreU(held[i][j], d, sums + i * width_of<T> + j * lanes_of<T>);
}

/// The same for any number of rows, of which `row_at(i)` gives each, and of columns.
template <class T, class RowAt>
HWY_INLINE void multiply_panel(int64_t count, const RowAt& row_at, const int64_t* offsets,
                               int64_t depth, const T* panel, int64_t columns, T* sums, bool adds) {
  for (int64_t top = 0; top < count; top += strip_rows, sums += strip_rows * width_of<T>) {
    const T* rows[strip_rows];
    STRIDA_UNROLLED(i, strip_rows) rows[i] = row_at(std::min(top + i, count - 1));
    if (2 * columns <= width_of<T>) {
      multiply_strip<T, panel_vectors / 2>(rows, offsets, depth, panel, sums, adds);
    } else {
      multiply_strip(rows, offsets, depth, panel, sums, adds);
    }
  }
}

// NOLINTEND(modernize-loop-convert)
