// Random expressions and programs against plain loops. Each suite has eight tests, whose sets of
// seeds are disjoint, so that they can run as parallel processes. These settings apply:
//
//   STRIDA_TEST_CASES=n       how many seeds are in each set
//   STRIDA_TEST_FIRST_SEED=n  where the sets begin; they end before n + 8 * STRIDA_TEST_CASES
//   STRIDA_TEST_PRINT=1       prints each seed and step before it runs, to find one that crashes
//   STRIDA_TEST_SEED=n        runs and prints this seed alone
#include <cstdlib>
#include <iostream>
#include <optional>
#include <thread>

#include <hwy/targets.h>

#include "support/harness.hpp"
#include "support/random_program.hpp"
#include "support/replayed_program.hpp"

namespace {

using reference::RandomProgram;

DEVICE_SUITE(RandomExpressions);
DEVICE_SUITE(RandomPrograms);
DEVICE_SUITE(RandomCompiledPrograms);

enum class Subject { Expression, Program, CompiledProgram };

std::optional<unsigned> setting(const char* name) {
  const char* text = std::getenv(name);
  if (text == nullptr) return std::nullopt;
  return std::stoul(text);
}

/// Runs one of the eight sets of seeds.
void check_seeds(st::Device device, unsigned part, unsigned usual_count, Subject subject) {
  const std::optional<unsigned> only = setting("STRIDA_TEST_SEED");
  const unsigned first = only ? *only : setting("STRIDA_TEST_FIRST_SEED").value_or(0);
  const unsigned total = only ? 1 : 8 * setting("STRIDA_TEST_CASES").value_or(usual_count);
  const bool prints = only || setting("STRIDA_TEST_PRINT").value_or(0) != 0;
  for (unsigned n = part; n < total; n += 8) {
    const unsigned seed = first + n;
    if (prints) std::cout << "seed " << seed << std::endl;
    std::optional<RandomProgram> program;
    std::string difference;
    try {
      std::ostream* echo = prints ? &std::cout : nullptr;
      if (subject == Subject::CompiledProgram) {
        difference = reference::compile_and_compare(seed, device, echo);
      } else {
        program.emplace(seed, device, reference::ProgramOptions{subject == Subject::Program, echo});
        difference = subject == Subject::Program ? program->run_and_compare()
                                                 : program->assign_and_compare();
      }
    } catch (const st::Error& error) {
      difference = error.what();
    }
    ASSERT_TRUE(difference.empty()) << "seed " << seed << ": " << difference << "\n"
                                    << (program ? program->story() : "");
  }
}

// Off the CPU, nearly every kernel costs a compilation.

void check_expressions(st::Device device, unsigned part) {
  check_seeds(device, part,
              device.kind() == "cpu" ? 400
              : device.is_gpu()      ? 60
                                     : 25,
              Subject::Expression);
}

void check_programs(st::Device device, unsigned part) {
  check_seeds(device, part, device.kind() == "cpu" ? 100 : 3, Subject::Program);
}

void check_compiled(st::Device device, unsigned part) {
  check_seeds(device, part, device.kind() == "cpu" ? 50 : 3, Subject::CompiledProgram);
}

TEST_P(RandomExpressions, MatchPlainLoops0) { check_expressions(device, 0); }
TEST_P(RandomExpressions, MatchPlainLoops1) { check_expressions(device, 1); }
TEST_P(RandomExpressions, MatchPlainLoops2) { check_expressions(device, 2); }
TEST_P(RandomExpressions, MatchPlainLoops3) { check_expressions(device, 3); }
TEST_P(RandomExpressions, MatchPlainLoops4) { check_expressions(device, 4); }
TEST_P(RandomExpressions, MatchPlainLoops5) { check_expressions(device, 5); }
TEST_P(RandomExpressions, MatchPlainLoops6) { check_expressions(device, 6); }
TEST_P(RandomExpressions, MatchPlainLoops7) { check_expressions(device, 7); }

TEST_P(RandomPrograms, MatchPlainLoops0) { check_programs(device, 0); }
TEST_P(RandomPrograms, MatchPlainLoops1) { check_programs(device, 1); }
TEST_P(RandomPrograms, MatchPlainLoops2) { check_programs(device, 2); }
TEST_P(RandomPrograms, MatchPlainLoops3) { check_programs(device, 3); }
TEST_P(RandomPrograms, MatchPlainLoops4) { check_programs(device, 4); }
TEST_P(RandomPrograms, MatchPlainLoops5) { check_programs(device, 5); }
TEST_P(RandomPrograms, MatchPlainLoops6) { check_programs(device, 6); }
TEST_P(RandomPrograms, MatchPlainLoops7) { check_programs(device, 7); }

TEST_P(RandomCompiledPrograms, MatchPlainLoops0) { check_compiled(device, 0); }
TEST_P(RandomCompiledPrograms, MatchPlainLoops1) { check_compiled(device, 1); }
TEST_P(RandomCompiledPrograms, MatchPlainLoops2) { check_compiled(device, 2); }
TEST_P(RandomCompiledPrograms, MatchPlainLoops3) { check_compiled(device, 3); }
TEST_P(RandomCompiledPrograms, MatchPlainLoops4) { check_compiled(device, 4); }
TEST_P(RandomCompiledPrograms, MatchPlainLoops5) { check_compiled(device, 5); }
TEST_P(RandomCompiledPrograms, MatchPlainLoops6) { check_compiled(device, 6); }
TEST_P(RandomCompiledPrograms, MatchPlainLoops7) { check_compiled(device, 7); }

TEST(RandomExpressionsOnTheCpu, MatchPlainLoopsOnEveryInstructionSet) {
  unsigned part = 0;
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    std::thread(check_expressions, st::Device(), part++ % 8).join();  // It picks its loops afresh.
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
