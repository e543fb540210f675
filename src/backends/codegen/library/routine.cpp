// The routines of ir/library/routines. A small matrix is one thread's, and a large one a block's.
#include <utility>

#include "backends/codegen/library/calls.hpp"
#include "backends/codegen/schedule/schedules.hpp"
#include "embedded/complex_text.hpp"
#include "embedded/elimination_text.hpp"
#include "embedded/orthogonal_text.hpp"
#include "embedded/real_text.hpp"
#include "embedded/routine_text.hpp"

namespace strida::detail::codegen {
namespace {

enum class Worker {
  Registers,   ///< A thread, with the sizes compiled in and every loop unrolled.
  Group,       ///< One thread or a few, with the sizes compiled in and an array in shared memory.
  Thread,      ///< With a private array.
  LongThread,  ///< With an array in a workspace, interleaved with those of its block.
  Block,       ///< With an array in a workspace.
};

/// How the matrices are shared out.
struct Crew {
  Worker worker;
  int threads;    ///< In a block.
  int lanes = 1;  ///< The threads of one matrix.

  int matrices() const { return threads / lanes; }
};

/// Two groups in a warp then read their rows from different banks, and so do single threads.
int64_t group_pitch(const Worksheet& sheet, int lanes) {
  return lanes == 1 ? sheet.size() | 1 : ceil_div(sheet.size(), 32) * 32 + 16;
}

/// A filter takes its line through registers, in runs whose loads do not wait for one another.
constexpr int filtered_run = 16;

bool streams(const Worksheet& sheet) {
  constexpr int64_t most_coefficients = 32;
  return sheet.options.routine == Routine::Filter && sheet.k <= most_coefficients;
}

std::optional<Crew> in_shared_memory(const Worksheet& sheet, const Limits& limits) {
  // The groups of a block meet at its barriers, so what iterates for as long as it needs has none.
  const bool iterates = sheet.options.routine > Routine::Qr;
  const int lanes = iterates ? 1 : power_of_two_for(std::max(sheet.n, sheet.k), 32);
  const int64_t room = limits.shared_bytes / (group_pitch(sheet, lanes) * size_of(sheet.dtype));
  const int most = std::min(limits.most_threads, iterates ? limits.lockstep : 128) / lanes;
  const auto groups = static_cast<int>(std::min<int64_t>(room, most));
  if (groups == 0 || 4 * groups * lanes < limits.lockstep) return std::nullopt;
  return Crew{Worker::Group, groups * lanes, lanes};
}

Crew crew_for(const Worksheet& sheet, const Limits& limits) {
  constexpr int64_t longest_side = 16;
  constexpr int64_t most_private = 1024;
  constexpr int64_t most_register_bytes = 800;
  const int threads = std::min(limits.most_threads, limits.is_cpu ? 16 : 64);
  if (streams(sheet)) return {Worker::Registers, std::min(threads, limits.lockstep)};
  if (is_recurrence(sheet.options.routine))
    return {sheet.size() <= most_private ? Worker::Thread : Worker::LongThread, threads};
  const int64_t side = std::max({sheet.m, sheet.n, sheet.k});
  const bool is_many = sheet.count() >= many_matrices;
  if (is_many && side <= longest_side && sheet.size() * size_of(sheet.dtype) <= most_register_bytes)
    return {Worker::Registers, threads};
  if (is_many && side <= 2 * longest_side && !limits.is_cpu) {
    if (const std::optional<Crew> crew = in_shared_memory(sheet, limits)) return *crew;
  }
  if (side <= longest_side) return {Worker::Thread, threads};
  // A CPU's block is one core's anyway, and is quicker with no barriers.
  if (limits.is_cpu) return {Worker::Block, 1};
  const bool is_wide = std::max(sheet.n, sheet.k) > 64;
  const int all = is_wide ? std::min(limits.most_threads, 256) : threads;
  return {Worker::Block, all, all};
}

class SheetWriter {
 public:
  SheetWriter(Writer& out, const Worksheet& sheet, const Crew& crew)
      : out_(out), sheet_(sheet), crew_(crew), stages_(sheet.moves.size(), absent) {}

  /// Threads that each read a matrix of their own would use a part of every sector. So where a
  /// block's matrices are one run of memory, it moves that through shared memory.
  void stage_what_fits(int shared_bytes) {
    const int64_t room = shared_bytes / size_of(sheet_.dtype);
    int64_t used[2] = {};  // Results take the operands' place.
    for (size_t i = 0; i < sheet_.moves.size(); ++i) {
      const Worksheet::Move& move = sheet_.moves[i];
      int64_t& start = used[move.is_result ? 1 : 0];
      const int64_t end = start + crew_.threads * pitch(move);
      if (is_one_run(i) && move.dtype == sheet_.dtype && end <= room)
        stages_[i] = std::exchange(start, end);
    }
    if (const int64_t most = std::max(used[0], used[1]); most > 0)
      out_.line("SHARED_ARRAY(", type_name(sheet_.dtype), ", stage, ", most, ");");
  }

