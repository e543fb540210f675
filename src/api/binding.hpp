// All that a language binding may use beside the public headers. It shows no node and no view.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include <strida/strida.hpp>

#include "api/compile/function.hpp"
#include "api/indexing.hpp"
#include "core/dtypes.hpp"
#include "core/layouts.hpp"
#include "core/scalars.hpp"
#include "core/shapes.hpp"
#include "core/text.hpp"
#include "ir/ops.hpp"
#include "ops/index/selected.hpp"
#include "runtime/interrupt.hpp"
#include "runtime/tracing.hpp"

namespace strida::detail::binding {

/// A public function that a row of the op table defines. One of the two pointers is null.
struct ElementwiseFunction {
  ScalarOp op;
  Expr (*unary)(Expr);
  Expr (*binary)(Expr, Expr);
};
std::span<const ElementwiseFunction> elementwise_functions();

/// The dtype of an operation on these, where a number takes the type of the tensors beside it.
DType promoted_dtype(const char* operation, std::span<const Expr> operands);
/// The value as a tensor of its dtype would give it, even if it has that dtype only by default.
Expr in_own_dtype(const Expr& value);

void set_nvidia_packages(const std::string& folder);

/// The view that a value is, if it only reads one.
std::optional<Tensor> as_view(const Expr& value);
/// False for a value that takes the device of whatever it meets.
bool has_device(const Expr& value);
/// Whether a value is made from others, and is not just a tensor or a number.
bool has_operands(const Expr& value);

/// A hash of a value's last operation, dtype and shape.
size_t kind_of_call(const Expr& value);

/// Finds the values that read a tensor which a test picks. It walks what they share only once.
class Readers {
 public:
  explicit Readers(std::function<bool(const Tensor&)> test) : test_(std::move(test)) {}
  bool include(const Expr& value);
  size_t nodes_seen() const { return known_.size(); }

 private:
  std::function<bool(const Tensor&)> test_;
  std::unordered_map<const Node*, bool> known_;
};

/// The addresses of a tensor's first and last byte, and of its whole storage's.
Interval addresses_of(const Tensor& tensor);
Interval storage_addresses_of(const Tensor& tensor);
/// Whether two tensors have one storage, or may have elements in common.
bool may_share_memory(const Tensor& a, const Tensor& b);

bool may_overlap(const Tensor& a, const Tensor& b);
/// A broadcast is not writable, but it need not be read-only.
bool is_read_only(const Tensor& tensor);

/// Throws unless the value broadcasts to a shape and converts to a dtype as an assignment needs.
void check_assignable(const char* operation, const Expr& value, const Shape& shape, DType dtype);
/// `Tensor::assign`, with errors in the name of another operation.
void assign_for(const char* operation, const Tensor& target, const Expr& value);

}  // namespace strida::detail::binding
