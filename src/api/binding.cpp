#include "api/binding.hpp"

#include "api/assign.hpp"
#include "ops/convert.hpp"
#include "runtime/registry.hpp"

namespace strida::detail::binding {

std::span<const ElementwiseFunction> elementwise_functions() {
  static constexpr ElementwiseFunction all[] = {
#define STRIDA_UNARY(enumerator, name, ...) {ScalarOp::enumerator, functions::name, nullptr},
#define STRIDA_BINARY(enumerator, name, ...) {ScalarOp::enumerator, nullptr, functions::name},
#define STRIDA_INNER(...)
#include "graph/key.hpp"
#include "ir/ops.def"
  };
  return all;
}

DType promoted_dtype(const char* operation, std::span<const Expr> operands) {
  std::vector<NodeRef> nodes;
  for (const Expr& operand : operands) nodes.push_back(Expr(operand).take_node());
  return common_dtype(operation, nodes);
}

Expr in_own_dtype(const Expr& value) { return pinned(value); }

std::optional<Tensor> as_view(const Expr& value) {
  const Ref<const View>& view = value.node().view;
  return view ? std::optional(Tensor(view)) : std::nullopt;
}

bool has_device(const Expr& value) { return value.node().backend != nullptr; }

bool has_operands(const Expr& value) { return !value.node().inputs.empty(); }

size_t kind_of_call(const Expr& value) {
  return hash_words(value.shape()) + static_cast<size_t>(Heading::of(value.node()).word());
}

bool Readers::include(const Expr& value) {
  std::vector<const Node*> stack = {&value.node()};
  while (!stack.empty()) {
    const Node& node = *stack.back();
    const size_t height = stack.size();
    bool reads = node.view && test_(Tensor(node.view));
    for (const Node* input : node.inputs) {
      const auto found = known_.find(input);
      if (found == known_.end()) stack.push_back(input);
      reads = reads || (found != known_.end() && found->second);
    }
    if (stack.size() > height) continue;
    known_[&node] = reads;
    stack.pop_back();
  }
  return known_[&value.node()];
}

Interval addresses_of(const Tensor& tensor) { return tensor.view().bytes; }

Interval storage_addresses_of(const Tensor& tensor) {
  const Storage& storage = *tensor.view().storage;
  const auto origin = reinterpret_cast<std::intptr_t>(storage.origin);
  return {origin + storage.bytes.low, origin + storage.bytes.high};
}

bool may_overlap(const Tensor& a, const Tensor& b) {
  return detail::may_overlap(a.view().footprint(), b.view().footprint());
}

bool may_share_memory(const Tensor& a, const Tensor& b) {
  return a.view().storage.get() == b.view().storage.get() || may_overlap(a, b);
}

void set_nvidia_packages(const std::string& folder) { nvidia_packages() = folder; }

bool is_read_only(const Tensor& tensor) { return !tensor.view().writable; }

void check_assignable(const char* operation, const Expr& value, const Shape& shape, DType dtype) {
  check_value(operation, value.node(), shape, dtype);
}

void assign_for(const char* operation, const Tensor& target, const Expr& value) {
  assign_as(operation, target, value);
}

}  // namespace strida::detail::binding
