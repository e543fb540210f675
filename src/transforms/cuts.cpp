#include "transforms/cuts.hpp"

#include <algorithm>
#include <unordered_set>

#include "graph/rewrite.hpp"
#include "graph/walk.hpp"
#include "ir/library/ops.hpp"
#include "ops/derivatives/tangents.hpp"
#include "ops/nn/attention.hpp"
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
         (node.type == Node::Type::Composite &&
          (node.def->jvp == multilinear_jvp || is_attention(node)));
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
  using Nodes = std::unordered_set<const Node*>;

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
    for (const Node* root : roots) {  // It may be in place.
      if (is_scatter(*root)) costly.erase(producer_of(*root));
    }
    return costly;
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
      Values values = node.type == Node::Type::Call
                          ? make_results(*node.def, inputs, node.parameters)
                          : Values{Expr(with_inputs(node, inputs))};
      if (values[0].node().view) return values;
      std::vector<Write> writes;
      for (size_t i = 0; i < values.size(); ++i) {
        Expr& value = values[i];
        const DType dtype = is_routine(node) ? value.dtype() : stored_type(value.node());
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
