#include "plan/fusion/fusion.hpp"

#include <algorithm>
#include <numeric>

#include "ir/analysis.hpp"
#include "ir/jam.hpp"
#include "ir/simplify.hpp"
#include "plan/fusion/search.hpp"
#include "plan/fusion/value_builder.hpp"

namespace strida::detail {
namespace {

/// The second half of fusion: writes the instructions for a finished search.
class Emitter {
 public:
  Emitter(const Dag& dag, FusionSearch& search) : dag_(dag), search_(search) {}

  Draft emit(const Job& job, PlanOptions options) {
    const std::vector<Read>& reads = search_.reads();
    // Vertices are numbered depth first, an order that keeps few values alive.
    std::vector<int> order(reads.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](int read) { return reads[read].vertex; });
    results_.resize(reads.size());
    for (const int read : order) {
      results_[read] = reads[read].is_computed ? compute(reads[read]) : load(reads[read]);
    }

    for (size_t i = 0; i < job.size(); ++i) {
      const Destination& to = job[i];
      const Access access = access_to(add_buffer({{to.slot}}, {to.dtype, to.misalignment}),
                                      search_.map_of(to), to.layout, to.layout.offset());
      kernel_.stores.push_back({access, values_.cast(results_[search_.roots()[i]], to.dtype)});
    }
    kernel_.instructions = values_.take();
    kernel_.argument_count = static_cast<int>(constants_.size());
    search_.domain().finish(kernel_);
    remove_dead_code(kernel_);
    for (IndexExpr& expr : kernel_.index_exprs) {
      if (expr.type == IndexExpr::Type::Lookup) expr.buffer = buffer_of(expr.buffer, held_indices);
    }
    options.keeps_axes ? sort_axes(kernel_) : arrange_axes(kernel_);
    return {std::move(kernel_), std::move(buffers_), std::move(constants_)};
  }

 private:
  int argument_of(int vertex) {
    const auto number = std::ranges::find(constants_, vertex) - constants_.begin();
    if (number == std::ssize(constants_)) constants_.push_back(vertex);
    return static_cast<int>(number);
  }

  int add_buffer(const Draft::Buffer& memory, Buffer facts) {
    for (int i = 0; i < std::ssize(buffers_); ++i) {
      if (buffers_[i].slice.slot == memory.slice.slot) return i;
    }
    buffers_.push_back(memory);
    kernel_.buffers.push_back(facts);
    return static_cast<int>(buffers_.size()) - 1;
  }

  /// The memory from which a vertex is read.
  int buffer_of(int vertex, const char* reason) {
    const Node& node = dag_.node(vertex);
    if (!node.view)
      return add_buffer({{{Slot::Type::Temporary, vertex}}, reason}, {stored_type(node)});
    const Shift shift = dag_.vertices[vertex].shift;
    return add_buffer({{{Slot::Type::Input, vertex}}},
                      {node.dtype, node.view->misalignment(), shift.anchor, shift.bytes});
  }

  Access access_to(int buffer, const IndexMap& map, const Layout& layout, int64_t start) {
    IndexBuilder& builder = search_.builder();
    return {buffer, builder.linear(offset_at(builder, map, layout.strides(), start)), map.mask};
  }

  int load(const Read& read) {
    const Node& node = dag_.node(read.vertex);
    const Access access = access_to(buffer_of(read.vertex, read.reason), search_.map(read),
                                    node.view ? node.view->layout : Layout(node.shape), 0);
    return values_.load(node, access);
  }

  int compute(const Read& read) {
    const Node& node = dag_.node(read.vertex);
    const DType dtype = compute_type(node.dtype);
    switch (node.type) {
      case Node::Type::Constant: return values_.argument(dtype, argument_of(read.vertex));
      case Node::Type::Literal: return values_.literal(dtype, node.bits);
      case Node::Type::Iota:
        return values_.position(dtype, search_.builder().linear(search_.map(read).coordinates[0]));
      case Node::Type::Apply:
        return values_.apply(node, {input(read, 0), input(read, 1), input(read, 2)});
      case Node::Type::Reduce:
        return values_.fold(Instruction::Type::Reduce, node.reducer, input(read, 0));
      case Node::Type::Scan:
        return values_.fold(Instruction::Type::Scan, node.reducer, input(read, 0));
      default: return choose_among_inputs(node, read);
    }
  }

  int input(const Read& read, size_t which) const {
    return which < read.inputs.size() ? results_[read.inputs[which].read] : absent;
  }

  int choose_among_inputs(const Node& node, const Read& read) {
    int value = absent;
    for (size_t i = read.inputs.size(); i-- > 0;) {
      // The parts of a concatenation leave no gap, so its last needs no test.
      const bool is_rest =
          read.inputs[i].mask == absent || (node.type == Node::Type::Concat && value == absent);
      value = is_rest ? input(read, i) : values_.select(read.inputs[i].mask, input(read, i), value);
    }
    return value != absent ? value : values_.literal(compute_type(node.dtype), 0);
  }

  const Dag& dag_;
  FusionSearch& search_;
  ValueBuilder values_;
  std::vector<int> results_;
  Kernel kernel_;
  std::vector<Draft::Buffer> buffers_;
  std::vector<int> constants_;
};

/// Whether the kernel's rows are those for which some destinations have one value each.
bool stores_rows_once(const Kernel& kernel, const Job& job) {
  if (job.back().reduced == 0) return true;
  const Analysis analysis(kernel);
  const AxisMask outer = axis_bit(kernel.outer_rank) - 1;
  for (size_t i = 0; i < job.size(); ++i) {
    if (job[i].reduced != 0 && analysis.access_axes(kernel.stores[i].access) != outer) return false;
  }
  return scan_of(kernel) == absent;
}

}  // namespace

std::optional<Draft> fuse(const Dag& dag, const Reasons& stored, const Job& job,
                          const DeviceInfo& device, PlanOptions options) {
  FusionConstraints constraints;
  constraints.budget = LoadBudget(device);
  constraints.options = options;
  constraints.is_host = device.is_host;
  for (;;) {
    FusionSearch search(dag, stored, job, constraints);
    if (!search.run()) continue;
    Draft step = Emitter(dag, search).emit(job, options);
    auto& kernel = std::get<Kernel>(step.work);
    if (!stores_rows_once(kernel, job)) return std::nullopt;
    jam_rows(kernel, device.is_host || device.threads_are_lanes ? JamFor::Cores : JamFor::Gpu);
    // The host waits until it has looked for a loop of its own.
    if (device.threads_are_lanes) jam_streams(kernel);
    if (argument_bytes(kernel) <= device.argument_bytes || constraints.most_reads == 1) return step;
    constraints.most_reads /= 2;
    constraints.budget.tighten();
  }
}

}  // namespace strida::detail
