#include "support/harness.hpp"
#include "support/instruction_sets.hpp"

namespace {

DEVICE_SUITE(Attentions);

/// The definition in float64 on the CPU, with a head of keys for each of queries.
Tensor attended(const Expr& q, const Expr& k, const Expr& v, const st::AttentionOptions& options) {
  const auto wide = [](const Expr& x) {
    return st::eval(st::astype(Tensor(x).to(st::Device()), DType::Float64));
  };
  const auto repeated = [&](const Expr& x) {
    return st::eval(st::repeat(wide(x), q.shape()[-3] / x.shape()[-3], -3));
  };
  const int64_t queries = q.shape()[-2];
  const int64_t keys = k.shape()[-2];
  Tensor scores = st::matmul(wide(q), st::matrix_transpose(repeated(k))) *
                  options.scale.value_or(1 / std::sqrt(static_cast<double>(q.shape()[-1])));
  if (const auto& mask = options.mask.value) {
    scores.assign(mask->dtype() == DType::Bool ? st::where(wide(*mask) != 0, scores, -INFINITY)
                                               : scores + wide(*mask));
  }
  if (options.causal) {
    const Expr ahead = st::arange(keys) - st::arange(queries)(st::all_of_axis, st::newaxis);
    scores.assign(st::where(ahead <= keys - queries, scores, -INFINITY));
  }
  const Tensor weights = st::where(scores == -INFINITY, 0, st::softmax(scores));
  return st::matmul(weights, repeated(v));
}

testing::AssertionResult attends(const Expr& q, const Expr& k, const Expr& v,
                                 const st::AttentionOptions& options = {}) {
  // The weights of 16-bit floats are rounded too. Wider sums gather roundings.
  return agrees(st::eval(st::attention(q, k, v, options)).to(st::Device()),
                attended(q, k, v, options), st::element_size(q.dtype()) == 2 ? 2 : 16)
         << q.shape() << k.shape() << v.shape() << q.dtype() << (options.causal ? " causal" : "");
}

TEST_P(Attentions, GiveZerosToAQueryWithNoKeyAndEndCausalityAtTheLastKey) {
  const Tensor q = st::zeros({2, 1}, on());
  const Tensor k = st::ones({3, 1}, on());
  const Tensor v = make<float>({3, 1}, {3, 6, 12});
  const Tensor mask = make<int>({2, 3}, {1, 1, 0, 0, 0, 0}) != 0;
  EXPECT_HOLDS(st::attention(q, k, v, {.mask = mask}), {2, 1}, {4.5, 0});
  EXPECT_TRUE(near(st::attention(q, k, v, {.causal = true}), {4.5, 7}, 1e-6));
  EXPECT_HOLDS(st::attention(st::zeros({3, 1}, on()), q, v(range(0, 2)), {.causal = true}),
               {0, 3, 4.5});
  EXPECT_HOLDS(st::attention(q, counting({0, 1}), counting({0, 2})), {2, 2}, {0, 0, 0, 0});
  EXPECT_HOLDS(st::attention(counting({0, 1}), k, v), {0, 1}, {});
  EXPECT_TRUE(near(st::attention(counting({1, 0}), counting({3, 0}), v), {7}, 1e-6));
}

TEST_P(Attentions, MatchTheDefinitionAtTheEdgesOfTiles) {
  const auto check = [&] {
    for (const auto& [queries, keys, depth, value_depth] :
         {std::array<int64_t, 4>{1, 300, 16, 16}, {70, 131, 17, 5}, {150, 75, 64, 72}}) {
      const Tensor q = noise({2, 4, queries, depth}, 1) * 3;
      const Tensor k = noise({2, 2, keys, depth}, 2);
      const Tensor v = noise({2, 2, keys, value_depth}, 3);
      EXPECT_TRUE(attends(q, k, v));
      EXPECT_TRUE(attends(q, k, v, {.causal = true, .scale = -0.3}));
    }
  };
  on_cpu() ? on_each_instruction_set(check) : check();
}

TEST_P(Attentions, TakeMasksViewsAndEachPrecision) {
  for (const DType dtype : {DType::BFloat16, DType::Float16, DType::Float32, DType::Float64}) {
    if (compiles_slowly() && dtype == DType::Float16) continue;
    // As a projection leaves them, with the heads of a position together.
    const Tensor q = noise({2, 136, 4, 64}, 1, dtype).permute({0, 2, 1, 3});
    const Tensor k = noise({2, 200, 2, 64}, 2, dtype).permute({0, 2, 1, 3});
    const Tensor v = noise({1, 2, 200, 64}, 3, dtype);
    const Tensor kept = noise({2, 1, 136, 200}, 4) > 0;
    kept(1, 0, 5) = false;
    kept(0, 0, 7, range(0, 150)) = false;
    EXPECT_TRUE(attends(q, k, v, {.causal = true}));
    EXPECT_TRUE(attends(q, k, awkward(v), {.mask = kept}));
    EXPECT_TRUE(attends(q, k, v, {.mask = noise({4, 1, 200}, 5, dtype), .causal = true}));
  }
}

TEST_P(Attentions, StoreNoScoresEvenWhenWrittenOut) {
  const Tensor q = noise({2, 400, 16}, 1);
  const Tensor k = noise({2, 500, 16}, 2);
  const Tensor v = noise({2, 500, 16}, 3);
  const Tensor kept = noise({500}, 4) > 0;
  const Tensor out = st::empty_like(q);
  const Expr scores = st::matmul(q, st::matrix_transpose(k)) / 4;
  const Meter meter;
  out.assign(st::attention(q, k, v, {.mask = kept}));
  EXPECT_LT(meter.bytes(), scores.size());
  out.assign(st::matmul(st::softmax(st::where(kept, scores, -INFINITY)), v));
  // In float32, cuBLAS's products are faster.
  EXPECT_EQ(meter.bytes() > scores.size(), GetParam().starts_with("cuda"));
  EXPECT_TRUE(agrees(out.to(st::Device()), attended(q, k, v, {.mask = kept}), 16));
  // Products that ask for TF32 keep it.
  const Expr fast = st::matmul(st::softmax(scores), v, st::Precision::Tf32);
  EXPECT_EQ(st::explain(fast).find("attention"), std::string::npos);
  // A softmax of nothing stays NaN.
  kept.assign(false);
  out.assign(st::matmul(st::softmax(st::where(kept, scores, -INFINITY)), v));
  EXPECT_TRUE(st::all(st::isnan(out)));
}

TEST_P(Attentions, WrittenOutInHalvesAreTheSame) {
  const Tensor x = noise({3, 2, 128, 64}, 1, DType::BFloat16);
  const Expr weights = st::softmax(st::matmul(x(0), st::matrix_transpose(x(1))) * 0.125);
  const Tensor result = st::matmul(weights, x(2));
  EXPECT_TRUE(agrees(result.to(st::Device()), attended(x(0), x(1), x(2), {}), 2));
}

TEST_P(Attentions, RefuseWhatDoesNotFit) {
  const Tensor x = counting({3, 4, 5});
  EXPECT_ERROR(st::attention(x(0, 0), x, x), ShapeError, "not all matrices");
  EXPECT_ERROR(st::attention(counting({3, 4, 6}), x, x), ShapeError, "different lengths");
  EXPECT_ERROR(st::attention(x, x, counting({3, 2, 5})), ShapeError, "a value for each key");
  EXPECT_ERROR(st::attention(counting({4, 4, 5}), x, x), ShapeError, "heads");
  EXPECT_ERROR(st::attention(x, x, x, {.mask = counting({2, 3, 4, 4})}), ShapeError, "a mask");
  EXPECT_ERROR(st::attention(x, x, x, {.mask = counting({4}, DType::Int32)}), DTypeError, "mask");
  EXPECT_ERROR(st::attention(counting({4, 5}, DType::Complex64), x, x), DTypeError, "attention");
}

}  // namespace
