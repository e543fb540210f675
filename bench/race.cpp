#include "race.hpp"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>

namespace bench {

Contestant in_process(std::string name, st::Device device, std::function<void()> run) {
  return {std::move(name), [device, run = std::move(run)](int batch) {
            device.synchronize();
            const auto start = std::chrono::steady_clock::now();
            for (int i = 0; i < batch; ++i) run();
            device.synchronize();
            const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
            return taken.count() / batch;
          }};
}

std::vector<double> race(const std::vector<Contestant>& contestants, int rounds, int batch) {
  std::vector<std::vector<double>> times(contestants.size());
  for (int round = 0; round < rounds; ++round) {
    for (size_t i = 0; i < contestants.size(); ++i) {
      contestants[i].time(1);
      times[i].push_back(contestants[i].time(batch));
    }
  }
  std::vector<double> medians(times.size());
  std::ranges::transform(times, medians.begin(), median);
  return medians;
}

Floor::Floor(st::Device device)
    : from_(st::arange(1 << (device.is_gpu() ? 28 : 26),
                       {.dtype = st::DType::UInt32, .device = device}) *
            0x9e3779b9U),
      to_(st::empty_like(from_)) {}

Contestant Floor::contestant() const {
  return in_process("copy", to_.device(), [this] { to_.assign(from_); });
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values.at(values.size() / 2);
}

double geometric_mean(const std::vector<double>& values) {
  double logarithms = 0;
  for (const double value : values) logarithms += std::log(value);
  return std::exp(logarithms / static_cast<double>(values.size()));
}

void show_progress(const std::string& what) {
  std::fflush(stdout);
  if (::isatty(STDERR_FILENO) != 0) std::fprintf(stderr, "\r\033[K%s\r", what.c_str());
}

}  // namespace bench
