// Moving elements, reductions and files.
#include <sys/resource.h>

#include <csignal>
#include <filesystem>

#include "ranks.hpp"

namespace {

DEVICE_SUITE(Collectives);

const std::vector<Shape> shapes = {{7, 6, 5}, {2, 1, 3}, {4, 0, 2}};

TEST_P(Collectives, ScatterResplitAndGatherKeepEveryElement) {
  const int root = ranks() - 1;
  for (const Shape& shape : {shapes[0], shapes[1], shapes[2], Shape{130, 70, 33}}) {
    const Tensor values = counting(shape, DType::Int32);
    const mpi::Sharded x =
        mpi::scatter(MPI_COMM_WORLD, own_rank() == root ? awkward(values) : Tensor(),
                     {.halo = 1, .device = device}, root);
    EXPECT_TRUE(same(x.local(), values(x.block().indices())));
    for (size_t axis = 0; axis < 3; ++axis) {
      const mpi::Sharded y = mpi::resplit(x, {.grid = along(axis, 3)});
      EXPECT_TRUE(same(y.local(), values(y.block().indices())));
      EXPECT_TRUE(same(mpi::all_gather(y), values));
      const Tensor whole = mpi::gather(y, root);
      EXPECT_EQ(whole.device(), device);
      EXPECT_TRUE(own_rank() == root ? same(whole, values) : holds(whole, {}));
    }
  }
}

TEST_P(Collectives, CopiesConvertAndCrossDevices) {
  const Tensor values = counting({5, 6}, DType::Int16);
  const mpi::Sharded x = split(values);
  const mpi::Sharded y(MPI_COMM_WORLD, {5, 6},
                       {.grid = {0, 1},
                        .dtype = DType::Float64,
                        .device = own_rank() % 2 == 0 ? st::Device() : device});
  y.copy_from(x);
  y.copy_from(y);
  EXPECT_TRUE(same(mpi::all_gather(y).to(device), st::astype(values, DType::Float64)));
  EXPECT_ERROR(x.copy_from(y), DTypeError, "would lose information");
  EXPECT_ERROR(x.copy_from(split(values.transpose())), ShapeError,
               "shapes (6, 5) and (5, 6) differ");
}

TEST_P(Collectives, PositionsAndSpreadsAreThoseOfTheWholeTensor) {
  const Tensor values = whole({5, 2, 7}, -3, 3, 1, DType::Float32) + 1e4;
  const mpi::Sharded x = split(values);
  for (const st::Axes& axes : {st::Axes{-1, 0}, st::Axes{0, 1, 2}, st::Axes{1}}) {
    EXPECT_TRUE(same(mpi::argmax(x, axes), st::argmax(values, axes)));
    EXPECT_TRUE(
        agrees(mpi::std(x, axes, st::keepdims, 1), st::std(values, axes, st::keepdims, 1), 8));
    if (!on_cpu()) return;
    EXPECT_TRUE(same(mpi::argmin(x, axes, st::keepdims), st::argmin(values, axes, st::keepdims)));
  }
  values(3, 1, 2) = NAN;
  values(4, 0, 0) = NAN;
  EXPECT_HOLDS(mpi::argmin(split(values)), {51});
  for (const DType dtype : {DType::Int8, DType::BFloat16, DType::Complex128}) {
    const Tensor own = whole({9, 4}, -9, 9, 2, dtype);
    EXPECT_EQ(mpi::var(split(own)).dtype(), st::var(own).dtype());
    EXPECT_TRUE(agrees(mpi::var(split(own), 0), st::var(own, 0), 4));
  }
  EXPECT_ERROR(mpi::argmax(x, 3), ShapeError, "axis 3");
}

TEST_P(Collectives, TransformsAreThoseOfTheWholeTensor) {
  const Tensor values = noise({6, 2, 5});
  const mpi::Sharded x = split(values, {.halo = 1});
  const mpi::Sharded spectrum = mpi::fftn(x, {0, -1}, st::fft::Norm::Ortho);
  EXPECT_EQ(spectrum.with_halo().shape(), x.with_halo().shape());
  EXPECT_TRUE(agrees(mpi::all_gather(spectrum),
                     st::fft::fftn(values, {.axes = {0, -1}, .norm = st::fft::Norm::Ortho}), 8));
  if (!on_cpu()) return;
  const Tensor plane = any_noise({6, 9}, 2, DType::Complex128);
  EXPECT_TRUE(agrees(mpi::all_gather(mpi::ifftn(split(plane))), st::fft::ifftn(plane), 8));
  if (ranks() == 1) return;
  EXPECT_ERROR(mpi::fftn(split(noise({8}))), ShapeError, "no other to split");
}

TEST_P(Collectives, ReductionsAreThoseOfTheWholeTensor) {
  for (const Shape& shape : shapes) {
    const Tensor values = whole(shape, -1, 3, 1, DType::Int8);
    const mpi::Sharded x = split(values, {.halo = 1});
    for (const st::Axes& axes : {st::Axes{0, 1, 2}, st::Axes{-1, 0}, st::Axes{1}, st::Axes{}}) {
      EXPECT_TRUE(same(mpi::sum(x, axes, st::keepdims), st::sum(values, axes, st::keepdims)));
      if (!on_cpu() && axes.size() != 2) continue;
      EXPECT_TRUE(same(mpi::prod(x, axes), st::prod(values, axes)));
      EXPECT_TRUE(same(mpi::mean(x, axes), st::mean(values, axes)));
      EXPECT_TRUE(same(mpi::all(x, axes), st::all(values, axes)));
      EXPECT_TRUE(same(mpi::any({x, x.local() > 1}, axes), st::any(values > 1, axes)));
      if (values.size() == 0) continue;
      EXPECT_TRUE(same(mpi::max(x, axes), st::max(values, axes)));
      EXPECT_TRUE(same(mpi::min(x, axes), st::min(values, axes)));
    }
  }
  EXPECT_ERROR(mpi::max(split(counting({0}))), ShapeError, "max");
  EXPECT_ERROR(mpi::sum(split(counting({4})), 1), AxisError, "axis 1 is out of range");
}

TEST_P(Collectives, FloatingReductionsRoundOnceAndAgreeEverywhere) {
  EXPECT_HOLDS(mpi::min(split(list<float>({1, 2, 3, 4, NAN}))), {NAN});
  // Each block's sum would overflow in float16.
  const mpi::Sharded halves = split(st::full({400}, 1000, on(DType::Float16)));
  EXPECT_TRUE(same(mpi::mean(halves), st::full({}, 1000, on(DType::Float16))));
  const Tensor values = noise({1001});
  const auto total = mpi::sum(split(values)).item<float>();
  EXPECT_NEAR(total, st::sum(values).item<float>(), 1e-4);
  float first = total;
  MPI_Bcast(&first, 1, MPI_FLOAT, 0, MPI_COMM_WORLD);
  EXPECT_EQ(total, first);
}

/// Rank 0's folder, which it removes once all have finished.
class SharedFolder {
 public:
  SharedFolder() : path_(own_.path()) {
    path_.resize(4096);
    MPI_Bcast(path_.data(), 4096, MPI_CHAR, 0, MPI_COMM_WORLD);
    path_.resize(path_.find('\0'));
  }
  SharedFolder(const SharedFolder&) = delete;
  SharedFolder& operator=(const SharedFolder&) = delete;
  ~SharedFolder() { MPI_Barrier(MPI_COMM_WORLD); }

