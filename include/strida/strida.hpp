// Strida: strided N-dimensional tensors with fused expressions, on a device chosen at run time.
#pragma once

#if __cplusplus <= 201703L
#error "Strida needs C++20: compile with -std=c++20, or link the CMake target strida::strida"
#else
#include <strida/attention.hpp>
#include <strida/compile.hpp>
#include <strida/contraction.hpp>
#include <strida/convolution.hpp>
#include <strida/creation.hpp>
#include <strida/device.hpp>
#include <strida/dtype.hpp>
#include <strida/dtype_info.hpp>
#include <strida/elementwise.hpp>
#include <strida/error.hpp>
#include <strida/expr.hpp>
#include <strida/fft.hpp>
#include <strida/gradients.hpp>
#include <strida/half.hpp>
#include <strida/index.hpp>
#include <strida/indexing.hpp>
#include <strida/inspect.hpp>
#include <strida/interpolation.hpp>
#include <strida/io.hpp>
#include <strida/layout.hpp>
#include <strida/linalg.hpp>
#include <strida/loops.hpp>
#include <strida/manipulation.hpp>
#include <strida/random.hpp>
#include <strida/reduction.hpp>
#include <strida/scalar.hpp>
#include <strida/shape.hpp>
#include <strida/signal.hpp>
#include <strida/sorting.hpp>
#include <strida/span.hpp>
#include <strida/special.hpp>
#include <strida/statistics.hpp>
#include <strida/stream.hpp>
#include <strida/tensor.hpp>
#endif
