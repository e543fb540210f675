// Cutting the work of a user's functor into launches for a device.
#pragma once

#include <functional>
#include <span>

#include <strida/detail/launch.hpp>

#include "runtime/backend.hpp"

namespace strida::detail {

using VisitPiece = std::function<void(Piece& piece)>;

/// One thread for each index of a shape that is not empty.
void cut_indices(const Shape& shape, const DeviceInfo& device, const VisitPiece& visit);

/// For a kernel of plain loads, a `Call` and a store, with an address for each buffer or null for a
/// number. A thread takes `count` vectors of `width` elements where the output allows.
void cut_transform(const Kernel& kernel, std::span<std::byte* const> buffers, int width, int count,
                   const DeviceInfo& device, const VisitPiece& visit);

}  // namespace strida::detail
