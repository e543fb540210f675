#include "backends/codegen/emit/reduction_code.hpp"

#include <algorithm>

#include "backends/codegen/emit/lanes.hpp"
#include "backends/codegen/emit/reducer_code.hpp"
#include "backends/codegen/schedule/schedules.hpp"

namespace strida::detail::codegen {
namespace {

class FoldWriter {
 public:
  FoldWriter(const Kernel& kernel, const Teams& teams)
      : kernel_(kernel),
        teams_(teams),
        code_(kernel),
        out_(code_.out),
        scan_(scan_of(kernel)),
        rows_(code_, teams.dense_rows ? Lanes{} : lanes(1),
              [this] {
                out_.line("const bool live = seated", only_first_ ? " && member == 0;" : ";");
              }),
        elements_(code_, lanes(teams.count), [this] { locate_slot(); }) {
    // Ragged rows and idle members reach a little past the true counts.
    if (teams.row_blocks() * teams.seats_in_a_block > INT32_MAX / 2 || teams.slots > INT32_MAX / 2)
      out_ = Writer(true);
  }

  Launch write(Part part) {
    take_seat();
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
    return out_.finish(teams_.describe(), teams_.row_blocks() * teams_.splits, teams_.threads());
  }

 private:
  Lanes lanes(int count) const {
    return {.axis = static_cast<int>(teams_.axis),
            .width = teams_.width,
            .count = count,
            .ragged = kernel_.extents[teams_.axis] % teams_.width != 0 || teams_.head != 0,
            .head = {teams_.head, {}, {}},
            .shuffles = teams_.shifts_stores};
  }

  std::string row_of_lane() const { return teams_.dense_rows ? "0" : "k"; }

  /// Declares the coordinates of some axes, the last of which vectors may lie along.
  void unflatten(const std::string& position, size_t first, size_t last) {
    const bool in_vectors = last == teams_.axis + 1;
    out_.unflatten(
        position, axes_between(first, last), kernel_.extents,
        in_vectors ? ceil_div(kernel_.extents[teams_.axis] + teams_.head, teams_.width) : 0);
    if (!in_vectors) return;
    out_.line("const ix a", teams_.axis, " = along * ", teams_.width,
              teams_.head == 0 ? "" : " - " + out_.index("head", teams_.head), ";");
  }

  void take_seat() {
    int pool = 0;
    for (int value = 0; value < std::ssize(kernel_.instructions); ++value) {
      if (kernel_.instructions[value].is_fold())
        pool = std::max(pool, TeamCode(code_, teams_, value).pool_bytes());
    }
    if (pool > 0) out_.line("SHARED_ARRAY(u64, pool, ", ceil_div(pool, 8), ");");
    std::string block = "(ix)BLOCK";
    if (teams_.splits > 1) {
      out_.line("const ix split = ", out_.quotient("BLOCK", "row_blocks", teams_.row_blocks()),
                ";");
      out_.line("const ix first = split * ", out_.index("share", teams_.share), ";");
      out_.line("const ix last = first + share < ", out_.index("slots", teams_.slots),
                " ? first + share : slots;");
      block = text("(BLOCK - split * ", out_.index("row_blocks", teams_.row_blocks()), ")");
    } else {
      out_.line("const ix first = 0, last = ", out_.index("slots", teams_.slots), ";");
    }
    const int seats = teams_.seats_in_a_block;
    // Spelt out where one is trivial, so that a CPU's compiler sees which is the same for all
    // lanes.
    const int inner = teams_.dense_rows ? teams_.members : seats;
    const std::string fast = inner == 1                  ? "0"
                             : inner == teams_.threads() ? "THREAD"
                                                         : text("THREAD % ", inner);
    const std::string slow = inner == 1                  ? "THREAD"
                             : inner == teams_.threads() ? "0"
                                                         : text("THREAD / ", inner);
    out_.line("const u32 member = ", teams_.dense_rows ? fast : slow, ";");
    out_.line("const ix seat = ", block, " * ", seats, " + ", teams_.dense_rows ? slow : fast, ";");
    out_.line("const bool seated = seat < ", out_.index("seats", teams_.seats), ";");
    if (kernel_.outer_rank > 0) unflatten("seat", 0, kernel_.outer_rank);
  }

  void locate_slot() {
    // A member scans a column's consecutive slots itself; otherwise neighbours take neighbours.
    const bool consecutive = scan_ != absent && !teams_.dense_rows;
    out_.line("const ix slot = ", teams_.resident ? "" : "start + ",
              consecutive ? text("member * ", teams_.count, " + u")
                          : text("member + u * ", teams_.members),
              ";");
    out_.line("const bool live = seated && slot < last;");
    unflatten("slot", kernel_.outer_rank, kernel_.rank());
  }

  void compute_row_values(const std::vector<int>& values) {
    std::vector<int> kept = values;
    std::erase_if(kept, [&](int value) {
      const Instruction::Type type = kernel_.instructions[value].type;
      return type == Instruction::Type::Argument || type == Instruction::Type::Literal;
    });
    if (kept.empty()) return;
    for (const int value : kept)
      out_.line(type_name(kernel_.instructions[value].dtype), " row", value, "[", teams_.rows(),
                "];");
    rows_.fetch(kept);
    rows_.for_each_lane([&] {
      code_.declare_values(kept);
      for (const int value : kept) out_.line("row", value, "[k] = ", code_.name(value), ";");
    });
    for (const int value : kept) code_.rename(value, text("row", value, "[", row_of_lane(), "]"));
  }

