// What a key gives is a promise to users: a change here changes their results.
#include <strida/random.hpp>

#include <cmath>
#include <numbers>

#include <strida/dtype_info.hpp>

#include "core/philox.hpp"
#include "core/text.hpp"
#include "ops/parts.hpp"

namespace strida::random {

using namespace detail;

namespace {

/// The random words of one call. An element's word `j` is at its own position plus `j` times 2^60
/// in the stream, so that neighbours share a counter however many words each takes.
class Words {
 public:
  Words(const char* operation, Key key, const Shape& shape, const Options& options)
      : positions_(make_reshape(*make_iota(checked_size(operation, shape), DType::Int64,
                                           options.device ? &options.device->backend() : nullptr),
                                shape)),
        key_(make_constant(DType::Int64, key.seed())) {}

  Expr next(DType dtype) {
    const Expr place =
        taken_ == 0 ? positions_ : positions_ | literal(DType::Int64, std::ldexp(taken_, 60));
    ++taken_;
    return astype(primitive(ScalarOp::Philox, DType::UInt32, place, key_), dtype);
  }

  /// Multiples of 2^-bits in [0, 1), in float32 or float64.
  Expr fraction(DType dtype, int bits) {
    const DType word = bits > 32 ? DType::UInt64 : DType::UInt32;
    Expr whole = next(word);
    if (bits > 32) whole = (whole << literal(word, 32)) | next(word);
    whole =
        astype(whole >> literal(word, 8 * size_of(word) - bits), integer_type(size_of(word), true));
    return astype(whole, dtype) * literal(dtype, std::ldexp(1.0, -bits));
  }

