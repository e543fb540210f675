#include "backends/codegen/library/calls.hpp"

namespace strida::detail::codegen {

Generated generate_search(const LibraryCall& call, const Limits& limits) {
  const DType dtype = call.operands[0].dtype;
  const int threads = std::min(limits.most_threads, 256);
  const int64_t count = call.result().layout.size();
  Writer out = writer_for(call);
  out.define("#define BEFORE(a, b) !((b) <= (a) || (a) != (a))\n");
  out.line("const ix at = (ix)BLOCK * ", threads, " + THREAD;");
  out.block("if (at < " + out.index("count", count) + ")", [&] {
    out.line("const ", type_name(dtype), " value = ", out.buffer(1, dtype, false, false), "[at];");
    out.line("ix low = 0;");
    out.block(
        "for (ix length = " + out.index("size", call.operands[0].layout.size()) + "; length > 0;)",
        [&] {
          out.line("const ix stride = length > 1 ? length / 2 : 1;");
          out.line("const ", type_name(dtype), " probe = ", out.buffer(0, dtype, false, false),
                   "[low + stride - 1];");
          out.line("if (",
                   call.attributes[0] != 0 ? "!BEFORE(value, probe)" : "BEFORE(probe, value)",
                   ") low += stride;");
          out.line("length -= stride;");
        });
    out.line(out.buffer(2, DType::Int64, true, false), "[at] = low;");
  });
  const std::string schedule = "a binary search in each thread";
  return {{out.finish(schedule, ceil_div(count, threads), threads)}, {}, schedule};
}

}  // namespace strida::detail::codegen
