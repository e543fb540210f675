#include "backends/codegen/emit/reduction_code.hpp"

#include <algorithm>

#include "backends/codegen/emit/lanes.hpp"
#include "backends/codegen/emit/reducer_code.hpp"
#include "backends/codegen/schedule/schedules.hpp"

namespace strida::detail::codegen {
namespace {

class ReductionWriter {
 public:
  ReductionWriter(const Kernel& kernel, const RowGroups& groups)
      : kernel_(kernel),
        groups_(groups),
        code_(kernel),
        out_(code_.out),
        scan_(scan_of(kernel)),
        reads_ahead_(groups.reads_ahead && scan_ != absent),
        rows_(code_, groups.dense_rows ? Lanes{} : lanes(1),
              [this] {
                out_.line("const bool live = has_tile", only_first_ ? " && thread == 0;" : ";");
              }),
        elements_(code_, lanes(groups.unroll), [this] { locate_vector(own_vector()); }) {
    // Ragged rows and idle threads reach a little past the true counts.
    if (groups.row_blocks() * groups.tiles_per_block > INT32_MAX / 2 ||
        groups.vectors_per_row > INT32_MAX / 2)
      out_ = Writer(true);
    if (groups.locates_later || groups.joins_adjacent) code_.share_indices();
  }

  Launch write(Part part) {
    define_row_groups(out_, groups_);
    locate_row_tile();
    const std::vector<Stage> stages = stages_of(kernel_, code_.analysis);
    for (const Stage& stage : stages) {
      compute_row_values(stage.row_values);
      if (!stage.reductions.empty()) reduce(stage);
      if (part == Part::Partials) {
        save_partials(stage);
        break;
      }
    }
    if (part == Part::Whole) finish(stages.back());
    return out_.finish(groups_.describe(), groups_.row_blocks() * groups_.splits,
                       groups_.threads());
  }

 private:
  Lanes lanes(int count) const {
    return {.axis = static_cast<int>(groups_.axis),
            .width = groups_.width,
            .count = count,
            .ragged = kernel_.extents[groups_.axis] % groups_.width != 0 || groups_.head != 0,
            .head = {groups_.head, {}, {}},
            .shuffles = groups_.shifts_stores,
            .joins_adjacent = groups_.joins_adjacent,
            .owned_places = groups_.overlap == 0 ? 0 : groups_.block_step()};
  }

  std::string row_of_lane() const { return groups_.dense_rows ? "0" : "k"; }

  /// Declares the coordinates of some axes, the last of which vectors may lie along.
  void unflatten(const std::string& position, size_t first, size_t last) {
    const bool in_vectors = last == groups_.axis + 1;
    out_.unflatten(
        position, axes_between(first, last), kernel_.extents,
        in_vectors ? ceil_div(kernel_.extents[groups_.axis] + groups_.head, groups_.width) : 0);
    if (!in_vectors) return;
    out_.line("const ix a", groups_.axis, " = along * ", groups_.width,
              groups_.head == 0 ? "" : " - " + out_.index("head", groups_.head), ";");
  }

