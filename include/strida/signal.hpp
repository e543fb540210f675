// Convolution, correlation and recursive filters of signals and images, as `scipy.signal` has them.
#pragma once

#include <strida/expr.hpp>

namespace strida {

/// Which of the positions at which two signals overlap are kept, on each axis.
enum class ConvolveMode {
  Full,   ///< All: `n + m - 1`.
  Same,   ///< The middle `n`, where that is the first operand's length.
  Valid,  ///< Those where one lies inside the other, which it must be able to on every axis.
};

enum class ConvolveMethod {
  Auto,    ///< The one with less work. Integers, bools and 16-bit floats go directly.
  Direct,  ///< A sum for each element, which fuses.
  /// Its error is relative to the largest element, and one NaN spreads to all. Integers throw
  /// `DTypeError`.
  Fft,
};

/// To compute both with one pass, write them with one `st::assign`.
struct Filtered {
  Expr values;
  Expr state;
};

namespace functions {

/// The convolution over all the axes, in the promoted dtype. Throws `ShapeError` unless the
/// operands have one rank and some elements.
Expr convolve(const Expr& x, const Expr& y, ConvolveMode mode = ConvolveMode::Full,
              ConvolveMethod method = ConvolveMethod::Auto);
/// The same with `y` reversed and conjugated.
Expr correlate(const Expr& x, const Expr& y, ConvolveMode mode = ConvolveMode::Full,
               ConvolveMethod method = ConvolveMethod::Auto);

/// The `y` along an axis for which `a[0] y[n] = b[0] x[n] + b[1] x[n-1] + ... - a[1] y[n-1] - ...`.
/// The dtype is the promoted one, and at least float32. With feedback, each line is one thread's.
Expr lfilter(const Expr& b, const Expr& a, const Expr& x, std::int64_t axis = -1);
/// The same from a state, SciPy's `zi`, and with the next. It is as long on the axis as the longer
/// of `a` and `b`, less 1.
Filtered lfilter(const Expr& b, const Expr& a, const Expr& x, std::int64_t axis, const Expr& state);

}  // namespace functions
}  // namespace strida
