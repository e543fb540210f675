#pragma once

#include <strida/tensor.hpp>

namespace strida::detail {

/// Throws unless the value may be written to the target, wherever the two are.
void check_assignment(const char* operation, const View& target, const Node& value);

/// Throws unless the value broadcasts to a shape and converts to a dtype as an assignment needs.
void check_value(const char* operation, const Node& value, const Shape& shape, DType dtype);

/// Throws `DeviceError` unless the value may be computed on the target's device.
void check_device(const char* operation, const View& target, const Node& value);

/// `Tensor::assign`, with errors in the name of another operation.
void assign_as(const char* operation, const Tensor& target, const Expr& value);

}  // namespace strida::detail
