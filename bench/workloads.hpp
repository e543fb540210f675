// The benchmark's rows, written through the public API as a user would write them.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include <strida/strida.hpp>

namespace bench {

namespace st = strida;

using Inputs = std::vector<st::Tensor>;
/// Reads one element of an input, for the plain references.
using Reader = std::function<double(int input, const st::IntList& index)>;

struct Workload {
  std::string name;
  st::DType dtype;
  st::Shape gpu_shape;
  st::Shape cpu_shape;
  /// The shape of each input, given the row's.
  std::function<std::vector<st::Shape>(const st::Shape&)> inputs;
  std::function<st::Expr(const Inputs&)> expression;
  /// One element of the result, by plain loops.
  std::function<double(const Reader&, const st::Shape&, const st::IntList& index)> reference;
  /// The elements that must be read, where that is not all of every input.
  std::function<std::int64_t(const st::Shape&)> elements_read = nullptr;
  /// Its second input is int64, and names rows of its first.
  bool has_indices = false;

  const st::Shape& shape_on(st::Device device) const {
    return device.is_gpu() ? gpu_shape : cpu_shape;
  }
};

/// The 21 whose speed is bound by memory.
std::vector<Workload> memory_workloads();
/// Products, sorts, gathers and convolutions.
std::vector<Workload> operation_workloads();

}  // namespace bench
