// The element-wise functions, one for each row of the op table, and Python's operators.
#include <map>

#include "bindings.hpp"
#include "conversions.hpp"
#include "masks.hpp"

namespace strida::python {
namespace {

using Unary = Expr (*)(Expr);
using Binary = Expr (*)(Expr, Expr);

/// What a function's name and its row do not say.
std::string_view meaning_of(std::string_view name) {
  static const std::map<std::string_view, std::string_view> meanings = {
      {"add", "`x1 + x2`. Integers wrap"},
      {"subtract", "`x1 - x2`. Integers wrap"},
      {"multiply", "`x1 * x2`. Integers wrap"},
      {"divide", "`x1 / x2`, as true division"},
      {"floor_divide", "`x1 // x2`. Integer division by zero gives 0"},
      {"remainder", "`x1 % x2`, with the sign of `x2`"},
      {"pow", "`x1 ** x2`. A negative integer power truncates toward zero"},
      {"maximum", "The larger operand; NaN if either is"},
      {"minimum", "The smaller operand; NaN if either is"},
      {"sign", "`x` over its magnitude, or 0"},
      {"round", "The nearest integer value, with ties to even"},
      {"rsqrt", "`1 / sqrt(x)`"},
      {"hypot", "`sqrt(x1**2 + x2**2)`, without overflow"},
      {"expm1", "`exp(x) - 1`, accurate near 0"},
      {"log1p", "`log(1 + x)`, accurate near 0"},
      {"logaddexp", "`log(exp(x1) + exp(x2))`, without overflow"},
      {"atan2", "The angle in radians whose tangent is `x1 / x2`"},
      {"erf", "The error function"},
      {"erfc", "`1 - erf(x)`"},
      {"lgamma", "`log(abs(gamma(x)))`"},
      {"sigmoid", "`1 / (1 + exp(-x))`"},
      {"copysign", "`x1` with the sign of `x2`"},
      {"nextafter", "The next value of the dtype after `x1` toward `x2`"},
      {"bitwise_left_shift", "`x1 << x2`. A count that is negative or past the width gives 0"},
      {"bitwise_right_shift",
       "`x1 >> x2`. A count that is negative or past the width gives 0 or -1"}};
  const auto found = meanings.find(name);
  return found != meanings.end() ? found->second : "";
}

std::string describe(detail::ScalarOp op) {
  const detail::OpInfo& row = info(op);
  std::string doc = detail::text("Element-wise `", row.name, "`.");
  if (const auto meaning = meaning_of(row.name); !meaning.empty()) doc = detail::text(meaning, ".");
  if (row.rule == detail::Rule::Logical) return doc + "\n\nAnything but 0 is true.";
  const std::pair<DType, const char*> kinds[] = {{DType::Bool, "bool"},
                                                 {DType::Int64, "integer"},
                                                 {DType::Float64, "floating"},
                                                 {DType::Complex128, "complex"}};
  const char* separator = "\n\nIt is defined for these dtypes: ";
  for (const auto& [dtype, word] : kinds) {
    if (row.takes(dtype)) doc += detail::text(std::exchange(separator, ", "), word);
  }
  doc += row.rule == detail::Rule::Inexact ? ". Bools and integers become floating." : ".";
  if (row.ulps > 0) doc += detail::text(" A real result is within ", row.ulps, " ULP.");
  return doc;
}

Array apply(Binary function, const Value& x, const Value& y) {
  return elementwise(
      [function](const Value& a, const Value& b) {
        auto [first, second] = operands(a, b);
        return function(std::move(first), std::move(second));
      },
      x, y);
}

Array apply(Binary function, const Array& self, const Value& other) {
  return elementwise(
      [function](const Array& a, const Value& b) {
        return function(a.expr(), b.operand(a.dtype()));
      },
      self, other);
}

Expr choose_between(const Value& condition, const Value& x, const Value& y) {
  const Expr truths = condition;
  if (!x.is_number() || !y.is_number()) {
    const auto [first, second] = operands(x, y);
    return where(truths, first, second);
  }
  const Scalar first = Number{x.object}.scalar();
  const Scalar second = Number{y.object}.scalar();
  return where(truths, astype(first, std::max(default_dtype(first), default_dtype(second))),
               second);
}

Expr clipped(const Value& x, const std::optional<Value>& low, const std::optional<Value>& high) {
  const Expr values = x;
  const auto limit = [&](const std::optional<Value>& bound) {
    return bound ? detail::Limit(bound->operand(values.dtype())) : detail::Limit(none);
  };
  return clip(values, limit(low), limit(high));
}

void add_unary(nb::module_& module, detail::ScalarOp op, Unary function) {
  if (op == detail::ScalarOp::Real || op == detail::ScalarOp::Imag) return;  // They give views.
  module.def(
      info(op).name, [function](const Value& x) { return elementwise(function, x); }, "x"_a,
      describe(op).c_str());
}

void add_binary(nb::module_& module, detail::ScalarOp op, Binary function) {
  module.def(
      info(op).name, [function](const Value& x, const Value& y) { return apply(function, x, y); },
      "x1"_a, "x2"_a, describe(op).c_str());
}

void add_operator(nb::class_<Array>& type, const std::string& name, Binary function) {
  const bool is_equality = name == "eq" || name == "ne";
  const std::string signature = detail::text(
      "def __", name, "__(self, other: ", is_equality ? "object" : "TensorLike", ", /) -> Tensor");
  type.def(
      ("__" + name + "__").c_str(),
      [function](const Array& self, const Operand& other) { return apply(function, self, other); },
      nb::is_operator(), nb::sig(signature.c_str()));
}

/// With its reflected and its in-place form.
void add_arithmetic(nb::class_<Array>& type, const std::string& name, const char* in_place,
                    Binary function) {
  add_operator(type, name, function);
  type.def(("__r" + name + "__").c_str(),
           [function](const Array& self, const Operand& other) {
             return elementwise(
                 [function](const Array& a, const Value& b) {
                   return function(b.operand(a.dtype()), a.expr());
                 },
                 self, Value(other));
           },
           nb::is_operator());
  type.def(("__i" + name + "__").c_str(),
           [function, in_place](nb::typed<nb::object, Array> self, const Operand& other) {
             auto& target = nb::cast<Array&>(self);
             update_elementwise(
                 in_place, target, other, function,
                 [dtype = target.dtype()](const Value& b) { return b.operand(dtype); });
             return self;
           },
           nb::is_operator());
}

std::pair<Array, Array> divmod(const Expr& x, const Expr& y) {
  return {result(floor_divide(x, y)), result(functions::remainder(x, y))};
}

void bind_operators(nb::class_<Array>& type) {
  add_arithmetic(type, "add", "+=", add);
  add_arithmetic(type, "sub", "-=", subtract);
  add_arithmetic(type, "mul", "*=", multiply);
  add_arithmetic(type, "truediv", "/=", divide);
  add_arithmetic(type, "floordiv", "//=", floor_divide);
  add_arithmetic(type, "mod", "%=", functions::remainder);
  add_arithmetic(type, "pow", "**=", functions::pow);
  add_arithmetic(type, "and", "&=", bitwise_and);
  add_arithmetic(type, "or", "|=", bitwise_or);
  add_arithmetic(type, "xor", "^=", bitwise_xor);
  add_arithmetic(type, "lshift", "<<=", bitwise_left_shift);
  add_arithmetic(type, "rshift", ">>=", bitwise_right_shift);
  type.def(
      "__divmod__",
      [](const Array& self, const Operand& other) {
        return divmod(self.expr(), other.operand(self.dtype()));
      },
      nb::is_operator());
  type.def(
      "__rdivmod__",
      [](const Array& self, const Operand& other) {
        return divmod(other.operand(self.dtype()), self.expr());
      },
      nb::is_operator());
  add_operator(type, "eq", equal);
  add_operator(type, "ne", not_equal);
  add_operator(type, "lt", less);
  add_operator(type, "le", less_equal);
  add_operator(type, "gt", greater);
  add_operator(type, "ge", greater_equal);
  type.attr("__hash__") = nb::none();
  const std::pair<const char*, Unary> unary[] = {{"__neg__", negative},
                                                 {"__pos__", positive},
                                                 {"__abs__", functions::abs},
                                                 {"__invert__", bitwise_invert}};
  for (const auto& each : unary) {
    type.def(each.first, [function = each.second](const Array& self) {
      return elementwise([function](const Array& a) { return function(a.expr()); }, self);
    });
  }
}

}  // namespace

void bind_elementwise(nb::module_& module, nb::class_<Array>& tensor) {
  for (const auto& [op, unary, binary] : binding::elementwise_functions())
    unary != nullptr ? add_unary(module, op, unary) : add_binary(module, op, binary);
  bind_operators(tensor);

  module.def(
      "real", [](const Value& x) { return x.array().real(); }, "x"_a, "A view of the real parts.");
  module.def(
      "imag", [](const Value& x) { return x.array().imag(); }, "x"_a,
      "A view of the imaginary parts; zeros if there are none.");
  module.def(
      "where",
      [](const Value& condition, const Value& x, const Value& y) {
        return elementwise(choose_between, condition, x, y);
      },
      "condition"_a, "x1"_a, "x2"_a, "`x1` where the condition holds, else `x2`.");
  module.def(
      "clip",
      [](const Value& x, const std::optional<Value>& low, const std::optional<Value>& high) {
        return elementwise(clipped, x, low, high);
      },
      "x"_a, "min"_a = nb::none(), "max"_a = nb::none(),
      "`x` limited to a range, in its own dtype unless a bound is of a higher kind.");
}

}  // namespace strida::python
