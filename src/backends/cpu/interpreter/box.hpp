// Boxes of points, and moving their elements between strided memory and dense registers.
#pragma once

#include <cstddef>
#include <span>

#include "backends/cpu/simd/loops.hpp"
#include "ir/kernel.hpp"

namespace strida::detail::cpu {

/// Under a few lines, the partial ones at the ends outweigh what streaming saves.
inline constexpr int64_t shortest_streamed_bytes = 256;

/// One axis of a copy, with strides in elements.
struct Dimension {
  int64_t extent;
  int64_t to;
  int64_t from;
};

/// Outermost first.
using Dimensions = SmallVector<Dimension, 8>;

/// Copies elements of one size.
class Mover {
 public:
  Mover() = default;
  explicit Mover(int element_size)
      : size_(element_size), plane_(find_plane_loop(element_size)), stream_(find_stream_loop()) {}

  int size() const { return size_; }
  void copy(std::byte* to, const std::byte* from, const Plane& plane) const {
    plane_ != nullptr ? plane_(to, from, plane) : copy_records(to, from, plane);
  }
  void stream(std::byte* to, const std::byte* from, int64_t count) const {
    stream_(to, from, count * size_);
  }
  /// With `streaming`, long dense runs bypass the cache.
  void copy(std::byte* to, const std::byte* from, const Dimensions& box,
            bool streaming = false) const;

 private:
  void copy_records(std::byte* to, const std::byte* from, const Plane& plane) const;

  int size_ = 0;
  PlaneLoop plane_ = nullptr;
  StreamLoop stream_ = nullptr;
};

/// A part of a kernel's domain as it lies in a register: densely, with its last axis fastest.
struct Box {
  struct Axis {
    size_t number;
    int64_t extent;
    int64_t stride;  ///< In the register.
  };

  /// Lays out these axes of the kernel, outermost first, given an extent for every kernel axis.
  void reset(std::span<const size_t> numbers, const IntList& extents) {
    axes.resize(numbers.size());
    count = 1;
    for (size_t i = numbers.size(); i-- > 0;) {
      axes[i] = {numbers[i], extents[numbers[i]], count};
      count *= axes[i].extent;
    }
  }

  /// With more rows along its outermost axis.
  Box longer_by(int64_t rows) const {
    Box box = *this;
    box.axes[0].extent += rows;
    box.count += rows * axes[0].stride;
    return box;
  }

  /// Whether memory with a stride for each kernel axis is laid out as the register is.
  bool matches(const IntList& strides) const {
    for (const Axis& axis : axes) {
      if (axis.extent != 1 && strides[axis.number] != axis.stride) return false;
    }
    return true;
  }

  /// The copy from such memory into the register, or with `outward`, back.
  Dimensions dimensions(const IntList& strides, bool outward = false) const {
    Dimensions result;
    for (const Axis& axis : axes) {
      const int64_t other = strides[axis.number];
      result.push_back({axis.extent, outward ? other : axis.stride, outward ? axis.stride : other});
    }
    return result;
  }

  SmallVector<Axis, 4> axes;
  int64_t count = 1;
};

/// Calls `visit(point, position in the register)` for each combination of some axes of a box.
template <class Visit>
void for_each_point(const IntList& origin, const Box& box, AxisMask axes, const Visit& visit) {
  IntList point = origin;
  for (int64_t at = 0;;) {
    visit(point, at);
    size_t i = box.axes.size();
    for (; i > 0; --i) {
      const Box::Axis& axis = box.axes[i - 1];
      if (!contains(axes, axis.number)) continue;
      at += axis.stride;
      if (++point[axis.number] < origin[axis.number] + axis.extent) break;
      point[axis.number] = origin[axis.number];
      at -= axis.extent * axis.stride;
    }
    if (i == 0) return;
  }
}

}  // namespace strida::detail::cpu