  /// Writes `turn` once for each turn along the row, with the stage's inputs fetched.
  void sweep(const Stage& stage, const std::function<void()>& turn) {
    if (teams_.resident) {
      std::vector<int> fresh = stage.element_values;
      std::erase_if(fresh, [&](int value) { return std::ranges::count(fetched_, value) != 0; });
      fetched_.insert(fetched_.end(), fresh.begin(), fresh.end());
      elements_.fetch(fresh);
      out_.block("", turn);
      return;
    }
    out_.block(text("ROLLED for (ix start = first; start < last; start += ", teams_.turn(), ")"),
               [&] {
                 elements_.fetch(stage.element_values);
                 turn();
               });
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
    std::vector<TeamCode> folds;
    for (const int value : stage.reductions) folds.emplace_back(code_, teams_, value).declare();
    sweep(stage, [&] {
      for (TeamCode& fold : folds) fold.begin_turn();
      elements_.for_each_lane([&] {
        code_.declare_values(stage.element_values);
        for (TeamCode& fold : folds)
          fold.add_lane(fold.is_positional()
                            ? flat_position(elements_, kernel_.outer_rank, kernel_.rank())
                            : "");
      });
      for (TeamCode& fold : folds) fold.end_turn();
    });
    for (size_t i = 0; i < folds.size(); ++i) {
      folds[i].reduce_across_team();
      code_.rename(stage.reductions[i], folds[i].is_positional()
                                            ? "(i64)" + folds[i].where(row_of_lane())
                                            : folds[i].total(row_of_lane()));
    }
  }

  std::string workspace(int number, DType dtype, bool written, const std::string& split) {
    return text(
        out_.buffer(static_cast<int>(kernel_.buffers.size()) + number, dtype, written, false), "[",
        split, " * ", out_.index("rows", kernel_.row_count()), " + ",
        flat_position(rows_, 0, kernel_.outer_rank), "]");
  }

  void save_partials(const Stage& stage) {
    rows_.for_each_lane([&] {
      out_.block("if (inside && member == 0)", [&] {
        int number = 0;
        for (const int value : stage.reductions) {
          const TeamCode fold(code_, teams_, value);
          const DType dtype = kernel_.instructions[kernel_.instructions[value].operands[0]].dtype;
          out_.line(workspace(number++, dtype, true, "split"), " = ", fold.total("k"), ";");
          if (fold.is_positional())
            out_.line(workspace(number++, DType::Int64, true, "split"), " = ", fold.where("k"),
                      ";");
        }
      });
    });
  }

  void finish(const Stage& stage) {
    if (scan_ != absent) {
      scan(stage);
    } else if (stores_each_element(kernel_, code_.analysis)) {
      sweep(stage, [&] { elements_.store([&] { code_.declare_values(stage.element_values); }); });
    } else {
      only_first_ = true;
      rows_.store([] {});
    }
  }

  void scan(const Stage& stage) {
    TeamCode fold(code_, teams_, scan_);
    fold.declare();
    if (teams_.splits > 1) {
      rows_.for_each_lane([&] {
        out_.line("if (inside && split > 0) ", fold.total("k"), " = ",
                  workspace(0, kernel_.instructions[scan_].dtype, false, "(split - 1)"), ";");
      });
    }
    const auto scan_step = std::ranges::find(stage.element_values, scan_);
    const std::vector<int> before_scan(stage.element_values.begin(), scan_step);
    // A member's lanes form separate runs `i`, each with positions `j` in scanning order.
    const int runs = teams_.dense_rows ? teams_.count : teams_.width;
    const int length = teams_.count * teams_.width / runs;
    const std::string lane = teams_.dense_rows ? "run[u][k]" : "run[k][u]";
    const std::string row = teams_.dense_rows ? "0" : "i";
    sweep(stage, [&] {
      out_.line(fold.type(), " run[", runs, "][", length, "], own[", runs, "];");
      elements_.for_each_lane([&] {
        code_.declare_values(before_scan);
        out_.line(lane, " = inside ? ", code_.name(kernel_.instructions[scan_].operands[0]), " : ",
                  fold.identity(), ";");
      });
      out_.unrolled("i", runs, [&] {
        out_.unrolled("j", length - 1, [&] {
          out_.line("run[i][j + 1] = ", fold.combine("run[i][j]", "run[i][j + 1]"), ";");
        });
        out_.line("own[i] = run[i][", length - 1, "];");
      });
      fold.scan_across_team(runs);
      out_.unrolled("i", runs, [&] {
        out_.unrolled("j", length, [&] {
          out_.line("run[i][j] = ", fold.combine("before[i]", "run[i][j]"), ";");
          out_.line("run[i][j] = ", fold.combine(fold.total(row), "run[i][j]"), ";");
        });
        fold.add_to_total(row, "all[i]");
      });
      code_.rename(scan_, lane);
      elements_.store([&] { code_.declare_values(stage.element_values); });
    });
  }

  const Kernel& kernel_;
  const Teams& teams_;
  ScalarCode code_;
  Writer& out_;
  int scan_;
  LaneCode rows_;
  LaneCode elements_;
  bool only_first_ = false;  ///< Of a team's members, only the first handles row values.
  std::vector<int> fetched_;
};

}  // namespace

Launch write_fold(const Kernel& kernel, const Teams& teams, Part part) {
  return FoldWriter(kernel, teams).write(part);
}

}  // namespace strida::detail::codegen