  std::string operator/(const std::string& name) const { return path_ + "/" + name; }
  /// Rank 0 writes a file, and all wait for it.
  std::string holding(const std::string& name, const std::string& bytes) const {
    MPI_Barrier(MPI_COMM_WORLD);
    if (own_rank() == 0) write_file(*this / name, bytes);
    MPI_Barrier(MPI_COMM_WORLD);
    return *this / name;
  }
  int64_t count() const {
    return std::distance(std::filesystem::directory_iterator(path_),
                         std::filesystem::directory_iterator());
  }

 private:
  TemporaryFolder own_;
  std::string path_;
};

std::string as_npy(const Tensor& tensor) {
  const TemporaryFolder folder;
  st::save(folder / "a.npy", tensor);
  return read_file(folder / "a.npy");
}

TEST_P(Collectives, FilesAreThoseOfOneProcess) {
  const SharedFolder folder;
  for (const Shape& shape : shapes) {
    const Tensor values = counting(shape, DType::Complex64);
    for (const st::IntList& grid : {st::IntList(), along(2, 3)}) {
      mpi::save(folder / "out.npy", split(values, {.grid = grid, .halo = 1}));
      EXPECT_TRUE(read_file(folder / "out.npy") == as_npy(values));
      for (const st::Order order : {st::Order::RowMajor, st::Order::ColMajor}) {
        const std::string path = folder.holding("in.npy", as_npy(values.to({.order = order})));
        const mpi::Sharded x =
            mpi::load(MPI_COMM_WORLD, path, {.grid = grid, .halo = 2, .device = device});
        EXPECT_TRUE(same(x.local(), values(x.block().indices())));
      }
    }
  }
  EXPECT_EQ(folder.count(), 2);
}

TEST(Files, OfOtherWritersAreConverted) {
  using namespace std::string_literals;
  const SharedFolder folder;
  std::string header = st::npy_header(DType::Int16, {3});
  header[header.find('<')] = '>';
  const std::string path = folder.holding("a.npy", header + "\0\1\0\2\1\0"s);
  EXPECT_HOLDS(mpi::all_gather(mpi::load(MPI_COMM_WORLD, path, {.dtype = DType::Float32})),
               {1, 2, 256});
  folder.holding("a.npy", st::npy_header(DType::Bool, {3}) + "\0\2\1"s);
  EXPECT_HOLDS(mpi::sum(mpi::load(MPI_COMM_WORLD, path)), {2});
}

TEST(Files, MayHaveColonsInTheirPaths) {
  const SharedFolder folder;
  if (own_rank() == 0) std::filesystem::create_directory(folder / "run-12:30");
  MPI_Barrier(MPI_COMM_WORLD);
  const std::string path = folder / "run-12:30/a:b.npy";
  mpi::save(path, split(st::arange(7)));
  EXPECT_HOLDS(mpi::all_gather(mpi::load(MPI_COMM_WORLD, path)), {0, 1, 2, 3, 4, 5, 6});
}

TEST(Files, ThatFailSaySoEverywhereAndLoseNothing) {
  const SharedFolder folder;
  const std::string old = as_npy(st::ones({8}));
  EXPECT_ERROR(mpi::load(MPI_COMM_WORLD, folder / "none.npy"), IoError, "No such file");
  EXPECT_ERROR(mpi::load(MPI_COMM_WORLD, folder.holding("a.npy", old.substr(0, old.size() - 1))),
               IoError, "cut short");
  const std::string path = folder.holding("a.npy", old);
  const mpi::Sharded x(MPI_COMM_WORLD, {1 << 20});
  EXPECT_ERROR(mpi::save(folder / "no/a.npy", x), IoError, "No such file");
  EXPECT_ERROR(mpi::save(folder / ".", x), IoError, "not a regular file");
  EXPECT_ERROR(mpi::save(path, mpi::resplit(x, {.dtype = DType::BFloat16})), DTypeError,
               "no bfloat16");
  if (ranks() > 1)
    EXPECT_ERROR(mpi::save(path + std::to_string(own_rank()), x), ShapeError, "disagree");

  // A limit on a file's size stands in for a full disk.
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small = {1 << 20, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  EXPECT_ERROR(mpi::save(path, x), IoError, "File too large");
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  MPI_Barrier(MPI_COMM_WORLD);
  EXPECT_TRUE(read_file(path) == old);
  EXPECT_EQ(folder.count(), 1);
#if defined(OPEN_MPI)
  EXPECT_ERROR(mpi::load(MPI_COMM_WORLD, folder.holding(std::string(250, 'n'), old)), IoError,
               "no path of more than");
#endif
}

/// Bytes in which a part that is lost, repeated or out of place shows.
Expr pattern(const mpi::Block& box, st::Device device) {
  return st::astype(
             st::arange(box.start[1], box.start[1] + box.shape[1], {.device = device}) >> 12 ^ 0x5a,
             DType::UInt8) *
             3 +
         st::astype(st::arange(box.start[1], box.start[1] + box.shape[1]) >> 28, DType::UInt8);
}

TEST_P(Collectives, LargeMessagesAndFilesPassTwoGibibytes) {
  const int64_t length = (int64_t{1} << 31) + 4099;
  const SharedFolder folder;
  const auto is_right = [&](const mpi::Sharded& x) {
    return static_cast<bool>(mpi::all({x, x.local() == pattern(x.block(), device)}));
  };
  {
    // Rank 0 has the only row, and sends all of it to the last rank.
    const mpi::Sharded x(MPI_COMM_WORLD, {1, length},
                         {.grid = {0, 1}, .dtype = DType::UInt8, .device = device});
    x.local() = pattern(x.block(), device);
    {
      const Tensor whole = mpi::gather(x, ranks() - 1);
      if (own_rank() == ranks() - 1)
        EXPECT_TRUE(st::all(whole == pattern({{0, 0}, {1, length}}, device)));
    }
    mpi::save(folder / "a.npy", x);
  }
  EXPECT_TRUE(is_right(mpi::load(MPI_COMM_WORLD, folder / "a.npy", {.device = device})));
}

}  // namespace
