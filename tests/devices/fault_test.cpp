// Faults from outside: memory that runs out, and parts of the installation that are wrong.
#include <bit>
#include <filesystem>

#include "backends/sycl/listing.hpp"
#include "build_id.hpp"
#include "runtime/memory/host_memory.hpp"
#include "support/harness.hpp"
#include "support/probe.hpp"

namespace {

namespace fs = std::filesystem;

DEVICE_SUITE(Faults);

TEST_P(Faults, AByteCountThatWouldOverflowIsRefused) {
  constexpr int64_t large = int64_t{1} << 32;
  const Tensor one = st::ones({1}, on());
  const Expr line = st::broadcast_to(one, {large});
  const Expr column = line(st::all_of_axis, st::newaxis);
  EXPECT_ERROR(st::empty({large, large}, on()), ShapeError, "too large");
  EXPECT_ERROR(st::empty({INT64_MAX}, on(DType::UInt8)), ShapeError, "too large");
  EXPECT_ERROR(st::empty(st::Layout({3}, {INT64_MAX / 2}), on()), ShapeError, "too far");
  EXPECT_ERROR(column + line, ShapeError, "too large");
  EXPECT_ERROR(st::matmul(column, line(st::newaxis)), ShapeError, "too large");
  EXPECT_ERROR(st::einsum("i,j", {line, line}), ShapeError, "too large");
  EXPECT_ERROR(st::take(column, st::broadcast_to(0, {large}), 1), ShapeError, "too large");
  EXPECT_ERROR(st::take_along_axis(column, st::broadcast_to(0, {1, large})), ShapeError,
               "too large");
  EXPECT_ERROR(st::meshgrid({line, line}), ShapeError, "too large");
  EXPECT_ERROR(st::repeat(line, large), ShapeError, "too large");
  EXPECT_ERROR(st::empty({int64_t{1} << 58}, on(DType::Complex128)), OutOfMemory,
               "4611686018427387904 bytes");
  EXPECT_HOLDS(one + 1, {2});
}

TEST_P(Faults, ATemporaryThatDoesNotFitLeavesTheTargetAlone) {
  const Tensor target = counting({4});
  const Expr vast = st::broadcast_to(target(1), {int64_t{1} << 39});
  try {
    st::empty_like(vast);
    GTEST_SKIP() << "this system promises 2 TiB that it may not have";
  } catch (const st::OutOfMemory&) {
    // As it should.
  }
  EXPECT_ERROR(target.assign(st::sort(vast)(range(0, 4))), OutOfMemory, "no room");
  EXPECT_HOLDS(target, {0, 1, 2, 3});
}

TEST_P(Faults, AnAssignmentThatRunsOutOfMemoryLogsWhatItWrote) {
  // Its addresses are beyond all others, and are never reached: the copy that it needs does not
  // fit.
  const Tensor vast = st::wrap(std::bit_cast<float*>(int64_t{1} << 56),
                               Shape{int64_t{1} << (on_cpu() ? 48 : 38)}, device);
  const Tensor direct = counting({3});
  const Tensor staged = counting({3});
  const Expr old_direct = direct + 0;
  const Expr old_staged = staged + 0;
  EXPECT_ERROR(st::assign({{direct, 7}, {staged, staged.flip()}, {vast, vast.flip()}}), OutOfMemory,
               device.kind() == "sycl" ? "and allocates at most" : "no room");
  EXPECT_HOLDS(old_staged, {0, 1, 2});
  if (holds(direct, {0, 1, 2})) {
    EXPECT_HOLDS(old_direct, {0, 1, 2});
  } else {
    EXPECT_ERROR(st::eval(old_direct), Error, "was overwritten");
  }
}

TEST_P(Faults, EveryOpTakesAnEmptyAxisAfterThePoolHeldOtherValues) {
  st::full({1 << 16}, 9.0F, on());
  const Tensor x = st::zeros({2, 0, 3}, on());
  const std::vector<std::pair<Expr, Shape>> empty = {{st::exp(x) + counting({3}), {2, 0, 3}},
                                                     {st::softmax(x, 1), {2, 0, 3}},
                                                     {st::cumulative_sum(x, 2), {2, 0, 3}},
                                                     {st::diff(x, 1), {2, 0, 3}},
                                                     {st::roll(x, 1), {2, 0, 3}},
                                                     {st::tile(x, {2, 2}), {2, 0, 6}},
                                                     {st::inflate(x, {2, 2, 2}), {3, 0, 5}},
                                                     {st::concat({x, x}, 2), {2, 0, 6}},
                                                     {st::argmax(x, 2), {2, 0}},
                                                     {st::diagonal(x), {3, 0}},
                                                     {st::sort(x, 1), {2, 0, 3}},
                                                     {st::triu(st::flip(x)), {2, 0, 3}}};
  for (const auto& [value, shape] : empty) EXPECT_HOLDS(st::eval(value), shape, {});
  const std::vector<double> zeros(6, 0);
  EXPECT_HOLDS(st::sum(x, 1), zeros);
  EXPECT_HOLDS(st::vecdot(x, x, 1), zeros);
  EXPECT_HOLDS(st::pad(x, {{0, 0}, {1, 0}, {0, 0}}), zeros);
  EXPECT_HOLDS(st::cumulative_sum(x, 1, true), zeros);
  EXPECT_HOLDS(st::concat({x, st::zeros({2, 1, 3}, on())}, 1), zeros);
  EXPECT_HOLDS(st::matmul(x(st::ellipsis, 0), x(0)), zeros);
}

// These measure a process's memory, which a sanitizer takes over.
DEVICE_SUITE(WholeProcess);

TEST_P(WholeProcess, ThePoolGivesBackItsCacheAndWorkGoesOn) {
  const std::string output = probe("STRIDA_DEVICE=" + device.id(), "exhaust");
  EXPECT_TRUE(output.starts_with("allocate: no room for ")) << output;
  EXPECT_NE(output.find("bytes) on " + device.id() + ", which has "), std::string::npos) << output;
  EXPECT_TRUE(output.ends_with("\nthen 7\nstatus 0")) << output;
  EXPECT_SAYS(output, on_cpu() ? "in all, of which the limits of this process allow" : "in all\n");
}

TEST_P(WholeProcess, MixedCallsHoldMemoryFlat) {
  EXPECT_EQ(probe("STRIDA_DEVICE=" + device.id(), "churn"), "flat\nstatus 0");
}

// It takes minutes, so only `./dev large` runs it.
TEST_P(WholeProcess, DISABLED_AMillionMixedCallsHoldMemoryFlat) {
  EXPECT_EQ(probe("STRIDA_DEVICE=" + device.id(), "long-churn"), "flat\nstatus 0");
}

TEST(WholeProcessOnTheCpu, ThePoolKeepsWithinItsLimitsAndCanBeEmptied) {
  EXPECT_EQ(probe("STRIDA_DEVICE=cpu", "pool"), "full, released, within -d, within -v\nstatus 0");
}

TEST(WholeProcessOnTheCpu, ThePlansOfAGrowingConcatenationStayInBounds) {
  EXPECT_EQ(probe("STRIDA_DEVICE=cpu", "concat"), "24003 in bounds\nstatus 0");
}

TEST(WholeProcessOnTheCpu, OpenBlasTakesAnyNumberOfThreads) {
  EXPECT_EQ(probe("STRIDA_DEVICE=cpu", "many-threads"), "400 400\nstatus 0");
}

TEST(WholeProcessOnTheCpu, AProductEndsWhereOpenBlasHasNoRoom) {
  EXPECT_EQ(probe("STRIDA_DEVICE=cpu", "little-room"), "1024 1024\n100 100\nstatus 0");
  EXPECT_EQ(probe("STRIDA_DEVICE=cpu", "little-room-later"), "8 8\n1024 1024\n100 100\nstatus 0");
}

TEST(WholeProcessOnTheCpu, EachBuildOfOpenBlasWorksAfterAFork) {
  const std::string expected = "1024 1024\n300 300\n1024 1024\n300 300\nstatus 0";
  EXPECT_EQ(probe("STRIDA_DEVICE=cpu", "fork"), expected);
  if (!fs::exists(STRIDA_OPENMP_OPENBLAS)) GTEST_SKIP() << "there is no OpenMP build to try";
  EXPECT_EQ(probe("STRIDA_DEVICE=cpu STRIDA_OPENBLAS=" STRIDA_OPENMP_OPENBLAS, "fork"), expected);
}

TEST(ControlGroups, TheLeastLimitAboveTheProcessCounts) {
  const TemporaryFolder root;
  const auto limit_with = [&](const std::string& path, const std::string& content) {
    fs::create_directories(fs::path(root / path).parent_path());
    write_file(root / path, content + "\n");
    return st::detail::cgroup_memory_limit(root.path()).value_or(0);
  };
  EXPECT_EQ(limit_with("proc/self/cgroup", "5:cpu,cpuacct:/other\n4:memory:/old\n0::/jobs/a:b"), 0);
  EXPECT_EQ(limit_with("sys/fs/cgroup/jobs/a:b/memory.max", "max"), 0);
  EXPECT_EQ(limit_with("sys/fs/cgroup/other/memory.max", "1"), 0);
  EXPECT_EQ(limit_with("sys/fs/cgroup/memory.max", "9000"), 9000);
  EXPECT_EQ(limit_with("sys/fs/cgroup/jobs/memory.max", "8000"), 8000);
  EXPECT_EQ(limit_with("sys/fs/cgroup/jobs/a:b/memory.high", "7000"), 7000);
  EXPECT_EQ(limit_with("sys/fs/cgroup/memory/old/memory.limit_in_bytes", "6000"), 6000);
}

TEST(SyclListing, HasEachGpuOnceAndFirst) {
  using Uuid = std::array<unsigned char, 16>;
  const std::vector<st::detail::sycl_backend::Listed> all = {
      {false, true, 1, {}}, {true, true, 2, Uuid{1}}, {true, true, 2, Uuid{2}},
      {true, false, 3, {}}, {true, true, 1, Uuid{2}}, {true, true, 1, Uuid{1}},
      {true, true, 1, {}}};
  EXPECT_EQ(choose_devices(all), (std::vector<size_t>{1, 2, 6, 0}));
}

/// The library in a folder of its own, beside which a test puts what it likes.
class Installation : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override { fs::copy_file(built_ / "libstrida.so.0", folder / "libstrida.so.0"); }
  std::string run() const {
    return probe("LD_LIBRARY_PATH=" + folder.path() +
                 ":$LD_LIBRARY_PATH STRIDA_DEVICE=" + GetParam());
  }
  std::string plugin_name() const { return "libstrida_" + GetParam() + ".so"; }
  /// Empty if it was not built.
  std::string plugin() const { return read_file(built_ / plugin_name()); }

