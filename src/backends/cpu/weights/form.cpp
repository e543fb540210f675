#include "backends/cpu/weights/form.hpp"

#include <algorithm>
#include <tuple>

#include "ir/analysis.hpp"

namespace strida::detail::cpu {
namespace {

class FormFinder {
 public:
  explicit FormFinder(const Kernel& kernel)
      : kernel_(kernel), analysis_(kernel), last_(kernel.rank() - 1) {}

  /// Adds a field for each term of a sum. False if one has another form than the first.
  bool add_terms(int sum, WeightForm& form) const {
    const auto [left, right, unused] = kernel_.instructions[sum].operands;
    if (applies(sum, ScalarOp::Add)) return add_terms(left, form) && add_terms(right, form);
    WeightForm own;
    WeightForm::Field field;
    int value = sum;
    field.vector = peel(value, ScalarOp::Term, axis_bit(0));
    own.scale = peel(value, ScalarOp::Multiply, axis_bit(last_));
    own.subtracts_zero = applies(value, ScalarOp::Subtract);
    own.zero =
        peel(value, own.subtracts_zero ? ScalarOp::Subtract : ScalarOp::Add, axis_bit(last_));
    if (field.vector == absent || !applies(value, ScalarOp::Cast)) return false;
    value = kernel_.instructions[value].operands[0];
    field.mask = peel(value, ScalarOp::And, ~AxisMask{0});
    field.shift = peel(value, ScalarOp::ShiftRight, ~AxisMask{0});
    own.matrix = value;
    if (form.fields.empty()) shared_by(form) = shared_by(own);
    form.fields.push_back(field);
    return shared_by(form) == shared_by(own) && is_matrix(value) &&
           std::ssize(form.fields) <= most_fields;
  }

 private:
  static std::tuple<int&, int&, int&, bool&> shared_by(WeightForm& form) {
    return {form.matrix, form.zero, form.scale, form.subtracts_zero};
  }

  bool applies(int value, ScalarOp op) const {
    return detail::applies(kernel_.instructions[value], op);
  }

  /// If the value is that op with an operand which is the same along some axes: gives that operand,
  /// and moves on to the other.
  int peel(int& value, ScalarOp op, AxisMask axes) const {
    if (!applies(value, op)) return absent;
    const std::array<int, 3>& operands = kernel_.instructions[value].operands;
    const bool commutes = op != ScalarOp::Subtract && op != ScalarOp::ShiftRight;
    for (int i = 1; i >= (commutes ? 0 : 1); --i) {
      if ((analysis_.value_axes(operands[i]) & axes) != 0) continue;
      value = operands[1 - i];
      return operands[i];
    }
    return absent;
  }

  bool is_matrix(int value) const {
    const Instruction& load = kernel_.instructions[value];
    return load.type == Instruction::Type::Load && is_integer(load.dtype) &&
           (size_of(load.dtype) == 1 || size_of(load.dtype) == 4) && load.access.mask == absent &&
           kernel_.offset_of(load.access).terms.empty() &&
           kernel_.offset_of(load.access).axes[last_] == 1;
  }

  const Kernel& kernel_;
  Analysis analysis_;
  size_t last_;
};

}  // namespace

std::optional<WeightForm> WeightForm::of(const Kernel& kernel) {
  const auto sum = std::ranges::find_if(kernel.instructions, &Instruction::has_reducer);
  if (kernel.outer_rank != 1 || kernel.rank() > 3 || !lookups_of(kernel).empty() ||
      std::ranges::count_if(kernel.instructions, &Instruction::has_reducer) != 1 ||
      sum->type != Instruction::Type::Reduce || sum->reducer != Reducer::Sum ||
      sum->dtype != DType::Float32 || !only_folds(kernel, Analysis(kernel)))
    return std::nullopt;
  WeightForm form;
  form.sum = static_cast<int>(sum - kernel.instructions.begin());
  return FormFinder(kernel).add_terms(sum->operands[0], form) ? std::optional(form) : std::nullopt;
}

}  // namespace strida::detail::cpu
