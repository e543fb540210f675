// Sums are atomic. Where different values may go to one place, the last must stay: so one launch
// clears an entry for each place, another raises it to the last position that names
// it, and the third writes that position's value. The entries are an array over all the places, or
// a hash table where the indices name few of them. So there are at most 32 for each index. An entry
// counts positions from 1.
#include <bit>

#include "backends/codegen/library/calls.hpp"
#include "backends/codegen/schedule/schedules.hpp"
#include "embedded/scatter_text.hpp"
#include "ir/library/scattering.hpp"

namespace strida::detail::codegen {
namespace {

constexpr int winners = 3;  // The buffer after the operands.

enum class Phase { Raise, WriteWinners, Write, Add };

/// The nest with one point for each index.
LoopNest over_indices(LoopNest nest) {
  for (size_t axis = 0; axis < nest.extents.size(); ++axis) {
    if (nest.strides[Scattering::Place][axis] == 0 && nest.strides[Scattering::Order][axis] == 0)
      nest.extents[axis] = 1;
  }
  return nest;
}

/// The memory in which the last position to name each place is found.
struct Entries {
  Entries(const LibraryCall& call, const Scattering& plan) {
    const auto indices = static_cast<uint64_t>(product(over_indices(plan.nest).extents));
    const auto roomy = static_cast<int64_t>(std::bit_ceil(2 * indices));
    if (8 * roomy <= plan.places && roomy <= UINT32_MAX) slots = roomy;
    words = slots != 0 ? 2 * slots : plan.places;
    const int64_t most =
        std::max(call.operands[0].layout.shape()[plan.axes.first], slots != 0 ? plan.places : 0);
    dtype = most >= UINT32_MAX ? DType::UInt64 : DType::UInt32;
    if (slots != 0 || plan.nest.extents.size() > 1) return;
    // Atomics that miss the cache take four times as long, so it pays to read the indices again.
    constexpr int64_t cached_bytes = 24 << 20;
    constexpr int64_t most_windows = 12;
    const int64_t needed = ceil_div(words * size_of(dtype), cached_bytes);
    are_dense = plan.places <= 4 * plan.nest.extents[0];
    if (are_dense && needed <= most_windows) windows = needed;
  }

