#include "ir/weights.hpp"

#include <algorithm>

#include "ir/analysis.hpp"
#include "ir/cost.hpp"
#include "ir/rebuilder.hpp"
#include "ir/unroll.hpp"

namespace strida::detail {
namespace {

/// The factors of `weight * scale * other`.
struct ScaledTerm {
  int weight;
  int other;
};

/// Lists the terms of a sum. False unless each is a `Term` of a product with `scale`.
bool list_scaled_terms(const Kernel& kernel, int sum, int scale, std::vector<ScaledTerm>& terms) {
  const Instruction& step = kernel.instructions[sum];
  if (applies(step, ScalarOp::Add)) {
    return list_scaled_terms(kernel, step.operands[0], scale, terms) &&
           list_scaled_terms(kernel, step.operands[1], scale, terms);
  }
  for (int i = 0; i < 4 && applies(step, ScalarOp::Term); ++i) {
    const Instruction& scaled = kernel.instructions[step.operands[i / 2]];
    if (!applies(scaled, ScalarOp::Multiply) || scaled.operands[i % 2] != scale) continue;
    terms.push_back({scaled.operands[1 - i % 2], step.operands[1 - i / 2]});
    return true;
  }
  return false;
}

/// The new number of a sum of terms, with a scale taken out of it if they share one. Only a matrix
/// product has `Term`s, and it does not promise their roundings.
int with_scale_outside(const Kernel& kernel, int sum, Rebuilder& builder,
                       const std::vector<int>& values) {
  const auto apply = [&](ScalarOp op, int a, int b) {
    return builder.intern({.type = Instruction::Type::Apply,
                           .dtype = kernel.instructions[sum].dtype,
                           .op = op,
                           .operands = {a, b, absent}});
  };
  const Instruction* first = &kernel.instructions[sum];
  while (applies(*first, ScalarOp::Add)) first = &kernel.instructions[first->operands[0]];
  for (int i = 0; i < 4 && applies(*first, ScalarOp::Term); ++i) {
    const int scale = kernel.instructions[first->operands[i / 2]].operands[i % 2];
    std::vector<ScaledTerm> terms;
    if (!list_scaled_terms(kernel, sum, scale, terms) || terms.size() < 2) continue;
    int total = absent;
    for (const auto [weight, other] : terms) {
      const int term = apply(ScalarOp::Term, values[weight], values[other]);
      total = total == absent ? term : apply(ScalarOp::Add, total, term);
    }
    return apply(ScalarOp::Term, total, values[scale]);
  }
  return values[sum];
}

Kernel with_scales_outside(const Kernel& kernel) {
  Rebuilder builder(kernel, kernel.extents);
  Rebuilder::Copy copy = builder.start_copy([](AffineExpr& /*sum*/) {});
  for (Instruction step : kernel.instructions) {
    if (step.type != Instruction::Type::Reduce || step.reducer != Reducer::Sum) {
      builder.add(copy, step);
      continue;
    }
    step.operands[0] = with_scale_outside(kernel, step.operands[0], builder, copy.values);
    copy.values.push_back(builder.intern(step));
  }
  builder.add_stores(copy);
  return builder.finish();
}

}  // namespace

std::optional<Kernel> jam_fields(const Kernel& kernel) {
  if (kernel.rank() < kernel.outer_rank + 2 || kernel.extents.back() > most_fields ||
      !lookups_of(kernel).empty())
    return std::nullopt;
  const Analysis analysis(kernel);
  const auto is_packed = [&](const Access& load) {
    const IntList& strides = kernel.offset_of(load).axes;
    return is_integer(kernel.dtype_of(load)) && analysis.irregular_axes(load) == 0 &&
           strides[0] != 0 && strides[-2] == 1 && strides[-1] == 0;
  };
  if (std::ranges::none_of(analysis.loads(), is_packed) || !only_folds(kernel, analysis))
    return std::nullopt;
  return unrolled(kernel, kernel.rank() - 1, kernel.extents.back());
}

std::optional<Kernel> jam_weights(const Kernel& kernel, JamFor device) {
  constexpr int64_t point_bytes = 8;
  if (!kernel.has_reduced_axes() || kernel.outer_rank != 1 || kernel.row_count() < 1024 ||
      kernel.row_length() < 64 || (kernel.in_place && kernel.row_count() % most_jammed_rows != 0) ||
      kernel.stores.size() > 1 || cost_of(kernel).work() > 128 || !lookups_of(kernel).empty())
    return std::nullopt;
  if (const auto whole = device == JamFor::Gpu ? jam_fields(kernel) : std::nullopt)
    return jam_weights(*whole, device);
  const Analysis analysis(kernel);
  const Access& matrix = analysis.largest_access();
  const DType dtype = kernel.dtype_of(matrix);
  const size_t last = kernel.rank() - 1;
  if (is_inexact(dtype) || analysis.irregular_axes(matrix) != 0 ||
      kernel.offset_of(matrix).axes[last] != 1 || !only_folds(kernel, analysis))
    return std::nullopt;
  int vector_bytes = 0;
  for (const Access& load : analysis.loads()) {
    const AxisMask axes = analysis.access_axes(load);
    if (axes != 0 && !contains(axes, 0)) vector_bytes += size_of(kernel.dtype_of(load));
  }
  if (vector_bytes < 4 * size_of(dtype)) return std::nullopt;
  const Kernel rows = unrolled(kernel, 0, most_jammed_rows);
  // With a whole group in a point, its scales would seem to be the matrix.
  int64_t count = point_bytes / size_of(dtype);
  while (count > 1 && (rows.extents.back() % count != 0 || rows.extents.back() == count))
    count /= 2;
  if (device == JamFor::Cores || count <= 1) return rows;
  return with_scales_outside(unrolled(rows, rows.rank() - 1, count, Spacing::Adjacent));
}

}  // namespace strida::detail
