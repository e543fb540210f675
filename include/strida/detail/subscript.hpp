#pragma once

#include <span>
#include <type_traits>

#include <strida/detail/ref.hpp>
#include <strida/index.hpp>

namespace strida {

class Expr;
class Selection;
class Tensor;

namespace detail {

template <class... T>
concept Indices = (std::is_convertible_v<const T&, Index> && ...);

template <class T>
concept IndexArray =
    std::is_same_v<T, Tensor> || std::is_same_v<T, Expr> || std::is_same_v<T, Selection>;

template <class... T>
concept AdvancedIndices = (IndexArray<T> || ...) && ((IndexArray<T> || Indices<T>)&&...);

/// One entry of an advanced index: a basic one, or an array of integers or of bools.
struct Subscript {
  explicit Subscript(const Index& basic) : index(basic) {}
  explicit Subscript(const Expr& indices);

  template <class T>
  static Subscript of(const T& entry) {
    return Subscript(std::conditional_t<IndexArray<T>, Expr, Index>(entry));
  }

  Index index = all_of_axis;
  Ref<const Node> array;
};

/// NumPy's `x[entries]`, of which some are arrays. It waits for any mask.
Expr subscript(const Expr& x, std::span<const Subscript> entries);

}  // namespace detail
}  // namespace strida
