#include "program/passes/sketch.hpp"

#include <algorithm>

#include "ir/analysis.hpp"
#include "ir/cost.hpp"
#include "ir/library/epilogue.hpp"
#include "ops/convert.hpp"

namespace strida::detail::passes {
namespace {

/// What a device does in a nanosecond, and how many a launch takes.
struct Pace {
  double launch;
  double bytes;
  double work;
  double cached;  ///< What a load that hits the cache costs, as a share of one that does not.
  double
      exposed;  ///< The share of the lesser of moving and computing that the greater does not hide.
};

constexpr Pace host_pace = {.launch = 150, .bytes = 20, .work = 20, .cached = 0.25, .exposed = 1};
constexpr Pace device_pace = {
    .launch = 1200, .bytes = 2000, .work = 8000, .cached = 0.1, .exposed = 0.3};

double work_of(const Kernel& kernel, const Analysis& analysis) {
  double work = 0;
  for (int value = 0; value < std::ssize(kernel.instructions); ++value) {
    const Instruction& instruction = kernel.instructions[value];
    if (instruction.type != Instruction::Type::Apply && !instruction.has_reducer()) continue;
    const bool is_rare =
        kernel.has_reduced_axes() && analysis.is_per_row(value) && !instruction.has_reducer();
    work += (instruction.has_reducer() ? 1 : info(instruction.op).cost) *
            static_cast<double>(is_rare ? kernel.row_count() : product(kernel.extents));
  }
  return work;
}

double estimate(const Kernel& kernel, const Step& step, const Item& item, const Pace& pace) {
  const Analysis analysis(kernel);
  // A second load from one buffer mostly finds its elements in the cache.
  std::map<int, double> loaded;
  double bytes = 0;
  const size_t loads = analysis.loads().size();
  for (size_t i = 0; i < analysis.accesses().size(); ++i) {
    const Access& access = analysis.accesses()[i];
    const double own = analysis.bytes(access);
    const Slot slot = step.buffers[access.buffer].slot;
    if (i >= loads) {
      bytes += own;
      continue;
    }
    double& most =
        loaded[slot.type == Slot::Type::Input ? item.places[slot.index].buffer : ~slot.index];
    bytes += std::max(own - most, 0.0) + std::min(own, most) * pace.cached;
    most = std::max(most, own);
  }
  const auto [lesser, greater] =
      std::minmax({bytes / pace.bytes, work_of(kernel, analysis) / pace.work});
  return pace.launch + greater + lesser * pace.exposed;
}

double estimate(const LibraryCall& call, const Pace& pace) {
  double bytes = 0;
  for (const auto* operands : {&call.operands, &call.results}) {
    for (const Operand& operand : *operands)
      bytes += static_cast<double>(operand.layout.size()) * size_of(operand.dtype);
  }
  const double time = 3 * pace.launch + bytes / pace.bytes;
  if (call.op != &gemm_epilogue_op) return time;
  const Kernel steps = Epilogue(call).kernel;
  return time + work_of(steps, Analysis(steps)) / pace.work;
}

}  // namespace

Ref<const View> Sketch::view_of(const Touch& touch) {
  const Place& place = touch.place;
  auto [known, end] = memories_by_buffer_.equal_range(place.buffer);
  while (known != end && memories_[known->second].steps != place.steps) ++known;
  if (known == end) {
    auto* storage = new Storage(outline_.backend, strida::Memory::Device);
    memories_.push_back({place.buffer, place.steps, Ref<const Storage>(storage)});
    int64_t start = outline_.buffers[place.buffer].start;
    for (size_t loop = 0; loop < iterations_.size(); ++loop)
      start += iterations_[loop] * place.steps[loop];
    storage->origin = std::bit_cast<std::byte*>(start);
    // So a key keeps its views apart from those that have the same address only for now.
    storage->trace = static_cast<std::uint32_t>(memories_.size());
    known = memories_by_buffer_.emplace(place.buffer, memories_.size() - 1);
  }
  const Storage& storage = *memories_[known->second].storage;
  return view_at({{place.buffer, place.offset}, touch.dtype, touch.layout}, storage,
                 storage.origin);
}

Touch Sketch::touch_of(const View& view) const {
  const Memory& memory = memories_[view.storage->trace - 1];
  const Place place = {.buffer = memory.buffer,
                       .offset = view.address - view.storage->origin,
                       .steps = memory.steps};
  return {place, view.dtype, Layout(view.shape(), view.layout.strides()), false};
}

Expr Sketch::leaf(const Touch& touch) { return Expr(make_leaf(*view_of(touch))); }

Expr Sketch::constant(DType dtype, const Number& number) {
  for (auto [known, end] = constants_.equal_range(number.first.bits); known != end; ++known) {
    if (known->second.number == number && known->second.node.dtype() == dtype)
      return known->second.node;
  }
  const Constant& added =
      constants_
          .emplace(number.first.bits,
                   Constant{number, Expr(make_constant(Node::Type::Constant, dtype, 0))})
          ->second;
  numbers_.emplace(&added.node.node(), &added.number);
  return added.node;
}

Expr Sketch::constant_or_table(DType dtype, const Number& number) {
  if (number.loop != 0) return constant(dtype, number);
  const DType held = compute_type(dtype);
  Place first = {outline_.add_table(held, *number.bits)};
  first.steps.set(0, size_of(held));
  const Touch entry = {first, held, Layout(Shape{}), false};
  return held == dtype ? leaf(entry) : primitive(ScalarOp::Promote, dtype, leaf(entry));
}

std::vector<Write> Sketch::writes_of(const Item& item, const Reader& read, bool uses_tables) {
  const Pattern& pattern = outline_.pattern_of(item);
  const std::vector<Touch> touches = touches_of(outline_, item);
  Values inputs;
  for (const Touch& input : std::span(touches).first(pattern.inputs.size()))
    inputs.push_back(read ? read(input) : leaf(input));

  const auto operands = operands_of(pattern);
  std::unordered_map<const Node*, Expr> copies;
  for (const Node* node : nodes_of(pattern)) {
    Expr& copy = copies[node];
    if (node->view) {
      copy = inputs[operands.at(node)];
    } else if (node->type == Node::Type::Constant) {
      const Number& number = item.numbers[operands.at(node)];
      copy = uses_tables ? constant_or_table(node->dtype, number) : constant(node->dtype, number);
    } else {
      Values own;
      for (const Node* input : node->inputs) own.push_back(copies.at(input));
      copy = Expr(with_inputs(*node, own));
    }
  }
  std::vector<Write> writes;
  writes.reserve(pattern.values.size());
  for (size_t i = 0; i < pattern.values.size(); ++i)
    writes.push_back({touches[inputs.size() + i], copies.at(pattern.values[i].get())});
  return writes;
}

Item Sketch::record(std::span<const Write> writes, const Plan& plan) {
  std::vector<Ref<const View>> targets;
  std::vector<Output> outputs;
  for (const Write& write : writes)
    outputs.push_back({targets.emplace_back(view_of(write.target)).get(), &write.value.node()});
  GraphKey key;
  key.record(outline_.backend, outputs);
  Item item = {.pattern = plan(key, outputs)};
  for (const View* input : key.bindings().inputs) item.places.push_back(touch_of(*input).place);
  for (const Write& write : writes) item.places.push_back(write.target.place);
  for (const Node* constant : key.constants()) item.numbers.push_back(number_of(*constant));
  return item;
}

Item Sketch::assignment(std::span<const Write> writes) {
  return record(writes, [&](const GraphKey& key, std::span<const Output> outputs) {
    return outline_.intern(key, outputs);
  });
}

Item Sketch::assignment(std::span<const Write> writes, PlanOptions options) {
  return record(writes, [&](const GraphKey& key, std::span<const Output> outputs) {
    return outline_.add_pattern(make_pattern(key, outputs, outline_.backend.info(), options));
  });
}

Expr as_stored(const Write& write) {
  const DType dtype = write.target.dtype;
  const Shape& shape = write.target.layout.shape();
  Expr value = write.value;
  if (value.dtype() != dtype || stored_type(value.node()) != dtype)
    value = primitive(ScalarOp::Cast, dtype, value);
  if (value.shape() == shape) return value;
  return Expr(make_affine(value.node(), broadcast_map("assign", value.shape(), shape)));
}

double estimate(const Outline& outline, const Item& item) {
  const Pace& pace = outline.backend.info().is_host ? host_pace : device_pace;
  double total = 0;
  for (const Step& step : outline.pattern_of(item).plan.steps) {
    const auto* kernel = std::get_if<Kernel>(&step.work);
    total += kernel != nullptr ? estimate(*kernel, step, item, pace)
                               : estimate(std::get<LibraryCall>(step.work), pace);
  }
  return total;
}

bool can_use_tables(const Outline& outline, const Item& item) {
  // Filling one is a transfer, which a stream that is being captured would only record.
  return !item.has_own_numbers() || !current_queue(outline.backend).is_capturing();
}

}  // namespace strida::detail::passes
