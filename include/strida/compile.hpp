// Tracing a function once, and replaying it at the device's own pace.
#pragma once

#include <cstddef>
#include <string>
#include <type_traits>
#include <utility>

#include <strida/detail/flat.hpp>
#include <strida/inspect.hpp>

namespace strida {

struct CompileOptions {
  /// Traces at every call, and throws `TraceError` if the trace differs from the first. That finds
  /// a captured number that has changed, or a captured variable that was rebound.
  bool check = false;
};

namespace detail {

/// Runs the user's function on some arguments, and adds what it returns to a `Flat`.
using Body = Callback<const Flat&, Flat&>;

Ref<Function> make_function(const CompileOptions& options);
Flat call(Function& function, Flat& arguments, Body body);
std::string explain_call(Function& function, Flat& arguments, Body body);
/// Throws `TraceError` if the function has changed its handles on its arguments.
void check_not_rebound(const Flat& given, const Flat& after);

}  // namespace detail

/// What `compile` gives. Copies share their traces, and any thread may call it.
template <class F>
class Compiled {
 public:
  explicit Compiled(F f, const CompileOptions& options = {})
      : f_(std::move(f)), function_(detail::make_function(options)) {}

  /// Gives what the function gives, with a `Tensor` for each `Expr`.
  template <class... A>
  auto operator()(const A&... arguments) const {
    using Returned = std::invoke_result_t<F&, detail::Rebuilt<A>&...>;
    const detail::Flat returned =
        enter(detail::call, std::index_sequence_for<A...>(), arguments...);
    if constexpr (!std::is_void_v<Returned>) return detail::rebuild<Returned>(returned);
  }

  /// The statements of the trace for these arguments, and the kernels of each. It writes nothing.
  template <class... A>
  std::string explain(const A&... arguments) const {
    return enter(detail::explain_call, std::index_sequence_for<A...>(), arguments...);
  }

 private:
  template <class... A>
  detail::Flat flatten(const A&... arguments) const {
    detail::Flat flat;
    ((detail::Tree<A>::write(flat, arguments, *function_), flat.end_argument()), ...);
    return flat;
  }

  /// The function gets lvalues, which it may take by reference.
  template <class... A>
  void run(const detail::Flat& given, detail::Flat& returned, A&&... arguments) const {
    using Returned = std::invoke_result_t<F&, A&...>;
    if constexpr (std::is_void_v<Returned>) {
      f_(arguments...);
    } else {
      detail::TreeOf<Returned>::write(returned, f_(arguments...));
    }
    detail::check_not_rebound(given, flatten(arguments...));
  }

  template <class Entry, std::size_t... i, class... A>
  auto enter(Entry entry, std::index_sequence<i...> /*all*/, const A&... arguments) const {
    static char types;  // Its address stands for the arguments' types.
    detail::Flat flat = flatten(arguments...);
    flat.add_word(reinterpret_cast<std::intptr_t>(&types));
    return entry(*function_, flat, [&](const detail::Flat& given, detail::Flat& returned) {
      [[maybe_unused]] const auto read = [&]<class T>(std::size_t position, const T& like) {
        detail::FlatReader reader(given, position);
        return detail::Tree<T>::read(reader, like);
      };
      run(given, returned, read(i, arguments)...);
    });
  }

  mutable F f_;
  detail::Ref<detail::Function> function_;
};

namespace functions {

/// A function that gives what `f` gives, in-place writes included. `f` is traced once for each
/// signature of its arguments, and later calls replay that: on CUDA as one graph.
///
/// `Tensor`s, `Expr`s, `Scalar`s and `Key`s, and tuples, arrays and vectors of them, may differ at
/// each call. Any other argument is static: a new value is a new trace. What cannot be replayed,
/// such as reading an element, throws `TraceError` before anything is written.
template <class F>
Compiled<F> compile(F f, const CompileOptions& options = {}) {
  return Compiled<F>(std::move(f), options);
}

}  // namespace functions
}  // namespace strida
