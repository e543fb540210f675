// A `Sharded` as an argument of a compiled function.
#include "state.hpp"

namespace strida::detail {
namespace {

/// All that the function can learn of it but its elements. Another is a new trace.
IntList facts_of(const mpi::Sharded& x) {
  const mpi::detail::Partition& partition = *x.state().partition;
  IntList facts = {x.state().communicator.rank()};
  for (size_t axis = 0; axis < partition.shape.size(); ++axis) {
    for (const int64_t fact : {partition.shape[axis], partition.grid[axis], partition.halo[axis],
                               int64_t{partition.periodic[axis]}})
      facts.push_back(fact);
  }
  return facts;
}

}  // namespace

void Tree<mpi::Sharded>::write(Flat& flat, const mpi::Sharded& x, Function& /*function*/) {
  flat.add(x.with_halo());
  for (const int64_t fact : facts_of(x)) flat.add_word(fact);
}

mpi::Sharded Tree<mpi::Sharded>::read(FlatReader& reader, const mpi::Sharded& like) {
  const mpi::detail::State& given = like.state();
  mpi::Sharded x;
  x.state_ = std::make_shared<mpi::detail::State>(given.communicator);
  x.state_->partition = given.partition;
  x.state_->with_halo = reader.tensor();
  x.state_->local = x.with_halo()(mpi::Block{given.partition->halo, given.local.shape()}.indices());
  for (size_t left = facts_of(like).size(); left > 0; --left) reader.word();
  return x;
}

}  // namespace strida::detail
