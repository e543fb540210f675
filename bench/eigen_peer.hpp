#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace bench {

/// Dense row-major host memory.
struct Operands {
  std::vector<const void*> inputs;
  std::vector<std::int64_t> shape;  ///< Of the first input.
  void* output;
};

/// Empty if the benchmark was built without Eigen.
std::string eigen_version();

/// The row written with Eigen's Tensor module, on a pool of this many threads.
std::function<void()> eigen_peer(const std::string& name, const Operands& operands, int threads);

}  // namespace bench
