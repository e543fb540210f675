#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <numeric>
#include <span>

#include "backends/cpu/library/calls.hpp"
#include "backends/cpu/schedule/blocking.hpp"
#include "core/per_thread.hpp"
#include "runtime/interrupt.hpp"
#include "runtime/thread_pool.hpp"

namespace strida::detail::cpu {
namespace {

/// About 50 microseconds of sorting.
constexpr int64_t keys_in_a_task = 16 << 10;
/// About a fifth of a second of it, during which no interrupt is seen.
constexpr int64_t most_unbroken_keys = 16 << 20;
/// Under this length, insertion is done before VQSort has started.
constexpr int64_t shortest_vector_sort = 12;

template <class Key>
void sort_in_place(Key* keys, int64_t count) {
  if (count >= shortest_vector_sort)
    return per_thread<hwy::Sorter>()(keys, count, hwy::SortAscending());
  for (int64_t i = 1; i < count; ++i) {  // With no branch on the keys to mispredict.
    Key moving = keys[i];
    for (int64_t j = i; j > 0; --j) {
      keys[j] = std::max(keys[j - 1], moving);
      moving = std::min(keys[j - 1], moving);
    }
    keys[0] = moving;
  }
}

/// Deals one long row into buckets by the leading bits in which its keys differ, so that threads
/// can sort the buckets.
template <class Key>
void sort_with_threads(const Key* keys, Key* sorted, int64_t count) {
  constexpr int bin_bits = 13;
  constexpr size_t bins = size_t{1} << bin_bits;
  constexpr int64_t most_buckets = 64;  // More streams than this thrash the cache and the TLB.
  const int64_t chunks =
      std::clamp<int64_t>(threads_here(), count / most_unbroken_keys, count / keys_in_a_task);
  const auto chunk = [&](int64_t i) {
    return std::span(keys + i * count / chunks, keys + (i + 1) * count / chunks);
  };
  // A sample will do: keys beyond its range go to the bins at the ends.
  Key low = keys[0];
  Key high = low;
  for (int64_t i = 0; i < count; i += count / 1024 + 1) {
    low = std::min(low, keys[i]);
    high = std::max(high, keys[i]);
  }
  const int shift = std::max(static_cast<int>(std::bit_width<Key>(high - low)) - bin_bits, 0);
  const auto bin_of = [=](Key key) { return (std::clamp(key, low, high) - low) >> shift; };

  std::vector<int64_t> counts(chunks * bins);
  run_tasks(chunks, [&](int64_t i) {
    int64_t* own = &counts[i * bins];
    for (const Key key : chunk(i)) ++own[bin_of(key)];
  });
  std::vector<std::uint8_t> bucket_of(bins);
  std::vector<int64_t> starts(most_buckets * chunks + 1);  // Of each chunk's part of each bucket.
  for (int64_t bin = 0, before = 0; bin < static_cast<int64_t>(bins); ++bin) {
    bucket_of[bin] = static_cast<std::uint8_t>(before * most_buckets / (count + 1));
    for (int64_t i = 0; i < chunks; ++i) {
      starts[bucket_of[bin] * chunks + i + 1] += counts[i * bins + bin];
      before += counts[i * bins + bin];
    }
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());

  run_tasks(chunks, [&, buckets = bucket_of.data()](int64_t i) {
    Key* next[most_buckets];
    for (int64_t bucket = 0; bucket < most_buckets; ++bucket)
      next[bucket] = sorted + starts[bucket * chunks + i];
    for (const Key key : chunk(i)) *next[buckets[bin_of(key)]]++ = key;
  });
  run_tasks(most_buckets, [&](int64_t bucket) {
    const int64_t first = starts[bucket * chunks];
    sort_in_place(sorted + first, starts[(bucket + 1) * chunks] - first);
  });
}

template <class Key>
void sort_rows(std::byte* const* buffers, int64_t rows, int64_t length) {
  const auto* keys = reinterpret_cast<const Key*>(buffers[0]);
  auto* sorted = reinterpret_cast<Key*>(buffers[1]);
  if ((2 * rows <= threads_here() && length >= 8 * keys_in_a_task) ||
      (length > most_unbroken_keys && Interruptible::current() != nullptr)) {
    for (int64_t row = 0; row < rows; ++row)
      sort_with_threads(keys + row * length, sorted + row * length, length);
    return;
  }
  const int64_t tasks = std::min(rows, task_count(ceil_div(rows * length, keys_in_a_task)));
  run_tasks(tasks, [&](int64_t task) {
    for (int64_t row = task * rows / tasks; row < (task + 1) * rows / tasks; ++row) {
      std::copy_n(keys + row * length, length, sorted + row * length);
      sort_in_place(sorted + row * length, length);
    }
  });
}

}  // namespace

std::unique_ptr<Thunk> prepare_sort(const LibraryCall& call) {
  const auto sort =
      call.result().dtype == DType::UInt32 ? sort_rows<std::uint32_t> : sort_rows<uint64_t>;
  return thunk_of([sort, shape = call.result().layout.shape()](std::byte* const* buffers) {
    sort(buffers, shape[0], shape[1]);
  });
}

}  // namespace strida::detail::cpu
