// How speed changes with size and with threads.

#include <sched.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <thread>

#include "parts.hpp"

#include "trial.hpp"

namespace bench {
namespace {

/// A workload at about this many elements: a matrix keeps its sides' ratio.
st::Shape resized(const st::Shape& shape, double elements) {
  const double factor = std::pow(elements / static_cast<double>(st::Layout(shape).size()),
                                 1.0 / static_cast<double>(shape.size()));
  st::Shape result;
  for (const std::int64_t length : shape)
    result.push_back(std::max(std::llround(factor * static_cast<double>(length)), 2LL));
  return result;
}

/// Strida's contestant for a trial, on a number of threads.
Contestant on_threads(const Trial& trial, int threads) {
  return {"", [&trial, threads](int batch) {
            st::set_threads(threads);
            return in_process("", st::Device(), [&] { trial.run(); }).time(batch);
          }};
}

/// The geometric mean over all workloads of the speed on each thread count, over that on the first.
std::vector<double> speed_ups(const Settings& settings, const std::vector<int>& counts,
                              double shrink, double* least) {
  const int threads = st::threads();
  std::vector<std::vector<double>> ratios(counts.size());
  for (const Workload& workload : memory_workloads()) {
    show_progress(workload.name);
    const auto elements = static_cast<double>(st::Layout(workload.cpu_shape).size());
    const Trial trial(workload,
                      shrink == 1 || workload.cpu_shape.size() > 2 || workload.cpu_shape.back() < 8
                          ? workload.cpu_shape
                          : resized(workload.cpu_shape, elements / shrink),
                      st::Device(), 0);
    std::vector<Contestant> contestants(counts.size());
    std::ranges::transform(counts, contestants.begin(),
                           [&](int count) { return on_threads(trial, count); });
    const std::vector<double> seconds =
        race(contestants, settings.rounds, static_cast<int>(shrink));
    for (size_t i = 0; i < counts.size(); ++i) ratios[i].push_back(seconds[0] / seconds[i]);
  }
  st::set_threads(threads);
  *least = std::ranges::min(ratios.back());
  std::vector<double> means(counts.size());
  std::ranges::transform(ratios, means.begin(), geometric_mean);
  return means;
}

/// Keeps every thread of this process on two cores for a scope, with a busy thread on the second.
class Neighbour {
 public:
  Neighbour() {
    ::sched_getaffinity(0, sizeof(all_), &all_);
    cpu_set_t two{};
    int second = 0;
    for (int core = 0; core < CPU_SETSIZE && CPU_COUNT(&two) < 2; ++core) {
      if (CPU_ISSET(core, &all_)) CPU_SET(second = core, &two);
    }
    confine(two);
    busy_ = std::jthread([second](const std::stop_token& stop) {
      cpu_set_t one{};
      CPU_SET(second, &one);
      ::sched_setaffinity(0, sizeof(one), &one);
      while (!stop.stop_requested()) continue;
    });
  }
  Neighbour(const Neighbour&) = delete;
  Neighbour& operator=(const Neighbour&) = delete;
  ~Neighbour() { confine(all_); }

 private:
  static void confine(const cpu_set_t& cores) {
    for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
      ::sched_setaffinity(std::stoi(thread.path().filename()), sizeof(cores), &cores);
    }
  }

  cpu_set_t all_{};
  std::jthread busy_;
};

}  // namespace

Json run_sweep(const Settings& settings, st::Device device) {
  std::vector<Workload> workloads = memory_workloads();
  std::erase_if(workloads, [](const Workload& workload) {
    return workload.name != "mul" && workload.name != "transpose-add" &&
           workload.name != "sum-all" && workload.name != "softmax";
  });
  const int threads = st::threads();
  const bool compares = device == st::Device() && threads > 1;
  std::printf("\nGB/s%s\n%11s", compares ? ", on all threads and (on one)" : "", "elements");
  for (const Workload& workload : workloads) std::printf(" %17s", workload.name.c_str());
  std::printf("\n");

  Json rows = Json::array();
  const double most = 10 * static_cast<double>(st::Layout(workloads[0].shape_on(device)).size());
  for (int halvings = static_cast<int>(std::log2(most / 10)); halvings >= 0; --halvings) {
    const double elements = std::ldexp(most, -halvings);
    std::printf("%11.0f", elements);
    for (const Workload& workload : workloads) {
      const Trial trial(workload, resized(workload.shape_on(device), elements), device,
                        settings.offset);
      if (!settings.quick && elements < 1e7) trial.check("Strida", [&] { trial.run(); });
      std::vector<Contestant> contestants = {in_process("", device, [&] { trial.run(); })};
      if (compares) contestants = {on_threads(trial, 1), on_threads(trial, threads)};
      const int batch =
          static_cast<int>(std::clamp((device.is_gpu() ? 1e9 : 2e7) / elements, 1.0, 1000.0));
      const std::vector<double> seconds = race(contestants, settings.rounds, batch);
      const double bytes = trial.least_bytes();
      rows.push_back({{"name", workload.name}, {"bytes", bytes}, {"ms", 1e3 * seconds.back()}});
      if (compares) rows.back()["one_thread_ms"] = 1e3 * seconds[0];
      compares ? std::printf(" %8.2f (%6.2f)", bytes / seconds[1] / 1e9, bytes / seconds[0] / 1e9)
               : std::printf(" %17.2f", bytes / seconds[0] / 1e9);
    }
    std::printf("\n");
    std::fflush(stdout);
  }
  return rows;
}

Json run_scaling(const Settings& settings) {
  std::vector<int> counts = {1};
  while (counts.back() < st::threads())
    counts.push_back(std::min(2 * counts.back(), st::threads()));
  Json figures;
  double least = 0;
  const std::vector<double> means = speed_ups(settings, counts, 1, &least);
  std::printf("\nSpeed over one thread's, as a geometric mean of the workloads\n");
  for (size_t i = 1; i < counts.size(); ++i) {
    figures[std::to_string(counts[i]) + " threads"] = means[i];
    std::printf("%4d threads %6.2fx\n", counts[i], means[i]);
  }
  if (counts.size() < 2) return figures;
  const Neighbour neighbour;
  for (const double shrink : {1, 32}) {
    const double mean = speed_ups(settings, {1, 2}, shrink, &least)[1];
    const std::string what = std::string("2 threads on 2 cores, one of them busy") +
                             (shrink == 1 ? "" : ", with matrices 1/32 the size");
    figures[what] = {{"mean", mean}, {"least", least}};
    std::printf("   %s: %.2fx, and at least %.2fx\n", what.c_str(), mean, least);
  }
  return figures;
}

}  // namespace bench
