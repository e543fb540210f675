#pragma once

#include <cstdint>
#include <string>

#include <strida/expr.hpp>
#include <strida/tensor.hpp>

namespace strida {

/// Running totals for the process, over all devices. Subtract two readings to measure something.
struct Stats {
  std::int64_t kernels_launched = 0;
  /// Device kernels compiled from source. The CPU compiles none, and a cache hit is not counted.
  std::int64_t kernels_compiled = 0;
  /// Bytes asked for by tensors and temporaries, whether or not the pool had them at hand.
  std::int64_t bytes_allocated = 0;
  /// Expressions for which their thread had no plan yet.
  std::int64_t plans_made = 0;
  /// Device kernels loaded, whether they were compiled or came from the cache on disk.
  std::int64_t kernels_loaded = 0;
};

Stats stats();

namespace functions {

/// How `eval(expr)` would run: each kernel, its schedule and the bytes that it moves. Nothing is
/// compiled or launched. The text is for people, and its wording may change.
std::string explain(const Expr& expr);

}  // namespace functions
}  // namespace strida
