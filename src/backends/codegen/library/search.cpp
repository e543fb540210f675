#include "backends/codegen/library/calls.hpp"
#include "embedded/search_text.hpp"

namespace strida::detail::codegen {

Generated generate_search(const LibraryCall& call, const Limits& limits) {
  constexpr int together = 4;
  constexpr int sample_bytes = 32 << 10;
  const DType dtype = call.operands[0].dtype;
  const int threads = std::min(limits.most_threads, 1024);
  const int64_t size = call.operands[0].layout.size();
  const int64_t count = call.result().layout.size();
  const int64_t blocks =
      std::min(ceil_div(count, int64_t{together} * threads), int64_t{2} * limits.compute_units);
  const int64_t room = std::min(sample_bytes, limits.shared_bytes * 3 / 4) / size_of(dtype);
  // Gathering a sample costs about as much as a quarter of a search.
  int64_t step = ceil_div(size, std::clamp<int64_t>(count / blocks, 1, room));
  int width = vector_bytes / size_of(dtype);
  if (step < width || round_up(step, width) > size ||
      call.operands[0].misalignment % vector_bytes != 0)
    width = 1;
  step = round_up(step, width);

  Writer out = writer_for(call);
  out.define("#define T ", type_name(dtype), "\n#define THREADS ", threads, "\n#define TOGETHER ",
             together, "\n#define WIDTH ", width, "\n#define GET get_", type_name(dtype),
             "\n#define LESS(a, b) !((b) <= (a) || (a) != (a))\n#define BEFORE(a, b) ",
             call.attributes[0] != 0 ? "!LESS(b, a)" : "LESS(a, b)", "\n", search_text);
  out.line("SHARED_ARRAY(T, samples, ", room + room / 32, ");");
  out.line("search(", out.buffer(0, dtype, false, false), ", ", out.index("size", size), ", ",
           out.index("step_size", step), ", ", out.index("sampled", size / step), ", ",
           out.buffer(1, dtype, false, false), ", ", out.buffer(2, DType::Int64, true, false), ", ",
           out.index("count", count), ", ", out.index("blocks", blocks), ", samples);");
  const std::string schedule = "binary searches that start in shared memory";
  return {{out.finish(schedule, blocks, threads)}, {}, schedule};
}

}  // namespace strida::detail::codegen
