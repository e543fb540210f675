// Times each workload against the speed of memory, and on the CPU against Eigen.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <stdexcept>
#include <string_view>

#include "trial.hpp"

namespace bench {
namespace {

constexpr const char* usage = R"(usage: strida_bench [OPTION...] [WORKLOAD...]
  --device ID   only this device; by default, every one
  --threads N   CPU threads, for Strida and for Eigen
  --rounds N    timings of which to take the median; by default 9
  --grow N      add N to the length of every axis longer than 8
  --offset N    start every tensor N elements into its memory
  --explain     show each workload's kernels
  --alone       leave Eigen out
  --quick       leave out the checks of the results
)";

struct Settings {
  std::vector<st::Device> devices;
  std::vector<std::string> names;
  int rounds = 9;
  int grow = 0;
  int offset = 0;
  bool explain = false;
  bool alone = false;
  bool quick = false;
};

Settings parse(const std::vector<std::string>& words) {
  Settings settings;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const std::string& option = *word;
    const auto value = [&] {
      if (++word == words.end()) throw std::invalid_argument(option + " needs a value");
      return *word;
    };
    const auto number = [&] {
      const std::string digits = value();
      if (digits.empty() || digits.size() > 6 ||
          digits.find_first_not_of("0123456789") != std::string::npos) {
        throw std::invalid_argument(option + " needs a number, not '" + digits + "'");
      }
      return std::stoi(digits);
    };
    if (option == "--device") {
      settings.devices.emplace_back(value());
    } else if (option == "--threads") {
      st::set_threads(number());
    } else if (option == "--rounds") {
      settings.rounds = std::max(number(), 1);
    } else if (option == "--grow" || option == "--offset") {
      (option == "--grow" ? settings.grow : settings.offset) = number();
    } else if (option == "--explain" || option == "--alone" || option == "--quick") {
      (option == "--explain" ? settings.explain
       : option == "--alone" ? settings.alone
                             : settings.quick) = true;
    } else {
      settings.names.push_back(option);
    }
  }
  for (const std::string& name : settings.names) {
    const auto has = [&](const std::vector<Workload>& group) {
      return std::ranges::count(group, name, &Workload::name) != 0;
    };
    if (!has(elementwise_workloads()) && !has(reduction_workloads())) {
      throw std::invalid_argument("'" + name + "' is neither an option nor a workload");
    }
  }
  if (settings.devices.empty()) settings.devices = st::devices();
  return settings;
}

class Table {
 public:
  Table(const Settings& settings, st::Device device)
      : settings_(settings),
        device_(device),
        is_gpu_(device.kind() == "cuda"),
        has_peer_(device.kind() == "cpu" && !settings.alone && !eigen_version().empty()),
        from_(st::eval(
            st::arange(1 << (is_gpu_ ? 28 : 26), {.dtype = st::DType::UInt32}) * 0x9e3779b9U,
            {.device = device})),
        to_(st::empty_like(from_)) {
    std::printf("\n%s: %s", device.id().c_str(), device.name().c_str());
    if (device.kind() == "cpu") std::printf(", %d threads", st::threads());
    std::printf("\n%-14s %9s %9s %10s %6s", "workload", "ms", "GB/s", "copy GB/s", "share");
    if (has_peer_)
      std::printf(" %15s %9s", ("Eigen " + eigen_version() + " ms").c_str(), "speed-up");
    std::printf("\n");
  }

  void add_group(const std::vector<Workload>& workloads) {
    log_shares_ = log_speedups_ = 0;
    int count = 0;
    for (const Workload& workload : workloads) {
      if (!settings_.names.empty() && std::ranges::count(settings_.names, workload.name) == 0)
        continue;
      add_row(workload);
      ++count;
    }
    if (count < 2) return;
    std::printf("%-45s %5.0f%%", ("geometric mean of " + std::to_string(count)).c_str(),
                100 * std::exp(log_shares_ / count));
    if (has_peer_) std::printf(" %24.2fx", std::exp(log_speedups_ / count));
    std::printf("\n");
  }

 private:
  void add_row(const Workload& workload) {
    st::Shape shape = is_gpu_ ? workload.gpu_shape : workload.cpu_shape;
    for (std::int64_t& length : shape) length += length > 8 ? settings_.grow : 0;
    const Trial trial(workload, shape, device_, settings_.offset);
    std::vector<std::function<void()>> contestants = {[&] { to_.assign(from_); },
                                                      [&] { trial.run(); }};
    if (has_peer_)
      contestants.push_back(eigen_peer(workload.name, trial.operands(), st::threads()));
    for (size_t i = 1; i < contestants.size() && !settings_.quick; ++i)
      trial.check(i == 1 ? "Strida" : "Eigen", contestants[i]);

    const std::vector<double> seconds = race(device_, contestants, settings_.rounds);
    const double copy_rate =
        2.0 * static_cast<double>(from_.size() * from_.element_size()) / seconds[0];
    const double rate = trial.least_bytes() / seconds[1];
    log_shares_ += std::log(rate / copy_rate);
    std::printf("%-14s %9.3f %9.1f %10.1f %5.0f%%", workload.name.c_str(), 1e3 * seconds[1],
                rate / 1e9, copy_rate / 1e9, 100 * rate / copy_rate);
    if (has_peer_) {
      log_speedups_ += std::log(seconds[2] / seconds[1]);
      std::printf(" %15.3f %8.2fx", 1e3 * seconds[2], seconds[2] / seconds[1]);
    }
    std::printf("\n%s", settings_.explain ? trial.explain().c_str() : "");
    std::fflush(stdout);
  }

  const Settings& settings_;
  st::Device device_;
  bool is_gpu_;
  bool has_peer_;
  st::Tensor from_;  ///< For the large copy that sets the floor.
  st::Tensor to_;
  double log_shares_ = 0;
  double log_speedups_ = 0;
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (std::ranges::count(words, "--help") != 0) return std::fputs(bench::usage, stdout) < 0 ? 1 : 0;
  const bench::Settings settings = bench::parse(words);
  for (const strida::Device device : settings.devices) {
    bench::Table table(settings, device);
    table.add_group(bench::elementwise_workloads());
    table.add_group(bench::reduction_workloads());
  }
  return 0;
} catch (const std::invalid_argument& error) {
  std::fprintf(stderr, "strida_bench: %s\n%s", error.what(), bench::usage);
  return 2;
} catch (const std::exception& error) {
  std::fprintf(stderr, "strida_bench: %s\n", error.what());
  return 1;
}
