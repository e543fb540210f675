#pragma once

#include <strida/detail/host_device.hpp>

namespace strida::detail {

/// An element, as a functor is given it.
template <class T>
STRIDA_HOST_DEVICE const T& element_at(const T* address) {
  return *address;
}

/// In a tensor any byte but 0 is true, while C++ allows a `bool` only 0 and 1.
STRIDA_HOST_DEVICE inline bool element_at(const bool* address) {
  return *reinterpret_cast<const unsigned char*>(address) != 0;
}

}  // namespace strida::detail
