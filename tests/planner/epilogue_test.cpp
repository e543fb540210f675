// The steps after a matrix product that are part of its call.
#include <cmath>

#include <strida/strida.hpp>

#include "support/harness.hpp"

namespace {

DEVICE_SUITE(Epilogues);

bool has_epilogue(const Expr& value) {
  return st::explain(value).find("epilogue") != std::string::npos;
}

/// Whether Strida's own code does a product.
bool is_in_tiles(const Expr& product) {
  return st::explain(product).find("tiles") != std::string::npos;
}

bool has_cublas_lt(const st::Device& device) {
  return device.kind() == "cuda" && std::getenv("STRIDA_CUBLASLT") == nullptr;
}

TEST_P(Epilogues, ComeBeforeTheRoundingToSixteenBits) {
  const auto exact = [](const Expr& x) { return st::astype(x, DType::Float32); };
  const bool has_sixteen_bits = has_cublas_lt(device) || on_hopper() || device.kind() == "sycl";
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
    EXPECT_EQ(has_epilogue(biased), has_sixteen_bits);

    const Expr all = 0.375 * st::matmul(x, weights) + bias + residual;
    EXPECT_TRUE(same(Tensor(all), st::astype(product * 0.375 + bias + residual, dtype)));
    EXPECT_EQ(has_epilogue(all), has_sixteen_bits);
    EXPECT_TRUE(same(Tensor(biased * 0.375), st::astype((product + bias) * 0.375, dtype)));

    for (const Expr& addend : {st::astype(Tensor(exact(bias)), dtype), Expr(bias(7))}) {
      EXPECT_TRUE(
          same(Tensor(st::matmul(x, weights) + addend), st::astype(product + addend, dtype)));
      EXPECT_EQ(has_epilogue(st::matmul(x, weights) + addend), has_sixteen_bits);
    }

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
    const Tensor column = noise({2, 331, 1}, 5, dtype);
    const Tensor mask = residual > 0;
    const Tensor product = st::matmul(x, weights);
    const auto expect = [&](const auto& steps, bool elsewhere, bool on_cuda) {
      const Expr joined = steps(st::matmul(x, weights));
      EXPECT_TRUE(same(Tensor(joined), steps(product))) << st::explain(joined);
      EXPECT_EQ(has_epilogue(joined), device.kind() == "cuda"
                                          ? on_cuda && has_cublas_lt(device)
                                          : elsewhere && is_in_tiles(st::matmul(x, weights)))
          << st::explain(joined);
    };
    const auto gelu = [&](const Expr& y) {
      const Expr z = y * 0.01 + row;
      return 0.5 * z * (1 + st::erf(z / std::sqrt(2.0))) + residual;
    };
    expect([](const Expr& y) { return y * 0.3; }, true, true);
    expect(gelu, true, false);
    if (compiles_slowly()) return;
    expect([&](const Expr& y) { return row + y; }, true, dtype == DType::Float32);
    expect([&](const Expr& y) { return y + residual; }, true, true);
    expect([&](const Expr& y) { return st::maximum(y * 0.3 + row, 0) - residual; }, true, false);
    expect([&](const Expr& y) { return st::minimum(y / (row + 2), row(5)) * residual; }, true,
           false);
    expect([&](const Expr& y) { return st::tanh(y / 64 + row); }, true, false);
    expect([&](const Expr& y) { return y * st::sigmoid(y) * column; }, true, false);
    expect([&](const Expr& y) { return 2 * residual - st::where(y > 0, y, 0.1 * y); }, true, false);
    expect([&](const Expr& y) { return st::where(mask, y, -INFINITY); }, true, false);
    // A reduction needs the product too; no strides lay one matrix over a tall one; a transposed
    // operand would cost a copy.
    expect([&](const Expr& y) { return y - st::max(y, -1, st::keepdims(true)); }, false, false);
    expect([&](const Expr& y) { return y + residual(0); }, false, false);
    expect([&](const Expr& y) { return y + awkward(residual); }, false, false);

    const Tensor sum = product + residual;
    residual += st::matmul(x, weights);
    EXPECT_TRUE(same(residual, sum));
  }
}

