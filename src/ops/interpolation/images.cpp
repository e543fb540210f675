// Reading an image between its pixels.
#include <cmath>

#include <strida/indexing.hpp>
#include <strida/interpolation.hpp>

#include "core/text.hpp"
#include "ops/reduce/reduced_axes.hpp"

namespace strida {

using namespace detail;

namespace {

/// A pixel along one axis, and its weight.
struct Tap {
  Expr index;
  Expr weight;
};

/// How many pixels it reads on each side.
int radius_of(Interpolation interpolation) { return interpolation == Interpolation::Cubic ? 2 : 1; }

// Catmull and Rom's weight, at a distance of up to 1 and from 1 to 2.
Expr near_cubic(const Expr& d) { return (d * 1.5 - 2.5) * d * d + 1; }
Expr far_cubic(const Expr& d) { return ((2.5 - d * 0.5) * d - 4) * d + 2; }

/// For the point that lies `part` of the way from pixel `base` to the next.
std::vector<Tap> taps_around(Interpolation interpolation, const Expr& base, const Expr& part) {
  if (interpolation == Interpolation::Nearest) return {{base + (part >= 0.5), 1}};
  if (interpolation == Interpolation::Linear) return {{base, 1 - part}, {base + 1, part}};
  return {{base - 1, far_cubic(1 + part)},
          {base, near_cubic(part)},
          {base + 1, near_cubic(1 - part)},
          {base + 2, far_cubic(2 - part)}};
}

/// The pixel that an index stands for. Beside a constant it is any that exists.
Expr folded(const Expr& index, int64_t length, PadMode mode) {
  if (mode == PadMode::Wrap) return index % length;
  if (length == 1 || mode == PadMode::Constant || mode == PadMode::Edge)
    return clip(index, 0, length - 1);
  const int64_t period = mode == PadMode::Reflect ? 2 * length - 2 : 2 * length;
  const Expr turn = index % period;
  return where(turn < length, turn, period - (mode == PadMode::Reflect ? 0 : 1) - turn);
}

/// Throws unless the image has so many last axes, with pixels on each. Gives the first of them.
int first_image_axis(const char* operation, const Expr& image, size_t count) {
  check_numeric(operation, image.dtype());
  if (count == 0 || count > image.shape().size())
    fail<ShapeError>(operation, "shape ", image.shape(), " has no image of ", count, " axes");
  const int first = image.rank() - static_cast<int>(count);
  if (product(spliced(image.shape(), 0, {}, first)) == 0)
    fail<ShapeError>(operation, "the image of shape ", image.shape(), " has no pixels");
  return first;
}

class Sampler {
 public:
  Sampler(const Expr& image, const std::vector<Expr>& coordinates, const SampleOptions& options)
      : options_(options) {
    const int first = first_image_axis("sample", image, coordinates.size());
    lengths_ = spliced(image.shape(), 0, {}, first);
    pixels_ = reshape(image, spliced(image.shape(), first, {product(lengths_)}, lengths_.size()));
    Shape shape;
    for (const Expr& x : coordinates) shape = broadcast("sample", shape, x.shape());
    for (const Expr& given : coordinates) {
      require_real("sample", given);
      const Expr x = as_inexact("sample", given);
      // The index leaves room for its neighbours, and for a reflection's period.
      const DType index = is_double(x.dtype()) ? DType::Int64 : index_type(4 * product(lengths_));
      const double farthest = index == DType::Int64 ? 0x1p62 : 0x1p30;
      const Expr base = astype(clip(floor(x), -farthest, farthest), index);
      taps_.push_back(taps_around(options.interpolation, base, x - floor(x)));
    }
  }

  /// The sum over the taps of the axes from one on, given those of the axes before.
  Expr sum_from(size_t axis, const Expr& offset, const Expr& is_inside) const {
    if (axis == taps_.size()) {
      const Expr value = take(pixels_, offset, -1);
      const Expr pixel =
          options_.interpolation == Interpolation::Nearest ? value : as_inexact("sample", value);
      if (options_.mode != PadMode::Constant) return pixel;
      return where(is_inside, pixel, astype(options_.value, pixel.dtype()));
    }
    const int64_t length = lengths_[axis];
    std::optional<Expr> total;
    for (const Tap& tap : taps_[axis]) {
      const Expr index = folded(tap.index, length, options_.mode);
      Expr term = sum_from(axis + 1, axis == 0 ? index : offset * length + index,
                           is_inside & (tap.index >= 0) & (tap.index < length));
      if (options_.interpolation != Interpolation::Nearest) term = term * tap.weight;
      total = total ? *total + term : term;
    }
    return *total;
  }

