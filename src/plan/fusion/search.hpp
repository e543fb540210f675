// The first half of fusion: deciding which nodes a kernel computes, and through which index maps.
#pragma once

#include <map>
#include <vector>

#include "plan/fusion/domain.hpp"
#include "plan/fusion/fusion.hpp"
#include "plan/fusion/load_budget.hpp"

namespace strida::detail {

inline constexpr const char* held_indices = "a kernel looks indices up in memory";

/// What earlier attempts at one kernel have learnt.
struct FusionConstraints {
  AxisFactors factors;
  std::map<int, const char*> to_store;  ///< Vertices, each with its reason.
  size_t most_reads = 4096;
  PlanOptions options;
  bool is_host = false;
  LoadBudget budget;  ///< With nothing spent.

  /// A value that is still to be decided usually counts as a load. But a wide formula of a few
  /// inputs has many such, and makes few loads in the end. So once the budget runs out, one attempt
  /// counts only the loads that are decided, and is given up if those are too many.
  enum class Counting : std::uint8_t {
    Pending,
    Decided,
    PendingForGood
  } counting = Counting::Pending;
};

/// One vertex read through one index map.
struct Read {
  struct Input {
    int read;
    int mask;  ///< For a map: where this input gives the value, or `absent` for everywhere.
  };

  int vertex;
  int map;
  bool is_computed = false;      ///< Else it is loaded.
  const char* reason = nullptr;  ///< Why it is loaded, unless it is a leaf.
  SmallVector<Input, 3> inputs = {};
};

/// Walks down from a job's destinations, consumers first, so that when it reaches a vertex it knows
/// every way in which the kernel reads it and can weigh computing against loading.
class FusionSearch {
 public:
  FusionSearch(const Dag& dag, const Reasons& stored, const Job& job,
               FusionConstraints& constraints);

  /// False if it has found a constraint, and a new attempt must start.
  bool run();

  IndexBuilder& builder() { return builder_; }
  const Domain& domain() const { return domain_; }
  const std::vector<Read>& reads() const { return reads_; }
  const IndexMap& map(const Read& read) const { return maps_[read.map]; }
  /// Which element of a destination each point writes.
  IndexMap map_of(const Destination& to) const;
  /// The read for each destination.
  const std::vector<int>& roots() const { return roots_; }

 private:
  /// What a vertex's consumers in this kernel ask of it.
  struct Demand {
    std::vector<int> reads;
    int sole_uses = 0;    ///< Uses by consumers that no other kernel computes.
    int64_t points = 0;   ///< How many times each read is evaluated.
    bool nested = false;  ///< A reducer waits for it.
    /// A consumer under a broadcast, which is worth computing here only if the reduction is.
    int row_consumer = absent;
  };
  struct Choice {
    enum class Type { Compute, Load, Restart };

    static Choice load(const char* reason) { return {Type::Load, reason}; }

    Type type = Type::Compute;
    const char* reason = nullptr;
  };

  int intern(IndexMap map);
  int request(int vertex, int map, const Demand& consumer);
  bool is_root(int vertex) const;
  /// Whether this kernel fills its temporary.
  bool is_own(int vertex) const;
  bool is_sole(int vertex, const Demand& demand) const;
  bool is_repeated(int vertex, const Demand& demand) const;
  bool is_costly_to_repeat(int vertex, int64_t points) const;
  bool is_cheaper_to_store(int vertex, int64_t points) const;
  /// Whether only a few rows of a reduction repeat a pairwise value, which `jam_rows` lets them
  /// share.
  bool is_shared_by_rows(int vertex, const Demand& demand) const;
  /// Why the kernel has no room to compute a vertex, or null if it has.
  const char* lack_of_room(int vertex, const Demand& demand) const;
  Choice choose(int vertex, Demand& demand);
  /// False if the loads must be counted in another way, in a new attempt.
  bool keeps_counting(int vertex, const Demand& demand, const Choice& choice);
  Choice choose_reduction(int vertex, Demand& demand);
  void expand(int vertex, const Demand& demand);

  const Dag& dag_;
  const Reasons& stored_;
  const Job& job_;
  FusionConstraints& constraints_;

  IndexBuilder builder_;
  Domain domain_;
  std::vector<IndexMap> maps_;
  std::map<std::vector<int64_t>, int> known_maps_;
  std::vector<Read> reads_;
  std::vector<int> roots_;
  std::map<int, Demand, std::greater<>> pending_;
  LoadBudget budget_;  ///< As if every pending read were loaded.
  LoadBudget loaded_;
  int reduced_input_ = absent;
  std::optional<IndexBuilder::Split> split_;
};

}  // namespace strida::detail
