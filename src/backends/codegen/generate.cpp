#include "backends/codegen/generate.hpp"

#include "backends/codegen/library/calls.hpp"
#include "backends/codegen/loops/loop_schedules.hpp"
#include "backends/codegen/loops/tiling.hpp"
#include "backends/codegen/schedule/schedules.hpp"
#include "embedded/shared_prelude_text.hpp"
#include "ir/cost.hpp"
#include "ir/jam.hpp"
#include "ir/weights.hpp"

namespace strida::detail::codegen {
namespace {

std::optional<Generated> generate_stencil(const Kernel& kernel, const Limits& limits) {
  const std::optional<Kernel> stencil = as_stencil(kernel);
  if (!stencil) return std::nullopt;
  const std::optional<Kernel> patches = jam_stencil(*stencil);
  // A patch that has several columns and few loads a point gains nothing from shared memory.
  const auto points = patches ? std::ssize(patches->stores) / std::ssize(stencil->stores) : 0;
  if (points < 16 || cost_of(*patches).loads > 4 * points) {
    if (auto sheets = generate_sheets(*stencil, limits)) return sheets;
  }
  return patches ? std::optional(generate_patches(*patches, limits)) : std::nullopt;
}

}  // namespace

Generated generate(const Kernel& kernel, const Limits& limits) {
  // A thread that takes several points must leave enough threads to fill the device.
  if (!limits.is_cpu && kernel.row_count() >= int64_t{4096} * limits.compute_units) {
    if (auto stencil = generate_stencil(kernel, limits)) return std::move(*stencil);
  }
  if (const std::optional<Kernel> joined = jam_parts(kernel, JamFor::Gpu))
    return generate(*joined, limits);
  if (const std::optional<Kernel> words =
          limits.is_cpu ? std::nullopt : jam_weights(kernel, JamFor::Gpu))
    return generate_reduction(*words, limits);
  if (auto tiles = generate_scan_tiles(kernel, limits)) return std::move(*tiles);
  if (kernel.has_reduced_axes()) return generate_reduction(kernel, limits);
  if (auto boxes = limits.is_cpu ? std::nullopt : generate_boxes(kernel, limits))
    return std::move(*boxes);
  if (auto special = (limits.is_cpu ? generate_lines : generate_tiles)(kernel, limits))
    return std::move(*special);
  return generate_map(kernel, limits);
}

Generated generate(const LibraryCall& call, const Limits& limits) {
  if (call.op == &sort_op) return generate_sort(call, limits);
  if (call.op == &compact_op) return generate_compact(call, limits);
  if (call.op == &search_op) return generate_search(call, limits);
  if (call.op == &attention_op) return generate_attention(call, limits);
  if (call.op == &fft_op) return generate_transform(call, limits);
  if (call.op == &routine_op) return generate_routine(call, limits);
  if (auto product = generate_warpgroups(call, limits)) return std::move(*product);
  if (call.op == &gemm_op || call.op == &gemm_epilogue_op) return generate_matmul(call, limits);
  return generate_scatter(call, limits);
}

Generated generate(const KernelLoop& loop, const Limits& limits) {
  return std::visit([&](const auto& order) { return generate_loop(loop, order, limits); },
                    loop.order);
}

bool has_schedule_for(const KernelLoop& loop, const Limits& limits) {
  const auto* tiles = std::get_if<ByTile>(&loop.order);
  return tiles == nullptr || choose_tiling(loop, *tiles, limits).has_value();
}

bool is_bound_by_numbers(const Kernel& kernel, const Limits& limits) {
  // Fewer weights than this stay in registers, and leave a stencil bound by memory.
  constexpr int many_weights = 20;
  if (limits.is_cpu || product(kernel.extents) < int64_t{4096} * limits.compute_units) return false;
  if (const auto stencil =
          kernel.argument_count >= many_weights ? as_stencil(kernel) : std::nullopt) {
    // One that marches would hold its shared products from plane to plane, in too many registers.
    return cost_of(*stencil).loads >= many_weights && !marches_in_sheets(*stencil, limits);
  }
  return jam_weights(jam_parts(kernel, JamFor::Gpu).value_or(kernel), JamFor::Gpu).has_value();
}

bool gains_from_own_product(const LibraryCall& call, const Limits& limits) {
  return gains_from_warpgroups(call, limits) || is_shallow_product(call);
}

std::string_view shared_prelude() { return shared_prelude_text; }

}  // namespace strida::detail::codegen
