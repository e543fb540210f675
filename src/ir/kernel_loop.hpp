// KernelLoop: element-wise kernels that run in order, again and again, as one thunk. What it means
// is just that. Its `order` says what else is known, and so how a back end may interleave the work.
#pragma once

#include <variant>
#include <vector>

#include "ir/kernel.hpp"

namespace strida::detail {

/// There is one kernel, and each of its points reads only what that same point has written.
struct ByPoint {
  /// A load that gives what a store wrote some iterations before. No other load reads what the loop
  /// has written.
  struct Carry {
    int load;
    size_t store;
    int distance;
  };

  std::vector<Carry> carries;
};

/// The kernels are steps of a stencil. The arrays that they write lie on one grid, and a point
/// reads them only near itself.
struct ByTile {
  /// Some points of the grid, from `low` up to but not including `high`.
  struct Box {
    /// Then it has no axes either.
    bool is_empty() const { return low.empty(); }
    Shape extents() const;
    Box moved(const IntList& by) const;

    IntList low;
    IntList high;

    friend bool operator==(const Box&, const Box&) = default;
  };

  /// An array that the loop writes.
  struct Field {
    DType dtype;
    IntList strides;  ///< For each axis of the grid.
    int buffer;       ///< The loop's buffer whose address is that of the point `written.low`.
    Box written;
    Box used;
    bool is_scratch;  ///< Each iteration writes all of `written` before it reads any.
    bool is_kept;     ///< Something after the loop may read it.
  };

  struct Read {
    int load;
    int field;
    IntList offset;
  };

  /// Where one kernel lies on the grid.
  struct Stage {
    Box box;
    std::vector<size_t> axes;  ///< The grid's, for each of the kernel's.
    std::vector<Read> reads;
    std::vector<int> writes;  ///< The field of each store.
  };

  size_t rank() const { return fields[0].strides.size(); }

  /// The least box around all the stages.
  Box bounds() const;

  std::vector<Field> fields;
  std::vector<Stage> stages;
};

/// The kernels are so small that one block of threads can do them all.
struct ByBlock {
  /// For each kernel, whether it must wait for those since the last that waited.
  std::vector<bool> waits;
};

struct KernelLoop {
  struct Member {
    Kernel kernel;  ///< The alignment of its buffers is not known.
    /// Where its own start, among the loop's.
    int first_buffer;
    int first_argument;
  };

  std::vector<Member> members;
  int64_t count = 1;
  /// For each buffer, the bytes that its address moves by from one iteration to the next.
  std::vector<int64_t> steps;
  std::variant<ByPoint, ByTile, ByBlock> order;
};

ByTile::Box hull(const ByTile::Box& a, const ByTile::Box& b);
/// The points that are in both.
ByTile::Box meet(const ByTile::Box& a, const ByTile::Box& b);

}  // namespace strida::detail
