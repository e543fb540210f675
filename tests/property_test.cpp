#include <cstdlib>
#include <thread>

#include <hwy/targets.h>

#include "support/harness.hpp"
#include "support/random_program.hpp"

namespace {

DEVICE_SUITE(RandomExpressions);

/// Runs one of eight disjoint sets of seeds. `STRIDA_TEST_CASES` sets how many are in each.
void check_programs(st::Device device, unsigned part) {
  const char* setting = std::getenv("STRIDA_TEST_CASES");
  // Elsewhere, nearly every case costs a compilation.
  const unsigned count = setting != nullptr       ? std::stoul(setting)
                         : device.kind() == "cpu" ? 400
                                                  : 60;
  for (unsigned seed = part; seed < 8 * count; seed += 8) {
    reference::RandomProgram program(seed, device);
    std::string difference;
    try {
      difference = program.assign_and_compare();
    } catch (const st::Error& error) {
      difference = error.what();
    }
    ASSERT_TRUE(difference.empty()) << "seed " << seed << ": " << difference << "\n"
                                    << program.story();
  }
}

TEST_P(RandomExpressions, MatchPlainLoops0) { check_programs(device, 0); }
TEST_P(RandomExpressions, MatchPlainLoops1) { check_programs(device, 1); }
TEST_P(RandomExpressions, MatchPlainLoops2) { check_programs(device, 2); }
TEST_P(RandomExpressions, MatchPlainLoops3) { check_programs(device, 3); }
TEST_P(RandomExpressions, MatchPlainLoops4) { check_programs(device, 4); }
TEST_P(RandomExpressions, MatchPlainLoops5) { check_programs(device, 5); }
TEST_P(RandomExpressions, MatchPlainLoops6) { check_programs(device, 6); }
TEST_P(RandomExpressions, MatchPlainLoops7) { check_programs(device, 7); }

TEST(RandomExpressionsOnTheCpu, MatchPlainLoopsOnEveryInstructionSet) {
  unsigned part = 0;
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    std::thread(check_programs, st::Device(), part++ % 8).join();  // It picks its loops afresh.
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
