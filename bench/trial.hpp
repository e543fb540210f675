#pragma once

#include <functional>
#include <vector>

#include "workloads.hpp"

namespace bench {

/// One workload's random inputs and preallocated output, on one device.
class Trial {
 public:
  /// Each tensor starts `offset` elements into its memory.
  Trial(const Workload& workload, st::Shape shape, st::Device device, int offset);

  void run() const { output_.assign(workload_.expression(inputs_)); }
  std::string explain() const { return st::explain(workload_.expression(inputs_)); }
  /// Each input read once, and the output written once.
  double least_bytes() const;
  const Inputs& inputs() const { return inputs_; }
  const st::Tensor& output() const { return output_; }

  /// Overwrites the output, runs `contestant`, and compares a sample of elements with the plain
  /// reference. Throws, naming the element, if one is wrong.
  void check(const std::string& who, const std::function<void()>& contestant) const;

 private:
  const Workload& workload_;
  st::Shape shape_;
  Inputs inputs_;
  st::Tensor output_;
};

/// The median seconds of each contestant. They take turns, so that noise falls on all alike.
std::vector<double> race(st::Device device, const std::vector<std::function<void()>>& contestants,
                         int rounds);

}  // namespace bench
