// Ops that stay one node until they are lowered, and library calls with several results.
#include <functional>

#include "graph/print.hpp"
#include "graph/rewrite.hpp"
#include "graph/walk.hpp"
#include "runtime/registry.hpp"
#include "support/harness.hpp"

#include "ops/index/sum_in_bins.hpp"

namespace {

using namespace strida::detail;

DEVICE_SUITE(OpDefs);

/// The value with every op replaced by its meaning, wherever it has one.
Expr decomposed(const Expr& value) {
  return Rewriter([](const Node& node, Inputs inputs) {
           const bool has_meaning = node.def != nullptr && node.def->decompose != nullptr;
           return has_meaning ? node.def->decompose(node, inputs) : Values{};
         })
      .rewrite(value.node());
}

/// The names of the ops in a graph.
std::string ops_in(const Expr& value) {
  std::string names;
  for (const Node* node : post_order(std::array{&value.node()}))
    names += node->def != nullptr ? node->def->name : "";
  return names;
}

TEST_P(OpDefs, EachIsOneNodeAndIsLoweredToWhatItMeans) {
  const Tensor x = noise({70, 90});
  const Tensor stack = noise({3, 20, 70}, 2);
  const Tensor images = noise({2, 6, 12, 11}, 3);
  const Tensor bins = whole({40001}, 0, 9);
  const std::pair<const char*, Expr> cases[] = {
      {"softmax", st::softmax(x, 0)},
      {"logsumexp", st::logsumexp(x, 1)},
      {"var", st::var(whole({9, 30}, -5, 5), 1, st::keepdims, 1)},
      {"arg_extreme", st::argmax(x.transpose())},
      {"elementwise", st::sigmoid(x)},
      {"vector_norm", st::linalg::vector_norm(x, 1)},
      {"ndtr", st::special::ndtr(x)},
      {"matmul", st::matmul(stack, x)},
      {"matmul", st::matmul(x.transpose(), stack.permute({0, 2, 1}))},
      {"matmul", st::matmul(awkward(x).transpose(), stack.permute({0, 2, 1}))},
      {"matmul", st::matmul(x, x(0))},
      {"matmul",
       st::matmul(whole({20, 30}, 0, 2, 1, DType::Bool), whole({30, 9}, 0, 2, 2, DType::Bool))},
      {"einsum", st::einsum("abc,cd,ad->b", {stack, x, noise({90, 3}).transpose()})},
      {"conv", st::conv(images, noise({8, 6, 3, 3}), {.padding = 1})},
      {"conv", st::conv(images, noise({6, 1, 3, 3}), {.groups = 6})},
      {"conv", st::conv_transpose(images, noise({6, 7, 4, 4}), {.stride = 2})},
      {"attention", st::attention(stack, stack * 2, stack, {.causal = true})},
      {"searchsorted", st::searchsorted(st::eval(st::sort(x(0))), x)},
      {"sort", st::sort(x, 0)},
      {"argsort", st::argsort(x)},
      {"top_k", st::top_k(noise({2, 40000}), 3).indices},
      {"bincount", sum_in_bins(bins, whole({40001}, -3, 4, 2, DType::Float32), 9)},
  };
  for (const auto& [name, value] : cases) {
    SCOPED_TRACE(print(std::array{&value.node()}));
    EXPECT_EQ(ops_in(value), name);
    EXPECT_EQ(decomposed(value).shape(), value.shape());
    EXPECT_EQ(decomposed(value).dtype(), value.dtype());
    EXPECT_TRUE(near(value, decomposed(value).to_vector<double>(), 1e-4));
  }
}

int lowerings = 0;

/// Twice the input's second element, less its first.
constexpr OpDef extrapolate_def = {.name = "extrapolate",
                                   .infer =
                                       [](Inputs inputs, const Attributes& /*attributes*/) {
                                         return ValueTypes{{inputs[0].dtype(), {}}};
                                       },
                                   .decompose =
                                       [](const Node& /*node*/, Inputs inputs) {
                                         ++lowerings;
                                         return Values{inputs[0](1) * 2 - inputs[0](0)};
                                       }};

TEST_P(OpDefs, AreLoweredOnlyForANewPlan) {
  const Tensor out = st::empty({}, on());
  const int before = lowerings;
  for (int i = 0; i < 3; ++i) {
    const Expr value = make_op(extrapolate_def, {list<float>({1, 5, 0})}) + i;
    EXPECT_EQ(lowerings - before, i == 0 ? 0 : 1);
    EXPECT_HOLDS(out.assign(value), {9.0 + i});
  }
  EXPECT_EQ(lowerings - before, 1);
}

TEST_P(OpDefs, ViewsThatLoweringTakesStayWithTheirOwnInputs) {
  // On the first call, the second element of `x` is the first of `y`.
  const Tensor line = list<double>({1, 3, 7, 15});
  const auto both = [](const Tensor& x, const Tensor& y) {
    return make_op(extrapolate_def, {x}) * 100 + make_op(extrapolate_def, {y});
  };
  const Tensor other = line * 2;
  const Tensor out = st::empty({}, on(DType::Float64));
  EXPECT_HOLDS(out.assign(both(line(range(0, 2)), line(range(1, 3)))), {511});
  const int before = lowerings;
  EXPECT_HOLDS(out.assign(both(line(range(0, 2)), other(range(1, 3)))), {522});
  EXPECT_EQ(lowerings, before);
}

// A library op for vectors of int64: `x` becomes `x / y` in place, and a second result is `x % y`.

constexpr LibraryOp divmod_op = {
    "divmod",
    [](size_t /*buffer*/, const Operand& operand) { return operand.layout.is_contiguous(); },
    {0, absent}};

ValueTypes two_like_the_first(Inputs inputs, const Attributes& /*attributes*/) {
  return ValueTypes(2, {inputs[0].dtype(), inputs[0].shape()});
}

constexpr OpDef divmod_def = {.name = "divmod", .infer = two_like_the_first, .library = &divmod_op};

/// The CPU, with that op too.
class DividingBackend final : public Backend {
 public:
  DividingBackend() : Backend(own_info()) {}

