// Selecting by truth values.
#include <strida/creation.hpp>
#include <strida/reduction.hpp>

#include "api/assign.hpp"
#include "api/indexing.hpp"
#include "core/text.hpp"
#include "graph/op_def.hpp"
#include "ops/index/indexing.hpp"

namespace strida {

using namespace detail;

namespace {

/// The shape of what a mask selects, with this length for its first axis.
Shape selected_shape(const char* operation, const Shape& shape, const Expr& mask, int64_t count) {
  if (mask.dtype() != DType::Bool)
    fail<DTypeError>(operation, "a mask must be bool, not ", mask.dtype());
  const size_t rank = mask.shape().size();
  if (!mask_fits(mask.shape(), shape, 0)) {
    fail<ShapeError>(operation, "a mask of shape ", mask.shape(),
                     " does not match the first axes of shape ", shape);
  }
  Shape result = {count};
  for (size_t axis = rank; axis < shape.size(); ++axis) result.push_back(shape[axis]);
  return result;
}

/// Its inputs are those of `compact_op`, and its attribute is the number of true elements.
ValueTypes infer_compacted(Inputs inputs, const Attributes& count) {
  return {{inputs.size() > 2 ? inputs[2].dtype() : DType::Int64, count, true}};
}

constexpr OpDef compact_def = {.name = "nonzero", .infer = infer_compacted, .library = &compact_op};

constexpr OpDef select_def = {
    .name = "masked_select",
    .infer =
        [](Inputs inputs, const Attributes& count) {
          return ValueTypes{{inputs[2].dtype(), spliced(inputs[2].shape(), 0, count)}};
        },
    .decompose =
        [](const Node& node, Inputs inputs) {
          return Values{take(inputs[2], make_op(compact_def, inputs.first(2), node.parameters), 0)};
        },
    // Dense elements are moved with no list of their positions.
    .lower =
        [](const Node& node, Inputs inputs, const DeviceInfo& /*device*/) {
          const View* x = inputs[2].node().view.get();
          return x != nullptr && x->layout.rank() == 1 && x->layout.is_contiguous(Order::RowMajor)
                     ? Values{make_op(compact_def, inputs, node.parameters)}
                     : Values{};
        }};

/// A mask that has elements, as `compact_op` takes it. Making it waits for the device.
struct CountedMask {
  explicit CountedMask(const Expr& mask)
      : flags(asarray(mask, {.order = Order::RowMajor}).reshape({-1})) {
    const int64_t whole = flags.size() / compacted_row;
    const Tensor counts = empty({ceil_div(flags.size(), compacted_row)},
                                {.dtype = DType::Int64, .device = flags.device()});
    const Tensor rows = flags(range(0, whole * compacted_row)).reshape({whole, compacted_row});
    if (whole > 0) counts(range(0, whole)) = count_nonzero(rows, 1);
    if (whole < counts.size()) counts(whole) = count_nonzero(flags(range(rows.size(), none)));
    ends = counts.size() > 1 ? Tensor(cumulative_sum(counts)) : counts;
    count = ends.at<int64_t>(-1);
  }

  Tensor flags;
  Tensor ends;
  int64_t count = 0;
};

}  // namespace

Tensor detail::true_positions(const char* operation, const Expr& mask) {
  check_can_count(operation);
  if (mask.size() > 0) {
    if (const CountedMask all(mask); all.count > 0)
      return make_op(compact_def, {all.flags, all.ends}, {all.count});
  }
  return empty({0}, {.dtype = DType::Int64, .device = mask.device()});
}

Tensor functions::masked_select(const Expr& x, const Expr& mask) {
  check_numeric("masked_select", x.dtype());
  const Shape rows = selected_shape("masked_select", x.shape(), mask, mask.size());
  Backend* backend = common_backend("masked_select", x.node().backend, mask.node().backend);
  const Expr placed(make_affine(
      typed(mask).node(), broadcast_map("masked_select", mask.shape(), mask.shape()), backend));
  if (mask.size() > 0) {
    check_can_count("masked_select");
    if (const CountedMask all(placed); all.count > 0)
      return make_op(select_def, {all.flags, all.ends, reshape(typed(x), rows)}, {all.count});
  }
  return empty(spliced(rows, 0, {0}), {.dtype = x.dtype(), .device = placed.device()});
}

void functions::masked_assign(Target target, const Expr& mask, const Expr& values) {
  constexpr const char* operation = "masked_assign";
  const Tensor& tensor = target.tensor;
  Shape selected = selected_shape(operation, tensor.shape(), mask, 1);
  check_numeric(operation, tensor.dtype());
  check_writable(operation, tensor.view());
  check_device(operation, tensor.view(), mask.node());
  check_device(operation, tensor.view(), values.node());

  const int first = values.rank() - static_cast<int>(selected.size());
  const bool differ = first >= 0 && values.shape()[first] != 1;
  Expr chosen = mask;
  if (differ) {
    check_can_count(operation);
    chosen = asarray(mask, {.device = tensor.device()});
    selected[0] = count_nonzero(chosen).item<int64_t>();
  }
  check_value(operation, values.node(), selected, tensor.dtype());
  Expr spread = cast(operation, values, tensor.dtype());
  if (selected[0] == 0 || mask.size() == 0 || tensor.size() == 0) return;
  if (first >= 0)
    spread = reshape(
        spread, std::span(values.shape().data(), values.rank()).subspan(first + (differ ? 0 : 1)));
  // Before the first true element the count less one is -1, which is in range and not used.
  if (differ) spread = take(spread, reshape(cumulative_sum(flatten(chosen)) - 1, mask.shape()), 0);
  Shape column = mask.shape();
  column.resize(tensor.rank(), 1);
  assign_as(operation, tensor, where(reshape(chosen, column), spread, tensor));
}

std::vector<Tensor> functions::nonzero(const Expr& x) {
  if (x.rank() == 0) fail<ShapeError>("nonzero", "a 0-d operand has no axis to give indices for");
  const Tensor flat = true_positions("nonzero", cast("nonzero", x, DType::Bool));
  if (x.rank() == 1) return {flat};
  std::vector<Tensor> indices(x.rank());
  std::vector<Assignment> assignments;
  Expr rest = astype(flat, x.size() <= UINT32_MAX ? DType::UInt32 : DType::UInt64);
  for (size_t axis = indices.size(); axis-- > 0;) {
    const int64_t length = x.size() == 0 ? 1 : x.shape()[axis];
    const Expr above = floor_divide(rest, length);
    indices[axis] = empty_like(flat);
    assignments.emplace_back(indices[axis], axis == 0 ? rest : rest - above * length);
    rest = above;
  }
  assign(assignments);
  return indices;
}

}  // namespace strida
