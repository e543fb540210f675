#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

#include <strida/expr.hpp>
#include <strida/indexing.hpp>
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
  /// Runs of a function or a loop under a tracer.
  std::int64_t traces = 0;
};

Stats stats();

struct ExplainOptions {
  /// Also each kernel's generated source, less the preludes; on the CPU, the program that it
  /// interprets.
  bool source = false;
};

namespace functions {

/// How `eval(expr)` would run: each kernel, its schedule and the bytes that it moves, and why each
/// temporary exists. Nothing is compiled or launched. The text is for people, and its wording may
/// change.
std::string explain(const Expr& expr);
std::string explain(const Expr& expr, const ExplainOptions& options);
/// The same for `target.assign(value)`, or for `assign`. These throw what those would, and write
/// nothing.
std::string explain(detail::Target target, const Expr& value, const ExplainOptions& options = {});
std::string explain(std::span<const Assignment> assignments, const ExplainOptions& options = {});
inline std::string explain(std::initializer_list<Assignment> assignments,
                           const ExplainOptions& options = {}) {
  return explain(std::span<const Assignment>(assignments.begin(), assignments.size()), options);
}

}  // namespace functions
}  // namespace strida
