// Each expected text is what NumPy 2 prints.
#include <sstream>

#include "support/harness.hpp"

namespace {

DEVICE_SUITE(Printing);

std::string printed(const Expr& value) {
  std::ostringstream out;
  out << value;
  return out.str();
}

TEST_P(Printing, AlignsIntegersAndBools) {
  EXPECT_EQ(printed(make<int>({2, 2}, {1, -20, 300, 4})), "[[  1 -20]\n [300   4]]");
  EXPECT_EQ(printed(counting({2, 1, 2}, DType::UInt8)), "[[[0 1]]\n\n [[2 3]]]");
  EXPECT_EQ(printed(list<bool>({true, false})), "[ True False]");
  EXPECT_EQ(printed(counting({0, 3})), "[]");
}

TEST_P(Printing, GivesFloatsTheirShortestDigits) {
  EXPECT_EQ(printed(list<float>({0.1F, -2.25F, 30})), "[ 0.1  -2.25 30.  ]");
  EXPECT_EQ(printed(list<double>({1.0 / 3, NAN, -INFINITY})), "[0.33333333        nan       -inf]");
  EXPECT_EQ(printed(list<double>({1.5e-7, 100})), "[1.5e-07 1.0e+02]");
  EXPECT_EQ(printed(list<st::half>({0.1, 2})), "[0.1 2. ]");
  EXPECT_EQ(printed(list<std::complex<float>>({{1, 2.5}, {-3, -4}})), "[ 1.+2.5j -3.-4.j ]");
}

TEST_P(Printing, ShowsZeroDimensionalTensorsAsNumbers) {
  EXPECT_EQ(printed(list<float>({7})(0)), "7.0");
  EXPECT_EQ(printed(list<double>({1e-20})(0)), "1e-20");
  EXPECT_EQ(printed(list<std::complex<double>>({{1, -0.5}})(0)), "(1-0.5j)");
}

TEST_P(Printing, WrapsLongLinesAndCutsLargeTensors) {
  EXPECT_EQ(printed(counting({26}, DType::Int32)),
            "[ 0  1  2  3  4  5  6  7  8  9 10 11 12 13 14 15 16 17 18 19 20 21 22 23\n 24 25]");
  EXPECT_EQ(printed(counting({7, 200}, DType::Int32)),
            "[[   0    1    2 ...  197  198  199]\n [ 200  201  202 ...  397  398  399]\n"
            " [ 400  401  402 ...  597  598  599]\n ...\n [ 800  801  802 ...  997  998  999]\n"
            " [1000 1001 1002 ... 1197 1198 1199]\n [1200 1201 1202 ... 1397 1398 1399]]");
}

}  // namespace
