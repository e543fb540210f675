#pragma once

#include "ir/kernel.hpp"

namespace strida::detail {

/// Drops the instructions, index expressions and reduced axes that no store needs. Buffers and
/// arguments keep their numbers.
void remove_dead_code(Kernel& kernel);

/// Walks memory in its own order: turns axes to run forward, sorts them by stride, and merges those
/// that every index expression treats as one. Reduced axes whose order gives a position or a scan
/// keep it.
void arrange_axes(Kernel& kernel);

/// Its two halves.
void sort_axes(Kernel& kernel);
void merge_axes(Kernel& kernel);

}  // namespace strida::detail
