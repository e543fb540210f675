// NVRTC, which needs no GPU.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace strida::detail::cuda {

/// Device code that is particular to CUDA.
std::string_view prelude();

struct Nvrtc;

class Compiler {
 public:
  /// Finds an NVRTC that has the architecture, such as 90 for sm_90, and whose code a driver for
  /// that major version of CUDA can load. Throws a `DeviceError` that says why there is none.
  Compiler(int architecture, int driver_major);

  /// Names the compiler and its options.
  const std::string& name() const { return name_; }

  /// Machine code for the architecture, or PTX if NVRTC is older than it. Throws `DeviceError`.
  std::string compile(const std::string& source) const;

 private:
  std::shared_ptr<const Nvrtc> api_;
  std::vector<std::string> options_;
  std::string name_;
};

}  // namespace strida::detail::cuda
