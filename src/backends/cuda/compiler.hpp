// NVRTC, which needs no GPU.
#pragma once

#include <string>
#include <string_view>

namespace strida::detail::cuda {

/// Device code that is particular to CUDA.
std::string_view prelude();

/// Names the compiler and its options for an architecture, such as 90 for sm_90. Throws a
/// `DeviceError` if NVRTC is missing.
std::string toolchain(int architecture);

/// Machine code for the architecture, or PTX if NVRTC is older than it. Throws `DeviceError`.
std::string compile(const std::string& source, int architecture);

}  // namespace strida::detail::cuda
