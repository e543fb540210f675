// Integer helpers for sizes and indices.
#pragma once

#include <bit>
#include <cstdint>

namespace strida::detail {

using std::int64_t;
using std::size_t;
using std::uint64_t;

/// `a / b` rounded up, for `a >= 0` and `b > 0`.
constexpr int64_t ceil_div(int64_t a, int64_t b) { return a / b + (a % b != 0 ? 1 : 0); }
/// `a / b` rounded down, and what that leaves, for `b > 0`.
constexpr int64_t floor_div(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }
constexpr int64_t floor_mod(int64_t a, int64_t b) { return a % b + (a % b < 0 ? b : 0); }
constexpr int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }

/// The least power of two that is at least `value`, up to `most`.
inline int power_of_two_for(int64_t value, int most) {
  return value >= most ? most : static_cast<int>(std::bit_ceil(static_cast<uint64_t>(value)));
}

/// `sum + a * b` modulo 2^64.
constexpr int64_t wrapping_add_product(int64_t sum, int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(sum) +
                              static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}
constexpr int64_t wrapping_product(int64_t a, int64_t b) { return wrapping_add_product(0, a, b); }

/// Wide enough for the product of two `int64_t`.
__extension__ using Int128 = __int128;

/// A number `n` below half a word's range, over a divisor, is `(high_product(n, magic) + n) >>
/// shift`.
struct Reciprocal {
  int64_t magic;
  int shift;
};

/// Granlund and Montgomery's method, with a multiplier one bit wider than a word.
constexpr Reciprocal reciprocal_of(int64_t divisor, int word_bits) {
  const auto shift = static_cast<int>(std::bit_width(static_cast<uint64_t>(divisor - 1)));
  const Int128 excess = (Int128{1} << shift) - divisor;
  return {static_cast<int64_t>((excess << word_bits) / divisor + 1), shift};
}

}  // namespace strida::detail