TEST_P(Epilogues, FollowEachProductOfAStack) {
  for (const DType dtype : {DType::Float32, DType::BFloat16}) {
    const Tensor queries = whole({3, 5, 72, 24}, -9, 9, 1, dtype);
    const Tensor row = whole({136}, -9, 9, 3, dtype);
    const Tensor slopes = whole({5, 1, 1}, 1, 9, 4, dtype);
    const Tensor residual = whole({3, 5, 72, 136}, -9, 9, 5, dtype);
    // The stack of the second has two strides.
    for (const int64_t batch : {3, 1}) {
      const Tensor keys = whole({batch, 5, 136, 24}, -9, 9, 2, dtype).transpose(2, 3);
      const Tensor product = st::matmul(queries, keys, DType::Float32);
      const auto expect = [&](const auto& steps, bool on_cuda) {
        const Expr joined = steps(st::matmul(queries, keys));
        EXPECT_TRUE(same(Tensor(joined), st::astype(steps(product), dtype))) << st::explain(joined);
        EXPECT_EQ(
            has_epilogue(joined),
            device.kind() == "cuda"
                ? (on_cuda && has_cublas_lt(device)) || (on_hopper() && dtype == DType::BFloat16)
                : is_in_tiles(st::matmul(queries, keys)) && (!on_cpu() || dtype == DType::Float32));
      };
      expect([&](const Expr& y) { return st::abs(y + residual(0, 0)) * slopes; }, false);
      expect([&](const Expr& y) { return y + row; }, true);
      if (compiles_slowly()) return;
      expect([&](const Expr& y) { return y * 0.125; }, true);
      expect([&](const Expr& y) { return y + residual; }, true);
    }
  }
}

TEST_P(Epilogues, TakeAnyActivationInSixteenBits) {
  struct Case {
    Shape a;
    Shape b;
    std::string tiles;
  };
  // No side fills its last tile. In the larger ones a block has several, and laps its ring.
  const std::vector<Case> cases = {{{136, 72}, {72, 264}, "128 x 128"},
                                   {{2, 3, 200, 8}, {3, 8, 120}, "128 x 128"},
                                   {{3000, 456}, {456, 2808}, "128 x 128"},
                                   {{2, 2296, 2056}, {2, 2056, 1784}, "128 x 256"}};
  for (const Case& own : std::span(cases).first(device.kind() == "cuda" ? 4 : 1)) {
    for (const int layouts : {0, 1, 2, 3}) {
      const DType dtype = layouts % 3 == 0 ? DType::BFloat16 : DType::Float16;
      const auto factor = [&](const Shape& shape, int bit) {
        const Tensor rows = whole(shape, -3, 4, bit, dtype);
        return (layouts & bit) == 0 ? rows : rows.transpose(-1, -2).copy().transpose(-1, -2);
      };
      const Tensor a = factor(own.a, 1);
      const Tensor b = factor(own.b, 2);
      const Tensor product = st::matmul(a, b, DType::Float32);
      const Tensor row = noise({own.b[-1]}, 3, dtype);
      const Tensor column = noise({own.a[-2], 1}, 4, dtype);
      const Tensor residual = st::astype(product / 7, dtype);
      const Tensor mask = residual > 1;
      const auto steps = [&](const Expr& y) {
        const Expr z = y / 64 + row;
        return layouts < 2 ? 0.5 * z * (1 + st::erf(z)) + residual
                           : st::where(mask, st::maximum(z, 0) * column, z);
      };
      const Expr joined = steps(st::matmul(a, b));
      const std::string plan = st::explain(joined);
      EXPECT_TRUE(same(Tensor(joined), st::astype(steps(product), dtype))) << plan;
      EXPECT_EQ(plan.find(own.tiles + " on the tensor cores") != std::string::npos, on_hopper())
          << plan;
      if (compiles_slowly()) return;
    }
  }
}

TEST_P(Epilogues, RoundEachQuotientCorrectly) {
  const Tensor x = whole({512, 16}, -3, 4, 1, DType::BFloat16);
  const Tensor weights = whole({16, 256}, -3, 4, 2, DType::BFloat16);
  const Tensor product = st::matmul(x, weights, DType::Float32);
  const Tensor factors = noise({512, 1}, 3, DType::Float32);
  const Tensor divisors = noise({256}, 4, DType::Float32);
  factors(range(0, 4), 0) = make<float>({4}, {1e-41F, 1e36F, NAN, 1e-30F});
  divisors(range(0, 5)) = make<float>({5}, {0, -1e-40F, INFINITY, 3e38F, 1e15F});
  const Tensor quotients = product * factors / divisors;
  // Sixteen bits would hide a wrong last bit, so the epilogue compares.
  const Expr y = st::matmul(x, weights) * factors / divisors;
  const Expr agrees = (y == quotients) | ((y != y) & (quotients != quotients));
  const Expr joined = st::astype(st::where(agrees, y, 77), DType::BFloat16);
  const Tensor result = joined;
  EXPECT_TRUE(same(result, st::astype(quotients, DType::BFloat16)));
  EXPECT_HOLDS(st::any((st::signbit(result) != st::signbit(quotients)) & (result == 0)), {0});
  if (on_hopper()) {
    EXPECT_TRUE(has_epilogue(joined)) << st::explain(joined);
  }
}

TEST_P(Epilogues, TakeAnActivationAfterFewTermsInFloat32) {
  const Tensor x = whole({2, 500, 24}, -9, 9, 1, DType::Float32);
  const Tensor weights = whole({250, 24}, -9, 9, 2, DType::Float32).transpose();
  const Tensor row = noise({250}, 3, DType::Float32);
  const Expr joined = st::tanh(st::matmul(x, weights) / 64 + row);
  EXPECT_TRUE(same(Tensor(joined), st::tanh(Tensor(st::matmul(x, weights)) / 64 + row)));
  EXPECT_EQ(has_epilogue(joined), !on_cpu() || is_in_tiles(st::matmul(x, weights)));
}