  void locate_row_tile() {
    int pool = 0;
    for (int value = 0; value < std::ssize(kernel_.instructions); ++value) {
      if (kernel_.instructions[value].has_reducer())
        pool = std::max(pool, ReducerCode(code_, groups_, value).pool_bytes());
    }
    if (pool > 0) out_.line("SHARED_ARRAY(u64, pool, ", ceil_div(pool, 8), ");");
    std::string block = "(ix)BLOCK";
    if (groups_.splits > 1) {
      out_.line("const ix split = ", out_.quotient("BLOCK", "row_blocks", groups_.row_blocks()),
                ";");
      out_.line("const ix first = split * ", out_.index("chunk", groups_.chunk), ";");
      out_.line("const ix last = first + chunk < ",
                out_.index("vectors_per_row", groups_.vectors_per_row),
                " ? first + chunk : vectors_per_row;");
      block = text("(BLOCK - split * ", out_.index("row_blocks", groups_.row_blocks()), ")");
    } else {
      out_.line("const ix first = 0, last = ",
                out_.index("vectors_per_row", groups_.vectors_per_row), ";");
    }
    const int row_tiles = groups_.tiles_per_block;
    // Spelt out where one is trivial, so that a CPU's compiler sees which is the same for all
    // lanes.
    const int inner = groups_.dense_rows ? groups_.threads_per_row : row_tiles;
    const std::string fast = inner == 1                   ? "0"
                             : inner == groups_.threads() ? "THREAD"
                                                          : text("THREAD % ", inner);
    const std::string slow = inner == 1                   ? "THREAD"
                             : inner == groups_.threads() ? "0"
                                                          : text("THREAD / ", inner);
    out_.line("const u32 thread = ", groups_.dense_rows ? fast : slow, ";");
    out_.line("const u32 place = ", groups_.dense_rows ? slow : fast, ";");
    out_.line("const ix row_tile = ", block, " * ", groups_.block_step(), " + place",
              groups_.overlap == 0 ? "" : text(" - ", groups_.overlap), ";");
    out_.line("const bool has_tile = row_tile < ", out_.index("row_tiles", groups_.row_tiles), ";");
    if (kernel_.outer_rank > 0) unflatten("row_tile", 0, kernel_.outer_rank);
  }

  /// The number of the thread's vector `u` in an iteration.
  std::string own_vector() const {
    if (groups_.locates_later) return "stretch + u";
    // A thread scans a column's consecutive vectors itself; otherwise neighbours take neighbours.
    const bool consecutive = scan_ != absent && !groups_.dense_rows;
    return text(groups_.resident ? "" : "start + ",
                consecutive ? text("thread * ", groups_.unroll, " + u")
                            : text("thread + u * ", groups_.threads_per_row));
  }

  void locate_vector(const std::string& number, const char* end = "last") {
    out_.line("const ix vector = ", number, ";");
    out_.line("const bool live = has_tile", groups_.locates_later ? "" : text(" && vector < ", end),
              ";");
    unflatten("vector", kernel_.outer_rank, kernel_.rank());
  }

  void compute_row_values(const std::vector<int>& values) {
    std::vector<int> kept = values;
    std::erase_if(kept, [&](int value) {
      const Instruction::Type type = kernel_.instructions[value].type;
      return type == Instruction::Type::Argument || type == Instruction::Type::Literal;
    });
    if (kept.empty()) return;
    for (const int value : kept)
      out_.line(type_name(kernel_.instructions[value].dtype), " row", value, "[", groups_.rows(),
                "];");
    rows_.fetch(kept);
    rows_.for_each_lane([&] {
      code_.declare_values(kept);
      for (const int value : kept) out_.line("row", value, "[k] = ", code_.name(value), ";");
    });
    for (const int value : kept) code_.rename(value, text("row", value, "[", row_of_lane(), "]"));
  }

  /// Writes `iteration` once for each iteration along the row, with the stage's inputs fetched.
  void sweep(const Stage& stage, const std::function<void()>& iteration) {
    if (groups_.resident) {
      std::vector<int> fresh = stage.element_values;
      std::erase_if(fresh, [&](int value) { return std::ranges::count(fetched_, value) != 0; });
      fetched_.insert(fetched_.end(), fresh.begin(), fresh.end());
      elements_.fetch(fresh);
      out_.block("", iteration);
      return;
    }
    if (reads_ahead_) {
      out_.line("const ix start = first;");
      elements_.fetch(stage.element_values);
    }
    out_.block(text(groups_.locates_later ? "if (has_tile) " : "",
                    "ROLLED for (ix start = first; start < last; start += ",
                    groups_.vectors_per_iteration(), ")"),
               [&] {
                 if (groups_.locates_later) {
                   // To meet a term twice does no harm, so the last stretches overlap.
                   out_.line("ix stretch = start + thread * ", groups_.unroll, ";");
                   out_.line("if (stretch + ", groups_.unroll, " > last) stretch = last - ",
                             groups_.unroll, ";");
                 }
                 if (!reads_ahead_) elements_.fetch(stage.element_values);
                 if (groups_.prefetch_distance > 0) prefetch(stage);
                 iteration();
               });
  }

