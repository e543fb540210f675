#if defined(__x86_64__) && defined(__clang__)
#include <sleef.h>

#include "backends/cpu/simd/sleef_calls.hpp"

namespace strida::detail::cpu::sleef {

#define STRIDA_DEFINE(Name, name, arity, ulps, ...)                                 \
  STRIDA_SLEEF_CALL(name, float, __m256, Sleef_finz_##name##f8_##ulps##avx2, arity) \
  STRIDA_SLEEF_CALL(name, double, __m256d, Sleef_finz_##name##d4_##ulps##avx2, arity)
STRIDA_SLEEF_FUNCTIONS(STRIDA_DEFINE)

}  // namespace strida::detail::cpu::sleef
#endif
