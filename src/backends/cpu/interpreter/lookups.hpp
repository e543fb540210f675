// Accesses that go through an index tensor. They have no strided runs, so their index expressions
// are worked out for a line of points at a time.
#pragma once

#include <vector>

#include "backends/cpu/interpreter/box.hpp"
#include "backends/cpu/interpreter/indices.hpp"
#include "core/heap_bytes.hpp"
#include "ir/analysis.hpp"

namespace strida::detail::cpu {

class Lookups {
 public:
  /// Either index expression may be `absent`.
  Lookups(const Kernel& kernel, const Analysis& analysis, int offset, int mask);

  /// Whether the access has any. All of these throw `IndexError` at a bad index.
  explicit operator bool() const { return !readers_.empty(); }
  size_t bytes() const { return heap_bytes(index_exprs_, readers_); }

  /// As the methods of `Addressing`, given the launch's buffers.
  bool locate(std::byte* const* buffers, const IntList& point, int64_t& offset) const;
  void gather(std::byte* const* buffers, const Mover& mover, const std::byte* base,
              const IntList& origin, const Box& box, std::byte* out, bool streaming) const;
  void enumerate(std::byte* const* buffers, const IntList& origin, const Box& box,
                 int64_t* out) const;

 private:
  /// The access at some neighbouring points.
  struct Line {
    int64_t count;
    const int64_t* offsets;
    const int64_t* valid;  ///< Null if all are.
  };

  Line resolve(std::byte* const* buffers, const IntList& point, size_t axis, int64_t count) const;
  /// Calls `visit(position in the register, its stride there, line)` for lines that cover these
  /// axes of a box.
  template <class Visit>
  void for_each_line(std::byte* const* buffers, const IntList& origin, const Box& box,
                     AxisMask axes, const Visit& visit) const;

  std::vector<IndexExpr> index_exprs_;  ///< The offset is last.
  std::vector<IndexReader> readers_;    ///< For each `Lookup` among them.
  int mask_ = absent;
  AxisMask irregular_ = 0;
};

}  // namespace strida::detail::cpu
