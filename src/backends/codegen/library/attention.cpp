#include <limits>

#include "backends/codegen/library/calls.hpp"
#include "embedded/attention_text.hpp"

namespace strida::detail::codegen {

Generated generate_attention(const LibraryCall& call, const Limits& limits) {
  const Attention work(call);
  const DType dtype = call.result().dtype;
  const DType sum = compute_type(dtype);
  const int side = limits.most_threads < 256 || limits.is_cpu || is_double(sum) ? 8 : 16;
  const int edge = 4 * side;
  const int64_t tiles = ceil_div(work.queries, edge);

  Writer out = writer_for(call);
  define_tiles(out, dtype, sum, dtype, side);
  const double lowest =
      is_double(sum) ? std::numeric_limits<double>::lowest() : std::numeric_limits<float>::lowest();
  out.define("#define CHUNKS ", ceil_div(work.value_depth, edge), "\n#define HAS_BIAS ",
             work.has_bias ? 1 : 0, "\n#define LOWEST ", real_literal(sum, lowest),
             "\n#define LEFT_OUT ", real_literal(sum, -std::numeric_limits<double>::infinity()),
             "\n", attention_text);
  out.line("SHARED_ARRAY(Sum, slabs, (2 * DEPTH + EDGE + 1) * PITCH);");
  out.line("const ix both = ", out.quotient("BLOCK", "tiles", tiles),
           ", batch = ", out.quotient("both", "heads", work.heads), ";");
  out.line("const ix head = both - batch * ", out.index("heads", work.heads),
           ", key_head = ", out.quotient("head", "heads_per_key", work.heads_per_key), ";");
  const auto operand = [&](int i, const char* head) {
    const auto stride = [&](size_t axis) {
      return out.index(text("stride", i, "_", axis), work.strides[i][axis]);
    };
    return text(out.buffer(i, dtype, i == std::ssize(call.operands), false), " + batch * ",
                stride(0), " + ", head, " * ", stride(1), ", ", stride(2), ", ");
  };
  out.line("attend_tile(", operand(0, "head"), operand(1, "key_head"), operand(2, "key_head"));
  out.line("    ", operand(work.has_bias ? 3 : 0, "head"),
           operand(static_cast<int>(call.operands.size()), "head"));
  // Under causality the late queries take longest, so they start first.
  out.line("    ((both + 1) * ", out.index("tiles", tiles), " - 1 - BLOCK) * EDGE, ",
           out.index("queries", work.queries), ", ", out.index("keys", work.keys), ", (sx)",
           out.index("reach", work.reach()), ", ", out.index("depth", work.depth), ", ",
           out.index("value_depth", work.value_depth), ", ",
           real_literal(sum, work.options.scale()), ", slabs);");
  const std::string schedule = text("an online softmax, in tiles of ", edge, " x ", edge);
  return {{out.finish(schedule, work.batch * work.heads * tiles, side * side)}, {}, schedule};
}

}  // namespace strida::detail::codegen
