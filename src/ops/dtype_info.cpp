#include <strida/dtype_info.hpp>

#include <cfloat>

#include "core/dtypes.hpp"
#include "core/text.hpp"

namespace strida {

using namespace detail;

bool functions::isdtype(DType dtype, DTypeKind kind) {
  switch (kind) {
    case DTypeKind::Bool: return dtype == DType::Bool;
    case DTypeKind::SignedInteger: return is_signed(dtype);
    case DTypeKind::UnsignedInteger: return is_unsigned(dtype);
    case DTypeKind::Integral: return is_integer(dtype);
    case DTypeKind::RealFloating: return is_floating(dtype);
    case DTypeKind::ComplexFloating: return is_complex(dtype);
    default: return is_integer(dtype) || is_inexact(dtype);
  }
}

bool functions::can_cast(DType from, DType to) {
  return from == to || (!is_record(from) && !is_record(to) && result_type(from, to) == to);
}

FloatInfo functions::finfo(DType dtype) {
  const DType real = real_type(dtype);
  const auto facts = [&](double eps, double most, double least_normal) {
    return FloatInfo{8 * size_of(real), eps, most, -most, least_normal, real};
  };
  switch (real) {
    case DType::Float16: return facts(0x1p-10, 0x1.ffcp15, 0x1p-14);
    case DType::BFloat16: return facts(0x1p-7, 0x1.fep127, FLT_MIN);
    case DType::Float32: return facts(FLT_EPSILON, FLT_MAX, FLT_MIN);
    case DType::Float64: return facts(DBL_EPSILON, DBL_MAX, DBL_MIN);
    default: fail<DTypeError>("finfo", dtype, " is not floating or complex");
  }
}

IntegerInfo functions::iinfo(DType dtype) {
  if (!is_integer(dtype)) fail<DTypeError>("iinfo", dtype, " is not an integer dtype");
  const std::uint64_t most = largest_value(dtype);
  return {8 * size_of(dtype), most, is_signed(dtype) ? static_cast<std::int64_t>(~most) : 0, dtype};
}

}  // namespace strida
