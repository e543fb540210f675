#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <type_traits>
#include <vector>

#include <strida/device.hpp>
#include <strida/expr.hpp>
#include <strida/scalar.hpp>
#include <strida/tensor.hpp>

namespace strida {
namespace detail {

/// A bool that, like `AnyInteger`, is not made from `{}`: that must mean the default options.
struct Flag {
  constexpr Flag(bool flag) : value(flag) {}
  bool value;
};

/// What to do when the last handle on wrapped memory goes: `call(context)`, if there is one.
struct Cleanup {
  void (*call)(void* context) = nullptr;
  void* context = nullptr;
};

Tensor wrap(void* data, DType dtype, const Layout& layout, Device device, bool writable,
            Cleanup cleanup);
Options with_dtype(const char* operation, Options options, DType dtype);
Tensor from_values(const Shape& shape, DType dtype, const void* values, std::size_t count,
                   const Options& options);

[[noreturn]] void refuse_ragged_braces();

/// An element, or braces around more of these.
template <class T>
struct Nested {
  template <class U>
  requires(std::is_convertible_v<U, T> && !(std::is_integral_v<T> && std::is_floating_point_v<U>))
      Nested(U value)
      : values{static_cast<Element>(static_cast<T>(value))} {}
  Nested(std::initializer_list<Nested> items) : shape{items.size()} {
    for (const Nested& item : items) {
      if (item.shape != items.begin()->shape) refuse_ragged_braces();
      values.insert(values.end(), item.values.begin(), item.values.end());
    }
    if (items.size() == 0) return;
    for (const std::int64_t length : items.begin()->shape) shape.push_back(length);
  }

