// Heat spreading in a cube that is split over MPI ranks. The first axis is periodic, and the other
// faces are held at 0. The result has the same bits on any number of ranks.
//
// usage: mpiexec -n RANKS heat [SIDE [STEPS [OUT.npy]]]
#include <cmath>
#include <cstdio>
#include <exception>
#include <numbers>
#include <string>
#include <utility>

#include <strida/mpi.hpp>

#include "arguments.hpp"

namespace st = strida;
namespace mpi = strida::mpi;

namespace {

constexpr double rate = 0.125;

/// One step of explicit diffusion, for a box of this rank's block. It is one kernel.
void diffuse(const mpi::Sharded& next, const mpi::Sharded& u, const mpi::Block& box) {
  const st::Expr around = u.shifted({-1, 0, 0}) + u.shifted({1, 0, 0}) + u.shifted({0, -1, 0}) +
                          u.shifted({0, 1, 0}) + u.shifted({0, 0, -1}) + u.shifted({0, 0, 1});
  next.local()(box.indices()) = (u.local() + rate * (around - 6 * u.local()))(box.indices());
}

// The work between the start and the end of an exchange, and after it.
void diffuse_interior(const mpi::Sharded& next, const mpi::Sharded& u) {
  diffuse(next, u, u.interior());
}
void diffuse_rim(const mpi::Sharded& next, const mpi::Sharded& u) {
  for (const mpi::Block& box : u.rim()) diffuse(next, u, box);
}

/// A wave that keeps its form and only fades, so that the right answer is known.
struct Wave {
  explicit Wave(std::int64_t length)
      : side(length),
        around(2 * std::numbers::pi / length),
        across(std::numbers::pi / (length + 1)) {}

  st::Expr on(const mpi::Sharded& u) const {
    const st::Expr i = st::arange(1, side + 1, {.dtype = u.dtype(), .device = u.device()});
    const st::Expr whole = st::reshape(st::cos(around * i), {side, 1, 1}) *
                           st::reshape(st::sin(across * i), {side, 1}) * st::sin(across * i);
    return whole(u.block().indices());
  }
  double fading(int steps) const {
    return std::pow(1 + rate * (2 * std::cos(around) + 4 * std::cos(across) - 6), steps);
  }

  std::int64_t side;
  double around;
  double across;
};

int simulate(std::int64_t side, int steps, const char* path) {
  // Leaving the last axis whole keeps the rows long, and the halos dense.
  mpi::Sharded u(MPI_COMM_WORLD, {side, side, side},
                 {.grid = {0, 0, 1},
                  .halo = 1,
                  .periodic = {true, false, false},
                  .device = mpi::local_device(MPI_COMM_WORLD)});
  mpi::Sharded next(MPI_COMM_WORLD, u.shape(), u.options());
  const Wave wave(side);
  u.local() = wave.on(u);

  const auto step_interior = st::compile(diffuse_interior);
  const auto step_rim = st::compile(diffuse_rim);
  const int untimed = steps / 10;  // They compile the kernels.
  double start = 0;
  for (int step = 0; step < steps; ++step) {
    if (step == untimed) {
      u.device().synchronize();
      MPI_Barrier(MPI_COMM_WORLD);
      start = MPI_Wtime();
    }
    mpi::Exchange exchange = u.start_exchange();
    step_interior(next, u);  // While the halos are on their way.
    exchange.finish();
    step_rim(next, u);
    std::swap(u, next);
  }
  u.device().synchronize();
  MPI_Barrier(MPI_COMM_WORLD);
  const double seconds = (MPI_Wtime() - start) / (steps - untimed);

  const auto error =
      mpi::max({u, st::abs(u.local() - wave.fading(steps) * wave.on(u))}).item<double>();
  if (path != nullptr) mpi::save(path, u);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) {
    std::printf("%s, grid %s: %.3f ms a step, %.2f billion cells a second, error %.1e\n",
                u.device().id().c_str(), st::to_string(u.grid()).c_str(), 1e3 * seconds,
                1e-9 * std::pow(side, 3) / seconds, error);
  }
  return error < 1e-6 + 1e-7 * steps ? 0 : 1;  // Each step rounds a few times in float32.
}

}  // namespace

int main(int argc, char** argv) {
  int threads = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threads);
  int status = 1;
  try {
    const int side = argc > 1 ? positive_integer("SIDE", argv[1]) : 128;
    const int steps = argc > 2 ? positive_integer("STEPS", argv[2]) : 100;
    status = simulate(side, steps, argc > 3 ? argv[3] : nullptr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "heat: %s\n", error.what());
  }
  MPI_Finalize();
  return status;
}
