// Library calls for devices that have no library for them. The code that never varies is in a
// `.inc` file of each one's name; these choose its sizes, and write the function that calls it.
#pragma once

#include <algorithm>

#include "backends/codegen/emit/scalar_code.hpp"
#include "backends/codegen/emit/writer.hpp"
#include "ir/library/loop_nest.hpp"
#include "ir/library/ops.hpp"

namespace strida::detail::codegen {

Generated generate_sort(const LibraryCall& call, const Limits& limits);
Generated generate_compact(const LibraryCall& call, const Limits& limits);
Generated generate_scatter(const LibraryCall& call, const Limits& limits);
Generated generate_matmul(const LibraryCall& call, const Limits& limits);
/// Nothing unless it is a 16-bit product with an epilogue that the device's tensor cores take.
std::optional<Generated> generate_warpgroups(const LibraryCall& call, const Limits& limits);
bool gains_from_warpgroups(const LibraryCall& call, const Limits& limits);
/// Whether `generate_matmul` beats cuBLAS and a kernel after it.
bool is_shallow_product(const LibraryCall& call);
Generated generate_transform(const LibraryCall& call, const Limits& limits);
Generated generate_routine(const LibraryCall& call, const Limits& limits);
Generated generate_search(const LibraryCall& call, const Limits& limits);
Generated generate_attention(const LibraryCall& call, const Limits& limits);

/// Defines matmul.inc, for blocks of `side` x `side` threads.
void define_tiles(Writer& out, DType in, DType sum, DType result, int side);

/// A number in the precision of a floating or a complex dtype.
inline std::string real_literal(DType dtype, double value) {
  return literal(real_type(dtype), is_double(dtype)
                                       ? std::bit_cast<uint64_t>(value)
                                       : std::bit_cast<std::uint32_t>(static_cast<float>(value)));
}

/// A writer whose indices reach all of a library call's buffers, and count up to `most`.
inline Writer writer_for(const LibraryCall& call, int64_t most = 0) {
  for (const std::vector<Operand>* buffers : {&call.operands, &call.results}) {
    for (const Operand& buffer : *buffers)
      most = std::max({most, buffer.layout.size(), buffer.layout.extent()});
  }
  return Writer(most >= (int64_t{1} << 30));
}

/// An operand's signed offset at the point `a0, a1, ...` of a nest.
inline std::string offset_in(Writer& out, const LoopNest& nest, size_t operand) {
  std::string sum = "0";
  for (size_t axis = 0; axis < nest.extents.size(); ++axis) {
    const int64_t stride = nest.strides[operand][axis];
    if (stride == 0) continue;
    sum += text(" + a", axis,
                stride == 1 ? "" : " * " + out.index(text("stride", operand, "_", axis), stride));
  }
  return text("(sx)(", sum, ")");
}

}  // namespace strida::detail::codegen
