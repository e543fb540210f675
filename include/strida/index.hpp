#pragma once

#include <cstdint>
#include <optional>

#include <strida/shape.hpp>

namespace strida {
namespace detail {

struct None {};

/// One end of a range: an integer, or `none`.
struct Bound {
  constexpr Bound(None /*open*/) {}
  template <Integer T>
  constexpr Bound(T bound) : value(AnyInteger(bound).value) {}
  std::optional<std::int64_t> value;
};

}  // namespace detail

/// One entry of `t(...)`: an integer, a `range`, `all_of_axis`, `newaxis` or `ellipsis`.
class Index {
 public:
  enum class Kind { Integer, Range, NewAxis, Ellipsis };

  /// Picks one position and drops the axis. Negative positions count from the end.
  template <detail::Integer T>
  constexpr Index(T position) : kind_(Kind::Integer), start_(detail::AnyInteger(position).value) {}
  constexpr explicit Index(Kind kind, detail::Bound start = detail::None{},
                           detail::Bound stop = detail::None{}, std::int64_t step = 1)
      : kind_(kind), start_(start.value), stop_(stop.value), step_(step) {}

  constexpr Kind kind() const { return kind_; }
  /// A range's first position, or an integer's only one.
  constexpr std::optional<std::int64_t> start() const { return start_; }
  constexpr std::optional<std::int64_t> stop() const { return stop_; }
  constexpr std::int64_t step() const { return step_; }

 private:
  Kind kind_;
  std::optional<std::int64_t> start_;
  std::optional<std::int64_t> stop_;
  std::int64_t step_ = 1;
};

/// An open bound of a `range`.
inline constexpr detail::None none;
/// Python's `:`.
inline constexpr Index all_of_axis(Index::Kind::Range);
/// A new axis of length 1.
inline constexpr Index newaxis(Index::Kind::NewAxis);
/// As many `all_of_axis` as the other entries leave room for.
inline constexpr Index ellipsis(Index::Kind::Ellipsis);

/// Python's `start:stop:step`. Bounds count from the end if negative, and are clipped to the axis.
constexpr Index range(detail::Bound start, detail::Bound stop, std::int64_t step = 1) {
  return Index(Index::Kind::Range, start, stop, step);
}

}  // namespace strida
