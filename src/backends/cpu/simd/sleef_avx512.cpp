#if defined(__x86_64__) && defined(__clang__)
#include <sleef.h>

#include "backends/cpu/simd/sleef_calls.hpp"

namespace strida::detail::cpu::sleef {

#define STRIDA_DEFINE(Name, name, arity, ulps, ...)                                     \
  STRIDA_SLEEF_CALL(name, float, __m512, Sleef_finz_##name##f16_##ulps##avx512f, arity) \
  STRIDA_SLEEF_CALL(name, double, __m512d, Sleef_finz_##name##d8_##ulps##avx512f, arity)
STRIDA_SLEEF_FUNCTIONS(STRIDA_DEFINE)

}  // namespace strida::detail::cpu::sleef
#endif
