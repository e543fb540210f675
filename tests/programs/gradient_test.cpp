// Gradients and `vmap` of whole functions. python/tests/test_derivatives.py has a row for each op.
#include <array>

#include "support/harness.hpp"

namespace {

DEVICE_SUITE(Gradient);

Expr sum_of_cubes(const Tensor& x) { return st::sum(x * x * x); }

/// Newton's iteration, which takes longer for a larger number.
Tensor root_by_iteration(const Tensor& x) {
  return st::while_loop([&](const Tensor& y) { return st::abs(y * y - x) > 1e-12 * x; },
                        [&](const Tensor& y) { return (y + x / y) / 2; }, x + 1);
}

Tensor smoothed(const Tensor& start, int steps) {
  const Tensor u = start + 0;
  st::fori_loop(0, steps, [&](const Expr& /*i*/) {
    u(range(1, -1)) = st::sin(u(range(0, -2)) + u(range(2, st::none))) / 2;
  });
  return u;
}

TEST_P(Gradient, IsByTheChosenArguments) {
  const auto f = [](const Tensor& x, const std::string& word, const std::vector<Tensor>& more) {
    return std::pair(st::sum(x * more[0]) * word.size(), x + more[1]);
  };
  const Tensor x = list({1.0, 2.0});
  const auto [value, gradients] =
      st::value_and_grad<0, 2>(f)(x, std::string("abc"), std::vector<Expr>{x * 2, x});
  EXPECT_HOLDS(value.first, {30});
  EXPECT_HOLDS(value.second, {2, 4});
  EXPECT_HOLDS(std::get<0>(gradients), {6, 12});
  EXPECT_HOLDS(std::get<1>(gradients)[0], {3, 6});
  EXPECT_HOLDS(std::get<1>(gradients)[1], {0, 0});
}

TEST_P(Gradient, IsRightWhereTheFormulaIsNot) {
  const auto [by_x, by_p] = st::grad<0, 1>([](const Tensor& x, const Tensor& p) {
    return st::sum(st::pow(x, p));
  })(list({0.0, 0.0, 2.0}), list({2.0, 1.0, 3.0}));
  EXPECT_TRUE(agrees(by_x, list({0.0, 1.0, 12.0}), 4));
  EXPECT_TRUE(agrees(by_p, list({0.0, 0.0, 8 * std::log(2.0)}), 4));
  const auto flat = st::grad([](const Tensor& x) {
    const Expr length = st::linalg::vector_norm(x);
    return length + length * length + st::std(x + 4) + st::sum(st::abs(x));
  });
  EXPECT_HOLDS(flat(st::zeros({3}, on())), {0, 0, 0});
  const auto guarded =
      st::grad([](const Tensor& x) { return st::sum(st::where(x > 0, st::sqrt(x), 0.5)); });
  EXPECT_HOLDS(guarded(list({0.0, -1.0, 4.0})), {0, 0, 0.25});
  EXPECT_HOLDS(st::grad([](const Tensor& x) { return st::max(x); })(list({3.0, 1.0, 3.0})),
               {0.5, 0, 0.5});
}

TEST_P(Gradient, AddsRepeatedReadsAndKeepsTheLastWrite) {
  const Tensor three = list({1.0, 1.0, 1.0});
  const auto reads = st::grad([&](const Tensor& x) {
    return st::vecdot(st::take(x, list({2, 0, 2, 2})), list({1.0, 10.0, 100.0, 1000.0}));
  });
  EXPECT_HOLDS(reads(three), {10, 0, 1101});
  const auto writes = st::grad([&](const Tensor& v) {
    const Tensor z = st::zeros_like(v);
    st::put(z, list({1, 1, 2}), v);
    return st::vecdot(z, list({2.0, 3.0, 5.0}));
  });
  EXPECT_HOLDS(writes(three), {0, 3, 5});
}

TEST_P(Gradient, IsFiniteAtRepeatedEigenvaluesAndMaskedRows) {
  const Tensor twice = make<double>({2, 2}, {2, 0, 0, 2});
  const auto singular = st::grad([](const Tensor& a) { return st::sum(st::linalg::svdvals(a)); });
  EXPECT_TRUE(agrees(singular(twice), twice / 2, 8));
  const auto own =
      st::grad([](const Tensor& a) { return st::sum(st::square(st::linalg::eigvalsh(a))); });
  EXPECT_TRUE(agrees(own(twice), twice * 2, 8));

  const Tensor keep = make<int>({2, 3}, {1, 1, 0, 0, 0, 0}) > 0;
  const auto [by_q, by_v] = st::grad<0, 1>([&](const Tensor& q, const Tensor& v) {
    return st::sum(st::attention(q, st::ones({3, 1}, on()), v, {.mask = keep}));
  })(st::zeros({2, 1}, on()), make<float>({3, 1}, {3, 6, 12}));
  EXPECT_HOLDS(by_q, {0, 0});
  EXPECT_HOLDS(by_v, {0.5, 0.5, 0});
}

TEST_P(Gradient, OfLayersIn16BitsIsNearThatInDoubles) {
  const auto check = [&](const auto& layer, const Tensor& a, const Tensor& b) {
    const Tensor cotangent = noise(layer(a, b).shape(), 3, a.dtype());
    const auto [by_a, by_b] = st::vjp(layer, a, b).second(cotangent);
    const auto [exact_a, exact_b] =
        st::vjp(layer, a.to(DType::Float64), b.to(DType::Float64)).second(cotangent);
    // Sums of hundreds of terms are made in float32, so their error shows only there.
    const double roundings = a.dtype() == DType::Float32 ? 20 : 4;
    EXPECT_TRUE(agrees(by_a, exact_a, roundings));
    EXPECT_TRUE(agrees(by_b, exact_b, roundings));
  };
  for (const int queries : {128, 72}) {
    check(
        [](const Tensor& q, const Tensor& pairs) {
          return st::attention(q, pairs(0), pairs(1), {.causal = true});
        },
        noise({2, 2, queries, 64}, 1, DType::BFloat16),
        noise({2, 2, 2, 128, 64}, 2, DType::BFloat16));
    if (compiles_slowly()) return;
  }
  check([](const Tensor& q, const Tensor& k) { return st::attention(q, k, k); },
        noise({3, 70, 32}, 1, DType::Float16), noise({3, 99, 32}, 2, DType::Float16));
  for (const DType dtype : {DType::BFloat16, DType::Float32}) {
    check([](const Tensor& x,
             const Tensor& w) { return st::conv(x, w, {.stride = 2, .padding = 1}); },
          noise({4, 16, 20, 21}, 1, dtype), noise({32, 16, 3, 3}, 2, dtype));
  }
}

TEST_P(Gradient, DescendsForComplexNumbers) {
  const auto gradient = st::grad([](const Tensor& z) { return st::sum(st::square(st::abs(z))); });
  const Tensor z = any_noise({3}, 1, DType::Complex128);
  EXPECT_TRUE(agrees(gradient(z), 2 * z, 8));
}

TEST_P(Gradient, Composes) {
  const Tensor x = list({1.0, 2.0});
  EXPECT_HOLDS(st::compile(st::vmap(st::grad(sum_of_cubes)))(x), {3, 12});
  EXPECT_HOLDS(st::hessian(sum_of_cubes)(x), {2, 2}, {6, 0, 0, 12});
  EXPECT_HOLDS(st::jvp(st::grad(sum_of_cubes), x, x).second, {6, 24});
  const auto product = [](const Tensor& a, const Tensor& b) { return a * b; };
  EXPECT_HOLDS(st::jvp(product, std::tuple(x, x + 1), std::array{x, x}).second, {3, 10});
  EXPECT_HOLDS(std::get<1>(st::vjp(product, x, x + 1).second(x)), {1, 4});
  EXPECT_HOLDS(st::vmap(product, {.in_axes = {1, st::none}, .out_axis = 1})(counting({2, 3}), x),
               {2, 3}, {0, 1, 2, 6, 8, 10});
}

TEST_P(Gradient, GoesForwardThroughAWhileLoop) {
  const Tensor x = list({4.0, 1e4});
  const auto slope = [](const Tensor& one) {
    return st::jvp(root_by_iteration, one, st::ones_like(one)).second;
  };
  EXPECT_TRUE(agrees(st::vmap(slope)(x), list({0.25, 0.005}), 1e5));
  EXPECT_ERROR(st::grad(root_by_iteration)(x(0)), TraceError, "how often a loop runs");
  const auto root = st::custom_vjp(
      [](const Tensor& y) {
        const Tensor found = root_by_iteration(y);
        return std::pair(found, found);
      },
      [](const Tensor& found, const Tensor& cotangent) { return cotangent / (2 * found); });
  EXPECT_TRUE(agrees(st::vmap(st::grad(root))(x), list({0.25, 0.005}), 1e5));
}

TEST_P(Gradient, LeavesFinishedLoopsAloneUnderVmap) {
  const auto triangle = [](const Tensor& n) {
    return st::fori_loop(
        0, n, [](const Expr& i, const Tensor& total) { return total + i + 1; }, n * 0);
  };
  EXPECT_HOLDS(st::vmap(triangle)(list<int64_t>({3, 0, 5})), {6, 0, 15});
}

TEST_P(Gradient, OfAStencilIsAStencil) {
  const auto gradient = st::compile(st::grad([](const Tensor& u) {
    const auto in = range(1, -1);
    return st::sum(st::square(u(range(0, -2), in) + u(range(2, st::none), in) +
                              u(in, range(0, -2)) - u(in, range(2, st::none))));
  }));
  const Tensor u = noise({64, 64});
  EXPECT_EQ(gradient.explain(u).find("scatter"), std::string::npos);
  // The sum is a quadratic form.
  EXPECT_TRUE(agrees(gradient(2 * u), 2 * gradient(u), 0));
}

TEST_P(Gradient, WithCheckpointsKeepsTheRootOfTheSteps) {
  constexpr int side = 20;
  const Tensor u = noise({1 << 12}, 1, DType::Float64);
  const auto plain = [&](const Tensor& x) { return st::sum(smoothed(x, side * side)); };
  const auto nested = [&](const Tensor& x) {
    const auto stretch =
        st::checkpoint([&](const Expr& /*i*/, const Tensor& y) { return smoothed(y, side); });
    return st::sum(st::fori_loop(0, side, stretch, x));
  };
  const Meter meter;
  const Tensor gradient = st::grad(nested)(u);
  EXPECT_LT(meter.bytes(), 3 * side * u.size() * 8);
  EXPECT_TRUE(agrees(gradient, st::grad(plain)(u), 100));
}

TEST_P(Gradient, NamesWhatItCannotDo) {
  const Tensor x = list({1.0F, 2.0F});
  const auto through_bits = st::grad([](const Tensor& y, bool is_view) {
    return st::sum(
        st::bitcast(st::bitcast(is_view ? Expr(y) : y * y, DType::Int32) + 1, DType::Float32));
  });
  EXPECT_ERROR(through_bits(x, true), TraceError, "bitcast: it has no derivative");
  EXPECT_ERROR(through_bits(x, false), TraceError, "bitcast: it has no derivative");
  EXPECT_ERROR(st::grad([](const Tensor& y) { return st::sum(y += 1); })(x), TraceError,
               "writes to an argument");
  EXPECT_HOLDS(x, {1, 2});
  Tensor leaked;
  st::grad([&](const Tensor& y) { return st::sum(leaked = y * y); })(x);
  EXPECT_ERROR(st::eval(leaked + 1), TraceError, "escaped");
}

TEST_P(Gradient, StoreARunningSumThatManyLayersRead) {
  constexpr int layers = 12;
  const Tensor weights = noise({64, 64}, 1) / 8;
  const auto loss = [&](const Tensor& table, const Tensor& rows) {
    Expr x = st::take(table, rows, 0);
    for (int i = 0; i < layers; ++i) x = x + st::matmul(x - st::mean(x, -1, st::keepdims), weights);
    return st::sum(st::take_along_axis(x * x, rows(st::all_of_axis, st::newaxis) - 64, 1));
  };
  const Tensor table = noise({64, 64}, 2);
  const Tensor rows = whole({128}, 0, 64, 3);
  const auto gradient = st::compile(st::grad(loss));
  const std::string plan = gradient.explain(table, rows);
  // Else each layer would add up all those before it, and scatter its own part of the gradient.
  int most_loads = 0;
  for (size_t at = 0; (at = plan.find("B in ", at + 1)) != std::string::npos;)
    most_loads = std::max(most_loads, std::stoi(plan.substr(at + 5)));
  EXPECT_TRUE(most_loads > 0 && most_loads < layers / 2) << plan;
  ASSERT_NE(plan.find("work: scatter"), std::string::npos) << plan;
  EXPECT_EQ(plan.find("work: scatter"), plan.rfind("work: scatter")) << plan;
  const Tensor direction = noise({64, 64}, 4);
  const Tensor slope =
      st::jvp([&](const Tensor& x) { return loss(x, rows); }, table, direction).second;
  EXPECT_TRUE(agrees(st::sum(gradient(table, rows) * direction), slope, 2000));
}

}  // namespace
