// Expressions that are computed from their own indices.
#include <strida/creation.hpp>
#include <strida/dtype_info.hpp>

#include <algorithm>
#include <cmath>

#include "core/text.hpp"
#include "ops/parts.hpp"

namespace strida {

using namespace detail;

namespace {

Expr iota(const char* operation, int64_t length, DType dtype, const Options& options) {
  checked_size(operation, {length});
  return Expr(make_iota(length, dtype, options.device ? &options.device->backend() : nullptr));
}

/// What a generator gives in a dtype that the options name, or else by default in `usual`.
template <class Generate>
Expr generate_in(const Options& options, DType usual, const Generate& generate) {
  if (options.dtype || !is_single(usual)) return generate(options.dtype.value_or(usual));
  return with_twin(generate(usual), generate(double_type(usual)));
}

Expr integer_range(const Scalar& start, Int128 count, const Scalar& step, DType dtype,
                   const Options& options) {
  const Int128 last = exact(start) + (count - 1) * exact(step);
  const Scalar end = last < 0 ? Scalar(static_cast<int64_t>(last)) : static_cast<uint64_t>(last);
  if (count > 0) {  // Both ends must fit. The steps between then wrap to the right values.
    check_holds("arange", dtype, start);
    check_holds("arange", dtype, end);
  }
  const auto wrapped = [&](const Scalar& number) {
    return Expr(make_constant(Node::Type::Constant, dtype, number.bits()));
  };
  return wrapped(start) +
         iota("arange", static_cast<int64_t>(count), dtype, options) * wrapped(step);
}

Expr spaced(double start, double stop, int64_t count, int64_t steps, DType dtype,
            const Options& options) {
  const Expr position = iota("linspace", count, DType::Int64, options);
  if (steps == 0) return uniform(position, {count}, promote("linspace", start, dtype));
  const auto intervals = static_cast<double>(steps);
  const double step =
      std::isinf(stop - start) ? stop / intervals - start / intervals : (stop - start) / intervals;
  const Expr forward = iota("linspace", count, dtype, options) * step + start;
  const Expr backward = stop - astype(steps - position, dtype) * step;
  // float64 is computed as NumPy does it. float32 counts from the nearer end, to halve its error.
  int64_t turn = dtype == DType::Float64 ? steps : (steps + 1) / 2;
  if (std::abs(stop - start) <= finfo(dtype).max) return where(position < turn, forward, backward);
  // So wide a range overflows from the far end, and an infinite step makes NaN of the ends.
  turn = std::isinf(stop) ? steps : std::isinf(start) ? 0 : (steps + 1) / 2;
  return where(position == 0, start,
               where(position == steps, stop, where(position < turn, forward, backward)));
}

/// `arange`, given the highest kind among its numbers.
Expr stepped(const Scalar& start, const Scalar& stop, const Scalar& step, Kind kind, DType dtype,
             const Options& options) {
  check_numeric("arange", dtype);
  if (kind == Kind::Complex || dtype == DType::Bool) {
    fail<DTypeError>("arange", "it is not defined for complex numbers or for bool");
  }
  if (step.real() == 0) fail<ShapeError>("arange", "the step cannot be 0");
  const double rough = std::ceil((stop.real() - start.real()) / step.real());
  if (!(rough <= static_cast<double>(max_elements))) {
    fail<ShapeError>("arange", "from ", to_string(start), " to ", to_string(stop), " by ",
                     to_string(step), " has no length, or is too long");
  }
  auto count = static_cast<int64_t>(std::max(rough, 0.0));
  if (kind < Kind::Floating) {
    const Int128 sign = step.real() < 0 ? -1 : 1;
    const Int128 distance = std::max<Int128>(sign * (exact(stop) - exact(start)), 0);
    count = static_cast<int64_t>((distance + sign * exact(step) - 1) / (sign * exact(step)));
    if (is_integer(dtype)) return integer_range(start, count, step, dtype, options);
  }
  const DType working = is_integer(dtype) ? DType::Float64 : real_type(dtype);
  const Expr values = iota("arange", count, working, options) * step + start;
  return working == dtype ? values : astype(values, dtype);
}

}  // namespace

namespace functions {

Expr arange(Scalar stop, const Options& options) { return arange(0, stop, 1, options); }

Expr arange(Scalar start, Scalar stop, const Options& options) {
  return arange(start, stop, 1, options);
}

Expr arange(Scalar start, Scalar stop, Scalar step, const Options& options) {
  const Kind kind = kind_of(std::max({start.dtype(), stop.dtype(), step.dtype()}));
  return generate_in(options, kind < Kind::Floating ? DType::Int64 : DType::Float32,
                     [&](DType dtype) { return stepped(start, stop, step, kind, dtype, options); });
}

Expr linspace(Scalar start, Scalar stop, int64_t count, const Options& options) {
  return linspace(start, stop, count, true, options);
}

Expr linspace(Scalar start, Scalar stop, int64_t count, Flag endpoint, const Options& options) {
  const bool complex_ends = is_complex(start.dtype()) || is_complex(stop.dtype());
  if (options.dtype) check_numeric("linspace", *options.dtype);
  if (complex_ends && options.dtype && !is_complex(*options.dtype)) {
    fail<DTypeError>("linspace", *options.dtype, " cannot hold complex ends");
  }
  if (count < 0) fail<ShapeError>("linspace", "the count ", count, " is negative");
  const int64_t steps = endpoint.value ? std::max<int64_t>(count - 1, 0) : count;
  return generate_in(options, complex_ends ? DType::Complex64 : DType::Float32, [&](DType dtype) {
    const DType working = is_inexact(dtype) ? real_type(dtype) : DType::Float64;
    Expr values = spaced(start.real(), stop.real(), count, steps, working, options);
    if (is_complex(dtype)) {
      return join_complex(values,
                          spaced(start.imag(), stop.imag(), count, steps, working, options));
    }
    if (is_floating(dtype)) return values;
    return astype(is_integer(dtype) ? floor(values) : values, dtype);
  });
}

Expr eye(int64_t size, const Options& options) { return eye(size, size, 0, options); }

Expr eye(int64_t rows, AnyInteger columns, const Options& options) {
  return eye(rows, columns.value, 0, options);
}

Expr eye(int64_t rows, int64_t columns, AnyInteger offset, const Options& options) {
  checked_size("eye", {rows, columns});
  const DType index = index_type(rows + columns);
  const Expr row = iota("eye", rows, index, options)(all_of_axis, newaxis);
  const Expr on_diagonal = iota("eye", columns, index, options) - row == offset.value;
  return generate_in(options, DType::Float32,
                     [&](DType dtype) { return cast("eye", on_diagonal, dtype); });
}

}  // namespace functions
}  // namespace strida
