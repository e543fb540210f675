// Derivatives of a function, and the function for many arguments at once.
//
// The function is traced at each call, as by `compile`, and throws `TraceError` for the same
// things: so compile what you call often. It may write in place to tensors that it makes, and use
// masks and loops, but may not write to its arguments or to what it captures. An argument or a
// result is a tensor, or a tuple, array or vector of them. Any other argument is passed on as it
// is.
#pragma once

#include <cstddef>
#include <optional>
#include <utility>

#include <strida/detail/transforms.hpp>

namespace strida {

struct VmapOptions {
  /// The axis to map over: one for all the arguments, or in braces one for each, with `none` for an
  /// argument that is the same throughout.
  detail::MappedAxes in_axes = 0;
  /// Where that axis is in each result.
  std::int64_t out_axis = 0;
};

/// What `vjp` gives. It keeps what the backward pass needs, and may be called many times.
template <class... A>
class Pullback {
 public:
  explicit Pullback(detail::Ref<const detail::Attachment> state) : state_(std::move(state)) {}

  /// Takes a cotangent like the function's result. Gives one like its argument, or a tuple of them.
  template <class Cotangent>
  auto operator()(const Cotangent& cotangent) const {
    const detail::Flat all = detail::run_pullback(*state_, detail::flat_of(cotangent));
    if constexpr (sizeof...(A) == 1) {
      return detail::rebuild<A...>(all);
    } else {
      return detail::rebuild<std::tuple<A...>>(all);
    }
  }

 private:
  detail::Ref<const detail::Attachment> state_;
};

namespace functions {

/// The same values, with a derivative of zero.
Expr stop_gradient(const Expr& x);

/// A function that gives a pair: what `f` gives, and its gradient by argument `by`, or with `more`,
/// a tuple of gradients. `f` gives a real 0-d tensor, or a tuple that starts with one.
///
/// Ties in `max` share the gradient, and `abs` and `norm` have 0 at 0. A branch that `where` does
/// not take adds nothing, even where its slope is NaN. For a complex `x`, `x - rate * gradient`
/// descends. An operation that has no derivative throws `TraceError`.
template <std::size_t by = 0, std::size_t... more, class F>
auto value_and_grad(F f) {
  return [f = std::move(f)](const auto&... arguments) {
    const auto call = detail::call_of<by, more...>(f, arguments...);
    detail::Flat gradients = call.arguments();
    const detail::Flat value = detail::run_grad(gradients, call);
    return std::pair(detail::rebuild<typename decltype(call)::Returned>(value),
                     detail::read_at<by, more...>(call, gradients));
  };
}

/// The same, for the gradient alone.
template <std::size_t by = 0, std::size_t... more, class F>
auto grad(F f) {
  return [both = value_and_grad<by, more...>(std::move(f))](const auto&... arguments) {
    return both(arguments...).second;
  };
}

/// A pair: `f(x...)`, and a `Pullback` that multiplies a cotangent by its Jacobian.
template <class F, class... A>
auto vjp(F f, const A&... x) {
  static_assert((detail::is_tensors<detail::Rebuilt<A>> && ...), "Capture what is not a tensor");
  const auto call = detail::call_of(f, x...);
  detail::Ref<const detail::Attachment> state;
  const detail::Flat value = detail::run_vjp(call.arguments(), call, state);
  return std::pair(detail::rebuild<typename decltype(call)::Returned>(value),
                   Pullback<detail::Rebuilt<A>...>(std::move(state)));
}

/// A pair: `f(x)`, and its derivative along a tangent like `x`. If `x` is a `std::tuple`, it holds
/// the arguments. It is the one derivative that goes through `while_loop`.
template <class F, class X, class T>
auto jvp(F f, const X& x, const T& tangent) {
  static_assert(detail::is_tensors<detail::Rebuilt<X>>, "Capture what is not a tensor");
  auto spread = [&](detail::Rebuilt<X>& given) {
    if constexpr (requires { []<class... A>(std::tuple<A...>&) {}(given); }) {
      return std::apply(f, given);
    } else {
      return f(given);
    }
  };
  const auto call = detail::call_of(spread, x);
  using Returned = typename decltype(call)::Returned;
  detail::Flat tangents = detail::flat_of(tangent);
  const detail::Flat value = detail::run_jvp(call.arguments(), tangents, call);
  return std::pair(detail::rebuild<Returned>(value), detail::rebuild<Returned>(tangents));
}

/// A function that gives the derivative of each element of `f`'s result by each of argument `by`:
/// a tensor with the axes of the one and then of the other. Both are real tensors.
template <std::size_t by = 0, class F>
auto jacobian(F f) {
  return [f = std::move(f)](const auto&... arguments) {
    const auto call = detail::call_of<by>(f, arguments...);
    return detail::run_jacobian(call.arguments(), call);
  };
}

/// The `jacobian` of the `jacobian`.
template <std::size_t by = 0, class F>
auto hessian(F f) {
  return jacobian<by>(jacobian<by>(std::move(f)));
}

/// A function that gives `f` of each slice of its arguments, stacked. Each operation runs once, for
/// all of them: one that cannot throws `TraceError`, and nothing becomes a loop.
template <class F>
auto vmap(F f, VmapOptions options = {}) {
  return [f = std::move(f), options = std::move(options)](const auto&... arguments) {
    const auto call = detail::call_of(f, arguments...);
    return detail::rebuild<typename decltype(call)::Returned>(
        detail::run_vmap(call.arguments(), options.in_axes, options.out_axis, call));
  };
}

/// A function that gives what `f` gives. A gradient keeps only what `f` reads, and runs it again.
template <class F>
auto checkpoint(F f) {
  return [f = std::move(f)](const auto&... arguments) {
    const auto call = detail::call_of(f, arguments...);
    detail::Flat given = call.arguments();
    given.evaluate();
    return detail::rebuild<typename decltype(call)::Returned>(detail::run_checkpoint(
        [&](const detail::Flat& /*none*/, detail::Flat& returned) { call(given, returned); }));
  };
}

/// A function with a gradient of your own. `forward(arguments...)` gives a pair: the result, and
/// anything to keep. `backward(kept, cotangent)` gives a gradient for each floating tensor among
/// the arguments, in order. `jvp` does not go through it.
template <class Forward, class Backward>
auto custom_vjp(Forward forward, Backward backward) {
  return [forward = std::move(forward), backward = std::move(backward)](const auto&... arguments) {
    using Both = typename decltype(detail::call_of(forward, arguments...))::Returned;
    using Result = std::tuple_element_t<0, Both>;
    std::optional<Both> both;
    auto first = [&](auto&... given) { return std::get<0>(both.emplace(forward(given...))); };
    const auto call = detail::call_of(first, arguments...);
    return detail::rebuild<Result>(detail::run_custom_vjp(
        call.arguments(), call, [&](const detail::Flat& cotangent, detail::Flat& gradients) {
          gradients =
              detail::flat_of(backward(std::get<1>(*both), detail::rebuild<Result>(cotangent)));
        }));
  };
}

}  // namespace functions
}  // namespace strida
