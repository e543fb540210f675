#include "transforms/cuts.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "graph/rewrite.hpp"
#include "graph/walk.hpp"
#include "ir/library/ops.hpp"
#include "ops/derivatives/tangents.hpp"
#include "transforms/activity.hpp"

namespace strida::detail::transforms {
namespace {

/// A reduction of this many terms, such as over the components of a vector, counts as cheap.
constexpr int64_t few_terms = 8;

const Node* producer_of(const Node& value) {
  return value.type == Node::Type::Result ? value.inputs[0] : &value;
}

/// Whether it reads its operands from memory, and writes its results there.
bool is_routine(const Node& node) {
  return node.type == Node::Type::Call ||
         (node.type == Node::Type::Composite && node.def->is_routine);
}

using Nodes = std::unordered_set<const Node*>;

/// The nodes that several others read, and that lead to more than one assignment.
Nodes forks_among(std::span<const Node* const> order, std::span<const Node* const> roots,
                  const Nodes& costly) {
  struct Use {
    const Node* reader = nullptr;
    const Node* end = nullptr;
    bool has_readers = false;
    bool has_ends = false;
  };
  std::unordered_map<const Node*, Use> uses;
  Nodes forks;
  for (size_t i = order.size(); i-- > 0;) {
    const Node* node = order[i];
    Use own = uses[node];
    if (own.has_readers && own.has_ends) forks.insert(node);
    if (costly.contains(node) || std::ranges::count(roots, node) != 0) own = {.end = node};
    for (const Node* input : node->inputs) {
      Use& use = uses[input];
      use.has_readers |= use.reader != nullptr && use.reader != node;
      use.has_ends |= own.has_ends || (use.end != nullptr && use.end != own.end);
      use.reader = node;
      use.end = own.end;
    }
  }
  return forks;
}

/// Cheap values that it still costs more to compute in each assignment than to store, since they
/// read several arrays of their own size. A network's running sum of its layers is one.
Nodes shared_sums(std::span<const Node* const> roots, const Nodes& costly) {
  constexpr int64_t fewest_elements = 4096;
  const std::vector<const Node*> order = post_order(roots);
  const Nodes forks = forks_among(order, roots, costly);
  // The array that each value reads, or `several`.
  const void* const several = &forks;
  std::unordered_map<const Node*, const void*> arrays;
  Nodes shared;
  for (const Node* node : order) {
    const int64_t size = product(node->shape);
    const void*& array = arrays[node];
    for (const Node* input : node->inputs) {
      const void* other = 2 * product(input->shape) > size ? arrays.at(input) : nullptr;
      if (other != nullptr) array = array == nullptr || array == other ? other : several;
    }
    if (node->type == Node::Type::Gather) array = several;
    if (array == several && forks.contains(node) && is_inexact(node->dtype) &&
        size >= fewest_elements)
      shared.insert(node);
    if (node->view) array = node->view->storage.get();
    if (costly.contains(node) || shared.contains(node)) array = node;
  }
  return shared;
}

class Cutter {
 public:
  Cutter(Tape& tape, const BufferSet& buffers) : tape_(tape), buffers_(buffers) {}

  Entries cut_all(Entries entries, int depth) {
    Entries all;
    for (Entry& entry : entries) {
      if (entry.rule || !writes_to(tape_, entry, buffers_)) {
        all.push_back(std::move(entry));
      } else if (entry.type == Entry::Type::Assign) {
        cut(entry, depth, all);
      } else {
        entry.body = cut_all(std::move(entry.body), entry.is_loop() ? entry.depth : depth);
        all.push_back(std::move(entry));
      }
    }
    return all;
  }

 private:
  bool is_costly(const Node& node) const {
    switch (node.type) {
      case Node::Type::Reduce:
        return product(node.input(0).shape) > few_terms * product(node.shape);
      case Node::Type::Scan:
      case Node::Type::Call: return true;
      case Node::Type::Composite: return is_routine(node) || !node.def->broadcasts;
      // Else all that it gathers from would have to be kept.
      case Node::Type::Gather: {
        const int buffer = node.input(0).view ? tape_.buffer_of(*node.input(0).view) : absent;
        return buffer != absent && tape_.buffers.at(buffer).writers > 1;
      }
      default: return false;
    }
  }

