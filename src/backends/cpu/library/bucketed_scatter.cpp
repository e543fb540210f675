// A scatter of single elements all over a large target. Threads first deal the values into buckets,
// each for a part of the target that stays in one core's cache, and then empty one bucket each.
// Both keep the order of the indices.
#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

#include "backends/cpu/interpreter/indices.hpp"
#include "backends/cpu/library/calls.hpp"
#include "backends/cpu/simd/scalar_ops.hpp"
#include "ir/library/scattering.hpp"
#include "runtime/thread_pool.hpp"

namespace strida::detail::cpu {
namespace {

template <class T, bool adds>
class BucketedScatter final : public Thunk {
 public:
  BucketedScatter(const Scattering& plan, IndexReader reader)
      : reader_(reader),
        points_(plan.nest.extents[0]),
        index_step_(plan.nest.strides[Scattering::Indices][0]),
        value_step_(plan.nest.strides[Scattering::Values][0]),
        target_step_(plan.named.strides[0][0]),
        shift_(static_cast<int>(std::bit_width(static_cast<uint64_t>(plan.length - 1) / buckets))) {
  }

  std::vector<size_t> workspace_bytes() const override {
    return {std::min(ceil_div(points_, dealt_at_once), hands_in_a_round) * sizeof(Hand)};
  }

  void run(Queue& /*queue*/, std::byte* const* buffers, const uint64_t* /*arguments*/) override {
    auto* hands = reinterpret_cast<Hand*>(buffers[3]);
    for (int64_t first = 0; first < points_; first += hands_in_a_round * dealt_at_once) {
      const int64_t count = std::min(ceil_div(points_ - first, dealt_at_once), hands_in_a_round);
      run_tasks(count, [&](int64_t i) { deal(buffers, first + i * dealt_at_once, hands[i]); });
      run_tasks(buckets, [&](int64_t bucket) {
        for (int64_t i = 0; i < count; ++i)
          empty(hands[i], bucket, reinterpret_cast<T*>(buffers[2]));
      });
    }
  }

  size_t bytes() const override { return sizeof(*this); }

 private:
  static constexpr int64_t buckets = 64;
  static constexpr int64_t dealt_at_once = 16 << 10;
  static constexpr int64_t hands_in_a_round = 256;

  /// Some neighbouring indices and their values, in the order of their buckets.
  struct alignas(64) Hand {
    struct Entry {
      std::uint32_t place;
      T value;
    };
    std::array<int, buckets + 1> starts;
    std::array<Entry, dealt_at_once> entries;
  };

  void deal(std::byte* const* buffers, int64_t first, Hand& hand) const {
    constexpr int64_t line = 256;
    const int64_t count = std::min(dealt_at_once, points_ - first);
    const int shift = shift_;
    std::uint32_t places[dealt_at_once];
    std::array<int, buckets + 1> next = {};
    for (int64_t done = 0; done < count; done += line) {
      int64_t read[line];
      const int64_t length = std::min(line, count - done);
      reader_.read(buffers[0] + (first + done) * index_step_ * size_of(reader_.dtype), index_step_,
                   length, read);
      for (int64_t i = 0; i < length; ++i) {
        places[done + i] = static_cast<std::uint32_t>(read[i]);
        ++next[(read[i] >> shift) + 1];
      }
    }
    std::partial_sum(next.begin(), next.end(), next.begin());
    hand.starts = next;
    const std::byte* value = buffers[1] + first * value_step_ * int64_t{sizeof(T)};
    const int64_t step = value_step_ * int64_t{sizeof(T)};
    for (int64_t i = 0; i < count; ++i) {
      auto& entry = hand.entries[next[places[i] >> shift]++];
      entry.place = places[i];
      std::memcpy(&entry.value, value + i * step, sizeof(T));
    }
  }

  void empty(const Hand& hand, int64_t bucket, T* target) const {
    const int64_t step = target_step_;
    for (int i = hand.starts[bucket], end = hand.starts[bucket + 1]; i < end; ++i) {
      const auto& [place, value] = hand.entries[i];
      if constexpr (adds) {
        target[place * step] += value;
      } else {
        std::memcpy(target + place * step, &value, sizeof(T));
      }
    }
  }

  IndexReader reader_;
  int64_t points_;
  int64_t index_step_;
  int64_t value_step_;
  int64_t target_step_;
  int shift_;  ///< From a place to its bucket.
};

}  // namespace

std::unique_ptr<Thunk> prepare_bucketed_scatter(const LibraryCall& call) {
  constexpr int64_t cached_bytes = 4 << 20;
  constexpr int64_t fewest_points = 64 << 10;
  const Scattering plan(call);
  const int size = size_of(plan.dtype);
  if (plan.nest.extents.size() > 1 || plan.named.extents.size() > 1 ||
      plan.nest.strides[Scattering::Target][0] != 0 || plan.nest.extents[0] < fewest_points ||
      plan.length < cached_bytes / size || plan.length > UINT32_MAX)
    return nullptr;
  const IndexReader reader = {call.operands[0].dtype, plan.length, plan.axes.indexer};
  const auto make = [&]<class T, bool adds>(T, std::bool_constant<adds>) -> std::unique_ptr<Thunk> {
    return std::make_unique<BucketedScatter<T, adds>>(plan, reader);
  };
  if (!plan.adds) return visit_size(size, [&](auto word) { return make(word, std::false_type()); });
  if (is_floating(plan.dtype))
    return size == 4 ? make(float{}, std::true_type()) : make(double{}, std::true_type());
  return size == 4 ? make(std::uint32_t{}, std::true_type()) : make(uint64_t{}, std::true_type());
}

}  // namespace strida::detail::cpu
