#include "core/overlap.hpp"

#include <algorithm>
#include <numeric>

namespace strida::detail {
namespace {

/// About a tenth of a millisecond of search.
constexpr int search_budget = 1 << 14;

/// Asks whether `sum(coefficient[i] * x[i]) == target` for some x within bounds.
class Equation {
 public:
  explicit Equation(int64_t target) : target_(target) {}

  /// Adds an unknown in [low, high]. It is stored as one in [0, bound] with a positive coefficient.
  void add(int64_t coefficient, int64_t low, int64_t high) {
    target_ -= coefficient * (coefficient < 0 ? high : low);
    if (coefficient == 0 || low == high) return;
    for (Unknown& unknown : unknowns_) {
      if (unknown.coefficient == std::abs(coefficient)) {
        unknown.bound += high - low;
        return;
      }
    }
    unknowns_.push_back({std::abs(coefficient), high - low, 0, 0});
  }

  bool may_hold() {
    std::sort(unknowns_.begin(), unknowns_.end(),
              [](const Unknown& a, const Unknown& b) { return a.coefficient < b.coefficient; });
    Int128 reach = 0;
    int64_t divisor = 0;
    for (Unknown& unknown : unknowns_) {
      unknown.reach_of_smaller = static_cast<int64_t>(std::min<Int128>(reach, INT64_MAX));
      unknown.divisor = divisor = std::gcd(divisor, unknown.coefficient);
      reach += Int128{unknown.coefficient} * unknown.bound;
    }
    return target_ >= 0 && search(unknowns_.size(), target_);
  }

 private:
  struct Unknown {
    int64_t coefficient;
    int64_t bound;
    int64_t reach_of_smaller;  ///< The most that the unknowns before this one can add up to.
    int64_t divisor;           ///< Of this coefficient and all before it.
  };

  bool search(size_t count, int64_t target) {
    if (count == 0) return target == 0;
    if (--budget_ < 0) return true;
    const Unknown& unknown = unknowns_[count - 1];
    if (target % unknown.divisor != 0) return false;
    const int64_t needed = std::max<int64_t>(target - unknown.reach_of_smaller, 0);
    const int64_t most = std::min(unknown.bound, target / unknown.coefficient);
    for (int64_t x = ceil_div(needed, unknown.coefficient); x <= most; ++x) {
      if (search(count - 1, target - x * unknown.coefficient)) return true;
    }
    return false;
  }

  SmallVector<Unknown, 12> unknowns_;
  int64_t target_;
  int budget_ = search_budget;
};

}  // namespace

Interval byte_range(const Footprint& footprint) {
  const Interval offsets = reach(footprint.layout);
  return {footprint.address + offsets.low * footprint.element_size,
          footprint.address + (offsets.high + 1) * footprint.element_size - 1};
}

bool may_overlap(const Footprint& a, const Footprint& b) {
  if (a.layout.size() == 0 || b.layout.size() == 0) return false;
  if (!intersect(byte_range(a), byte_range(b))) return false;
  // Counting in the largest common unit, not in bytes, lets divisibility prune the search.
  const int64_t distance = b.address - a.address;
  const int64_t unit = std::gcd(distance, int64_t{std::gcd(a.element_size, b.element_size)});
  Equation equation(distance / unit);
  const auto add = [&](const Footprint& footprint, int64_t sign) {
    const int64_t units = footprint.element_size / unit;
    const Layout& layout = footprint.layout;
    for (size_t i = 0; i < layout.shape().size(); ++i) {
      equation.add(sign * layout.strides()[i] * units, 0, layout.shape()[i] - 1);
    }
    equation.add(sign, 0, units - 1);
  };
  add(a, 1);
  add(b, -1);
  return equation.may_hold();
}

bool may_overlap_itself(const Layout& layout) {
  if (layout.is_contiguous()) return false;
  // Two elements coincide if some difference of indices, first positive on `axis`, moves nowhere.
  const Shape& shape = layout.shape();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    Equation equation(0);
    equation.add(layout.strides()[axis], 1, shape[axis] - 1);
    for (size_t i = axis + 1; i < shape.size(); ++i) {
      equation.add(layout.strides()[i], 1 - shape[i], shape[i] - 1);
    }
    if (equation.may_hold()) return true;
  }
  return false;
}

}  // namespace strida::detail
