#include "support/reference.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>
#include <sstream>

namespace reference {
namespace {

static_assert(std::numeric_limits<Real>::digits >= 64);
__extension__ using Wide = __int128;

template <class Visit>
void visit(DType dtype, const Visit& f) {
  const auto one_of = [&]<class... T>(T... value) {
    ((strida::dtype_of<T> == dtype ? f(value) : void()), ...);
  };
  one_of(bool{}, std::int8_t{}, std::int16_t{}, std::int32_t{}, int64_t{}, std::uint8_t{},
         std::uint16_t{}, std::uint32_t{}, std::uint64_t{}, strida::half{}, strida::bfloat16{},
         float{}, double{}, std::complex<float>{}, std::complex<double>{});
}

bool is_signed(DType dtype) { return dtype >= DType::Int8 && dtype <= DType::Int64; }
int bits_in(DType dtype) { return 8 * static_cast<int>(strida::element_size(dtype)); }
Wide least(DType dtype) { return is_signed(dtype) ? -(Wide{1} << (bits_in(dtype) - 1)) : 0; }
Wide most(DType dtype) { return least(dtype) + (Wide{1} << bits_in(dtype)) - 1; }

Real wrapped(Wide value, DType dtype) {
  return static_cast<Real>(least(dtype) + ((value - least(dtype)) & (most(dtype) - least(dtype))));
}

/// To nearest, ties to even, in a format with this many significant bits and this exponent range.
Real rounded(Real x, int digits, int highest_exponent) {
  if (!std::isfinite(x) || x == 0) return x;
  const int last_place = std::max(std::ilogb(x), 1 - highest_exponent) - digits + 1;
  const Real result = std::ldexp(std::nearbyint(std::ldexp(x, -last_place)), last_place);
  return std::abs(result) >= std::ldexp(Real{2}, highest_exponent)
             ? std::copysign(Real{INFINITY}, x)
             : result;
}

Wide integer_op(const std::string& name, Wide a, Wide b, int bits) {
  if (name == "add") return a + b;
  if (name == "subtract") return a - b;
  if (name == "multiply") return static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b);
  if (name == "negative") return -a;
  if (name == "abs") return a < 0 ? -a : a;
  if (name == "bitwise_and") return a & b;
  if (name == "bitwise_or") return a | b;
  if (name == "bitwise_xor") return a ^ b;
  if (name == "bitwise_left_shift")
    return b < 0 || b >= bits ? 0 : static_cast<std::uint64_t>(a) << b;
  if (name == "bitwise_right_shift") return a >> (b < 0 || b >= bits ? bits : b);
  if (name == "floor") return a;
  if (b == 0) return 0;
  const Wide left = (a % b + b) % b;
  return name == "remainder" ? left : (a - left) / b;
}

template <class T>
Value floating_op(const std::string& name, Value x, Value y, bool complex) {
  const auto a = static_cast<T>(x.re);
  const auto b = static_cast<T>(y.re);
  const auto ai = static_cast<T>(x.im);
  const auto bi = static_cast<T>(y.im);
  if (name == "add") return {a + b, ai + bi};
  if (name == "subtract") return {a - b, ai - bi};
  if (name == "multiply") return complex ? Value{a * b - ai * bi, a * bi + ai * b} : Value{a * b};
  if (name == "negative") return {-a, complex ? -ai : 0};
  if (name == "divide") return {a / b};
  if (name == "sqrt") return {std::sqrt(a)};
  return {name == "abs" ? std::abs(a) : std::floor(a)};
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

Array tabulate(const Shape& shape, DType dtype,
               const std::function<Value(const IntList&)>& element) {
  Array array{shape, dtype, {}};
  if (std::ranges::count(shape, 0) != 0) return array;
  IntList index;
  index.resize(shape.size());
  for (size_t axis = 1; axis > 0;) {
    array.values.push_back(element(index));
    for (axis = shape.size(); axis > 0 && ++index[axis - 1] == shape[axis - 1]; --axis)
      index[axis - 1] = 0;
  }
  return array;
}

Value convert(Value value, DType from, DType to, bool computing) {
  if (to == DType::Bool) return {value.re != 0 || value.im != 0 ? Real{1} : Real{0}};
  if (is_integer(to) && !is_floating(from)) return {wrapped(static_cast<Wide>(value.re), to)};
  if (is_integer(to)) {
    const Real whole = std::isnan(value.re) ? 0 : std::trunc(value.re);
    return {std::clamp(whole, static_cast<Real>(least(to)), static_cast<Real>(most(to))) + 0};
  }
  if (to == DType::Float64 || to == DType::Complex128)
    return {static_cast<double>(value.re), static_cast<double>(value.im)};
  const Value single = {static_cast<float>(value.re), static_cast<float>(value.im)};
  if (computing || (to != DType::Float16 && to != DType::BFloat16)) return single;
  const Real source = is_floating(from) ? value.re : single.re;  // Integers go by way of float32.
  return {to == DType::Float16 ? rounded(source, 11, 15) : rounded(source, 8, 127)};
}

Value apply(const std::string& name, DType dtype, Value a, Value b) {
  if (name == "less") return {a.re < b.re ? Real{1} : Real{0}};
  if (name == "equal") return {a.re == b.re && a.im == b.im ? Real{1} : Real{0}};
  if (name == "maximum") return a.re > b.re || std::isnan(a.re) ? a : b;
  if (name == "minimum") return a.re < b.re || std::isnan(a.re) ? a : b;
  if (dtype == DType::Float64 || dtype == DType::Complex128)
    return floating_op<double>(name, a, b, is_complex(dtype));
  if (dtype > DType::UInt64) return floating_op<float>(name, a, b, is_complex(dtype));
  const Wide result =
      integer_op(name, static_cast<Wide>(a.re), static_cast<Wide>(b.re), bits_in(dtype));
  return {dtype == DType::Bool ? (result != 0 ? 1 : 0) : wrapped(result, dtype)};
}

strida::Tensor upload(const Array& array, strida::Device device) {
  const strida::Tensor host = strida::empty(array.shape, {.dtype = array.dtype});
  visit(array.dtype, [&]<class T>(T) {
    T* out = host.data<T>();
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
  visit(array.dtype, [&]<class T>(T) {
    for (const T& value : std::span(host.data<T>(), host.size())) {
      if constexpr (requires { value.imag(); }) {
        array.values.push_back({value.real(), value.imag()});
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
