// The standard's questions about dtypes.
#pragma once

#include <cstdint>

#include <strida/dtype.hpp>

namespace strida {

/// The sets of dtypes that `isdtype` knows.
enum class DTypeKind {
  Bool,
  SignedInteger,
  UnsignedInteger,
  Integral,
  RealFloating,
  ComplexFloating,
  Numeric,  ///< All but bool and records.
};

/// The limits of a floating dtype, or of a complex one's parts.
struct FloatInfo {
  int bits;
  double eps;  ///< From 1 to the next value.
  double max;
  double min;
  double smallest_normal;
  DType dtype;
};

struct IntegerInfo {
  int bits;
  std::uint64_t max;
  std::int64_t min;
  DType dtype;
};

namespace functions {

bool isdtype(DType dtype, DTypeKind kind);
/// Whether promotion takes the first dtype to the second.
bool can_cast(DType from, DType to);
/// These throw `DTypeError` for a dtype of another kind.
FloatInfo finfo(DType dtype);
IntegerInfo iinfo(DType dtype);

}  // namespace functions
}  // namespace strida
