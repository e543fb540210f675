#include "partition.hpp"

#include <algorithm>

namespace strida::mpi {
namespace detail {
namespace {

template <class List>
List for_each_axis(const char* operation, const char* what, List given, const Shape& shape) {
  if (given.size() == shape.size()) return given;
  if (given.size() != 1) {
    fail<ShapeError>(operation, what, " has ", given.size(), " entries, but the shape is ", shape);
  }
  const auto all = static_cast<int64_t>(given[0]);
  given.resize(shape.size(), all);
  return given;
}

/// Each prime factor of the spare ranks, the largest first, cuts the open axis with the longest
/// blocks.
IntList choose_grid(const char* operation, const Shape& shape, IntList given, int ranks) {
  if (given.empty()) given.resize(shape.size(), 0);
  IntList grid = given;
  int64_t spare = ranks;
  bool fits = grid.size() == shape.size();
  for (int64_t& count : grid) {
    fits = fits && (count == 0 || (count > 0 && spare % count == 0));
    count = std::max<int64_t>(count, 1);
    if (fits) spare /= count;
  }
  if (!fits || (spare > 1 && std::ranges::count(given, 0) == 0)) {
    fail<ShapeError>(operation, "a grid of ", given, " does not split shape ", shape, " over ",
                     ranks, " ranks");
  }
  std::vector<int64_t> factors;
  for (int64_t factor = 2; spare > 1; ++factor) {
    for (; spare % factor == 0; spare /= factor) factors.insert(factors.begin(), factor);
  }
  for (const int64_t factor : factors) {
    const auto length = [&](size_t axis) {
      return given[axis] == 0 ? shape[axis] / grid[axis] : -1;
    };
    size_t longest = 0;
    for (size_t axis = 1; axis < shape.size(); ++axis) {
      if (length(axis) > length(longest)) longest = axis;
    }
    grid[longest] *= factor;
  }
  return grid;
}

/// One axis of a partition.
struct Line {
  int64_t start(int64_t block) const {
    return block * (length / blocks) + std::min(block, length % blocks);
  }
  int64_t owner(int64_t position) const {
    const int64_t in_long_blocks = start(length % blocks);
    if (position < in_long_blocks) return position / (length / blocks + 1);
    return length % blocks + (position - in_long_blocks) / (length / blocks);
  }

  /// Elements of one block that another holds. Both places count from the start of a halo.
  struct Piece {
    int64_t source;
    int64_t target;
    int64_t from;
    int64_t to;
    int64_t count;
    bool is_own() const { return source == target && from == to; }
  };

  /// Where a block and its halos get their elements. A wide halo crosses many blocks, and on a
  /// periodic axis it may go round several times.
  std::vector<Piece> pieces_of(int64_t block) const {
    std::vector<Piece> pieces;
    const int64_t first = start(block) - halo;
    const int64_t past = start(block + 1) + halo;
    const int64_t end = is_periodic && length > 0 ? past : std::min(past, length);
    for (int64_t at = is_periodic && length > 0 ? first : std::max<int64_t>(first, 0); at < end;) {
      const int64_t position = (at % length + length) % length;
      const int64_t source = owner(position);
      const int64_t count = std::min(start(source + 1) - position, end - at);
      pieces.push_back({source, block, position - start(source) + halo, at - first, count});
      at += count;
    }
    return pieces;
  }

  int64_t length;
  int64_t blocks;
  int64_t halo;
  bool is_periodic;
};

Line line_of(const Partition& partition, size_t axis) {
  return {partition.shape[axis], partition.grid[axis], partition.halo[axis],
          partition.periodic[axis]};
}

/// Every choice of one piece for each axis is a box, but for the one that is the block itself.
std::vector<Route> halo_routes(const Partition& partition, int rank, bool is_sending) {
  const Layout ranks(partition.grid);
  const IntList place = ranks.indices_of(rank);
  std::vector<std::vector<Line::Piece>> pieces(place.size());
  Shape counts;
  for (size_t axis = 0; axis < place.size(); ++axis) {
    const Line line = line_of(partition, axis);
    for (int64_t block = 0; block < line.blocks; ++block) {
      for (const Line::Piece& piece : line.pieces_of(block)) {
        if ((is_sending ? piece.source : piece.target) == place[axis])
          pieces[axis].push_back(piece);
      }
    }
    counts.push_back(std::ssize(pieces[axis]));
  }
  std::vector<Route> routes;
  const Layout choices(counts);
  for (int64_t i = 0; i < choices.size(); ++i) {
    const IntList choice = choices.indices_of(i);
    IntList peer;
    Block box;
    bool is_own = true;
    for (size_t axis = 0; axis < place.size(); ++axis) {
      const Line::Piece& piece = pieces[axis][choice[axis]];
      peer.push_back(is_sending ? piece.target : piece.source);
      box.start.push_back(is_sending ? piece.from : piece.to);
      box.shape.push_back(piece.count);
      is_own = is_own && piece.is_own();
    }
    if (!is_own) routes.push_back({static_cast<int>(ranks.offset_of(peer)), box});
  }
  return routes;
}

}  // namespace

Partition::Partition(const char* operation, Shape whole, const ShardOptions& options, int ranks)
    : shape(Layout(std::move(whole)).shape()),
      grid(choose_grid(operation, shape, options.grid, ranks)),
      halo(for_each_axis(operation, "the halo", options.halo.axes(), shape)),
      periodic(for_each_axis(operation, "periodic", options.periodic.values, shape)) {
  if (std::ranges::any_of(halo, [](int64_t width) { return width < 0 || width > INT32_MAX; })) {
    fail<ShapeError>(operation, "a halo of ", halo, " is negative or too wide");
  }
}

Block Partition::block(int rank) const {
  const IntList place = Layout(grid).indices_of(rank);
  Block box;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Line line = line_of(*this, axis);
    box.start.push_back(line.start(place[axis]));
    box.shape.push_back(line.start(place[axis] + 1) - box.start.back());
  }
  return box;
}

std::vector<Route> Partition::halo_sends(int rank) const { return halo_routes(*this, rank, true); }
std::vector<Route> Partition::halo_receives(int rank) const {
  return halo_routes(*this, rank, false);
}

std::ostream& operator<<(std::ostream& out, const Partition& partition) {
  IntList periodic;
  for (const bool wraps : partition.periodic) periodic.push_back(wraps ? 1 : 0);
  return out << "shape " << partition.shape << ", grid " << partition.grid << ", halo "
             << partition.halo << ", periodic " << periodic;
}

std::optional<Block> part_within(const Block& box, const Block& other) {
  Block part;
  for (size_t axis = 0; axis < box.shape.size(); ++axis) {
    const int64_t first = std::max(box.start[axis], other.start[axis]);
    const int64_t past =
        std::min(box.start[axis] + box.shape[axis], other.start[axis] + other.shape[axis]);
    if (past <= first) return std::nullopt;
    part.start.push_back(first - box.start[axis]);
    part.shape.push_back(past - first);
  }
  return part;
}

}  // namespace detail

std::vector<Index> Block::indices() const {
  if (start.size() != shape.size()) {
    detail::fail<ShapeError>("Block", "its start ", start, " does not match its shape ", shape);
  }
  std::vector<Index> ranges;
  ranges.reserve(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    ranges.push_back(range(start[axis], start[axis] + shape[axis]));
  }
  return ranges;
}

}  // namespace strida::mpi
