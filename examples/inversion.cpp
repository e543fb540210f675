// Finds the speed of sound in a plate from waves that have crossed it, on every device. The
// simulation is written the plain way, and its gradient comes from `value_and_grad`.
//
//   inversion [ROUNDS [PICTURE.png]]
#include <iostream>
#include <numbers>

#include "arguments.hpp"
#include "example.hpp"

namespace {

using st::Expr;
using st::range;
using st::Tensor;

constexpr int side = 64;
constexpr int shots = 8;
constexpr int stretches = 12;
constexpr int steps_in_stretch = 16;
constexpr double usual_speed = 0.5;  // In cells a step.

Expr distance_from(st::Device device, const Expr& y, const Expr& x) {
  const Tensor line = st::arange(side, {.dtype = st::DType::Float32, .device = device});
  return st::hypot(line(st::all_of_axis, st::newaxis) - y, line - x);
}

/// One shot, from a point at this angle: the pressure along the plate's edges at every step.
Tensor recording(const Tensor& speed, const Tensor& angle) {
  const auto in = range(1, -1);
  const Tensor source =
      st::exp(-st::square(distance_from(speed.device(), side * (0.5 + 0.42 * st::sin(angle)),
                                        side * (0.5 + 0.42 * st::cos(angle)))) /
              8);
  const auto step = [&](const std::pair<Tensor, Tensor>& fields, const Tensor& /*time*/) {
    const auto& [before, u] = fields;
    const Tensor next = st::zeros_like(u);
    next(in, in) =
        2 * u(in, in) - before(in, in) +
        st::square(speed(in, in)) * (u(range(0, -2), in) + u(range(2, side), in) +
                                     u(in, range(0, -2)) + u(in, range(2, side)) - 4 * u(in, in));
    const Expr edges =
        st::stack({next(3), next(-4), next(st::all_of_axis, 3), next(st::all_of_axis, -4)});
    return std::pair(std::pair(u, next), edges);
  };
  // The gradient keeps the fields at the start of each stretch, and runs that again.
  const auto stretch =
      st::checkpoint([&](const std::pair<Tensor, Tensor>& fields, const Tensor& times) {
        return st::scan(step, fields, times);
      });
  const Tensor times = st::zeros({stretches, steps_in_stretch}, {.device = speed.device()});
  return st::scan(stretch, std::pair(source, source), times).second;
}

void draw(const std::string& path, const Tensor& truth, const Tensor& found) {
  const Expr both = st::repeat(st::repeat(st::concat({truth, found}, 1), 4, 0), 4, 1);
  const Expr level = st::clip((both - usual_speed) / 0.05, -1, 1);
  const Expr colour =
      st::stack({1 + st::minimum(level, 0), 1 - st::abs(level), 1 - st::maximum(level, 0)});
  write_picture(path, st::astype(255 * colour, st::DType::UInt8));
}

}  // namespace

int main(int argc, char** argv) try {
  const int rounds = argc > 1 ? positive_integer("ROUNDS", argv[1]) : 100;
  if (argc > 3) throw std::runtime_error("usage: inversion [ROUNDS [PICTURE.png]]");
  for (const st::Device device : st::devices()) {
    const Tensor angles = st::arange(shots, {.device = device}) * (2 * std::numbers::pi / shots);
    const auto survey = st::vmap(recording, {.in_axes = {st::none, 0}});
    const Tensor truth = usual_speed + 0.04 * (st::sigmoid(9 - distance_from(device, 24, 26)) -
                                               st::sigmoid(7 - distance_from(device, 42, 40)));
    const Tensor observed = survey(truth, angles);
    const auto misfit = [&](const Tensor& speed) {
      return st::mean(st::square(survey(speed, angles) - observed));
    };

    // Descent with momentum, in steps that are scaled by the first gradient.
    const Tensor speed = st::full_like(truth, usual_speed);
    const Tensor momentum = st::zeros_like(speed);
    const Tensor steepest = st::zeros({}, {.device = device});
    const auto improve = st::compile([&] {
      const auto [loss, gradient] = st::value_and_grad(misfit)(speed);
      steepest.assign(st::maximum(steepest, st::max(st::abs(gradient))));
      momentum.assign(0.8 * momentum + gradient / steepest);
      speed -= 0.004 * momentum;
      return loss;
    });
    const auto first = improve().item<double>();
    for (int round = 1; round < rounds; ++round) improve();

    const double left = improve().item<double>() / first;
    const auto error =
        (st::linalg::vector_norm(speed - truth) / st::linalg::vector_norm(truth - usual_speed))
            .item<double>();
    check(left < 1 && error < 1, "the field comes closer to the true one");
    const std::string picture = argc > 2 ? argv[2] : "speeds-" + device.kind() + ".png";
    draw(picture, truth, speed);
    std::cout << device << ", after " << rounds << " rounds: " << left
              << " of the misfit is left, and " << error << " of the field's error. Wrote "
              << picture << "\n";
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "inversion: " << error.what() << "\n";
  return 1;
}
