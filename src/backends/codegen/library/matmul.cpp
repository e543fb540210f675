#include "backends/codegen/emit/scalar_code.hpp"
#include "backends/codegen/library/calls.hpp"
#include "backends/codegen/schedule/schedules.hpp"
#include "embedded/matmul_text.hpp"
#include "ir/library/epilogue.hpp"

namespace strida::detail::codegen {
namespace {

std::string conversion(DType from, DType to) {
  if (from == to) return "(x)";
  return is_floating(from) ? text(type_name(from), "_to_", type_name(to), "(x)")
                           : text("(", type_name(to), ")(x)");
}

std::string multiply_add(DType sum) {
  if (is_complex(sum))
    return text("add_", type_name(sum), "(multiply_", type_name(sum), "(a, b), c)");
  return is_floating(sum) ? "fma(a, b, c)" : "((a) * (b) + (c))";
}

/// 0 along an axis of length 1.
Strides strides_of(const Operand& operand) {
  Strides strides = operand.layout.strides();
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (operand.layout.shape()[axis] == 1) strides[axis] = 0;
  }
  return strides;
}

/// A stride of 1 is compiled in, since it decides which way the threads go.
std::string stride(Writer& out, const char* name, size_t buffer, int64_t value) {
  return value == 0 || value == 1 ? text(value) : out.index(text(name, buffer), value);
}

/// The address of a buffer's element in the block's matrix.
std::string address(Writer& out, const LibraryCall& call, size_t buffer, const char* row,
                    const char* column) {
  const bool is_result = buffer == call.operands.size();
  const Operand& own = is_result ? call.result() : call.operands[buffer];
  const Strides strides = strides_of(own);
  return text(out.buffer(static_cast<int>(buffer), own.dtype, is_result, false), " + ",
              offset_in(out, stack_of(call), buffer), " + (sx)(", row, " * ",
              stride(out, "row", buffer, strides[-2]), " + ", column, " * ",
              stride(out, "column", buffer, strides[-1]), ")");
}

/// Writes the steps for one element, and gives the name of their last value.
std::string write_epilogue(Writer& out, const LibraryCall& call) {
  const Epilogue epilogue(call);
  ScalarCode code(epilogue.kernel);
  std::swap(code.out, out);
  code.provide(epilogue.sum, "sums[i]");
  const std::vector<int> values = all_values(epilogue.kernel);
  for (const int value : values) {
    const Instruction& load = epilogue.kernel.instructions[value];
    if (load.type != Instruction::Type::Load || load.access == epilogue.kernel.stores[0].access)
      continue;
    code.rename(value,
                text("(*(", address(code.out, call, load.access.buffer, "row", "column"), "))"));
  }
  code.declare_values(std::span(values).first(epilogue.value + 1));
  std::string last = code.name(epilogue.value);
  std::swap(code.out, out);
  return last;
}

}  // namespace

void define_tiles(Writer& out, DType in, DType sum, DType result, int side) {
  out.define("typedef ", type_name(in), " In;\ntypedef ", type_name(sum), " Sum;\ntypedef ",
             type_name(result), " Out;\n#define SIDE ", side, "\n#define WIDEN(x) ",
             conversion(in, sum), "\n#define NARROW(x) ", conversion(sum, result),
             "\n#define MULTIPLY_ADD(a, b, c) ", multiply_add(sum), "\n", matmul_text);
}

bool is_shallow_product(const LibraryCall& call) {
  // Up to here the result's way through memory outweighs the multiplications, on an H200.
  constexpr int64_t most_terms = 64;
  constexpr int64_t edge = 64;
  const Product product(call);
  const int64_t covered = round_up(product.c.rows, edge) * round_up(product.c.columns, edge);
  const bool has_tensor_cores = unpack<GemmOptions>(call.attributes).allows_tf32;
  return call.result().dtype == DType::Float32 &&
         product.a.columns <= (has_tensor_cores ? most_terms / 2 : most_terms) &&
         4 * product.c.rows * product.c.columns >= 3 * covered;
}

Generated generate_matmul(const LibraryCall& call, const Limits& limits) {
  const Product product(call);
  const DType in = call.operands[0].dtype;
  const DType result = call.result().dtype;
  const DType sum =
      is_integer(in) ? integer_type(std::max(size_of(in), 4), false) : compute_type(in);
  const bool is_small = product.c.rows <= 32 && product.c.columns <= 32;
  const int side = is_small || limits.most_threads < 256 || size_of(sum) > 8 ? 8 : 16;
  const int edge = 4 * side;
  const int64_t down = ceil_div(product.c.rows, edge);
  const int64_t across = ceil_div(product.c.columns, edge);

  Writer out = writer_for(call);
  define_tiles(out, in, sum, result, side);
  out.line("SHARED_ARRAY(Sum, slabs, 2 * DEPTH * PITCH);");
  out.line("const ix strip = ", out.quotient("BLOCK", "across", across),
           ", matrix = ", out.quotient("strip", "down", down), ";");
  out.unflatten("matrix", axes_between(0, product.stack.extents.size()), product.stack.extents);
  const std::string m = out.index("m", product.c.rows);
  const std::string n = out.index("n", product.c.columns);
  out.line("const ix top = (strip - matrix * ", out.index("down", down),
           ") * EDGE, left = (BLOCK - strip * ", out.index("across", across), ") * EDGE;");
  out.line(product.c.column_stride == 1 ? "const u32 x = THREAD % SIDE, y = THREAD / SIDE;"
                                        : "const u32 x = THREAD / SIDE, y = THREAD % SIDE;");
  const auto factor = [&](size_t buffer, const char* row, const char* column) {
    const Strides strides = strides_of(call.operands[buffer]);
    return text(address(out, call, buffer, row, column), ", ",
                stride(out, "row", buffer, strides[-2]), ", ",
                stride(out, "column", buffer, strides[-1]), ",");
  };
  out.line("Sum sums[16];");
  out.line("sum_tile(sums, ", factor(0, "top", "0"));
  out.line("    ", factor(1, "0", "left"));
  out.line("    ", m, " - top, ", n, " - left, ", out.index("depth", product.a.columns),
           ", x, y, slabs, ", literal(sum, 0), ");");
  const bool has_epilogue = call.op == &gemm_epilogue_op;
  out.unrolled("i", 16, [&] {
    out.line("const ix row = top + y + i / 4 * SIDE, column = left + x + i % 4 * SIDE;");
    out.block(text("if (row < ", m, " && column < ", n, ")"), [&] {
      const std::string value = has_epilogue ? write_epilogue(out, call) : "sums[i]";
      out.line("*(", address(out, call, call.operands.size(), "row", "column"), ") = NARROW(",
               value, ");");
    });
  });
  const std::string schedule = text("tiles of ", edge, " x ", edge, " in shared memory",
                                    has_epilogue ? ", and the epilogue in registers" : "");
  return {{out.finish(schedule, product.count() * down * across, side * side)}, {}, schedule};
}

}  // namespace strida::detail::codegen