  using Element = std::conditional_t<std::is_same_v<T, bool>, unsigned char, T>;
  Shape shape;
  std::vector<Element> values;
};

template <class T, class Deleter>
Tensor wrap(T* data, DType dtype, const Layout& layout, Device device, Deleter deleter) {
  void* address = const_cast<std::remove_const_t<T>*>(data);
  if constexpr (std::is_null_pointer_v<Deleter>) {
    return wrap(address, dtype, layout, device, !std::is_const_v<T>, Cleanup{});
  } else {
    struct Owner {
      T* data;
      Deleter deleter;
    };
    auto* owner = new Owner{data, static_cast<Deleter&&>(deleter)};
    const auto call = [](void* context) {
      auto* self = static_cast<Owner*>(context);
      self->deleter(const_cast<std::remove_const_t<T>*>(self->data));
      delete self;
    };
    try {
      return wrap(address, dtype, layout, device, !std::is_const_v<T>, Cleanup{call, owner});
    } catch (...) {
      delete owner;
      throw;
    }
  }
}

}  // namespace detail

namespace functions {

/// A new tensor whose elements are unspecified. Given a `Layout`, it has exactly those strides,
/// and an offset that puts its lowest element inside the storage. Throws `OutOfMemory`.
Tensor empty(const Shape& shape, const Options& options = {});
Tensor empty(const Layout& layout, const Options& options = {});
/// A new tensor of zeros.
Tensor zeros(const Shape& shape, const Options& options = {});
Tensor zeros(const Layout& layout, const Options& options = {});
/// The same for an element type, such as a record: `empty<Cell>({64, 64})`. Throws `DTypeError` if
/// the options name another dtype.
template <class T>
Tensor empty(const Shape& shape, const Options& options = {}) {
  return empty(shape, detail::with_dtype("empty", options, detail::named_dtype<T>()));
}
template <class T>
Tensor empty(const Layout& layout, const Options& options = {}) {
  return empty(layout, detail::with_dtype("empty", options, detail::named_dtype<T>()));
}
template <class T>
Tensor zeros(const Shape& shape, const Options& options = {}) {
  return zeros(shape, detail::with_dtype("zeros", options, detail::named_dtype<T>()));
}
template <class T>
Tensor zeros(const Layout& layout, const Options& options = {}) {
  return zeros(layout, detail::with_dtype("zeros", options, detail::named_dtype<T>()));
}
/// A new tensor of ones.
Tensor ones(const Shape& shape, const Options& options = {});
Tensor ones(const Layout& layout, const Options& options = {});
/// A new tensor of one value, by default of the value's C++ type.
Tensor full(const Shape& shape, Scalar value, const Options& options = {});
Tensor full(const Layout& layout, Scalar value, const Options& options = {});

/// As above, with the shape of `like`, and by default its dtype and device.
Tensor empty_like(const Expr& like, const Options& options = {});
Tensor zeros_like(const Expr& like, const Options& options = {});
Tensor ones_like(const Expr& like, const Options& options = {});
Tensor full_like(const Expr& like, Scalar value, const Options& options = {});

/// A new tensor of these values, given in row-major order. Throws `ShapeError` for a wrong count.
template <class T>
Tensor tensor(const Shape& shape, std::span<const T> values, const Options& options = {}) {
  return detail::from_values(shape, detail::named_dtype<T>(), values.data(), values.size(),
                             options);
}
template <class T>
Tensor tensor(const Shape& shape, std::initializer_list<T> values, const Options& options = {}) {
  return detail::from_values(shape, detail::named_dtype<T>(), values.begin(), values.size(),
                             options);
}
template <class Container>
requires requires(const Container& values) { std::data(values); }
Tensor tensor(const Shape& shape, const Container& values, const Options& options = {}) {
  using T = std::remove_cvref_t<decltype(*std::data(values))>;
  return detail::from_values(shape, detail::named_dtype<T>(), std::data(values), std::size(values),
                             options);
}

/// The same from nested braces: `tensor<float>({{1, 2}, {3, 4}})`.
template <class T>
Tensor tensor(const detail::Nested<T>& values, const Options& options = {}) {
  return detail::from_values(values.shape, detail::named_dtype<T>(), values.values.data(),
                             values.values.size(), options);
}

/// A tensor over the caller's memory, read-only if `T` is `const`. The layout's offset counts from
/// `data`. `deleter(data)` runs once the last handle is gone and queued work is done; it does not
/// run if this call throws. On a device, Strida's work follows what the current stream has queued.
/// Throws `Error` for a null or misaligned pointer.
template <class T, class Deleter = std::nullptr_t>
requires(!std::is_void_v<T>) Tensor
    wrap(T* data, const Layout& layout, Device device = {}, Deleter deleter = nullptr) {
  return detail::wrap(data, detail::named_dtype<T>(), layout, device,
                      static_cast<Deleter&&>(deleter));
}
template <class T, class Deleter = std::nullptr_t>
requires(!std::is_void_v<T>) Tensor
    wrap(T* data, const Shape& shape, Device device = {}, Deleter deleter = nullptr) {
  return detail::wrap(data, detail::named_dtype<T>(), Layout(shape), device,
                      static_cast<Deleter&&>(deleter));
}
template <class T, class Deleter = std::nullptr_t>
Tensor wrap(T* data, DType dtype, const Layout& layout, Device device = {},
            Deleter deleter = nullptr) {
  return detail::wrap(data, dtype, layout, device, static_cast<Deleter&&>(deleter));
}

template <class T, class Deleter = std::nullptr_t>
Tensor wrap(T* data, DType dtype, const Shape& shape, Device device = {},
            Deleter deleter = nullptr) {
  return detail::wrap(data, dtype, Layout(shape), device, static_cast<Deleter&&>(deleter));
}

/// A tensor over a span's elements.
template <class T, int Rank>
Tensor wrap(const Span<T, Rank>& span, Device device = {}) {
  Shape shape;
  Strides strides;
  for (int axis = 0; axis < Rank; ++axis) {
    shape.push_back(span.extent(axis));
    strides.push_back(span.stride(axis));
  }
  return wrap(span.data(), Layout(shape, strides), device);
}

/// Computes the expression into a new tensor. A dtype converts as `astype` does; a device other
/// than the expression's gets a copy of the result.
Tensor eval(const Expr& expr, const Options& options = {});

/// A tensor that has these options: `x.to(options)` for a tensor, which copies only if it must, and
/// `eval` for anything else.
[[nodiscard]] Tensor asarray(const Expr& x, const Options& options = {});

// Generators read no memory. With no device given, they take that of whatever they meet.

/// `start, start + step, ...` up to but not including `stop`: int64 from integers, else float32.
/// Throws `ShapeError` for a step of 0 or a count that is not finite.
Expr arange(Scalar stop, const Options& options = {});
Expr arange(Scalar start, Scalar stop, const Options& options = {});
Expr arange(Scalar start, Scalar stop, Scalar step, const Options& options = {});

/// `count` evenly spaced values from `start` to `stop`, which is included unless `endpoint` is
/// false.
Expr linspace(Scalar start, Scalar stop, std::int64_t count, const Options& options = {});
Expr linspace(Scalar start, Scalar stop, std::int64_t count, detail::Flag endpoint,
              const Options& options = {});

/// Ones on a diagonal and zeros elsewhere. A positive `offset` lies above the main diagonal.
Expr eye(std::int64_t size, const Options& options = {});
Expr eye(std::int64_t rows, detail::AnyInteger columns, const Options& options = {});
Expr eye(std::int64_t rows, std::int64_t columns, detail::AnyInteger offset,
         const Options& options = {});

}  // namespace functions
}  // namespace strida
