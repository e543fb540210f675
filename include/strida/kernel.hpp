// Running your own functors over tensors.
//
// A file that any compiler builds can run them on the CPU. One that nvcc builds can also run them
// on CUDA, and one that `icpx -fsycl` builds, on SYCL; any other device throws a `DeviceError` that
// says how to compile. There they are queued on the current stream, like Strida's own kernels.
//
// On the CPU several threads call one functor at once, and its first exception stops the rest and
// reaches the caller. `threads` limits them: 1 is the caller alone, and 0 is `st::threads()`.
//
// Under `compile` a copy of the functor is replayed, so it must capture by value.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include <strida/detail/device_loops.hpp>
#include <strida/detail/host_loops.hpp>
#include <strida/detail/launch.hpp>
#include <strida/strida.hpp>

namespace strida {
namespace detail {

/// Stores a functor's result for each index. With `Reversed`, the walk's last index is the first.
template <class T, int Rank, bool Reversed, class F>
struct Fill {
  STRIDA_CALLS_EITHER_SIDE
  template <class... I>
  STRIDA_HOST_DEVICE void operator()(I... indices) {
    const std::int64_t list[] = {indices..., 0};
    store(list, std::make_index_sequence<Rank>());
  }

  STRIDA_CALLS_EITHER_SIDE
  template <std::size_t... axis>
  STRIDA_HOST_DEVICE void store([[maybe_unused]] const std::int64_t* list,
                                std::index_sequence<axis...> /*axes*/) {
    span(list[Reversed ? Rank - 1 - axis : axis]...) =
        static_cast<T>(f(list[Reversed ? Rank - 1 - axis : axis]...));
  }

  void aim(void* target) {
    typename Span<T, Rank>::Indices extents{};
    typename Span<T, Rank>::Indices strides{};
    for (int axis = 0; axis < Rank; ++axis) {
      extents[axis] = span.extent(axis);
      strides[axis] = span.stride(axis);
    }
    span = {static_cast<T*>(target), extents, strides};
  }

  Span<T, Rank> span;
  F f;
};

/// One input of `transform`, with room for a number.
template <class T>
struct Input {
  template <class Given>
  explicit Input(const Given& given) {
    if constexpr (BareNumber<Given>) {
      static_assert(Number<T>, "A number cannot stand for a record: let the functor hold it");
      number.value = Expr(given).template item<T>();
      is_number = true;
    } else {
      tensor = Tensor(given);
    }
  }
  TransformInput describe() const {
    return {named_dtype<T>(), is_number ? nullptr : &tensor, &number};
  }

