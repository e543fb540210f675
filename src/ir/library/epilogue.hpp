// A matrix product, and a few element-wise steps on its result before that goes to memory.
#pragma once

#include "ir/library/product.hpp"

namespace strida::detail {

/// Its inputs are two real floating matrices, and then one for each step: a number, a dense row, or
/// a dense matrix like the result. That is rounded to 16 bits only at the end.
extern const LibraryOp gemm_epilogue_op;

struct EpilogueOptions {
  static constexpr size_t most_steps = 4;
  enum class Operand : std::uint8_t { None, Number, Row, Matrix };

  /// The result so far is the first operand of its op.
  struct Step {
    ScalarOp op;
    Operand operand;
  };

  GemmOptions product;
  std::array<Step, most_steps> steps;
};

/// A call's steps.
struct Epilogue {
  using Operand = EpilogueOptions::Operand;
  struct Step : EpilogueOptions::Step {
    size_t place;  ///< Of its operand, among the numbers or among the buffers.
    int misalignment;
  };

  static bool may_have(ScalarOp op);

  explicit Epilogue(const LibraryCall& call);

  /// The steps alone, on a product that is in the result's place. It has the call's buffers.
  Kernel as_kernel() const;

  LibraryCall product;  ///< Of `gemm_op`, with no steps.
  std::vector<Step> steps;
};

}  // namespace strida::detail