  Nodes costly_nodes(const Entry& entry) const {
    std::vector<const Node*> roots;
    roots.reserve(entry.writes.size());
    for (const Write& write : entry.writes) roots.push_back(&write.value.node());
    Nodes costly;
    for (const Node* node : post_order(roots)) {
      if (!is_costly(*node)) continue;
      costly.insert(node);
      if (!is_routine(*node) || is_scatter(*node)) continue;
      for (const Node* operand : node->inputs) {  // These are stored in any case.
        while (operand->type == Node::Type::Affine) operand = operand->inputs[0];
        if (is_inexact(operand->dtype) && !operand->inputs.empty()) costly.insert(operand);
      }
    }
    costly.merge(shared_sums(roots, costly));
    for (const Node* root : roots) {  // It may be in place.
      if (is_scatter(*root)) costly.erase(producer_of(*root));
    }
    return costly;
  }

  Values values_to_keep(const Node& node, Inputs inputs) const {
    if (only_rounds(node) && inputs[0].node().view) return {inputs[0]};
    if (node.def != nullptr && node.def->with_residuals != nullptr) {
      if (Values all = node.def->with_residuals(node, inputs, tape_.backend->info()); !all.empty())
        return all;
    }
    return node.type == Node::Type::Call ? make_results(*node.def, inputs, node.parameters)
                                         : Values{Expr(with_inputs(node, inputs))};
  }

  void cut(const Entry& entry, int depth, Entries& all) {
    const Nodes costly = costly_nodes(entry);
    std::vector<bool> is_done(entry.writes.size());
    // A value goes straight to its target, if nothing else ever does.
    const auto place_for = [&](const Node& node, size_t which, DType dtype, const Shape& shape) {
      for (size_t i = 0; i < entry.writes.size(); ++i) {
        const auto& [target, value] = entry.writes[i];
        const bool is_result = value.node().type == Node::Type::Result;
        if (producer_of(value.node()) != &node ||
            (is_result && !std::cmp_equal(value.node().parameters[0], which)) ||
            target->dtype != dtype || target->shape() != shape ||
            tape_.buffers.at(tape_.buffer_of(*target)).writers != 1)
          continue;
        is_done[i] = true;
        return target;
      }
      return tape_.add_buffer(dtype, shape, depth);
    };
    Rewriter rewriter([&](const Node& node, Inputs inputs) {
      if (!costly.contains(&node)) return Values{};
      Values values = values_to_keep(node, inputs);
      if (values[0].node().view) return values;
      std::vector<Write> writes;
      for (size_t i = 0; i < values.size(); ++i) {
        Expr& value = values[i];
        const bool is_rounded = is_routine(node) || node.type == Node::Type::Apply;
        const DType dtype = is_rounded ? value.dtype() : stored_type(value.node());
        const ViewRef place = place_for(node, i, dtype, value.shape());
        if (value.size() > 0) writes.push_back({place, value});
        value = promote("grad", read(place), value.dtype());
      }
      all.emplace_back(assignment_of(std::move(writes))).is_kept = true;
      return values;
    });
    std::vector<Write> rest;
    rest.reserve(entry.writes.size());
    for (const auto& [target, value] : entry.writes)
      rest.push_back({target, rewriter.rewrite(value.node())});
    for (size_t i = rest.size(); i-- > 0;) {
      if (is_done[i]) rest.erase(rest.begin() + static_cast<std::ptrdiff_t>(i));
    }
    if (!rest.empty()) all.push_back(assignment_of(std::move(rest)));
  }

  Tape& tape_;
  const BufferSet& buffers_;
};

}  // namespace

void cut_at_costly_values(Tape& tape, const BufferSet& buffers) {
  tape.entries = Cutter(tape, buffers).cut_all(std::move(tape.entries), tape.depth);
}

bool is_scatter(const Node& value) {
  const OpDef* def = producer_of(value)->def;
  return def != nullptr && (def->library == &scatter_op || def->library == &scatter_add_op);
}

}  // namespace strida::detail::transforms
