#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <strida/detail/fault.hpp>
#include <strida/detail/host_device.hpp>
#include <strida/detail/span_iterator.hpp>
#include <strida/shape.hpp>

#if defined(__SYCL_DEVICE_ONLY__)
extern "C" SYCL_EXTERNAL void __assert_fail(const char*, const char*, unsigned,
                                            const char*) noexcept;
#endif

namespace strida {
namespace detail {

[[noreturn]] void refuse_span_index(std::int64_t index, int axis, std::int64_t length);
[[noreturn]] void refuse_mdspan(const Shape& shape, const Strides& strides);

/// `std::mdspan` or a twin of it, such as CUDA's, recognised without the cost of its header.
template <class M, int Rank>
concept Mdspan = requires(const M& view) {
  typename M::mapping_type;
  view.data_handle();
  requires std::is_pointer_v<typename M::data_handle_type>;
  requires M::rank()
  == Rank&& M::is_always_strided();
};

template <class From, class To>
concept SameOrMoreConst = std::is_same_v<From, To> || std::is_same_v<const From, To>;

}  // namespace detail

/// Strided elements that it does not own. It is trivially copyable, and the same on the host, in a
/// `__global__` function and in a SYCL kernel. Indices count from 0, never from the end.
template <class T, int Rank>
class Span {
  static_assert(Rank >= 0 && Rank <= max_rank);

 public:
  using element_type = T;
  using value_type = std::remove_cv_t<T>;
  using Indices = std::array<std::int64_t, Rank>;
  /// In row-major order, for the host.
  using iterator = detail::SpanIterator<T, Rank>;

  Span() = default;
  /// `data` is element (0, 0, ...), and strides are in elements.
  STRIDA_HOST_DEVICE Span(T* data, const Indices& extents, const Indices& strides,
                          detail::Fault* fault = nullptr)
      : data_(data), fault_(fault) {
    for (int axis = 0; axis < Rank; ++axis) {
      extents_[axis] = items_of(extents)[axis];
      strides_[axis] = items_of(strides)[axis];
    }
  }
  /// Dense and row-major.
  STRIDA_HOST_DEVICE Span(T* data, const Indices& extents) : Span(data, extents, extents) {
    std::int64_t stride = 1;
    for (int axis = Rank - 1; axis >= 0; stride *= extents_[axis--]) strides_[axis] = stride;
  }
  template <detail::SameOrMoreConst<T> U>
  STRIDA_HOST_DEVICE Span(const Span<U, Rank>& other) : data_(other.data_), fault_(other.fault_) {
    for (int axis = 0; axis < Rank; ++axis) {
      extents_[axis] = other.extents_[axis];
      strides_[axis] = other.strides_[axis];
    }
  }

  /// From a `std::mdspan`, on the host.
  template <detail::Mdspan<Rank> M>
  requires detail::SameOrMoreConst<typename M::element_type, T> Span(const M& view)
      : data_(view.data_handle()) {
    if constexpr (Rank > 0) {
      for (int axis = 0; axis < Rank; ++axis) {
        extents_[axis] = static_cast<std::int64_t>(view.extent(axis));
        strides_[axis] = static_cast<std::int64_t>(view.stride(axis));
      }
    }
  }
  /// To a `std::mdspan`, on the host. Throws `ShapeError` unless its layout, static extents and
  /// index type can express this span; `layout_stride` takes any positive strides.
  template <detail::Mdspan<Rank> M>
  requires detail::SameOrMoreConst<T, typename M::element_type>
  operator M() const {
    return M(data_, mapping<typename M::mapping_type>(std::make_index_sequence<Rank>()));
  }

  STRIDA_HOST_DEVICE static constexpr int rank() { return Rank; }
  STRIDA_HOST_DEVICE T* data() const { return data_; }
  STRIDA_HOST_DEVICE std::int64_t extent(int axis) const { return extents_[axis]; }
  STRIDA_HOST_DEVICE std::int64_t stride(int axis) const { return strides_[axis]; }
  STRIDA_HOST_DEVICE std::int64_t size() const {
    std::int64_t count = 1;
    for (int axis = 0; axis < Rank; ++axis) count *= extents_[axis];
    return count;
  }
  STRIDA_HOST_DEVICE bool empty() const { return size() == 0; }

  /// An element, unchecked.
  template <detail::Integer... I>
  requires(sizeof...(I) == Rank) STRIDA_HOST_DEVICE T& operator()(I... indices) const {
    const std::int64_t list[] = {static_cast<std::int64_t>(indices)..., 0};
    return element(list);
  }
  template <detail::Integer I = std::int64_t>
  STRIDA_HOST_DEVICE T& operator()(const std::array<I, Rank>& indices) const {
    return element(items_of(indices));
  }
  template <detail::Integer I, std::size_t N>
  requires(N == Rank) STRIDA_HOST_DEVICE T& operator()(const I (&indices)[N]) const {
    return element(indices);
  }

