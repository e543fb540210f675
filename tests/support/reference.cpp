#include "support/reference.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <functional>
#include <limits>
#include <numeric>
#include <sstream>

namespace reference {
namespace {

static_assert(std::numeric_limits<Real>::digits >= 64);
__extension__ using Wide = __int128;

/// Calls `f` with a value of the type that holds an element: for a bool, a byte.
template <class Visit>
void visit(DType dtype, const Visit& f) {
  const auto one_of = [&]<class... T>(T... value) {
    ((strida::dtype_of<T> == dtype ? f(value) : void()), ...);
  };
  if (dtype == DType::Bool) return f(std::uint8_t{});
  one_of(std::int8_t{}, std::int16_t{}, std::int32_t{}, int64_t{}, std::uint8_t{}, std::uint16_t{},
         std::uint32_t{}, std::uint64_t{}, strida::half{}, strida::bfloat16{}, float{}, double{},
         std::complex<float>{}, std::complex<double>{});
}

bool is_signed(DType dtype) { return dtype >= DType::Int8 && dtype <= DType::Int64; }
int bits_in(DType dtype) { return 8 * static_cast<int>(strida::element_size(dtype)); }
bool is_half(DType dtype) { return dtype == DType::Float16 || dtype == DType::BFloat16; }
double power_of_two(int n) { return std::bit_cast<double>(static_cast<int64_t>(n + 1023) << 52); }

Wide widened(Real whole) {
  return whole < 0x1p63L ? Wide{static_cast<int64_t>(whole)} : static_cast<std::uint64_t>(whole);
}

Real wrapped(Wide value, DType dtype) {
  const int spare = 64 - bits_in(dtype);
  const std::uint64_t bits = static_cast<std::uint64_t>(value) << spare;
  return is_signed(dtype) ? static_cast<Real>(static_cast<int64_t>(bits) >> spare)
                          : static_cast<Real>(bits >> spare);
}

/// To nearest, ties to even, in a format with this many significant bits and this exponent range.
double rounded(double x, int digits, int highest_exponent) {
  if (!std::isfinite(x) || x == 0) return x;
  const int last_place = std::max(std::ilogb(x), 1 - highest_exponent) - digits + 1;
  const double unit = power_of_two(last_place);
  const double result = std::rint(x / unit) * unit;
  return std::abs(result) >= power_of_two(highest_exponent + 1) ? x * INFINITY : result;
}

Wide integer_op(Op op, Wide a, Wide b, int bits) {
  switch (op) {
    case Op::Add: return a + b;
    case Op::Subtract: return a - b;
    case Op::Multiply: return static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b);
    case Op::Negative: return -a;
    case Op::Abs: return a < 0 ? -a : a;
    case Op::Xor: return a ^ b;
    case Op::ShiftLeft: return b < 0 || b >= bits ? 0 : static_cast<std::uint64_t>(a) << b;
    case Op::ShiftRight: return a >> (b < 0 || b >= bits ? bits : b);
    case Op::Floor: return a;
    default: break;
  }
  if (b == 0) return 0;
  const Wide left = (a % b + b) % b;
  return op == Op::Remainder ? left : (a - left) / b;
}

template <class T>
Value floating_op(Op op, Value x, Value y, bool complex) {
  const auto a = static_cast<T>(x.re);
  const auto b = static_cast<T>(y.re);
  const auto ai = static_cast<T>(x.im);
  const auto bi = static_cast<T>(y.im);
  switch (op) {
    case Op::Add: return {a + b, ai + bi};
    case Op::Subtract: return {a - b, ai - bi};
    case Op::Multiply: return complex ? Value{a * b - ai * bi, a * bi + ai * b} : Value{a * b};
    case Op::Negative: return {-a, complex ? -ai : 0};
    case Op::Divide: return {a / b};
    case Op::Sqrt: return {std::sqrt(a)};
    case Op::Abs: return {std::abs(a)};
    default: return {std::floor(a)};
  }
}

IntList row_major_strides(const Shape& shape) {
  IntList strides = shape;
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) strides[axis] = stride;
  return strides;
}

}  // namespace

bool is_integer(DType dtype) { return dtype >= DType::Int8 && dtype <= DType::UInt64; }
bool is_floating(DType dtype) { return dtype >= DType::Float16 && dtype <= DType::Float64; }
bool is_complex(DType dtype) { return dtype >= DType::Complex64; }

const Value& Array::operator[](const IntList& index) const {
  int64_t position = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    position =
        position * shape[axis] + (shape[axis] == 1 ? 0 : index[index.size() - shape.size() + axis]);
  }
  return values.at(position);
}

int64_t size_of(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies{});
}

int64_t bulk_of(const Shape& shape) {
  int64_t bulk = 1;
  for (const int64_t length : shape) bulk *= std::max<int64_t>(length, 1);
  return bulk;
}

IntList inserted(const IntList& list, int64_t place, int64_t item) {
  IntList result = list;
  result.push_back(item);
  std::rotate(result.begin() + place, result.end() - 1, result.end());
  return result;
}

IntList spliced(const IntList& list, int64_t place, const IntList& items) {
  std::vector<int64_t> result(list.begin(), list.end());
  result.insert(result.erase(result.begin() + place), items.begin(), items.end());
  return result;
}

int64_t place_of(Value index, int64_t length) {
  return static_cast<int64_t>(index.re) + (index.re < 0 ? length : 0);
}

