// Each thread lists the true flags of a row. On a GPU a block gathers its lists in shared memory,
// since threads that stored their own would each fill a part of a sector.
#include "backends/codegen/library/calls.hpp"

namespace strida::detail::codegen {

Generated generate_compact(const LibraryCall& call, const Limits& limits) {
  constexpr int most_staged = 4096;
  const Shape& shape = call.operands[0].layout.shape();
  const int threads = std::min(128, limits.most_threads);
  const bool is_staged = shape[1] * threads <= most_staged;
  Writer out = writer_for(call);
  const std::string ends = out.buffer(1, DType::Int64, false, false);
  const std::string result = out.buffer(2, DType::Int64, true, false);
  const std::string rows = out.index("rows", shape[0]);
  const std::string width = out.index("width", shape[1]);
  const auto before = [&](const char* row) {
    return text("(", row, " == 0 ? 0 : (ix)", ends, "[", row, " - 1])");
  };
  if (is_staged) out.line("SHARED_ARRAY(u16, stage, ", most_staged, ");");
  out.line("const ix top = (ix)BLOCK * ", threads, ", row = top + THREAD, base = ", before("top"),
           ";");
  out.block(text("if (row < ", rows, ")"), [&] {
    out.line("ix next = ", before("row"), " - base;");
    out.block(
        text("for (ix at = THREAD * ", width, "; at < (THREAD + 1) * ", width, "; at += 16)"), [&] {
          out.line("u32 words[4];");
          out.line("load_words4(words, ", out.buffer(0, DType::Bool, false, false), " + top * ",
                   width, " + at);");
          out.line("if ((words[0] | words[1] | words[2] | words[3]) == 0) continue;");
          out.unrolled("k", 16, [&] {
            out.line("if (get_u8(words, k) != 0) ",
                     is_staged ? "stage[next++] = (u16)(at + k);"
                               : text(result, "[base + next++] = top * ", width, " + at + k;"));
          });
        });
  });
  if (is_staged) {
    out.line("BARRIER();");
    out.line("const ix end = top + ", threads, " < ", rows, " ? top + ", threads, " : ", rows, ";");
    out.line("for (ix i = THREAD, count = ", before("end"), " - base; i < count; i += ", threads,
             ") ", result, "[base + i] = top * ", width, " + stage[i];");
  }
  const std::string schedule = "a row for each thread";
  return {{out.finish(schedule, ceil_div(shape[0], threads), threads)}, {}, schedule};
}

}  // namespace strida::detail::codegen
