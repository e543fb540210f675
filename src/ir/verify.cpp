#include "ir/verify.hpp"

#include <algorithm>
#include <cstdlib>

#include "core/text.hpp"
#include "ir/analysis.hpp"
#include "ir/print.hpp"

namespace strida::detail {
namespace {

using Type = Instruction::Type;

size_t operand_count(ScalarOp op) {
  constexpr size_t counts[] = {
#define STRIDA_UNARY(...) 1,
#define STRIDA_BINARY(...) 2,
#define STRIDA_INNER(...) 1,
#include "ir/ops.def"
  };
  if (op == ScalarOp::Fmod || op == ScalarOp::Complex || op == ScalarOp::Philox ||
      op == ScalarOp::Term)
    return 2;
  return op == ScalarOp::Where ? 3 : counts[static_cast<size_t>(op)];
}

class Verifier {
 public:
  explicit Verifier(const Kernel& kernel) : kernel_(kernel) {}

  void run() {
    require(kernel_.outer_rank <= kernel_.rank(), "has more outer axes than axes");
    require(std::ranges::all_of(kernel_.extents, [](int64_t extent) { return extent >= 2; }),
            "has an axis shorter than 2");
    for (int i = 0; i < std::ssize(kernel_.index_exprs); ++i) check_index(i);
    for (int i = 0; i < std::ssize(kernel_.instructions); ++i) check_instruction(i);

    subject_ = "the kernel";
    const auto& values = kernel_.instructions;
    require(std::ranges::any_of(values, &Instruction::has_reducer) == kernel_.has_reduced_axes(),
            "must have a reducer if and only if it has reduced axes");
    const auto scans = std::ranges::count(values, Type::Scan, &Instruction::type);
    require(scans == 0 || (scans == 1 && kernel_.outer_rank + 1 == kernel_.rank() &&
                           std::ranges::count_if(values, &Instruction::has_reducer) == 1),
            "may have a scan only as its one reducer, along one axis");
    require(!kernel_.stores.empty(), "stores nothing");
    subject_ = "a store";
    for (const Store& store : kernel_.stores) {
      require(store.value >= 0 && store.value < std::ssize(values), "has no value");
      require(store.access.mask == absent, "has a mask");
      check_access(store.access, values[store.value].dtype);
    }
    check_stored_axes();
  }

 private:
  void require(bool holds, const char* fault) const {
    if (!holds)
      internal_error(text(subject_, " ", fault, ", in a kernel ", print(kernel_)).c_str());
  }

  /// Whether an index expression is among the first `count`, and is a mask or is not.
  bool is_index(int expr, size_t count, bool is_mask) const {
    return static_cast<size_t>(expr) < count &&
           (kernel_.index_exprs[expr].type == IndexExpr::Type::InRange) == is_mask;
  }

  bool is_buffer(int buffer) const { return static_cast<size_t>(buffer) < kernel_.buffers.size(); }

  void check_index(int number) {
    subject_ = text("f", number);
    const IndexExpr& expr = kernel_.index_exprs[number];
    require(expr.sum.axes.size() == kernel_.rank(), "lacks a coefficient for each axis");
    for (const AffineExpr::Term& term : expr.sum.terms)
      require(is_index(term.expr, number, false), "has a term that is no earlier integer");
    require(expr.guard == absent || is_index(expr.guard, number, true),
            "has a guard that is no earlier mask");
    require(expr.type == IndexExpr::Type::Linear || expr.type == IndexExpr::Type::Ramp ||
                expr.bound > 0,
            "has no bound");
    require(expr.type != IndexExpr::Type::Lookup ||
                (is_buffer(expr.buffer) && is_integer(kernel_.buffers[expr.buffer].dtype)),
            "looks in no buffer of integers");
  }

