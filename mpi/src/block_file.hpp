// Reading and writing each rank's box of a dense array in a file, through MPI-IO.
#pragma once

#include <functional>
#include <string>

#include "communicator.hpp"

namespace strida::mpi::detail {

/// A row-major array in a file.
struct FileArray {
  std::string path;
  std::string subject;  ///< How a message about it starts.
  int64_t data_offset;
  Shape shape;
  DType dtype;
};

/// Gets a box of the rank's block, and a dense host tensor of that box's shape.
using SlabAction = std::function<void(const Block& slab, const Tensor& buffer)>;

// Both are collective, and go a slab at a time, so the host holds little of the block. `device` is
// where the block lies.
void read_block(const Communicator& ranks, const FileArray& array, const Block& block,
                Device device, const SlabAction& take);
void write_block(const Communicator& ranks, const FileArray& array, const Block& block,
                 Device device, const SlabAction& fill);

}  // namespace strida::mpi::detail
