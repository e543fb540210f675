#include "runtime/backend.hpp"

#include <utility>

namespace strida::detail {

Backend::Backend(DeviceInfo info)
    : info_(std::move(info)),
      pools_{Pool(*this, Memory::Device), Pool(*this, Memory::Shared),
             Pool(*this, Memory::Pinned)} {}

}  // namespace strida::detail
