#include "api/assign.hpp"

#include <strida/creation.hpp>

#include "api/records.hpp"
#include "core/text.hpp"
#include "exec/evaluate.hpp"
#include "ops/convert.hpp"

namespace strida {
namespace detail {
namespace {

/// As in NumPy, the value may also have extra leading axes of length 1.
bool broadcasts_to(const Shape& value, const Shape& target) {
  for (size_t i = 1; i <= value.size(); ++i) {
    const int64_t length = value[value.size() - i];
    if (length != 1 && (i > target.size() || length != target[target.size() - i])) return false;
  }
  return true;
}

/// The only integers that a bool takes are 0 and 1.
Scalar require_truth_value(const char* operation, const Scalar& number, const Scalar& /*unused*/) {
  if (number.bits() <= 1) return number;
  fail<DTypeError>(operation, "converting ", Expr(number).dtype(),
                   " to bool would lose information: say so with astype");
}

/// Whether the value is of the target's own device, dtype and shape, as most are.
bool fits_as_it_is(const View& target, const Node& value) {
  if (value.backend != &target.backend() || value.dtype != target.dtype || is_record(value.dtype) ||
      value.shape.size() != target.shape().size())
    return false;
  const int64_t* wanted = target.shape().data();
  return std::ranges::all_of(value.shape, [&](int64_t length) { return length == *wanted++; });
}

[[gnu::always_inline]] inline Prepared prepare(const char* operation, const View& target,
                                               const Expr& value) {
  const Node& node = value.node();
  Prepared prepared{{&target, &node}};
  check_writable(operation, target);
  if (fits_as_it_is(target, node)) return prepared;
  check_value(operation, node, target.shape(), target.dtype);
  check_device(operation, target, node);
  if (node.is_number() ||
      (node.dtype != target.dtype && (is_complex(target.dtype) || node.twin != nullptr))) {
    prepared.replace_value(cast(operation, value, target.dtype).take_node());
  }
  if (node.shape.size() > target.shape().size()) {
    const Shape shape = std::span(node.shape.data(), node.shape.size()).last(target.shape().size());
    prepared.replace_value(make_reshape(*prepared.output.value, shape));
  }
  if (is_record(target.dtype)) {  // The value is a leaf: no other node can have records.
    check_unchanged(node);
    const View& source = *prepared.output.value->view;
    const DType word = word_for(target, source);
    prepared.target = as_words(target, word);
    prepared.output.target = prepared.target.get();
    prepared.replace_value(make_leaf(*as_words(source, word)));
  }
  return prepared;
}

}  // namespace

CheckedAssignments::CheckedAssignments(std::span<const Assignment> assignments) {
  for (const Assignment& assignment : assignments) {
    const View& target = assignment.target.view();
    backend = common_backend("assign", backend, &target.backend());
    prepared.push_back(prepare("assign", target, assignment.value));
    if (target.layout.size() > 0) outputs.push_back(prepared.back().output);
  }
}

void check_assignment(const char* operation, const View& target, const Node& value) {
  check_writable(operation, target);
  check_value(operation, value, target.shape(), target.dtype);
}

void check_device(const char* operation, const View& target, const Node& value) {
  if (value.backend == nullptr || value.backend == &target.backend()) return;
  fail<DeviceError>(operation, "the value is on ", value.backend->info().id, " and the target on ",
                    target.backend().info().id, ": use copy_from or to(device)");
}

void check_value(const char* operation, const Node& value, const Shape& shape, DType dtype) {
  if (!broadcasts_to(value.shape, shape)) {
    fail<ShapeError>(operation, "a value of shape ", value.shape,
                     " does not broadcast to the target's shape ", shape);
  }
  if (value.dtype == dtype) return;
  if (is_record(value.dtype) || is_record(dtype)) {
    fail<DTypeError>(operation, value.dtype, " does not convert to ", dtype);
  }
  if (kind_of(value.dtype) <= kind_of(dtype)) return;
  if (value.is_number() && is_integer(value.dtype)) {
    derive(require_truth_value, operation, value.number);
    return;
  }
  fail<DTypeError>(operation, "converting ", value.dtype, " to ", dtype,
                   " would lose information: say so with ",
                   is_complex(value.dtype) ? "real or abs" : "astype");
}

void assign_as(const char* operation, const Tensor& target, const Expr& value) {
  const View& view = target.view();
  const Prepared prepared = prepare(operation, view, value);
  if (view.layout.size() > 0) evaluate(view.backend(), {&prepared.output, 1});
}

}  // namespace detail

using namespace detail;

Tensor::Tensor(const Expr& expr) : Tensor(eval(expr)) {}

const Tensor& Tensor::assign(const Expr& value) const {
  assign_as("assign", *this, value);
  return *this;
}

const Tensor& Tensor::operator+=(const Expr& value) const { return assign(*this + value); }
const Tensor& Tensor::operator-=(const Expr& value) const { return assign(*this - value); }
const Tensor& Tensor::operator*=(const Expr& value) const { return assign(*this * value); }
const Tensor& Tensor::operator/=(const Expr& value) const { return assign(*this / value); }
const Tensor& Tensor::operator%=(const Expr& value) const { return assign(*this % value); }
const Tensor& Tensor::operator&=(const Expr& value) const { return assign(*this & value); }
const Tensor& Tensor::operator|=(const Expr& value) const { return assign(*this | value); }
const Tensor& Tensor::operator^=(const Expr& value) const { return assign(*this ^ value); }
const Tensor& Tensor::operator<<=(const Expr& value) const { return assign(*this << value); }
const Tensor& Tensor::operator>>=(const Expr& value) const { return assign(*this >> value); }

void functions::assign(std::span<const Assignment> assignments) {
  const CheckedAssignments checked(assignments);
  if (!checked.outputs.empty()) evaluate(*checked.backend, checked.outputs);
}

void functions::assign(std::initializer_list<Assignment> assignments) {
  assign(std::span(assignments));
}

}  // namespace strida
