// Arrays computed by plain loops, one element at a time, to check Strida against.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include <strida/strida.hpp>

namespace reference {

using std::int64_t;
using strida::DType;
using strida::IntList;
using strida::Shape;

/// Holds every 64-bit integer and every double exactly.
using Real = long double;

struct Value {
  Real re = 0;
  Real im = 0;
};

struct Array {
  Shape shape;
  DType dtype;
  std::vector<Value> values;  ///< In row-major order.

  /// The index may have extra leading axes, and any position along an axis of length 1.
  const Value& operator[](const IntList& index) const;
};

bool is_integer(DType dtype);
bool is_floating(DType dtype);
bool is_complex(DType dtype);

Array tabulate(const Shape& shape, DType dtype,
               const std::function<Value(const IntList&)>& element);

/// A value as a dtype holds it. While computing, 16-bit floats are held as float32.
Value convert(Value value, DType from, DType to, bool computing);

/// An exact op, by its Array API name, on operands that have been converted to the dtype.
Value apply(const std::string& name, DType dtype, Value a, Value b);

/// Moves elements by their bytes, so that no kernel takes part.
strida::Tensor upload(const Array& array, strida::Device device);
/// The tensor must be row-major.
Array download(const strida::Tensor& tensor);

/// Where the two first differ; empty if they do not. NaN equals NaN.
std::string difference(const Array& actual, const Array& expected);

}  // namespace reference
