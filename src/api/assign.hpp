#pragma once

#include <strida/tensor.hpp>

#include "graph/key.hpp"

namespace strida::detail {

/// An output, and whatever had to be made for it beyond the store's own broadcast and cast.
struct Prepared {
  Output output;
  NodeRef value = {};
  Ref<const View> target = {};

  void replace_value(NodeRef node) {
    value = std::move(node);
    output.value = value.get();
  }
};

/// Several assignments, checked and ready to plan. The assignments must outlive it.
struct CheckedAssignments {
  explicit CheckedAssignments(std::span<const Assignment> assignments);

  Backend* backend = nullptr;
  std::vector<Output> outputs;  ///< Those that are not empty.
  std::vector<Prepared> prepared;
};

/// Throws unless the value may be written to the target, wherever the two are.
void check_assignment(const char* operation, const View& target, const Node& value);

/// Throws unless the value broadcasts to a shape and converts to a dtype as an assignment needs.
void check_value(const char* operation, const Node& value, const Shape& shape, DType dtype);

/// Throws `DeviceError` unless the value may be computed on the target's device.
void check_device(const char* operation, const View& target, const Node& value);

/// `Tensor::assign`, with errors in the name of another operation.
void assign_as(const char* operation, const Tensor& target, const Expr& value);

}  // namespace strida::detail