  /// Threads past the last matrix work on it again and store nothing, so all reach each barrier.
  void write() {
    const std::string count = out_.index("count", sheet_.count());
    out_.line("const ix first = (ix)BLOCK * ", crew_.matrices(), ", own = THREAD / ", crew_.lanes,
              ";");
    out_.line("const ix here = ", count, " - first < ", crew_.matrices(), " ? ", count,
              " - first : ", crew_.matrices(), ";");
    out_.line("const ix place = own < here ? own : here - 1, matrix = first + place;");
    out_.unflatten("matrix", axes_between(0, sheet_.stack.extents.size()), sheet_.stack.extents);
    out_.line("Sheet s;");
    for (int i = 0; i < Worksheet::arrays; ++i)
      out_.line("s.", "abcde"[i], " = w + ", size(text("start", i), sheet_.starts[i]), " * STEP;");
    out_.line("s.m = ", size("m", sheet_.m), "; s.n = ", size("n", sheet_.n),
              "; s.k = ", size("k", sheet_.k), "; s.flags = ", sheet_.options.flags, ";");
    write_runs(false);
    barrier_if_staged();
    write_moves(false);
    barrier_if_staged();
    out_.line("SYNC();");
    if (streams(sheet_)) {
      write_stream();
    } else {
      write_call();
    }
    out_.line("SYNC();");
    out_.block("if (own < here)", [&] { write_moves(true); });
    barrier_if_staged();
    write_runs(true);
  }

 private:
  void write_call() {
    const std::string count = out_.index("count", sheet_.count());
    const std::string run = text("run_", info(sheet_.options.routine).name, "(s)");
    if (*info(sheet_.options.blamed).failure == '\0') {
      out_.line(run, ";");
    } else {
      out_.line("if (", run, ") ",
                out_.failure("matrix", count,
                             first_routine_fault + static_cast<int>(sheet_.options.blamed)));
    }
  }

  void write_stream() {
    const size_t result = sheet_.moves.size() - 2;
    const std::string length = out_.index("length", sheet_.moves[0].columns);
    out_.line("ix done = 0;");
    for (const int run : {filtered_run, 1}) {
      out_.block(text("for (s.n = ", run, "; own < here && done + ", run, " <= ", length,
                      "; done += ", run, ")"),
                 [&] {
                   const auto move = [&](size_t i) {
                     const std::string element =
                         text(buffer(i), "[", offset_in(out_, sheet_.stack, i),
                              " + (sx)(done + j) * (sx)",
                              out_.index(text("column", i), sheet_.moves[i].column_stride), "]");
                     out_.line("LOOP(j, 0, ", run, ") ",
                               copy(sheet_.moves[i], element, "ITEM(s.a, j)"), ";");
                   };
                   move(0);
                   out_.line("run_lfilter(s);");
                   move(result);
                 });
    }
  }

  static std::string copy(const Worksheet::Move& move, const std::string& element,
                          const std::string& cell) {
    const std::string& from = move.is_result ? cell : element;
    const std::string value =
        !is_complex(move.dtype)
            ? text(move.is_result ? "real_of(" : "from_real(", from, ")")
            : text(move.is_result ? text("make_", type_name(move.dtype)) : "from_parts", "(", from,
                   ".re, ", from, ".im)");
    return text(move.is_result ? element : cell, " = ", value);
  }

  /// An odd one puts the threads' elements in different banks.
  static int64_t pitch(const Worksheet::Move& move) { return move.size() | 1; }

  bool is_one_run(size_t i) const {
    const Worksheet::Move& move = sheet_.moves[i];
    const auto is_dense = [](int64_t outer, int64_t outer_stride, int64_t inner, int64_t stride) {
      return (inner == 1 || stride == 1) && (outer == 1 || outer_stride == inner);
    };
    return move.size() > 1 && sheet_.stack.strides[i] == Strides{move.size()} &&
           (is_dense(move.rows, move.row_stride, move.columns, move.column_stride) ||
            is_dense(move.columns, move.column_stride, move.rows, move.row_stride));
  }

  std::string size(const std::string& name, int64_t value) {
    return crew_.worker <= Worker::Group ? text(value) : text("(Int)", out_.index(name, value));
  }

  std::string buffer(size_t i) {
    const Worksheet::Move& move = sheet_.moves[i];
    return out_.buffer(static_cast<int>(i), move.dtype, move.is_result, false);
  }

  void barrier_if_staged() {
    if (std::ranges::max(stages_) != absent) out_.line("BARRIER();");
  }

