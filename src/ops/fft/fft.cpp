#include <strida/creation.hpp>
#include <strida/fft.hpp>

#include <algorithm>
#include <cmath>

#include "core/text.hpp"
#include "ops/fft/transform.hpp"
#include "ops/reduce/reduced_axes.hpp"

namespace strida {

using namespace detail;

namespace {

constexpr int64_t most_axes_at_once = 3;

void check_points(const char* operation, int64_t count) {
  if (count < 1) fail<ShapeError>(operation, "it needs at least 1 point, not ", count);
  checked_size(operation, {count});
}

/// The axes of a transform, in the order given, and the signal's length on each.
struct Signal {
  Signal(const char* operation, const Shape& shape, const fft::AlongAxes& along, FftForm form) {
    const size_t count = !along.axes.is_all() ? along.axes.axes().size()
                         : along.s.empty()    ? shape.size()
                                              : along.s.size();
    if (!along.s.empty() && along.s.size() != count)
      fail<ShapeError>(operation, "the lengths ", along.s, " are not one for each of ", count,
                       " axes");
    normalize_axes(operation, along.axes, shape.size());
    const bool is_real = form == FftForm::FromReal || form == FftForm::ToReal;
    if (count == 0 && is_real) fail<ShapeError>(operation, "it needs at least one axis");
    for (size_t i = 0; i < count; ++i) {
      const int64_t given =
          along.axes.is_all() ? static_cast<int64_t>(i - count) : along.axes.axes()[i];
      axes.push_back(static_cast<int64_t>(normalize_axis(operation, given, shape.size())));
      const int64_t own = shape[axes.back()];
      const bool doubles = form == FftForm::ToReal && i + 1 == count;
      lengths.push_back(along.s.empty() ? (doubles ? 2 * (own - 1) : own)
                                        : (along.s[i] == -1 ? own : along.s[i]));
      check_points(operation, lengths.back());
    }
  }

  Axes axes;
  Shape lengths;
};

/// The transforms that make up one over any axes, in the order in which they run.
std::vector<FftOptions> steps_of(const Signal& signal, const Shape& shape, FftForm form) {
  const bool is_backward = form == FftForm::Backward || form == FftForm::ToReal;
  const bool is_real = form == FftForm::FromReal || form == FftForm::ToReal;
  std::vector<FftOptions> steps;
  if (form == FftForm::FromReal)
    steps.push_back({form, signal.axes.back(), 1, signal.lengths.back()});
  Axes axes = std::span(signal.axes.data(), signal.axes.size() - (is_real ? 1 : 0));
  std::ranges::sort(axes, std::greater{});
  for (const int64_t axis : axes) {
    if (shape[axis] == 1) continue;
    if (!steps.empty() && steps.back().first == axis + 1 &&
        steps.back().count < most_axes_at_once) {
      --steps.back().first;
      ++steps.back().count;
    } else {
      steps.push_back({is_backward ? FftForm::Backward : FftForm::Forward, axis, 1, shape[axis]});
    }
  }
  if (form == FftForm::ToReal)
    steps.push_back({form, signal.axes.back(), 1, signal.lengths.back()});
  return steps;
}

Expr transformed(const char* operation, const Expr& x, const fft::AlongAxes& along, FftForm form) {
  check_numeric(operation, x.dtype());
  if (form == FftForm::FromReal) require_real(operation, x);
  const Signal signal(operation, x.shape(), along, form);
  const DType part = compute_type(real_type(inexact_type(x.dtype())));

  Shape points = x.shape();
  for (size_t i = 0; i < signal.axes.size(); ++i) points[signal.axes[i]] = signal.lengths[i];
  checked_size(operation, points);
  Shape frequencies = points;
  if (form == FftForm::FromReal || form == FftForm::ToReal)
    frequencies[signal.axes.back()] = signal.lengths.back() / 2 + 1;
  if (x.size() == 0) {
    return zeros_beside(x, form == FftForm::ToReal ? points : frequencies,
                        form == FftForm::ToReal ? part : complex_type(part));
  }

  std::vector<FftOptions> steps = steps_of(signal, points, form);
  const bool is_backward = form == FftForm::Backward || form == FftForm::ToReal;
  const auto count = static_cast<double>(product(signal.lengths));
  const bool divides = along.norm == (is_backward ? fft::Norm::Backward : fft::Norm::Forward);
  if (!steps.empty()) {
    steps.back().scale =
        std::bit_cast<uint64_t>(1 / (along.norm == fft::Norm::Ortho ? std::sqrt(count)
                                     : divides                      ? count
                                                                    : 1));
  }
  Expr result = fitted(
      promote_by_default(operation, x, form == FftForm::FromReal ? part : complex_type(part)),
      form == FftForm::ToReal ? frequencies : points);
  for (const FftOptions& step : steps) result = make_transform(result, step);
  return result;
}

Expr transformed(const char* operation, const Expr& x, const fft::AlongAxis& along, FftForm form) {
  if (along.n) check_points(operation, *along.n);
  return transformed(operation, x,
                     fft::AlongAxes{along.n ? Shape{*along.n} : Shape{}, along.axis, along.norm},
                     form);
}

fft::AlongAxis other_way(fft::AlongAxis along) {
  if (along.norm != fft::Norm::Ortho)
    along.norm = along.norm == fft::Norm::Forward ? fft::Norm::Backward : fft::Norm::Forward;
  return along;
}

/// The frequencies of some numbers of cycles in `n` samples.
Expr per_unit(const char* operation, const Expr& cycles, int64_t n, double d,
              const Options& options) {
  const DType dtype = options.dtype.value_or(DType::Float32);
  if (!is_floating(dtype)) fail<DTypeError>(operation, "frequencies cannot be of ", dtype);
  const double duration = static_cast<double>(n) * d;
  if (!options.dtype) return promote_by_default(operation, cycles, dtype) / duration;
  return astype(astype(cycles, compute_type(dtype)) / duration, dtype);
}

Expr shifted(const char* operation, const Expr& x, const AxisSet& axes, int64_t sign) {
  const AxisMask mask = normalize_axes(operation, axes, x.shape().size());
  Axes listed;
  IntList shifts;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!contains(mask, axis)) continue;
    listed.push_back(axis);
    shifts.push_back(sign * (x.shape()[axis] / 2));
  }
  return mask == 0 ? x : roll(x, shifts, listed);
}

}  // namespace

