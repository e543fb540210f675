// Symbolic index arithmetic. Remainders and clamps are written as sums of quotients and ramps, so
// that maps which undo each other cancel by plain addition and leave ordinary strides.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "ir/kernel.hpp"

namespace strida::detail {

/// An index as a function of the kernel's point.
struct Coordinate {
  AffineExpr
      sum;  ///< Trailing zeros of `axes` are dropped, and terms are sorted, so equal sums match.
  /// Holds wherever the mask under which it was made does. It may be tighter than the terms show.
  Interval range;
};

/// The mask that never holds.
inline constexpr int never = -2;

/// Makes a kernel's axes and index expressions, sharing equal ones.
class IndexBuilder {
 public:
  /// An axis that would make a quotient linear if it were two, the inner of length `factor`.
  struct Split {
    size_t axis;
    int64_t factor;
  };

  Coordinate add_axis(int64_t extent);
  Coordinate axis(size_t number) const;
  static Coordinate constant(int64_t value);
  /// `a + factor * b`.
  Coordinate add(const Coordinate& a, const Coordinate& b, int64_t factor = 1) const;
  Coordinate shift(const Coordinate& x, int64_t by) const { return add(x, constant(by)); }
  /// `x` with the knowledge that it is in [0, length).
  static Coordinate confine(Coordinate x, int64_t length);

  /// `x / divisor` rounded down. Where splitting an axis would do instead, says so in `split`.
  Coordinate quotient(const Coordinate& x, int64_t divisor, std::optional<Split>* split = nullptr);
  /// `x` less `divisor` times its quotient.
  Coordinate remainder(const Coordinate& x, const Coordinate& quotient, int64_t divisor) const;
  /// `max(x, 0)`.
  Coordinate ramp(const Coordinate& x);

  /// The index at an offset of a vertex's memory, as `IndexExpr::Type::Lookup` says.
  Coordinate lookup(int vertex, const Coordinate& offset, int64_t length, int guard,
                    Indexer indexer);

  /// The mask for `guard` and `0 <= x < bound`. It may be `guard` itself, or `never`.
  int within(const Coordinate& x, int64_t bound, int guard);
  /// The index expression whose value is `x`.
  int linear(const Coordinate& x);

  /// The axes that a coordinate depends on.
  AxisMask axes_of(const Coordinate& x) const { return axes_of(x.sum); }
  /// No fewer than the different values that a coordinate takes, masked or not.
  double spread(const Coordinate& x) const;
  /// How many tests a mask is made of.
  int depth_of(int mask) const;
  const Shape& extents() const { return extents_; }
  /// The index expressions, with a coefficient for each of these axes in this order.
  std::vector<IndexExpr> index_exprs(const std::vector<size_t>& order) const;

 private:
  /// A sum as `divisor * multiple + rest`.
  struct Parts {
    Coordinate multiple;
    Coordinate rest;
  };

  AxisMask axes_of(const AffineExpr& sum) const;
  Coordinate from_sum(AffineExpr sum) const;
  Parts separate(const AffineExpr& sum, int64_t divisor) const;
  std::optional<Coordinate> simplify_quotient(const Coordinate& x, int64_t divisor,
                                              std::optional<Split>* split);
  int intern(IndexExpr::Type type, const Coordinate& x, int64_t bound = 0, int guard = absent,
             int vertex = absent);
  Coordinate value_of(int expr) const;

  Shape extents_;
  std::vector<IndexExpr> index_exprs_;
  std::vector<AxisMask> index_axes_;
  std::map<std::vector<int64_t>, int> known_;
};

/// Appends words that identify a sum.
void append_key(std::vector<int64_t>& key, const AffineExpr& sum);

}  // namespace strida::detail
