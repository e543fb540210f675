#pragma once

#include <map>
#include <optional>
#include <vector>

#include "plan/indexing/index_maps.hpp"

namespace strida::detail {

/// How each axis of a domain, in order of creation, is to be cut into several: outermost first.
using AxisFactors = std::map<size_t, IntList>;

/// The axes of a kernel under construction. They start as those of its result. A reduction or a
/// scan then adds axes of its own, or claims some of the result's as the ones it runs along.
class Domain {
 public:
  Domain(IndexBuilder& builder, const Shape& result, AxisFactors& factors);

  const IndexMap& root() const { return root_; }

  /// Where the input of a reduction is read, or nothing if the kernel cannot compute it once for
  /// each row. `nested` says that another reducer of this kernel waits for it.
  std::optional<IndexMap> enter_reduction(const Node& node, const IndexMap& map, bool nested,
                                          std::optional<IndexBuilder::Split>* split);
  /// Whether the kernel can run a scan that is read through this index map; if so, it now does.
  bool enter_scan(const Node& node, const IndexMap& map);

  /// Notes the split for the next attempt. False if that axis must stay whole.
  bool request(const IndexBuilder::Split& split);

  /// The product of the extents of some axes.
  int64_t volume(AxisMask axes) const;
  int64_t points() const { return product(builder_.extents()); }
  /// Gives the kernel its extents and index expressions, with the reduced axes last.
  void finish(Kernel& kernel) const;

 private:
  struct Origin {
    size_t whole;   ///< The key in `AxisFactors`.
    size_t factor;  ///< The position in its list.
  };

  Coordinate add_axis(int64_t extent);
  AxisMask all_axes() const { return axis_bit(builder_.extents().size()) - 1; }
  /// The axes that an index map depends on, if it reads no element twice along them.
  std::optional<AxisMask> distinct_axes(const Node& node, const IndexMap& map) const;

  IndexBuilder& builder_;
  AxisFactors& factors_;
  std::vector<Origin> origins_;
  size_t whole_axes_ = 0;
  IndexMap root_;
  AxisMask reduced_ = 0;
  bool scans_ = false;
};

}  // namespace strida::detail
