#include "graph/verify.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "graph/op_def.hpp"
#include "graph/print.hpp"
#include "graph/walk.hpp"
#include "ir/verify.hpp"

namespace strida::detail {
namespace {

using Type = Node::Type;

bool has_its_inputs(const Node& node) {
  const size_t count = node.inputs.size();
  if (node.type <= Type::Iota)
    return count == 0 && (node.type == Type::Leaf) == static_cast<bool>(node.view);
  if (node.type == Type::Pad) return count == 1 || count == 2;
  if (node.type == Type::Apply || node.type == Type::Concat || node.def != nullptr)
    return count > 0;
  return count == (node.type == Type::Gather ? 2 : 1);
}

ValueType inferred_type(const Node& node) {
  return node.type == Type::Result ? result_types(node.input(0)).at(node.parameters[0])
                                   : result_types(node)[0];
}

bool has_its_dtype(const Node& node) {
  const auto is_alike = [&](const Node* input) { return input->dtype == node.dtype; };
  switch (node.type) {
    case Type::Leaf: return node.dtype == node.view->dtype && !is_record(node.dtype);
    case Type::Number: return false;
    case Type::Constant:
    case Type::Literal:
    case Type::Iota: return kind_of(node.dtype) < Kind::Complex;
    case Type::Apply: {
      SmallVector<DType, 3> operands;
      for (const Node* input : node.inputs) operands.push_back(input->dtype);
      return is_well_typed(node.op, {operands.data(), operands.size()}, node.dtype);
    }
    case Type::Gather: return is_alike(node.inputs[0]) && is_integer(node.input(1).dtype);
    case Type::Reduce:
      return is_positional(node.reducer) ? node.dtype == DType::Int64 : is_alike(node.inputs[0]);
    case Type::Composite:
    case Type::Call:
    case Type::Result: return inferred_type(node).dtype == node.dtype;
    default: return std::ranges::all_of(node.inputs, is_alike);
  }
}

bool stays_within_its_input(const Node& affine) {
  const AffineMap map = map_of(affine);
  IntList lowest = map.starts;
  IntList highest = map.starts;
  for (const AffineMap::Link& link : map.links)
    (link.step < 0 ? lowest : highest)[link.source_axis] +=
        link.step * (map.shape[link.result_axis] - 1);
  for (size_t axis = 0; axis < lowest.size(); ++axis) {
    if (lowest[axis] < 0 || highest[axis] >= affine.input(0).shape[axis]) return false;
  }
  return true;
}

bool has_its_shape(const Node& node) {
  if (node.type == Type::Leaf) return node.shape == node.view->shape();
  if (node.inputs.empty()) return node.shape.size() == (node.type == Type::Iota ? 1 : 0);
  Shape shape = node.input(0).shape;
  switch (node.type) {
    case Type::Apply:
      for (const Node* input : node.inputs) shape = broadcast("verify", shape, input->shape);
      break;
    case Type::Affine: return product(node.shape) == 0 || stays_within_its_input(node);
    case Type::Reshape: return product(shape) == product(node.shape);
    case Type::Pad:
      return shape.size() == node.shape.size() && node.parameters.size() == 1 + shape.size();
    case Type::Inflate:
      return shape.size() == node.shape.size() && node.parameters.size() == shape.size();
    case Type::Concat:
      for (size_t i = 1; i < node.inputs.size(); ++i)
        shape[node.parameters[0]] += node.input(i).shape[node.parameters[0]];
      break;
    case Type::Gather:
      shape[node.parameters[0]] = 1;
      shape = broadcast("verify", shape, node.input(1).shape);
      break;
    case Type::Reduce:
      for (size_t axis = 0; axis < shape.size(); ++axis)
        shape[axis] = contains(node.parameters[0], axis) ? 1 : shape[axis];
      break;
    case Type::Composite:
    case Type::Call:
    case Type::Result: return inferred_type(node).shape == node.shape;
    default: break;
  }
  return shape == node.shape;
}

/// Null if there is none.
const char* fault_of(const Node& node) {
  if (!has_its_inputs(node)) return "has the wrong number of inputs";
  if (!has_its_dtype(node)) return "has the wrong operands or dtype";
  if (!has_its_shape(node)) return "has the wrong shape";
  const auto is_elsewhere = [&](const Node* input) {
    // The counter of a traced loop may hide its device.
    if (node.backend == nullptr && input->view && input->view->storage->trace != 0) return false;
    return input->backend != nullptr && input->backend != node.backend;
  };
  if (std::ranges::any_of(node.inputs, is_elsewhere)) return "is not on its input's device";
  if (node.twin != nullptr &&
      (!is_single(node.dtype) || node.twin->dtype != double_type(node.dtype) ||
       node.twin->shape != node.shape)) {
    return "is unlike its twin";
  }
  return nullptr;
}

}  // namespace

void verify(std::span<const Node* const> roots) {
  const std::vector<const Node*> nodes = post_order(roots);
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (const char* fault = fault_of(*nodes[i]))
      internal_error(text("n", i, " ", fault, ", in the graph\n", print(roots)).c_str());
  }
}

}  // namespace strida::detail
