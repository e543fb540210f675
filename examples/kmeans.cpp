// Finds the clusters among random points by Lloyd's method, on every device.
#include <iostream>

#include "example.hpp"

namespace {

using st::all_of_axis;
using st::newaxis;

constexpr int clusters = 8;

/// From each point to each centre. It fuses with what follows, so it is never stored.
st::Expr squared_distances(const st::Expr& points, const st::Expr& centres) {
  return st::sum(st::square(points(all_of_axis, newaxis) - centres), {-1});
}

st::Tensor find_centres(const st::Tensor& points) {
  // Each starts at the point that is farthest from those before it.
  st::Tensor centres = st::eval(st::broadcast_to(points(0), {clusters, points.shape()[1]}));
  for (int i = 1; i < clusters; ++i)
    centres(i) = st::take(points, st::argmax(st::min(squared_distances(points, centres), {1})), 0);

  for (st::Tensor before = st::full({}, -1, {.device = points.device()});;) {
    const st::Tensor labels = st::argmin(squared_distances(points, centres), {1});
    if (st::all(labels == before)) return centres;
    const st::Tensor sums = st::zeros_like(centres);
    st::scatter_add(sums, labels(all_of_axis, newaxis), points, 0);
    const st::Tensor counts = st::bincount(labels, clusters)(all_of_axis, newaxis);
    centres.assign(st::where(counts > 0, sums / counts, centres));
    before = labels;
  }
}

}  // namespace

int main() try {
  constexpr int count = 100'000;
  constexpr int dimensions = 16;
  const std::vector<st::random::Key> keys = st::random::Key(7).split(3);
  for (const st::Device device : st::devices()) {
    const st::Tensor truth =
        st::random::uniform(keys[0], {clusters, dimensions}, -10, 10, {.device = device});
    const st::Tensor points =
        st::take(truth, st::random::integers(keys[1], {count}, 0, clusters), 0) +
        st::random::normal(keys[2], {count, dimensions});
    const auto miss =
        st::sqrt(st::max(st::min(squared_distances(truth, find_centres(points)), {1})))
            .item<float>();
    check(miss < 0.1, "every true centre is found");
    std::cout << device << ": " << clusters << " centres found, each within " << miss
              << " of the truth\n";
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "kmeans: " << error.what() << "\n";
  return 1;
}
