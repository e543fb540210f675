#include "backends/codegen/generate.hpp"

#include "backends/codegen/schedules.hpp"
#include "embedded/shared_prelude_text.hpp"

namespace strida::detail::codegen {

Generated generate(const Kernel& kernel, const Limits& limits) {
  if (kernel.has_reduced_axes()) return generate_fold(kernel, limits);
  if (auto special = (limits.is_cpu ? generate_lines : generate_tiles)(kernel, limits))
    return std::move(*special);
  return generate_map(kernel, limits);
}

std::string_view shared_prelude() { return shared_prelude_text; }

}  // namespace strida::detail::codegen
