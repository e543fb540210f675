// Words of a Philox stream. One counter gives four, so consecutive positions cost a quarter.
#include <algorithm>

#include "backends/cpu/simd/loops.hpp"
#include "core/philox.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/random_loops.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace strida::detail::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// Enough independent vectors to cover the latency of a round.
constexpr size_t batch = 64;

/// Each word lies in the low half of 64 bits, where the widening multiplication takes it.
struct Blocks {
  alignas(64) uint64_t words[4][batch];
};

/// Turns the counters in the first array into their blocks.
void run_rounds(Blocks& blocks, uint64_t key) {
  const hn::CappedTag<uint64_t, 8> d;
#if HWY_TARGET == HWY_SCALAR
  const auto times = [&](auto x, std::uint32_t factor) {
    return hn::Set(d, (hn::GetLane(x) & UINT32_MAX) * factor);
  };
#else
  const hn::Repartition<std::uint32_t, decltype(d)> halves;
  const auto times = [&](auto x, std::uint32_t factor) HWY_ATTR {
    return hn::MulEven(hn::BitCast(halves, x), hn::Set(halves, factor));
  };
#endif
  for (size_t i = 0; i < batch; i += hn::Lanes(d)) {
    auto x0 = hn::Load(d, blocks.words[0] + i);
    auto x1 = hn::ShiftRight<32>(x0);
    auto x2 = hn::Zero(d);
    auto x3 = x2;
#pragma GCC unroll 10
    for (uint64_t round = 0; round < philox_rounds; ++round) {
      const auto first = times(x0, philox_factors[0]);
      const auto second = times(x2, philox_factors[1]);
      x0 = hn::Xor(hn::ShiftRight<32>(second),
                   hn::Xor(x1, hn::Set(d, key + round * philox_key_steps[0])));
      x2 = hn::Xor(hn::ShiftRight<32>(first),
                   hn::Xor(x3, hn::Set(d, (key >> 32) + round * philox_key_steps[1])));
      x1 = second;
      x3 = first;
    }
    hn::Store(x0, d, blocks.words[0] + i);
    hn::Store(x1, d, blocks.words[1] + i);
    hn::Store(x2, d, blocks.words[2] + i);
    hn::Store(x3, d, blocks.words[3] + i);
  }
}

void philox_loop(void* out, const void* a, const void* b, const void* /*c*/, size_t count) {
  auto* result = static_cast<std::uint32_t*>(out);
  const auto* positions = static_cast<const uint64_t*>(a);
  const uint64_t key = *static_cast<const uint64_t*>(b);
  Blocks blocks;
  while (count > 0) {
    const uint64_t first = positions[0];
    size_t length = std::min(count, 4 * batch - first % 4);
    uint64_t strays = 0;
    for (size_t i = 0; i < length; ++i) strays |= positions[i] - first - i;
    if (strays == 0) {
      for (size_t i = 0; i < batch; ++i) blocks.words[0][i] = first / 4 + i;
      run_rounds(blocks, key);
      std::uint32_t stream[4 * batch];
      for (size_t i = 0; i < batch; ++i) {
        for (size_t j = 0; j < 4; ++j)
          stream[4 * i + j] = static_cast<std::uint32_t>(blocks.words[j][i]);
      }
      std::copy_n(stream + first % 4, length, result);
    } else {
      length = std::min(count, batch);
      for (size_t i = 0; i < batch; ++i) blocks.words[0][i] = i < length ? positions[i] / 4 : 0;
      run_rounds(blocks, key);
      for (size_t i = 0; i < length; ++i)
        result[i] = static_cast<std::uint32_t>(blocks.words[positions[i] % 4][i]);
    }
    positions += length;
    result += length;
    count -= length;
  }
}

}  // namespace

ElementLoop philox_loop_here() { return philox_loop; }

}  // namespace strida::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace strida::detail::cpu {

HWY_EXPORT(philox_loop_here);

ElementLoop find_philox_loop() { return HWY_DYNAMIC_DISPATCH(philox_loop_here)(); }

}  // namespace strida::detail::cpu
#endif
