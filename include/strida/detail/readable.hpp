#pragma once

#include <cstdint>
#include <type_traits>
#include <vector>

#include <strida/dtype.hpp>
#include <strida/index.hpp>
#include <strida/shape.hpp>

namespace strida {

#if defined(__NVCC__)  // It would warn of each assignment to one.
class Expr;
#else
class [[nodiscard]] Expr;
#endif

namespace detail {

void read_all(const Expr& source, DType dtype, void* out);
void read_only_element(const char* operation, const Expr& source, DType dtype, void* out);
void read_element(const Expr& source, const IntList& indices, DType dtype, void* out);
bool read_truth(const Expr& source);

}  // namespace detail

// The operators live here too. `Tensor` and `Expr` bring them in through this base class, by
// argument-dependent look-up alone, so they never compete for a user's other arithmetic.
namespace operators {

/// Reading on the host, for `Tensor` and `Expr`. Each call waits for the device, and converts as
/// `Tensor::assign` does: reading floats as integers throws `DTypeError`.
template <class Self>
class Readable {
 public:
  /// The only element. Throws `ShapeError` unless there is exactly one.
  template <class T>
  T item() const {
    T value{};
    detail::read_only_element("item", self(), detail::named_dtype<T>(), &value);
    return value;
  }

  /// One element, by an index for each axis. Throws `IndexError`.
  template <class T>
  T at(const IntList& indices) const {
    T value{};
    detail::read_element(self(), indices, detail::named_dtype<T>(), &value);
    return value;
  }
  template <class T, detail::Integer... I>
  T at(I... indices) const {
    return at<T>(IntList{indices...});
  }

  /// All elements in row-major order.
  template <class T>
  std::vector<T> to_vector() const {
    constexpr bool packed = std::is_same_v<T, bool>;  // vector<bool> has no array to fill.
    std::vector<std::conditional_t<packed, unsigned char, T>> values(
        static_cast<std::size_t>(self().size()));
    detail::read_all(self(), detail::named_dtype<T>(), values.data());
    if constexpr (packed) {
      return std::vector<T>(values.begin(), values.end());
    } else {
      return values;
    }
  }

  /// Whether the only element is not zero. Throws `ShapeError` unless there is exactly one.
  explicit operator bool() const { return detail::read_truth(self()); }

 private:
  const Self& self() const { return static_cast<const Self&>(*this); }
};

}  // namespace operators
}  // namespace strida
