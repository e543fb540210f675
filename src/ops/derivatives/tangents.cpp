// Forward mode: the tangent of each kind of node.
#include "ops/derivatives/tangents.hpp"

#include <algorithm>
#include <unordered_set>

#include <strida/gradients.hpp>

#include "core/text.hpp"
#include "graph/rewrite.hpp"

namespace strida {
namespace detail {
namespace {

Values as_it_is(const Node& /*node*/, Inputs inputs) { return {inputs[0]}; }

constexpr OpDef stop_def = {
    .name = "stop_gradient", .infer = like_first_input, .decompose = as_it_is, .broadcasts = true};

/// Keeps the maps of a value apart from it, as those of a leaf would not be.
constexpr OpDef shield_def = {.name = "shield", .infer = like_first_input, .decompose = as_it_is};

/// Ties share the derivative.
Expr extreme_jvp(const Node& node, const Point& at) {
  const auto total = [&](const Expr& x) {
    return Expr(make_reduce(x.node(), Reducer::Sum, node.parameters[0]));
  };
  const DType dtype = compute_type(node.dtype);
  const Expr is_best = rounded(at.inputs[0]) == rounded(at.results[0]);
  const Expr ties = total(promote("max", is_best, dtype));
  return promote("max", total(where(is_best, promote("max", *at.tangents[0], dtype), 0)) / ties,
                 node.dtype);
}

/// Products of pairs, which need no division and so are right at zeros too.
Expr product_by_halves(Expr x, AxisMask axes) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    while (contains(axes, axis) && x.shape()[axis] > 1) {
      const int64_t half = ceil_div(x.shape()[axis], 2);
      std::vector<std::pair<int64_t, int64_t>> widths(x.rank());
      widths[axis].second = x.shape()[axis] % 2;
      x = slice(x, axis, range(0, half)) *
          pad(slice(x, axis, range(half, none)), widths, PadMode::Constant, 1);
    }
  }
  return x;
}

Expr running_product_by_doubling(Expr x, int64_t axis) {
  std::vector<std::pair<int64_t, int64_t>> widths(x.rank());
  for (int64_t& shift = widths[axis].first = 1; shift < x.shape()[axis]; shift *= 2)
    x = x * pad(slice(x, axis, range(0, -shift)), widths, PadMode::Constant, 1);
  return x;
}

Tangent primitive_jvp(const Node& node, const Point& at) {
  if (node.type == Node::Type::Apply) return elementwise_jvp(node.op, node.dtype, at);
  const bool reduces = node.type == Node::Type::Reduce;
  if ((reduces || node.type == Node::Type::Scan) && node.reducer != Reducer::Sum) {
    if (node.reducer != Reducer::Product) return extreme_jvp(node, at);
    return jvp_of(
        [&](Inputs x) {
          return Values{reduces ? product_by_halves(x[0], node.parameters[0])
                                : running_product_by_doubling(x[0], node.parameters[0])};
        },
        at)[0];
  }
  // The rest are linear.
  Values tangents;
  for (size_t i = 0; i < at.inputs.size(); ++i) {
    const Expr& input = at.inputs[i];
    if (node.type == Node::Type::Gather && i == 1) {
      tangents.push_back(input);
    } else if (node.type == Node::Type::Pad && i == 1) {
      tangents.push_back(cast("pad", 0, node.dtype));
    } else {
      tangents.push_back(or_zeros(at.tangents[i], input));
    }
  }
  return Expr(with_inputs(node, tangents));
}

}  // namespace

bool has_no_tangent(const Node& node) {
  return node.def == &stop_def || (!is_inexact(node.dtype) && node.type != Node::Type::Call);
}

void refuse_derivative(const char* operation, const char* which) {
  fail<TraceError>(operation, "it has no derivative", which,
                   ": give it one with custom_vjp, or pass its operands through stop_gradient");
}

Expr summed_to(const Expr& cotangent, const Shape& shape) {
  const Shape& own = cotangent.shape();
  if (own == shape) return cotangent;
  const size_t added = own.size() - shape.size();
  Axes axes;
  for (size_t axis = 0; axis < own.size(); ++axis) {
    if (axis < added || shape[axis - added] != own[axis])
      axes.push_back(static_cast<int64_t>(axis));
  }
  return reshape(sum(cotangent, axes, keepdims), shape);
}

Tangents multilinear_jvp(const Node& node, const Point& at) {
  Tangent total;
  for (size_t i = 0; i < at.inputs.size(); ++i) {
    if (!at.tangents[i]) continue;
    // 16-bit floats are rounded, so that their products may use tensor cores.
    Values factors;
    for (size_t k = 0; k < at.inputs.size(); ++k)
      factors.push_back(rounded(k == i ? *at.tangents[i] : at.inputs[k]));
    add_to(total, make_op(*node.def, factors, node.parameters));
  }
  return {total};
}

