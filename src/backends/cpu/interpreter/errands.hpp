#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "backends/cpu/simd/loops.hpp"

namespace strida::detail::cpu {

/// Traffic with memory that a kernel sees to a little at a time, while it has arithmetic to do.
struct Errands {
  bool is_empty() const { return wanted.empty() && leaving.empty(); }

  /// Takes off so many bytes of each kind. The copy is cut where a line of its target ends.
  Errands take(size_t wanted_bytes, size_t leaving_bytes) {
    leaving_bytes += -(reinterpret_cast<std::uintptr_t>(target) + leaving_bytes) % line_bytes;
    const Errands part = {wanted.first(std::min(wanted_bytes, wanted.size())),
                          leaving.first(std::min(leaving_bytes, leaving.size())), target};
    wanted = wanted.subspan(part.wanted.size());
    leaving = leaving.subspan(part.leaving.size());
    target += part.leaving.size();
    return part;
  }

  void prefetch() const {
    for (size_t i = 0; i < wanted.size(); i += line_bytes) __builtin_prefetch(&wanted[i], 0, 2);
  }

  void copy() const {
    if (!leaving.empty()) find_stream_loop()(target, leaving.data(), leaving.size());
  }

  std::span<const std::byte> wanted = {};   ///< May be brought into the cache.
  std::span<const std::byte> leaving = {};  ///< Must be streamed to `target`.
  std::byte* target = nullptr;
};

}  // namespace strida::detail::cpu
