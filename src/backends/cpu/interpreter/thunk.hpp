#pragma once

#include <memory>
#include <string>

#include "backends/cpu/interpreter/errands.hpp"
#include "runtime/backend.hpp"

namespace strida::detail::cpu {

class DescribedThunk : public Thunk {
 public:
  virtual std::string describe(const Kernel& kernel) const = 0;
};

class CpuThunk : public DescribedThunk {
 public:
  /// Does all of an element-wise kernel on the calling thread. Several may do so at once.
  virtual void run_alone(std::byte* const* buffers, const uint64_t* arguments,
                         const Errands& errands) const = 0;
};

std::unique_ptr<CpuThunk> thunk_for(Kernel kernel);

}  // namespace strida::detail::cpu
