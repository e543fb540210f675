// Finding values in sorted order.
#include <strida/reduction.hpp>
#include <strida/sorting.hpp>

#include "core/text.hpp"
#include "graph/op_def.hpp"
#include "ir/library/ops.hpp"
#include "ops/index/indexing.hpp"

namespace strida {

using namespace detail;

namespace {

/// `a < b`, with NaN after every number.
Expr precedes(const Expr& a, const Expr& b) {
  if (!is_floating(b.dtype())) return a < b;
  return !((b <= a) | isnan(a));
}

Expr by_gathers(const Expr& table, const Expr& values, SearchSide side) {
  const DType dtype = index_type(table.size());
  Expr low = zeros_beside("searchsorted", table, values, values.shape(), dtype);
  // A binary search with the same steps for every value. Each is a kernel with one gather, whose
  // loads do not wait for one another.
  for (int64_t length = table.size(); length > 0;) {
    const int64_t step = std::max<int64_t>(length / 2, 1);
    const Expr probe =
        length == table.size() ? table(step - 1) : take(table(range(step - 1, none)), low);
    const Expr is_past =
        side == SearchSide::Left ? precedes(probe, values) : !precedes(values, probe);
    low = low + astype(is_past, dtype) * step;
    length -= step;
  }
  return astype(low, DType::Int64);
}

/// Other dtypes would not all be promoted exactly.
bool suits_one_kernel(const Expr& table, const Expr& values) {
  const auto is_taken = [](const Expr& x) {
    return x.dtype() == DType::Int32 || x.dtype() == DType::Int64 || x.dtype() >= DType::Float32;
  };
  return table.size() > 1 && values.size() > 0 && !values.node().is_number() && is_taken(table) &&
         is_taken(values);
}

constexpr OpDef search_def = {
    .name = "searchsorted",
    .infer =
        [](Inputs inputs, const Attributes& /*side*/) {
          return ValueTypes{{DType::Int64, inputs[1].shape()}};
        },
    .decompose =
        [](const Node& node, Inputs inputs) {
          return Values{by_gathers(inputs[0], inputs[1],
                                   node.parameters[0] != 0 ? SearchSide::Right : SearchSide::Left)};
        },
    .library = &search_op,
    .batch =
        [](const Node& node, Inputs inputs, InputSet batched) {
          return contains(batched, 0)
                     ? Values{}
                     : Values{make_op(*node.def, {inputs[0](0), inputs[1]}, node.parameters)};
        }};

}  // namespace

Expr functions::searchsorted(const Expr& sorted, const Expr& values, SearchSide side,
                             const std::optional<Expr>& sorter) {
  check_rank("searchsorted", sorted.shape(), 1);
  for (const DType dtype : {sorted.dtype(), values.dtype()}) {
    check_numeric("searchsorted", dtype);
    if (is_complex(dtype)) fail<DTypeError>("searchsorted", "it is not defined for ", dtype);
  }
  if (sorter && sorter->shape() != sorted.shape()) {
    fail<ShapeError>("searchsorted", "a sorter of shape ", sorter->shape(),
                     " does not match shape ", sorted.shape());
  }
  const Expr table = sorter ? take_as(Indexer::Sorter, sorted, *sorter, 0) : sorted;
  if (!suits_one_kernel(table, values)) return by_gathers(table, values, side);
  const auto [keys, sought] = promoted("searchsorted", table, values);
  return make_op(search_def, {keys, sought}, {side == SearchSide::Right ? 1 : 0});
}

Expr functions::isin(const Expr& x, const Expr& candidates, bool invert) {
  constexpr int64_t few = 32;  // Comparing with each costs less than sorting them.
  check_numeric("isin", std::max(x.dtype(), candidates.dtype()));
  Expr found = zeros_beside("isin", x, candidates, x.shape(), DType::Bool);
  if (x.rank() == 0) {
    found = any(x == candidates);
  } else if (candidates.rank() == 0) {
    found = x == candidates;
  } else if (candidates.size() <= few || is_complex(x.dtype()) || is_complex(candidates.dtype())) {
    found = reshape(any(flatten(x)(all_of_axis, newaxis) == flatten(candidates), 1), x.shape());
  } else {
    const Expr sorted = sort(flatten(candidates));
    found = take(sorted, searchsorted(sorted(range(0, -1)), x)) == x;
  }
  return invert ? !found : found;
}

}  // namespace strida
