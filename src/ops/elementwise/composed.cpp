#include "ops/elementwise/composed.hpp"
#include "ops/derivatives/tangents.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "core/text.hpp"
#include "graph/op_def.hpp"

namespace strida::detail {
namespace {

/// NumPy's floating `divmod`, in which the two results always agree with each other.
Expr floor_division(const Expr& x, const Expr& y, bool give_remainder) {
  const DType dtype = x.dtype();
  const Expr zero = literal(dtype, 0);
  const Expr left = primitive(ScalarOp::Fmod, dtype, x, y);
  const Expr side = copysign(literal(dtype, 1), y);
  const Expr overshot = left * side < zero;
  if (give_remainder) return where(overshot, left + y, abs(left) * side);
  const Expr nearly = (x - left) / y - astype(overshot, dtype);
  const Expr below = floor(nearly);
  const Expr whole = below + astype(nearly - below > literal(dtype, 0.5), dtype);
  return where(y == zero, x / y, where(nearly == zero, copysign(zero, x / y), whole));
}

Expr as_signed_bits(const Expr& x) {
  return primitive(ScalarOp::Bitcast, integer_type(size_of(x.dtype()), true), x);
}

Expr next_after(Expr x, Expr y) {
  const DType dtype = x.dtype();
  x = rounded(x);  // Even an integer that has become a 16-bit float.
  y = rounded(y);
  const Expr bits = as_signed_bits(x);
  const Expr one = literal(bits.dtype(), 1);
  const Expr zero = literal(dtype, 0);
  const Expr stepped = where((x < y) == (x > zero), bits + one, bits - one);
  const Expr next = where(x == zero, copysign(primitive(ScalarOp::Bitcast, dtype, one), y),
                          primitive(ScalarOp::Bitcast, dtype, stepped));
  return where(isnan(x) | isnan(y), x + y, where(x == y, y, next));
}

Expr compose_floating(ScalarOp op, const Expr& x, const Expr& y) {
  const auto number = [&](double value) { return literal(x.dtype(), value); };
  switch (op) {
    case ScalarOp::FloorDivide: return floor_division(x, y, false);
    case ScalarOp::Remainder: return floor_division(x, y, true);
    case ScalarOp::Reciprocal: return number(1) / x;
    case ScalarOp::Rsqrt: return number(1) / sqrt(x);
    case ScalarOp::Logaddexp:
      return maximum(x, y) + where(x == y, number(std::numbers::ln2), log1p(exp(-abs(x - y))));
    case ScalarOp::Sigmoid: {
      const Expr small = exp(-abs(x));  // Never overflows, and keeps the tail below zero.
      return where(x < number(0), small, number(1)) / (number(1) + small);
    }

    case ScalarOp::IsFinite: return abs(x) < number(INFINITY);
    case ScalarOp::IsInf: return abs(x) == number(INFINITY);
    case ScalarOp::Signbit: {
      const Expr bits = as_signed_bits(x);
      return bits < literal(bits.dtype(), 0);
    }
    default: internal_error("an op has neither source nor a formula");
  }
}

/// In float32, so that the formula's own comparisons round nothing.
Expr compose_half(ScalarOp op, const Expr& x, const Expr& y) {
  const char* name = info(op).name;
  const Expr result =
      compose_floating(op, promote(name, x, DType::Float32), promote(name, y, DType::Float32));
  return result.dtype() == DType::Bool ? result : promote(name, result, x.dtype());
}

Expr compose_integer(ScalarOp op, const Expr& x) {
  switch (op) {
    case ScalarOp::IsFinite: return uniform(x, x.shape(), literal(DType::Bool, 1));
    case ScalarOp::IsInf: return uniform(x, x.shape(), literal(DType::Bool, 0));
    case ScalarOp::Signbit: return x < literal(x.dtype(), 0);
    default: internal_error("an op has neither source nor a formula");
  }
}

Expr compose_real(ScalarOp op, const Expr& x, const Expr& y) {
  const DType dtype = x.dtype();
  switch (op) {
    case ScalarOp::Square: return x * x;
    case ScalarOp::Sign: {
      const Expr zero = literal(dtype, 0);
      return where(x > zero, literal(dtype, 1), where(x < zero, -literal(dtype, 1), abs(x)));
    }
    case ScalarOp::Greater: return primitive(ScalarOp::Less, DType::Bool, y, x);
    case ScalarOp::GreaterEqual: return primitive(ScalarOp::LessEqual, DType::Bool, y, x);
    case ScalarOp::Nextafter: return next_after(x, y);
    case ScalarOp::IsNan: return not_equal(x, x);
    case ScalarOp::LogicalAnd: return x & y;
    case ScalarOp::Add:
    case ScalarOp::LogicalOr: return x | y;
    case ScalarOp::LogicalXor: return x ^ y;
    case ScalarOp::Invert:
    case ScalarOp::LogicalNot: return x ^ literal(dtype, 1);
    default:
      if (is_half(dtype)) return compose_half(op, x, y);
      return is_floating(dtype) ? compose_floating(op, x, y) : compose_integer(op, x);
  }
}

/// The op is the only attribute.
ScalarOp op_of(const Attributes& attributes) { return static_cast<ScalarOp>(attributes[0]); }

ValueTypes infer_composed(Inputs inputs, const Attributes& attributes) {
  const ScalarOp op = op_of(attributes);
  const Expr& x = inputs.front();
  const Expr& y = inputs.back();
  const bool gives_truth = info(op).rule == Rule::Compare || info(op).rule == Rule::Classify;
  return {{gives_truth           ? DType::Bool
           : op == ScalarOp::Abs ? real_type(x.dtype())
                                 : x.dtype(),
           x.shape() == y.shape() ? x.shape() : broadcast(info(op).name, x.shape(), y.shape())}};
}

Values decompose_composed(const Node& node, Inputs inputs) {
  const auto compose = is_complex(inputs[0].dtype()) ? compose_complex : compose_real;
  return {compose(op_of(node.parameters), inputs.front(), inputs.back())};
}

Tangents composed_jvp(const Node& node, const Point& at) {
  return {elementwise_jvp(op_of(node.parameters), node.dtype, at)};
}

Tangents composed_transpose(const Node& node, Inputs inputs, InputSet linear,
                            const Expr& cotangent) {
  return elementwise_transpose(op_of(node.parameters), inputs, linear, cotangent);
}

constexpr OpDef composed_def = {.name = "elementwise",
                                .infer = infer_composed,
                                .decompose = decompose_composed,
                                .jvp = composed_jvp,
                                .transpose = composed_transpose,
                                .broadcasts = true};

/// No formula rounds more than five times, and none overflows or underflows before its result does.
Expr power_by_halves(const Expr& x, int64_t halves) {
  const Expr one = literal(x.dtype(), 1);
  if (halves % 2 == 0) {
    const Expr base = halves > 0 ? x : one / x;
    switch (halves / 2) {
      case -3: return base * base / x;
      case 3: return x * x * x;
      case 4: return square(x * x);
      case 5: return square(x * x) * x;
      default: return halves == -4 ? base * base : base;
    }
  }
  // Unlike a square root, a power takes -0 as 0 and minus infinity as infinity.
  const Expr infinity = literal(x.dtype(), INFINITY);
  const Expr root = abs(sqrt(where(x == -infinity, infinity, x)));
  switch (halves) {
    case -3: return one / root / abs(x);
    case -1: return one / root;
    case 3: return abs(x) * root;
    case 5: return x * x * root;
    default: return root;
  }
}

Values decompose_power(const Node& node, Inputs inputs) {
  const Expr x = promote("pow", inputs[0], compute_type(node.dtype));
  return {promote("pow", power_by_halves(x, node.parameters[0]), node.dtype)};
}

Tangents power_jvp(const Node& node, const Point& at) {
  const double exponent = static_cast<double>(node.parameters[0]) / 2;
  if (exponent == 1) return {at.tangents[0]};
  return {scaled(*at.tangents[0], pow(at.inputs[0], exponent - 1) * exponent)};
}

/// Its attribute is twice the exponent.
constexpr OpDef power_def = {.name = "pow",
                             .infer = like_first_input,
                             .decompose = decompose_power,
                             .jvp = power_jvp,
                             .broadcasts = true};

bool changes_nothing(ScalarOp op, DType dtype) {
  switch (op) {
    case ScalarOp::Positive:
    case ScalarOp::Real:
    case ScalarOp::Conj: return !is_complex(dtype);
    case ScalarOp::Ceil:
    case ScalarOp::Floor:
    case ScalarOp::Round:
    case ScalarOp::Trunc: return !is_inexact(dtype);
    default: return false;
  }
}

}  // namespace

bool is_cheap_exponent(double exponent) {
  constexpr std::array cheap = {-3.0, -2.0, -1.5, -1.0, -0.5, 0.5, 1.0, 1.5, 2.5, 3.0, 4.0, 5.0};
  return std::ranges::count(cheap, exponent) != 0;
}

Expr cheap_power(const Expr& x, double exponent) {
  return make_op(power_def, {x}, {static_cast<int>(2 * exponent)});
}

Expr make_composed(ScalarOp op, std::span<NodeRef> operands) {
  const DType dtype = operands[0]->dtype;
  if (changes_nothing(op, dtype)) return Expr(std::move(operands[0]));
  if (op == ScalarOp::Real || op == ScalarOp::Imag) {
    if (is_complex(dtype)) return Expr(make_apply(info(op).name, op, real_type(dtype), operands));
    return in_each_precision(Expr(operands[0]), [](const Expr& x) {
      return uniform(x, x.shape(), literal(x.dtype(), 0));
    });
  }
  // Here, so that the error names this op.
  common_backend(info(op).name, operands.front()->backend, operands.back()->backend);
  std::array<Expr, 2> inputs;
  for (size_t i = 0; i < operands.size(); ++i) inputs[i] = Expr(std::move(operands[i]));
  return make_op(composed_def, Inputs(inputs.data(), operands.size()), {static_cast<int>(op)});
}

}  // namespace strida::detail
