// Blocks, halos and errors.
#include <random>
#include <thread>

#include "ranks.hpp"

namespace {

DEVICE_SUITE(Shards);

TEST(Blocks, AreNearlyEqualAndTileTheTensor) {
  for (const Shape& shape : {Shape{7, 5}, Shape{1, 2}, Shape{3, 0}}) {
    const mpi::Sharded x(MPI_COMM_WORLD, shape);
    const Tensor covered = st::zeros(shape);
    for (int rank = 0; rank < ranks(); ++rank) {
      covered(x.block(rank).indices()) += 1;
      EXPECT_LE(x.block(0).shape[0] - x.block(rank).shape[0], 1);
    }
    EXPECT_TRUE(same(covered, st::ones(shape)));
    EXPECT_EQ(x.local().shape(), x.block().shape);
  }
  EXPECT_EQ(mpi::Sharded(MPI_COMM_WORLD, {3, 1000}).grid(), (Shape{1, ranks()}));
  EXPECT_EQ(mpi::Sharded(MPI_COMM_WORLD, {3, 1000}, {.grid = {0, 1}}).grid(), (Shape{ranks(), 1}));
  if (ranks() == 4) EXPECT_EQ(mpi::Sharded(MPI_COMM_WORLD, {8, 8, 8}).grid(), (Shape{2, 2, 1}));
}

/// What a block and its halos must hold, element by element.
std::vector<double> expected_window(const mpi::Sharded& x, Grid<>& whole, double untouched) {
  const mpi::ShardOptions options = x.options();
  std::vector<double> values;
  for_each_index_of(x.with_halo().shape(), [&](st::IntList index) {
    bool is_inside = true;
    for (size_t axis = 0; axis < index.size(); ++axis) {
      const int64_t length = x.shape()[axis];
      int64_t& at = index[axis];
      at += x.block().start[axis] - options.halo.axes()[axis];
      if (options.periodic.values[axis] && length > 0) at = (at % length + length) % length;
      is_inside = is_inside && at >= 0 && at < length;
    }
    values.push_back(is_inside ? whole[index] : untouched);
  });
  return values;
}

TEST_P(Shards, HalosOfAnyWidthHoldTheirNeighbours) {
  std::mt19937 random(1);
  for (int trial = 0; trial < (on_cpu() ? 150 : 6); ++trial) {
    Shape shape;
    st::IntList halo;
    std::vector<bool> periodic;
    for (int axis = 0; axis <= trial % 3; ++axis) {
      shape.push_back(static_cast<int64_t>(random() % 8));
      halo.push_back(static_cast<int64_t>(random() % (trial % 5 == 0 ? 10 : 3)));
      periodic.push_back(random() % 2 == 0);
    }
    const Tensor values = counting(shape);
    Grid<> whole(values);
    const st::IntList grid =
        trial % 2 == 0 ? st::IntList() : along(random() % shape.size(), shape.size());
    const mpi::Sharded x = split(values, {.grid = grid, .halo = halo, .periodic = periodic});
    x.with_halo() = -1;
    x.local() = values(x.block().indices());
    x.exchange_halos();
    EXPECT_HOLDS(x.with_halo(), expected_window(x, whole, -1)) << shape << halo << x.grid();
  }
}

TEST_P(Shards, TheInteriorNeedsNoMessageAndTheRimIsTheRest) {
  for (const Shape& shape : {Shape{12, 13}, Shape{3, 2}}) {
    const Tensor values = counting(shape);
    const mpi::Sharded x = split(values, {.halo = {2, 1}, .periodic = {true, false}});
    const Tensor result = st::zeros_like(x.local());
    const auto add_stencil = [&](const mpi::Block& box) {
      result(box.indices()) += (x.shifted({-2, 1}) + x.shifted({2, -1}))(box.indices());
    };
    mpi::Exchange exchange = x.start_exchange();
    add_stencil(x.interior());
    exchange.finish();
    for (const mpi::Block& box : x.rim()) add_stencil(box);
    const Expr padded = st::pad(values, {{0, 0}, {1, 1}});
    const Tensor expected = st::roll(padded, 2, 0)(st::all_of_axis, range(2, st::none)) +
                            st::roll(padded, -2, 0)(st::all_of_axis, range(0, -2));
    EXPECT_TRUE(same(result, expected(x.block().indices())));
  }
}

TEST_P(Shards, AnExchangeSendsTheElementsAsTheyWereAtItsStart) {
  const Tensor values = counting({8, 20000});  // Too long for MPI to send at once.
  const mpi::Sharded x = split(values, {.grid = {0, 1}, .halo = {1, 0}, .periodic = true});
  const mpi::Sharded y = split(values + 1, x.options());
  {
    // Different tensors' exchanges do not meet, in whatever order they start.
    const bool is_odd = own_rank() % 2 == 1;
    mpi::Exchange first = (is_odd ? x : y).start_exchange();
    const mpi::Exchange second = (is_odd ? y : x).start_exchange();
    EXPECT_ERROR(x.start_exchange(), Error, "has not been finished");
    x.local() = 0;
    while (!first.progress()) {
    }
  }
  EXPECT_TRUE(same(x.with_halo()(0), values(x.block().start[0] - 1)));
  EXPECT_TRUE(same(y.with_halo()(0), values(x.block().start[0] - 1) + 1));
}

struct Cell {
  float density;
  std::int32_t id;
};

TEST_P(Shards, HoldRecords) {
  const Tensor cells = st::zeros<Cell>({9}, {.device = device});
  cells.field(&Cell::id) = st::arange(9);
  const mpi::Sharded x =
      mpi::scatter(MPI_COMM_WORLD, cells, {.halo = 1, .periodic = true, .device = device});
  x.exchange_halos();
  EXPECT_EQ(x.with_halo().field(&Cell::id).at<int>(0), (x.block().start[0] + 8) % 9);
  EXPECT_TRUE(same(mpi::all_gather(x).field(&Cell::id), cells.field(&Cell::id)));
}

TEST(Blocks, LieOnAnyCommunicator) {
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, own_rank() % 2, -own_rank(), &half);
  const mpi::Sharded x(half, {5 + own_rank() % 2});
  MPI_Comm_free(&half);
  x.local() = 1;
  EXPECT_HOLDS(mpi::sum(x), {5.0 + own_rank() % 2});
  EXPECT_EQ(mpi::local_device(MPI_COMM_WORLD).kind(), st::Device::best().kind());
}

