// Source for folding values: within a thread, and across the threads of a row group.
#pragma once

#include <string>

#include "backends/codegen/emit/scalar_code.hpp"
#include "backends/codegen/schedule/row_groups.hpp"

namespace strida::detail::codegen {

/// Defines the sizes of a kernel's row groups, and the functions that join their threads' states.
void define_row_groups(Writer& out, const RowGroups& groups);

/// How many 64-bit words the blocks of one row need to look back.
int64_t look_back_words(const RowGroups& groups, DType dtype);

/// One `Reduce` or `Scan` instruction. Its state is `total<value>[k]`, with an entry for each row
/// of a row tile: a running value, which for a positional reducer has its position beside it.
class ReducerCode {
 public:
  ReducerCode(ScalarCode& code, const RowGroups& groups, int value);

  /// The bytes of the shared array `pool` that its exchanges need.
  int pool_bytes() const;
  std::string identity() const;
  std::string combine(const std::string& a, const std::string& b) const;
  const char* type() const { return type_name(dtype_); }
  /// Of what is added up within one iteration.
  const char* run_type() const { return has_narrow_terms() ? "i32" : type(); }
  std::string total(const std::string& row) const {
    return state(row) + (is_positional() ? ".value" : "");
  }
  std::string where(const std::string& row) const { return state(row) + ".where"; }
  bool is_positional() const { return detail::is_positional(instruction_.reducer); }

  void declare();
  // One iteration of a reduction: before its lanes, at each, and after them.
  void begin_iteration();
  void add_lane(const std::string& position);
  void end_iteration(const std::string& first_vector);
  /// Has a lane replace its row's value and position if it is better.
  void compare_lane(const std::string& position);
  void reset(const std::string& row);
  /// Adds to the total of a row, compensating a floating sum.
  void add_to_total(const std::string& row, const std::string& term);
  /// Leaves the whole row group's total with every thread.
  void reduce_across_group();
  /// Turns each thread's own `all[runs]` into the group's, and declares `before[runs]`, the total
  /// of the earlier threads.
  void scan_across_group(int runs);
  /// After that, sets the total to that of the row's earlier blocks. `entries` is the workspace.
  void look_back(int runs, const std::string& entries);

 private:
  bool is_compensated() const;
  /// Whether it adds up narrow integers, which 32 bits can hold for an iteration.
  bool has_narrow_terms() const;
  bool has_parts() const { return is_compensated() || has_narrow_terms() || locates_later(); }
  bool locates_later() const { return is_positional() && groups_.locates_later; }
  /// Takes a term, and `position`, as the state of a row if it is better and `inside` holds.
  void keep_better(const std::string& row, const std::string& inside, const std::string& term,
                   const std::string& position);
  std::string row_of_lane() const { return groups_.dense_rows ? "0" : "k"; }
  const char* position_type() const { return instruction_.operands[1] == absent ? "ix" : "i64"; }
  std::string state(const std::string& row) const { return text("total", value_, "[", row, "]"); }
  std::string pool(const char* state = "State") const {
    return text("(SHARED ", state, value_, "*)", pool_bytes() > 0 ? "pool" : "0");
  }
  void define_state();

  ScalarCode& code_;
  Writer& out_;
  const RowGroups& groups_;
  int value_;
  const Instruction& instruction_;
  DType dtype_;
};

}  // namespace strida::detail::codegen
