// The parts of a record's member: its element type, and the axes that arrays add.
#pragma once

#include <array>
#include <cstddef>
#include <type_traits>

#include <strida/shape.hpp>

namespace strida::detail {

template <class T>
struct Member {
  using Element = T;
  static void add_axes(Shape& /*shape*/) {}
};

template <class T>
requires std::is_enum_v<T>
struct Member<T> : Member<std::underlying_type_t<T>> {
};

template <class T, std::size_t N>
struct Member<T[N]> {
  using Element = typename Member<std::remove_cv_t<T>>::Element;
  static void add_axes(Shape& shape) {
    shape.push_back(N);
    Member<std::remove_cv_t<T>>::add_axes(shape);
  }
};

template <class T, std::size_t N>
struct Member<std::array<T, N>> : Member<T[N]> {};

}  // namespace strida::detail
