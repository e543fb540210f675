#include "runtime/thread_pool.hpp"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <exception>
#include <span>
#include <system_error>
#include <thread>

#include <strida/device.hpp>

#include "core/text.hpp"
#include "runtime/interrupt.hpp"

namespace strida {
namespace detail {
namespace {

constexpr int most_threads = 1024;
/// How long a worker watches for the next job before it sleeps. Waking it takes about as long.
constexpr std::chrono::microseconds watch_time{50};

constexpr std::chrono::microseconds kept_watch_time{1000};

std::atomic<int> keepers{0};
std::atomic<int> chosen_threads{0};
thread_local int scoped_threads = 0;

void check_thread_count(const char* operation, int count) {
  if (count < 0 || count > most_threads) {
    fail<Error>(operation, "the thread count ", count, " is not from 0 to ", most_threads);
  }
}

int default_threads() {
  const char* setting = std::getenv("STRIDA_THREADS");
  if (setting != nullptr && *setting != '\0') {
    const std::string_view digits = setting;
    int count = 0;
    const auto parsed = std::from_chars(digits.begin(), digits.end(), count);
    if (parsed.ec != std::errc{} || parsed.ptr != digits.end() || count < 0 ||
        count > most_threads) {
      fail<Error>("STRIDA_THREADS", "'", digits, "' is not a number from 0 to ", most_threads);
    }
    if (count > 0) return count;
  }
  cpu_set_t allowed;
  if (::sched_getaffinity(0, sizeof(allowed), &allowed) == 0) return CPU_COUNT(&allowed);
  return std::clamp(static_cast<int>(std::thread::hardware_concurrency()), 1, most_threads);
}

/// The tasks that one thread starts on. So from one job to the next it meets the same part of an
/// array, which its cache may still hold.
struct alignas(128) Share {
  std::atomic<std::int64_t> next{0};
  std::int64_t end = 0;
};

struct Job {
  void deal(std::span<Share> room) {
    shares = room.first(std::min<size_t>(room.size(), helpers + 1));
    std::int64_t end = 0;
    std::int64_t left = std::ssize(shares);
    for (Share& share : shares) {
      share.next.store(end, std::memory_order_relaxed);
      share.end = end += (count - end) / left--;
    }
  }

  /// A thread that has done its own share helps with the others.
  void work(size_t thread) {
    attempt([&] {
      for (size_t turn = 0; turn < shares.size(); ++turn) {
        Share& share = shares[(thread + turn) % shares.size()];
        while (share.next < share.end && !failed) {
          const std::int64_t i = share.next++;
          if (i >= share.end) break;
          if (i > 0) poll_interrupt();
          task(context, i);
        }
      }
    });
  }

  void work_alone() {
    Share all;
    deal({&all, 1});
    work(0);
  }

  template <class Action>
  void attempt(const Action& action) {
    try {
      action();
    } catch (...) {
      if (!failed.exchange(true)) error = std::current_exception();
    }
  }

  std::int64_t count;
  void (*task)(const void*, std::int64_t);
  const void* context;
  int helpers;
  Interruptible* scope = Interruptible::current();
  std::span<Share> shares = {};
  std::atomic<bool> failed{false};
  std::exception_ptr error = nullptr;
};

/// Never destroyed, and its threads never joined, so nothing can go wrong at exit.
class Workers {
 public:
  void run(Job& job) {
    if (taken_.exchange(true)) {
      job.work_alone();
      return;
    }
    hire(job.helpers);
    job.deal(shares_);
    job_ = &job;
    ++round_;
    // Waking threads that the job has no use for would cost more than a small job gains.
    const auto is_set = [](const std::atomic<bool>& flag) { return flag.load(); };
    if (std::any_of(asleep_.begin(), asleep_.begin() + std::min(job.helpers, hired_), is_set)) {
      round_.notify_all();
    }
    job.work(0);
    // From here no worker can enter, so the wait is only for those that hold a task.
    job_ = nullptr;
    while (inside_ != 0) {
      if (!job.failed) job.attempt(poll_interrupt);
      std::this_thread::yield();
    }
    taken_ = false;
  }

 private:
  void hire(int wanted) noexcept {
    if (hired_ >= wanted) return;
    sigset_t all;
    sigset_t previous;
    ::sigfillset(&all);  // A program's signal handlers should run on its own threads.
    ::pthread_sigmask(SIG_SETMASK, &all, &previous);
    try {
      for (; hired_ < wanted; ++hired_)
        std::thread(&Workers::serve, this, hired_, +round_).detach();
    } catch (const std::exception&) {
      // At the system's limit. The threads that there are do the work.
    }
    ::pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  }

  [[noreturn]] void serve(int number, unsigned seen) {
    ::pthread_setname_np(::pthread_self(), "strida");
    for (bool helped = false;;) {
      const auto start = std::chrono::steady_clock::now();
      while (helped && round_ == seen &&
             std::chrono::steady_clock::now() - start <
                 (keepers > 0 ? kept_watch_time : watch_time)) {
        std::this_thread::yield();
      }
      if (round_ == seen) {
        asleep_[number] = true;
        round_.wait(seen);
        asleep_[number] = false;
      }
      seen = round_;
      ++inside_;
      Job* job = job_;
      helped = job == nullptr || number < job->helpers;
      if (job != nullptr && helped) {
        Interruptible::share(job->scope);
        job->work(number + 1);
      }
      --inside_;
    }
  }

  std::atomic<bool> taken_{false};
  int hired_ = 0;
  std::atomic<Job*> job_{nullptr};
  std::atomic<unsigned> round_{0};
  std::atomic<int> inside_{0};
  std::array<std::atomic<bool>, most_threads> asleep_{};
  std::array<Share, 32> shares_{};  ///< With more, looking through them all would take too long.
};

constinit Workers workers;

}  // namespace

void run_tasks(std::int64_t count, void (*task)(const void*, std::int64_t), const void* context) {
  if (count <= 0) return;
  Job job{count, task, context,
          static_cast<int>(std::min<std::int64_t>(threads_here(), count)) - 1};
  if (job.helpers > 0) {
    workers.run(job);
  } else {
    job.work_alone();
  }
  if (job.error) std::rethrow_exception(job.error);
}

UseThreads::UseThreads(const char* operation, int count) : previous_(scoped_threads) {
  check_thread_count(operation, count);
  if (count != 0) scoped_threads = count;
}

UseThreads::~UseThreads() { scoped_threads = previous_; }

KeepWorkersAwake::KeepWorkersAwake() { ++keepers; }
KeepWorkersAwake::~KeepWorkersAwake() { --keepers; }

int threads_here() { return scoped_threads != 0 ? scoped_threads : threads(); }

void forget_workers() { new (&workers) Workers; }

}  // namespace detail

void set_threads(int count) {
  detail::check_thread_count("set_threads", count);
  detail::chosen_threads = count;
}

int threads() {
  int count = detail::chosen_threads;
  if (count == 0) detail::chosen_threads.compare_exchange_strong(count, detail::default_threads());
  return std::max(+detail::chosen_threads, 1);
}

}  // namespace strida
