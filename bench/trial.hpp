#pragma once

#include <functional>
#include <vector>

#include "workloads.hpp"

namespace bench {

/// Hashes each position to a value in [-1, 1), or to an integer in [0, 256).
st::Expr noise(const st::Shape& shape, st::DType dtype, unsigned seed);

/// One workload's random inputs and preallocated output, on one device.
class Trial {
 public:
  /// Each tensor starts `offset` elements into its memory.
  Trial(const Workload& workload, st::Shape shape, st::Device device, int offset);

  void run() const { output_.assign(workload_.expression(inputs_)); }
  std::string explain() const { return st::explain(workload_.expression(inputs_)); }
  /// Each input read once, and the output written once.
  double least_bytes() const;
  const Workload& workload() const { return workload_; }
  const Inputs& inputs() const { return inputs_; }
  const st::Tensor& output() const { return output_; }

  /// Overwrites the output, runs `contestant`, and compares a sample of elements with the plain
  /// reference. Throws, naming the element, if one is wrong.
  void check(const std::string& who, const std::function<void()>& contestant) const;
  /// The row-major positions of that sample.
  std::vector<std::int64_t> sample() const;
  /// The same check, of the values at those positions.
  void check_sample(const std::string& who, const std::vector<double>& values) const;

 private:
  const Workload& workload_;
  st::Shape shape_;
  Inputs inputs_;
  st::Tensor output_;
  mutable std::vector<double> expected_;  ///< Worked out on first need.
};

}  // namespace bench
