// What the MPI tests share. They hold on any number of ranks.
#pragma once

#include <strida/mpi.hpp>

#include "support/harness.hpp"

namespace mpi = st::mpi;

inline int own_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

inline int ranks() {
  int count = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &count);
  return count;
}

/// Every rank has the whole tensor, so this needs no message.
inline mpi::Sharded split(const Tensor& whole, mpi::ShardOptions options = {}) {
  options.dtype = whole.dtype();
  options.device = whole.device();
  mpi::Sharded x(MPI_COMM_WORLD, whole.shape(), options);
  x.local() = whole(x.block().indices());
  return x;
}

/// The grid that puts all the ranks along one axis.
inline st::IntList along(size_t axis, size_t rank) {
  st::IntList grid;
  grid.resize(rank, 1);
  grid[axis] = 0;
  return grid;
}
