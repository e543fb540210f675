// A D2Q9 lattice-Boltzmann flow past a cylinder, on a column-major array of records in shared
// memory. It runs once as a hand-written kernel through a Span, which is CUDA under nvcc and SYCL
// under icpx, and once as expressions on the records' fields, compiled.
//
//   lattice_boltzmann [STEPS [PICTURE.png]]
#include <cmath>
#include <iostream>
#include <utility>

#if defined(__CUDACC__)
#include <strida/cuda.hpp>
#elif defined(SYCL_LANGUAGE_VERSION)
#include <strida/sycl.hpp>
#endif
#include <strida/kernel.hpp>

#include "arguments.hpp"
#include "example.hpp"

struct Cell {
  float moving[9];  ///< How much moves in each direction.
  float density;
  float velocity[2];
  bool solid;
};

namespace {

using Cells = st::Span<Cell, 2>;
using OldCells = st::Span<const Cell, 2>;

constexpr int width = 288;  // Both axes wrap around.
constexpr int height = 96;
constexpr float relaxation = 1.85F;

// Directions run through a 3x3 square, so that 8 - i is the opposite of i.
STRIDA_HOST_DEVICE int step_x(int i) { return i % 3 - 1; }
STRIDA_HOST_DEVICE int step_y(int i) { return i / 3 - 1; }
STRIDA_HOST_DEVICE float weight(int i) { return (i == 4 ? 16.0F : i % 2 == 1 ? 4.0F : 1.0F) / 36; }

STRIDA_HOST_DEVICE float equilibrium(int i, float density, float u, float v) {
  const float along = static_cast<float>(step_x(i)) * u + static_cast<float>(step_y(i)) * v;
  return weight(i) * density * (1 + 3 * along + 4.5F * along * along - 1.5F * (u * u + v * v));
}

/// Pulls from the neighbours, bouncing off solid ones, and relaxes toward equilibrium.
STRIDA_HOST_DEVICE void update(OldCells old, Cells next, int x, int y) {
  Cell cell = old(x, y);
  float density = 0;
  float u = 0;
  float v = 0;
  for (int i = 0; i < 9; ++i) {
    const Cell& source = old((x - step_x(i) + width) % width, (y - step_y(i) + height) % height);
    cell.moving[i] = source.solid || cell.solid ? old(x, y).moving[8 - i] : source.moving[i];
    density += cell.moving[i];
    u += static_cast<float>(step_x(i)) * cell.moving[i];
    v += static_cast<float>(step_y(i)) * cell.moving[i];
  }
  cell.density = density;
  cell.velocity[0] = u /= density;
  cell.velocity[1] = v /= density;
  for (int i = 0; i < 9; ++i)
    cell.moving[i] += relaxation * (equilibrium(i, density, u, v) - cell.moving[i]);
  next(x, y) = cell;
}

#if defined(__CUDACC__)
__global__ void update_all(OldCells old, Cells next) { update(old, next, threadIdx.x, blockIdx.x); }
#endif

void step_by_kernel(const st::Tensor& from, const st::Tensor& to) {
  const OldCells old = from.device_span<const Cell, 2>();
  const Cells next = to.device_span<Cell, 2>();
#if defined(__CUDACC__)
  update_all<<<height, width, 0, st::cuda_stream(to.device())>>>(old, next);
#elif defined(SYCL_LANGUAGE_VERSION)
  st::sycl_queue(to.device()).parallel_for(sycl::range<2>(height, width), [=](sycl::id<2> at) {
    update(old, next, static_cast<int>(at[1]), static_cast<int>(at[0]));
  });
#else
  st::for_each_index<2>(to.device(), {height, width},
                        [=](int y, int x) { update(old, next, x, y); });
#endif
}

void step_by_expressions(const st::Tensor& from, const st::Tensor& to) {
  const st::Tensor old = from.field(&Cell::moving);  // x, y and direction.
  const st::Tensor solid = from.field(&Cell::solid);
  std::vector<st::Expr> moving;
  st::Expr density = 0;
  st::Expr u = 0;
  st::Expr v = 0;
  for (int i = 0; i < 9; ++i) {
    const auto pulled = [&](const st::Expr& field) {
      return st::roll(field, {step_x(i), step_y(i)}, {0, 1});
    };
    moving.push_back(
        st::where(pulled(solid) | solid, old(st::ellipsis, 8 - i), pulled(old(st::ellipsis, i))));
    density = density + moving[i];
    u = u + step_x(i) * moving[i];
    v = v + step_y(i) * moving[i];
  }
  u = u / density;
  v = v / density;
  std::vector<st::Assignment> writes = {{to.field(&Cell::density), density},
                                        {to.field(&Cell::velocity)(st::ellipsis, 0), u},
                                        {to.field(&Cell::velocity)(st::ellipsis, 1), v}};
  for (int i = 0; i < 9; ++i) {
    const st::Expr along = step_x(i) * u + step_y(i) * v;
    const st::Expr settled =
        weight(i) * density * (1 + 3 * along + 4.5 * along * along - 1.5 * (u * u + v * v));
    writes.emplace_back(to.field(&Cell::moving)(st::ellipsis, i),
                        moving[i] + relaxation * (settled - moving[i]));
  }
  st::assign(writes);
}

/// The host fills the very memory that the kernels then use.
st::Tensor start(st::Device device) {
  st::Tensor cells = st::empty<Cell>(
      {width, height},
      {.device = device, .order = st::Order::ColMajor, .memory = st::Memory::Shared});
  const Cells span = cells.span<Cell, 2>();
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      Cell& cell = span(x, y);
      cell = {{}, 1, {}, std::hypot(x - width / 6, y - height / 2) < height / 12.0};
      cell.velocity[0] = cell.solid ? 0 : 0.12F;
      cell.velocity[1] = cell.velocity[0] / 8;  // A slant, to start the vortices.
      for (int i = 0; i < 9; ++i)
        cell.moving[i] = equilibrium(i, 1, cell.velocity[0], cell.velocity[1]);
    }
  }
  return cells;
}

