// The steps after a matrix product that are part of its call.
#include <cmath>

#include <strida/strida.hpp>

#include "support/harness.hpp"

namespace {

DEVICE_SUITE(Epilogues);

bool has_epilogue(const Expr& value) {
  return st::explain(value).find("epilogue") != std::string::npos;
}

bool has_cublas_lt(const st::Device& device) {
  return device.kind() == "cuda" && std::getenv("STRIDA_CUBLASLT") == nullptr;
}

TEST_P(Epilogues, ComeBeforeTheRoundingToSixteenBits) {
  const auto exact = [](const Expr& x) { return st::astype(x, DType::Float32); };
  for (const DType dtype : {DType::BFloat16, DType::Float16}) {
    // The products need more bits than either dtype has.
    const Tensor x = whole({3, 40, 72}, -40, 40, 1, dtype);
    const Tensor weights = whole({48, 72}, -40, 40, 2, dtype).transpose();
    const Tensor bias = whole({49}, -200, 200, 3, dtype)(range(1, st::none));
    const Tensor residual = whole({3, 40, 48}, -200, 200, 4, dtype);
    const Tensor product = st::matmul(exact(x), exact(weights));
    const Expr biased = st::matmul(x, weights) + bias;
    EXPECT_TRUE(same(Tensor(biased), st::astype(product + bias, dtype)));
    EXPECT_TRUE(same(Tensor(st::maximum(biased, 0.3)),
                     st::astype(st::maximum(product + bias, 0.3), dtype)));
    EXPECT_TRUE(same(Tensor(biased - bias), st::astype(product, dtype)));
    EXPECT_EQ(has_epilogue(biased), has_cublas_lt(device));

    const Expr all = 0.375 * st::matmul(x, weights) + bias + residual;
    EXPECT_TRUE(same(Tensor(all), st::astype(product * 0.375 + bias + residual, dtype)));
    EXPECT_EQ(has_epilogue(all), has_cublas_lt(device));
    EXPECT_TRUE(same(Tensor(biased * 0.375), st::astype((product + bias) * 0.375, dtype)));

    const Tensor expected = st::astype(product + residual, dtype);
    EXPECT_TRUE(same(Tensor(residual + st::matmul(x, weights)), expected));
    residual += st::matmul(x, weights);
    EXPECT_TRUE(same(residual, expected));
    if (compiles_slowly()) return;
  }
}

TEST_P(Epilogues, GiveTheBitsOfAKernelAfterTheProduct) {
  for (const DType dtype : {DType::Float32, DType::Float64}) {
    // The product is exact, and the steps after it are not.
    const Tensor x = whole({2, 331, 70}, -9, 9, 1, dtype);
    const Tensor weights = whole({1101, 70}, -9, 9, 2, dtype).transpose();
    const Tensor row = noise({1102}, 3, dtype)(range(1, st::none));
    const Tensor residual = noise({2, 331, 1101}, 4, dtype);
    const Tensor product = st::matmul(x, weights);
    const auto expect = [&](const auto& steps, bool on_the_cpu, bool on_cuda) {
      const Expr joined = steps(st::matmul(x, weights));
      EXPECT_TRUE(same(Tensor(joined), steps(product))) << st::explain(joined);
      EXPECT_EQ(has_epilogue(joined), on_cpu() ? on_the_cpu : on_cuda && has_cublas_lt(device))
          << st::explain(joined);
    };
    expect([](const Expr& y) { return y * 0.3; }, true, true);
    if (compiles_slowly()) return;
    expect([&](const Expr& y) { return row + y; }, true, dtype == DType::Float32);
    expect([&](const Expr& y) { return y + residual; }, true, true);
    expect([&](const Expr& y) { return st::maximum(y * 0.3 + row, 0) - residual; }, true, false);
    expect([&](const Expr& y) { return st::minimum(y / (row + 2), row(5)) * residual; }, true,
           false);
    expect([&](const Expr& y) { return st::tanh(y + row); }, false, false);
    expect([&](const Expr& y) { return residual - y; }, false, false);
    expect([&](const Expr& y) { return y * y + row; }, false, false);

    const Tensor sum = product + residual;
    residual += st::matmul(x, weights);
    EXPECT_TRUE(same(residual, sum));
  }
}

TEST_P(Epilogues, KeepANaNThroughAScaleOfZeroAndARelu) {
  for (const DType dtype : {DType::BFloat16, DType::Float32, DType::Float64}) {
    for (const int64_t rows : {8, 1024}) {
      const Tensor x = whole({rows, 96}, -3, 3, 1, dtype);
      const Tensor weights = whole({96, 256}, -3, 3, 2, dtype);
      const Tensor residual = whole({rows, 256}, -3, 3, 3, dtype);
      x(1, 2) = NAN;
      const Expr product = st::matmul(x, weights);
      for (const Expr& value : {product * 0, product * 0 + residual, st::maximum(product, 0)}) {
        const Tensor stored = value;
        EXPECT_HOLDS(st::sum(st::isnan(stored)), {256});
      }
      const Tensor sum = product * 0 + residual(0) + residual;
      EXPECT_TRUE(same(sum(2), residual(0) + residual(2)));
      if (compiles_slowly()) return;
    }
  }
}

TEST_P(Epilogues, TakeANewScaleAtEachCall) {
  const Tensor x = whole({300, 64}, -3, 3, 1, DType::Float32);
  const Tensor weights = whole({64, 256}, -3, 3, 2, DType::Float32);
  const Tensor product = st::matmul(x, weights);
  const auto layers = st::compile([&](st::Scalar scale) {
    const Tensor hidden = st::matmul(x, weights) * scale;
    return std::array{hidden, Tensor(st::matmul(hidden, weights.transpose()) * 0.5),
                      Tensor(x * scale)};
  });
  for (const double scale : {2.0, -0.5, 0.0, 4.0, 0.25, 8.0, 0.0, -1.0, 1.0}) {
    EXPECT_TRUE(same(Tensor(st::matmul(x, weights) * scale), product * scale));
    const auto results = layers(st::Scalar(scale));
    EXPECT_TRUE(same(results[0], product * scale));
    EXPECT_TRUE(same(results[1], st::matmul(product * scale, weights.transpose()) * 0.5));
  }
}

}  // namespace
