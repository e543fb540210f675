#include "backends/cpu/kernel_loops/stencils.hpp"

#include <algorithm>

namespace strida::detail::cpu {

std::vector<int64_t> lags_of(const ByTile& order, size_t axis, int64_t iterations) {
  std::vector<int64_t> lags;
  std::vector<int64_t> written(order.fields.size(), INT32_MIN);
  std::vector<int64_t> read(order.fields.size(), 0);
  int64_t lag = 0;
  for (int64_t i = 0; i < iterations; ++i) {
    for (const ByTile::Stage& stage : order.stages) {
      for (const ByTile::Read& own : stage.reads)
        lag = std::max(lag, written[own.field] + std::abs(own.offset[axis]));
      for (const int field : stage.writes) lag = std::max(lag, read[field]);
      for (const ByTile::Read& own : stage.reads)
        read[own.field] = std::max(read[own.field], lag + std::abs(own.offset[axis]));
      for (const int field : stage.writes) written[field] = lag;
      lags.push_back(lag);
    }
  }
  lags.push_back(std::max(lag, std::ranges::max(read)));
  return lags;
}

}  // namespace strida::detail::cpu
