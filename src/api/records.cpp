#include "api/records.hpp"

#include <bit>

namespace strida::detail {

DType word_for(const View& a, const View& b) {
  const auto multiples =
      static_cast<uint64_t>(a.footprint().address | b.footprint().address | size_of(a.dtype) | 8);
  return integer_type(1 << std::countr_zero(multiples), false);
}

}  // namespace strida::detail
