#include "backends/cpu/interpreter/indices.hpp"

#include "backends/cpu/simd/scalar_ops.hpp"
#include "runtime/backend.hpp"

namespace strida::detail::cpu {

void IndexReader::read(const std::byte* first, int64_t stride, int64_t count,
                       int64_t* positions) const {
  visit_real(dtype, [&, bound = length]<class T>(T) {
    if constexpr (std::is_integral_v<T>) {
      const T* from = reinterpret_cast<const T*>(first);
      for (int64_t i = 0; i < count; ++i) {
        const T index = from[i * stride];
        const uint64_t position = static_cast<uint64_t>(+index) + (index < T{0} ? bound : 0);
        if (position >= static_cast<uint64_t>(bound)) [[unlikely]]
          refuse_index(name_of(indexer), AnyInteger(index).value, bound);
        positions[i] = static_cast<int64_t>(position);
      }
    }
  });
}

}  // namespace strida::detail::cpu
