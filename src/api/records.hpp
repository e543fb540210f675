// Records are only ever moved, so the planner sees them as arrays of words.
#pragma once

#include "graph/node.hpp"

namespace strida::detail {

/// The widest unsigned dtype that tiles the records of both views, at their addresses.
DType word_for(const View& a, const View& b);

/// The records with a last axis that runs over their words.
inline Ref<const View> as_words(const View& records, DType word) {
  return part_of(records, word, 0, {size_of(records.dtype) / size_of(word)});
}

}  // namespace strida::detail
