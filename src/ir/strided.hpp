#pragma once

#include "ir/kernel.hpp"

namespace strida::detail {

/// Adds a buffer that has these strides, and gives the access to its element at each point. The
/// first call gives the kernel its axes; the shape must be the same on every call.
Access add_strided_buffer(Kernel& kernel, Buffer buffer, const Layout& layout);

}  // namespace strida::detail