Tangents jvp_of(const std::function<Values(Inputs)>& formula, const Point& at) {
  Linearizer linearizer;
  Values shielded;
  for (size_t i = 0; i < at.inputs.size(); ++i) {
    const Node& shield = shielded.emplace_back(make_op(shield_def, {at.inputs[i]})).node();
    linearizer.seed(shield, at.tangents[i]);
  }
  Rewriter unshielder([](const Node& node, Inputs inputs) {
    return node.def == &shield_def ? Values{inputs[0]} : Values{};
  });
  for (const Expr& input : at.inputs) unshielder.keep(input);
  for (const Tangent& tangent : at.tangents) {
    if (tangent) unshielder.keep(*tangent);
  }
  Tangents tangents;
  for (const Expr& result : formula(shielded)) {
    tangents.push_back(through(linearizer.tangent_of(result),
                               [&](const Expr& own) { return unshielder.rewrite(own.node()); }));
  }
  return tangents;
}

Tangents jvp_of_meaning(const Node& node, const Point& at) {
  if (node.def->decompose == nullptr) refuse_derivative(node.def->name);
  return jvp_of([&](Inputs inputs) { return node.def->decompose(node, inputs); }, at);
}

void Linearizer::seed(const Node& node, Tangent tangent) {
  known_.emplace(&node, Known{NodeRef::share(&node), {std::move(tangent)}});
}

Tangent Linearizer::tangent_of(const Expr& value) {
  for (std::vector<const Node*> stack = {&value.node()}; !stack.empty();) {
    const Node& node = *stack.back();
    const size_t waiting = stack.size();
    if (has_no_tangent(node)) seed(node, std::nullopt);
    if (!known_.contains(&node)) {
      for (const Node* input : node.inputs) {
        if (!known_.contains(input)) stack.push_back(input);
      }
      if (stack.size() > waiting) continue;
      known_.emplace(&node, Known{NodeRef::share(&node), differentiate(node)});
    }
    stack.pop_back();
  }
  return known_.at(&value.node()).tangents[0];
}

// Floats that are made from the bits of others would else seem not to depend on them.
void Linearizer::check_bits(const Node& node) const {
  std::unordered_set<const Node*> seen;
  for (std::vector<const Node*> next = {&node}; !next.empty();) {
    const Node& own = *next.back();
    next.pop_back();
    if (own.def == &stop_def || !seen.insert(&own).second) continue;
    if (own.view && rule_(own)) refuse_derivative("bitcast");
    next.insert(next.end(), own.inputs.begin(), own.inputs.end());
  }
}

Values Linearizer::results_of(const Node& node) const {
  Values results = node.type == Node::Type::Call
                       ? make_results(*node.def, inputs_of(node), node.parameters)
                       : Values{Expr(NodeRef::share(&node))};
  for (const auto& [original, value] : stand_ins_) {
    if (original == &node) results[0] = value;
    if (original->type == Node::Type::Result && original->inputs[0] == &node)
      results[original->parameters[0]] = value;
  }
  return results;
}

Tangents Linearizer::differentiate(const Node& node) {
  if (node.view) return {rule_ ? rule_(node) : std::nullopt};
  if (is_from_bits(node) && rule_) check_bits(node);
  if (node.type == Node::Type::Result) {
    const Tangents& all = known_.at(node.inputs[0]).tangents;
    return {node.parameters[0] < std::ssize(all) ? all[node.parameters[0]] : std::nullopt};
  }
  Tangents given;
  for (const Node* input : node.inputs) given.push_back(known_.at(input).tangents[0]);
  if (std::ranges::none_of(given, &Tangent::has_value)) return {std::nullopt};

  const Values inputs = inputs_of(node);
  const Values results = results_of(node);
  const Point at = {inputs, results, given};
  Tangents found = node.def == nullptr        ? Tangents{primitive_jvp(node, at)}
                   : node.def->jvp != nullptr ? node.def->jvp(node, at)
                                              : jvp_of_meaning(node, at);
  for (size_t i = 0; i < found.size(); ++i) {
    found[i] = through(found[i], [&](const Expr& tangent) {
      const Expr own = promote(name_of(node), tangent, results[i].dtype());
      return own.shape() == results[i].shape() ? own : broadcast_to(own, results[i].shape());
    });
  }
  return found;
}

}  // namespace detail

Expr functions::stop_gradient(const Expr& x) {
  return detail::is_inexact(x.dtype()) && !x.node().is_number() ? make_op(detail::stop_def, {x})
                                                                : x;
}

}  // namespace strida
