#pragma once

#include <cstddef>
#include <vector>

namespace strida::detail {

/// The memory of some vectors' own arrays, with the allocator's bookkeeping.
template <class... T>
std::size_t heap_bytes(const std::vector<T>&... vectors) {
  return ((vectors.capacity() == 0 ? 0 : vectors.capacity() * sizeof(T) + 16) + ...);
}

}  // namespace strida::detail