Positions positions_of(const Shape& shape, const IntList& strides, int64_t offset) {
  Positions positions(size_of(shape), offset);
  int64_t done = 1;  // The elements of the later axes, which each step of this one repeats.
  for (size_t axis = shape.size(); !positions.empty() && axis-- > 0; done *= shape[axis]) {
    for (int64_t n = done; n < done * shape[axis]; ++n)
      positions[n] = positions[n - done] + strides[axis];
  }
  return positions;
}

Positions broadcast_positions(const Shape& own, const Shape& shape) {
  const IntList own_strides = row_major_strides(own);
  IntList strides;
  strides.resize(shape.size() - own.size());
  for (size_t axis = 0; axis < own.size(); ++axis)
    strides.push_back(own[axis] == 1 ? 0 : own_strides[axis]);
  return positions_of(shape, strides);
}

Rows::Rows(const Shape& shape, const IntList& axes) {
  Shape across = shape;
  Shape along;
  along.resize(shape.size(), 1);
  for (const int64_t axis : axes) std::swap(across[axis], along[axis]);
  starts = positions_of(across, row_major_strides(shape));
  steps = positions_of(along, row_major_strides(shape));
}

Value convert(Value value, DType from, DType to, bool computing) {
  if (to == DType::Bool) return {is_true(value, from) ? Real{1} : Real{0}};
  if (is_integer(to) && !is_floating(from)) return {wrapped(widened(value.re), to)};
  if (is_integer(to)) {
    const Real end = power_of_two(bits_in(to) - (is_signed(to) ? 1 : 0));
    const Real real = std::isnan(value.re) ? 0 : settled(value, from).re;
    return {wrapped(widened(std::clamp(real, is_signed(to) ? -end : 0, end - 1)), to)};
  }
  if (to == DType::Float64 || to == DType::Complex128)
    return {static_cast<double>(value.re), static_cast<double>(value.im)};
  const Value single = {static_cast<float>(value.re), static_cast<float>(value.im)};
  if (computing || !is_half(to)) return single;
  // Integers go by way of float32.
  const auto source = static_cast<double>(is_floating(from) ? value.re : single.re);
  return {to == DType::Float16 ? rounded(source, 11, 15) : rounded(source, 8, 127)};
}

Value settled(Value value, DType dtype) {
  return is_half(dtype) ? convert(value, dtype, dtype, false) : value;
}

bool is_true(Value value, DType dtype) { return settled(value, dtype).re != 0 || value.im != 0; }

Value apply(Op op, DType dtype, Value a, Value b) {
  if (op == Op::Less) return {a.re < b.re ? Real{1} : Real{0}};
  if (op == Op::Equal) return {a.re == b.re && a.im == b.im ? Real{1} : Real{0}};
  if (op == Op::Maximum) return a.re > b.re || std::isnan(a.re) ? a : b;
  if (op == Op::Minimum) return a.re < b.re || std::isnan(a.re) ? a : b;
  if (dtype == DType::Float64 || dtype == DType::Complex128)
    return floating_op<double>(op, a, b, is_complex(dtype));
  if (dtype > DType::UInt64) return floating_op<float>(op, a, b, is_complex(dtype));
  const Wide result = integer_op(op, widened(a.re), widened(b.re), bits_in(dtype));
  return {dtype == DType::Bool ? (result != 0 ? 1 : 0) : wrapped(result, dtype)};
}

strida::Tensor upload(const Array& array, strida::Device device) {
  const strida::Tensor host = strida::empty(array.shape, {.dtype = array.dtype});
  visit(array.dtype, [&]<class T>(T) {
    T* out = static_cast<T*>(host.data<void>());
    for (const Value& value : array.values) {
      if constexpr (requires { out->imag(); }) {
        *out++ = T(std::complex<Real>(value.re, value.im));
      } else {
        *out++ = static_cast<T>(value.re);
      }
    }
  });
  return host.to(device);
}

Array download(const strida::Tensor& tensor) {
  const strida::Tensor host = tensor.to(strida::Device());
  Array array{tensor.shape(), tensor.dtype(), {}};
  array.values.reserve(host.size());
  visit(array.dtype, [&]<class T>(T) {
    for (const T& value : std::span(static_cast<T*>(host.data<void>()), host.size())) {
      if constexpr (requires { value.imag(); }) {
        array.values.push_back({value.real(), value.imag()});
      } else if (array.dtype == DType::Bool) {
        array.values.push_back({+value != 0 ? Real{1} : Real{0}});
      } else {
        array.values.push_back({static_cast<Real>(+value)});
      }
    }
  });
  return array;
}

std::string difference(const Array& actual, const Array& expected) {
  std::ostringstream out;
  out.precision(20);
  if (actual.shape != expected.shape || actual.dtype != expected.dtype) {
    out << actual.dtype << actual.shape << " is not " << expected.dtype << expected.shape;
    return out.str();
  }
  const auto equal = [](Real a, Real b) { return a == b || (std::isnan(a) && std::isnan(b)); };
  for (size_t i = 0; i < actual.values.size(); ++i) {
    const Value& a = actual.values[i];
    const Value& b = expected.values[i];
    if (equal(a.re, b.re) && equal(a.im, b.im)) continue;
    out << "element " << i << " is (" << a.re << ", " << a.im << "), not (" << b.re << ", " << b.im
        << ")";
    break;
  }
  return out.str();
}

}  // namespace reference
