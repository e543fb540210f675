// Copies of a user's communicator, of which MPICH allows a process only 2,048.
#pragma once

#include <mpi.h>

#include <memory>

namespace strida::mpi::detail {

/// Dropping it calls nothing of MPI's, so any thread may, at any time. The next `duplicate` frees
/// the handle.
struct Duplicate {
  explicit Duplicate(MPI_Comm parent);
  Duplicate(const Duplicate&) = delete;
  Duplicate& operator=(const Duplicate&) = delete;
  ~Duplicate();

  MPI_Comm handle = MPI_COMM_NULL;
  int last_tag = 0;
};

/// Collective: a new one, unless some rank has very many. Then it is one that the parent keeps for
/// all such calls.
std::shared_ptr<Duplicate> duplicate(MPI_Comm parent);

}  // namespace strida::mpi::detail
