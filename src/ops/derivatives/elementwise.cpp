// The derivative of each element-wise op.
#include <numbers>

#include <strida/special.hpp>

#include "core/text.hpp"
#include "ops/derivatives/tangents.hpp"

namespace strida::detail {
namespace {

using std::numbers::inv_sqrtpi;

ValueTypes infer_scaled(Inputs inputs, const Attributes& /*attributes*/) {
  return {{inputs[0].dtype(), broadcast("multiply", inputs[0].shape(), inputs[1].shape())}};
}

Values decompose_scaled(const Node& node, Inputs inputs) {
  const DType dtype = compute_type(node.dtype);
  const Expr x = promote("multiply", inputs[0], dtype);
  const Expr y = promote("multiply", inputs[1], dtype);
  const Expr zero = is_complex(dtype) ? cast("multiply", 0, dtype) : literal(dtype, 0);
  return {promote("multiply", where((x == zero) | (y == zero), zero, x * y), node.dtype)};
}

Tangents scaled_jvp(const Node& /*node*/, const Point& at) {
  return {elementwise_jvp(ScalarOp::Multiply, at.results[0].dtype(), at)};
}

Tangents scaled_transpose(const Node& /*node*/, Inputs inputs, InputSet /*linear*/,
                          const Expr& cotangent) {
  return {summed_to(scaled(cotangent, conj(inputs[1])), inputs[0].shape()), std::nullopt};
}

constexpr OpDef scaled_def = {.name = "scaled",
                              .infer = infer_scaled,
                              .decompose = decompose_scaled,
                              .jvp = scaled_jvp,
                              .transpose = scaled_transpose,
                              .broadcasts = true};

/// A number of the program's own text, which is taken to be finite.
bool is_plain_number(const Expr& x) {
  return x.rank() == 0 && x.node().inputs.empty() && !x.node().view;
}

/// The derivative of `r = op(x)`, for an op that is smooth, or holomorphic.
std::optional<Expr> slope_of(ScalarOp op, const Expr& x, const Expr& r) {
  switch (op) {
    case ScalarOp::Square: return x + x;
    case ScalarOp::Reciprocal: return -square(r);
    case ScalarOp::Sqrt: return 0.5 / r;
    case ScalarOp::Rsqrt: return r * r * r * -0.5;
    case ScalarOp::Exp: return r;
    case ScalarOp::Expm1: return exp(x);
    case ScalarOp::Log: return reciprocal(x);
    case ScalarOp::Log1p: return reciprocal(x + 1);
    case ScalarOp::Log2: return std::numbers::log2e / x;
    case ScalarOp::Log10: return std::numbers::log10e / x;
    case ScalarOp::Sin: return cos(x);
    case ScalarOp::Cos: return -sin(x);
    case ScalarOp::Tan: return square(r) + 1;
    case ScalarOp::Asin: return rsqrt((1 - x) * (1 + x));
    case ScalarOp::Acos: return -rsqrt((1 - x) * (1 + x));
    case ScalarOp::Atan: return reciprocal(square(x) + 1);
    case ScalarOp::Sinh: return cosh(x);
    case ScalarOp::Cosh: return sinh(x);
    case ScalarOp::Tanh: return (1 - r) * (1 + r);
    case ScalarOp::Asinh: return is_complex(x.dtype()) ? rsqrt(square(x) + 1) : 1 / hypot(x, 1);
    case ScalarOp::Acosh: return rsqrt(x - 1) * rsqrt(x + 1);
    case ScalarOp::Atanh: return reciprocal((1 - x) * (1 + x));
    case ScalarOp::Erf: return exp(-square(x)) * (2 * inv_sqrtpi);
    case ScalarOp::Erfc: return exp(-square(x)) * (-2 * inv_sqrtpi);
    case ScalarOp::Lgamma: return special::digamma(x);
    case ScalarOp::Sigmoid: return r * sigmoid(-x);
    default: return std::nullopt;
  }
}

/// The same for `r = op(x, y)`, by `x` or else by `y`.
std::optional<Expr> slope_of(ScalarOp op, const Expr& x, const Expr& y, const Expr& r, bool by_x) {
  const Expr& own = by_x ? x : y;
  const Expr& other = by_x ? y : x;
  const auto one = [&] { return cast("grad", 1, r.dtype()); };
  switch (op) {
    case ScalarOp::Multiply: return other;
    case ScalarOp::Divide: return by_x ? reciprocal(y) : -r / y;
    case ScalarOp::Remainder: return by_x ? one() : -floor_divide(x, y);
    case ScalarOp::Fmod: return by_x ? one() : -round((x - r) / y);
    case ScalarOp::Pow: return by_x ? scaled(y, pow(x, y - 1)) : where(x == 0, 0, r * log(x));
    case ScalarOp::Hypot: return where(r == 0, 0, own / r);
    case ScalarOp::Logaddexp: return sigmoid(where(isinf(r) & (x == y), 0, own - other));
    case ScalarOp::Atan2: {
      const Expr length = hypot(x, y);
      return where(length == 0, 0, (by_x ? y : -x) / length / length);
    }
    case ScalarOp::Copysign: return where(signbit(x) == signbit(y), one(), -one());
    default: return std::nullopt;
  }
}

Tangent unary_jvp(ScalarOp op, DType dtype, const Expr& x, const Expr& r, const Expr& t) {
  switch (op) {
    case ScalarOp::Ceil:
    case ScalarOp::Floor:
    case ScalarOp::Round:
    case ScalarOp::Trunc: return std::nullopt;
    case ScalarOp::Positive: return t;
    case ScalarOp::Negative: return -t;
    case ScalarOp::Real: return real(t);
    case ScalarOp::Imag: return imag(t);
    case ScalarOp::Conj: return conj(t);
    case ScalarOp::Cast: return cast("astype", t, dtype);
    case ScalarOp::Promote: return promote("astype", t, dtype);
    case ScalarOp::Abs: return real(scaled(t, conj(sign(x))));
    case ScalarOp::Sign: {
      if (!is_complex(dtype)) return std::nullopt;
      const Expr turn = imag(scaled(t, where(x == 0, 0, reciprocal(x))));
      return scaled(join_complex(zeros_beside(turn, {}), turn), r);
    }
    default:
      if (const std::optional<Expr> slope = slope_of(op, x, r)) return scaled(t, *slope);
      refuse_derivative(info(op).name);
  }
}

}  // namespace

Expr scaled(const Expr& tangent, const Expr& slope) {
  const Expr factor = promote("multiply", slope, tangent.dtype());
  return is_plain_number(factor) ? tangent * factor : make_op(scaled_def, {tangent, factor});
}

Tangent elementwise_jvp(ScalarOp op, DType dtype, const Point& at) {
  const auto [inputs, results, tangents] = at;
  if (inputs.size() == 1) return unary_jvp(op, dtype, inputs[0], results[0], *tangents[0]);
  const auto or_zero = [&](size_t i) {
    return at.tangents[i].value_or(cast("grad", 0, at.inputs[i].dtype()));
  };
  if (op == ScalarOp::Where) return where(inputs[0], or_zero(1), or_zero(2));
  if (op == ScalarOp::Complex) return join_complex(or_zero(0), or_zero(1));
  if (op == ScalarOp::FloorDivide) return std::nullopt;

  Tangent total;
  for (const size_t i : {0, 1}) {
    if (!tangents[i] || (i == 1 && (op == ScalarOp::Copysign || op == ScalarOp::Nextafter)))
      continue;
    const Expr& t = *tangents[i];
    const Expr& own = inputs[i];
    const Expr& other = inputs[1 - i];
    if (op == ScalarOp::Add || op == ScalarOp::Subtract || op == ScalarOp::Nextafter) {
      add_to(total, op == ScalarOp::Subtract && i == 1 ? -t : t);
    } else if (op == ScalarOp::Maximum || op == ScalarOp::Minimum) {
      const Expr loses = op == ScalarOp::Maximum ? own < other : own > other;
      add_to(total, where(loses, 0, where(own == other, t * 0.5, t)));
    } else if (op == ScalarOp::Divide && i == 0 && is_plain_number(other)) {
      add_to(total, t / other);
    } else if (const auto slope = slope_of(op, inputs[0], inputs[1], results[0], i == 0)) {
      add_to(total, scaled(t, *slope));
    } else {
      refuse_derivative(info(op).name);
    }
  }
  return total;
}

Tangents elementwise_transpose(ScalarOp op, Inputs inputs, InputSet linear, const Expr& cotangent) {
  const Expr& g = cotangent;
  const auto of_input = [&](size_t i) -> Expr {
    const DType dtype = inputs[i].dtype();
    switch (op) {
      case ScalarOp::Add:
      case ScalarOp::Positive: return g;
      case ScalarOp::Subtract: return i == 0 ? g : -g;
      case ScalarOp::Negative: return -g;
      case ScalarOp::Multiply: return g * conj(inputs[1 - i]);
      case ScalarOp::Divide: return g / conj(inputs[1]);
      case ScalarOp::Where: return i == 1 ? where(inputs[0], g, 0) : where(inputs[0], 0, g);
      case ScalarOp::Conj: return conj(g);
      case ScalarOp::Complex: return i == 0 ? real(g) : imag(g);
      case ScalarOp::Real: return join_complex(g, literal(g.dtype(), 0));
      case ScalarOp::Imag: return join_complex(literal(g.dtype(), 0), g);
      case ScalarOp::Cast:
      case ScalarOp::Promote: return promote("astype", g, dtype);
      default: internal_error("a tangent is not linear");
    }
  };
  Tangents cotangents(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (contains(linear, i)) cotangents[i] = summed_to(of_input(i), inputs[i].shape());
  }
  return cotangents;
}

}  // namespace strida::detail
