#include "backends/codegen/library/calls.hpp"
#include "embedded/compact_text.hpp"

namespace strida::detail::codegen {

Generated generate_compact(const LibraryCall& call, const Limits& limits) {
  const Shape& shape = call.operands[0].layout.shape();
  const int threads = std::min(128, limits.most_threads);
  Writer out = writer_for(call);
  out.define(compact_text);
  out.line("const ix row = (ix)BLOCK * ", threads, " + THREAD;");
  out.line("if (row >= ", out.index("rows", shape[0]), ") return;");
  out.line("const i64 before = row == 0 ? 0 : ", out.buffer(1, DType::Int64, false, false),
           "[row - 1];");
  out.line("compact_row(", out.buffer(0, DType::Bool, false, false), ", row * width, ",
           out.index("width", shape[1]), ", ", out.buffer(2, DType::Int64, true, false),
           " + before);");
  const std::string schedule = "a row for each thread";
  return {{out.finish(schedule, ceil_div(shape[0], threads), threads)}, {}, schedule};
}

}  // namespace strida::detail::codegen
