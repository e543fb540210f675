// Reverse mode over graphs: a graph of tangents, run backwards.
#pragma once

#include <functional>

#include "ops/derivatives/maps.hpp"

namespace strida::detail {

/// What flows back into the leaves that some tangents are linear in.
struct Transposed {
  struct Dense {
    Ref<const View> leaf;
    Expr cotangent;
  };
  /// For a leaf that is gathered from, and may be far larger than what it gets.
  struct Sparse {
    Ref<const View> leaf;
    Spill spill;
  };

  std::vector<Dense> dense;
  std::vector<Sparse> sparse;
};

/// Each tangent comes with its cotangent. `is_linear` picks the leaves.
Transposed transpose(std::span<const std::pair<Expr, Expr>> tangents,
                     const std::function<bool(const View&)>& is_linear);

}  // namespace strida::detail
