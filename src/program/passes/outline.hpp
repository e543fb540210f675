// A program as the passes see it: a tree of loops and assignments, in which an assignment's places
// may move from one iteration to the next.
#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "program/program.hpp"

namespace strida::detail::passes {

/// Something for each loop around an assignment, the innermost first.
using Counts = IntList;

/// The bytes that an address moves by in each loop around it, the innermost first.
class Steps {
 public:
  int64_t operator[](size_t loop) const { return loop < values_.size() ? values_[loop] : 0; }
  size_t size() const { return values_.size(); }  ///< The rest are 0.
  void set(size_t loop, int64_t step);
  /// As they are once a loop has gone.
  Steps without(size_t loop) const;

  friend bool operator==(const Steps& a, const Steps& b) {
    return std::ranges::equal(a.values_, b.values_);
  }

 private:
  SmallVector<int64_t, 2> values_;
};

/// Where a view starts, in the first iteration.
struct Place {
  int buffer;
  bool dies = false;  ///< Nothing reads its buffer's elements after this assignment.
  int64_t offset = 0;
  Steps steps = {};
};

/// A number of an assignment, which may differ between the iterations of one loop.
struct Number {
  Argument first;
  int loop = absent;
  std::shared_ptr<const std::vector<uint64_t>> bits = {};  ///< For each iteration of that.

  friend bool operator==(const Number& a, const Number& b) {
    return a.first.number == b.first.number && a.first.bits == b.first.bits && a.loop == b.loop &&
           (a.bits == b.bits || *a.bits == *b.bits);
  }
};

struct Item;
using Block = std::vector<Item>;

/// A statement, or a loop with its body.
struct Item {
  bool is_loop() const { return type == Statement::Type::Repeat || type == Statement::Type::While; }
  /// Whether a number of it differs between the iterations of the loop just around it.
  bool has_own_numbers() const { return std::ranges::count(numbers, 0, &Number::loop) != 0; }

  Statement::Type type = Statement::Type::Assign;
  bool is_settled = false;  ///< A loop that a pass has failed to replace, and need not try again.
  int pattern = absent;     ///< Its plan suits the first iteration.
  std::vector<Place> places = {};
  std::vector<Number> numbers = {};
  int64_t count = 0;
  int counter = absent;  ///< As in `Statement`.
  int64_t first_count = 0;
  Block body = {};
  /// For a loop: the function's own buffers that are live at the end of an iteration.
  std::set<int> outliving = {};
};

class Outline {
 public:
  explicit Outline(const Program& program);

  const Pattern& pattern_of(const Item& item) const { return patterns[item.pattern]; }

  /// Whether it is an assignment whose graph can be rewritten.
  bool has_graph(const Item& item) const {
    return item.pattern != absent && !pattern_of(item).values.empty();
  }

  /// A number that patterns share if they differ only in alignment and in what overlaps.
  int form_of(int pattern);

  /// The pattern of the outputs that a key has recorded.
  int intern(const GraphKey& key, std::span<const Output> outputs);

  int add_pattern(Pattern pattern);
  int add_own_buffer(int64_t bytes);

  /// A buffer on the device that holds these numbers, which are values of a dtype.
  int add_table(DType dtype, const std::vector<uint64_t>& bits);

  /// Takes from the work that passes may do, which keeps a first call short whatever the program.
  /// False if there is none left.
  bool can_afford(const Item& item);

  /// Counts something that a pass did, for `explain`.
  void note(const char* pass, const std::string& what);

  Backend& backend;
  std::vector<ProgramBuffer> buffers;
  std::deque<Pattern> patterns;
  Block items;
  std::vector<std::pair<std::string, int>> notes;

 private:
  PatternIndex index_;
  std::vector<int> forms_;  ///< By pattern.
  std::map<std::vector<int64_t>, int> known_forms_;
  std::map<std::string, size_t> known_notes_;
  int64_t next_address_ = int64_t{1} << 62;
  int64_t words_left_;
};

/// Which input each leaf of a pattern's graph reads, and which number each constant is.
std::unordered_map<const Node*, size_t> operands_of(const Pattern& pattern);

std::vector<const Node*> nodes_of(const Pattern& pattern);

/// Calls `visit(item, loops)` for each statement, with the number of loops that lie between.
template <class Items, class Visit>
void for_each_statement(Items& items, const Visit& visit, size_t loops = 0) {
  for (auto& item : items)
    item.is_loop() ? for_each_statement(item.body, visit, loops + 1) : visit(item, loops);
}

/// The counts for the body of a loop.
Counts within(const Item& loop, const Counts& outer);

/// Calls `visit(block, counts)` for a block and for each one within it, the inner ones first.
template <class Visit>
void for_each_block(Block& block, const Visit& visit, const Counts& counts = {}) {
  for (Item& item : block) {
    if (item.is_loop()) for_each_block(item.body, visit, within(item, counts));
  }
  visit(block, counts);
}

/// Whether it is a counted loop with no loop inside.
bool is_innermost(const Item& item);

/// The statements of an outline, with its loops written out wherever their iterations differ.
Program to_program(Outline& outline, const Program& original);

}  // namespace strida::detail::passes
