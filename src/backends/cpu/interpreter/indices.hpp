#pragma once

#include <cstddef>

#include "core/arithmetic.hpp"
#include "ir/ops.hpp"

namespace strida::detail::cpu {

/// How the indices in some memory are read and checked.
struct IndexReader {
  /// Reads `count` of them, `stride` elements apart, as positions in [0, length). Throws
  /// `IndexError` at one that is out of range.
  void read(const std::byte* first, int64_t stride, int64_t count, int64_t* positions) const;

  DType dtype;
  int64_t length;
  Indexer indexer;
};

}  // namespace strida::detail::cpu
