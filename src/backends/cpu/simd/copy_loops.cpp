// Strided copies: rows, fills, transposes and interleaved channels; and streaming stores.
#include <algorithm>
#include <cstring>

#include <hwy/cache_control.h>

#include "backends/cpu/simd/loops.hpp"
#include "backends/cpu/simd/scalar_ops.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/copy_loops.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace strida::detail::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int64_t row_vector_bytes = 32;

/// An element as bytes, since a complex one is aligned to only half its size.
template <class T>
HWY_INLINE void move_one(T* to, const T* from) {
  std::memcpy(to, from, sizeof(T));
}

template <class T>
void copy_any(T* to, const T* from, const Plane& p) {
  const Plane plane = p;  // A local copy, which no store can change.
  for (int64_t row = 0; row < plane.rows; ++row) {
    T* out = to + row * plane.to_row;
    const T* in = from + row * plane.from_row;
#pragma GCC unroll 4
    for (int64_t i = 0; i < plane.columns; ++i) {
      move_one(out + i * plane.to_column, in + i * plane.from_column);
    }
  }
}

/// Dense rows from a fixed small stride, which the compiler turns into shuffles.
template <class T, int step>
void copy_stepped(T* to, const T* from, const Plane& p) {
  const Plane plane = p;
  for (int64_t row = 0; row < plane.rows; ++row) {
    T* HWY_RESTRICT out = to + row * plane.to_row;
    const T* HWY_RESTRICT in = from + row * plane.from_row;
    for (int64_t i = 0; i < plane.columns; ++i) move_one(out + i, in + i * step);
  }
}

/// Rows of at least a vector that each repeat one element. Their last vectors overlap, as below.
template <class T>
void fill_rows(T* to, const T* from, const Plane& p) {
  const hn::CappedTag<T, row_vector_bytes / sizeof(T)> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const Plane plane = p;
  for (int64_t row = 0; row < plane.rows; ++row) {
    T element;
    move_one(&element, from + row * plane.from_row);
    T* out = to + row * plane.to_row;
#pragma GCC unroll 1
    for (int64_t i = 0; i < plane.columns - lanes; i += lanes)
      hn::StoreU(hn::Set(d, element), d, out + i);
    hn::StoreU(hn::Set(d, element), d, out + plane.columns - lanes);
  }
}

/// Dense rows of at least a vector. The last vector of each overlaps the one before, since a tail
/// of single elements would take as long as a row of 50.
void copy_rows(std::uint8_t* to, const std::uint8_t* from, const Plane& p, int64_t size) {
  const hn::CappedTag<std::uint8_t, row_vector_bytes> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const int64_t last = p.columns * size - lanes;
  const int64_t to_pitch = p.to_row * size;
  const int64_t from_pitch = p.from_row * size;
  for (int64_t row = 0, rows = p.rows; row < rows; ++row) {
    std::uint8_t* out = to + row * to_pitch;
    const std::uint8_t* in = from + row * from_pitch;
#pragma GCC unroll 1
    for (int64_t i = 0; i < last; i += lanes) hn::StoreU(hn::LoadU(d, in + i), d, out + i);
    hn::StoreU(hn::LoadU(d, in + last), d, out + last);
  }
}

#if HWY_TARGET != HWY_SCALAR && !HWY_HAVE_SCALABLE

