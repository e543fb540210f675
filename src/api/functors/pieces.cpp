#include "api/functors/pieces.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <optional>

#include "ir/transposed_loads.hpp"

namespace strida::detail {
namespace {

constexpr int64_t block_threads = 256;
/// Leaves room below 2^31 for the threads that hang over the end.
constexpr int64_t most_points = int64_t{1} << 30;
/// On an H100, patches 16 threads wide transposed 2% faster than ones of 8, and 19% than 32.
constexpr int patch_lanes = 16;

/// `transposes` says that some operand runs down the rows.
Grid grid_for(const Shape& extents, bool transposes, int width, int count,
              const DeviceInfo& device) {
  constexpr int64_t shortest_line = 8;
  const int64_t columns = extents.empty() ? 1 : extents.back();
  const int64_t rows = product(extents) / columns;
  Grid::Walk walk = Grid::Walk::Flat;
  int64_t threads = block_threads;
  int64_t across = ceil_div(columns, width);
  int64_t side = 0;
  int64_t blocks = ceil_div(rows * across, threads * count);
  if (device.threads_are_lanes && columns >= shortest_line) {
    walk = Grid::Walk::Lines;
    threads = power_of_two_for(columns, transposes ? 32 : 512);
    side = (transposes ? 1024 : 512) / threads;
    across = ceil_div(columns, threads);
    blocks = ceil_div(rows, side) * across;
  } else if (transposes) {
    walk = Grid::Walk::Patches;
    const int64_t lanes = power_of_two_for(across, patch_lanes);
    side = std::countr_zero(static_cast<uint64_t>(lanes));
    across = ceil_div(across, lanes);
    blocks = ceil_div(rows, threads / lanes * count) * across;
  }
  const auto narrow = [](int64_t value) { return static_cast<std::uint32_t>(value); };
  return {walk,         narrow(blocks),  narrow(threads),
          narrow(rows), narrow(columns), Divisor::of(across),
          narrow(side)};
}

/// Halves a box until each part has few enough points and axes, and short enough offsets.
void cut(Shape origin, Shape extents, std::span<const Strides> operands, size_t most_axes,
         const std::function<void(const Shape&, const Shape&)>& visit) {
  std::optional<size_t> halved;
  for (size_t axis = 0; !halved && axis + most_axes < extents.size(); ++axis) {
    if (extents[axis] > 1) halved = axis;
  }
  for (size_t i = 0; !halved && i < operands.size(); ++i) {
    IntList spans = extents;
    for (size_t axis = 0; axis < spans.size(); ++axis) {
      spans[axis] = (extents[axis] - 1) * std::abs(operands[i][axis]);
    }
    if (std::accumulate(spans.begin(), spans.end(), int64_t{0}) < INT32_MAX) continue;
    halved = std::ranges::max_element(spans) - spans.begin();
  }
  if (!halved && product(extents) > most_points) {
    halved = std::ranges::find_if(extents, [](int64_t n) { return n > 1; }) - extents.begin();
  }
  if (!halved) return visit(origin, extents);

  const int64_t whole = extents[*halved];
  // A long axis is cut where its vectors stay aligned.
  extents[*halved] = whole > 2 * block_threads ? round_up(whole / 2, block_threads) : whole / 2;
  cut(origin, extents, operands, most_axes, visit);
  origin[*halved] += extents[*halved];
  extents[*halved] = whole - extents[*halved];
  cut(origin, extents, operands, most_axes, visit);
}

/// The axis along which the first load that is transposed is dense.
int first_transposed_axis(const Kernel& kernel) {
  const Analysis analysis(kernel);
  for (const Access& access : analysis.accesses()) {
    if (const int axis = transposed_axis(kernel, analysis, access); axis != absent) return axis;
  }
  return absent;
}

Strided strided_at(std::byte* buffer, int64_t offset, int size, const Strides& strides,
                   const Shape& extents, int width) {
  if (buffer == nullptr) return {};
  Strided operand = {buffer + offset * size, static_cast<std::int32_t>(strides.back()), {}, false};
  auto multiples = reinterpret_cast<std::intptr_t>(operand.data);
  for (size_t i = 0; i + 1 < extents.size(); ++i) {
    const int64_t stride = strides[strides.size() - 2 - i];
    operand.strides[i] = static_cast<std::int32_t>(stride);
    if (extents[extents.size() - 2 - i] > 1) multiples |= stride * size;
  }
  operand.is_aligned = strides.back() == 1 && multiples % (int64_t{width} * size) == 0;
  return operand;
}

}  // namespace

Divisor Divisor::of(int64_t value) {
  const Reciprocal reciprocal = reciprocal_of(value, 32);
  return {static_cast<std::uint32_t>(value), static_cast<std::uint32_t>(reciprocal.magic),
          static_cast<std::uint32_t>(reciprocal.shift)};
}

void cut_indices(const Shape& shape, const DeviceInfo& device, const VisitPiece& visit) {
  cut(filled(shape.size(), 0), shape, {}, max_rank, [&](const Shape& origin, const Shape& extents) {
    Piece piece = {
        grid_for(extents, false, 1, 1, device), origin, extents, false, nullptr, nullptr};
    visit(piece);
  });
}

void cut_transform(const Kernel& kernel, std::span<std::byte* const> buffers, int width, int count,
                   const DeviceInfo& device, const VisitPiece& visit) {
  const int down = first_transposed_axis(kernel);
  // Neighbouring rows must lie along that axis. A single element is one row of one.
  const auto reordered = [&](IntList list) {
    if (down != absent) std::rotate(&list[down], &list[down + 1], list.end() - 1);
    return list.empty() ? IntList{1} : list;
  };
  const Shape shape = reordered(kernel.extents);
  std::vector<Strides> strides;
  strides.reserve(kernel.index_exprs.size());
  for (const IndexExpr& expr : kernel.index_exprs) strides.push_back(reordered(expr.sum.axes));

  const size_t rank = std::min<size_t>(shape.size(), most_outer_axes + 1);
  std::vector<Strided> operands(buffers.size());
  cut(filled(shape.size(), 0), shape, strides, rank, [&](const Shape& origin, const Shape& box) {
    const Shape extents = std::span(box.data(), box.size()).last(rank);
    for (size_t i = 0; i < operands.size(); ++i) {
      const int64_t offset = std::inner_product(origin.begin(), origin.end(), strides[i].begin(),
                                                kernel.index_exprs[i].sum.constant);
      operands[i] = strided_at(buffers[i], offset, size_of(kernel.buffers[i].dtype), strides[i],
                               extents, width);
    }
    bool in_vectors = operands.back().is_aligned && extents.back() >= width;
    const Grid grid = grid_for(extents, down != absent, in_vectors ? width : 1, count, device);
    if (grid.walk == Grid::Walk::Lines) {
      in_vectors = std::ranges::all_of(operands, [](const Strided& operand) {
        return operand.data == nullptr || operand.step == 1;
      });
    }
    Piece piece = {grid, {}, extents, in_vectors, operands.data(), nullptr};
    visit(piece);
  });
}

}  // namespace strida::detail
