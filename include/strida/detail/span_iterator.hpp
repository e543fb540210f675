#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <vector>  // For the iterator tags: <iterator> takes a tenth of a second more.

namespace strida::detail {

/// Walks strided elements in row-major order. It does not refer to the span that gave it.
template <class T, int Rank>
class SpanIterator {
 public:
  using iterator_category = std::random_access_iterator_tag;
  using value_type = std::remove_cv_t<T>;
  using difference_type = std::ptrdiff_t;
  using pointer = T*;
  using reference = T&;

  SpanIterator() = default;
  SpanIterator(T* data, const std::int64_t* extents, const std::int64_t* strides,
               difference_type position)
      : data_(data) {
    for (int axis = 0; axis < Rank; ++axis) axes_[axis] = {extents[axis], strides[axis], 0};
    *this += position;
  }

  T& operator*() const { return data_[offset_]; }
  T* operator->() const { return data_ + offset_; }
  T& operator[](difference_type steps) const { return *(*this + steps); }

  SpanIterator& operator++() {
    ++position_;
    for (int i = Rank - 1; i >= 0; --i) {
      Axis& axis = axes_[i];
      offset_ += axis.stride;
      if (++axis.index < axis.extent) break;
      offset_ -= axis.extent * axis.stride;
      axis.index = 0;
    }
    return *this;
  }
  SpanIterator& operator+=(difference_type steps) {
    std::int64_t rest = position_ += steps;
    offset_ = 0;
    for (int i = Rank - 1; i >= 0 && axes_[i].extent > 0; --i) {
      Axis& axis = axes_[i];
      axis.index = rest % axis.extent;
      rest /= axis.extent;
      offset_ += axis.index * axis.stride;
    }
    return *this;
  }
  SpanIterator& operator-=(difference_type steps) { return *this += -steps; }
  SpanIterator& operator--() { return *this -= 1; }
  SpanIterator operator++(int) {
    const SpanIterator old = *this;
    ++*this;
    return old;
  }
  SpanIterator operator--(int) { return --*this + 1; }

  friend SpanIterator operator+(SpanIterator at, difference_type steps) { return at += steps; }
  friend SpanIterator operator+(difference_type steps, SpanIterator at) { return at += steps; }
  friend SpanIterator operator-(SpanIterator at, difference_type steps) { return at -= steps; }
  friend difference_type operator-(const SpanIterator& a, const SpanIterator& b) {
    return a.position_ - b.position_;
  }
  friend bool operator==(const SpanIterator& a, const SpanIterator& b) { return a - b == 0; }
  friend auto operator<=>(const SpanIterator& a, const SpanIterator& b) { return a - b <=> 0; }

 private:
  struct Axis {
    std::int64_t extent;
    std::int64_t stride;
    std::int64_t index;
  };

  T* data_ = nullptr;
  difference_type position_ = 0;
  std::int64_t offset_ = 0;
  Axis axes_[Rank + (Rank == 0)] = {};
};

}  // namespace strida::detail