template <class Step>
st::Tensor simulate(st::Tensor cells, int steps, const Step& step) {
  st::Tensor next = cells.copy();
  for (int i = 0; i < steps; ++i, std::swap(cells, next)) step(cells, next);
  return cells;
}

double mass_of(const st::Tensor& cells) {
  return st::sum(cells.field(&Cell::moving)).item<double>();
}

/// Vorticity in red and blue, and the cylinder in black.
void draw(const std::string& path, const st::Tensor& cells) {
  const st::Tensor velocity = cells.field(&Cell::velocity);
  const auto slope = [&](int part, int axis) {
    return st::roll(velocity(st::ellipsis, part), -1, axis) -
           st::roll(velocity(st::ellipsis, part), 1, axis);
  };
  const st::Expr spin = st::tanh(30 * (slope(1, 0) - slope(0, 1)));
  const st::Expr colour =
      st::stack({1 + st::minimum(spin, 0), 1 - st::abs(spin), 1 - st::maximum(spin, 0)});
  const st::Expr pixels = st::where(cells.field(&Cell::solid), 0, 255 * colour);
  write_picture(path, st::astype(st::matrix_transpose(pixels), st::DType::UInt8));
}

}  // namespace

int main(int argc, char** argv) try {
  const int steps = argc > 1 ? positive_integer("STEPS", argv[1]) : 2000;
  if (argc > 3) throw std::runtime_error("usage: lattice_boltzmann [STEPS [PICTURE.png]]");
  for (const st::Device device : devices_for_own_kernels()) {
    const std::string picture = argc > 2 ? argv[2] : "flow-" + device.kind() + ".png";
    const double mass = mass_of(start(device));
    const st::Tensor by_kernel = simulate(start(device), steps, step_by_kernel);
    const st::Tensor by_expressions =
        simulate(start(device), steps, st::compile(step_by_expressions));

    const auto gap =
        st::max(st::abs(by_kernel.field(&Cell::moving) - by_expressions.field(&Cell::moving)))
            .item<double>();
    const double drift =
        std::fmax(std::abs(mass_of(by_kernel) - mass), std::abs(mass_of(by_expressions) - mass)) /
        mass;
    std::cout << device << ", after " << steps << " steps: the two ways differ by " << gap
              << ", and the mass by " << drift << " of itself\n";
    // Each step rounds in float32, and a device's compiler may fuse multiplications with additions.
    check(gap < 1e-7 * (steps + 10), "the two ways agree");
    check(drift < 1e-7 * (steps + 10), "mass is conserved");
    draw(picture, by_kernel);
    std::cout << "Wrote " << picture << "\n";
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "lattice_boltzmann: " << error.what() << "\n";
  return 1;
}
