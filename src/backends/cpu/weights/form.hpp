// The form of a product of quantised weights with a vector that the CPU has a loop for.
#pragma once

#include <optional>

#include "ir/jam.hpp"

namespace strida::detail::cpu {

/// A kernel's one sum, in float32, of `(((matrix >> shift) & mask) + zero) * scale * vector` for
/// each field that an element of the matrix packs. It has an axis of rows, perhaps one of groups,
/// and a last one along which the matrix is dense. The numbers are instructions; one that is
/// `absent` is left out.
struct WeightForm {
  struct Field {
    int shift = absent;  ///< This and the mask are the same everywhere.
    int mask = absent;
    int vector = absent;  ///< The same for all rows.
  };

  static std::optional<WeightForm> of(const Kernel& kernel);

  int sum = absent;
  int matrix = absent;  ///< A load of integers that have 8 or 32 bits.
  int zero = absent;    ///< This and the scale are the same all along a group.
  int scale = absent;
  bool subtracts_zero = false;
  std::vector<Field> fields;
};

}  // namespace strida::detail::cpu
