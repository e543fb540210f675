// Quantised weights times a vector, in the ways that they are packed. Whole numbers are exact in
// any order.
#include <algorithm>

#include <strida/strida.hpp>

#include "support/harness.hpp"
#include "support/instruction_sets.hpp"

namespace {

DEVICE_SUITE(Weights);

using st::ellipsis;
using st::newaxis;

constexpr int64_t weight_rows = 1030;

/// With plain loops, from the weights as the CPU stores them.
std::vector<double> weighed_plainly(const Expr& weights, const Tensor& x) {
  const Grid<> matrix(weights), vector(x);
  std::vector<double> sums(weights.shape()[0]);
  for (size_t i = 0; i < matrix.values.size(); ++i)
    sums[i / vector.values.size()] += matrix.values[i] * vector.values[i % vector.values.size()];
  return sums;
}

/// `unpack` gives the weights in groups, or in rows.
template <class Unpack>
void expect_product(const Tensor& packed, const Tensor& scales, const Tensor& x,
                    const Unpack& unpack, bool has_a_loop = true) {
  const auto matrix = [&](const Tensor& p, const Tensor& s) {
    return unpack(p, s).reshape({p.shape()[0], -1});
  };
  const auto product = [&](const Tensor& p, const Tensor& s, const Tensor& y) {
    return st::matmul(matrix(p, s), y) + 1;
  };
  std::vector<double> expected =
      weighed_plainly(matrix(packed.to(st::Device()), scales.to(st::Device())), x);
  for (double& sum : expected) sum += 1;
  const Meter meter;
  const Tensor plain = product(packed, scales, x);
  EXPECT_EQ(meter.launches(), 1);
  EXPECT_HOLDS(plain, expected);
  EXPECT_HOLDS(st::compile(product)(packed, scales, x), expected);
  if (x.device() != st::Device()) return;
  const std::string plan = st::explain(product(packed, scales, x));
  EXPECT_EQ(plan.find("quantised") != std::string::npos, has_a_loop) << plan;
}

Expr nibbles_of(const Tensor& packed, const Tensor& scales) {
  return st::stack({packed & 15, packed >> 4}, -1)
      .reshape({scales.shape()[0], scales.shape()[1], -1});
}

TEST_P(Weights, OfFourBitsHaveAScaleForEachGroup) {
  const Tensor scales = whole({weight_rows, 3, 1}, -3, 3, 2, DType::Float32);
  const auto unpack = [](const Tensor& p, const Tensor& s) { return (nibbles_of(p, s) - 8.0) * s; };
  for (const int64_t bytes : {32, 16, 64, 263, 24, 12, 11}) {
    SCOPED_TRACE(bytes);
    const Tensor packed = whole({weight_rows, 3 * bytes + 1}, 0, 256, 1, DType::UInt8);
    const Tensor x = whole({6 * bytes}, -3, 3, 3, DType::Float32);
    const Tensor odd = packed(ellipsis, range(1, st::none));
    expect_product(odd.copy(), scales, x, unpack);
    if (bytes == 32) expect_product(odd, awkward(scales), x, unpack);
    if (compiles_slowly()) return;
  }
}

TEST_P(Weights, MayHaveTheHighNibbleFirstOrFieldsOfOtherWidths) {
  const Tensor packed = whole({weight_rows, 96}, 0, 256, 1, DType::UInt8);
  const Tensor scales = whole({weight_rows, 3, 1}, -3, 3, 2, DType::Float32);
  const Tensor x = whole({192}, -3, 3, 3, DType::Float32);
  for (const std::array<int, 3> form :
       {std::array{4, 15, 15}, {4, 7, 15}, {3, 31, 7}, {4, 15, 31}}) {
    expect_product(packed, scales, x, [&](const Tensor& p, const Tensor& s) {
      const Expr fields = st::stack({p >> form[0] & form[1], p & form[2]}, -1);
      return (fields.reshape({weight_rows, 3, -1}) - 8.0) * s;
    });
    if (compiles_slowly()) return;
  }
}

TEST_P(Weights, MayHaveAZeroForEachGroupOrOneThatIsNotWhole) {
  const Tensor packed = whole({weight_rows, 96}, 0, 256, 1, DType::UInt8);
  const Tensor scales = whole({weight_rows, 3, 1}, -3, 3, 2, DType::Float32);
  const Tensor x = whole({192}, -3, 3, 3, DType::Float32);
  expect_product(packed, scales, x, [](const Tensor& p, const Tensor& s) {
    return s * (nibbles_of(p, s) - (s * 2 + 7));
  });
  if (compiles_slowly()) return;
  expect_product(packed, scales.to(DType::BFloat16), x, [](const Tensor& p, const Tensor& s) {
    return (st::astype(nibbles_of(p, s), DType::Float32) + -7.5) * s;
  });
  expect_product(
      packed, scales, x, [](const Tensor& p, const Tensor& s) { return nibbles_of(p, s) * s + s; },
      false);
}

TEST_P(Weights, MayBeBroadcastAgainstTheirShifts) {
  const Tensor scales = whole({weight_rows, 2, 1}, -3, 3, 2, DType::Float32);
  const Tensor x = whole({256}, -3, 3, 3, DType::Float32);
  for (const DType dtype : {DType::Int32, DType::UInt32, DType::UInt8, DType::Int16}) {
    const int64_t width = st::iinfo(dtype).bits;
    for (const int64_t bits : {4, 2}) {
      SCOPED_TRACE(st::to_string(dtype) + " in fields of " + std::to_string(bits));
      const Tensor packed =
          whole({weight_rows, 256 * bits / width}, INT32_MIN, INT32_MAX).to(dtype);
      const auto unpack = [&](const Tensor& p, const Tensor& s) {
        const Expr shifts = st::arange(0, width, bits, {.dtype = dtype, .device = p.device()});
        const Expr fields = p(ellipsis, newaxis) >> shifts & ((1 << bits) - 1);
        return (st::astype(fields, DType::Float32).reshape({weight_rows, 2, 128}) - 2) * s;
      };
      expect_product(packed, scales, x, unpack, dtype != DType::Int16 && width / bits <= 8);
      if (compiles_slowly()) return;
    }
  }
}

TEST_P(Weights, AreAddedOnceToAResidualInPlace) {
  const Tensor x = whole({256}, -3, 3, 3, DType::Float32);
  for (const int64_t rows : {1028, 1029}) {
    const Tensor packed = whole({rows, 32}, INT32_MIN, INT32_MAX).to(DType::Int32);
    std::vector<Expr> fields;
    for (int shift = 0; shift < 32; shift += 4) fields.push_back(packed >> shift & 15);
    const Expr weights = st::astype(st::stack(fields, -1), DType::Float32).reshape({rows, 256});
    const Tensor residual = st::full({rows}, 5, on());
    std::vector<double> expected = weighed_plainly(weights, x);
    for (double& sum : expected) sum += 5;
    residual += st::matmul(weights, x);
    EXPECT_HOLDS(residual, expected);
    if (compiles_slowly()) return;
  }
}

TEST_P(Weights, KeepTheirSignsAndTakeAnyShift) {
  const Tensor x = whole({68}, -3, 3, 2, DType::Float32);
  const Tensor scales = whole({1025, 1}, -3, 3, 3, DType::Float32);
  for (const DType dtype : {DType::UInt8, DType::Int8}) {
    const Tensor bytes = whole({1025, 68}, 0, 256, 1, DType::Int32).to(dtype);
    expect_product(bytes, scales, x, [](const Tensor& p, const Tensor& s) { return p * s; });
    for (const int shift : {0, 3, 7, 8, 100}) {
      SCOPED_TRACE(shift);
      expect_product(bytes, scales, x, [=](const Tensor& p, const Tensor& /*s*/) {
        return st::astype(p >> shift & 0x5f, DType::Float32);
      });
      if (compiles_slowly()) break;
    }
  }
}

TEST(WeightLoops, AreTheSameInEveryInstructionSet) {
  const st::Device cpu;
  const Tensor packed =
      st::arange(70 * 1001, {.dtype = DType::Int32, .device = cpu}).reshape({70, 1001}) * 37;
  const Tensor x = st::astype(packed(3) % 7, DType::Float32);
  on_each_instruction_set([&] {
    for (const DType dtype : {DType::UInt8, DType::Int8, DType::Int32, DType::UInt32}) {
      const Tensor own = packed.to(dtype);
      const Expr weights = st::astype(own >> 1 & 63, DType::Float32) - 3;
      EXPECT_HOLDS(st::matmul(weights, x), weighed_plainly(weights, x));
    }
  });
}

}  // namespace
