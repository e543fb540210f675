#include "ops/linalg/contraction_order.hpp"

#include <bit>
#include <cmath>
#include <numeric>

namespace strida::detail {
namespace {

/// The search tries 3^n ways to split a set.
constexpr size_t most_searched = 10;

class Search {
 public:
  Search(std::vector<LabelSet> operands, const LabelSet& result, const LabelLengths& lengths)
      : operands_(std::move(operands)),
        numbers_(operands_.size()),
        result_(result),
        lengths_(lengths) {
    std::iota(numbers_.begin(), numbers_.end(), 0);
    LabelSet all;
    for (const LabelSet& operand : operands_) all |= operand;
    for (size_t label = 0; label < all.size(); ++label) {
      if (all[label]) labels_.push_back(label);
    }
  }

  std::vector<std::pair<size_t, size_t>> run() {
    while (operands_.size() > most_searched) take_best_pair();
    search_all();
    return std::move(pairs_);
  }

 private:
  double volume(const LabelSet& set) const {
    double size = 1;
    for (const size_t label : labels_)
      size *= set[label] ? static_cast<double>(lengths_[label]) : 1;
    return size;
  }

  /// Contracts the two operands whose result is smallest beside them.
  void take_best_pair() {
    // The labels that at least one, two and three of the operands and the result have.
    std::array<LabelSet, 3> used = {result_};
    for (const LabelSet& operand : operands_)
      used = {used[0] | operand, used[1] | (used[0] & operand), used[2] | (used[1] & operand)};
    const auto joined = [&](size_t i, size_t j) {
      return ((operands_[i] ^ operands_[j]) & used[1]) | (operands_[i] & operands_[j] & used[2]);
    };
    std::pair<size_t, size_t> best = {0, 1};
    double least = INFINITY;
    for (size_t j = 1; j < operands_.size(); ++j) {
      for (size_t i = 0; i < j; ++i) {
        const double growth = volume(joined(i, j)) - volume(operands_[i]) - volume(operands_[j]);
        if (growth >= least) continue;
        least = growth;
        best = {i, j};
      }
    }
    operands_[best.first] = joined(best.first, best.second);
    pairs_.emplace_back(numbers_[best.first], numbers_[best.second]);
    operands_.erase(operands_.begin() + static_cast<std::ptrdiff_t>(best.second));
    numbers_.erase(numbers_.begin() + static_cast<std::ptrdiff_t>(best.second));
  }

  /// Finds the cheapest way to contract each subset of the operands, from those of its parts.
  void search_all() {
    const size_t all = (size_t{1} << operands_.size()) - 1;
    std::vector<LabelSet> within(all + 1);
    for (size_t set = 1; set <= all; ++set)
      within[set] = within[set & (set - 1)] | operands_[std::countr_zero(set)];
    const auto kept = [&](size_t set) { return within[set] & (within[all ^ set] | result_); };
    std::vector<double> costs(all + 1, 0);
    splits_.assign(all + 1, 0);
    for (size_t set = 1; set <= all; ++set) {
      const size_t rest = set & (set - 1);  // Its first operand stays in the first part.
      for (size_t second = rest; second != 0; second = (second - 1) & rest) {
        const size_t first = set ^ second;
        const double cost = costs[first] + costs[second] + volume(kept(first) | kept(second));
        if (splits_[set] != 0 && cost > costs[set]) continue;
        costs[set] = cost;
        splits_[set] = second;
      }
    }
    list_pairs(all);
  }

  void list_pairs(size_t set) {
    const size_t second = splits_[set];
    if (second == 0) return;
    list_pairs(set ^ second);
    list_pairs(second);
    pairs_.emplace_back(numbers_[std::countr_zero(set)], numbers_[std::countr_zero(second)]);
  }

  std::vector<LabelSet> operands_;
  std::vector<size_t> numbers_;  ///< That each had at first.
  LabelSet result_;
  const LabelLengths& lengths_;
  std::vector<size_t> labels_;
  std::vector<size_t> splits_;  ///< The second part of each subset's best split.
  std::vector<std::pair<size_t, size_t>> pairs_;
};

}  // namespace

std::vector<std::pair<size_t, size_t>> contraction_order(std::vector<LabelSet> operands,
                                                         const LabelSet& result,
                                                         const LabelLengths& lengths) {
  return Search(std::move(operands), result, lengths).run();
}

}  // namespace strida::detail