 private:
  Expr positions_;
  Expr key_;
  int taken_ = 0;
};

DType floating_type(const char* operation, const Options& options) {
  const DType dtype = options.dtype.value_or(DType::Float32);
  if (!is_floating(dtype)) fail<DTypeError>(operation, "it gives real floats, not ", dtype);
  return dtype;
}

int precision_of(DType dtype) { return 1 - std::ilogb(finfo(dtype).eps); }

Scalar as_word(const char* operation, const Scalar& number) {
  if (kind_of(number.dtype()) > Kind::Integer)
    fail<DTypeError>(operation, "it takes an integer, not ", number.dtype());
  if (number.dtype() == DType::UInt64) return number;
  return derive(
      [](const char*, const Scalar& integer, const Scalar&) { return Scalar(integer.bits()); },
      operation, number);
}

Scalar child_seed(const char* /*operation*/, const Scalar& seed, const Scalar& number) {
  // No stream has a counter with that high half.
  const PhiloxBlock block = philox(number.bits(), 1, seed.bits());
  return uint64_t{block[1]} << 32 | block[0];
}

/// The greatest value of a dtype that is below a finite number.
double value_below(double bound, DType dtype) {
  const int exponent = std::ilogb(
      std::max(std::abs(std::nextafter(bound, -INFINITY)), finfo(dtype).smallest_normal));
  const double spacing = std::ldexp(finfo(dtype).eps, exponent);
  return std::floor(std::nextafter(bound, -INFINITY) / spacing) * spacing;
}

/// `cos(2 pi turns)`, from 0 to 1. In float32 the range folds exactly onto a quarter of a turn each
/// way, where a minimax fit of the sine has a relative error of 6e-9.
Expr cos_of_turns(const Expr& turns) {
  const auto number = [&](double value) { return literal(turns.dtype(), value); };
  if (turns.dtype() == DType::Float64) return cos(turns * number(2 * std::numbers::pi));
  const Expr folded = abs(turns - number(0.5)) - number(0.25);
  const Expr square = folded * folded;
  Expr fit = number(39.7108265);
  for (const double term : {-76.574982, 81.6022309, -41.3416775, 6.28318527})
    fit = fit * square + number(term);
  return fit * folded;
}

}  // namespace

Key::Key(const Scalar& seed) : seed_(as_word("Key", seed)) {}

Key Key::child(uint64_t number) const { return child(Scalar(number)); }

Key Key::child(const Scalar& number) const {
  return Key(derive(child_seed, "child", seed_, as_word("child", number)));
}

std::vector<Key> Key::split(int64_t count) const {
  if (count < 0) fail<Error>("split", "the count ", count, " is negative");
  std::vector<Key> keys;
  keys.reserve(count);
  for (int64_t i = 0; i < count; ++i) keys.push_back(child(i));
  return keys;
}

Expr uniform(Key key, const Shape& shape, const Options& options) {
  const DType dtype = floating_type("uniform", options);
  return promote(
      "uniform",
      Words("uniform", key, shape, options).fraction(compute_type(dtype), precision_of(dtype)),
      dtype);
}

Expr uniform(Key key, const Shape& shape, double low, double high, const Options& options) {
  const DType dtype = floating_type("uniform", options);
  const double most = finfo(dtype).max;
  if (!(low <= high && low >= -most && high <= most)) {
    fail<Error>("uniform", "from ", format_number(low), " to ", format_number(high),
                " is no range of ", dtype);
  }
  const Expr fraction = uniform(key, shape, options);
  const double width = high - low;
  const Expr values =
      width <= most ? fraction * width + low : (fraction * (high / 2 - low / 2) + low / 2) * 2;
  // Rounding may carry a value just past either end.
  const double first = low == -most ? low : -value_below(std::nextafter(-low, INFINITY), dtype);
  const double last = high == -most ? high : value_below(high, dtype);
  return astype(first <= last ? clip(values, first, last) : values, dtype);
}

Expr normal(Key key, const Shape& shape, const Options& options) {
  const DType dtype = floating_type("normal", options);
  const DType working = compute_type(dtype);
  Words words("normal", key, shape, options);
  // Box and Muller's method. Half a step keeps 0 out, and float32 has 31 bits near it, for the
  // tails.
  const int bits = working == DType::Float32 ? 31 : 63;
  const Expr size = words.fraction(working, bits) + literal(working, std::ldexp(0.5, -bits));
  const Expr cosine = cos_of_turns(words.fraction(working, precision_of(working)));
  const Expr radius = working == DType::Float32 ? primitive(ScalarOp::NormalRadius, working, size)
                                                : sqrt(log(size) * literal(working, -2));
  return promote("normal", radius * cosine, dtype);
}

Expr normal(Key key, const Shape& shape, double mean, double deviation, const Options& options) {
  if (!std::isfinite(mean) || !std::isfinite(deviation) || deviation < 0) {
    fail<Error>("normal", "the mean ", format_number(mean), " and the deviation ",
                format_number(deviation), " must be finite, and the deviation not negative");
  }
  const Expr standard = normal(key, shape, options);
  return mean == 0 && deviation == 1 ? standard : standard * deviation + mean;
}

Expr integers(Key key, const Shape& shape, Scalar low, Scalar high, const Options& options) {
  const DType dtype = options.dtype.value_or(DType::Int64);
  if (kind_of(dtype) > Kind::Integer)
    fail<DTypeError>("integers", "it gives integers, not ", dtype);
  if (kind_of(std::max(low.dtype(), high.dtype())) > Kind::Integer)
    fail<DTypeError>("integers", "the bounds ", to_string(low), " and ", to_string(high),
                     " must be integers");
  if (exact(low) >= exact(high))
    fail<Error>("integers", "there is none from ", to_string(low), " up to ", to_string(high));
  check_holds("integers", dtype, low);
  check_holds(
      "integers", dtype,
      exact(high) > 0 ? Scalar(high.bits() - 1) : Scalar(static_cast<int64_t>(high.bits() - 1)));

  // The whole part of the range times a fraction that has 32 more bits than it, a word at a time.
  const auto count = static_cast<uint64_t>(exact(high) - exact(low));
  const bool is_wide = count > UINT32_MAX;
  const Expr word_bits = literal(DType::UInt64, 32);
  Words words("integers", key, shape, options);
  Expr offset = literal(DType::UInt64, 0);
  for (int i = 0; i < (is_wide ? 3 : 2); ++i) {
    const Expr word = words.next(DType::UInt64);
    offset =
        is_wide
            ? word * (count >> 32) + (offset >> word_bits) +
                  ((word * (count & UINT32_MAX) + (offset & literal(DType::UInt64, UINT32_MAX))) >>
                   word_bits)
            : (word * count + offset) >> word_bits;
  }
  return astype(offset + low.bits(), dtype);
}

}  // namespace strida::random
