#include "backends/codegen/emit/scalar_code.hpp"
#include "backends/codegen/library/calls.hpp"
#include "backends/codegen/schedule/schedules.hpp"
#include "embedded/matmul_text.hpp"
#include "ir/library/product.hpp"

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

}  // namespace

void define_tiles(Writer& out, DType in, DType sum, DType result, int side) {
  out.define("typedef ", type_name(in), " In;\ntypedef ", type_name(sum), " Sum;\ntypedef ",
             type_name(result), " Out;\n#define SIDE ", side, "\n#define WIDEN(x) ",
             conversion(in, sum), "\n#define NARROW(x) ", conversion(sum, result),
             "\n#define MULTIPLY_ADD(a, b, c) ", multiply_add(sum), "\n", matmul_text);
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
  const auto operand = [&](int which, const Product::Matrix& matrix) {
    // A stride of 1 is compiled in, since it decides which way the threads go.
    const auto stride = [&](const char* name, int64_t value) {
      return value == 1 ? "1" : out.index(text(name, which), value);
    };
    return text(out.buffer(which, which == 2 ? result : in, which == 2, false), " + ",
                offset_in(out, product.stack, which), ", ", stride("row", matrix.row_stride), ", ",
                stride("column", matrix.column_stride), ", ");
  };
  out.line("multiply_tile(", operand(0, product.a), operand(1, product.b), operand(2, product.c));
  out.line("    (strip - matrix * ", out.index("down", down), ") * EDGE, (BLOCK - strip * ",
           out.index("across", across), ") * EDGE, ", out.index("m", product.c.rows), ", ",
           out.index("n", product.c.columns), ", ", out.index("depth", product.a.columns),
           ", slabs, ", literal(sum, 0), ");");
  const std::string schedule = text("tiles of ", edge, " x ", edge, " in shared memory");
  return {{out.finish(schedule, product.count() * down * across, side * side)}, {}, schedule};
}

}  // namespace strida::detail::codegen