TEST_P(Epilogues, FollowTheirFactorsToOtherAddresses) {
  const Tensor weights = whole({64, 136}, -2, 3, 9, DType::BFloat16);
  const auto layer = [&](const Tensor& x) {
    return Tensor(st::maximum(st::matmul(x, weights), 1));
  };
  const auto compiled = st::compile(layer);
  const Tensor inputs = whole({7, 200, 80}, -2, 3, 1, DType::BFloat16)(st::ellipsis, range(8, 72));
  for (int i = 0; i < 14; ++i) {
    const Tensor x = inputs(i % 7);
    const Tensor expected = st::maximum(Tensor(st::matmul(x, weights)), 1);
    EXPECT_TRUE(same(layer(x), expected));
    EXPECT_TRUE(same(compiled(x), expected));
  }
}

TEST_P(Epilogues, ReadOtherProductsAndEarlierLayers) {
  const Tensor x = whole({520, 128}, -2, 2, 1, DType::Float32);
  const Tensor gates = whole({128, 128}, -2, 2, 2, DType::Float32);
  const Tensor weights = whole({128, 128}, -2, 2, 3, DType::Float32);
  const auto layers = [&](const auto& multiply) {
    const Expr hidden = st::clip(multiply(x, gates), -2, 2) * multiply(x, weights);
    return hidden + st::maximum(multiply(hidden, gates), 0);
  };
  const Expr joined = layers([](const Expr& a, const Expr& b) { return st::matmul(a, b); });
  const Tensor expected =
      layers([](const Expr& a, const Expr& b) { return Tensor(st::matmul(a, b)); });
  const Meter meter;
  const Tensor result = joined;
  if (device.kind() != "cuda" && is_in_tiles(st::matmul(x, gates))) {
    EXPECT_EQ(meter.launches(), 3) << st::explain(joined);
  }
  EXPECT_TRUE(same(result, expected));

  // The product reads what its epilogue overwrites.
  const Tensor next = st::abs(Tensor(st::matmul(x, gates))) - x;
  x.assign(st::abs(st::matmul(x, gates)) - x);
  EXPECT_TRUE(same(x, next));
}

TEST_P(Epilogues, TakeHeadsWhereTheyLie) {
  for (const DType dtype : {DType::Float16, DType::Float32}) {
    const Tensor queries = whole({2, 136, 3, 40}, -5, 5, 1, dtype).transpose(1, 2);
    const Tensor keys = whole({2, 128, 3, 40}, -5, 5, 2, dtype).transpose(1, 2).transpose(2, 3);
    const Expr scores = st::matmul(queries, keys) * 0.125;
    EXPECT_TRUE(same(Tensor(scores), Tensor(st::matmul(queries, keys)) * 0.125));
    if (has_cublas_lt(device)) {
      const std::string plan = st::explain(scores);
      EXPECT_NE(plan.find("cuBLASLt"), std::string::npos) << plan;
      EXPECT_NE(plan.find("0 temporaries"), std::string::npos) << plan;
    }
  }
}

TEST_P(Epilogues, NeverAddAProductOrACopy) {
  const Tensor x = whole({512, 128}, -2, 2, 1, DType::Float32);
  const Tensor weights = whole({128, 128}, -2, 2, 2, DType::Float32);
  const Tensor columns = whole({128, 3}, -2, 2, 3, DType::Float32);
  const Tensor stored = st::matmul(x, weights);
  const auto expect = [&](const auto& steps, int64_t most_launches) {
    const Expr value = steps([&] { return st::matmul(x, weights); });
    const Meter meter;
    const Tensor result = value;
    EXPECT_LE(meter.launches(), most_launches) << st::explain(value);
    EXPECT_TRUE(same(result, steps([&] { return Expr(stored); })));
  };
  // Each call of `y` gives a node of its own.
  expect([](const auto& y) { return y() * st::abs(y()); },
         device.kind() == "cuda" || !is_in_tiles(st::matmul(x, weights)) ? 2 : 1);
  expect([](const auto& y) { return Expr(st::abs(y())) + y()(0); }, 2);
  expect([&](const auto& y) { return y() * columns(st::ellipsis, 0) + columns(st::ellipsis, 1); },
         2);

  // Only tensor cores need rows of whole vectors.
  const Tensor odd = whole({256, 100}, -2, 2, 4, DType::Float16);
  const Expr layer = st::matmul(odd(range(0, 40)), odd.transpose()) + odd.reshape({100, 256})(0);
  EXPECT_FALSE(has_epilogue(layer)) << st::explain(layer);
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