  int64_t slots = 0;  ///< Of a hash table, each a key and a position; 0 for an array of positions.
  int64_t words;
  DType dtype;
  int64_t windows = 1;  ///< They are raised a part at a time, in so many sweeps over the indices.
  /// So many are named that it is quicker to go through them than through the indices.
  bool are_dense = false;
};

/// The dtype as which values are moved.
DType moved_type(DType dtype) {
  return !is_inexact(dtype) || is_half(dtype) ? integer_type(size_of(dtype), false) : dtype;
}

/// The target's offset for `place`, which is a row-major position over these axes.
std::string offset_of_place(Writer& out, const LoopNest& named) {
  // The position over the axes up to each one counts in full, less what the next has counted of it.
  std::string offset = "0";
  int64_t inner = 1;
  int64_t counted = 0;
  for (size_t axis = named.extents.size(); axis-- > 0;) {
    const int64_t stride = named.strides[0][axis];
    offset += text(" + ", inner == 1 ? "place" : out.quotient("place", text("inner", axis), inner),
                   " * ", out.index(text("step", axis), stride - counted));
    inner *= named.extents[axis];
    counted = wrapping_product(stride, named.extents[axis]);
  }
  return offset;
}

void write_point(Writer& out, const LibraryCall& call, const Scattering& plan, Phase phase) {
  const auto offset = [&](Scattering::Walker operand) {
    return offset_in(out, plan.nest, operand);
  };
  const Entries entries(call, plan);
  const std::string word = type_name(entries.dtype);
  const auto winner = [&] {
    const std::string words = out.buffer(winners, entries.dtype, true, false);
    const std::string place = text("place + ", offset(Scattering::Place));
    out.define(scatter_text, "RAISE_BY_EXCHANGE(", word, ")\n");
    if (entries.slots == 0) return text(words, "[", place, "]");
    out.define("FIND_ENTRY(", word, ")\n");
    return text("*find_entry(", words, ", ", out.index("slots", entries.slots), ", ", place, ")");
  };
  if (phase == Phase::Raise)
    return out.line("raise_atomically(&", winner(), ", (", word, ")", offset(Scattering::Order),
                    " + 1);");
  const DType dtype = moved_type(plan.dtype);
  const std::string value =
      text(out.buffer(1, dtype, false, false), "[", offset(Scattering::Values), "]");
  const std::string target =
      text(out.buffer(2, dtype, true, false), "[(sx)(", offset_of_place(out, plan.named), ") + ",
           offset(Scattering::Target), "]");
  if (phase == Phase::Add) {
    if (is_floating(dtype)) {
      out.define("#if !HAS_FLOATING_ATOMICS\n", scatter_text, "ADD_BY_EXCHANGE(",
                 dtype == DType::Float32 ? "f32, i32, u32" : "f64, i64, u64", ")\n#endif\n");
    }
    return out.line("add_atomically_", type_name(dtype), "(&", target, ", ", value, ");");
  }
  out.line(phase == Phase::Write
               ? ""
               : text("if (", winner(), " == ", offset(Scattering::Order), " + 1) "),
           target, " = ", value, ";");
}

Launch write_phase(const LibraryCall& call, Scattering plan, Phase phase, const Limits& limits) {
  LoopNest& nest = plan.nest;
  if (phase == Phase::Raise) nest = over_indices(nest);
  const int64_t points = product(nest.extents);
  const int threads = std::min(256, limits.most_threads);
  constexpr int count = 4;  // Points for a thread, whose indices it loads together.
  const DType index_type = call.operands[0].dtype;
  Writer out = writer_for(call, std::max(plan.places, points));
  const int64_t blocks = ceil_div(points, int64_t{count} * threads);
  const int64_t windows = phase == Phase::Raise ? Entries(call, plan).windows : 1;
  out.line("const ix window = ", windows == 1 ? "0" : out.quotient("BLOCK", "blocks", blocks),
           ", block = BLOCK", windows == 1 ? "" : " - window * " + out.index("blocks", blocks),
           ";");
  const std::string is_own = windows == 1 ? ""
                                          : " && place - window * width < " +
                                                out.index("width", ceil_div(plan.length, windows));
  const auto each_point = [&](const auto& body) {
    out.unrolled("u", count, [&] {
      out.line("const ix point = (block * ", count, " + u) * ", threads, " + THREAD;");
      out.line("const bool live = point < ", out.index("points", points), ";");
      out.unflatten("point", axes_between(0, nest.extents.size()), nest.extents);
      body();
    });
  };
  const std::string length = out.index("length", plan.length);
  out.line("ix places[", count, "];");
  each_point([&] {
    const std::string held = text("live ? ", out.buffer(0, index_type, false, false), "[",
                                  offset_in(out, nest, Scattering::Indices), "] : 0");
    out.line("places[u] = ", out.position(held, index_type, length, plan.axes.indexer), ";");
  });
  each_point([&] {
    out.line("const ix place = places[u];");
    out.block("if (live && place < length" + is_own + ")",
              [&] { write_point(out, call, plan, phase); });
  });
  return out.finish(call.op->name, windows * blocks, threads);
}

/// Each place fetches the value that has won it, so only those reads are scattered.
Launch fetch_winners(const LibraryCall& call, const Scattering& plan, const Entries& entries,
                     const Limits& limits) {
  const int threads = std::min(256, limits.most_threads);
  const DType dtype = moved_type(plan.dtype);
  Writer out = writer_for(call);
  out.line("const ix place = (ix)BLOCK * ", threads, " + THREAD;");
  out.line("const ix winner = place < ", out.index("length", plan.length), " ? ",
           out.buffer(winners, entries.dtype, false, false), "[place] : 0;");
  out.line("if (winner != 0) ", out.buffer(2, dtype, true, false), "[(sx)(",
           offset_of_place(out, plan.named), ")] = ", out.buffer(1, dtype, false, false),
           "[(sx)((winner - 1) * ", out.index("apart", plan.nest.strides[Scattering::Values][0]),
           ")];");
  return out.finish("fetch", ceil_div(plan.length, threads), threads);
}

/// Whether it adds one integer many times to few places.
bool only_counts(const Scattering& plan) {
  const LoopNest& nest = plan.nest;
  return is_integer(plan.dtype) && nest.extents.size() == 1 && plan.length <= most_shared_counts &&
         nest.strides[Scattering::Values][0] == 0 && nest.strides[Scattering::Target][0] == 0 &&
         nest.extents[0] >= 16 * plan.length;
}

/// Each block counts in shared memory, and adds to the target once.
Launch count_in_blocks(const LibraryCall& call, const Scattering& plan, const Limits& limits) {
  constexpr int count = 8;
  const int threads = std::min(256, limits.most_threads);
  const int64_t points = plan.nest.extents[0];
  const int64_t blocks =
      std::max(std::min(ceil_div(points, std::max(8 * plan.length, int64_t{count} * threads)),
                        int64_t{8} * limits.compute_units),
               ceil_div(points, INT32_MAX));
  const DType index_type = call.operands[0].dtype;
  const DType dtype = moved_type(plan.dtype);
  Writer out = writer_for(call);
  const std::string each_place =
      text("for (ix place = THREAD; place < ", out.index("length", plan.length),
           "; place += ", threads, ") ");
  out.line("SHARED_ARRAY(u32, counts, ", plan.length <= 2048 ? 2048 : most_shared_counts, ");");
  out.line(each_place, "counts[place] = 0;");
  out.line("BARRIER();");
  out.block(text("for (ix first = (ix)BLOCK * ", count * threads, " + THREAD; first < ",
                 out.index("points", points),
                 "; first += ", out.index("sweep", blocks * count * threads), ")"),
            [&] {
              out.line("ix places[", count, "];");
              out.unrolled("u", count, [&] {
                out.line("const ix a0 = first + u * ", threads, ";");
                const std::string held =
                    text("a0 < points ? ", out.buffer(0, index_type, false, false), "[",
                         offset_in(out, plan.nest, Scattering::Indices), "] : 0");
                out.line("places[u] = ",
                         out.position(held, index_type, "length", plan.axes.indexer), ";");
              });
              out.unrolled("u", count, [&] {
                out.line("if (first + u * ", threads,
                         " < points && places[u] < length) count_atomically(&counts[places[u]]);");
              });
            });
  out.line("BARRIER();");
  out.line(each_place, "if (counts[place] != 0) add_atomically_", type_name(dtype), "(&",
           out.buffer(2, dtype, true, false), "[(sx)(", offset_of_place(out, plan.named),
           ")], counts[place] * ", out.buffer(1, dtype, false, false), "[0]);");
  return out.finish("count", blocks, threads);
}

}  // namespace

Generated generate_scatter(const LibraryCall& call, const Limits& limits) {
  const Scattering plan(call);
  const auto launch = [&](Phase phase) { return write_phase(call, plan, phase, limits); };
  if (plan.adds && only_counts(plan))
    return {{count_in_blocks(call, plan, limits)}, {}, "counts in shared memory"};
  if (plan.adds) return {{launch(Phase::Add)}, {}, "atomic sums"};
  if (!plan.may_differ) return {{launch(Phase::Write)}, {}, "plain stores"};
  const Entries entries(call, plan);
  return {{clearing(winners, entries.dtype, entries.words, limits), launch(Phase::Raise),
           entries.are_dense ? fetch_winners(call, plan, entries, limits)
                             : launch(Phase::WriteWinners)},
          {static_cast<size_t>(entries.words) * size_of(entries.dtype)},
          "the last index to each place, in 3 launches"};
}

}  // namespace strida::detail::codegen