TEST(Blocks, MayOutnumberMpisCommunicators) {
  std::vector<mpi::Sharded> all(2100);
  for (mpi::Sharded& x : all) x = {MPI_COMM_WORLD, {ranks()}, {.halo = 1, .periodic = true}};
  const mpi::Sharded a = all.back();
  const mpi::Sharded b(a.communicator(), a.shape(), a.options());
  a.local() = 1;
  b.local() = 2;
  {
    const bool is_odd = own_rank() % 2 == 1;
    const mpi::Exchange first = (is_odd ? a : b).start_exchange();
    const mpi::Exchange second = (is_odd ? b : a).start_exchange();
  }
  EXPECT_HOLDS(a.with_halo(), {1, 1, 1});
  EXPECT_HOLDS(b.with_halo(), {2, 2, 2});
  std::thread([&] { all.clear(); }).join();
  EXPECT_HOLDS(mpi::sum(mpi::resplit(b, {})), {2.0 * ranks()});
}

TEST(Errors, BadArgumentsAreNamed) {
  const auto make = [](const mpi::ShardOptions& options) {
    return mpi::Sharded(MPI_COMM_WORLD, {4, 4}, options);
  };
  EXPECT_ERROR(make({.grid = {5, 0}}), ShapeError, "a grid of (5, 0) does not split shape (4, 4)");
  EXPECT_ERROR(make({.grid = {0}}), ShapeError, "does not split");
  EXPECT_ERROR(make({.halo = -1}), ShapeError, "(-1, -1) is negative");
  EXPECT_ERROR(make({.periodic = {true, true, true}}), ShapeError, "periodic has 3 entries");
  EXPECT_ERROR(make({.halo = 1}).shifted({0, 2}), IndexError,
               "offsets (0, 2) pass a halo of (1, 1)");
  EXPECT_ERROR(mpi::gather(make({}), 99), Error, "there is no rank 99");
  EXPECT_ERROR(mpi::Sharded(MPI_COMM_NULL, {4}), mpi::MpiError, "MPI_COMM_NULL");
  EXPECT_ERROR(mpi::Sharded().local(), Error, "default-constructed");
}

