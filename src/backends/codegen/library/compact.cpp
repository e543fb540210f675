// A block lists the true flags of a row. It gathers them in shared memory, since threads that
// stored their own would each fill a part of a sector.
#include "backends/codegen/library/calls.hpp"
#include "embedded/block_reduce_text.hpp"
#include "embedded/compact_text.hpp"

namespace strida::detail::codegen {

Generated generate_compact(const LibraryCall& call, const Limits& limits) {
  // Without shuffles each thread adds up the counts of all the others.
  const int threads = std::min(limits.has_warp_shuffles ? 128 : 16, limits.most_threads);
  Writer out = writer_for(call);
  out.define("#define THREADS ", threads,
             "\n#define GROUP THREADS\n#define APART 1\n#define SHUFFLES ",
             limits.has_warp_shuffles ? 1 : 0, "\n#define SHARE ", compacted_row / threads, "\n",
             block_reduce_text, compact_text);
  const std::string ends = out.buffer(1, DType::Int64, false, false);
  out.line("SHARED_ARRAY(u16, stage, SHARE * THREADS);");
  out.line("SHARED_ARRAY(u32, pool, THREADS);");
  out.line("const ix first = (ix)BLOCK * ", compacted_row, ";");
  out.line("const ix start = BLOCK == 0 ? 0 : (ix)", ends, "[BLOCK - 1];");
  out.line("const u32 found = compact_row(", out.buffer(0, DType::Bool, false, false), " + first, ",
           out.index("size", call.operands[0].layout.size()), " - first, stage, pool);");
  // Another thread may have changed the flags since they were counted.
  out.line("const u32 room = (u32)(", ends,
           "[BLOCK] - start), count = found < room ? found : room;");
  const DType dtype = call.result().dtype;
  const auto result = static_cast<int>(call.operands.size());
  // Several loads are in flight before the first store.
  constexpr int together = 4;
  out.block(text("for (u32 i = THREAD; i < count; i += ", together, " * THREADS)"), [&] {
    out.line(type_name(dtype), " moved[", together, "];");
    out.unrolled("u", together, [&] {
      out.line("const ix at = first + stage[i + u * THREADS < count ? i + u * THREADS : i];");
      out.line("moved[u] = ", result == 2 ? "at" : out.buffer(2, dtype, false, false) + "[at]",
               ";");
    });
    out.unrolled("u", together, [&] {
      out.line("if (i + u * THREADS < count) ", out.buffer(result, dtype, true, false),
               "[start + i + u * THREADS] = moved[u];");
    });
  });
  const std::string schedule = "a row for each block";
  return {{out.finish(schedule, call.operands[1].layout.size(), threads)}, {}, schedule};
}

}  // namespace strida::detail::codegen
