// The transform as an op, and how it is made of simpler ones where a device cannot take it whole.
#include "ops/fft/transform.hpp"
#include "ops/derivatives/tangents.hpp"

#include <algorithm>
#include <numbers>

#include "graph/op_def.hpp"
#include "ops/parts.hpp"
#include "runtime/backend.hpp"

namespace strida::detail {
namespace {

Expr complex_along(const Expr& x, int64_t axis, FftForm form) {
  const int64_t length = x.shape()[axis];
  return length == 1 ? x : make_transform(x, {form, axis, 1, length});
}

Expr complex_rows(const Expr& x, FftForm form) { return complex_along(x, x.rank() - 1, form); }

Expr last_axis(const Expr& x, const Index& index) { return slice(x, -1, index); }

Expr padded_rows(const Expr& x, int64_t after, PadMode mode = PadMode::Constant) {
  std::vector<std::pair<int64_t, int64_t>> widths(x.rank());
  widths.back().second = after;
  return pad(x, widths, mode);
}

/// `exp(pi i k / n)` for integers `k` of at most `n` in size.
Expr half_turns(const Expr& k, int64_t n, DType dtype) {
  const DType part = real_type(dtype);
  const Expr angle = astype(k, part) / n * literal(part, std::numbers::pi);
  return join_complex(cos(angle), sin(angle));
}

Expr times_i(const Expr& z) { return join_complex(-imag(z), real(z)); }

/// Bluestein's way: with `jk = (j² + k² - (k - j)²) / 2`, a transform of any length is a
/// convolution, which may be padded to a better one.
Expr by_chirps(const Expr& x, FftForm form) {
  const int64_t n = x.shape().back();
  const int64_t padded = smooth_length(2 * n - 1);
  const auto chirp = [&](const Expr& k) {
    const Expr turns = remainder(k * k + n, 2 * n) - n;
    return half_turns(form == FftForm::Forward ? -turns : turns, n, x.dtype());
  };
  const Expr weights = chirp(positions(n));
  const Expr distance = minimum(positions(padded), padded - positions(padded));
  const Expr filter = complex_rows(conj(chirp(distance)) / padded, FftForm::Forward);
  const Expr spectrum = complex_rows(padded_rows(x * weights, padded - n), FftForm::Forward);
  return last_axis(complex_rows(spectrum * filter, FftForm::Backward), range(0, n)) * weights;
}

/// An even length takes a complex transform of half of it, with the odd samples as imaginary parts.
Expr from_real_rows(const Expr& x) {
  const int64_t n = x.shape().back();
  const int64_t half = n / 2;
  const DType dtype = complex_type(x.dtype());
  if (n % 2 != 0)
    return last_axis(complex_rows(astype(x, dtype), FftForm::Forward), range(0, half + 1));
  const Expr pairs = join_complex(last_axis(x, range(0, n, 2)), last_axis(x, range(1, n, 2)));
  const Expr z = padded_rows(complex_rows(pairs, FftForm::Forward), 1, PadMode::Wrap);
  const Expr mirror = conj(flip(z, -1));
  const Expr k = positions(half + 1);
  const Expr twice = z + mirror - times_i(half_turns(-k, half, dtype) * (z - mirror));
  return join_complex(real(twice) * 0.5, where(k == half, 0, imag(twice) * 0.5));
}

Expr to_real_rows(const Expr& x, int64_t n) {
  const int64_t half = n / 2;
  const Expr k = positions(half + 1);
  const Expr z = join_complex(real(x), where((k == 0) | (2 * k == n), 0, imag(x)));
  if (n == 1) return real(z);
  const Expr mirror = last_axis(conj(flip(z, -1)), range(0, half));
  if (n % 2 != 0) return real(complex_rows(concat({z, mirror}, -1), FftForm::Backward));
  const Expr low = last_axis(z, range(0, half));
  const Expr pairs = complex_rows(
      low + mirror + times_i(half_turns(positions(half), half, x.dtype()) * (low - mirror)),
      FftForm::Backward);
  return reshape(stack({real(pairs), imag(pairs)}, -1), spliced(x.shape(), x.rank() - 1, {n}));
}

/// Without its scale.
Expr in_simpler_transforms(const Expr& x, const FftOptions& options) {
  const int64_t last = options.first + options.count - 1;
  if (options.count > 1) {
    Expr result = make_transform(x, {options.form, last, 1, options.length});
    const FftForm form = options.form == FftForm::FromReal ? FftForm::Forward : options.form;
    for (int64_t axis = last; axis-- > options.first;) result = complex_along(result, axis, form);
    return result;
  }
  const Expr rows = moveaxis(x, last, -1);
  return moveaxis(options.form == FftForm::FromReal ? from_real_rows(rows)
                  : options.form == FftForm::ToReal ? to_real_rows(rows, options.length)
                                                    : by_chirps(rows, options.form),
                  -1, last);
}

ValueTypes infer_transform(Inputs inputs, const Attributes& attributes) {
  const auto options = unpack<FftOptions>(attributes);
  Shape shape = inputs[0].shape();
  shape[options.first + options.count - 1] =
      options.form == FftForm::FromReal ? options.length / 2 + 1 : options.length;
  const DType dtype = inputs[0].dtype();
  return {{options.form == FftForm::ToReal ? real_type(dtype) : complex_type(dtype), shape}};
}

Values lower_transform(const Node& node, Inputs inputs, const DeviceInfo& device) {
  const auto options = unpack<FftOptions>(node.parameters);
  const std::vector<FftPass> passes = passes_of(inputs[0].shape(), options);
  const bool is_common = std::ranges::all_of(passes, [](const FftPass& pass) {
    return pass.is_complex() && largest_prime_in(pass.length) <= largest_common_radix;
  });
  const bool is_taken = is_common || device.transforms(passes);
  const auto scale = std::bit_cast<double>(options.scale);
  if (is_taken && (device.is_host || scale == 1)) return {};
  const Expr result =
      is_taken
          ? make_transform(inputs[0], {options.form, options.first, options.count, options.length})
          : in_simpler_transforms(inputs[0], options);
  if (scale == 1) return {result};
  return {is_complex(node.dtype) ? join_complex(real(result) * scale, imag(result) * scale)
                                 : result * scale};
}

/// How many frequencies of a real signal each of the stored half stands for.
Expr multiplicities(const Expr& spectrum, int64_t axis, int64_t length) {
  const int64_t half = length / 2 + 1;
  const Expr k = reshape(positions(half), spliced(filled(spectrum.rank(), 1), axis, {half}));
  const DType part = real_type(spectrum.dtype());
  return where((k == 0) | (2 * k == length), literal(part, 1), literal(part, 2));
}

Tangents transposed_transform(const Node& node, Inputs /*inputs*/, InputSet /*linear*/,
                              const Expr& cotangent) {
  auto options = unpack<FftOptions>(node.parameters);
  const int64_t last = options.first + options.count - 1;
  const auto weighed = [&](const Expr& z, bool divides) {
    const Expr counts = multiplicities(z, last, options.length);
    return divides ? join_complex(real(z) / counts, imag(z) / counts)
                   : join_complex(real(z) * counts, imag(z) * counts);
  };
  if (options.form == FftForm::FromReal) {
    Expr z = weighed(cotangent, true);
    for (int64_t axis = options.first; axis < last; ++axis)
      z = complex_along(z, axis, FftForm::Backward);
    return {make_transform(z, {FftForm::ToReal, last, 1, options.length, options.scale})};
  }
  const bool is_to_real = options.form == FftForm::ToReal;
  options.form = is_to_real                         ? FftForm::FromReal
                 : options.form == FftForm::Forward ? FftForm::Backward
                                                    : FftForm::Forward;
  const Expr z = make_transform(cotangent, options);
  return {is_to_real ? weighed(z, false) : z};
}

Values batch_transform(const Node& node, Inputs inputs, InputSet /*batched*/) {
  auto options = unpack<FftOptions>(node.parameters);
  ++options.first;
  return {make_transform(inputs[0], options)};
}

constexpr OpDef transform_def = {.name = "fft",
                                 .infer = infer_transform,
                                 .lower = lower_transform,
                                 .library = &fft_op,
                                 .jvp = multilinear_jvp,
                                 .transpose = transposed_transform,
                                 .batch = batch_transform};

}  // namespace

Expr make_transform(const Expr& x, const FftOptions& options) {
  return make_op(transform_def, {x}, pack(options));
}

}  // namespace strida::detail
