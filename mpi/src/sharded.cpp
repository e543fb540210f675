// A `Sharded`'s facts, views and halos.
#include <algorithm>
#include <cstdlib>
#include <exception>
#include <utility>

#include "runtime/tracing.hpp"
#include "state.hpp"

namespace strida::mpi {

using detail::fail;
using detail::Parcel;
using detail::Partition;
using detail::State;
using std::int64_t;

namespace {

std::vector<Parcel> parcels_for(const std::vector<detail::Route>& routes, const Tensor& with_halo) {
  std::vector<Parcel> parcels;
  parcels.reserve(routes.size());
  for (const detail::Route& route : routes)
    parcels.push_back({route.peer, with_halo(route.box.indices())});
  return parcels;
}

void allocate(State& state, const Options& options) {
  const Partition& partition = *state.partition;
  const int rank = state.communicator.rank();
  const Block inner = {partition.halo, partition.block(rank).shape};
  Shape outer = inner.shape;
  for (size_t axis = 0; axis < outer.size(); ++axis) outer[axis] += 2 * partition.halo[axis];
  state.with_halo = zeros(outer, options);
  state.local = state.with_halo(inner.indices());
  state.halos.emplace(state.communicator, parcels_for(partition.halo_sends(rank), state.with_halo),
                      parcels_for(partition.halo_receives(rank), state.with_halo),
                      detail::Transfer::Copy::Always);
}

}  // namespace

Sharded::Sharded(MPI_Comm communicator, const Shape& shape, const ShardOptions& options)
    : state_(std::make_shared<State>("Sharded", communicator)) {
  const detail::Communicator& ranks = state_->communicator;
  const DType dtype = options.dtype.value_or(DType::Float32);
  ranks.agree("Sharded", [&] {
    return detail::text(dtype, ", ",
                        state_->partition.emplace("Sharded", shape, options, ranks.size()));
  });
  ranks.together("Sharded", [&] { allocate(*state_, {.dtype = dtype, .device = options.device}); });
}

State& Sharded::state() const {
  if (!state_) fail<Error>("Sharded", "it has no tensor: it is default-constructed or moved from");
  return *state_;
}

const Shape& Sharded::shape() const { return state().partition->shape; }
DType Sharded::dtype() const { return state().local.dtype(); }
Device Sharded::device() const { return state().local.device(); }
const IntList& Sharded::grid() const { return state().partition->grid; }
MPI_Comm Sharded::communicator() const { return state().communicator.get(); }
Tensor Sharded::local() const { return state().local; }
Tensor Sharded::with_halo() const { return state().with_halo; }

ShardOptions Sharded::options() const {
  const Partition& partition = *state().partition;
  return {partition.grid, partition.halo, partition.periodic, dtype(), device()};
}

Block Sharded::block() const { return block(state().communicator.rank()); }

Block Sharded::block(int rank) const {
  state().communicator.check_rank("block", rank);
  return state().partition->block(rank);
}

Tensor Sharded::shifted(const IntList& offsets) const {
  const IntList& halo = state().partition->halo;
  if (offsets.size() != halo.size()) {
    fail<ShapeError>("shifted", "offsets ", offsets, " do not match shape ", shape());
  }
  Block box = {halo, state().local.shape()};
  for (size_t axis = 0; axis < halo.size(); ++axis) {
    if (offsets[axis] < -halo[axis] || offsets[axis] > halo[axis]) {
      fail<IndexError>("shifted", "offsets ", offsets, " pass a halo of ", halo);
    }
    box.start[axis] += offsets[axis];
  }
  return state().with_halo(box.indices());
}

Block Sharded::interior() const {
  const Partition& partition = *state().partition;
  const Block own = block();
  Block box;
  for (size_t axis = 0; axis < own.shape.size(); ++axis) {
    const int64_t length = own.shape[axis];
    const auto margin = [&](bool is_at_an_end) {
      const bool has_neighbour =
          partition.grid[axis] > 1 && (partition.periodic[axis] || !is_at_an_end);
      return has_neighbour ? partition.halo[axis] : 0;
    };
    box.start.push_back(std::min(margin(own.start[axis] == 0), length));
    const int64_t past = length - margin(own.start[axis] + length == partition.shape[axis]);
    box.shape.push_back(std::max<int64_t>(past - box.start[axis], 0));
  }
  return box;
}

std::vector<Block> Sharded::rim() const {
  // Two slabs are peeled off each axis in turn, so the first axis has the whole planes.
  const Block inner = interior();
  Block rest = {inner.start, state().local.shape()};
  std::ranges::fill(rest.start, 0);
  std::vector<Block> slabs;
  for (size_t axis = 0; axis < rest.shape.size(); ++axis) {
    const int64_t past = inner.start[axis] + inner.shape[axis];
    for (const auto& [first, count] :
         {std::pair(int64_t{0}, inner.start[axis]), {past, rest.shape[axis] - past}}) {
      Block slab = rest;
      slab.start[axis] = first;
      slab.shape[axis] = count;
      if (Layout(slab.shape).size() > 0) slabs.push_back(slab);
    }
    rest.start[axis] = inner.start[axis];
    rest.shape[axis] = inner.shape[axis];
  }
  return slabs;
}

Exchange Sharded::start_exchange() const {
  if (!state().halos || strida::detail::active_trace_id() != 0)
    fail<TraceError>("start_exchange",
                     "a compiled function cannot exchange halos: do it between calls");
  detail::Transfer& halos = *state().halos;
  if (halos.is_running()) fail<Error>("start_exchange", "the last exchange has not been finished");
  halos.pack();
  halos.post();
  return Exchange(state_);
}

Exchange::~Exchange() {
  try {
    finish();  // Or MPI would go on using the buffers.
  } catch (const std::exception&) {
    // A destructor cannot throw. A device or an MPI that has failed says so again at its next use.
  }
}

bool Exchange::progress() { return !state_ || state_->halos->progress(); }

void Exchange::finish() {
  if (const std::shared_ptr<State> state = std::move(state_)) state->halos->finish();
}

Device local_device(MPI_Comm communicator) {
  const detail::Communicator all("local_device", communicator);
  MPI_Comm machine = MPI_COMM_NULL;
  detail::check(MPI_Comm_split_type(all.get(), MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine),
                "MPI_Comm_split_type");
  int place = 0;
  MPI_Comm_rank(machine, &place);
  MPI_Comm_free(&machine);
  Device chosen;
  all.together("local_device", [&] {
    chosen = Device::best();
    const char* named = std::getenv("STRIDA_DEVICE");
    if (!chosen.is_gpu() || (named != nullptr && *named != '\0')) return;
    std::vector<Device> gpus = devices();
    std::erase_if(gpus,
                  [&](Device other) { return !other.is_gpu() || other.kind() != chosen.kind(); });
    chosen = gpus[place % gpus.size()];
  });
  return chosen;
}

}  // namespace strida::mpi
