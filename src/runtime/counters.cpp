#include "runtime/counters.hpp"

#include <strida/inspect.hpp>

namespace strida {

constinit detail::Counters detail::counters;

Stats stats() {
  return {.kernels_launched = detail::counters.kernels_launched.load(),
          .kernels_compiled = detail::counters.kernels_compiled.load(),
          .bytes_allocated = detail::counters.bytes_allocated.load(),
          .plans_made = detail::counters.plans_made.load(),
          .kernels_loaded = detail::counters.kernels_loaded.load(),
          .traces = detail::counters.traces.load()};
}

}  // namespace strida
