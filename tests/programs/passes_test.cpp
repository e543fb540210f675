// What the passes make of whole programs. Each must keep the bits of the plain calls.
#include <cstdlib>
#include <map>

#include "support/harness.hpp"
#include "support/random_loops.hpp"

namespace {

DEVICE_SUITE(Passes);
DEVICE_SUITE(RandomLoops);

using Tensors = std::vector<Tensor>;
using st::none;

const st::Index whole_axis = range(none, none);

struct Optimized {
  bool did(const std::string& what) const { return explanation.find(what) != std::string::npos; }

  std::string explanation;
  int64_t launches;
};

/// Runs a function that writes its arguments, compiled and plain, and expects the same of both.
template <class F>
Optimized optimized(const F& f, const Tensors& arguments) {
  const auto compiled = st::compile(f);
  Optimized outcome = {};
  for (int call = 0; call < 2; ++call) {
    Tensors found;
    Tensors expected;
    for (const Tensor& x : arguments) {
      found.push_back(x.copy());
      expected.push_back(x.copy());
    }
    outcome.explanation = compiled.explain(found);
    const Meter meter;
    compiled(found);
    outcome.launches = meter.launches();
    f(expected);
    for (size_t i = 0; i < found.size(); ++i)
      EXPECT_TRUE(same(found[i], expected[i])) << i << outcome.explanation;
  }
  return outcome;
}

/// A SYCL device that is a CPU gets no tiles.
bool tiles_stencils(st::Device device) {
  const char* setting = std::getenv("STRIDA_SYCL");
  return device.kind() != "sycl" || device.is_gpu() ||
         (setting != nullptr && std::string(setting).ends_with("as-gpu"));
}

TEST_P(Passes, ForwardATemporaryAndDropWhatNothingReads) {
  const Optimized outcome = optimized(
      [](const Tensors& x) {
        const Tensor unused = st::exp(x[0]);
        const Tensor before = x[0].copy();
        const Tensor twice = before * 2;
        x[1].assign(0);
        x[1].assign(twice.flip() + before);
      },
      {noise({5000}), noise({5000}, 2)});
  EXPECT_EQ(outcome.launches, 1) << outcome.explanation;
  EXPECT_TRUE(outcome.did("0 temporaries") && !outcome.did("exp")) << outcome.explanation;
}

TEST_P(Passes, RoundAForwardedValueAsMemoryWould) {
  optimized(
      [](const Tensors& x) {
        x[1].assign(st::astype(x[0] * 100, DType::Int8));
        x[2].assign(x[0] / 3);
        x[0].assign(x[1] + st::astype(x[2], DType::Float32));
      },
      {noise({300}), st::zeros({300}, on(DType::Int8)), st::zeros({300}, on(DType::BFloat16))});
}

TEST_P(Passes, KeepAStoreThatOnlyALaterIterationReads) {
  optimized(
      [](const Tensors& x) {
        const Tensor last = st::zeros_like(x[0]);
        for (int i = 0; i < 9; ++i) {
          x[0].assign(x[0].flip() + last);
          last.assign(x[0] * 2);
        }
      },
      {counting({50}, DType::Int32)});
}

TEST_P(Passes, JoinBoundariesThatDependOnEachOther) {
  const Optimized outcome = optimized(
      [](const Tensors& x) {
        const Tensor& p = x[0];
        p(whole_axis, -1) = p(whole_axis, -2);
        p(0) = p(1);
        p(whole_axis, 0) = p(whole_axis, 1);
        p(-1) = 0;
      },
      {noise({70, 90})});
  EXPECT_EQ(outcome.launches, on_cpu() ? 4 : 1) << outcome.explanation;
}

TEST_P(Passes, MakeOneAssignmentOfNestedIndependentLoops) {
  const Optimized outcome = optimized(
      [](const Tensors& x) {
        for (int i = 0; i < 18; ++i) {
          for (int j = 0; j < 13; ++j)
            x[2](i, j) = st::sum(x[0](range(i, i + 3), range(j, j + 4)) * x[1]) + j;
        }
      },
      {whole({20, 16}, -9, 9), whole({3, 4}, -9, 9), whole({18, 13}, 0, 9)});
  EXPECT_EQ(outcome.launches, 1) << outcome.explanation;
}

TEST_P(Passes, MakeASumOfALoopThatAddsUpAndKeepTheLastOfOneThatOverwrites) {
  const Optimized outcome = optimized(
      [](const Tensors& x) {
        for (int i = 0; i < 40; ++i) {
          x[1] -= x[0](i) * x[0](i, i);
          x[2].assign(x[0](i) + 1);
        }
      },
      {whole({40, 50}, -9, 9), whole({50}, -9, 9), whole({50}, -9, 9)});
  EXPECT_TRUE(outcome.did("pass batch: 40") && outcome.launches <= 2) << outcome.explanation;
}

TEST_P(Passes, BatchProductsSoftmaxesAndGathers) {
  const Optimized outcome = optimized(
      [](const Tensors& x) {
        for (int i = 0; i < 12; ++i) {
          const Expr rows = st::take(st::matmul(x[0](i), x[1]), x[2](i), 0);
          x[3](i) = st::concat({st::cumulative_sum(rows, 1),
                                st::pad(st::round(st::softmax(rows * 0) * 32), {{1, 0}, {0, 0}})});
        }
      },
      {whole({12, 9, 20}, -4, 4, 1, DType::Float32), whole({20, 16}, -4, 4, 2, DType::Float32),
       whole({12, 3}, -9, 9), st::zeros({12, 7, 16}, on())});
  EXPECT_TRUE(outcome.did("pass batch: 12")) << outcome.explanation;
}

void solve_tridiagonal(const Tensors& x) {
  const Tensor& d = x[0];
  const Tensor c = st::zeros_like(d);
  for (int j = 1; j < d.shape()[1]; ++j) {
    const Tensor scale = 1 / (4 - c(whole_axis, j - 1));
    c(whole_axis, j) = scale;
    d(whole_axis, j) = (d(whole_axis, j) - d(whole_axis, j - 1)) * scale;
  }
  for (auto j = d.shape()[1] - 2; j >= 0; --j)
    d(whole_axis, j) -= c(whole_axis, j) * d(whole_axis, j + 1);
}

TEST_P(Passes, PutARecurrenceInsideOneKernel) {
  const Optimized outcome = optimized(solve_tridiagonal, {noise({333, 71})});
  EXPECT_EQ(outcome.launches, 3) << outcome.explanation;
}

TEST_P(Passes, PutAnEscapeTimeIterationInsideOneKernel) {
  const Optimized outcome = optimized(
      [](const Tensors& x) {
        for (int n = 0; n < 30; ++n) {
          const Tensor inside = st::abs(x[0]) < 2;
          x[2].assign(st::where(inside, n, x[2]));
          x[0].assign(st::where(inside, x[0] * x[0] + x[1], x[0]));
        }
      },
      {st::zeros({40, 41}, on(DType::Complex64)),
       st::eval(noise({40, 41}) + noise({40, 41}, 2) * std::complex<float>(0, 1)),
       st::zeros({40, 41}, on(DType::Int32))});
  EXPECT_EQ(outcome.launches, 1) << outcome.explanation;
}

TEST_P(Passes, PutScanAndForiLoopInsideOneKernel) {
  const Optimized outcome = optimized(
      [](const Tensors& x) {
        const auto filter = [](const Tensor& y, const Expr& row) {
          const Expr next = y * 0.5 + row;
          return std::pair(next, next);
        };
        x[1].assign(st::scan(filter, st::zeros_like(x[0](0)), x[0]).second);
        st::fori_loop(1, 60, [&](const Expr& i) {
          st::put(x[0], i, st::take(x[0], i - 1, 0) * 0.25 + st::astype(i, DType::Float32), 0);
        });
      },
      {noise({60, 3000}), noise({60, 3000})});
  EXPECT_TRUE(outcome.did("pass sweep: 60") && outcome.did("pass sweep: 59") &&
              outcome.launches <= 4)
      << outcome.explanation;

  const Tensor x = noise({60, 50});
  const Tensor expected = x.copy();
  for (int i = 1; i < 60; ++i) expected(i) += expected(i - 1) * 0.25;
  st::fori_loop(1, 60, [&](const Expr& i) {
    st::put(x, i, st::take(x, i, 0) + st::take(x, i - 1, 0) * 0.25, 0);
  });
  EXPECT_TRUE(same(x, expected));
}

TEST_P(Passes, StillReportACounterThatRunsPastTheEnd) {
  const Tensor x = noise({10, 4});
  const Tensor y = st::zeros({4}, on());
  const auto run = [&] {
    st::fori_loop(0, 11, [&](const Expr& i) { y.assign(y * 0.5 + st::take(x, i, 0)); });
    device.synchronize();
  };
  EXPECT_ERROR(run(), IndexError, "10");
}

TEST_P(Passes, TakeSeveralStepsOfAStencilOnEachTile) {
  const st::Index in = range(1, -1), low = range(0, -2), high = range(2, none);
  const auto line = [&](const Tensors& x) {
    for (int t = 0; t < 101; ++t) {
      x[1](in) = 0.33 * (x[0](low) + x[0](in) + x[0](high));
      x[0](in) = 0.33 * (x[1](low) + x[1](in) + x[1](high));
    }
  };
  const auto plane = [&](const Tensors& x) {
    const Tensor& u = x[0];
    for (int t = 0; t < 23; ++t) {
      u(in, in) =
          0.2 * (u(low, in) + u(high, in) + u(in, low) + u(in, high)) + x[1](in, in) * x[2](t);
      u(whole_axis, -1) = u(whole_axis, -2);
      u(0) = t;
    }
  };
  for (const Optimized& outcome :
       {optimized(line, {noise({70001}), noise({70001}, 2)}),
        optimized(plane, {noise({701, 403}), noise({701, 403}, 2), noise({23})})})
    EXPECT_EQ(outcome.did("pass tile"), tiles_stencils(device)) << outcome.explanation;
}

TEST_P(Passes, FollowLongRowsAsAWavefront) {
  if (!on_cpu()) return;
  const st::Index in = range(1, -1), low = range(0, -2), high = range(2, none);
  const auto steps = [&](const Tensors& x) {
    for (int t = 0; t < 14; ++t) {
      const Tensor& u = x[t % 2];
      x[1 - t % 2](in, in) = u(low, in) + u(high, low) - u(in, high) * 3;
    }
  };
  st::set_threads(2);  // Many cores would hold these grids in their caches.
  const Optimized outcome =
      optimized(steps, {whole({170, 9001}, 0, 99), whole({170, 9001}, 0, 99, 2)});
  EXPECT_TRUE(outcome.did("rows by ")) << outcome.explanation;
  st::set_threads(0);
}

TEST_P(Passes, MarchThroughAVolumeInTiles) {
  if (!on_cpu()) return;
  const st::Index in = range(1, -1), low = range(0, -2), high = range(2, none);
  const auto smooth = [&](const Tensor& u) {
    return 0.2 * (u(low, in, in) + u(high, low, in) + u(in, high, high) + u(in, in, low));
  };
  const auto turns = [&](const Tensors& x) {
    for (int t = 0; t < 22; ++t) x[1 - t % 2](in, in, in) = smooth(x[t % 2]);
  };
  // Two fields outlive each step, and one goes through a temporary and has walls.
  const auto waves = [&](const Tensors& x) {
    for (int t = 0; t < 13; ++t) {
      x[1](in, in, in) += smooth(x[0]) * x[2](t);
      x[0](in, in, in) = smooth(x[0]) - x[1](high, in, in) * x[3](in, in, in);
      x[0](whole_axis, whole_axis, -1) = x[0](whole_axis, whole_axis, -2);
      x[0](0) = t;
    }
  };
  st::set_threads(16);
  for (const Shape& shape : {Shape{19, 250, 300}, Shape{12, 70, 2101}}) {
    for (const Optimized& outcome :
         {optimized(turns, {noise(shape), noise(shape, 2)}),
          optimized(waves, {noise(shape), noise(shape, 2), noise({13}), noise(shape, 3)})})
      EXPECT_TRUE(outcome.did("overlapping tiles")) << outcome.explanation;
  }
  // An odd number of iterations, each of which reaches too far for a round to have two.
  const Optimized odd = optimized(
      [&](const Tensors& x) {
        for (int t = 0; t < 5; ++t) {
          x[1](in, in, in) = smooth(x[0]);
          x[0](range(6, -6), in, in) = x[1](range(0, -12), in, in) - x[1](range(12, none), in, low);
        }
      },
      {noise({40, 250, 300}), noise({40, 250, 300}, 2)});
  EXPECT_TRUE(odd.did("overlapping tiles")) << odd.explanation;
  st::set_threads(0);
}

TEST_P(Passes, CanBeSwitchedOff) {
  const auto launches_with = [&](const char* setting) {
    const WithoutPasses off(setting);
    return optimized(solve_tridiagonal, {noise({3000, 11})}).launches;
  };
  EXPECT_EQ(launches_with("all"), 1 + 3 * 10 + 10);
  EXPECT_LT(launches_with("sweep,tile"), 1 + 3 * 10 + 10);
  EXPECT_ERROR(launches_with("merge,fusion"), Error, "'fusion' is not");
}

TEST_P(Passes, LeaveAProgramWhoseCapturesShareMemory) {
  const Tensor x = counting({12});
  const auto f = st::compile([&](const Tensor& y) {
    for (int i = 1; i < 12; ++i) y(i) = x(i - 1) + 2;
  });
  f(x);
  EXPECT_TRUE(same(x, counting({12}) * 2));
  EXPECT_NE(f.explain(x).find("pass none"), std::string::npos);
}

void check_loops(st::Device device, unsigned part) {
  const auto setting = [](const char* name, unsigned otherwise) {
    const char* text = std::getenv(name);
    return text == nullptr ? otherwise : static_cast<unsigned>(std::stoul(text));
  };
  const unsigned first = setting("STRIDA_TEST_FIRST_SEED", 0);
  const unsigned count = setting("STRIDA_TEST_CASES", device == st::Device() ? 300
                                                      : device.is_gpu()      ? 20
                                                                             : 4);
  std::map<std::string, int> uses;
  for (unsigned seed = first + part; seed < first + 4 * count; seed += 4) {
    const reference::LoopOutcome outcome = reference::compile_random_loops(seed, device);
    ASSERT_EQ(outcome.difference, "") << "seed " << seed;
    for (const char* pass : {"roll", "batch", "sweep", "merge", "tile"})
      uses[pass] +=
          outcome.explanation.find(std::string("pass ") + pass) != std::string::npos ? 1 : 0;
  }
  for (const auto& [pass, times] : uses)
    EXPECT_TRUE(count < 300 || times >= 5) << pass << " changed only " << times << " programs";
}

TEST_P(RandomLoops, MatchPlainCalls0) { check_loops(device, 0); }
TEST_P(RandomLoops, MatchPlainCalls1) { check_loops(device, 1); }
TEST_P(RandomLoops, MatchPlainCalls2) { check_loops(device, 2); }
TEST_P(RandomLoops, MatchPlainCalls3) { check_loops(device, 3); }

TEST_P(Passes, KeepAStencilOfAStencilOutOfMemory) {
  const st::Index in = range(1, -1), low = range(0, -2), high = range(2, none);
  const auto laplacian = [&](const Expr& u) {
    return 4 * u(in, in) - (u(low, in) + u(high, in) + u(in, low) + u(in, high));
  };
  const Optimized outcome = optimized(
      [&](const Tensors& x) {
        const Expr inner = laplacian(x[0]);
        x[1].assign(laplacian(st::where(inner * x[0](in, in) > 0, 0, inner)));
      },
      {noise({1204, 1004}), noise({1200, 1000})});
  EXPECT_EQ(outcome.launches, 1) << outcome.explanation;
  if (!on_cpu()) return;

  // With many cores, a volume's first stencil does not even reach memory.
  st::set_threads(16);
  for (const int64_t margin : {0, 2}) {
    const Optimized volume = optimized(
        [&](const Tensors& x) {
          const Expr inner = laplacian(x[0]);
          x[1](st::ellipsis, range(margin, none)) =
              laplacian(st::where(inner * x[0](in, in) > 0, 0, inner));
        },
        {noise({64, 204, 130}), noise({60, 200, 130 + margin})});
    EXPECT_TRUE(volume.did("overlapping tiles")) << volume.explanation;
  }
  st::set_threads(0);
}

TEST_P(Passes, MarchThroughALargeGrid) {
  const st::Index in = range(1, -1), low = range(0, -2), high = range(2, none);
  const auto steps = [&](const Tensors& x) {
    for (int t = 0; t < 14; ++t) {
      const Tensor& u = x[t % 2];
      x[1 - t % 2](in, in, in) = u(low, in, in) + u(high, in, in) - u(in, high, in) * 3 +
                                 u(in, low, high) + u(in, in, low);
    }
  };
  const Shape shape = device.is_gpu() ? Shape{300, 290, 316} : Shape{90, 110, 116};
  const Optimized outcome = optimized(
      steps, {whole(shape, 0, 99, 1, DType::Int32), whole(shape, 0, 99, 2, DType::Int32)});
  EXPECT_EQ(outcome.did("marching"), !on_cpu() && tiles_stencils(device)) << outcome.explanation;
}

TEST_P(Passes, MarchThroughALargePlaneWithABoundary) {
  const st::Index in = range(1, -1), low = range(0, -2), high = range(2, none);
  const auto steps = [&](const Tensors& x) {
    for (int t = 0; t < 32; ++t) {
      const Tensor& u = x[t % 2];
      x[1 - t % 2](in, in) = u(low, in) + u(high, in) - u(in, high) * 3 + u(in, low);
      if (t % 2 == 1) x[0](in, 0) = x[0](in, 1);
    }
  };
  const Shape shape = device.is_gpu() ? Shape{6001, 6100} : Shape{1201, 1000};
  const Optimized outcome = optimized(
      steps, {whole(shape, 0, 99, 1, DType::Int32), whole(shape, 0, 99, 2, DType::Int32)});
  EXPECT_EQ(outcome.did("marching"), !on_cpu() && tiles_stencils(device)) << outcome.explanation;
}

}  // namespace