  void read_next_iteration(const Stage& stage) {
    std::vector<int> loads = stage.element_values;
    std::erase_if(loads, [&](int value) {
      return kernel_.instructions[value].type != Instruction::Type::Load;
    });
    LaneCode(code_, lanes(groups_.unroll), [&] {
      locate_vector(text(own_vector(), " + ", groups_.vectors_per_iteration()));
    }).refetch(loads);
  }

  void prefetch(const Stage& stage) {
    LaneCode later(code_, lanes(groups_.unroll), [&] {
      locate_vector(text(own_vector(), " + ", out_.index("ahead", groups_.prefetch_distance)),
                    groups_.looks_back ? "vectors_per_row" : "last");
    });
    later.prefetch(stage.element_values);
  }

  /// The present lane's row-major position over the axes in [first, last).
  std::string flat_position(const LaneCode& lanes, size_t first, size_t last) {
    std::string position = first == last ? "0" : lanes.coordinate(first);
    for (size_t axis = first + 1; axis < last; ++axis) {
      position = text("(", position, " * ", out_.extent(axis, kernel_.extents), " + ",
                      lanes.coordinate(axis), ")");
    }
    return position;
  }

  void reduce(const Stage& stage) {
    std::vector<ReducerCode> reducers;
    for (const int value : stage.reductions) reducers.emplace_back(code_, groups_, value).declare();
    sweep(stage, [&] {
      for (ReducerCode& reducer : reducers) reducer.begin_iteration();
      elements_.for_each_lane([&] {
        code_.declare_values(stage.element_values);
        for (ReducerCode& reducer : reducers)
          reducer.add_lane(reducer.is_positional()
                               ? flat_position(elements_, kernel_.outer_rank, kernel_.rank())
                               : "");
      });
      for (ReducerCode& reducer : reducers) reducer.end_iteration("stretch");
    });
    for (ReducerCode& reducer : reducers) reducer.reduce_across_group();
    if (groups_.locates_later)
      out_.block("if (has_tile && thread == 0)", [&] { locate(stage, reducers); });
    for (size_t i = 0; i < reducers.size(); ++i) {
      code_.rename(stage.reductions[i], reducers[i].is_positional()
                                            ? "(i64)" + reducers[i].where(row_of_lane())
                                            : reducers[i].total(row_of_lane()));
    }
  }

  /// Turns the first vector of each row's best iteration into the best position within it.
  void locate(const Stage& stage, std::span<ReducerCode> reducers) {
    const auto for_each_row = [&](const std::function<void(ReducerCode&, std::string)>& body) {
      for (size_t i = 0; i < reducers.size(); ++i) {
        if (!reducers[i].is_positional()) continue;
        out_.unrolled("r", groups_.rows(), [&] { body(reducers[i], text("from[", i, "][r]")); });
      }
    };
    out_.line("ix from[", reducers.size(), "][", groups_.rows(), "];");
    for_each_row([&](ReducerCode& reducer, const std::string& from) {
      out_.line(from, " = ", reducer.where("r"), ";");
      reducer.reset("r");
    });
    out_.block(text("ROLLED for (ix step = 0; step < ", groups_.unroll, "; ++step)"), [&] {
      for_each_row([&](ReducerCode& reducer, const std::string& from) {
        LaneCode again(code_, lanes(1), [&] { locate_vector(from + " + step"); });
        again.fetch(stage.element_values);
        again.for_each_lane([&] {
          out_.line("if (k != r) continue;");
          code_.declare_values(stage.element_values);
          reducer.compare_lane(flat_position(again, kernel_.outer_rank, kernel_.rank()));
        });
      });
    });
  }

  std::string workspace(int number, DType dtype, bool written, const std::string& split) {
    return text(
        out_.buffer(static_cast<int>(kernel_.buffers.size()) + number, dtype, written, false), "[",
        split, " * ", out_.index("rows", kernel_.row_count()), " + ",
        flat_position(rows_, 0, kernel_.outer_rank), "]");
  }

