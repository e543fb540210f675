// Arrays computed by plain loops, one element at a time, to check Strida against.
#pragma once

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

int64_t size_of(const Shape& shape);
/// The size if no axis were empty, which is what strides span.
int64_t bulk_of(const Shape& shape);
/// The list with one more item, which is then at this place.
IntList inserted(const IntList& list, int64_t place, int64_t item);
/// The list with other items in place of one.
IntList spliced(const IntList& list, int64_t place, const IntList& items);
/// Where an index, which may count from the end, lies on an axis.
int64_t place_of(Value index, int64_t length);

/// The array of `element(index)`.
template <class Element>
Array tabulate(const Shape& shape, DType dtype, const Element& element) {
  Array array{shape, dtype, {}};
  if (size_of(shape) == 0) return array;
  array.values.reserve(size_of(shape));
  IntList index;
  index.resize(shape.size());
  for (size_t axis = 1; axis > 0;) {
    array.values.push_back(element(index));
    for (axis = shape.size(); axis > 0 && ++index[axis - 1] == shape[axis - 1]; --axis)
      index[axis - 1] = 0;
  }
  return array;
}

/// The array of `element(n)`, where `n` counts in row-major order.
template <class Element>
Array enumerate(const Shape& shape, DType dtype, const Element& element) {
  Array array{shape, dtype, {}};
  const auto size = static_cast<size_t>(size_of(shape));
  array.values.reserve(size);
  for (size_t n = 0; n < size; ++n) array.values.push_back(element(n));
  return array;
}

/// Places in a list of values, one for each index of some shape in row-major order.
using Positions = std::vector<int64_t>;

Positions positions_of(const Shape& shape, const IntList& strides, int64_t offset = 0);
/// Those in a row-major array of shape `own` that is broadcast to `shape`.
Positions broadcast_positions(const Shape& own, const Shape& shape);

/// A row-major array as rows along some of its axes: element `k` of row `r` is at
/// `starts[r] + steps[k]`.
struct Rows {
  Rows(const Shape& shape, const IntList& axes);

  Positions starts;
  Positions steps;
};

/// A value as a dtype holds it. While computing, 16-bit floats are held as float32.
Value convert(Value value, DType from, DType to, bool computing);

/// A value as an op whose result jumps sees it: a 16-bit float is rounded to its own dtype first.
Value settled(Value value, DType dtype);
bool is_true(Value value, DType dtype);

/// Ops whose results are exact.
enum class Op {
  Add,
  Subtract,
  Multiply,
  Divide,
  Maximum,
  Minimum,
  Less,
  Equal,
  Remainder,
  FloorDivide,
  Xor,
  ShiftLeft,
  ShiftRight,
  Negative,
  Abs,
  Floor,
  Sqrt,
};

/// The operands have been converted to the dtype.
Value apply(Op op, DType dtype, Value a, Value b);

/// Moves elements by their bytes, so that no kernel takes part. A bool may be any byte.
strida::Tensor upload(const Array& array, strida::Device device);
/// The tensor must be row-major.
Array download(const strida::Tensor& tensor);

/// Where the two first differ; empty if they do not. NaN equals NaN.
std::string difference(const Array& actual, const Array& expected);

}  // namespace reference
