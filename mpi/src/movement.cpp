// Scatter, gather and re-splitting: each rank sends every other what their boxes share.
#include "state.hpp"

namespace strida::mpi {

using detail::Communicator;
using detail::Parcel;
using detail::Partition;
using detail::text;
using detail::Transfer;

namespace {

/// The parts of a tensor that holds `own`, for each rank whose block meets that.
std::vector<Parcel> parts_by_rank(const Tensor& tensor, const Block& own, const Partition& others) {
  std::vector<Parcel> parcels;
  for (int rank = 0, count = static_cast<int>(Layout(others.grid).size()); rank < count; ++rank) {
    if (const auto part = detail::part_within(own, others.block(rank))) {
      parcels.push_back({rank, tensor(part->indices())});
    }
  }
  return parcels;
}

std::vector<Parcel> parts_of_whole(const Tensor& whole, const Partition& partition) {
  Block all = {{}, whole.shape()};
  all.start.resize(whole.rank(), 0);
  return parts_by_rank(whole, all, partition);
}

std::vector<Parcel> whole_block(const Tensor& block, int peer) {
  if (block.size() == 0) return {};
  return {{peer, block}};
}

/// The lists of sends and receives that a step gives, with the arguments to compare.
struct Plan {
  std::vector<Parcel> sends;
  std::vector<Parcel> receives;
  std::string arguments;
};

void move(const char* operation, const Communicator& ranks,
          const std::function<Plan()>& make_plan) {
  std::optional<Transfer> transfer;
  ranks.agree(operation, [&] {
    Plan plan = make_plan();
    transfer.emplace(ranks, std::move(plan.sends), std::move(plan.receives),
                     Transfer::Copy::IfNeeded);
    return plan.arguments;
  });
  ranks.together(operation, [&] { transfer->pack(); });
  transfer->post();
  ranks.together(operation, [&] { transfer->finish(); });
}

/// MPI's own collective takes log(ranks) steps, but only as many bytes as an `int` counts.
void gather_small_to_all(const char* operation, const Communicator& ranks,
                         const Partition& partition, const Tensor& block, const Tensor& target) {
  const auto element = static_cast<int>(block.element_size());
  std::vector<int> counts(ranks.size());
  std::vector<int> starts(ranks.size());
  for (int rank = 0; rank < ranks.size(); ++rank) {
    counts[rank] = static_cast<int>(Layout(partition.block(rank).shape).size()) * element;
    starts[rank] = rank == 0 ? 0 : starts[rank - 1] + counts[rank - 1];
  }
  Tensor blocks;
  const auto slot = [&](int rank) {
    return blocks(range(starts[rank] / element, (starts[rank] + counts[rank]) / element))
        .reshape(partition.block(rank).shape);
  };
  ranks.together(operation, [&] {
    blocks = detail::host_buffer({target.size()}, block.dtype(), block.device());
    slot(ranks.rank()).copy_from(block);
  });
  detail::check(MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_BYTE, blocks.data<void>(), counts.data(),
                               starts.data(), MPI_BYTE, ranks.get()),
                "MPI_Allgatherv");
  const Tensor whole = target.device() == Device()
                           ? target
                           : empty(target.shape(), {.dtype = target.dtype(), .device = Device()});
  for (int rank = 0; rank < ranks.size(); ++rank)
    whole(partition.block(rank).indices()) = slot(rank);
  if (target.device() != Device()) target.copy_from(whole);
}

}  // namespace

void detail::gather_to_all(const char* operation, const Communicator& ranks,
                           const Partition& partition, const Tensor& block, const Tensor& target) {
  // Beyond this the bytes cost more than the number of messages, and a second copy is worth
  // avoiding.
  constexpr size_t most_bytes_for_a_collective = size_t{1} << 20;
  if (target.size() == 0) return;
  if (target.size() * target.element_size() <= most_bytes_for_a_collective) {
    return gather_small_to_all(operation, ranks, partition, block, target);
  }
  Tensor dense;
  move(operation, ranks, [&] {
    Plan plan = {{}, parts_of_whole(target, partition), ""};
    dense = block.to({.device = mpi_reaches(block.device()) ? block.device() : Device(),
                      .order = Order::RowMajor});
    for (int peer = 0; peer < ranks.size() && block.size() > 0; ++peer)
      plan.sends.push_back({peer, dense});
    return plan;
  });
}

void Sharded::copy_from(const Sharded& source) const {
  const Communicator& ranks = state().communicator;
  move("copy_from", ranks, [&] {
    int relation = MPI_UNEQUAL;
    MPI_Comm_compare(ranks.get(), source.communicator(), &relation);
    if (relation != MPI_IDENT && relation != MPI_CONGRUENT) {
      detail::fail<MpiError>("copy_from", "the two tensors are split over different ranks");
    }
    if (source.shape() != shape()) {
      detail::fail<ShapeError>("copy_from", "shapes ", source.shape(), " and ", shape(), " differ");
    }
    Tensor values = source.local();
    if (source.dtype() != dtype()) values = empty_like(values, {.dtype = dtype()}).assign(values);
    return Plan{parts_by_rank(values, source.block(), *state().partition),
                parts_by_rank(local(), block(), *source.state().partition),
                text(*source.state().partition)};
  });
}

Sharded scatter(MPI_Comm communicator, const Tensor& whole, const ShardOptions& options, int root) {
  const Communicator ranks("scatter", communicator);
  Tensor source;
  IntList facts;  // The shape, then the dtype.
  ranks.agree("scatter", [&] {
    ranks.check_rank("scatter", root);
    if (ranks.rank() == root) {
      source = whole.to({.dtype = options.dtype});
      facts = source.shape();
      facts.push_back(static_cast<std::int64_t>(source.dtype()));
    }
    return text("root ", root);
  });
  facts = ranks.broadcast(facts, root);
  ShardOptions wanted = options;
  wanted.dtype = options.dtype.value_or(static_cast<DType>(facts.back()));
  facts.pop_back();
  Sharded x(communicator, facts, wanted);
  move("scatter", ranks, [&] {
    Plan plan = {{}, whole_block(x.local(), root), ""};
    if (ranks.rank() == root) plan.sends = parts_of_whole(source, *x.state().partition);
    return plan;
  });
  return x;
}

Tensor gather(const Sharded& x, int root) {
  const Communicator& ranks = x.state().communicator;
  Tensor whole;
  move("gather", ranks, [&] {
    ranks.check_rank("gather", root);
    Plan plan = {whole_block(x.local(), root), {}, text("root ", root)};
    whole = empty(ranks.rank() == root ? x.shape() : Shape{0},
                  {.dtype = x.dtype(), .device = x.device()});
    if (ranks.rank() == root) plan.receives = parts_of_whole(whole, *x.state().partition);
    return plan;
  });
  return whole;
}

Tensor all_gather(const Sharded& x) {
  const Communicator& ranks = x.state().communicator;
  Tensor whole;
  ranks.together("all_gather",
                 [&] { whole = empty(x.shape(), {.dtype = x.dtype(), .device = x.device()}); });
  detail::gather_to_all("all_gather", ranks, *x.state().partition, x.local(), whole);
  return whole;
}

Sharded resplit(const Sharded& x, const ShardOptions& options) {
  ShardOptions wanted = options;
  wanted.dtype = options.dtype.value_or(x.dtype());
  wanted.device = options.device.value_or(x.device());
  Sharded result(x.communicator(), x.shape(), wanted);
  result.copy_from(x);
  return result;
}

}  // namespace strida::mpi
