// What `compile` traces, and what it binds at each call.
#include <algorithm>
#include <array>
#include <tuple>

#include "support/harness.hpp"
#include "support/probe.hpp"

namespace {

using st::Scalar;
using st::random::Key;

DEVICE_SUITE(Compile);

TEST_P(Compile, WritesInPlaceThroughViewsAsThePlainFunctionDoes) {
  const auto step = [](const Tensor& u, const Tensor& v, Scalar dt) {
    v(range(1, -1)) += dt * (u(range(2, st::none)) - u(range(0, -2)));
    u += dt * v;
    return st::max(st::abs(v));
  };
  const auto compiled = st::compile(step);
  const Tensor u = noise({300}), v = noise({300}, 2), plain_u = u.copy(), plain_v = v.copy();
  const Meter meter;
  for (const double dt : {0.1, 0.25, -0.5, 0.25}) {
    const Tensor peak = compiled(u, v, Scalar(dt));
    EXPECT_TRUE(same(peak, step(plain_u, plain_v, dt)));
    EXPECT_TRUE(same(u, plain_u));
    EXPECT_TRUE(same(v, plain_v));
  }
  EXPECT_EQ(meter.traces(), 1);
}

TEST_P(Compile, TracingWritesNothing) {
  const WithoutPasses as_traced;
  const auto f = st::compile([this](const Tensor& s) { s += list<int>({1, 2}); });
  const Tensor s = list<int>({0, 10});
  EXPECT_TRUE(f.explain(s).starts_with("2 kernels on " + device.id()));
  for (int i = 1; i <= 4; ++i) {
    f(s);
    EXPECT_HOLDS(s, {1.0 * i, 10.0 + 2 * i});
  }
}

TEST_P(Compile, ResultsSurviveLaterCallsAndMayBeFedBack) {
  const auto square = st::compile([](const Tensor& x) { return x * x + 1; });
  const std::array kept = {square(list<int>({1, 2})), square(list<int>({3, 4})),
                           square(list<int>({5, 6}))};
  EXPECT_HOLDS(kept[0], {2, 5});
  EXPECT_HOLDS(kept[1], {10, 17});
  EXPECT_HOLDS(kept[2], {26, 37});

  const auto turn = st::compile([](const Tensor& y) { return st::flip(y) * 2 + 1; });
  Tensor y = list<int>({1, 2});
  for (const std::vector<double>& expected : {std::vector{5.0, 3.0}, {7, 11}, {23, 15}})
    EXPECT_HOLDS(y = turn(y), expected);
}

TEST_P(Compile, AViewOfAnArgumentOrACaptureComesBackAsThatView) {
  const Tensor captured = counting({4});
  const auto f = st::compile([&](const Tensor& x) {
    const Tensor made = x + 1;
    return std::tuple(x(1).flip(), captured(range(2, 4)), made, made(0));
  });
  const Tensor all = st::zeros({3, 2, 16}, on());
  for (int i = 0; i < 3; ++i) {
    const auto [part, of_capture, made, row] = f(all(i));
    part(0) = i + 1;
    of_capture += 1;
    row.assign(9);
    EXPECT_HOLDS(made(st::ellipsis, 0), {9, 1});
  }
  EXPECT_HOLDS(all(st::ellipsis, 1, -1), {1, 2, 3});
  EXPECT_HOLDS(captured, {0, 1, 5, 6});
}

TEST_P(Compile, ACapturedTensorIsReadAndWrittenAsItIsNow) {
  const Tensor gain = list<float>({2}), calls = list<int>({0});
  const auto f = st::compile([=](const Tensor& x) {
    calls += 1;
    return x * gain;
  });
  for (const float value : {2.0F, 3.0F, 5.0F}) {
    gain.assign(value);
    EXPECT_HOLDS(f(list<float>({1, 10})), {value, 10 * value});
  }
  EXPECT_HOLDS(calls, {3});
}

TEST_P(Compile, ALiteralTensorStartsAfreshAtEachCall) {
  const auto f = st::compile([this](const Tensor& x) {
    Tensor total = list<int>({1, 2});
    total += x;
    return total;
  });
  for (int i = 0; i < 3; ++i) EXPECT_HOLDS(f(list<int>({i, i})), {1.0 + i, 2.0 + i});
}

TEST_P(Compile, CheckFindsWhatAReplayWouldNotSee) {
  double gain = 2;
  int literal = 1;
  bool negates = false;
  Tensor bias = counting({2});
  const auto f = st::compile(
      [&](const Tensor& x) { x.assign((negates ? -x : +x) * gain + bias + list<int>({literal})); },
      {.check = true});
  const Tensor x = list<float>({1, 1});
  f(x);
  f(x);
  EXPECT_HOLDS(x, {7, 10});
  gain = 3;
  EXPECT_ERROR(f(x), TraceError, "a number has changed. A captured number");
  gain = literal = 2;
  EXPECT_ERROR(f(x), TraceError, "a number has changed");
  literal = 1;
  negates = true;
  EXPECT_ERROR(f(x), TraceError, "the work is other work");
  negates = false;
  bias = counting({2});
  EXPECT_ERROR(f(x), TraceError, "rebound");
  EXPECT_HOLDS(x, {7, 10});
}

TEST_P(Compile, APlainNumberIsStaticAndAScalarIsBound) {
  const auto f =
      st::compile([](const Tensor& x, auto s) { return st::clip(x * s, st::none, s + 6); });
  const Tensor x = list<float>({1, 4, 9});
  const std::pair<double, std::vector<double>> cases[] = {
      {1, {1, 4, 7}}, {2, {2, 8, 8}}, {3, {3, 9, 9}}, {0.5, {0.5, 2, 4.5}}};
  const Meter meter;
  for (const auto& [s, expected] : cases) EXPECT_HOLDS(f(x, Scalar(s)), expected);
  EXPECT_EQ(meter.traces(), 1);
  for (int round = 0; round < 2; ++round) {
    for (const auto& [s, expected] : cases) EXPECT_HOLDS(f(x, s), expected);
  }
  EXPECT_EQ(meter.traces(), 5);
  EXPECT_EQ(f(x, Scalar(2.0)).dtype(), DType::Float32);

  const auto inverse = st::compile([](const Tensor& y, double zero) { return y / zero; });
  EXPECT_HOLDS(inverse(x(0), 0.0), {INFINITY});
  EXPECT_HOLDS(inverse(x(0), -0.0), {-INFINITY});
}

TEST_P(Compile, AScalarGivesWhatItsValueWouldWhereverValuesShapeTheGraph) {
  const Tensor bytes = list<std::uint8_t>({0, 3, 200, 255}),
               halves = st::astype(bytes, DType::Float16) / 7;
  const auto with_floats = [](const Tensor& b, const Tensor& h, Scalar s) {
    return std::vector<Expr>{
        b<s, b == s, s >= b, h * s, h> s, st::pad(h, {{1, 1}}, st::PadMode::Constant, s),
        st::full({2}, s, {.dtype = DType::Int8, .device = b.device()}),
        st::astype(h, DType::Complex64) * (s * std::complex(0.0, 1.0)), b * (1 / (2 - s))};
  };
  const auto with_integers = [](const Tensor& b, const Tensor& /*h*/, Scalar s) {
    return std::vector<Expr>{b != s, b > s, st::clip(b, -s, s),
                             st::pow(st::astype(b, DType::Int64), s), b * 1.0 + s * s};
  };
  const auto compare = [&](const auto& f, std::initializer_list<Scalar> values) {
    const auto compiled = st::compile(f);
    const Meter meter;
    for (const Scalar s : values) {
      const std::vector<Tensor> results = compiled(bytes, halves, s);
      const std::vector<Expr> expected = f(bytes, halves, s);
      for (size_t i = 0; i < expected.size(); ++i)
        EXPECT_TRUE(same(results[i], expected[i])) << i << " for " << s.real();
    }
    EXPECT_EQ(meter.traces(), 1);
  };
  compare(with_floats, {0.0, 3.0, 3.5, -1.0, 1e300, double{NAN}, 255.0, 0.4286});
  compare(with_integers, {3, 0, 255, 256, 1000});
}

TEST_P(Compile, AScalarThatDoesNotFitThrowsBeforeAnythingIsWritten) {
  const auto f = st::compile([](const Tensor& first, const Tensor& bytes, Scalar s) {
    first += 1;
    bytes += s;
  });
  const Tensor first = list<int>({0}), bytes = list<std::int8_t>({0});
  f(first, bytes, Scalar(100));
  EXPECT_ERROR(f(first, bytes, Scalar(300)), DTypeError, "int8 cannot hold the number 300");
  EXPECT_HOLDS(first, {1});
  EXPECT_HOLDS(bytes, {100});
}

TEST_P(Compile, AKeyAndItsChildrenAreBound) {
  const auto draw = [this](Key key, Scalar step) {
    return std::tuple(st::random::uniform(key, {4}, on()),
                      st::random::normal(key.split()[1].child(step), {4}, on()), key.child(7));
  };
  const auto f = st::compile(draw);
  const Meter meter;
  for (const int seed : {1, 2, 1}) {
    const auto [uniform, normal, next] = f(Key(seed), Scalar(seed + 5));
    const auto expected = draw(Key(seed), seed + 5);
    EXPECT_TRUE(same(uniform, get<0>(expected)));
    EXPECT_TRUE(same(normal, get<1>(expected)));
    EXPECT_EQ(next, Key(seed).child(7));
  }
  EXPECT_EQ(meter.traces(), 1);
}

TEST_P(Compile, EachShapeStrideAndStaticValueHasItsOwnTrace) {
  const auto average = st::compile([this](const Tensor& i) {
    return st::mean(st::take(list<float>({2, 4, 9, 1}), i));
  });
  for (const auto& [n, expected] : {std::pair(1, 2.0), {3, 5}, {2, 3}, {3, 5}})
    EXPECT_HOLDS(average(counting({n}, DType::Int64)), {expected});

  const auto f = st::compile([](const Tensor& x, const std::string& how, const char* also,
                                const Shape& shape, DType dtype) {
    return st::astype(st::reshape(how == "up" ? x + 1 : x - 1, shape) * (also[0] - '0'), dtype);
  });
  const Tensor x = counting({2, 2});
  char digit[] = "1";
  const Meter meter;
  for (int round = 0; round < 2; ++round) {
    digit[0] = '1';
    EXPECT_HOLDS(f(x, std::string("up"), digit, Shape{4}, DType::Int32), {4}, {1, 2, 3, 4});
    EXPECT_HOLDS(f(x.transpose(), std::string("up"), digit, Shape{4}, DType::Int32), {4},
                 {1, 3, 2, 4});
    EXPECT_HOLDS(f(x, std::string("down"), digit, Shape{4}, DType::Int32), {4}, {-1, 0, 1, 2});
    EXPECT_HOLDS(f(x, std::string("up"), digit, Shape{1, 4}, DType::Int32), {1, 4}, {1, 2, 3, 4});
    EXPECT_EQ(f(x, std::string("up"), digit, Shape{4}, DType::Int8).dtype(), DType::Int8);
    digit[0] = '2';
    EXPECT_HOLDS(f(x, std::string("up"), digit, Shape{4}, DType::Int32), {4}, {2, 4, 6, 8});
  }
  EXPECT_EQ(meter.traces(), 6);
}

TEST_P(Compile, TuplesArraysAndVectorsAreFlattened) {
  using State = std::pair<std::vector<Tensor>, std::array<Scalar, 2>>;
  const auto f = st::compile([](const State& state, const Tensor& shift, std::tuple<int> times) {
    std::vector<Expr> moved;
    moved.reserve(state.first.size());
    for (const Tensor& x : state.first)
      moved.push_back(x * state.second[0] + shift * get<0>(times));
    return std::tuple(moved, std::array{state.second[1] * 2}, 7);
  });
  for (const size_t count : {2, 3, 2}) {
    const auto [moved, doubled, seven] = f(State{std::vector(count, counting({2})), {count, 1.5}},
                                           counting({2}) + 10, std::tuple(2));
    ASSERT_EQ(moved.size(), count);
    EXPECT_HOLDS(moved.back(), {20, 22.0 + static_cast<double>(count)});
    EXPECT_EQ(doubled[0].real(), 3);
    EXPECT_EQ(seven, 7);
  }
}

TEST_P(Compile, ArgumentsThatOverlapFollowTheRuleOfAssign) {
  const auto add = [](const Tensor& to, const Tensor& from) {
    to += from;
    to *= from;
  };
  const auto f = st::compile(add);
  for (int round = 0; round < 2; ++round) {
    for (const int64_t start : {4096, 0, 16, 32, 4096}) {
      const Tensor all = whole({8192}, 0, 9), plain = all.copy();
      f(all(range(16, 3016)), all(range(start, start + 3000)));
      add(plain(range(16, 3016)), plain(range(start, start + 3000)));
      EXPECT_TRUE(same(all, plain)) << start;
    }
  }
}

TEST_P(Compile, AnArgumentMayOverlapACapture) {
  const Tensor all = whole({4000}, 0, 9), plain = all.copy(), apart = whole({3000}, 0, 9),
               plain_apart = apart.copy();
  const auto f = st::compile([&](const Tensor& x) { x += all(range(16, 3016)); });
  for (const int64_t start : {-1, 0, 32, 16, -1, 32}) {
    f(start < 0 ? apart : all(range(start, start + 3000)));
    (start < 0 ? plain_apart : plain(range(start, start + 3000))) += plain(range(16, 3016));
    EXPECT_TRUE(same(all, plain)) << start;
    EXPECT_TRUE(same(apart, plain_apart)) << start;
  }

  // Where neither is written, an argument that is the capture at first need not stay so.
  const Tensor rows = counting({3, 16});
  const auto distance = st::compile([&](const Tensor& row) { return st::sum(row - rows(0)); });
  const Meter meter;
  for (int i = 0; i < 3; ++i) EXPECT_HOLDS(distance(rows(i)), {256.0 * i});
  EXPECT_EQ(meter.traces(), 1);
}

TEST_P(Compile, AReplayTellsOnlyTheExpressionsThatItOverwrites) {
  const auto f = st::compile([](const Tensor& x) { x(st::ellipsis, 0) += 1; });
  const Tensor x = counting({4, 2});
  f(x);
  const Expr written = x(st::ellipsis, 0) * 2, untouched = x(st::ellipsis, 1) * 2;
  f(x);
  EXPECT_ERROR(st::eval(written), Error, "was overwritten");
  EXPECT_HOLDS(untouched, {2, 6, 10, 14});
}

TEST_P(Compile, ACompiledFunctionInsideAnotherIsInlined) {
  const auto inner = st::compile([](const Tensor& x, Scalar s) { x *= s; });
  const auto outer = st::compile([&](const Tensor& x, Scalar s) {
    inner(x, s);
    inner(x(0), s + 1);
  });
  const Tensor x = list<int>({1, 1});
  const Meter meter;
  outer(x, Scalar(2));
  outer(x, Scalar(3));
  EXPECT_HOLDS(x, {72, 6});
  EXPECT_EQ(meter.traces(), 1);
}

TEST_P(Compile, OneValueGoesThroughAMaskWithNoCount) {
  const auto f = st::compile([](const Tensor& x, Scalar s) {
    x(x > 6) = s;
    x(x < 2) += 10;
    x(st::all_of_axis, x(0) == 2) = -1;
  });
  for (int i = 0; i < 3; ++i) {
    const Tensor x = counting({2, 4});
    f(x, Scalar(20 + i));
    EXPECT_HOLDS(x, {10, 11, -1, 3, 4, 5, -1, 20.0 + i});
  }
}

TEST_P(Compile, LibraryCallsAndEmptyTensorsAreReplayed) {
  const auto plain = [](const Tensor& a, const Tensor& nothing) {
    const Tensor product = st::matmul(a, a.transpose());
    st::scatter_add(a(0), st::argsort(product(0)), 1);
    return std::tuple(st::sort(st::concat({st::reshape(product, {-1}), nothing})), nothing + 1);
  };
  const auto f = st::compile(plain);
  std::vector<Tensor> kept;  // So that each call has other addresses.
  for (unsigned seed = 0; seed < 8; ++seed) {
    const Tensor a = kept.emplace_back(whole({520, 520}, -3, 4, seed, DType::Float32)),
                 b = a.copy();
    const auto [sorted, none] = f(a, st::empty({0}, on()));
    EXPECT_TRUE(same(sorted, get<0>(plain(b, st::empty({0}, on())))));
    EXPECT_TRUE(same(a, b));
    EXPECT_EQ(none.shape(), Shape{0});
  }
}

TEST_P(Compile, MisuseNamesItsCureAndWritesNothing) {
  const Tensor x = counting({4}), captured = counting({4});
  const auto refused = [&](const char* cure, const auto& misuse) {
    const auto f = st::compile([&](const Tensor& y, Scalar s) {
      y += 1;
      captured += 1;
      misuse(y, s);
    });
    EXPECT_ERROR(f(x, Scalar(2)), TraceError, cure);
    EXPECT_HOLDS(x + captured, {0, 2, 4, 6});
  };
  using T = const Tensor&;
  refused("while_loop", [](T y, Scalar) { y(0).item<float>(); });
  refused("where", [](T y, Scalar) { static_cast<void>(static_cast<bool>(st::any(y > 0))); });
  refused("fuse", [](T y, Scalar) { testing::PrintToString(y); });
  refused("data: the host cannot see", [](T y, Scalar) { y.data<float>(); });
  refused("span: the host cannot see", [&](T, Scalar) { captured.span<float, 1>(); });
  refused("nonzero: its shape depends on data", [](T y, Scalar) { st::nonzero(y); });
  refused("masked_select: its shape", [](T y, Scalar) { st::eval(y(y > 1)); });
  refused("masked_assign: its shape", [](T y, Scalar) { y(y > 1) = y(range(0, 3)); });
  refused("unique: its shape", [](T y, Scalar) { st::unique_values(y); });
  refused("bincount: its shape", [](T y, Scalar) { st::bincount(st::astype(y, DType::Int32)); });
  refused("pass a plain number", [](T, Scalar s) { st::eval(st::arange(s)); });
  refused("wrap it outside", [](T, Scalar) {
    float value = 0;
    st::wrap(&value, Shape{1});
  });
  if (!on_cpu()) {
    refused("one device", [](T y, Scalar) { static_cast<void>(y.to(st::Device())); });
    refused("one device", [](T, Scalar) { st::zeros({2}); });
  }
  EXPECT_ERROR(st::compile([](Tensor& y) { y = y + 1; })(x), TraceError, "has rebound an argument");
}

TEST_P(Compile, AnExceptionFromTheFunctionLeavesNoTrace) {
  bool throws = true;
  const auto f = st::compile([&](const Tensor& x) {
    x += 1;
    if (throws) throw std::domain_error("mine");
  });
  const Tensor x = list<int>({0});
  EXPECT_THROW(f(x), std::domain_error);
  EXPECT_HOLDS(x + 5, {5});
  throws = false;
  f(x);
  EXPECT_HOLDS(x, {1});
}

TEST_P(Compile, WhatEscapesFromATraceThrowsOnUse) {
  Tensor argument, made;
  Expr value;
  Scalar number = 0;
  const Tensor x = counting({4});
  st::compile([&](const Tensor& y, Scalar s) {
    argument = y;
    made = y + 1;
    value = x * s;
    number = s;
  })(x, Scalar(2));
  EXPECT_EQ(made.shape(), Shape{4});
  for (const Tensor& escaped : {argument, made}) {
    EXPECT_ERROR(escaped.to_vector<float>(), TraceError, "has escaped");
    EXPECT_ERROR(escaped.assign(0), TraceError, "has escaped");
    EXPECT_ERROR(escaped.data<float>(), TraceError, "has escaped");
    EXPECT_ERROR(st::compile([](const Tensor& y) { return y; })(escaped), TraceError,
                 "has escaped");
    EXPECT_ERROR(st::compile([&] { return escaped * 2; })(), TraceError, "has escaped");
  }
  EXPECT_ERROR(st::eval(value), TraceError, "has escaped");
  EXPECT_ERROR(x * number, TraceError, "has escaped");
}

TEST(CompiledFunctions, KeepThirtyTwoTracesAndWarnOnce) {
  const auto f = st::compile([](const Tensor& x, int n) { return x + n; });
  const std::array copies = {f};
  const Tensor x = st::zeros({1});
  const Meter meter;
  testing::internal::CaptureStderr();
  for (int n = 0; n < 33; ++n) f(x, n);
  for (int n = 1; n < 33; ++n) copies[0](x, n);
  EXPECT_EQ(meter.traces(), 33);
  EXPECT_HOLDS(f(x, 0), {0});
  EXPECT_EQ(meter.traces(), 34);
  const std::string warning = testing::internal::GetCapturedStderr();
  EXPECT_SAYS(warning, "argument 1 keeps changing");
  EXPECT_EQ(std::ranges::count(warning, '\n'), 1);
}

TEST(CompiledFunctions, RunAsTheyAreWrittenIfTheEnvironmentSaysSo) {
  EXPECT_EQ(probe("STRIDA_NO_COMPILE=1", "compile"),
            "[3. 3.] [0. 1.] in 2 runs and 0 traces\nstatus 0");
  EXPECT_EQ(probe("STRIDA_NO_COMPILE=0", "compile"),
            "[3. 3.] [0. 1.] in 1 runs and 1 traces\nstatus 0");
}

TEST(Scalars, DoArithmeticAsPythonsNumbersDo) {
  EXPECT_EQ((Scalar(7) * 3 - true).bits(), 20);
  EXPECT_EQ((-Scalar(std::uint8_t{7})).real(), -7);
  EXPECT_EQ((Scalar(7) + 1).dtype(), DType::Int64);
  EXPECT_EQ((Scalar(7) / 2).real(), 3.5);
  EXPECT_EQ((Scalar(0.5F) + 1).dtype(), DType::Float64);
  EXPECT_TRUE(std::signbit((-Scalar(0.0)).real()));
  EXPECT_EQ((2 * Scalar(std::complex(1.0, 3.0))).imag(), 6);
}

}  // namespace
