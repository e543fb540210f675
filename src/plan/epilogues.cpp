#include "plan/epilogues.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "graph/rewrite.hpp"
#include "graph/walk.hpp"
#include "ir/library/epilogue.hpp"
#include "ops/linalg/matmul.hpp"
#include "ops/parts.hpp"
#include "plan/fusion/value_builder.hpp"

namespace strida::detail {
namespace {

constexpr OpDef gemm_epilogue_def = {
    .name = "matmul",
    .infer =
        [](Inputs inputs, const Attributes& /*attributes*/) {
          return ValueTypes{{inputs[0].dtype(), product_shape(inputs[0], inputs[1]), true}};
        },
    .library = &gemm_epilogue_op};

bool is_real_matrix_product(const Node* node) {
  return node->type == Node::Type::Call && node->def->library == &gemm_op &&
         is_floating(node->dtype) &&
         std::ranges::count(node->inputs, node->dtype, &Node::dtype) == 2;
}

const Node* without_reshapes(const Node* value) {
  while (value->type == Node::Type::Reshape) value = value->inputs[0];
  return value;
}

/// What is known of the readers of each node.
class Readers {
 public:
  Readers(std::span<const Node* const> nodes, const Values& roots,
          std::span<const Output> outputs) {
    for (size_t i = 0; i < roots.size(); ++i) {
      const Node& root = roots[i].node();
      const View& target = *outputs[i].target;
      ++counts_[&root];
      if (target.dtype != root.dtype) {
        need_exact_.insert(&root);
      } else if (target.layout.is_contiguous(Order::RowMajor)) {
        assigned_.insert(without_reshapes(&root));
      }
    }
    for (size_t i = nodes.size(); i-- > 0;) {
      const Node& node = *nodes[i];
      const bool is_exact =
          !only_rounds(node) && (!commutes_with_rounding(node) || need_exact_.contains(&node));
      for (const Node* input : node.inputs) {
        ++counts_[input];
        if (is_exact) need_exact_.insert(input);
        if (node.type == Node::Type::Call) called_.insert(without_reshapes(input));
      }
    }
  }

  int count(const Node& value) const { return counts_.at(&value); }

  /// Whether it is in dense memory before any target is written, whatever else reads it.
  bool is_stored(const Node& value) const {
    if (value.view) return value.view->layout.is_contiguous(Order::RowMajor);
    return value.type == Node::Type::Result ||
           (value.type == Node::Type::Apply && called_.contains(&value));
  }

  /// A call that writes a value spares a kernel if that is stored anyway. It spares bytes if the
  /// value may have 16 bits, since the product would go through memory in float32.
  bool gain_from_storing(const Node& value) const {
    return is_half(value.dtype) ? !need_exact_.contains(&value)
                                : assigned_.contains(&value) || called_.contains(&value);
  }

 private:
  static bool commutes_with_rounding(const Node& node) {
    return node.type == Node::Type::Affine || node.type == Node::Type::Reshape ||
           (node.type == Node::Type::Apply &&
            (node.op == ScalarOp::Maximum || node.op == ScalarOp::Minimum));
  }

  std::unordered_map<const Node*, int> counts_;
  std::unordered_set<const Node*> need_exact_;
  std::unordered_set<const Node*> assigned_;
  std::unordered_set<const Node*> called_;
};

/// The element-wise work between a product and a value, on operands that are small or are in
/// memory anyway.
class Tail {
 public:
  /// Nothing unless there is such a product, and nothing else reads that or any step.
  static std::optional<Tail> of(const Node& value, const Readers& readers) {
    Tail tail(value);
    if (!tail.add_step(value, readers)) return std::nullopt;
    const auto is_own = [&](const Node* node) {
      return node == &value || std::ranges::count(tail.reads_, node) == readers.count(*node);
    };
    const auto found = std::ranges::find_if(tail.reads_, [&](const Node* node) {
      return node->type == Node::Type::Result && is_real_matrix_product(node->inputs[0]) &&
             node->dtype == value.dtype && tail.is_whole(*node) && is_own(node);
    });
    if (found == tail.reads_.end() || !std::ranges::all_of(tail.steps_, is_own) ||
        std::ranges::all_of(tail.steps_, only_moves))
      return std::nullopt;
    tail.product_ = *found;
    return tail.write_steps() ? std::optional(std::move(tail)) : std::nullopt;
  }

  std::span<const Node* const> steps() const { return steps_; }

  /// With its buffers as they would be if they were new.
  LibraryCall as_call() const {
    LibraryCall call = {&gemm_epilogue_op, attributes_, {}, {{product_->dtype, product_->shape}}};
    for (const Node* factor : factors()) call.operands.push_back({factor->dtype, factor->shape});
    for (const auto& [node, shape] : tensors_) call.operands.push_back({stored_type(*node), shape});
    return call;
  }

  Expr as_value(Rewriter& rewriter) const {
    Values inputs;
    for (const Node* factor : factors()) inputs.push_back(rewriter.rewrite(*factor));
    for (const auto& [node, shape] : tensors_)
      inputs.push_back(reshape(rewriter.rewrite(*node), shape));
    for (const Node* number : numbers_) inputs.push_back(rewriter.rewrite(*number));
    return reshape(make_op(gemm_epilogue_def, inputs, attributes_), value_->shape);
  }

 private:
  static constexpr size_t most_steps = 48;
  static constexpr size_t most_tensors = 6;

  explicit Tail(const Node& value) : value_(&value) {}