 private:
  const SampleOptions& options_;
  Shape lengths_;
  Expr pixels_;
  std::vector<std::vector<Tap>> taps_;
};

/// Where the new pixels of an axis lie among the old. They are fractions, and so are exact.
struct Resampling {
  Resampling(int64_t from, int64_t to, bool aligns_corners, DType dtype) {
    const int64_t denominator = aligns_corners ? std::max<int64_t>(to - 1, 1) : 2 * to;
    const int64_t step = aligns_corners ? from - 1 : 2 * from;
    const Expr place = positions(to, index_type(checked_length("resize", 0, 2 * from, to))) * step +
                       (aligns_corners ? 0 : from - to);
    base = floor_divide(place, denominator);
    part = astype(place - base * denominator, dtype) / denominator;
    scale = static_cast<double>(step) / static_cast<double>(denominator);
  }

  Expr base;
  Expr part;
  double scale;
};

/// Those that fall outside the image are left out, and the rest are scaled to a sum of 1.
Tap wide_taps(Interpolation interpolation, const Resampling& grid, int64_t length) {
  const auto reach = std::lround(std::ceil(radius_of(interpolation) * grid.scale));
  const Expr offsets = positions(2 * reach, grid.base.dtype()) - (reach - 1);
  const Expr index = grid.base(ellipsis, newaxis) + offsets;
  const Expr d = abs(offsets - grid.part(ellipsis, newaxis)) / grid.scale;
  const Expr shape = interpolation == Interpolation::Linear
                         ? maximum(1 - d, 0)
                         : where(d < 1, near_cubic(d), where(d < 2, far_cubic(d), 0));
  const Expr weight = where((index >= 0) & (index < length), shape, 0);
  return {clip(index, 0, length - 1), weight / sum(weight, -1, keepdims)};
}

Expr resized_along(const Expr& x, int axis, int64_t to, const ResizeOptions& options) {
  const int64_t from = x.shape()[axis];
  if (from == to) return x;
  const Resampling grid(from, to, options.align_corners,
                        is_double(x.dtype()) ? DType::Float64 : DType::Float32);
  const auto scaled = [&](const Tap& tap) {
    const Expr pixels = take(x, tap.index, axis);
    if (options.interpolation == Interpolation::Nearest) return pixels;
    const Shape after = filled(x.rank() - axis - 1, 1);
    return pixels * reshape(tap.weight, spliced(after, 0, tap.weight.shape(), 0));
  };
  if (options.antialias && grid.scale > 1 && options.interpolation != Interpolation::Nearest)
    return sum(scaled(wide_taps(options.interpolation, grid, from)), axis + 1);
  std::optional<Expr> total;
  for (const Tap& tap : taps_around(options.interpolation, grid.base, grid.part)) {
    const Expr term = scaled({clip(tap.index, 0, from - 1), tap.weight});
    total = total ? *total + term : term;
  }
  return *total;
}

}  // namespace

Expr functions::sample(const Expr& image, const ExprList& coordinates,
                       const SampleOptions& options) {
  return Sampler(image, coordinates.items, options).sum_from(0, 0, true);
}

Expr functions::resize(const Expr& image, const Shape& lengths, const ResizeOptions& options) {
  const int first = first_image_axis("resize", image, lengths.size());
  const Shape shape = spliced(image.shape(), first, lengths, lengths.size());
  const Expr pixels =
      options.interpolation == Interpolation::Nearest ? image : as_inexact("resize", image);
  if (checked_size("resize", shape) == 0) return zeros_beside(pixels, shape);
  return in_each_precision(pixels, [&](Expr x) {
    const DType dtype = x.dtype();
    // The axes that shrink go first, so that the others have less to do.
    for (const bool shrinks : {true, false}) {
      for (int axis = first; axis < x.rank(); ++axis) {
        if ((shape[axis] < x.shape()[axis]) == shrinks)
          x = resized_along(x, axis, shape[axis], options);
      }
    }
    return promote("resize", x, dtype);
  });
}

}  // namespace strida
