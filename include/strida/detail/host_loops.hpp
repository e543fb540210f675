// The loops that call a user's functor on the CPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include <strida/detail/element.hpp>
#include <strida/dtype.hpp>

namespace strida::detail {

template <class F>
struct OnHost {
  template <class... Arguments>
  decltype(auto) operator()(const Arguments&... arguments) {
    return f(arguments...);
  }
  F f;
};

template <class F, std::size_t... outer>
void loop_over_rows(F& f, const std::int64_t* shape, std::int64_t first, std::int64_t last,
                    std::index_sequence<outer...> /*axes*/) {
  constexpr int inner = sizeof...(outer);
  std::int64_t at[inner + 1];
  std::int64_t rest = first;
  for (int axis = inner; axis >= 0; rest /= shape[axis--]) at[axis] = rest % shape[axis];
  for (std::int64_t left = last - first; left > 0;) {
    const std::int64_t start = std::exchange(at[inner], 0);
    const std::int64_t stop = shape[inner] - start < left ? shape[inner] : start + left;
    for (std::int64_t i = start; i < stop; ++i) f(+at[outer]..., +i);
    left -= stop - start;
    for (int axis = inner - 1; axis >= 0 && ++at[axis] == shape[axis]; --axis) at[axis] = 0;
  }
}

template <int Rank, class F>
void loop_over_indices(void* object, const std::int64_t* shape, std::int64_t first,
                       std::int64_t last) {
  F& f = *static_cast<F*>(object);
  if constexpr (Rank == 0) {
    f();
  } else {
    loop_over_rows(f, shape, first, last, std::make_index_sequence<Rank - 1>());
  }
}

template <class F, class Out, class... In>
void loop_over_elements(F& f, Out* out, std::size_t count, const In*... in) {
  std::size_t i = 0;
  if constexpr (Number<Out>) {
    // A fixed count, into memory that no input can be, is what g++ vectorises even at -O2.
    constexpr std::size_t chunk = 16;
    for (; i + chunk <= count; i += chunk) {
      Out results[chunk];
      for (std::size_t k = 0; k < chunk; ++k)
        results[k] = static_cast<Out>(f(element_at(in + i + k)...));
      std::memcpy(out + i, results, sizeof(results));
    }
  }
  for (; i < count; ++i) out[i] = static_cast<Out>(f(element_at(in + i)...));
}

template <class F, class Out, class... In>
void loop_over_block(void* object, void* out, const void* const* inputs, std::size_t count) {
  [&]<std::size_t... which>(std::index_sequence<which...> /*all*/) {
    loop_over_elements(*static_cast<F*>(object), static_cast<Out*>(out), count,
                       static_cast<const In*>(inputs[which])...);
  }
  (std::index_sequence_for<In...>());
}

}  // namespace strida::detail
