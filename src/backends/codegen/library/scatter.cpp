// Sums are atomic. Where different values may go to one place, the last must stay: so one launch
// clears an entry for each place that is named, another raises it to the last position that names
// it, and the third writes that position's value. The entries are an array over all the places, or
// a hash table where the indices name few of them. No launch touches more than the indices do.
#include <bit>

#include "backends/codegen/library/calls.hpp"
#include "backends/codegen/schedule/schedules.hpp"
#include "embedded/scatter_text.hpp"

namespace strida::detail::codegen {
namespace {

constexpr int winners = 3;  // The buffer after the operands.

enum class Phase { Clear, Raise, WriteWinners, Write, Add };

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
    const int64_t most = std::max(call.operands[0].layout.shape()[call.attributes.axis],
                                  slots != 0 ? plan.places : 0);
    dtype = most > UINT32_MAX ? DType::UInt64 : DType::UInt32;
  }

  int64_t slots = 0;  ///< Of a hash table, each a key and a position; 0 for an array of positions.
  int64_t words;
  DType dtype;
};

Launch clear_table(const Entries& entries, const Limits& limits) {
  const int threads = std::min(256, limits.most_threads);
  Writer out(entries.words >= (int64_t{1} << 30));
  out.line("const ix word = (ix)BLOCK * ", threads, " + THREAD;");
  out.line("if (word < ", out.index("words", entries.words), ") ",
           out.buffer(winners, entries.dtype, true, false), "[word] = 0;");
  return out.finish("clear", ceil_div(entries.words, threads), threads);
}

void write_point(Writer& out, const LibraryCall& call, const Scattering& plan, Phase phase) {
  const auto offset = [&](Scattering::Operand operand) {
    return offset_in(out, plan.nest, operand);
  };
  const Entries entries(call, plan);
  const std::string orders = type_name(entries.dtype);
  const auto winner = [&] {
    const std::string words = out.buffer(winners, entries.dtype, true, false);
    const std::string place = text("place + ", offset(Scattering::Place));
    out.define(scatter_text, "RAISE_BY_EXCHANGE(", orders, ")\n");
    if (entries.slots == 0) return text(words, "[", place, "]");
    out.define("FIND_ENTRY(", orders, ")\n");
    return text("*find_entry(", words, ", ", out.index("slots", entries.slots), ", ", place, ")");
  };
  if (phase == Phase::Clear) return out.line(winner(), " = 0;");
  if (phase == Phase::Raise)
    return out.line("raise_atomically(&", winner(), ", ", offset(Scattering::Order), ");");
  DType dtype = call.result().dtype;
  if (!is_inexact(dtype) || is_half(dtype)) dtype = integer_type(size_of(dtype), false);
  const std::string value =
      text(out.buffer(1, dtype, false, false), "[", offset(Scattering::Values), "]");
  const std::string target =
      text(out.buffer(2, dtype, true, false), "[(sx)(place * ", out.index("step", plan.step),
           ") + ", offset(Scattering::Target), "]");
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
  if (phase == Phase::Clear || phase == Phase::Raise) nest = over_indices(nest);
  const int64_t points = product(nest.extents);
  const int threads = std::min(256, limits.most_threads);
  constexpr int count = 4;  // Points for a thread, whose indices it loads together.
  const DType index_type = call.operands[0].dtype;
  Writer out = writer_for(call, plan.places);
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
    out.line("places[u] = ", out.position(held, index_type, length, call.attributes.indexer), ";");
  });
  each_point([&] {
    out.line("const ix place = places[u];");
    out.block("if (live && place < length)", [&] { write_point(out, call, plan, phase); });
  });
  return out.finish(name_of(call.attributes.type), ceil_div(points, int64_t{count} * threads),
                    threads);
}

}  // namespace

Generated generate_scatter(const LibraryCall& call, const Limits& limits) {
  const Scattering plan(call);
  const auto launch = [&](Phase phase) { return write_phase(call, plan, phase, limits); };
  if (call.attributes.type == CallAttributes::Type::ScatterAdd)
    return {{launch(Phase::Add)}, {}, "atomic sums"};
  if (!plan.may_differ) return {{launch(Phase::Write)}, {}, "plain stores"};
  const Entries entries(call, plan);
  return {{entries.slots != 0 ? clear_table(entries, limits) : launch(Phase::Clear),
           launch(Phase::Raise), launch(Phase::WriteWinners)},
          {static_cast<size_t>(entries.words) * size_of(entries.dtype)},
          "the last index to each place, in 3 launches"};
}

}  // namespace strida::detail::codegen