namespace fft {

Expr fft(const Expr& x, const AlongAxis& along) {
  return transformed("fft", x, along, FftForm::Forward);
}
Expr ifft(const Expr& x, const AlongAxis& along) {
  return transformed("ifft", x, along, FftForm::Backward);
}
Expr rfft(const Expr& x, const AlongAxis& along) {
  return transformed("rfft", x, along, FftForm::FromReal);
}
Expr irfft(const Expr& x, const AlongAxis& along) {
  return transformed("irfft", x, along, FftForm::ToReal);
}

Expr fftn(const Expr& x, const AlongAxes& along) {
  return transformed("fftn", x, along, FftForm::Forward);
}
Expr ifftn(const Expr& x, const AlongAxes& along) {
  return transformed("ifftn", x, along, FftForm::Backward);
}
Expr rfftn(const Expr& x, const AlongAxes& along) {
  return transformed("rfftn", x, along, FftForm::FromReal);
}
Expr irfftn(const Expr& x, const AlongAxes& along) {
  return transformed("irfftn", x, along, FftForm::ToReal);
}

Expr hfft(const Expr& x, const AlongAxis& along) {
  return transformed("hfft", conj(x), other_way(along), FftForm::ToReal);
}

Expr ihfft(const Expr& x, const AlongAxis& along) {
  return conj(transformed("ihfft", x, other_way(along), FftForm::FromReal));
}

Expr fftfreq(int64_t n, double d, const Options& options) {
  check_points("fftfreq", n);
  const Expr k = arange(n, {.device = options.device});
  return per_unit("fftfreq", where(k < (n + 1) / 2, k, k - n), n, d, options);
}

Expr rfftfreq(int64_t n, double d, const Options& options) {
  check_points("rfftfreq", n);
  return per_unit("rfftfreq", arange(n / 2 + 1, {.device = options.device}), n, d, options);
}

Expr fftshift(const Expr& x, const AxisSet& axes) { return shifted("fftshift", x, axes, 1); }
Expr ifftshift(const Expr& x, const AxisSet& axes) { return shifted("ifftshift", x, axes, -1); }

int64_t next_fast_len(int64_t n) {
  check_points("next_fast_len", n);
  return smooth_length(n);
}

}  // namespace fft
}  // namespace strida