/// Splits `channels` interleaved rows apart, or with `join` weaves them together.
template <class T, int channels, bool join>
void weave(T* to, const T* from, int64_t count, int64_t pitch) {
  const hn::ScalableTag<T> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    hn::Vec<decltype(d)> v[4];
    if constexpr (join) {
      for (int c = 0; c < channels; ++c) v[c] = hn::LoadU(d, from + c * pitch + i);
      if constexpr (channels == 2) hn::StoreInterleaved2(v[0], v[1], d, to + 2 * i);
      if constexpr (channels == 3) hn::StoreInterleaved3(v[0], v[1], v[2], d, to + 3 * i);
      if constexpr (channels == 4) hn::StoreInterleaved4(v[0], v[1], v[2], v[3], d, to + 4 * i);
    } else {
      if constexpr (channels == 2) hn::LoadInterleaved2(d, from + 2 * i, v[0], v[1]);
      if constexpr (channels == 3) hn::LoadInterleaved3(d, from + 3 * i, v[0], v[1], v[2]);
      if constexpr (channels == 4) hn::LoadInterleaved4(d, from + 4 * i, v[0], v[1], v[2], v[3]);
      for (int c = 0; c < channels; ++c) hn::StoreU(v[c], d, to + c * pitch + i);
    }
  }
  for (; i < count; ++i) {
    for (int c = 0; c < channels; ++c) {
      move_one(to + (join ? i * channels + c : c * pitch + i),
               from + (join ? c * pitch + i : i * channels + c));
    }
  }
}

template <class T, bool join>
void weave(T* to, const T* from, int64_t channels, int64_t count, int64_t pitch) {
  if (channels == 2) weave<T, 2, join>(to, from, count, pitch);
  if (channels == 3) weave<T, 3, join>(to, from, count, pitch);
  if (channels == 4) weave<T, 4, join>(to, from, count, pitch);
}

/// The vector that `transpose_strip` writes: one or two blocks of 16 bytes.
template <class T>
using StripTag = hn::CappedTag<T, 32 / sizeof(T)>;