  Tensor tensor;
  Uniform<T> number = {};
  bool is_number = false;
};

template <std::size_t which, class First, class... Rest>
const auto& nth(const First& first, const Rest&... rest) {
  if constexpr (which == 0) {
    return first;
  } else {
    return nth<which - 1>(rest...);
  }
}

/// Lets a trace keep the functor, unless it cannot be copied or, as a lambda that captures by
/// reference does, it holds a reference.
template <class Own, class F>
void allow_replay([[maybe_unused]] Functor& functor) {
  if constexpr (std::is_standard_layout_v<Own> && std::is_copy_constructible_v<Own>) {
    functor.copy = [](const void* object) -> void* {
      return new F(*static_cast<const F*>(object));
    };
    functor.destroy = [](void* object) { delete static_cast<F*>(object); };
    if constexpr (!std::is_same_v<Own, F>)
      functor.aim = [](void* object, void* target) { static_cast<F*>(object)->aim(target); };
  }
}

// What each compiler makes of these differs, so each has its own names for the linker.
inline namespace STRIDA_COMPILER_NAMESPACE {

/// `Own` is the user's own functor, from which `F` is made.
template <int Rank, class Own, class F>
void walk_indices(const char* operation, Device device, const Shape& shape, const Tensor* target,
                  F& f, int threads) {
  Functor functor = {operation, &f, compiled_for, threads};
  allow_replay<Own, F>(functor);
  IndexLoop loop = nullptr;
  if constexpr (runs_on_host<Own>) loop = loop_over_indices<Rank, F>;
  if constexpr (runs_on_device<Own>) functor.launch = launch_over_indices<Rank, F>;
  run_indices(functor, loop, device, shape, Rank, target);
}

template <class Out, class F, class... In>
void transform_inputs(const Tensor& out, F& f, int threads, const Input<In>&... inputs) {
  Functor functor = {"transform", &f, compiled_for, threads};
  allow_replay<F, F>(functor);
  BlockLoop loop = nullptr;
  if constexpr (runs_on_host<F>) loop = loop_over_block<F, Out, In...>;
  if constexpr (runs_on_device<F>) functor.launch = launch_transform<F, Out, In...>;
  const TransformInput list[] = {inputs.describe()..., {}};
  run_transform(functor, loop, out, named_dtype<Out>(), {list, sizeof...(In)},
                vector_width<Out, In...>, vector_count<Out, In...>);
}

/// In a lambda, CUDA 12.4 does not expand the two packs together.
template <class Out, class... In, class F, std::size_t... which, class... Arguments>
void transform_first(const Tensor& out, F& f, int threads, std::index_sequence<which...> /*all*/,
                     const Arguments&... arguments) {
  transform_inputs<Out, F, In...>(out, f, threads, Input<In>(nth<which>(arguments...))...);
}

}  // namespace STRIDA_COMPILER_NAMESPACE
}  // namespace detail

namespace functions {

/// Marks a functor as one for the CPU alone, so that a device's compiler does not try to build it.
template <class F>
detail::OnHost<F> on_host(F f) {
  return {std::move(f)};
}

inline namespace STRIDA_COMPILER_NAMESPACE {

/// Calls `f(i, j, ...)` with the `int64_t` indices of every element of a shape. Neighbouring calls
/// differ in the last index, and one thread goes in row-major order. Throws `ShapeError` for a
/// shape of another rank.
template <int Rank, class F>
void for_each_index(Device device, const Shape& shape, F f, int threads = 0) {
  detail::walk_indices<Rank, F>("for_each_index", device, shape, nullptr, f, threads);
}

/// Sets each element to `f(i, j, ...)`. `T` and `Rank` are exactly the tensor's, else this throws
/// `DTypeError` or `ShapeError`.
template <class T, int Rank, class F>
void generate(const Tensor& tensor, F f, int threads = 0) {
  T* data = static_cast<T*>(detail::target_of("generate", tensor, detail::named_dtype<T>(), Rank));
  const Span<T, Rank> span = detail::span_over<Rank>(data, tensor.layout(), nullptr);
  if constexpr (Rank > 1) {
    if (detail::runs_down_columns(tensor.layout())) {
      detail::Fill<T, Rank, true, F> fill = {span, std::move(f)};
      return detail::walk_indices<Rank, F>("generate", tensor.device(), tensor.transpose().shape(),
                                           &tensor, fill, threads);
    }
  }
  detail::Fill<T, Rank, false, F> fill = {span, std::move(f)};
  detail::walk_indices<Rank, F>("generate", tensor.device(), tensor.shape(), &tensor, fill,
                                threads);
}

/// Sets each element of `out` to `f` of the inputs' elements, as if all were read first:
/// `transform<float, float, int>(out, f, a, 2)`. There is one argument for each `In`, and then
/// perhaps `threads`. A tensor or an `Expr` has exactly that type and broadcasts to `out`; a number
/// converts as in `assign`. Throws `DTypeError`, `ShapeError` or `DeviceError` otherwise.
template <class Out, class... In, class F, class... Arguments>
void transform(const Tensor& out, F f, const Arguments&... arguments) {
  constexpr std::size_t count = sizeof...(In);
  static_assert(
      sizeof...(Arguments) == count || sizeof...(Arguments) == count + 1,
      "transform<Out, In...> takes one input for each In, and then perhaps a thread count");
  const auto threads = detail::nth<count>(arguments..., 0);
  static_assert(detail::Integer<std::remove_cvref_t<decltype(threads)>>,
                "transform<Out, In...> needs an In for each input");
  detail::transform_first<Out, In...>(out, f, static_cast<int>(threads),
                                      std::make_index_sequence<count>(), arguments...);
}

}  // namespace STRIDA_COMPILER_NAMESPACE
}  // namespace functions
}  // namespace strida