  void write_runs(bool results) {
    for (size_t i = 0; i < sheet_.moves.size(); ++i) {
      const Worksheet::Move& move = sheet_.moves[i];
      if (move.is_result != results || stages_[i] == absent) continue;
      const std::string element = text(buffer(i), "[first * ", move.size(), " + at]");
      const std::string staged =
          text("stage[", stages_[i], " + at",
               pitch(move) == move.size() ? "" : text(" + at / ", move.size()), "]");
      out_.unrolled("k", static_cast<int>(move.size()), [&] {
        out_.line("const ix at = k * ", crew_.threads, " + THREAD;");
        out_.line("if (at < here * ", move.size(), ") ", results ? element : staged, " = ",
                  results ? staged : element, ";");
      });
    }
  }

  void write_moves(bool results) {
    for (size_t i = 0; i < sheet_.moves.size(); ++i) {
      const Worksheet::Move& move = sheet_.moves[i];
      if (move.is_result != results || (streams(sheet_) && move.array == 0)) continue;
      const std::string rows = size(text("rows", i), move.rows);
      const std::string columns = size(text("columns", i), move.columns);
      const std::string element =
          text(stages_[i] == absent ? text(buffer(i), "[", offset_in(out_, sheet_.stack, i))
                                    : text("stage[", stages_[i], " + (sx)place * ", pitch(move)),
               " + i * ", size(text("row", i), move.row_stride), " + j * ",
               size(text("column", i), move.column_stride), "]");
      const std::string cell = text("CELL(s.", "abcde"[move.array], ", ", columns, ", i, j)");
      out_.line("CELLS(", rows, ", ", columns, ", ", copy(move, element, cell), ")");
    }
  }

  Writer& out_;
  const Worksheet& sheet_;
  Crew crew_;
  std::vector<int64_t> stages_;  ///< Where each move's run starts in shared memory, if it is there.
};

void define_routines(Writer& out, const Worksheet& sheet, const Crew& crew) {
  constexpr const char* spaces[] = {"", "SHARED ", "", "GLOBAL ", "GLOBAL "};
  constexpr const char* loops[] = {"UNROLL", "", "ROLLED", "ROLLED", "ROLLED"};
  const auto worker = static_cast<int>(crew.worker);
  out.define("#define IS_DOUBLE ", is_double(sheet.dtype) ? 1 : 0, "\n#define LANES ", crew.lanes,
             "\n#define IS_SHARED ", crew.worker == Worker::Group ? 1 : 0, "\n#define ARRAY ",
             spaces[worker], "Num*\n#define STEP ",
             crew.worker == Worker::LongThread ? crew.threads : 1, "\n#define LOOPS ",
             loops[worker], "\n", routine_text, is_complex(sheet.dtype) ? complex_text : real_text,
             elimination_text);
  if (sheet.options.routine >= Routine::Qr && sheet.options.routine <= Routine::Svd)
    out.define(orthogonal_text);
}

}  // namespace

Generated generate_routine(const LibraryCall& call, const Limits& limits) {
  Worksheet sheet(call);
  if (streams(sheet)) {
    for (int i = 1; i <= Worksheet::arrays; ++i) sheet.starts[i] += filtered_run - sheet.n;
    sheet.n = filtered_run;
  }
  const Crew crew = crew_for(sheet, limits);
  const int64_t blocks = ceil_div(sheet.count(), crew.matrices());
  const int64_t block_size = sheet.size() * crew.matrices();
  const bool has_workspace = crew.worker >= Worker::LongThread;

  Generated generated;
  constexpr const char* workers[] = {"in a thread's registers", "in shared memory", "in a thread",
                                     "in a thread", "in a block"};
  generated.schedule =
      text(info(sheet.options.routine).name, ", each ", workers[static_cast<int>(crew.worker)]);
  Writer out = writer_for(call, has_workspace ? blocks * block_size : 0);
  SheetWriter writer(out, sheet, crew);
  define_routines(out, sheet, crew);
  if (has_workspace) {
    generated.workspace_bytes.push_back(blocks * block_size * size_of(sheet.dtype));
    out.line("ARRAY w = (ARRAY)",
             out.pointer("workspace", static_cast<int>(sheet.moves.size()), sheet.dtype),
             " + (ix)BLOCK * ", out.index("block_size", block_size), " + THREAD / LANES;");
  } else if (crew.worker == Worker::Group) {
    out.line("SHARED_ARRAY(Num, sheets, ", crew.matrices() * group_pitch(sheet, crew.lanes), ");");
    out.line("ARRAY w = sheets + THREAD / LANES * ", group_pitch(sheet, crew.lanes), ";");
  } else if (crew.worker == Worker::Registers) {
    out.line("Num w[", sheet.size(), "];");
    if (!limits.is_cpu && !streams(sheet)) writer.stage_what_fits(limits.shared_bytes);
  } else {
    out.line("Num w[", std::max(power_of_two_for(sheet.size(), 1024), 128), "];");
  }
  writer.write();
  generated.launches.push_back(out.finish(generated.schedule, blocks, crew.threads));
  return generated;
}

}  // namespace strida::detail::codegen
