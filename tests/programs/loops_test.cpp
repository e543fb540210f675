// `fori_loop`, `while_loop` and `scan`, alone and under `compile`.
#include <tuple>

#include "support/harness.hpp"

namespace {

DEVICE_SUITE(Loops);

TEST_P(Loops, ForiLoopCarriesItsValueAndLeavesTheFirstAlone) {
  const Tensor first = list<int64_t>({0, 1});
  // A device writes out short loops, and runs several iterations of a long one at a time.
  for (const int64_t end : {-3, 2, 3, 10, 5001}) {
    const Tensor total = st::fori_loop(
        2, end, [](const Expr& i, const Tensor& sum) { return sum + i; }, first);
    const auto expected = static_cast<double>(end > 2 ? end * (end - 1) / 2 - 1 : 0);
    EXPECT_HOLDS(total, {expected, expected + 1});
  }
  EXPECT_HOLDS(first, {0, 1});
}

TEST_P(Loops, ACarryChangesAllAtOnce) {
  const auto [a, b] = st::fori_loop(
      0, 10,
      [](const Expr& /*i*/, const auto& pair) {
        return std::pair(pair.second, pair.first + pair.second);
      },
      std::pair(list<int64_t>({0}), Expr(1)(st::newaxis)));
  EXPECT_HOLDS(a, {55});
  EXPECT_HOLDS(b, {89});
}

TEST_P(Loops, BuffersChangeRolesInPlaceOfCopies) {
  const auto leapfrog = [](const Tensor& start, const Tensor& sums, int steps) {
    const auto step = [&](const Expr& i, const std::pair<Tensor, Tensor>& fields) {
      const Tensor next = st::zeros_like(start);
      next(range(1, -1)) = fields.second(range(2, st::none)) - fields.first(range(1, -1));
      sums(i) = st::sum(next);
      return std::pair(fields.second, next);
    };
    return st::fori_loop(0, steps, step, std::pair(start, start + 1));
  };
  const Tensor start = whole({5000}, -9, 9);
  for (const int steps : {6, 7, 8}) {
    const Tensor sums = st::zeros({2, steps}, on(DType::Int64));
    const auto compiled = st::compile(leapfrog);
    EXPECT_NE(compiled.explain(start, sums(0), steps).find("pass rotate") == std::string::npos,
              std::getenv("STRIDA_PASSES_OFF") == nullptr);
    const auto [before, now] = compiled(start, sums(0), steps);
    const WithoutPasses plainly;
    const auto [plain_before, plain_now] = leapfrog(start, sums(1), steps);
    EXPECT_TRUE(
        same(st::concat({before, now, sums(0)}), st::concat({plain_before, plain_now, sums(1)})));
  }
}

TEST_P(Loops, ABodyMayWriteInPlaceAndIndexByItsCounter) {
  const Tensor x = counting({6, 2});
  st::fori_loop(1, 6, [&](const Expr& i) { x(i) += x(i - 1); });
  EXPECT_HOLDS(x(st::ellipsis, 0), {0, 2, 6, 12, 20, 30});

  const Tensor y = list<int>({1, 1});
  const Tensor last = st::fori_loop(
      0, 3, [](const Expr& /*i*/, const Tensor& own) { own(0) *= 2; }, y);
  EXPECT_HOLDS(y, {8, 1});
  EXPECT_EQ(last.data<const int>(), y.data<const int>());
}

TEST_P(Loops, BoundsMayBeScalarsOrTensorsAndLoopsNest) {
  const auto pairs = st::compile([](const Tensor& count, st::Scalar n) {
    st::fori_loop(
        0, n, [&](const Expr& i) { st::fori_loop(0, i, [&](const Expr& j) { count += j + 1; }); });
    st::fori_loop(0, 3, [&](const Expr& /*i*/) {
      st::fori_loop(0, 3000, [&](const Expr& /*j*/) { count(1) += 1; });
    });
  });
  const Meter meter;
  for (const int n : {4, 0, 10}) {
    const Tensor count = list<int64_t>({0, 0});
    pairs(count, st::Scalar(n));
    const double expected = (n - 1.0) * n * (n + 1) / 6;
    EXPECT_HOLDS(count, {expected, expected + 9000});
  }
  EXPECT_EQ(meter.traces(), 1);

  const Tensor end = list<int>({3})(0);
  st::fori_loop(0, end, [&](const Expr& /*i*/) { end += 1; });
  EXPECT_HOLDS(end, {6});
}

TEST_P(Loops, WhileLoopStopsAtItsTestAtEachCall) {
  const auto collatz = st::compile([](const Tensor& start) {
    return st::while_loop([](const auto& state) { return state.first != 1; },
                          [](const auto& state) {
                            const auto& [n, steps] = state;
                            return std::pair(st::where(n % 2 == 0, n >> 1, 3 * n + 1), steps + 1);
                          },
                          std::pair(start, Expr(0)))
        .second;
  });
  std::vector<Tensor> kept;  // So that each call has other addresses.
  for (const auto& [start, steps] :
       {std::pair(27, 111.0), {1, 0}, {6, 8}, {7, 16}, {2, 1}, {97, 118}, {27, 111}})
    EXPECT_HOLDS(kept.emplace_back(collatz(kept.emplace_back(list<int>({start})))), {steps});
}

TEST_P(Loops, ConjugateGradientsRunToTheirTolerance) {
  const auto solve = st::compile([](const Tensor& a, const Tensor& b, const Tensor& x,
                                    st::Scalar tolerance) {
    const Tensor r = b - st::matmul(a, x), p = r.copy();
    return st::while_loop([&](const Tensor& norm) { return st::max(norm) > tolerance * tolerance; },
                          [&](const Tensor& norm) {
                            const Tensor q = st::matmul(a, p);
                            const Tensor step = norm / st::sum(p * q, 0);
                            st::assign({{x, x + step * p}, {r, r - step * q}});
                            Tensor next = st::sum(r * r, 0);
                            p.assign(r + next / norm * p);
                            return next;
                          },
                          st::sum(r * r, 0));
  });
  std::vector<Tensor> kept;
  for (unsigned seed = 1; seed < 8; ++seed) {
    const Tensor m = noise({200, 200}, seed), b = noise({200, 24}, seed + 1);
    const Tensor a = st::matmul(m, m.transpose()) / 200 + st::eye(200), x = st::zeros_like(b);
    const double tolerance = seed % 2 == 0 ? 1e-3 : 1e-1;
    const auto norm = st::sqrt(st::max(solve(a, b, x, st::Scalar(tolerance)))).item<double>();
    EXPECT_LE(norm, tolerance);
    EXPECT_GT(norm, tolerance / 10);
    EXPECT_LT(st::max(st::abs(st::matmul(a, x) - b)).item<double>(), tolerance);
    kept.insert(kept.end(), {a, b, x});
  }
}

TEST_P(Loops, WhatWasMadeBeforeALoopKeepsItsMemoryThroughIt) {
  const auto f = st::compile([](const Tensor& x) {
    const Tensor early = x + 1, late = st::empty_like(x);
    st::fori_loop(0, 3, [&](const Expr& i) {
      const Tensor before = x * 0 + 7;
      x += early + before - 7;
      late.assign(st::where(i == 0, 100, late));
      const Tensor after = x * 0 - 7;
      x += late + after + 7;
    });
  });
  const Tensor x = counting({2});
  f(x);
  EXPECT_HOLDS(x, {303, 307});
}

TEST_P(Loops, ScanStacksWhatItsBodyGives) {
  const auto running = [](const Tensor& xs, const Tensor& weights) {
    return st::scan(
        [](const Tensor& total, const std::tuple<Tensor, Tensor>& x) {
          const Expr next = total + get<0>(x) * get<1>(x);
          return std::pair(next, std::pair(total, st::sum(next)));
        },
        st::zeros({2}, {.device = xs.device()}), std::tuple(xs, weights));
  };
  const auto compiled = st::compile(running);
  for (int call = 0; call < 3; ++call) {
    const auto [last, ys] = call == 0 ? running(counting({3, 2}), list<float>({1, 10, 100}))
                                      : compiled(counting({3, 2}), list<float>({1, 10, 100}));
    EXPECT_HOLDS(last, {420, 531});
    EXPECT_HOLDS(ys.first, {3, 2}, {0, 0, 0, 1, 20, 31});
    EXPECT_HOLDS(ys.second, {1, 51, 951});
  }
  const auto [first, none] = running(counting({0, 2}), counting({0}));
  EXPECT_HOLDS(first, {0, 0});
  EXPECT_EQ(none.first.shape(), (Shape{0, 2}));
}

TEST_P(Loops, MisuseNamesItsCause) {
  const Tensor x = counting({2});
  using I = const Expr&;
  using T = const Tensor&;
  const auto same_again = [](T y) { return y; };
  EXPECT_ERROR(st::fori_loop(0, 2.5, [](I) {}), DTypeError, "a bound must be an integer");
  EXPECT_ERROR(st::fori_loop(
                   0, 2, [](I, T y) { return y(0); }, x),
               ShapeError, "has shape (2,), but the body returns ()");
  EXPECT_ERROR(st::fori_loop(
                   0, 2, [](I, T y) { return y * 0.5; }, list<int>({1})),
               DTypeError, "would lose information");
  EXPECT_ERROR(
      st::fori_loop(
          0, 2, [](I, const auto& y) { return std::pair(y.first, y.second + 1); }, std::pair(x, 0)),
      TraceError, "hold a count in a 0-d tensor");
  EXPECT_ERROR(st::fori_loop(0, 2, [&](I i) { x(i.item<int64_t>()) = 1; }), TraceError,
               "the host cannot see");
  EXPECT_ERROR(st::while_loop([](T y) { return y > 0; }, same_again, x), ShapeError,
               "not one element");
  EXPECT_ERROR(
      st::scan([](T y, const auto&) { return std::pair(y, y); }, x, std::pair(x, counting({3}))),
      ShapeError, "no first axis in common");
  EXPECT_ERROR(st::fori_loop(
                   0, 2, [](I i, T y) { return y + i; }, list<std::int8_t>({1})),
               DTypeError, "is int8, but the body returns int64");
  EXPECT_ERROR(st::fori_loop(
                   0, 2, [&](I, T y) { y(0) += x(1); }, x),
               TraceError, "works on a copy");
  EXPECT_ERROR(st::fori_loop(
                   0, 2, [&](I, T y) { x += y; }, x),
               TraceError, "works on a copy");
  EXPECT_ERROR(st::fori_loop(
                   0, 2, [](I, const auto& y) { y.first += 1; }, std::pair(x, x(0))),
               TraceError, "works on a copy");
  const auto rebinds = st::compile([](const Tensor& y) {
    Tensor z = y;
    st::fori_loop(0, 2, [&](I) { z = z + 1; });
    return z;
  });
  EXPECT_ERROR(rebinds(x), TraceError, "has escaped");
  EXPECT_HOLDS(x, {0, 1});
}

}  // namespace