  static bool only_moves(const Node* step) {
    return step->type == Node::Type::Reshape || only_rounds(*step);
  }

  template <class T>
  static int place_among(std::vector<T>& known, const T& item) {
    const auto place = std::ranges::find(known, item) - known.begin();
    if (place == std::ssize(known)) known.push_back(item);
    return static_cast<int>(place);
  }

  std::span<const Node* const> factors() const { return product_->input(0).inputs; }
  bool is_whole(const Node& node) const { return product(node.shape) == product(value_->shape); }
  bool may_have(DType dtype) const {
    return dtype == DType::Bool ||
           (is_floating(dtype) && size_of(dtype) <= size_of(compute_type(value_->dtype)));
  }

  bool add_step(const Node& step, const Readers& readers) {
    if (std::ranges::count(steps_, &step) != 0) return true;
    if ((step.type != Node::Type::Apply && step.type != Node::Type::Reshape) ||
        steps_.size() == most_steps)
      return false;
    steps_.push_back(&step);
    return std::ranges::all_of(step.inputs, [&](const Node* input) {
      reads_.push_back(input);
      return may_have(input->dtype) &&
             (!is_whole(*input) || readers.is_stored(*input) || add_step(*input, readers));
    });
  }

  /// False if strides cannot lay some operand over the product.
  bool write_steps() {
    const Node* last = value_;
    while (only_moves(last)) last = last->inputs[0];
    const int result = value_of(*last, last->shape);
    std::vector<Instruction> steps = builder_.take();
    steps.resize(result + 1);
    attributes_ = epilogue_attributes(unpack<GemmOptions>(product_->input(0).parameters), steps);
    return fits_ && tensors_.size() <= most_tensors;
  }

  /// Of a node that a step of some shape reads.
  int value_of(const Node& node, const Shape& shape) {
    const DType dtype = compute_type(node.dtype);
    if (&node == product_) return builder_.load(dtype, {.buffer = 0});
    if (node.type == Node::Type::Literal) return builder_.literal(dtype, node.bits);
    if (node.type == Node::Type::Constant)
      return builder_.argument(dtype, place_among(numbers_, &node));
    if (std::ranges::count(steps_, &node) != 0) return value_of_step(node);
    const bool converts = node.type == Node::Type::Apply && !is_whole(node) &&
                          (node.op == ScalarOp::Cast || node.op == ScalarOp::Promote);
    if (converts && may_have(node.input(0).dtype))
      return builder_.apply(node, {value_of(node.input(0), shape), absent, absent});

    Shape lengths = product_->shape;
    const std::optional<Layout> layout = reshaped(stretched(Layout(node.shape), shape), lengths);
    fits_ &= layout.has_value();
    for (size_t axis = 0; layout && axis < lengths.size(); ++axis) {
      if (layout->strides()[axis] == 0) lengths[axis] = 1;
    }
    return builder_.load(node, {.buffer = 2 + place_among(tensors_, {&node, lengths})});
  }

  int value_of_step(const Node& step) {
    if (const auto known = values_.find(&step); known != values_.end()) return known->second;
    std::array<int, 3> operands = {absent, absent, absent};
    const bool reshapes = step.type == Node::Type::Reshape;
    for (size_t i = 0; i < step.inputs.size(); ++i)
      operands[i] = value_of(step.input(i), reshapes ? step.input(i).shape : step.shape);
    return values_[&step] = reshapes ? operands[0] : builder_.apply(step, operands);
  }

  const Node* value_;
  const Node* product_ = nullptr;   ///< The `Result` of the call.
  std::vector<const Node*> steps_;  ///< Each is as large as the value.
  std::vector<const Node*> reads_;  ///< Their inputs, as often as they are read.

  ValueBuilder builder_;
  std::unordered_map<const Node*, int> values_;
  std::vector<std::pair<const Node*, Shape>> tensors_;  ///< With the product's rank.
  std::vector<const Node*> numbers_;
  bool fits_ = true;
  Attributes attributes_;
};

}  // namespace

void absorb_epilogues(Values& roots, std::span<const Output> outputs, const DeviceInfo& device) {
  std::vector<const Node*> nodes;
  nodes.reserve(roots.size());
  for (const Expr& root : roots) nodes.push_back(&root.node());
  nodes = post_order(nodes);
  if (std::ranges::none_of(nodes, is_real_matrix_product)) return;

  // The longest tail comes first. If the device declines it, it may take a part.
  const Readers readers(nodes, roots, outputs);
  std::unordered_map<const Node*, Tail> tails;
  std::unordered_set<const Node*> absorbed;
  for (size_t i = nodes.size(); i-- > 0;) {
    const Node& node = *nodes[i];
    if (node.type != Node::Type::Apply || absorbed.contains(&node) ||
        !readers.gain_from_storing(node))
      continue;
    std::optional<Tail> tail = Tail::of(node, readers);
    if (!tail || !device.gains_from_epilogue(tail->as_call())) continue;
    absorbed.insert(tail->steps().begin(), tail->steps().end());
    tails.emplace(&node, std::move(*tail));
  }
  if (tails.empty()) return;

  Rewriter rewriter([&](const Node& node, Inputs /*inputs*/) {
    const auto tail = tails.find(&node);
    return tail != tails.end() ? Values{tail->second.as_value(rewriter)} : Values{};
  });
  for (Expr& root : roots) root = rewriter.rewrite(root.node());
}

}  // namespace strida::detail