  void* allocate(size_t bytes, st::Memory memory) override { return cpu().allocate(bytes, memory); }
  void deallocate(void* address, size_t bytes, st::Memory memory) noexcept override {
    cpu().deallocate(address, bytes, memory);
  }
  std::unique_ptr<Thunk> prepare(const Kernel& kernel) override { return cpu().prepare(kernel); }
  std::unique_ptr<Thunk> prepare(const LibraryCall& call) override {
    return std::make_unique<Divide>(call.result().layout.size());
  }
  Description describe(const Kernel& kernel) override { return cpu().describe(kernel); }
  Description describe(const LibraryCall& /*call*/) override { return {"a loop"}; }
  std::unique_ptr<NativeQueue> make_queue(bool is_default) override {
    return cpu().make_queue(is_default);
  }

 private:
  struct Divide final : Thunk {
    explicit Divide(int64_t size) : count(size) {}
    void run(Queue& /*queue*/, std::byte* const* buffers, const uint64_t* /*arguments*/) override {
      const auto at = [&](int buffer, int64_t i) -> int64_t& {
        return reinterpret_cast<int64_t*>(buffers[buffer])[i];
      };
      for (int64_t i = 0; i < count; ++i) {
        at(2, i) = at(1, i) % at(0, i);
        at(1, i) /= at(0, i);
      }
    }
    size_t bytes() const override { return sizeof(*this); }
    int64_t count;
  };

  static Backend& cpu() { return cpu_backend(); }
  static DeviceInfo own_info() {
    DeviceInfo info = cpu().info();
    info.id = "dividing";
    info.library_ops.push_back(&divmod_op);
    return info;
  }
};

class SeveralResults : public testing::Test {
 protected:
  static Tensor vector_of(const Expr& values) {
    static auto* const backend = new DividingBackend;
    return st::eval(values, {.device = st::Device(*backend)});
  }
  static Values divmod(const Expr& a, const Expr& b) {
    return make_results(divmod_def, std::array{a, b});
  }

  const Tensor x = vector_of(st::arange(17, 21));
  const Tensor y = vector_of(st::arange(2, 6));
  const Tensor out = vector_of(st::arange(4));
  Meter meter;
};

TEST_F(SeveralResults, GoStraightToTheirTargetsAndOverwriteAnOperand) {
  const Values results = divmod(x, y);
  st::assign({{out, results[1]}, {x, results[0]}});
  EXPECT_EQ(meter.launches(), 1);
  EXPECT_EQ(meter.bytes(), 0);
  EXPECT_HOLDS(x, {8, 6, 4, 4});
  EXPECT_HOLDS(out, {1, 0, 3, 0});
}

TEST_F(SeveralResults, AreFilledByTheKernelBeforeAndNeedNotAllBeUsed) {
  const Expr quotient = divmod(x * 2, y)[0];
  EXPECT_NE(st::explain(out, quotient).find("a result that is not used"), std::string::npos);
  out.assign(quotient);
  EXPECT_EQ(meter.launches(), 2);
  EXPECT_EQ(meter.bytes(), 4 * 8);
  EXPECT_HOLDS(out, {17, 12, 9, 8});
}

TEST_F(SeveralResults, ComeFromOneCallHoweverTheyAreUsed) {
  const Values results = divmod(x, y);
  st::assign({{out, results[0] * 10 + divmod(x, y)[1]}, {y, results[1]}});
  EXPECT_EQ(meter.launches(), 3);
  EXPECT_HOLDS(out, {81, 60, 43, 40});
  EXPECT_HOLDS(y, {1, 0, 3, 0});
  EXPECT_HOLDS(x, {17, 18, 19, 20});
}

TEST_F(SeveralResults, MayBeWrittenOverEachOthersOperandsAndAtAnyStride) {
  Values results = divmod(x, y);
  st::assign({{y, results[0]}, {x, results[1]}});
  EXPECT_HOLDS(y, {8, 6, 4, 4});
  EXPECT_HOLDS(x, {1, 0, 3, 0});
  results = divmod(x + 9, y);
  st::assign({{out.flip(), results[0]}, {x, results[1]}});
  EXPECT_HOLDS(out, {2, 3, 1, 1});
  EXPECT_HOLDS(x, {2, 3, 0, 1});
}

TEST_P(OpDefs, WithoutItsLibraryAnOpIsDecomposedOrRefused) {
  static constexpr OpDef with_a_meaning = {
      .name = "divmod",
      .infer = two_like_the_first,
      .decompose =
          [](const Node& /*node*/, Inputs in) {
            return Values{st::floor_divide(in[0], in[1]), in[0] % in[1]};
          },
      .library = &divmod_op};
  const std::array<Expr, 2> operands = {list<int64_t>({17, 19}), list<int64_t>({2, 4})};
  const Values results = make_results(with_a_meaning, operands);
  EXPECT_HOLDS(results[0] * 10 + results[1], {81, 43});
  EXPECT_ERROR(st::eval(make_op(divmod_def, operands)), DeviceError,
               "has no library that computes it");
}

}  // namespace