/// Reads 16 bytes from each of a vector's worth of source lines, and writes them as whole vectors.
template <class T>
HWY_INLINE void transpose_strip(T* to, int64_t to_pitch, const T* from, int64_t from_pitch) {
  constexpr int side = 16 / sizeof(T);
  const StripTag<T> d;
  const hn::Full128<T> block;
  hn::Vec<decltype(d)> v[side];
#pragma GCC unroll 16
  for (int i = 0; i < side; ++i) {
    if constexpr (hn::MaxLanes(d) == side) {
      v[i] = hn::LoadU(d, from + i * from_pitch);
    } else {
      v[i] = hn::Combine(d, hn::LoadU(block, from + (i + side) * from_pitch),
                         hn::LoadU(block, from + i * from_pitch));
    }
  }
  // A perfect shuffle rotates the bits of (vector, lane) by one place; log2(side) of them swap
  // them.
#pragma GCC unroll 4
  for (int round = 1; round < side; round *= 2) {
    hn::Vec<decltype(d)> next[side];
#pragma GCC unroll 8
    for (int i = 0; i < side / 2; ++i) {
      next[2 * i] = hn::InterleaveLower(d, v[i], v[i + side / 2]);
      next[2 * i + 1] = hn::InterleaveUpper(d, v[i], v[i + side / 2]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < side; ++i) v[i] = next[i];
  }
#pragma GCC unroll 16
  for (int i = 0; i < side; ++i) hn::StoreU(v[i], d, to + i * to_pitch);
}

/// Copies a plane whose source is dense down its columns. False if it is too small for vectors.
template <class T>
bool transpose(T* to, const T* from, const Plane& p) {
  const Plane plane = p;
  if (plane.rows <= 4 && plane.rows > 1 && plane.from_column == plane.rows) {
    weave<T, false>(to, from, plane.rows, plane.columns, plane.to_row);
    return true;
  }
  if (plane.columns <= 4 && plane.columns > 1 && plane.to_row == plane.columns) {
    weave<T, true>(to, from, plane.columns, plane.rows, plane.from_column);
    return true;
  }
  constexpr int64_t height = 16 / sizeof(T);
  constexpr int64_t width = hn::MaxLanes(StripTag<T>());
  if (plane.rows < height || plane.columns < width) return false;
  // The last strip of each direction overlaps the one before it, and copies some elements twice.
  for (int64_t j = 0; j < plane.columns; j += width) {
    const int64_t column = std::min(j, plane.columns - width);
    const T* lines = from + column * plane.from_column;
    for (int64_t i = 0; i < plane.rows; i += height) {
      const int64_t row = std::min(i, plane.rows - height);
      // Each strip asks for a quarter of the lines that the next column of strips will read.
      const T* ahead = lines + (width + i / height % 4 * (width / 4)) * plane.from_column + row;
      for (int64_t k = 0; k < width / 4; ++k) hwy::Prefetch(ahead + k * plane.from_column);
      transpose_strip(to + row * plane.to_row + column, plane.to_row, lines + row,
                      plane.from_column);
    }
  }
  return true;
}

#else

template <class T>
bool transpose(T* /*to*/, const T* /*from*/, const Plane& /*plane*/) {
  return false;
}

#endif

template <class T>
void plane_loop(void* destination, const void* source, const Plane& plane) {
  auto* to = static_cast<T*>(destination);
  const auto* from = static_cast<const T*>(source);
  if constexpr (std::is_integral_v<T>) {
    if (plane.to_column == 1 && plane.from_row == 1 && transpose(to, from, plane)) return;
  }
  constexpr int64_t short_row = 8;
  if (plane.columns < short_row && plane.rows > plane.columns) {
    copy_any(to, from,
             {plane.columns, plane.rows, plane.to_column, plane.to_row, plane.from_column,
              plane.from_row});
    return;
  }
  switch (plane.to_column == 1 ? plane.from_column : INT64_MAX) {
    case -1: return copy_stepped<T, -1>(to, from, plane);
    case 0:
      if constexpr (std::is_integral_v<T>) {
        if (const size_t bytes = plane.columns * sizeof(T);
            bytes >= row_vector_bytes && bytes <= 8 * row_vector_bytes)
          return fill_rows(to, from, plane);
      }
      return copy_stepped<T, 0>(to, from, plane);
    case 1:
      if (plane.rows == 1 || plane.columns * sizeof(T) < row_vector_bytes)
        return copy_stepped<T, 1>(to, from, plane);
      return copy_rows(static_cast<std::uint8_t*>(destination),
                       static_cast<const std::uint8_t*>(source), plane, sizeof(T));
    case 2: return copy_stepped<T, 2>(to, from, plane);
    case 3: return copy_stepped<T, 3>(to, from, plane);
    case 4: return copy_stepped<T, 4>(to, from, plane);
    default: return copy_any(to, from, plane);
  }
}

void stream_loop(void* destination, const void* source, size_t bytes) {
  auto* to = static_cast<std::uint8_t*>(destination);
  const auto* from = static_cast<const std::uint8_t*>(source);
  // Only whole lines stream: a part of one would be written to memory on its own.
  size_t i = std::min(bytes, -reinterpret_cast<std::uintptr_t>(to) % line_bytes);
  if (i > 0) std::memcpy(to, from, i);
#if HWY_TARGET != HWY_SCALAR
  const hn::CappedTag<std::uint8_t, line_bytes> d;
  for (; i + line_bytes <= bytes; i += line_bytes) {
    for (size_t k = i; k < i + line_bytes; k += hn::Lanes(d)) {
      hn::Stream(hn::LoadU(d, from + k), d, to + k);
    }
  }
#endif
  if (i < bytes) std::memcpy(to + i, from + i, bytes - i);
}

}  // namespace

PlaneLoop pick_plane(int element_size) {
  return visit_size(element_size, []<class T>(T) -> PlaneLoop { return plane_loop<T>; });
}

StreamLoop pick_stream() { return stream_loop; }

}  // namespace strida::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace strida::detail::cpu {

HWY_EXPORT(pick_plane);
HWY_EXPORT(pick_stream);

PlaneLoop find_plane_loop(int element_size) {
  if (element_size > 16 || !std::has_single_bit<unsigned>(element_size)) return nullptr;
  return HWY_DYNAMIC_DISPATCH(pick_plane)(element_size);
}

StreamLoop find_stream_loop() { return HWY_DYNAMIC_DISPATCH(pick_stream)(); }

void finish_streaming() { hwy::FlushStream(); }

}  // namespace strida::detail::cpu
#endif
