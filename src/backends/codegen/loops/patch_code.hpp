// Source for a thread's patches of a tile: where they lie, and moving them to and from memory.
#pragma once

#include <string>

#include "backends/codegen/emit/writer.hpp"
#include "backends/codegen/loops/tiling.hpp"

namespace strida::detail::codegen {

/// A thread's first point is `g<axis>` on the grid. A mask has a bit for each of its points. If the
/// tile marches, `g0` and the masks change from plane to plane.
class PatchCode {
 public:
  /// Declares the coordinates, the patches, and the masks of the fields.
  PatchCode(Writer& out, const KernelLoop& loop, const ByTile& order, const Tiling& tiling);

  static std::string value(int patch, int point) { return text("f", patch, "_", point); }
  static std::string bit(const std::string& mask, int point) {
    return text("(", mask, " >> ", point, " & 1) != 0");
  }
  std::string whole_mask() const { return text((uint64_t{1} << tiling_.points()) - 1, "U"); }

  void declare_mask(const std::string& name, const ByTile::Box& box);

  /// A mask, at the plane `g0`.
  std::string here(const std::string& mask) const;

  void declare(size_t field, int patch);
  void load(size_t field, int patch);
  void store(size_t field);

 private:
  std::string number(const std::string& name, int64_t value) {
    return "(sx)" + out_.index(name, value);
  }
  std::string moving_pointer(const char* end, size_t field);
  void locate();

  void declare_mask(const std::string& name);
  std::string offset_of(size_t field, int point);
  void move_patch(size_t field, int patch, const std::string& memory, bool stores);

  Writer& out_;
  const KernelLoop& loop_;
  const ByTile& order_;
  const Tiling& tiling_;
};

}  // namespace strida::detail::codegen
