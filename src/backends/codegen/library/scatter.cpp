// Sums are atomic. Where different values may go to one place, the last must stay: so one launch
// clears an entry for each place, another raises it to the last position that names
// it, and the third writes that position's value. The entries are an array over all the places, or
// a hash table where the indices name few of them. So there are at most 32 for each index.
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
    dtype = most > UINT32_MAX ? DType::UInt64 : DType::UInt32;
  }

  int64_t slots = 0;  ///< Of a hash table, each a key and a position; 0 for an array of positions.
  int64_t words;
  DType dtype;
};

Launch clear_entries(const Entries& entries, const Limits& limits) {
  const int threads = std::min(256, limits.most_threads);
  Writer out(entries.words >= (int64_t{1} << 30));
  out.line("const ix word = (ix)BLOCK * ", threads, " + THREAD;");
  out.line("if (word < ", out.index("words", entries.words), ") ",
           out.buffer(winners, entries.dtype, true, false), "[word] = 0;");
  return out.finish("clear", ceil_div(entries.words, threads), threads);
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
    return out.line("raise_atomically(&", winner(), ", ", offset(Scattering::Order), ");");
  DType dtype = plan.dtype;
  if (!is_inexact(dtype) || is_half(dtype)) dtype = integer_type(size_of(dtype), false);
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
  out.line(
      phase == Phase::Write ? "" : text("if (", winner(), " == ", offset(Scattering::Order), ") "),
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
  const auto each_point = [&](const auto& body) {
    out.unrolled("u", count, [&] {
      out.line("const ix point = ((ix)BLOCK * ", count, " + u) * ", threads, " + THREAD;");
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
    out.block("if (live && place < length)", [&] { write_point(out, call, plan, phase); });
  });
  return out.finish(call.op->name, ceil_div(points, int64_t{count} * threads), threads);
}

}  // namespace

Generated generate_scatter(const LibraryCall& call, const Limits& limits) {
  const Scattering plan(call);
  const auto launch = [&](Phase phase) { return write_phase(call, plan, phase, limits); };
  if (plan.adds) return {{launch(Phase::Add)}, {}, "atomic sums"};
  if (!plan.may_differ) return {{launch(Phase::Write)}, {}, "plain stores"};
  const Entries entries(call, plan);
  return {{clear_entries(entries, limits), launch(Phase::Raise), launch(Phase::WriteWinners)},
          {static_cast<size_t>(entries.words) * size_of(entries.dtype)},
          "the last index to each place, in 3 launches"};
}

}  // namespace strida::detail::codegen
