#include "ir/transposed_loads.hpp"

#include <cmath>

namespace strida::detail {

int transposed_axis(const Kernel& kernel, const Analysis& analysis, const Access& load,
                    Fetch fetch) {
  if (kernel.rank() < 2) return absent;
  const int last = static_cast<int>(kernel.rank()) - 1;
  const int contiguous = analysis.fastest_axis(load);
  if (contiguous != last)
    return std::abs(analysis.stride(load, last)) > fetch.free_stride ? contiguous : absent;

  if (kernel.extents[last] * size_of(kernel.dtype_of(load)) >= fetch.line_bytes) return absent;
  const int next = analysis.fastest_axis(load, ~axis_bit(last));
  return next != last - 1 && analysis.stride(load, last - 1) != 0 ? next : absent;
}

}  // namespace strida::detail
