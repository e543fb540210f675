#include <gtest/gtest.h>

/// Exits with 77 only if every test was skipped, so that a skip cannot hide a failure from ctest.
int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  const int status = RUN_ALL_TESTS();
  const testing::UnitTest& tests = *testing::UnitTest::GetInstance();
  return status == 0 && tests.skipped_test_count() > 0 && tests.successful_test_count() == 0
             ? 77
             : status;
}
