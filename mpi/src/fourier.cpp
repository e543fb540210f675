// Each rank transforms the axes that it has whole. The tensor is split again until none is left.
#include "state.hpp"

namespace strida::mpi {
namespace {

Sharded transformed(const char* operation, decltype(fft::fftn)& transform, const Sharded& x,
                    const detail::AxisSet& given, fft::Norm norm) {
  const size_t rank = x.shape().size();
  ShardOptions wanted = x.options();
  Axes left;
  x.state().communicator.agree(operation, [&] {
    wanted.dtype =
        transform(broadcast_to(astype(0, x.dtype()), x.shape()), {.axes = given}).dtype();
    left = detail::axes_among(given, static_cast<std::int64_t>(rank));
    if (rank == 1 && !left.empty() && x.grid()[0] > 1)
      detail::fail<ShapeError>(operation,
                               "a tensor with one axis has no other to split: gather it");
    return detail::text("along axes ", left, " with norm ", static_cast<int>(norm));
  });

  Sharded now = resplit(x, {.grid = x.grid(), .dtype = wanted.dtype});
  while (true) {
    Axes whole;
    Axes split;
    for (const std::int64_t axis : left) (now.grid()[axis] == 1 ? whole : split).push_back(axis);
    now.state().communicator.agree(operation, [&] {
      if (!whole.empty() && now.local().size() > 0)
        now.local().assign(transform(now.local(), {.axes = whole, .norm = norm}));
      return std::string();
    });
    if (split.empty()) return resplit(now, wanted);
    // All that are left become whole, if any other axis can take the ranks.
    IntList grid;
    grid.resize(rank, 0);
    for (size_t i = split.size() == rank ? 1 : 0; i < split.size(); ++i) grid[split[i]] = 1;
    now = resplit(now, {.grid = grid});
    left = split;
  }
}

}  // namespace

Sharded fftn(const Sharded& x, const detail::AxisSet& axes, fft::Norm norm) {
  return transformed("fftn", fft::fftn, x, axes, norm);
}

Sharded ifftn(const Sharded& x, const detail::AxisSet& axes, fft::Norm norm) {
  return transformed("ifftn", fft::ifftn, x, axes, norm);
}

}  // namespace strida::mpi
