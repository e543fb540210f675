// Hand-written SYCL kernels, in a library of their own because only icpx can compile them.
#pragma once

#include <cstddef>

#include "eigen_peer.hpp"

namespace bench {

/// Several ways to write one workload. The benchmark races them all, and reports the best.
class SyclPeer {
 public:
  virtual ~SyclPeer() = default;
  virtual int variants() const = 0;
  /// Runs one, and waits for it.
  virtual void run(int variant) = 0;
  /// Copies the result to the host, and then spoils it on the device.
  virtual void take_result(float* out) = 0;
};

/// The type of `strida_sycl_peer`. It gives null for a workload that has no hand-written form.
using MakeSyclPeer = SyclPeer*(const char* workload, const char* device_name,
                               const Operands& operands);

}  // namespace bench
