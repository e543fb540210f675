#include <array>
#include <set>

#include "support/harness.hpp"

namespace {

namespace random = st::random;
using random::Key;
using std::uint32_t;
using std::uint64_t;
using Block = std::array<uint32_t, 4>;
__extension__ using Wide = unsigned __int128;

DEVICE_SUITE(RandomNumbers);

/// Philox4x32-10 as its paper gives it.
Block philox(Block counter, std::array<uint32_t, 2> key) {
  for (int round = 0; round < 10; ++round, key[0] += 0x9e3779b9, key[1] += 0xbb67ae85) {
    const uint64_t left = counter[0] * uint64_t{0xd2511f53};
    const uint64_t right = counter[2] * uint64_t{0xcd9e8d57};
    counter = {
        static_cast<uint32_t>(right >> 32) ^ counter[1] ^ key[0], static_cast<uint32_t>(right),
        static_cast<uint32_t>(left >> 32) ^ counter[3] ^ key[1], static_cast<uint32_t>(left)};
  }
  return counter;
}

constexpr uint64_t seed = 0x123456789abcdef0;

uint64_t word(uint64_t position, uint64_t which = 0) {
  const uint64_t counter = (position + (which << 60)) / 4;
  return philox({static_cast<uint32_t>(counter), static_cast<uint32_t>(counter >> 32), 0, 0},
                {0x9abcdef0, 0x12345678})[position % 4];
}

template <class Element>
std::vector<double> each(uint64_t first, uint64_t count, const Element& element) {
  std::vector<double> values(count);
  for (uint64_t i = 0; i < count; ++i) values[i] = static_cast<double>(element(first + i));
  return values;
}

double fraction(uint64_t position) { return std::ldexp(word(position) >> 8, -24); }

TEST(Philox, TheReferenceGivesThePublishedAnswers) {
  EXPECT_EQ(philox({}, {}), (Block{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(philox({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, {0xa4093822, 0x299f31d0}),
            (Block{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

TEST(Philox, KeysSplitIntoFixedAndDifferentOnes) {
  const Block block = philox({5, 0, 1, 0}, {0x9abcdef0, 0x12345678});
  EXPECT_EQ(Key(seed).child(5).bits(), uint64_t{block[1]} << 32 | block[0]);
  std::set<uint64_t> seen;
  for (const Key key : Key(0).split(100)) {
    for (const Key inner : key.split(100)) seen.insert(inner.bits());
  }
  EXPECT_EQ(seen.size(), 10'000);
  EXPECT_EQ(Key(1).split()[1], Key(1).child(1));
  EXPECT_ERROR(Key(1).split(-1), Error, "negative");
}

TEST_P(RandomNumbers, UniformHasTheSameBitsOnAnyLayout) {
  const Expr values = random::uniform(Key(seed), {301, 333}, on());
  const std::vector<double> expected = each(0, values.size(), fraction);
  EXPECT_HOLDS(values, {301, 333}, expected);
  EXPECT_HOLDS(st::eval(values, {.order = st::Order::ColMajor}), expected);
  EXPECT_HOLDS(awkward(st::zeros({301, 333}, on())).assign(values), expected);
  EXPECT_HOLDS(values(7, range(2, 300)), each(7 * 333 + 2, 298, fraction));
  const int threads = st::threads();
  st::set_threads(5);
  EXPECT_HOLDS(values, expected);
  st::set_threads(threads);

  constexpr int64_t far = int64_t{1} << 40;
  EXPECT_HOLDS(random::uniform(Key(seed), {2, far}, on())(1, range(0, 9)), each(far, 9, fraction));
  EXPECT_HOLDS(random::uniform(Key(seed), {}, on()), {}, {fraction(0)});
  EXPECT_HOLDS(random::uniform(Key(seed), {0, 2}, on()), {0, 2}, {});
}

TEST_P(RandomNumbers, UniformFillsEachDtypesPrecisionAndStaysInRange) {
  EXPECT_HOLDS(random::uniform(Key(seed), {999}, on(DType::Float64)), each(0, 999, [](uint64_t i) {
                 return std::ldexp((word(i) << 32 | word(i, 1)) >> 11, -53);
               }));
  EXPECT_HOLDS(random::uniform(Key(seed), {999}, on(DType::Float16)),
               each(0, 999, [](uint64_t i) { return std::ldexp(word(i) >> 21, -11); }));
  EXPECT_HOLDS(random::uniform(Key(seed), {999}, -2, 2, on()),
               each(0, 999, [](uint64_t i) { return 4 * fraction(i) - 2; }));
  for (const DType dtype : {DType::Float16, DType::BFloat16, DType::Float32, DType::Float64}) {
    const double eps = st::finfo(dtype).eps;
    const Tensor narrow = random::uniform(Key(1), {5000}, 1, 1 + 3 * eps, on(dtype));
    EXPECT_HOLDS(st::unique_values(narrow), {1, 1 + eps, 1 + 2 * eps}) << dtype;
    const double most = st::finfo(dtype).max;
    EXPECT_TRUE(
        st::all(st::isfinite(st::eval(random::uniform(Key(1), {5000}, -most, most, on(dtype))))))
        << dtype;
  }
  EXPECT_HOLDS(random::uniform(Key(1), {2}, 3, 3, on()), {3, 3});
}

TEST_P(RandomNumbers, NormalIsGaussian) {
  const auto box_muller = [](uint64_t i) {
    const auto size = static_cast<float>(word(i) >> 1) * 0x1p-31F + 0x1p-32F;
    return 1 + 2 * std::sqrt(-2 * std::log(double{size})) *
                   std::cos(2 * M_PI * std::ldexp(word(i, 1) >> 8, -24));
  };
  EXPECT_TRUE(near(random::normal(Key(seed), {2000}, 1, 2, on()), each(0, 2000, box_muller), 1e-5));
  for (const DType dtype : {DType::Float32, DType::Float64}) {
    constexpr int count = 1 << 20;
    const Tensor z = random::normal(Key(3), {count}, on(dtype));
    // Each within four standard errors.
    for (const double bound : {-3.0, -1.0, 0.0, 0.5, 2.0}) {
      const double share = std::erfc(-bound / std::sqrt(2)) / 2;
      EXPECT_NEAR(st::mean(z < bound).item<double>(), share,
                  4 * std::sqrt(share * (1 - share) / count));
    }
    EXPECT_NEAR(st::mean(z * st::roll(z, 1)).item<double>(), 0, 4.0 / 1024);
    EXPECT_NEAR(st::mean(z * random::normal(Key(3).child(0), {count}, on(dtype))).item<double>(), 0,
                4.0 / 1024);
  }
}

TEST_P(RandomNumbers, IntegersCoverAnyRange) {
  EXPECT_HOLDS(random::integers(Key(seed), {999}, -3, 1000, {.device = device}),
               each(0, 999, [](uint64_t i) {
                 return static_cast<int64_t>((Wide{word(i, 1) << 32 | word(i)} * 1003) >> 64) - 3;
               }));
  const std::vector<int64_t> wide =
      random::integers(Key(seed), {99}, INT64_MIN, INT64_MAX, {.device = device})
          .to_vector<int64_t>();
  for (uint64_t i = 0; i < wide.size(); ++i) {
    const Wide scaled =
        Wide{word(i, 2) << 32 | word(i, 1)} * UINT64_MAX + ((Wide{word(i)} * UINT64_MAX) >> 32);
    EXPECT_EQ(wide[i],
              static_cast<int64_t>(static_cast<uint64_t>(scaled >> 64) + (uint64_t{1} << 63)));
  }
  const Tensor counts = st::bincount(random::integers(Key(2), {256'000}, 0, 256, on(DType::UInt8)));
  EXPECT_EQ(counts.size(), 256);
  EXPECT_NEAR(st::sum(st::square(counts - 1000) / 1000.0).item<double>(), 255,
              4 * std::sqrt(2 * 255));
  EXPECT_HOLDS(st::unique_values(random::integers(Key(2), {99}, 0, 2, on(DType::Bool))), {0, 1});
}

TEST_P(RandomNumbers, FuseAndCompileNothingForANewKey) {
  const Tensor x = counting({64, 100});
  const Tensor out = st::empty_like(x);
  const auto drop_out = [&](Key key) {
    out.assign(st::where(random::uniform(key, x.shape()) < 0.5, x, 0));
  };
  drop_out(Key(1));
  const Meter meter;
  drop_out(Key(seed));
  EXPECT_EQ(meter.launches(), 1);
  EXPECT_EQ(meter.bytes() + meter.plans() + meter.loads(), 0);
  EXPECT_HOLDS(out, each(0, 6400, [](uint64_t i) { return fraction(i) < 0.5 ? i : 0; }));
}

TEST(RandomArguments, AreChecked) {
  EXPECT_ERROR(random::uniform(Key(1), {2}, {.dtype = DType::Int32}), DTypeError, "not int32");
  EXPECT_ERROR(random::uniform(Key(1), {-2}), ShapeError, "uniform");
  EXPECT_ERROR(random::uniform(Key(1), {2}, 1, 0), Error, "from 1 to 0 is no range");
  EXPECT_ERROR(random::uniform(Key(1), {2}, 0, 1e39), Error, "no range of float32");
  EXPECT_ERROR(random::normal(Key(1), {2}, 0, -1), Error, "deviation -1");
  EXPECT_ERROR(random::integers(Key(1), {2}, 3, 3), Error, "none from 3 up to 3");
  EXPECT_ERROR(random::integers(Key(1), {2}, 0, 2.5), DTypeError, "must be integers");
  EXPECT_ERROR(random::integers(Key(1), {2}, 0, 257, {.dtype = DType::UInt8}), DTypeError,
               "cannot hold the number 256");
}

}  // namespace