  void save_partials(const Stage& stage) {
    rows_.for_each_lane([&] {
      out_.block("if (inside && thread == 0)", [&] {
        int number = 0;
        for (const int value : stage.reductions) {
          const ReducerCode reducer(code_, groups_, value);
          const DType dtype = kernel_.instructions[kernel_.instructions[value].operands[0]].dtype;
          out_.line(workspace(number++, dtype, true, "split"), " = ", reducer.total("k"), ";");
          if (reducer.is_positional())
            out_.line(workspace(number++, DType::Int64, true, "split"), " = ", reducer.where("k"),
                      ";");
        }
      });
    });
  }

  void finish(const Stage& stage) {
    if (scan_ != absent) return scan(stage);
    const auto first_per_row = std::ranges::find_if(
        kernel_.stores, [&](const Store& store) { return code_.analysis.is_per_row(store); });
    if (first_per_row != kernel_.stores.begin()) {
      sweep(stage, [&] {
        elements_.store({kernel_.stores.begin(), first_per_row},
                        [&] { code_.declare_values(stage.element_values); });
      });
    }
    only_first_ = true;
    if (first_per_row != kernel_.stores.end())
      rows_.store({first_per_row, kernel_.stores.end()}, [] {});
  }

  void scan(const Stage& stage) {
    ReducerCode reducer(code_, groups_, scan_);
    reducer.declare();
    if (groups_.splits > 1 && !groups_.looks_back) {
      rows_.for_each_lane([&] {
        out_.line("if (inside && split > 0) ", reducer.total("k"), " = ",
                  workspace(0, kernel_.instructions[scan_].dtype, false, "(split - 1)"), ";");
      });
    }
    const auto scan_step = std::ranges::find(stage.element_values, scan_);
    const std::vector<int> before_scan(stage.element_values.begin(), scan_step);
    // A thread's lanes form separate runs `i`, each with positions `j` in scanning order.
    const int runs = groups_.dense_rows ? groups_.unroll : groups_.width;
    const int length = groups_.unroll * groups_.width / runs;
    const std::string lane = groups_.dense_rows ? "[u][k]" : "[k][u]";
    const std::string row = groups_.dense_rows ? "0" : "i";
    sweep(stage, [&] {
      out_.line(reducer.run_type(), " run[", runs, "][", length, "], all[", runs, "];");
      out_.line(reducer.type(), " scanned[", runs, "][", length, "];");
      elements_.for_each_lane([&] {
        code_.declare_values(before_scan);
        out_.line("run", lane, " = inside ? ", code_.name(kernel_.instructions[scan_].operands[0]),
                  " : ", reducer.identity(), ";");
      });
      if (reads_ahead_) read_next_iteration(stage);
      out_.unrolled("i", runs, [&] {
        out_.unrolled("j", length - 1, [&] {
          out_.line("run[i][j + 1] = ", reducer.combine("run[i][j]", "run[i][j + 1]"), ";");
        });
        out_.line("all[i] = run[i][", length - 1, "];");
      });
      reducer.scan_across_group(runs);
      if (groups_.looks_back) {
        const auto workspace = static_cast<int>(kernel_.buffers.size());
        reducer.look_back(runs, out_.pointer("published", workspace, DType::UInt64));
      }
      out_.unrolled("i", runs, [&] {
        out_.unrolled("j", length, [&] {
          out_.line("run[i][j] = ", reducer.combine("before[i]", "run[i][j]"), ";");
          out_.line("scanned[i][j] = ", reducer.combine(reducer.total(row), "run[i][j]"), ";");
        });
        reducer.add_to_total(row, "all[i]");
      });
      code_.rename(scan_, "scanned" + lane);
      elements_.store([&] { code_.declare_values(stage.element_values); });
    });
  }

  const Kernel& kernel_;
  const RowGroups& groups_;
  ScalarCode code_;
  Writer& out_;
  int scan_;
  bool reads_ahead_;
  LaneCode rows_;
  LaneCode elements_;
  bool only_first_ = false;  ///< Of a row group's threads, only the first handles row values.
  std::vector<int> fetched_;
};

}  // namespace

Launch write_reduction(const Kernel& kernel, const RowGroups& groups, Part part) {
  return ReductionWriter(kernel, groups).write(part);
}

}  // namespace strida::detail::codegen
