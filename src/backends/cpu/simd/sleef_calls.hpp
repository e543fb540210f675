// The functions that are SLEEF's, and a way for clang to call them. It passes a vector in a
// register only if the whole file is compiled for that instruction set, so each set's calls are in
// a file of their own, and take memory. That makes `log` 30% slower than g++'s direct call.
#pragma once

// Each row: the op, its C name, its arity, SLEEF's accuracy class, and its float32 and float64
// limits for `repair`.
#define STRIDA_SLEEF_FUNCTIONS(ROW)             \
  ROW(Pow, pow, 2, u10, 1e38, 1e308)            \
  ROW(Hypot, hypot, 2, u05, INFINITY, INFINITY) \
  ROW(Atan2, atan2, 2, u10, INFINITY, INFINITY) \
  ROW(Exp, exp, 1, u10, INFINITY, 709)          \
  ROW(Expm1, expm1, 1, u10, 88, 709)            \
  ROW(Log, log, 1, u35, INFINITY, INFINITY)     \
  ROW(Log1p, log1p, 1, u10, 1e37, 1e306)        \
  ROW(Log2, log2, 1, u10, INFINITY, INFINITY)   \
  ROW(Log10, log10, 1, u10, INFINITY, INFINITY) \
  ROW(Sin, sin, 1, u35, INFINITY, INFINITY)     \
  ROW(Cos, cos, 1, u35, INFINITY, INFINITY)     \
  ROW(Tan, tan, 1, u10, INFINITY, INFINITY)     \
  ROW(Asin, asin, 1, u35, INFINITY, INFINITY)   \
  ROW(Acos, acos, 1, u35, INFINITY, INFINITY)   \
  ROW(Atan, atan, 1, u35, INFINITY, INFINITY)   \
  ROW(Sinh, sinh, 1, u10, 88, 709)              \
  ROW(Cosh, cosh, 1, u10, 88, 709)              \
  ROW(Tanh, tanh, 1, u35, INFINITY, INFINITY)   \
  ROW(Asinh, asinh, 1, u10, 1e18, 1e153)        \
  ROW(Acosh, acosh, 1, u10, 1e18, 1e153)        \
  ROW(Atanh, atanh, 1, u10, INFINITY, INFINITY) \
  ROW(Erf, erf, 1, u10, INFINITY, INFINITY)     \
  ROW(Erfc, erfc, 1, u15, 9, 26)

namespace strida::detail::cpu::sleef {

/// Replaces an aligned vector of that many bytes with the function of it, and of the next if
/// binary.
#define STRIDA_DECLARE(Name, name, ...) \
  template <int bytes>                  \
  void name(float* lanes);              \
  template <int bytes>                  \
  void name(double* lanes);             \
  template <>                           \
  void name<32>(float* lanes);          \
  template <>                           \
  void name<32>(double* lanes);         \
  template <>                           \
  void name<64>(float* lanes);          \
  template <>                           \
  void name<64>(double* lanes);
STRIDA_SLEEF_FUNCTIONS(STRIDA_DECLARE)
#undef STRIDA_DECLARE

#define STRIDA_ARGUMENTS_1(x, y) x
#define STRIDA_ARGUMENTS_2(x, y) x, y
#define STRIDA_SLEEF_CALL(name, T, Vector, symbol, arity)                  \
  template <>                                                              \
  void name<sizeof(Vector)>(T * lanes) {                                   \
    auto* vectors = reinterpret_cast<Vector*>(lanes);                      \
    vectors[0] = symbol(STRIDA_ARGUMENTS_##arity(vectors[0], vectors[1])); \
  }

}  // namespace strida::detail::cpu::sleef
