#include "backends/codegen/generate.hpp"

#include "backends/codegen/library/calls.hpp"
#include "backends/codegen/schedule/schedules.hpp"
#include "embedded/shared_prelude_text.hpp"

namespace strida::detail::codegen {

Generated generate(const Kernel& kernel, const Limits& limits) {
  if (kernel.has_reduced_axes()) return generate_fold(kernel, limits);
  if (auto special = (limits.is_cpu ? generate_lines : generate_tiles)(kernel, limits))
    return std::move(*special);
  return generate_map(kernel, limits);
}

Generated generate(const Routine& routine, const Limits& limits) {
  switch (routine.task.type) {
    case Task::Type::Sort: return generate_sort(routine, limits);
    case Task::Type::Compact: return generate_compact(routine, limits);
    case Task::Type::Matmul: return generate_matmul(routine, limits);
    default: return generate_scatter(routine, limits);
  }
}

std::string_view shared_prelude() { return shared_prelude_text; }

}  // namespace strida::detail::codegen
