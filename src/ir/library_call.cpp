#include "ir/library_call.hpp"

#include <algorithm>
#include <numeric>

namespace strida::detail {
namespace {

Product::Matrix matrix_of(const Layout& layout) {
  const size_t row = layout.shape().size() - 2;
  return {layout.shape()[row], layout.shape()[row + 1], layout.strides()[row],
          layout.strides()[row + 1]};
}

IntList without_matrix(IntList list) {
  list.resize(list.size() - 2);
  return list;
}

}  // namespace

bool takes_layout(CallAttributes::Type type, const Layout& layout) {
  if (type == CallAttributes::Type::Scatter || type == CallAttributes::Type::ScatterAdd)
    return true;
  if (type != CallAttributes::Type::Matmul) return layout.is_contiguous(Order::RowMajor);
  const Product::Matrix matrix = matrix_of(layout);
  return matrix.leading() || matrix.transposed().leading();
}

void LoopNest::merge() {
  LoopNest merged{{}, std::vector<Strides>(strides.size())};
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    if (extents[axis] == 1) continue;
    bool continues = !merged.extents.empty();
    for (size_t i = 0; continues && i < strides.size(); ++i)
      continues = merged.strides[i].back() == wrapping_product(strides[i][axis], extents[axis]);
    if (!continues) merged.extents.push_back(1);
    merged.extents.back() *= extents[axis];
    for (size_t i = 0; i < strides.size(); ++i) {
      merged.strides[i].resize(merged.extents.size());
      merged.strides[i].back() = strides[i][axis];
    }
  }
  *this = std::move(merged);
}

int64_t LoopNest::offset(size_t operand, int64_t position) const {
  int64_t total = 0;
  for (size_t axis = extents.size(); position != 0 && axis-- > 0; position /= extents[axis])
    total += position % extents[axis] * strides[operand][axis];
  return total;
}

Scattering::Scattering(const LibraryCall& call)
    : nest{{}, std::vector<Strides>(Place + 1)},
      length(call.result().layout.shape()[call.attributes.axis]),
      step(call.result().layout.strides()[call.attributes.axis]),
      places(length) {
  const size_t scattered = call.attributes.axis;
  const Layout& indices = call.operands[0].layout;
  const Strides& values = call.operands[1].layout.strides();
  const Strides& target = call.result().layout.strides();
  may_differ = !call.attributes.has_distinct_indices && indices.shape()[scattered] > 1 &&
               values[scattered] != 0;

  std::vector<size_t> order(target.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t axis) { return std::abs(target[axis]); });
  Strides place = filled(target.size(), 0);
  for (const size_t axis : order) {
    if (axis == scattered || indices.strides()[axis] == 0) continue;
    place[axis] = places;
    places *= indices.shape()[axis];
  }
  std::ranges::reverse(order);
  for (const size_t axis : order) {
    nest.extents.push_back(indices.shape()[axis]);
    nest.strides[Indices].push_back(indices.strides()[axis]);
    nest.strides[Values].push_back(values[axis]);
    nest.strides[Target].push_back(axis == scattered ? 0 : target[axis]);
    nest.strides[Order].push_back(axis == scattered ? 1 : 0);
    nest.strides[Place].push_back(place[axis]);
  }
  nest.merge();
  if (nest.extents.empty()) nest = {{1}, std::vector<Strides>(Place + 1, {0})};
}

std::optional<int64_t> Product::Matrix::leading() const {
  if (rows > 1 && row_stride != 1) return std::nullopt;
  if (columns == 1) return rows;
  return column_stride >= rows ? std::optional(column_stride) : std::nullopt;
}

Product::Product(const LibraryCall& call)
    : a(matrix_of(call.operands[0].layout)),
      b(matrix_of(call.operands[1].layout)),
      c(matrix_of(call.result().layout)),
      stack{without_matrix(call.result().layout.shape()), {}} {
  for (const LibraryCall::Operand& operand : call.operands)
    stack.strides.push_back(without_matrix(operand.layout.strides()));
  stack.merge();
}

std::optional<Gemm> Gemm::of(const Product& product) {
  const bool swaps = !product.c.leading();
  const Product::Matrix first = swaps ? product.b.transposed() : product.a;
  const Product::Matrix second = swaps ? product.a.transposed() : product.b;
  bool fits = true;
  const auto narrow = [&](int64_t value) {
    fits &= value <= INT32_MAX;
    return static_cast<int>(value);
  };
  const auto leading = [&](const Product::Matrix& matrix) {
    return narrow(matrix.leading().value_or(matrix.transposed().leading().value_or(INT64_MAX)));
  };
  const Gemm gemm = {swaps,
                     !first.leading(),
                     !second.leading(),
                     narrow(first.rows),
                     narrow(second.columns),
                     narrow(first.columns),
                     leading(first),
                     leading(second),
                     leading(product.c)};
  return fits ? std::optional(gemm) : std::nullopt;
}

}  // namespace strida::detail
