#include <complex>
#include <map>

#include "support/harness.hpp"
#include "support/instruction_sets.hpp"

namespace {

using st::all_of_axis;
using st::IntList;

DEVICE_SUITE(Contractions);

/// Sums over every combination of the letters. An axis of length 1 broadcasts.
std::vector<double> summed(const std::vector<std::string>& labels, const std::string& result,
                           const std::vector<Tensor>& operands) {
  std::map<char, int64_t> lengths;
  std::vector<Grid<double>> grids;
  std::vector<std::map<char, int64_t>> strides(operands.size() + 1);
  for (size_t i = 0; i < operands.size(); ++i) {
    grids.emplace_back(Expr(operands[i]));
    for (size_t axis = 0; axis < labels[i].size(); ++axis) {
      const int64_t length = operands[i].shape()[axis];
      if (length != 1 || !lengths.contains(labels[i][axis])) lengths[labels[i][axis]] = length;
      strides[i][labels[i][axis]] += length == 1 ? 0 : grids[i].layout.strides()[axis];
    }
  }
  int64_t size = 1;
  for (size_t axis = result.size(); axis-- > 0; size *= lengths[result[axis]])
    strides.back()[result[axis]] = size;
  std::vector<double> sums(size);
  std::vector<int64_t> offsets(strides.size());
  const auto loop = [&](const auto& self, auto label) -> void {
    if (label == lengths.end()) {
      double term = 1;
      for (size_t i = 0; i < grids.size(); ++i) term *= grids[i].values[offsets[i]];
      sums[offsets.back()] += term;
      return;
    }
    std::vector<int64_t> steps(strides.size());
    for (size_t i = 0; i < steps.size(); ++i) steps[i] = strides[i][label->first];
    for (int64_t n = 0; n < label->second; ++n) {
      self(self, std::next(label));
      for (size_t i = 0; i < steps.size(); ++i) offsets[i] += steps[i];
    }
    for (size_t i = 0; i < steps.size(); ++i) offsets[i] -= steps[i] * label->second;
  };
  loop(loop, lengths.begin());
  return sums;
}

std::vector<double> multiplied(const Tensor& a, const Tensor& b) {
  return summed({"ik", "kj"}, "ij", {a, b});
}

TEST_P(Contractions, MatmulFollowsNumpysShapes) {
  const Tensor m = counting({2, 3});
  EXPECT_HOLDS(st::matmul(m, m.transpose()), {2, 2}, {5, 14, 14, 50});
  EXPECT_HOLDS(st::matmul(m, m(1)), {2}, {14, 50});
  EXPECT_HOLDS(st::matmul(m(all_of_axis, 1), m), {3}, {12, 17, 22});
  EXPECT_HOLDS(st::matmul(m(1), m(1)), {}, {50});
  EXPECT_HOLDS(st::matmul(counting({2, 0}), counting({0, 2})), {2, 2}, {0, 0, 0, 0});
  EXPECT_HOLDS(st::matmul(counting({0, 2, 3}), counting({3, 4})), {0, 2, 4}, {});
  EXPECT_ERROR(st::matmul(m, m), ShapeError, "matmul: shapes (2, 3) and (2, 3) differ");
  EXPECT_ERROR(st::matmul(m, 2), ShapeError, "use * for a number");
  EXPECT_ERROR(st::matmul(counting({2, 1, 1}), counting({3, 1, 1})), ShapeError,
               "do not broadcast");
}

TEST_P(Contractions, MatmulIsExactOnSmallWholeNumbersOfEveryDtype) {
  const Tensor a = whole({67, 19}, -2, 3, 1);
  const Tensor b = whole({19, 70}, -2, 3, 2);
  const Tensor expected = make<double>({67, 70}, multiplied(a, b)).to({.dtype = DType::Int64});
  for (const DType dtype : all_dtypes) {
    if (dtype == DType::Bool) continue;
    EXPECT_TRUE(same(st::matmul(a.to({.dtype = dtype}), b.to({.dtype = dtype})),
                     st::astype(expected, dtype)))
        << dtype;
  }
  const Tensor hits = make<double>({67, 70}, multiplied(a == 2, b == 2));
  EXPECT_TRUE(same(st::matmul(a == 2, b == 2), hits > 0));
  EXPECT_TRUE(same(st::matmul(st::astype(a, DType::Int8), b * 0.5F), expected * 0.5));
  const Expr huge = st::matmul(a * ((int64_t{1} << 55) + 1), b);
  EXPECT_TRUE(st::all(huge == expected * ((int64_t{1} << 55) + 1)));
  for (const DType dtype : {DType::Complex64, DType::Complex128}) {
    const Expr product = st::matmul(st::astype(a, dtype) * std::complex<float>(1, 2),
                                    st::astype(b, dtype) * std::complex<float>(3, -1));
    EXPECT_TRUE(same(product, st::astype(expected, dtype) * std::complex<float>(5, 5)));
  }
}

TEST_P(Contractions, MatmulTakesAnyLayoutAndSize) {
  for (const DType dtype : {DType::Float32, DType::Int32}) {
    for (const Shape& sizes : {Shape{2, 50, 2}, Shape{33, 2, 31}, Shape{131, 200, 9},
                               Shape{9, 21, 263}, Shape{1, 300, 40}}) {
      const Tensor a = whole({sizes[0], sizes[1]}, -9, 9, 1, dtype);
      const Tensor b = whole({sizes[1], sizes[2]}, -9, 9, 2, dtype);
      const std::vector<double> expected = multiplied(a, b);
      const st::Options by_column = {.order = st::Order::ColMajor};
      EXPECT_HOLDS(st::matmul(a, b), expected) << sizes;
      EXPECT_HOLDS(st::matmul(a.to(by_column), awkward(b)), expected) << sizes;
      EXPECT_HOLDS(st::eval(st::matmul(a, b.to(by_column)), by_column), expected) << sizes;
      EXPECT_HOLDS(awkward(st::matmul(a * 0, b)).assign(st::matmul(a + 0, b)), expected) << sizes;
    }
  }
}

TEST_P(Contractions, MatmulIsRightHoweverThreadsShareIt) {
  for (const Shape& sizes :
       {Shape{1000, 70, 40}, Shape{40, 70, 1000}, Shape{520, 9, 530}, Shape{1030, 3, 1040}}) {
    const Tensor a = whole({sizes[0], sizes[1]}, -9, 9, 1, DType::Float32);
    const Tensor b = whole({sizes[1], sizes[2]}, -9, 9, 2, DType::Float32);
    const Tensor expected = st::sum(a(st::ellipsis, st::newaxis) * b, {1});
    for (const int threads : {1, 6, 7, 0}) {
      st::set_threads(threads);
      for (const st::Order order : {st::Order::RowMajor, st::Order::ColMajor})
        EXPECT_TRUE(st::all(st::eval(st::matmul(a, b), {.order = order}) == expected))
            << sizes << threads;
    }
  }
}

TEST_P(Contractions, MatmulAddsUpSeveralBlocksOfTerms) {
  const auto check = [&] {
    for (const DType dtype : {DType::Float32, DType::Float64}) {
      const Tensor a = whole({101, 1030}, -9, 9, 1, dtype);
      const Tensor b = whole({1030, 291}, -9, 9, 2, dtype);
      const Tensor expected = st::sum(a(st::ellipsis, st::newaxis) * b, {1});
      const st::Options by_column = {.order = st::Order::ColMajor};
      EXPECT_TRUE(same(st::matmul(a, b.to(by_column)), expected)) << dtype;
      EXPECT_TRUE(same(st::matmul(a.to(by_column), b), expected)) << dtype;
      EXPECT_TRUE(same(st::eval(st::matmul(a, b), by_column), expected)) << dtype;
    }
  };
  on_cpu() ? on_each_instruction_set(check) : check();
}

TEST_P(Contractions, ReadAMatrixOnceForItsNormalEquations) {
  if (!on_cpu()) return;
  for (const auto& [shape, dtype] :
       {std::pair(Shape{1101, 2003}, DType::Float64), {{130003, 35}, DType::Float32}}) {
    const Tensor all = whole(shape, -1, 2, 1, dtype);
    const Tensor a = all(range(1, st::none), range(0, -2));
    const Tensor x = whole({a.shape()[1]}, -2, 3, 2, dtype);
    const Tensor b = whole({a.shape()[0]}, -9, 9, 3, dtype);
    const Expr r = st::matmul(a, x);
    for (const Expr& weights : {r, r - b, b - r, 2 + st::matmul(x, a.transpose())}) {
      const Tensor expected = st::matmul(st::eval(weights), a);
      for (const Expr& found : {st::matmul(weights, a), st::matmul(a.transpose(), weights)}) {
        EXPECT_TRUE(same(found, expected)) << shape;
        EXPECT_NE(st::explain(found).find("both products"), std::string::npos)
            << st::explain(found);
      }
    }
    const Tensor other = all(range(0, -1), range(0, -2));
    EXPECT_TRUE(same(st::matmul(r, other), st::matmul(st::eval(r), other))) << shape;
    const auto energy = [&](const Tensor& y) {
      return st::sum(st::matmul(st::matmul(a, y) - b, a) * x);
    };
    EXPECT_TRUE(same(st::grad(energy)(x), st::matmul(st::eval(r), a))) << shape;
  }
}

TEST_P(Contractions, MatmulBroadcastsItsStacks) {
  for (const DType dtype : {DType::Float64, DType::Int16}) {
    const std::vector<std::pair<Shape, Shape>> cases = {
        {{3, 4}, {3, 4}}, {{3, 1}, {1, 4}}, {{3, 4}, {1, 1}}, {{1, 1}, {3, 4}}};
    for (const auto& [left, right] : cases) {
      const Tensor a = whole({left[0], 9, left[1], 7}, -9, 9, 1, dtype).permute({0, 2, 1, 3});
      const Tensor b = whole({right[0], right[1], 7, 8}, -9, 9, 2, dtype);
      const std::vector<double> expected = summed({"abik", "abkj"}, "abij", {a, b});
      EXPECT_HOLDS(st::matmul(a, b), {3, 4, 9, 8}, expected) << left << right;
      EXPECT_HOLDS(st::matmul(a + 0, awkward(b)), expected) << left << right;
      EXPECT_HOLDS(st::flip(st::matmul(a.flip({0}), b.flip({0})), {0}), expected) << left << right;
    }
  }
  const Tensor many = whole({70'000, 2, 3}, -9, 9, 1, DType::Float32);
  const Tensor turned = many.permute({0, 2, 1});
  EXPECT_HOLDS(st::matmul(many, turned), summed({"aik", "akj"}, "aij", {many, turned}));
  const Tensor more = whole({1, 6, 6}, -9, 9, 1, DType::Float32);
  EXPECT_TRUE(
      same(st::matmul(more, more.broadcast_to({70'000, 6, 6}))(-1), st::matmul(more, more)(0)));
}

TEST_P(Contractions, MatmulPassesStridesRatherThanCopying) {
  const Tensor a = whole({40, 50}, -9, 9, 1, DType::Float32)(range(1, -1), range(3, -1));
  const Tensor out = st::zeros({40, 40}, on());
  const Tensor inside = out(range(1, -1), range(2, st::none)).transpose();
  const Meter meter;
  inside.assign(st::einsum("ik,jk->ji", {a, a}));
  EXPECT_EQ(meter.launches(), 1);
  EXPECT_HOLDS(inside, multiplied(a, a.transpose()));
  EXPECT_EQ(st::count_nonzero(out(0)).item<int>(), 0);

  const std::vector<double> squared =
      multiplied(inside(range(0, 9), range(0, 9)) / 8, st::ones({9, 9}, on()));
  const Tensor corner = st::eval(inside(range(0, 9), range(0, 9)) / 8);
  EXPECT_HOLDS(corner.assign(st::matmul(corner, st::ones({9, 9}, on()))), squared);
}

TEST_P(Contractions, MatmulKeepsFullPrecisionUnlessAsked) {
  const Tensor a = 1 + noise({256, 256}) * 0x1p-12;  // TF32 would round these to 1.
  const Tensor identity = st::eye(256, on());
  EXPECT_TRUE(same(st::matmul(a, identity), a));
  EXPECT_TRUE(st::allclose(st::matmul(a, identity, st::Precision::Tf32), a, 0x1p-10));
  // Sums of 16-bit floats are float32 until the final store.
  const Tensor halves = st::full({16, 4097}, 1, on(DType::Float16));
  EXPECT_HOLDS((st::matmul(halves, halves.transpose()) - 4096)(3, 5), {1});
  EXPECT_HOLDS(st::matmul(halves + 0x1p-12, halves.transpose() * 2)(0, 0), {8192});
  EXPECT_HOLDS((st::matmul(halves + 0x1p-8, halves.transpose()) - 4112)(0, 0), {1 + 0x1p-8});
}

TEST_P(Contractions, EinsumMatchesPlainLoops) {
  const std::map<char, int64_t> lengths = {{'a', 3}, {'b', 2}, {'i', 7}, {'j', 6},
                                           {'k', 5}, {'l', 4}, {'u', 1}};
  const std::vector<std::tuple<std::string, std::vector<std::string>, std::string>> cases = {
      {"ij,jk", {"ij", "jk"}, "ik"},
      {"kj", {"kj"}, "jk"},
      {"ii", {"ii"}, ""},
      {"iji->ji", {"iji"}, "ji"},
      {"i,j->ji", {"i", "j"}, "ji"},
      {" , ij -> j", {"", "ij"}, "j"},
      {"ij,ij->", {"ij", "ij"}, ""},
      {"...ij,...jk", {"abij", "bjk"}, "abik"},
      {"i...j,j...->...i", {"iabj", "jb"}, "abi"},
      {"aikl,aljk->jai", {"aikl", "aljk"}, "jai"},
      {"iil,ju,ij->uj", {"iil", "ju", "ij"}, "uj"},
      {"ai,bi,ji,ab->j", {"ai", "bi", "ji", "ab"}, "j"},
      {"ij,jk,kl,la->ai", {"ij", "jk", "kl", "la"}, "ai"}};
  for (const auto& [subscripts, labels, result] : cases) {
    std::vector<Tensor> operands;
    for (const std::string& own : labels) {
      Shape shape;
      for (const char label : own) shape.push_back(lengths.at(label));
      const Tensor operand = whole(shape, -4, 5, operands.size(), DType::Float32);
      operands.push_back(operands.size() == 1 ? awkward(operand) : operand);
    }
    Shape shape;
    for (const char label : result) shape.push_back(lengths.at(label));
    EXPECT_HOLDS(st::einsum(subscripts, operands), shape, summed(labels, result, operands))
        << subscripts;
  }
  const Tensor m = counting({2, 3}, DType::Int8);
  EXPECT_HOLDS(st::einsum("ij,ij->i", {m, list<std::int8_t>({2}).reshape({1, 1})}), {6, 24});
  EXPECT_TRUE(same(st::einsum("ij->", {m * 20}), st::full({}, 44, on(DType::Int8))));
  EXPECT_HOLDS(st::einsum("ij,jk->ik", {counting({2, 0}), counting({0, 1})}), {2, 1}, {0, 0});
  EXPECT_HOLDS(st::einsum("aB", {m}), {3, 2}, {0, 3, 1, 4, 2, 5});
}

TEST_P(Contractions, EinsumChoosesACheapOrder) {
  // From the left, each of these would make a matrix of 400 MB or more.
  const Tensor tall = st::ones({10'000, 2}, on());
  const Meter meter;
  EXPECT_EQ(st::einsum("ij,kj,kl->il", {tall, tall, tall}).at<float>(5, 1), 20'000);
  std::vector<Tensor> chain(13);
  for (int i = 0; i < 13; ++i)
    chain[i] = st::full({2, 10'000}, i % 2 == 0 ? 1.0F : 0x1p-13F, on()).transpose();
  const Tensor result = st::einsum("ab,cb,cd,ed,ef,gf,gh,ih,ij,kj,kl,ml,mn->an", chain);
  EXPECT_NEAR(result.at<float>(0, 0), std::pow(20'000 * 0x1p-13, 6), 0.05);
  EXPECT_LT(meter.bytes(), 200 << 20);
}

TEST_P(Contractions, EinsumNamesWhatIsWrong) {
  const Tensor m = counting({2, 3});
  EXPECT_ERROR(st::einsum("ij,ij", {m}), ShapeError, "labels for 2 operands, but 1 were given");
  EXPECT_ERROR(st::einsum("i", {m}), ShapeError, "operand 0 has 1 labels");
  EXPECT_ERROR(st::einsum("ii", {m}), ShapeError, "'i' has length 3");
  EXPECT_ERROR(st::einsum("ij,jk", {m, m}), ShapeError,
               "'j' has length 2 on axis 0 of operand 1, and 3");
  EXPECT_ERROR(st::einsum("ij->k", {m}), ShapeError, "'k' is in no operand");
  EXPECT_ERROR(st::einsum("ij->ii", {m}), ShapeError, "'i' twice");
  EXPECT_ERROR(st::einsum("...j->j", {m}), ShapeError, "no ...");
  for (const char* bad : {"i1", "i..j", "......", "ij->i->j", "ij-i", "ij->i,j", "i\xc3\xa9"})
    EXPECT_ERROR(st::einsum(bad, {m}), ShapeError, "out of place");
  EXPECT_ERROR(st::einsum("", std::vector<Tensor>()), ShapeError, "0 were given");
}

TEST_P(Contractions, Tensordot) {
  const Tensor a = whole({5, 6, 7}, -4, 5, 1, DType::Float32);
  const Tensor b = whole({6, 7, 8}, -4, 5, 2, DType::Float32);
  EXPECT_HOLDS(st::tensordot(a, b), {5, 8}, summed({"ijk", "jkl"}, "il", {a, b}));
  EXPECT_HOLDS(st::tensordot(a, b, {-1}, {1}), {5, 6, 6, 8},
               summed({"ijk", "akl"}, "ijal", {a, b}));
  EXPECT_HOLDS(st::tensordot(b, a, {1, 0}, {2, 1}), {8, 5}, summed({"ijk", "jkl"}, "li", {a, b}));
  EXPECT_HOLDS(st::tensordot(list<int>({1, 2}), list<int>({3, 4}), 0), {2, 2}, {3, 4, 6, 8});
  EXPECT_HOLDS(st::tensordot(counting({}) + 2, 3, 0), {}, {6});
  EXPECT_HOLDS(st::tensordot(counting({2, 0}), counting({0}), 1), {0, 0});
  EXPECT_ERROR(st::tensordot(a, b, 1), ShapeError, "axis 2 of shape (5, 6, 7) and axis 0");
  EXPECT_ERROR(st::tensordot(a, b, 4), ShapeError, "4 axes");
  EXPECT_ERROR(st::tensordot(a, b, {1, 1}, {0, 0}), ShapeError, "tensordot");
}

TEST_P(Contractions, MatmulTakesComplexValuesAlignedOnlyAsTheirParts) {
  for (const DType dtype : {DType::Complex64, DType::Complex128}) {
    const auto shifted = [&](const Shape& shape) {
      const Tensor memory = st::empty({st::Layout(shape).size() + 1}, on(dtype));
      return st::wrap(memory.imag().data<void>(), dtype, shape, device, [memory](void*) {});
    };
    const Tensor a = whole({3, 16, 16}, -3, 4, 1, dtype) * std::complex(1.0, 2.0);
    const Tensor b = a(0);
    const Tensor product = shifted(a.shape());
    product.assign(st::matmul(shifted(b.shape()).assign(b), shifted(a.shape()).assign(a)));
    EXPECT_TRUE(same(product, st::matmul(b, a)));
  }
}

TEST_P(Contractions, CopyNothingForACastThatChangesNothing) {
  const Tensor x = whole({64, 64}, -3, 3, 1, DType::Float32);
  const Meter meter;
  const Tensor product = st::matmul(st::astype(x, DType::Float32), x);
  EXPECT_EQ(meter.launches(), 1);
  EXPECT_TRUE(same(product, st::matmul(x, x)));
}

}  // namespace
