// Random numbers with no hidden state. An element depends on the key and on its row-major position
// alone, so these are generators like `arange`: they fuse, and take the device of what they meet.
#pragma once

#include <cstdint>
#include <vector>

#include <strida/device.hpp>
#include <strida/elementwise.hpp>
#include <strida/expr.hpp>
#include <strida/scalar.hpp>
#include <strida/shape.hpp>

namespace strida::random {

/// Names one stream of Philox4x32-10. The same key gives the same numbers, so use each once.
class Key {
 public:
  constexpr explicit Key(std::uint64_t seed) : seed_(seed) {}
  /// Throws `DTypeError` unless the number is an integer.
  explicit Key(const Scalar& seed);

  /// A new key for each number, such as a step's. Its stream is unrelated to this one's.
  Key child(std::uint64_t number) const;
  Key child(const Scalar& number) const;
  /// The first `count` children. Throws `Error` for a negative count.
  std::vector<Key> split(std::int64_t count = 2) const;

  /// The seed from which an equal key is made.
  constexpr std::uint64_t bits() const { return seed_.bits(); }
  /// The same, which unlike `bits` is also there while a compiled function is traced.
  constexpr const Scalar& seed() const { return seed_; }
  friend constexpr bool operator==(Key a, Key b) { return a.bits() == b.bits(); }

 private:
  Scalar seed_;
};

// Each throws `DTypeError` for a dtype of another kind, and `Error` for bounds that make no sense.

/// Floats in [low, high), by default float32 in [0, 1). The bits are the same on every device.
Expr uniform(Key key, const Shape& shape, const Options& options = {});
Expr uniform(Key key, const Shape& shape, double low, double high, const Options& options = {});

/// Gaussian floats, by default float32 with mean 0 and deviation 1. Devices agree to within the
/// accuracy of `log` and `cos`.
Expr normal(Key key, const Shape& shape, const Options& options = {});
Expr normal(Key key, const Shape& shape, double mean, double deviation,
            const Options& options = {});

/// Integers in [low, high), by default int64, the same on every device. No value is likelier than
/// another by more than one part in 2^32.
Expr integers(Key key, const Shape& shape, Scalar low, Scalar high, const Options& options = {});

/// The numbers below `count` in a random order, by default as int64; or the slices of `x` along an
/// axis. The order is the same on every device.
Expr permutation(Key key, std::int64_t count, const Options& options = {});
Expr permutation(Key key, const Expr& x, std::int64_t axis = 0);

struct ChoiceOptions {
  bool replace = true;  ///< Whether one may be drawn again.
  /// How likely each is, in any unit. None is negative, and without `replace` enough are positive.
  detail::Limit weights = none;
  std::int64_t axis = 0;              ///< Of `x`.
  std::optional<Device> device = {};  ///< For numbers that are drawn with no weights.
};

/// Draws int64 numbers below `count`; or slices of `x`, as `take` gives them. Throws `ShapeError`
/// if there are too few.
Expr choice(Key key, std::int64_t count, const Shape& shape, const ChoiceOptions& options = {});
Expr choice(Key key, const Expr& x, const Shape& shape, const ChoiceOptions& options = {});

}  // namespace strida::random
