// Loops whose body is traced once, and then runs with no help from the host.
//
// A carry is a tensor, or a tuple, array or vector of them. The loop works on a copy, and the body
// returns its next value, with the same shapes. The body may also write in place: to the carry,
// which is then copied back, or to any tensor that it captures. Outside `compile`, each call of a
// loop is traced anew. They throw `TraceError` for what `compile` would.
#pragma once

#include <type_traits>

#include <strida/detail/flat.hpp>

namespace strida {
namespace detail {

/// What a loop and its body give each other.
struct Iteration {
  Expr index;
  Flat carry;  ///< The body replaces it with the next.
  Flat x;
  Flat y;
};
using LoopBody = Callback<Iteration&>;

Flat run_fori_loop(const Expr& begin, const Expr& end, LoopBody body, const Flat& carry);
/// The test sets `y`.
Flat run_while_loop(LoopBody test, LoopBody body, const Flat& carry);
/// Gives the last carry, and the stacked `y`.
Iteration run_scan(LoopBody body, const Flat& carry, const Flat& xs);

/// Calls a body on the carry, after any other arguments. One that returns nothing keeps it.
template <class Carry, class F, class... First>
void advance(Iteration& iteration, F& body, const First&... first) {
  auto carry = rebuild<Carry>(iteration.carry);
  if constexpr (std::is_void_v<decltype(body(first..., carry))>) {
    body(first..., carry);
    iteration.carry = flat_of(carry);
  } else {
    iteration.carry = flat_of(body(first..., carry));
  }
}

}  // namespace detail

namespace functions {

/// Calls `body(i)` for each `i` from `begin` up to `end`. The index is a 0-d int64 `Expr`. The
/// bounds are integers: numbers, or 0-d tensors.
template <class Body>
void fori_loop(const Expr& begin, const Expr& end, Body body) {
  detail::run_fori_loop(
      begin, end, [&](detail::Iteration& iteration) { body(std::as_const(iteration.index)); }, {});
}

/// The same with `carry = body(i, carry)`. It gives the last carry.
template <class Body, class Carry>
detail::Rebuilt<Carry> fori_loop(const Expr& begin, const Expr& end, Body body,
                                 const Carry& carry) {
  const auto step = [&](detail::Iteration& iteration) {
    detail::advance<Carry>(iteration, body, iteration.index);
  };
  return detail::rebuild<Carry>(detail::run_fori_loop(begin, end, step, detail::flat_of(carry)));
}

/// `while (test(carry)) carry = body(carry)`, where the test gives one element. It gives the last
/// carry.
template <class Test, class Body, class Carry>
detail::Rebuilt<Carry> while_loop(Test test, Body body, const Carry& carry) {
  const auto ask = [&](detail::Iteration& iteration) {
    auto now = detail::rebuild<Carry>(iteration.carry);
    iteration.y.add(Expr(test(now)));
  };
  const auto step = [&](detail::Iteration& iteration) { detail::advance<Carry>(iteration, body); };
  return detail::rebuild<Carry>(detail::run_while_loop(ask, step, detail::flat_of(carry)));
}

/// `[carry, y] = body(carry, x)` for each `x` along the first axis of `xs`. It gives a pair: the
/// last carry, and every `y` along a new first axis. `xs` and `y` may be several tensors, as a
/// carry may.
template <class Body, class Carry, class Xs>
auto scan(Body body, const Carry& carry, const Xs& xs) {
  using Both = std::invoke_result_t<Body&, detail::Rebuilt<Carry>&, detail::Rebuilt<Xs>&>;
  using Y = std::tuple_element_t<1, Both>;
  const auto step = [&](detail::Iteration& iteration) {
    iteration.x.evaluate();
    auto now = detail::rebuild<Carry>(iteration.carry);
    auto x = detail::rebuild<Xs>(iteration.x);
    const auto [next, y] = body(now, x);
    iteration.carry = detail::flat_of(next);
    iteration.y = detail::flat_of(y);
  };
  const detail::Iteration last =
      detail::run_scan(step, detail::flat_of(carry), detail::flat_of(xs));
  return std::pair(detail::rebuild<Carry>(last.carry), detail::rebuild<Y>(last.y));
}

}  // namespace functions
}  // namespace strida
