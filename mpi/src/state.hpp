#pragma once

#include <optional>
#include <utility>

#include "partition.hpp"
#include "transfer.hpp"

namespace strida::mpi::detail {

/// What the handles on a `Sharded` share.
struct State {
  State(const char* operation, MPI_Comm parent) : communicator(operation, parent) {}
  explicit State(Communicator ranks) : communicator(std::move(ranks)) {}

  Communicator communicator;
  std::optional<Partition> partition;
  Tensor with_halo;
  Tensor local;
  std::optional<Transfer> halos;  ///< An argument of a function that is being traced has none.
};

/// The axes of a checked set, in order.
Axes axes_among(const AxisSet& given, std::int64_t rank);

/// Collective: the whole of a tensor whose blocks the ranks have, in `target` on every rank.
void gather_to_all(const char* operation, const Communicator& communicator,
                   const Partition& partition, const Tensor& block, const Tensor& target);

}  // namespace strida::mpi::detail