TEST(Errors, OfOneRankReachThemAll) {
  const bool is_last = own_rank() == ranks() - 1;
  const mpi::Sharded x(MPI_COMM_WORLD, {8});
  const std::string where = "(on rank " + std::to_string(ranks() - 1) + ")";
  EXPECT_ERROR(mpi::Sharded(MPI_COMM_WORLD, {is_last ? -1 : 4}), ShapeError, where);
  EXPECT_ERROR(mpi::sum({x, is_last ? st::ones({99}) : x.local()}), ShapeError, where);
  EXPECT_ERROR(mpi::sum({x, st::take(x.local(), st::full(x.local().shape(), is_last ? 99 : 0))}),
               IndexError, where);
  EXPECT_ERROR(mpi::scatter(MPI_COMM_WORLD, Tensor(), {}, ranks() - 1), Error, where);
  EXPECT_ERROR(mpi::Sharded(MPI_COMM_WORLD, {int64_t{1} << 56}), OutOfMemory, "(on rank 0)");
  if (ranks() == 1) return;
  EXPECT_ERROR(mpi::Sharded(MPI_COMM_WORLD, {is_last ? 5 : 4}), ShapeError,
               "the ranks disagree: rank 0 has Sharded of float32, shape (4,)");
  EXPECT_ERROR(mpi::Sharded(MPI_COMM_WORLD, is_last ? Shape{4, 4} : Shape{4}), ShapeError,
               "shape (4, 4)");
  EXPECT_ERROR(mpi::resplit(x, {.halo = is_last ? 1 : 0}), ShapeError, "halo (1,)");
  EXPECT_ERROR(is_last ? mpi::max(x) : mpi::gather(x), ShapeError, "has max of float32");
  EXPECT_ERROR(mpi::gather(x, own_rank()), ShapeError, "gather of root 0");
  EXPECT_HOLDS(mpi::sum(x), {0});
}

TEST_P(Shards, AreArgumentsOfACompiledStep) {
  int traces = 0;
  const auto step = st::compile([&](const mpi::Sharded& next, const mpi::Sharded& u) {
    ++traces;
    next.local() = u.shifted({-1, 0}) + u.shifted({0, 1}) + u.block().start[0];
  });
  // The last two have blocks of one shape on some ranks, and only their places differ.
  for (const int64_t rows : {5, 2 * ranks() + 6, 2 * ranks() + 7}) {
    const mpi::ShardOptions options = {.grid = {0, 1}, .halo = 1, .periodic = true};
    Tensor whole = counting({rows, 4});
    mpi::Sharded u = split(whole, options);
    mpi::Sharded next = split(whole, options);
    const Tensor starts = st::zeros_like(whole);
    for (int rank = 0; rank < ranks(); ++rank)
      starts(u.block(rank).indices()) = u.block(rank).start[0];
    for (int i = 0; i < 4; ++i) {
      u.exchange_halos();
      step(next, u);
      std::swap(u, next);
      whole = Tensor(st::roll(whole, 1, 0) + st::roll(whole, -1, 1) + starts);
    }
    EXPECT_TRUE(same(mpi::all_gather(u), whole));
  }
  EXPECT_EQ(traces, 3);
}

TEST_P(Shards, AreNotExchangedOrReducedInACompiledStep) {
  const mpi::Sharded u = split(counting({6, 4}), {.halo = 1, .periodic = true});
  EXPECT_THROW(st::compile([](const mpi::Sharded& x) { x.exchange_halos(); })(u), st::TraceError);
  EXPECT_THROW(st::compile([&] { u.exchange_halos(); })(), st::TraceError);
  EXPECT_THROW(st::compile([](const mpi::Sharded& x) { return mpi::sum(x); })(u), st::TraceError);
  EXPECT_THROW(st::compile([&] { return mpi::all_gather(u); })(), st::TraceError);
  u.exchange_halos();
  EXPECT_EQ(mpi::sum(u).item<double>(), st::sum(counting({6, 4})).item<double>());
}

}  // namespace
