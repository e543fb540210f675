// Copies, moves between devices, and reading on the host.
#include <strida/creation.hpp>

#include "api/assign.hpp"
#include "core/text.hpp"
#include "graph/walk.hpp"
#include "ops/convert.hpp"
#include "runtime/memory/transfer.hpp"

namespace strida {

using namespace detail;

namespace {

bool is_dense(const Layout& layout) { return layout.is_contiguous(order_of(layout)); }

/// Whether copying bytes from one to the other is the whole assignment.
bool match_byte_for_byte(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.shape() == b.shape() && is_dense(a.layout()) &&
         b.layout().is_contiguous(order_of(a.layout()));
}

/// Copies between tensors that match byte for byte, on different devices.
void copy_bytes(const Tensor& to, const Tensor& from) {
  const Device host;
  transfer(to.view(), (to.device() != host && from.device() != host ? from.to(host) : from).view());
}

void copy_as(const char* operation, const Tensor& target, const Tensor& source) {
  if (target.device() == source.device()) {
    assign_as(operation, target, source);
    return;
  }
  check_assignment(operation, target.view(), Expr(source).node());
  if (target.size() == 0) return;
  const Tensor dense = is_dense(source.layout()) ? source : source.copy();
  if (match_byte_for_byte(dense, target)) {
    copy_bytes(target, dense);
    return;
  }
  const Tensor moved =
      empty(dense.shape(),
            {.dtype = dense.dtype(), .device = target.device(), .order = order_of(dense.layout())});
  copy_bytes(moved, dense);
  assign_as(operation, target, moved);
}

/// Whether a value is made of plain numbers alone, and so is known even in a trace.
bool is_known(const Node& value) {
  const Node* const roots[] = {&value};
  return std::ranges::none_of(
      post_order(roots), [](const Node* node) { return node->view || is_bound(node->number); });
}

void read_as(const char* operation, const Expr& source, DType dtype, void* out) {
  if (active_trace != nullptr) {
    if (!is_known(source.node())) refuse_host_access(operation);
    const UseTrace now(nullptr);
    return read_as(operation, source, dtype, out);
  }
  const Tensor target = detail::wrap(out, dtype, source.shape(), Device(), true, {});
  const Node& node = source.node();
  check_assignment(operation, target.view(), node);
  if (node.type == Node::Type::Leaf) {
    check_unchanged(node);
    copy_as(operation, target, Tensor(node.view));
    // A transfer brings the bytes as they are, and a C++ bool must be 0 or 1.
    if (dtype == DType::Bool && source.device() != target.device()) target.assign(target);
  } else if (source.device() == target.device() && !is_half(node.dtype)) {
    assign_as(operation, target, pinned(source));
  } else {
    copy_as(operation, target, source);
  }
}

}  // namespace

const Tensor& Tensor::copy_from(const Tensor& source) const {
  copy_as("copy_from", *this, source);
  return *this;
}

Tensor Tensor::copy() const {
  return eval(*this, {.order = order_of(layout()), .memory = memory()});
}

Tensor Tensor::to(Device device) const { return to(Options{.device = device}); }
Tensor Tensor::to(DType dtype) const { return to(Options{.dtype = dtype}); }

Tensor Tensor::to(const Options& options) const {
  const Device where = options.device.value_or(device());
  const Options wanted = {
      .dtype = options.dtype.value_or(dtype()),
      .device = where,
      .order = options.order.value_or(order_of(layout())),
      .memory = options.memory.value_or(where == device() ? memory() : Memory::Device)};
  if (wanted.dtype == dtype() && where == device() && wanted.memory == memory() &&
      (!options.order || layout().is_contiguous(*options.order))) {
    return *this;
  }
  if (where == device()) return eval(*this, wanted);
  // Whichever of the two dtypes is smaller makes the trip.
  const DType carried =
      strida::element_size(*wanted.dtype) < element_size() ? *wanted.dtype : dtype();
  Options arrival = wanted;
  arrival.dtype = carried;
  return empty(shape(), arrival).copy_from(to({.dtype = carried})).to(wanted);
}

Tensor functions::eval(const Expr& expr, const Options& options) {
  Options wanted = options;
  wanted.dtype = options.dtype.value_or(expr.dtype());
  wanted.device = options.device.value_or(expr.device());
  const bool converts =
      options.dtype && !(is_record(expr.dtype()) && options.dtype == expr.dtype());
  const Expr value = converts ? cast("eval", expr, *options.dtype) : expr;
  Tensor result = empty(expr.shape(), wanted);
  if (expr.node().backend == nullptr || expr.device() == wanted.device) {
    assign_as("eval", result, value);
  } else {
    copy_as("eval", result, eval(value, {.order = options.order}));
  }
  return result;
}

Tensor functions::asarray(const Expr& x, const Options& options) {
  const Node& node = x.node();
  if (node.type != Node::Type::Leaf) return eval(x, options);
  check_unchanged(node);
  return Tensor(node.view).to(options);
}

void detail::read_all(const Expr& source, DType dtype, void* out) {
  read_as("to_vector", source, dtype, out);
}

void detail::read_only_element(const char* operation, const Expr& source, DType dtype, void* out) {
  if (source.size() != 1) {
    fail<ShapeError>(operation, "shape ", source.shape(), " has ", source.size(),
                     " elements, not exactly one");
  }
  read_as(operation, source, dtype, out);
}

void detail::read_element(const Expr& source, const IntList& indices, DType dtype, void* out) {
  const Shape& shape = source.shape();
  if (indices.size() != shape.size()) {
    fail<IndexError>("at", "indices ", indices, " do not match shape ", shape);
  }
  AffineMap element(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    element.starts[axis] = normalize_index("at", indices[axis], axis, shape[axis]);
  }
  read_as("at", shape.empty() ? source : Expr(make_affine(source.node(), element)), dtype, out);
}

bool detail::read_truth(const Expr& source) {
  bool truth = false;
  read_only_element("bool", cast("bool", source, DType::Bool), DType::Bool, &truth);
  return truth;
}

}  // namespace strida
