// Contractions by label, as matrix products of views.
#include <algorithm>

#include "core/text.hpp"
#include "graph/op_def.hpp"
#include "ops/linalg/contraction_order.hpp"
#include "ops/linalg/matmul.hpp"

namespace strida {

using namespace detail;

namespace {

LabelSet set_of(const Labels& labels) {
  LabelSet set;
  for (const Label label : labels) set[label] = true;
  return set;
}

Labels those_in(Labels labels, const LabelSet& set) {
  std::erase_if(labels, [&](Label label) { return !set[label]; });
  return labels;
}

Labels joined(std::initializer_list<Labels> lists) {
  Labels all;
  for (const Labels& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

/// A value and a label for each of its axes.
struct Term {
  /// The value with these axes instead. One that it lacks has length 1, one that it has several
  /// times is their diagonal, and any that are left out must have length 1.
  Expr arranged(const Labels& wanted) const {
    if (wanted == labels) return value;
    AffineMap map(value.shape());
    for (const Label label : wanted) {
      map.add_axis(1);
      for (size_t axis = 0; axis < labels.size(); ++axis) {
        if (labels[axis] != label) continue;
        map.shape.back() = value.shape()[axis];
        map.links.push_back({map.shape.size() - 1, axis, 1});
      }
    }
    return mapped(value, map);
  }

  /// Each label once, and none of length 1.
  Term tidied() const {
    Labels order;
    for (size_t axis = 0; axis < labels.size(); ++axis) {
      if (value.shape()[axis] != 1 && std::ranges::count(order, labels[axis]) == 0)
        order.push_back(labels[axis]);
    }
    return {arranged(order), order};
  }

  /// With the axes of a leaf in the order of its memory, so that groups of them merge as views.
  Term in_memory_order() const {
    const Ref<const View>& view = value.node().view;
    if (!view) return *this;
    Labels order = labels;
    std::ranges::stable_sort(order, std::greater(), [&](Label label) {
      return std::abs(view->layout.strides()[std::ranges::find(labels, label) - labels.begin()]);
    });
    return {arranged(order), order};
  }

  Term summed_to(const LabelSet& kept) const {
    Axes axes;
    for (int axis = 0; axis < std::ssize(labels); ++axis) {
      if (!kept[labels[axis]]) axes.push_back(axis);
    }
    return {axes.empty() ? value : total(value, axes), those_in(labels, kept)};
  }

  Expr value;
  Labels labels;
};

class Contraction {
 public:
  /// Throws `ShapeError` where the lengths of a label do not match.
  Contraction(const char* operation, Inputs operands, const Subscripts& subscripts)
      : operation_(operation), result_(subscripts.result) {
    lengths_.fill(1);
    for (size_t i = 0; i < operands.size(); ++i)
      note_lengths(terms_.emplace_back(Term{operands[i], subscripts.operands[i]}), i);
  }

  Shape shape() const { return shape_of(result_); }
  bool has_no_terms() const { return std::ranges::count(lengths_, 0) != 0; }

  /// Of operands that have one dtype, and are not empty.
  Expr run(Precision precision, bool follows_strides) {
    for (Term& term : terms_)
      term = follows_strides ? term.tidied().in_memory_order() : term.tidied();
    std::vector<LabelSet> sets;
    for (size_t i = 0; i < terms_.size(); ++i) {
      terms_[i] = terms_[i].summed_to(needed_beyond(i, i));
      sets.push_back(set_of(terms_[i].labels));
    }
    for (const auto& [i, j] : contraction_order(sets, set_of(result_), lengths_)) {
      terms_[i] = contract(terms_[i], terms_[j], needed_beyond(i, j), precision);
      terms_[j] = {};
    }
    return terms_[0].arranged(result_);
  }

 private:
  void note_lengths(const Term& term, size_t number) {
    const Shape& shape = term.value.shape();
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const Label label = term.labels[axis];
      const int64_t first = shape[std::ranges::find(term.labels, label) - term.labels.begin()];
      const int64_t other =
          first != shape[axis] || lengths_[label] == 1 || first == 1 ? first : lengths_[label];
      if (other != shape[axis]) {
        fail<ShapeError>(operation_, name_of_label(label), " has length ", shape[axis], " on axis ",
                         axis, " of operand ", number, ", and ", other, " before");
      }
      if (first != 1) lengths_[label] = first;
    }
  }

  Shape shape_of(const Labels& labels) const {
    Shape shape;
    for (const Label label : labels) shape.push_back(lengths_[label]);
    return shape;
  }

  /// The labels of the result, and of all the terms but these.
  LabelSet needed_beyond(size_t first, size_t second) const {
    LabelSet needed = set_of(result_);
    for (size_t i = 0; i < terms_.size(); ++i) {
      if (i != first && i != second) needed |= set_of(terms_[i].labels);
    }
    return needed;
  }

  Term contract(const Term& a, const Term& b, const LabelSet& kept, Precision precision) const {
    const LabelSet shared = set_of(a.labels) & set_of(b.labels);
    const Labels& lead = a.value.size() >= b.value.size() ? a.labels : b.labels;
    const Labels stack = those_in(lead, shared & kept);
    const Labels summed = those_in(lead, shared & ~kept);
    const Labels rows = those_in(a.labels, ~shared);
    const Labels columns = those_in(b.labels, ~shared);
    const Labels labels = joined({stack, rows, columns});
    checked_size(operation_, shape_of(labels));
    if (summed.empty()) return {a.arranged(labels) * b.arranged(labels), labels};
    const auto matrices = [&](const Term& term, const Labels& down, const Labels& across) {
      Shape shape = shape_of(stack);
      for (const Labels& group : {down, across}) shape.push_back(product(shape_of(group)));
      return reshape(term.arranged(joined({stack, down, across})), shape);
    };
    return {reshape(matmul(matrices(a, rows, summed), matrices(b, summed, columns), precision),
                    shape_of(labels)),
            labels};
  }

  const char* operation_;
  Labels result_;
  LabelLengths lengths_;
  std::vector<Term> terms_;
};

// The attributes of a contraction are the precision, each operand's labels, and the result's.

Contraction contraction_of(Inputs inputs, const Attributes& attributes) {
  Subscripts subscripts;
  const int64_t* next = attributes.begin() + 1;
  for (const Expr& input : inputs) {
    subscripts.operands.emplace_back(next, next + input.rank());
    next += input.rank();
  }
  subscripts.result.assign(next, attributes.end());
  return {"einsum", inputs, subscripts};
}

Values run_contraction(const Node& node, Inputs inputs, bool follows_strides) {
  return {contraction_of(inputs, node.parameters)
              .run(static_cast<Precision>(node.parameters[0]), follows_strides)};
}

constexpr OpDef einsum_def = {
    .name = "einsum",
    .infer =
        [](Inputs inputs, const Attributes& attributes) {
          return ValueTypes{{inputs[0].dtype(), contraction_of(inputs, attributes).shape()}};
        },
    .decompose = [](const Node& node,
                    Inputs inputs) { return run_contraction(node, inputs, false); },
    .lower = [](const Node& node, Inputs inputs,
                const DeviceInfo& /*device*/) { return run_contraction(node, inputs, true); }};

Expr contract(const char* operation, Values operands, const Subscripts& subscripts,
              Precision precision) {
  std::vector<NodeRef> nodes;
  nodes.reserve(operands.size());
  for (const Expr& operand : operands) nodes.push_back(Expr(operand).take_node());
  const DType dtype = common_dtype(operation, nodes);
  Backend* backend = nullptr;
  for (Expr& operand : operands) {
    backend = common_backend(operation, backend, operand.node().backend);
    operand = promote_by_default(operation, operand, dtype);
  }

  Contraction contraction(operation, operands, subscripts);
  checked_size(operation, contraction.shape());
  if (contraction.has_no_terms()) {
    return Expr(make_affine(cast(operation, 0, dtype).node(),
                            broadcast_map(operation, {}, contraction.shape()), backend));
  }
  // What only rearranges one operand is a view of it.
  if (operands.size() == 1 && set_of(subscripts.operands[0]) == set_of(subscripts.result))
    return contraction.run(precision, false);

  Attributes attributes = {static_cast<int>(precision)};
  for (const Labels& labels : subscripts.operands)
    std::ranges::copy(labels, std::back_inserter(attributes));
  std::ranges::copy(subscripts.result, std::back_inserter(attributes));
  return make_op(einsum_def, operands, attributes);
}

}  // namespace

Expr functions::einsum(std::string_view subscripts, const ExprList& operands, Precision precision) {
  std::vector<Shape> shapes(operands.items.size());
  std::ranges::transform(operands.items, shapes.begin(), &Expr::shape);
  return contract("einsum", operands.items, parse_subscripts(subscripts, shapes), precision);
}

Expr functions::tensordot(const Expr& a, const Expr& b, int64_t count, Precision precision) {
  if (count < 0 || count > std::min(a.rank(), b.rank())) {
    fail<ShapeError>("tensordot", "shapes ", a.shape(), " and ", b.shape(), " do not each have ",
                     count, " axes to sum");
  }
  Axes a_axes;
  Axes b_axes;
  for (int64_t i = 0; i < count; ++i) {
    a_axes.push_back(i - count);
    b_axes.push_back(i);
  }
  return tensordot(a, b, a_axes, b_axes, precision);
}

Expr functions::tensordot(const Expr& a, const Expr& b, const Axes& a_axes, const Axes& b_axes,
                          Precision precision) {
  if (a_axes.size() != b_axes.size())
    fail<ShapeError>("tensordot", "axes ", a_axes, " and ", b_axes, " differ in number");
  const AxisMask summed[] = {normalize_axes("tensordot", a_axes, a.shape().size()),
                             normalize_axes("tensordot", b_axes, b.shape().size())};
  Subscripts subscripts = {std::vector<Labels>(2), {}};
  for (const size_t side : {0, 1}) {
    for (int axis = 0; axis < (side == 0 ? a : b).rank(); ++axis) {
      subscripts.operands[side].push_back(static_cast<Label>(side * max_rank + axis));
      if (!contains(summed[side], axis))
        subscripts.result.push_back(subscripts.operands[side].back());
    }
  }
  for (size_t i = 0; i < a_axes.size(); ++i) {
    const size_t own = normalize_axis("tensordot", a_axes[i], a.shape().size());
    const size_t other = normalize_axis("tensordot", b_axes[i], b.shape().size());
    if (a.shape()[own] != b.shape()[other]) {
      fail<ShapeError>("tensordot", "axis ", own, " of shape ", a.shape(), " and axis ", other,
                       " of shape ", b.shape(), " differ in length");
    }
    subscripts.operands[1][other] = subscripts.operands[0][own];
  }
  return contract("tensordot", {a, b}, subscripts, precision);
}

}  // namespace strida
