#include <algorithm>

#include "backends/cpu/library/calls.hpp"
#include "backends/cpu/library/share_out.hpp"

namespace strida::detail::cpu {
namespace {

/// So many searches take each step together, so that their loads do not wait for one another.
constexpr int64_t searches_together = 16;

/// `a < b`, with NaN after every number.
template <class T>
bool comes_before(T a, T b) {
  return !((b <= a) |
           (a != a));  // NOLINT(misc-redundant-expression, readability-implicit-bool-conversion)
}

template <class T, bool from_right>
void search_values(const T* table, int64_t size, const T* values, int64_t* places, int64_t count) {
  for (int64_t first = 0; first < count; first += searches_together) {
    const int64_t own = std::min(searches_together, count - first);
    int64_t low[searches_together] = {};
    for (int64_t length = size; length > 0;) {
      const int64_t step = std::max<int64_t>(length / 2, 1);
      for (int64_t i = 0; i < own; ++i) {
        const T probe = table[low[i] + step - 1];
        const bool is_past = from_right ? !comes_before(values[first + i], probe)
                                        : comes_before(probe, values[first + i]);
        low[i] += step & -static_cast<int64_t>(is_past);
      }
      length -= step;
    }
    std::copy_n(low, own, places + first);
  }
}

template <class T>
std::unique_ptr<Thunk> search_thunk(const LibraryCall& call) {
  const auto search = call.attributes[0] != 0 ? search_values<T, true> : search_values<T, false>;
  const int64_t size = call.operands[0].layout.size();
  return thunk_of([=, count = call.result().layout.size()](std::byte* const* buffers) {
    share_ranges(count, 64.0 * static_cast<double>(std::bit_width(static_cast<uint64_t>(size))),
                 [&](int64_t first, int64_t end) {
                   search(reinterpret_cast<const T*>(buffers[0]), size,
                          reinterpret_cast<const T*>(buffers[1]) + first,
                          reinterpret_cast<int64_t*>(buffers[2]) + first, end - first);
                 });
  });
}

}  // namespace

std::unique_ptr<Thunk> prepare_search(const LibraryCall& call) {
  switch (call.operands[0].dtype) {
    case DType::Float32: return search_thunk<float>(call);
    case DType::Float64: return search_thunk<double>(call);
    case DType::Int32: return search_thunk<std::int32_t>(call);
    default: return search_thunk<int64_t>(call);
  }
}

}  // namespace strida::detail::cpu
