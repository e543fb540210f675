// A record type that two compilers see, and what the host's makes of it.
#pragma once

#include <array>

#include <strida/dtype.hpp>

namespace shared {

template <class T, unsigned long count>
struct Series {
  std::array<T, count> values;
};
using Sample = Series<std::array<unsigned long, 2>, 3>;

strida::DType sample_dtype();

}  // namespace shared
