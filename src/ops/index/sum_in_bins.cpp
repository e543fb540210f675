#include "ops/index/sum_in_bins.hpp"

#include <algorithm>

#include <strida/reduction.hpp>

#include "graph/op_def.hpp"
#include "ops/index/scatter.hpp"

namespace strida::detail {
namespace {

Expr added(const Expr& sums, const Expr& bins, const Expr& weights, int axis = 0) {
  return scatter_added(sums, bins, weights,
                       {.first = static_cast<std::uint8_t>(axis), .indexer = Indexer::ScatterAdd});
}

Values in_one_copy(const Node& node, Inputs inputs) {
  const Expr sums = zeros_beside(inputs[0], node.shape, compute_type(node.dtype));
  return {promote("bincount", added(sums, inputs[0], inputs[1]), node.dtype)};
}

/// Threads that add to the same few bins would wait for one another, so there are several copies of
/// them. Neighbours on a GPU take different copies, and each core of a CPU takes its own.
Values in_several_copies(const Node& node, Inputs inputs, const DeviceInfo& device) {
  const Expr& bins = inputs[0];
  const Expr& weights = inputs[1];
  const int64_t length = node.shape[0];
  const bool across = device.is_gpu;
  const int64_t copies =
      std::min<int64_t>(bins.size() / std::max<int64_t>(16 * length, 4096), across ? 1024 : 64);
  const bool only_counts = weights.rank() == 0 && is_integer(node.dtype);
  if (copies <= 1 || (across && only_counts && length <= most_shared_counts)) return {};

  const int64_t chunk = bins.size() / copies;
  const auto part = [&](const Expr& whole, const Index& index, const Shape& shape) {
    return whole.rank() == 0 ? whole : reshape(whole(index), shape);
  };
  const Index even = range(0, chunk * copies);
  const Shape chunks = across ? Shape{chunk, copies} : Shape{copies, chunk};
  const Expr empty = zeros_beside(bins, across ? Shape{length, copies} : Shape{copies, length},
                                  compute_type(node.dtype));
  const Expr sums =
      sum(added(empty, part(bins, even, chunks), part(weights, even, chunks), across ? 0 : 1),
          across ? 1 : 0);
  const Index rest = range(chunk * copies, none);
  return {promote("bincount", added(sums, bins(rest), part(weights, rest, {bins.size() % copies})),
                  node.dtype)};
}

/// Its attribute is the length.
constexpr OpDef bins_def = {.name = "bincount",
                            .infer =
                                [](Inputs inputs, const Attributes& length) {
                                  return ValueTypes{{inputs[1].dtype(), length}};
                                },
                            .decompose = in_one_copy,
                            .lower = in_several_copies};

}  // namespace

Expr sum_in_bins(const Expr& bins, const Expr& weights, int64_t length) {
  return make_op(bins_def, {bins, weights}, {length});
}

}  // namespace strida::detail
