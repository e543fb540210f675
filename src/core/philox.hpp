// Philox4x32-10, from Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3".
#pragma once

#include <array>
#include <cstdint>

namespace strida::detail {

using PhiloxBlock = std::array<std::uint32_t, 4>;

inline constexpr int philox_rounds = 10;
inline constexpr std::uint32_t philox_factors[] = {0xd2511f53, 0xcd9e8d57};
inline constexpr std::uint32_t philox_key_steps[] = {0x9e3779b9, 0xbb67ae85};

/// The four words for a counter, given as its low and high halves.
constexpr PhiloxBlock philox(std::uint64_t low, std::uint64_t high, std::uint64_t key) {
  const auto word = [](std::uint64_t bits) { return static_cast<std::uint32_t>(bits); };
  PhiloxBlock x = {word(low), word(low >> 32), word(high), word(high >> 32)};
  for (std::uint32_t round = 0; round < philox_rounds; ++round) {
    const std::uint64_t first = std::uint64_t{philox_factors[0]} * x[0];
    const std::uint64_t second = std::uint64_t{philox_factors[1]} * x[2];
    x = {word(second >> 32) ^ x[1] ^ (word(key) + round * philox_key_steps[0]), word(second),
         word(first >> 32) ^ x[3] ^ (word(key >> 32) + round * philox_key_steps[1]), word(first)};
  }
  return x;
}

}  // namespace strida::detail
