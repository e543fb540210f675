#include "ir/library/routine.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace strida::detail {

constinit const LibraryOp routine_op = {
    "linalg", [](size_t /*buffer*/, const Operand& /*operand*/) { return true; }};

void refuse_matrix(Routine routine, std::string_view place, int64_t position, int64_t count) {
  fail<LinAlgError>(text(info(routine).name, place.empty() ? "" : " on ", place),
                    count == 1 ? "the matrix" : text("matrix ", position, " of ", count), " ",
                    info(routine).failure);
}

Worksheet::Worksheet(const LibraryCall& call)
    : options(unpack<RoutineOptions>(call.attributes)),
      dtype(call.operands[0].dtype),
      stack(stack_of(call)),
      m(call.operands[0].layout.shape()[-2]),
      n(call.operands[0].layout.shape()[-1]) {
  std::array<int64_t, arrays> sizes = {};
  // Whatever else they hold, the third has room for pivots and the last for rotations.
  sizes[2] = is_recurrence(options.routine) ? 0 : n;
  sizes[4] = options.routine == Routine::Eigh || options.routine == Routine::Svd ? n : 0;
  const auto add = [&](const Operand& buffer, int array, bool is_result) {
    const Shape& shape = buffer.layout.shape();
    const Strides& strides = buffer.layout.strides();
    moves.push_back(
        {array, shape[-2], shape[-1], strides[-2], strides[-1], buffer.dtype, is_result});
    sizes[array] = std::max(sizes[array], moves.back().size());
    if (array == 1) k = shape[-1];
  };
  for (size_t i = 0; i < call.operands.size(); ++i)
    add(call.operands[i], static_cast<int>(i), false);
  for (size_t i = 0; i < call.results.size(); ++i)
    add(call.results[i], info(options.routine).results[i] - 'a', true);
  for (int i = 0; i < arrays; ++i) starts[i + 1] = starts[i] + sizes[i];
}

}  // namespace strida::detail
