// Machines that are not at hand, by way of tests/stand_in.
#include <dlfcn.h>
#include <sys/auxv.h>

#include <bit>
#include <string>

#include "support/harness.hpp"
#include "support/probe.hpp"

namespace {

std::string on_stand_in(const std::string& gpus, const std::string& job,
                        const std::string& version = "99000", const std::string& loader = "") {
  const TemporaryFolder cache;
  return output_of("env LD_LIBRARY_PATH='" + beside_the_tests("../lib/stand-in") +
                   "':$LD_LIBRARY_PATH STRIDA_DEVICE= STRIDA_CACHE_DIR=" + cache.path() +
                   " STAND_IN_GPUS='" + gpus + "' STAND_IN_VERSION=" + version + " " + loader +
                   " '" + beside_the_tests("strida_on_stand_in") + "' " + job);
}

TEST(StandInDriver, OlderThanNvrtcIsLeftOut) {
  const std::string output = on_stand_in("90", "list", "11080");
  EXPECT_FALSE(output.starts_with("best cuda")) << output;
  EXPECT_SAYS(output, "is too new for the driver, which is for CUDA 11");
}

TEST(StandInDriver, AnOldGpuHidesNoOther) {
  std::string output = on_stand_in("30 90", "list");
  EXPECT_SAYS(output, "best cuda:1\ncuda:1\nDevice: cuda:0 is not available: NVRTC");
  EXPECT_SAYS(output, "\ncuda:1\nDevice: cuda:2 is not available: the last cuda device is cuda:1");
  output = on_stand_in("90 30 80", "list");
  EXPECT_SAYS(output, "best cuda:0\ncuda:0\ncuda:0\nDevice: cuda:1 is not available: NVRTC");
  EXPECT_SAYS(output, "too new for a GPU of architecture sm_30");
  EXPECT_SAYS(output, "\ncuda:2\nstatus 0");
}

TEST(StandInDriver, NvrtcCompilesFromAFolderThatTheLoaderDoesNotSearch) {
  Dl_info loader{};
  ASSERT_NE(::dladdr(std::bit_cast<void*>(::getauxval(AT_BASE)), &loader), 0);
  const std::string alone =
      "env LD_LIBRARY_PATH= " + std::string(loader.dli_fname) + " --inhibit-cache";
  EXPECT_SAYS(on_stand_in("90", "list", "99000", alone), "best cuda:0\ncuda:0\ncuda:0\n");
}

TEST(StandInDriver, TheThreadsCurrentDeviceStaysItsOwn) {
  EXPECT_EQ(on_stand_in("90 90", "current"), "0 1 status 0");
}

TEST(StandInDriver, FreeingSpoilsNoCaptureAndLeaksNothing) {
  EXPECT_EQ(on_stand_in("90", "capture"), "whole, 0 bytes held\nwhole, 0 bytes held\nstatus 0");
}

TEST(StandInDriver, AThreadWaitsForAnothersPerThreadStream) {
  EXPECT_EQ(on_stand_in("90", "per-thread"), "waited status 0");
}

}  // namespace
