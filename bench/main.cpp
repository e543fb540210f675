// Times each workload against the speed of memory, and against a peer: Eigen on the CPU, and
// hand-written kernels on SYCL.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <stdexcept>
#include <string_view>

#include "peers.hpp"

namespace bench {
namespace {

constexpr const char* usage = R"(usage: strida_bench [OPTION...] [WORKLOAD...]
  --device ID   only this device; by default, every one
  --threads N   CPU threads, for Strida and for Eigen
  --rounds N    timings of which to take the median; by default 9
  --grow N      add N to the length of every axis longer than 8
  --offset N    start every tensor N elements into its memory
  --explain     show each workload's kernels
  --alone       leave the peers out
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
        throw std::invalid_argument(option + " needs a number");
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

class GeometricMean {
 public:
  void add(double value) {
    logarithms_ += std::log(value);
    ++count_;
  }
  int count() const { return count_; }
  double value() const { return std::exp(logarithms_ / count_); }

 private:
  double logarithms_ = 0;
  int count_ = 0;
};

class Table {
 public:
  Table(const Settings& settings, st::Device device)
      : settings_(settings),
        device_(device),
        peer_(settings.alone ? "" : peer_name(device)),
        from_(st::eval(st::arange(1 << (device.is_gpu() ? 28 : 26), {.dtype = st::DType::UInt32}) *
                           0x9e3779b9U,
                       {.device = device})),
        to_(st::empty_like(from_)) {
    std::printf("\n%s: %s", device.id().c_str(), device.name().c_str());
    if (device.kind() == "cpu") std::printf(", %d threads", st::threads());
    std::printf("\n%-14s %9s %9s %10s %6s", "workload", "ms", "GB/s", "copy GB/s", "share");
    if (!peer_.empty()) std::printf(" %15s %9s", (peer_ + " ms").c_str(), "speed-up");
    std::printf("\n");
  }

  void add_group(const std::vector<Workload>& workloads) {
    shares_ = speedups_ = {};
    for (const Workload& workload : workloads) {
      if (settings_.names.empty() || std::ranges::count(settings_.names, workload.name) != 0)
        add_row(workload);
    }
    if (shares_.count() < 2) return;
    std::printf("geometric mean of %-27d %5.0f%%", shares_.count(), 100 * shares_.value());
    if (speedups_.count() == shares_.count()) std::printf(" %24.2fx", speedups_.value());
    std::printf("\n");
  }

 private:
  void add_row(const Workload& workload) {
    st::Shape shape = device_.is_gpu() ? workload.gpu_shape : workload.cpu_shape;
    for (std::int64_t& length : shape) length += length > 8 ? settings_.grow : 0;
    const Trial trial(workload, shape, device_, settings_.offset);
    std::vector<std::function<void()>> contestants;
    if (!peer_.empty()) contestants = peer_contestants(workload, trial, device_, !settings_.quick);
    contestants.insert(contestants.begin(), {[&] { to_.assign(from_); }, [&] { trial.run(); }});
    if (!settings_.quick) trial.check("Strida", contestants[1]);

    const std::vector<double> seconds = race(device_, contestants, settings_.rounds);
    const double copy_rate =
        2.0 * static_cast<double>(from_.size() * from_.element_size()) / seconds[0];
    const double rate = trial.least_bytes() / seconds[1];
    shares_.add(rate / copy_rate);
    std::printf("%-14s %9.3f %9.1f %10.1f %5.0f%%", workload.name.c_str(), 1e3 * seconds[1],
                rate / 1e9, copy_rate / 1e9, 100 * rate / copy_rate);
    if (seconds.size() > 2) {
      const double best = *std::min_element(seconds.begin() + 2, seconds.end());
      speedups_.add(best / seconds[1]);
      std::printf(" %15.3f %8.2fx", 1e3 * best, best / seconds[1]);
    }
    std::printf("\n%s", settings_.explain ? trial.explain().c_str() : "");
    std::fflush(stdout);
  }

  const Settings& settings_;
  st::Device device_;
  std::string peer_;
  st::Tensor from_;  ///< For the large copy that sets the floor.
  st::Tensor to_;
  GeometricMean shares_;
  GeometricMean speedups_;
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
