// A block lists the true flags of a row. It gathers them in shared memory, since threads that
// stored their own would each fill a part of a sector.
#include "backends/codegen/library/calls.hpp"
#include "embedded/block_reduce_text.hpp"
#include "embedded/compact_text.hpp"

namespace strida::detail::codegen {

Generated generate_compact(const LibraryCall& call, const Limits& limits) {
  const Shape& shape = call.operands[0].layout.shape();
  // Without shuffles each thread adds up the counts of all the others.
  const int threads = std::min(limits.has_warp_shuffles ? 128 : 16, limits.most_threads);
  Writer out = writer_for(call);
  out.define("#define THREADS ", threads,
             "\n#define GROUP THREADS\n#define APART 1\n#define SHUFFLES ",
             limits.has_warp_shuffles ? 1 : 0, "\n#define SHARE ", longest_compacted_row / threads,
             "\n", block_reduce_text, compact_text);
  const std::string ends = out.buffer(1, DType::Int64, false, false);
  out.line("SHARED_ARRAY(u16, stage, SHARE * THREADS);");
  out.line("SHARED_ARRAY(u32, pool, THREADS);");
  out.line("const ix first = (ix)BLOCK * ", out.index("width", shape[1]), ";");
  out.line("compact_row(", out.buffer(0, DType::Bool, false, false), " + first, width, first, ",
           out.buffer(2, DType::Int64, true, false), " + (BLOCK == 0 ? 0 : ", ends,
           "[BLOCK - 1]), stage, pool);");
  const std::string schedule = "a row for each block";
  return {{out.finish(schedule, shape[0], threads)}, {}, schedule};
}

}  // namespace strida::detail::codegen
