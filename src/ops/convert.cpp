#include "ops/convert.hpp"

#include <bit>
#include <cmath>
#include <optional>

#include "core/text.hpp"

namespace strida::detail {
namespace {

/// Rounds once, even an integer that a double cannot hold.
float to_float(const Scalar& number) {
  if (is_inexact(number.dtype())) return static_cast<float>(number.real());
  return is_negative_integer(number) ? static_cast<float>(static_cast<int64_t>(number.bits()))
                                     : static_cast<float>(number.bits());
}

/// A real number's bits in the compute type of a dtype of its kind or a higher one.
uint64_t encode(const Scalar& number, DType dtype) {
  if (dtype == DType::Float64) return std::bit_cast<uint64_t>(number.real());
  if (is_floating(dtype)) return std::bit_cast<std::uint32_t>(to_float(number));
  return number.bits();
}

// The rules that give the bits of a `Constant`, from a number and a dtype.

Scalar real_bits(const char* operation, const Scalar& number, const Scalar& parameter) {
  const DType dtype = dtype_in(parameter);
  if (!is_floating(dtype) && compare_to_range(number, dtype) != 0) {
    fail<DTypeError>(operation, dtype, " cannot hold the number ", to_string(number));
  }
  return encode(number, dtype);
}

Scalar imaginary_bits(const char* /*operation*/, const Scalar& number, const Scalar& parameter) {
  return encode(number.imag(), dtype_in(parameter));
}

/// For a bool, a 16-bit float, or an integer from a float.
Scalar rounded_bits(const char* /*operation*/, const Scalar& number, const Scalar& parameter) {
  const DType dtype = dtype_in(parameter);
  if (dtype == DType::Bool) return encode(number.real() != 0, dtype);
  if (dtype == DType::Float16) return encode(half(number.real()), dtype);
  if (dtype == DType::BFloat16) return encode(bfloat16(number.real()), dtype);
  const double whole = std::isnan(number.real()) ? 0 : std::trunc(number.real());
  const uint64_t most = largest_value(dtype);
  if (whole < 0) {
    const auto least = static_cast<int64_t>(is_signed(dtype) ? ~most : 0);
    return static_cast<uint64_t>(whole > static_cast<double>(least) ? static_cast<int64_t>(whole)
                                                                    : least);
  }
  return whole < std::ldexp(1.0, static_cast<int>(std::bit_width(most)))
             ? static_cast<uint64_t>(whole)
             : most;
}

NodeRef constant_by(ScalarRule rule, const char* operation, const Scalar& number, DType dtype) {
  return make_constant(dtype, derive(rule, operation, number, as_parameter(dtype)));
}

NodeRef promote_number(const char* operation, const Scalar& number, DType dtype) {
  if (!is_complex(dtype)) return constant_by(real_bits, operation, number, dtype);
  return join_complex(Expr(constant_by(real_bits, operation, number, real_type(dtype))),
                      Expr(constant_by(imaginary_bits, operation, number, real_type(dtype))))
      .take_node();
}

/// Whether a value has a floating or complex dtype of its own, and not by default.
bool sets_precision(const NodeRef& value) {
  return is_inexact(value->dtype) && !value->is_number() && value->twin == nullptr;
}

/// Converts with `ScalarOp::Promote` or `ScalarOp::Cast`, to a dtype that is complex if the value
/// is.
Expr convert(ScalarOp op, Expr value, DType dtype) {
  if (value.node().twin != nullptr) value = is_double(dtype) ? twin_of(value) : pinned(value);
  if (value.dtype() == dtype && (op == ScalarOp::Promote || !is_half(dtype))) return value;
  if (!is_complex(dtype)) return primitive(op, dtype, std::move(value));
  const DType part = real_type(dtype);
  if (!is_complex(value.dtype())) return join_complex(convert(op, value, part), literal(part, 0));
  return join_complex(convert(op, real(value), part), convert(op, imag(value), part));
}

}  // namespace

NodeRef promote(const char* operation, NodeRef value, DType dtype) {
  check_numeric(operation, std::max(value->dtype, dtype));
  if (value->is_number()) return promote_number(operation, value->number, dtype);
  if (value->dtype == dtype) return value;
  return convert(ScalarOp::Promote, Expr(std::move(value)), dtype).take_node();
}

NodeRef promote_by_default(const char* operation, NodeRef value, DType dtype) {
  if (value->dtype == dtype && !value->is_number()) return value;
  if (!is_single(dtype) || sets_precision(value))
    return promote(operation, std::move(value), dtype);
  return with_twin(*promote(operation, value, dtype),
                   promote(operation, value, double_type(dtype)));
}

void promote_together(const char* operation, std::span<NodeRef> operands, DType dtype) {
  const bool by_default = std::ranges::none_of(operands, sets_precision);
  for (NodeRef& operand : operands) {
    if (operand->dtype == dtype && !operand->is_number()) continue;
    operand = by_default ? promote_by_default(operation, std::move(operand), dtype)
                         : promote(operation, std::move(operand), dtype);
  }
}

Expr cast(const char* operation, Expr value, DType dtype) {
  const DType from = value.dtype();
  check_numeric(operation, std::max(from, dtype));
  if (is_complex(from) && dtype == DType::Bool) return not_equal(std::move(value), 0);
  if (is_complex(from) && !is_complex(dtype)) {
    fail<DTypeError>(operation, "converting ", from, " to ", dtype,
                     " would drop the imaginary part: say real(x) or abs(x)");
  }
  if (is_half(from) && !is_inexact(dtype)) value = rounded(std::move(value));
  if (!value.node().is_number()) return convert(ScalarOp::Cast, std::move(value), dtype);

  // A number goes straight to its dtype, never through the default one, which might round it.
  if (dtype == DType::Bool || is_half(dtype) || (is_integer(dtype) && is_floating(from)))
    return Expr(constant_by(rounded_bits, operation, value.node().number, dtype));
  return promote(operation, std::move(value), dtype);
}

DType common_dtype(const char* operation, std::span<const NodeRef> operands, bool inexact) {
  std::optional<DType> tensors;
  DType numbers = DType::Bool;
  for (const NodeRef& operand : operands) {
    check_numeric(operation, operand->dtype);
    if (operand->is_number()) {
      numbers = std::max(numbers, operand->dtype);
    } else {
      tensors = !tensors || tensors == operand->dtype ? operand->dtype
                                                      : result_type(*tensors, operand->dtype);
    }
  }
  if (!tensors) return inexact && !is_inexact(numbers) ? DType::Float32 : numbers;
  if (is_complex(numbers)) return complex_type(inexact_type(*tensors));
  if (inexact || is_floating(numbers)) return inexact_type(*tensors);
  return *tensors == DType::Bool ? numbers : *tensors;
}

Expr literal(DType dtype, double value) {
  const uint64_t bits = is_floating(dtype) ? encode(value, dtype)
                                           : static_cast<uint64_t>(static_cast<int64_t>(value));
  return Expr(make_constant(Node::Type::Literal, dtype, bits));
}

Expr uniform(const Expr& like, const Shape& shape, const Expr& value) {
  return Expr(
      make_affine(value.node(), broadcast_map("broadcast", {}, shape), like.node().backend));
}

}  // namespace strida::detail