  /// An element, checked. On the host a bad index throws `IndexError`. In a kernel the access goes
  /// to spare memory, and the device's next wait throws; only a span that came from no tensor has
  /// nobody to tell, and stops the kernel.
  template <detail::Integer... I>
  requires(sizeof...(I) == Rank) STRIDA_HOST_DEVICE T& at(I... indices) const {
    const std::int64_t list[] = {static_cast<std::int64_t>(indices)..., 0};
    return checked_element(list);
  }
  template <detail::Integer I = std::int64_t>
  STRIDA_HOST_DEVICE T& at(const std::array<I, Rank>& indices) const {
    return checked_element(items_of(indices));
  }
  template <detail::Integer I, std::size_t N>
  requires(N == Rank) STRIDA_HOST_DEVICE T& at(const I (&indices)[N]) const {
    return checked_element(indices);
  }

  iterator begin() const { return iterator(data_, extents_, strides_, 0); }
  iterator end() const { return iterator(data_, extents_, strides_, size()); }

 private:
  template <class, int>
  friend class Span;

  /// nvcc does not let device code call the methods of `std::array`.
  template <class I>
  STRIDA_HOST_DEVICE static const I* items_of(const std::array<I, Rank>& array) {
    return reinterpret_cast<const I*>(&array);
  }

  template <class I>
  STRIDA_HOST_DEVICE T& element(const I* indices) const {
    std::int64_t offset = 0;
    for (int axis = 0; axis < Rank; ++axis) {
      offset += static_cast<std::int64_t>(indices[axis]) * strides_[axis];
    }
    return data_[offset];
  }

  template <class I>
  STRIDA_HOST_DEVICE T& checked_element(const I* indices) const {
    for (int axis = 0; axis < Rank; ++axis) {
      const auto index = static_cast<std::int64_t>(indices[axis]);
      if (index < 0 || index >= extents_[axis]) return refuse(index, axis);
    }
    return element(indices);
  }

  STRIDA_HOST_DEVICE T& refuse(std::int64_t index, int axis) const {
#if defined(__CUDA_ARCH__) || defined(__SYCL_DEVICE_ONLY__)
    if (fault_ == nullptr || sizeof(T) > sizeof(fault_->sink)) {
#if defined(__CUDA_ARCH__)
      __trap();
#else
      __assert_fail("the index is in range", __FILE__, __LINE__, "Span::at");
#endif
      return *data_;
    }
    fault_->index = index;
    fault_->length = extents_[axis];
    fault_->raised = 1;
    // Reads give zeros and writes go elsewhere, as far as a span of `const` tells them apart.
    return *reinterpret_cast<T*>(std::is_const_v<T> ? fault_->zeros : fault_->sink);
#else
    detail::refuse_span_index(index, axis, extents_[axis]);
#endif
  }

  template <class Mapping, std::size_t... axis>
  Mapping mapping(std::index_sequence<axis...> /*axes*/) const {
    using Extents = typename Mapping::extents_type;
    using I = typename Mapping::index_type;
    const auto require = [&](bool holds) {
      if (!holds) detail::refuse_mdspan({extents_[axis]...}, {strides_[axis]...});
    };
    const auto fits = [](std::int64_t value) {
      return value >= 0 && static_cast<std::int64_t>(static_cast<I>(value)) == value;
    };
    require(((Extents::static_extent(axis) == static_cast<std::size_t>(-1) ||
              Extents::static_extent(axis) == static_cast<std::size_t>(extents_[axis])) &&
             ...));
    require((fits(extents_[axis]) && ...));
    const Extents extents(static_cast<I>(extents_[axis])...);
    const bool matters[] = {(extents_[axis] > 1 && !empty())..., false};
    require(((!matters[axis] || strides_[axis] > 0) && ...) &&
            fits((1 + ... + (matters[axis] ? (extents_[axis] - 1) * strides_[axis] : 0))));
    if constexpr (std::is_constructible_v<Mapping, Extents>) {
      const Mapping dense(extents);
      require(
          ((!matters[axis] || static_cast<std::int64_t>(dense.stride(axis)) == strides_[axis]) &&
           ...));
      return dense;
    } else {
      // Each library wants the strides in its own kind of array.
      decltype(Mapping().strides()) strides{
          static_cast<I>(strides_[axis] > 0 ? strides_[axis] : 1)...};
      return Mapping(extents, strides);
    }
  }

  T* data_ = nullptr;
  std::int64_t extents_[Rank + (Rank == 0)] = {};
  std::int64_t strides_[Rank + (Rank == 0)] = {};
  detail::Fault* fault_ = nullptr;
};

}  // namespace strida
