// Some workloads as a user's functors, in a library that each device's own compiler builds.
#pragma once

#include <strida/strida.hpp>

namespace bench {

using RunFunctor = void (*)(const strida::Tensor* inputs, const strida::Tensor& output);
/// The type of `strida_find_functor`. It gives null for a workload that has no such form.
using FindFunctor = RunFunctor(const char* workload);

}  // namespace bench
