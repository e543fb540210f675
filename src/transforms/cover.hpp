// One view that holds several others, such as the shifted views of a stencil.
#pragma once

#include "transforms/tape.hpp"

namespace strida::detail::transforms {

struct Cover {
  struct Member {
    size_t position;  ///< Among the views that were given.
    /// Takes the box to that view. With none, they are the same.
    std::optional<AffineMap> map;
  };

  ViewRef box;  ///< No two of its elements share memory.
  std::vector<Member> members;
};

/// A few boxes that together hold some of a tape's views, and little else.
std::vector<Cover> covers_of(const Tape& tape, const Views& views);

inline bool are_the_same(const View& a, const View& b) {
  return a.storage->buffer == b.storage->buffer && a.address == b.address && are_one_input(a, b);
}

}  // namespace strida::detail::transforms
