#include "plan/tail.hpp"

#include <algorithm>

#include "ir/library/epilogue.hpp"
#include "ops/linalg/matmul.hpp"

namespace strida::detail {
namespace {

constexpr OpDef gemm_epilogue_def = {
    .name = "matmul",
    .infer =
        [](Inputs inputs, const Attributes& /*attributes*/) {
          return ValueTypes{{inputs[0].dtype(), product_shape(inputs[0], inputs[1]), true}};
        },
    .library = &gemm_epilogue_op};

/// It is added unless it is there, from `first` on.
template <class T>
int place_among(std::vector<T>& known, const T& item, int first = 0) {
  const auto place = std::find(known.begin() + first, known.end(), item) - known.begin();
  if (place == std::ssize(known)) known.push_back(item);
  return static_cast<int>(place);
}

}  // namespace

bool is_real_matrix_product(const Node* node) {
  return node->type == Node::Type::Call && node->def->library == &gemm_op &&
         is_floating(node->dtype) &&
         std::ranges::count(node->inputs, node->dtype, &Node::dtype) == 2;
}

std::optional<Tail> Tail::of(const Dag& dag, int value, const std::vector<bool>& stored) {
  Tail tail(dag, value);
  if (!tail.add_step(value, stored)) return std::nullopt;
  const auto found = std::ranges::find_if(tail.reads_, [&](int vertex) {
    const Node& node = dag.node(vertex);
    return node.type == Node::Type::Result && is_real_matrix_product(node.inputs[0]) &&
           node.dtype == dag.node(value).dtype && tail.is_whole(vertex) && tail.is_own(vertex);
  });
  if (found == tail.reads_.end() ||
      !std::ranges::all_of(tail.steps_, [&](int step) { return tail.is_own(step); }) ||
      std::ranges::all_of(tail.steps_, [&](int step) { return tail.only_moves(step); }))
    return std::nullopt;
  tail.product_ = *found;
  return tail.write_steps() ? std::optional(std::move(tail)) : std::nullopt;
}

LibraryCall Tail::as_call() const {
  LibraryCall call = {
      &gemm_epilogue_op, attributes_, {}, {{node(product_).dtype, node(product_).shape}}};
  for (const auto& [vertex, shape] : inputs_)
    call.operands.push_back({stored_type(node(vertex)), shape});
  return call;
}

Expr Tail::as_value(Rewriter& rewriter) const {
  Values values;
  for (const auto& [vertex, shape] : inputs_) {
    const Expr own = rewriter.rewrite(node(vertex));
    values.push_back(own.size() == product(shape) ? reshape(own, shape)
                                                  : broadcast_to(flatten(own), shape));
  }
  for (const int number : numbers_) values.push_back(rewriter.rewrite(node(number)));
  return reshape(make_op(gemm_epilogue_def, values, attributes_), node(value_).shape);
}

bool Tail::is_whole(int vertex) const {
  return product(node(vertex).shape) == product(node(value_).shape);
}

bool Tail::is_own(int vertex) const {
  return vertex == value_ || std::ranges::count(reads_, vertex) == dag_->vertices[vertex].uses;
}

bool Tail::only_moves(int step) const {
  return node(step).type == Node::Type::Reshape || only_rounds(node(step));
}

bool Tail::may_have(DType dtype) const {
  return dtype == DType::Bool ||
         (is_floating(dtype) && size_of(dtype) <= size_of(compute_type(node(value_).dtype)));
}

bool Tail::add_step(int step, const std::vector<bool>& stored) {
  constexpr size_t most_steps = 48;
  if (std::ranges::count(steps_, step) != 0) return true;
  const Node::Type type = node(step).type;
  if ((type != Node::Type::Apply && type != Node::Type::Reshape) || steps_.size() == most_steps)
    return false;
  steps_.push_back(step);
  return std::ranges::all_of(dag_->vertices[step].inputs, [&](int read) {
    reads_.push_back(read);
    return may_have(node(read).dtype) &&
           (!is_whole(read) || stored[read] || add_step(read, stored));
  });
}

bool Tail::write_steps() {
  constexpr size_t most_inputs = 8;
  const int call = input(product_, 0);
  for (const int factor : dag_->vertices[call].inputs)
    inputs_.push_back({factor, node(factor).shape});
  int last = value_;
  while (only_moves(last)) last = input(last, 0);
  const int result = value_of_step(last);
  std::vector<Instruction> steps = builder_.take();
  steps.resize(result + 1);
  attributes_ = epilogue_attributes(unpack<GemmOptions>(node(call).parameters), steps);
  return fits_ && inputs_.size() <= most_inputs;
}

/// Of a vertex that a step of some shape reads.
int Tail::value_of(int vertex, const Shape& shape) {
  const Node& own = node(vertex);
  const DType dtype = compute_type(own.dtype);
  if (vertex == product_) return builder_.load(dtype, {.buffer = 0});
  if (own.type == Node::Type::Literal) return builder_.literal(dtype, own.bits);
  if (own.type == Node::Type::Constant)
    return builder_.argument(dtype, place_among(numbers_, vertex));
  if (std::ranges::count(steps_, vertex) != 0) return value_of_step(vertex);
  // A small operand is converted here, but cuBLASLt needs a row that was rounded to be stored so.
  const bool converts = own.type == Node::Type::Apply && !is_whole(vertex) &&
                        (own.op == ScalarOp::Cast || own.op == ScalarOp::Promote);
  if (!converts || !may_have(own.input(0).dtype) ||
      (is_half(stored_type(own)) && !own.shape.empty()))
    return load(vertex, shape);
  return builder_.apply(own, {value_of(input(vertex, 0), shape), absent, absent});
}

int Tail::value_of_step(int step) {
  if (const auto known = instructions_.find(step); known != instructions_.end())
    return known->second;
  const Node& own = node(step);
  if (own.type == Node::Type::Reshape) return value_of(input(step, 0), own.input(0).shape);
  std::array<int, 3> operands = {absent, absent, absent};
  for (size_t i = 0; i < own.inputs.size(); ++i) operands[i] = value_of(input(step, i), own.shape);
  return instructions_[step] = builder_.apply(own, operands);
}

int Tail::load(int vertex, const Shape& shape) {
  const Node& own = node(vertex);
  Shape lengths = node(product_).shape;
  const std::optional<Layout> layout =
      reshaped(apply(broadcast_map("matmul", own.shape, shape), Layout(own.shape)), lengths);
  fits_ &= layout.has_value();
  // For cuBLASLt, one 16-bit element becomes a row.
  const size_t kept = product(own.shape) == 1 && is_half(stored_type(own)) ? 1 : 0;
  for (size_t axis = 0; layout && axis + kept < lengths.size(); ++axis) {
    if (layout->strides()[axis] == 0) lengths[axis] = 1;
  }
  return builder_.load(own, {.buffer = place_among(inputs_, {vertex, lengths}, 2)});
}

}  // namespace strida::detail
