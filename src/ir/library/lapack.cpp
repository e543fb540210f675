#include "ir/library/lapack.hpp"

#include "core/text.hpp"

namespace strida::detail {
namespace {

bool has_dense_matrices(size_t /*buffer*/, const Operand& operand) {
  const Shape& shape = operand.layout.shape();
  const Strides& strides = operand.layout.strides();
  return (shape[-1] == 1 || strides[-1] == 1) && (shape[-2] == 1 || strides[-2] == shape[-1]) &&
         operand.misalignment % size_of(operand.dtype) == 0;
}

}  // namespace

constinit const LibraryOp lapack_op = {"lapack", has_dense_matrices, {0, absent}};

LapackCall::LapackCall(const LibraryCall& call)
    : routine(unpack<LapackOptions>(call.attributes).routine),
      asked(unpack<LapackOptions>(call.attributes).asked),
      dtype(call.result().dtype),
      stack(stack_of(call)),
      operands(call.operands.size()),
      rows(static_cast<int>(call.result().layout.shape()[-1])),
      columns(static_cast<int>(call.result().layout.shape()[-2])),
      reflections(routine == Lapack::Orgqr ? static_cast<int>(call.operands[0].layout.shape()[-1])
                                           : 0) {
  for (const std::vector<Operand>* buffers : {&call.operands, &call.results}) {
    for (const Operand& buffer : *buffers) element_bytes.push_back(size_of(buffer.dtype));
  }
}

std::array<void*, 5> LapackCall::addresses(std::byte* const* buffers, int64_t matrix) const {
  std::array<void*, 5> parts = {};
  for (size_t i = 0; i <= last(); ++i) {
    const size_t place = i == operands ? 0 : i < operands ? i + 1 : i;
    parts[place] = buffers[i] + stack.offset(i, matrix) * element_bytes[i];
  }
  return parts;
}

std::string LapackCall::name(const char* of_real, const char* of_complex) const {
  return text("sdcz"[static_cast<int>(dtype) - static_cast<int>(DType::Float32)],
              is_complex(dtype) && of_complex != nullptr ? of_complex : of_real);
}

char LapackCall::singular_vectors() const {
  if (asked.has(RoutineOptions::values_only)) return 'N';
  return asked.has(RoutineOptions::complete) ? 'A' : 'S';
}

}  // namespace strida::detail