  const TemporaryFolder folder;

 private:
  const fs::path built_ = fs::read_symlink("/proc/self/exe").parent_path() / "../lib";
};
INSTANTIATE_TEST_SUITE_P(Of, Installation, testing::Values("cuda", "sycl"), name_of_device);

TEST_P(Installation, APluginThatIsMissingOrDamagedIsNamed) {
  EXPECT_SAYS(run(), "is not available: Strida was built without its " + GetParam() + " plug-in");
  write_file(folder / plugin_name(), "not a library");
  EXPECT_SAYS(run(), "plug-in does not load");
  EXPECT_SAYS(probe("LD_LIBRARY_PATH=" + folder.path() + ":$LD_LIBRARY_PATH STRIDA_DEVICE="),
              "1999000 on cpu");
}

TEST_P(Installation, APluginOfAnotherBuildIsRefused) {
  std::string bytes = plugin();
  if (bytes.empty()) GTEST_SKIP() << "it was not built";
  const size_t id = bytes.find(st::detail::build_id);
  ASSERT_NE(id, std::string::npos);
  bytes[id] = '9';
  write_file(folder / plugin_name(), bytes);
  EXPECT_SAYS(run(), "belongs to another build of Strida");
}

TEST(NvidiasLibraries, ADriverThatIsDamagedOrTooOldIsNamed) {
  const TemporaryFolder folder;
  const std::string settings =
      "LD_LIBRARY_PATH=" + folder.path() + ":$LD_LIBRARY_PATH STRIDA_DEVICE=cuda";
  write_file(folder / "libcuda.so.1", "not a library");
  const std::string output = probe(settings);
  if (output.find("without its cuda plug-in") != std::string::npos) GTEST_SKIP() << output;
  EXPECT_SAYS(output, "the NVIDIA driver was not found");
  write_file(folder / "libcuda.so.1", read_file(beside_the_tests("../lib/libstrida_bystander.so")));
  EXPECT_SAYS(probe(settings), "the NVIDIA driver is too old: it has no cu");
}

class Gpu : public OnDevice {};
INSTANTIATE_TEST_SUITE_P(On, Gpu, testing::Values("cuda:0"), name_of_device);

TEST_P(Gpu, AnNvrtcThatIsTooOldIsNamed) {
  const TemporaryFolder folder;
  for (const char* name : {"libnvrtc.so.12", "libnvrtc.so.13"})
    write_file(folder / name, read_file(beside_the_tests("../lib/libstrida_bystander.so")));
  EXPECT_SAYS(probe("LD_LIBRARY_PATH=" + folder.path() + ":$LD_LIBRARY_PATH STRIDA_DEVICE=cuda"),
              "is too old: it has no nvrtc");
}

TEST(Blas, OneThatWasAskedForMustLoad) {
  EXPECT_EQ(probe("STRIDA_DEVICE=cpu STRIDA_OPENBLAS=none", "multiply"), "64\nstatus 0");
  EXPECT_SAYS(probe("STRIDA_DEVICE=cpu STRIDA_OPENBLAS=/no/such/blas.so", "multiply"),
              "STRIDA_OPENBLAS: OpenBLAS was not found");
}

}  // namespace
