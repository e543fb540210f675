// The calls behind `grad` and `vmap`, which see only the tensors of a function's arguments.
#pragma once

#include <cstddef>
#include <tuple>
#include <type_traits>
#include <vector>

#include <strida/compile.hpp>

namespace strida::detail {

/// One axis for all the arguments, or one for each.
struct MappedAxes {
  static constexpr std::int64_t unmapped = INT64_MIN;

  template <Integer T>
  MappedAxes(T all) : axes{all} {}
  MappedAxes(std::initializer_list<Bound> each);

  IntList axes;
};

/// Each of these gives what the body returns. This one replaces each argument with its gradient.
Flat run_grad(Flat& arguments, Body body);
/// Replaces the arguments' tangents with the result's.
Flat run_jvp(Flat arguments, Flat& tangents, Body body);
Flat run_vjp(Flat arguments, Body body, Ref<const Attachment>& pullback);
Flat run_vmap(Flat arguments, const MappedAxes& in_axes, std::int64_t out_axis, Body body);
Flat run_checkpoint(Body body);
/// `backward` takes cotangents in the form of the result, and gives the gradients.
Flat run_custom_vjp(Flat arguments, Body forward, Body backward);

/// The arguments' cotangents, given the result's.
Flat run_pullback(const Attachment& pullback, const Flat& cotangents);
Tensor run_jacobian(Flat argument, Body body);

/// Whether a `Rebuilt` type is tensors and nothing else.
template <class T>
inline constexpr bool is_tensors = std::is_same_v<T, Tensor>;
template <class T>
inline constexpr bool is_tensors<std::vector<T>> = is_tensors<T>;
template <class... T>
inline constexpr bool is_tensors<std::tuple<T...>> = (is_tensors<T> && ...);
template <class A, class B>
inline constexpr bool is_tensors<std::pair<A, B>> = is_tensors<std::tuple<A, B>>;
template <template <class, std::size_t> class Array, class T, std::size_t count>
inline constexpr bool is_tensors<Array<T, count>> = TupleLike<Array<T, count>>&& is_tensors<T>;

/// An argument that a transform replaces, or one that it passes on as it is.
template <bool is_replaced, class A>
struct Passed {
  static_assert(!is_replaced || is_tensors<Rebuilt<A>>,
                "A derivative is by a Tensor or an Expr, or a tuple, array or vector of those");

  void write(Flat& flat) const {
    if constexpr (is_replaced) Tree<A>::write(flat, value);
    flat.end_argument();
  }

  decltype(auto) read([[maybe_unused]] const Flat& flat) const {
    if constexpr (is_replaced) {
      FlatReader reader(flat, position);
      return Tree<A>::read(reader);
    } else {
      return value;
    }
  }

  const A& value;
  std::size_t position;
};

/// A call of a user's function. It is its own `Body`.
template <class F, class... P>
struct Call {
  using Returned = std::invoke_result_t<F&, decltype(std::declval<P>().read(Flat()))&...>;

  Flat arguments() const {
    Flat flat;
    std::apply([&](const P&... each) { (each.write(flat), ...); }, passed);
    return flat;
  }

  void operator()(const Flat& given, Flat& returned) const {
    const auto run = [&](auto&&... all) { TreeOf<Returned>::write(returned, f(all...)); };
    std::apply([&](const P&... each) { run(each.read(given)...); }, passed);
  }

  F& f;
  std::tuple<P...> passed;
};

constexpr bool is_among(std::size_t position, std::initializer_list<std::size_t> positions) {
  bool is_found = false;
  for (const std::size_t each : positions) is_found |= each == position;
  return is_found;
}

/// It replaces the arguments at these positions, or with none, all that are tensors.
template <std::size_t... at, class F, std::size_t... i, class... A>
auto make_call(F& f, std::index_sequence<i...> /*all*/, const A&... arguments) {
  static_assert(((at < sizeof...(A)) && ...), "The function has no argument at that position");
  return Call<F, Passed<sizeof...(at) == 0 ? is_tensors<Rebuilt<A>> : is_among(i, {at...}), A>...>{
      f, {{arguments, i}...}};
}

template <std::size_t... at, class F, class... A>
auto call_of(F& f, const A&... arguments) {
  return make_call<at...>(f, std::index_sequence_for<A...>(), arguments...);
}

/// One argument's counterpart, or a tuple of several.
template <std::size_t... at, class C>
auto read_at(const C& call, const Flat& flat) {
  if constexpr (sizeof...(at) == 1) {
    return (std::get<at>(call.passed).read(flat), ...);
  } else {
    return std::tuple(std::get<at>(call.passed).read(flat)...);
  }
}

}  // namespace strida::detail
