#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <string>
#include <type_traits>

#include <strida/detail/small_vector.hpp>
#include <strida/dtype.hpp>

namespace strida {
namespace detail {

/// Any integer as an `int64_t`, so that a braced list may mix `int` and `size_t`. Unsigned values
/// that do not fit saturate: they must fail a range check, not count from the end.
struct AnyInteger {
  template <Integer T>
  constexpr AnyInteger(T integer) : value(static_cast<std::int64_t>(integer)) {
    if (std::is_unsigned_v<T> && value < 0) value = INT64_MAX;
  }
  std::int64_t value;
};

template <class T>
concept SignedInteger = Integer<T> && std::is_signed_v<T>;

template <class C>
concept IntegerContainer = requires(const C& container) {
  requires Integer<std::remove_cvref_t<decltype(*std::begin(container))>>;
  requires !std::is_same_v<std::remove_cvref_t<decltype(*std::begin(container))>, char>;
};

}  // namespace detail

class IntList;

namespace detail {
[[noreturn, gnu::cold]] void refuse_position(const IntList& list, std::int64_t position);
}

/// A short list of 64-bit integers, from braces or from a container of any integers.
class IntList : public detail::SmallVector<std::int64_t, 6> {
 public:
  IntList() = default;
  IntList(std::initializer_list<detail::AnyInteger> values);
  template <detail::IntegerContainer C>
  IntList(const C& values) {
    for (const auto item : values) push_back(detail::AnyInteger(item).value);
  }

  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): these add the check.
  /// A negative position counts from the end. These throw `IndexError` past either end.
  std::int64_t& operator[](std::size_t i) { return data()[checked(i)]; }
  const std::int64_t& operator[](std::size_t i) const { return data()[checked(i)]; }
  template <detail::SignedInteger T>
  std::int64_t& operator[](T i) {
    return data()[checked(i)];
  }
  template <detail::SignedInteger T>
  const std::int64_t& operator[](T i) const {
    return data()[checked(i)];
  }
  std::int64_t& front() { return (*this)[0]; }
  const std::int64_t& front() const { return (*this)[0]; }
  std::int64_t& back() { return (*this)[-1]; }
  const std::int64_t& back() const { return (*this)[-1]; }
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)

  friend bool operator==(const IntList& a, const IntList& b) {
    if (a.size() != b.size()) return false;
    for (std::size_t i = 0; i < a.size(); ++i) {
      if (a.data()[i] != b.data()[i]) return false;
    }
    return true;
  }

 private:
  template <class T>
  std::size_t checked(T i) const {
    auto position = static_cast<std::size_t>(i);
    if constexpr (std::is_signed_v<T>) position += i < 0 ? size() : 0;
    if (position >= size()) detail::refuse_position(*this, static_cast<std::int64_t>(i));
    return position;
  }
};

/// The length of each axis.
using Shape = IntList;
/// The distance between neighbours along each axis, in elements. It may be negative or zero.
using Strides = IntList;
/// Axis numbers. Negative ones count from the last axis.
using Axes = IntList;

/// The list as Python writes a tuple: "(2, 3)", "(4,)" or "()".
std::string to_string(const IntList& list);
std::ostream& operator<<(std::ostream& out, const IntList& list);

/// The most axes that a tensor or an expression can have.
inline constexpr int max_rank = 32;

/// The shape that `a` and `b` broadcast to. Throws `ShapeError` where they do not.
Shape broadcast_shapes(const Shape& a, const Shape& b);
template <class... More>
Shape broadcast_shapes(const Shape& a, const Shape& b, const Shape& c, const More&... more) {
  return broadcast_shapes(broadcast_shapes(a, b), c, more...);
}

namespace detail {

/// An argument that names axes: a braced list, a container, one integer, or by default all.
class AxisSet {
 public:
  AxisSet() = default;
  AxisSet(std::initializer_list<AnyInteger> axes) : axes_(axes) {}
  template <IntegerContainer C>
  AxisSet(const C& axes) : axes_(axes) {}
  template <Integer T>
  AxisSet(T axis) : axes_({axis}) {}

  static AxisSet all() {
    AxisSet set;
    set.all_ = true;
    return set;
  }
  bool is_all() const { return all_; }
  const Axes& axes() const { return axes_; }

 private:
  Axes axes_;
  bool all_ = false;
};

}  // namespace detail
}  // namespace strida
