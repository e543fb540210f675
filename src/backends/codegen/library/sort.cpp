// Rows are sorted a tile at a time in shared memory. Longer ones are then merged, one launch for
// each doubling, to and fro between the result and a workspace.
#include "backends/codegen/library/calls.hpp"
#include "embedded/sort_text.hpp"

namespace strida::detail::codegen {

Generated generate_sort(const LibraryCall& call, const Limits& limits) {
  constexpr int keys_in_a_thread = 8;
  constexpr int result = 1;
  constexpr int workspace = 2;
  const DType dtype = call.result().dtype;
  const int64_t rows = call.result().layout.shape()[0];
  const int64_t length = call.result().layout.shape()[1];
  int threads = std::min(length <= 1024 ? 128 : 512, limits.most_threads);
  while ((keys_in_a_thread + 1) * threads * size_of(dtype) > limits.shared_bytes) threads /= 2;
  const int tile = keys_in_a_thread * threads;
  const int run = power_of_two_for(length, tile);
  const int64_t runs = ceil_div(length, run);
  const auto merges = static_cast<int>(std::bit_width(static_cast<uint64_t>(runs - 1)));

  Generated generated;
  generated.schedule =
      text("bitonic runs of ", run, merges == 0 ? "" : text(", then ", merges, " merges"));
  if (merges > 0) generated.workspace_bytes.push_back(rows * length * size_of(dtype));
  for (int pass = 0, from = 0; pass <= merges; ++pass) {
    const int to = (merges - pass) % 2 == 0 ? result : workspace;
    Writer out = writer_for(call, rows * runs * run);
    out.define("typedef ", type_name(dtype), " Key;\n#define THREADS ", threads, "\n", sort_text);
    out.line("SHARED_ARRAY(Key, tile, SLOT(TILE));");
    // Under fixed names, so that all the merges share a kernel.
    const std::string buffers =
        text(out.buffer(0, dtype, false, false), ", ", out.buffer(1, dtype, true, false));
    const std::string sizes = text(out.index("length", length), ", ", out.index("runs", runs));
    if (pass == 0) {
      out.line("sort_tiles(", buffers, ", tile, ", out.index("rows", rows), ", ", sizes, ", ",
               out.index("levels", std::countr_zero<unsigned>(run)), ");");
    } else {
      out.line("SHARED_ARRAY(ix, splits, 2);");
      out.line("merge_runs(", buffers, ", tile, splits, ", sizes, ", ",
               out.index("width", int64_t{tile} << (pass - 1)), ");");
    }
    Launch& launch = generated.launches.emplace_back(
        out.finish("sort", ceil_div(rows * runs, tile / run), threads));
    for (Parameter& parameter : launch.parameters) {
      if (parameter.type == Parameter::Type::Buffer)
        parameter.value = parameter.value == 0 ? from : to;
    }
    from = to;
  }
  return generated;
}

}  // namespace strida::detail::codegen
