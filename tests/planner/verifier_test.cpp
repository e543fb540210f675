// The printers and verifiers of graphs and kernels.
#include <array>
#include <functional>
#include <string>
#include <vector>

#include "graph/print.hpp"
#include "graph/verify.hpp"
#include "ir/print.hpp"
#include "ir/verify.hpp"
#include "plan/explain.hpp"
#include "support/harness.hpp"

namespace {

using namespace st::detail;

Expr sample() { return st::sum(st::pad(st::zeros({4, 6}), {{0, 0}, {1, 1}}) * 2, 1, st::keepdims); }

Kernel sample_kernel() {
  return std::get<Kernel>(
      plan_for(sample().node(), st::Device().backend().info()).steps.at(0).work);
}

TEST(Verifier, IsOnInTests) { EXPECT_TRUE(is_verifying()); }

TEST(Verifier, AGraphPrints) {
  EXPECT_EQ(print(std::array{&sample().node()}),
            "n0: float32(4, 6) = leaf with strides (6, 1)\n"
            "n1: float32(4, 8) = pad (0, 0, 1) n0\n"
            "n2: float32() = constant of bits 1073741824\n"
            "n3: float32(4, 8) = multiply n1 n2\n"
            "n4: float32(4, 1) = sum n3\n");
}

TEST(Verifier, AKernelPrints) {
  EXPECT_EQ(print(sample_kernel()),
            "over (4,) along (8,)\n"
            "  b0: float32\n"
            "  b1: float32\n"
            "  f0 = 0 <= a1 + -1 < 6\n"
            "  f1 = 6 a0 + a1 + -1\n"
            "  f2 = a0\n"
            "  v0: float32 = b0[f1] if f0\n"
            "  v1: float32 = argument 0\n"
            "  v2: float32 = multiply v0 v1\n"
            "  v3: float32 = sum v2\n"
            "  b1[f2] = v3\n");
}

TEST(Verifier, NamesWhatIsWrongWithAKernel) {
  const std::vector<std::pair<std::function<void(Kernel&)>, std::string>> faults = {
      {[](Kernel& k) { k.extents[0] = 1; }, "an axis shorter than 2"},
      {[](Kernel& k) { k.index_exprs[1].guard = 2; }, "f1 has a guard that is no earlier mask"},
      {[](Kernel& k) { k.buffers[0].dtype = DType::Int32; }, "v0 has no buffer of its dtype"},
      {[](Kernel& k) { k.argument_count = 0; }, "v1 is no argument"},
      {[](Kernel& k) { k.instructions[1].dtype = DType::Int8; }, "v2 has the wrong operands"},
      {[](Kernel& k) { k.instructions[2].operands[0] = 3; },
       "v2 has an operand that is not earlier"},
      {[](Kernel& k) { k.instructions[2].op = ScalarOp::Logaddexp; },
       "v2 is an op that back ends lack"},
      {[](Kernel& k) { k.instructions[3] = k.instructions[1]; }, "a reducer if and only if"},
      {[](Kernel& k) { k.stores[0].value = 2; }, "many values for one place"},
      {[](Kernel& k) { k.index_exprs[2].sum.axes[0] = 0; },
       "neither to each point nor to each row"}};
  for (const auto& [damage, words] : faults) {
    Kernel kernel = sample_kernel();
    damage(kernel);
    EXPECT_ERROR(verify(kernel), Error, words);
  }
}

TEST(Verifier, NamesWhatIsWrongWithAGraph) {
  const auto fault_in = [](const NodeRef& node) { verify(std::array{node.get()}); };
  const Expr x = st::zeros({4}) + 1;
  NodeRef mixed[] = {Expr(x).take_node(), st::arange(4).take_node()};
  EXPECT_ERROR(fault_in(make_apply("add", ScalarOp::Add, DType::Float32, mixed)), Error,
               "has the wrong operands or dtype, in the graph\nn0: float32(4,) = leaf");
  EXPECT_ERROR(fault_in(make_reshape(x.node(), {5})), Error, "n3 has the wrong shape");
  AffineMap past(x.shape());
  past.add_axis(3, 0, 2);
  EXPECT_ERROR(fault_in(make_affine(x.node(), past)), Error, "n3 has the wrong shape");
  EXPECT_ERROR(fault_in(Expr(1).take_node()), Error, "n0 has the wrong operands or dtype");
}

}  // namespace