  void check_access(const Access& access, DType dtype) const {
    const size_t count = kernel_.index_exprs.size();
    require(is_buffer(access.buffer) && kernel_.dtype_of(access) == dtype,
            "has no buffer of its dtype");
    require(is_index(access.offset, count, false) &&
                kernel_.index_exprs[access.offset].type == IndexExpr::Type::Linear,
            "has no linear offset");
    require(access.mask == absent || is_index(access.mask, count, true), "has a mask that is none");
  }

  void check_instruction(int number) {
    subject_ = text("v", number);
    const Instruction& step = kernel_.instructions[number];
    SmallVector<DType, 3> operands;
    for (const int operand : step.operands) {
      require(operand >= absent && operand < number, "has an operand that is not earlier");
      if (operand != absent) operands.push_back(kernel_.instructions[operand].dtype);
    }
    require(operands.empty() != (step.type == Type::Apply || step.has_reducer()),
            "must have operands if and only if it is an op or a reducer");
    if (step.type == Type::Load) {
      check_access(step.access, step.dtype);
    } else if (step.type == Type::Argument) {
      require(step.item >= 0 && step.item < kernel_.argument_count, "is no argument of the launch");
    } else if (step.type == Type::Position) {
      require(static_cast<size_t>(step.item) < kernel_.index_exprs.size(),
              "has no index expression");
    } else if (step.has_reducer()) {
      require(!is_half(operands[0]) &&
                  step.dtype == (is_positional(step.reducer) ? DType::Int64 : operands[0]),
              "has the wrong dtype");
    } else if (step.type == Type::Apply) {
      require(is_well_typed(step.op, {operands.data(), operands.size()}, step.dtype),
              "has the wrong operands or dtype");
      const bool converts = step.op == ScalarOp::Cast || step.op == ScalarOp::Bitcast;
      require(converts || !is_half(operands.back()), "computes in 16 bits");
      require(!info(step.op).source(operands.back()).empty(), "is an op that back ends lack");
    }
  }

  void check_stored_axes() const {
    const Analysis analysis(kernel_);
    const AxisMask all = axis_bit(kernel_.rank()) - 1;
    for (const Store& store : kernel_.stores) {
      const AxisMask stored = analysis.is_per_row(store) ? all & ~kernel_.reduced_axes() : all;
      require(analysis.access_axes(store.access) == stored,
              "goes neither to each point nor to each row");
      require(stored != all || stores_each_element(kernel_, analysis),
              "goes to each point, after one that goes to each row");
      require((analysis.value_axes(store.value) & ~stored) == 0, "has many values for one place");
    }
  }

  const Kernel& kernel_;
  std::string subject_ = "the kernel";
};

}  // namespace

bool is_verifying() {
  static const bool is_on = [] {
    const char* setting = std::getenv("STRIDA_VERIFY");
    return setting != nullptr && std::string_view(setting) == "1";
  }();
  return is_on;
}

bool is_well_typed(ScalarOp op, std::span<const DType> operands, DType result) {
  if (operands.size() != operand_count(op)) return false;
  const DType last = operands.back();
  if (op == ScalarOp::Where)
    return operands[0] == DType::Bool && operands[1] == last && result == last;
  if (operands[0] != last) return false;
  switch (op) {
    case ScalarOp::Cast:
    case ScalarOp::Promote: return last == result || (!is_complex(last) && !is_complex(result));
    case ScalarOp::Bitcast: return size_of(last) == size_of(result);
    case ScalarOp::NarrowToOdd: return last == DType::Float64 && result == DType::Float32;
    case ScalarOp::Philox: return last == DType::Int64 && result == DType::UInt32;
    case ScalarOp::NormalRadius: return last == DType::Float32 && result == last;
    case ScalarOp::Complex: return is_complex(result) && real_type(result) == last;
    case ScalarOp::Real:
    case ScalarOp::Imag: return is_complex(last) && result == real_type(last);
    default:
      return !is_complex(last) && info(op).takes(last) &&
             result == (info(op).rule == Rule::Compare ? DType::Bool : last);
  }
}

void verify(const Kernel& kernel) { Verifier(kernel).run(); }

}  // namespace strida::detail
