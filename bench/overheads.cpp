// What Strida costs apart from moving data: a small call, first use, building and starting.
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <iterator>
#include <sstream>

#include "eigen_peer.hpp"
#include "peers.hpp"

namespace bench {
namespace {

namespace fs = std::filesystem;

/// A new folder, removed at the end of the scope.
struct Scratch {
  Scratch() {
    if (::mkdtemp(path.data()) == nullptr) throw std::runtime_error("cannot make " + path);
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }

  std::string path = fs::temp_directory_path() / "strida-bench-XXXXXX";
};

void measure_small_call(Json& figures, const Settings& settings, st::Device device) {
  const st::Tensor a = st::full({3, 3, 3}, 2.0F, {.device = device});
  const st::Tensor b = st::full({3, 3, 3}, 3.0F, {.device = device});
  const st::Tensor c = st::zeros_like(a);
  std::vector<Contestant> contestants = {in_process("Strida", device, [&] { c.assign(a * b); })};
  std::optional<Peers> peers;
  if (device == st::Device()) {
    if (auto libtorch = peers.emplace(settings, device).small_call())
      contestants.push_back(*libtorch);
  }
  using Launch = bool(const float*, const float*, float*, unsigned);
  if (auto* launch =
          reinterpret_cast<Launch*>(find_device_function(device, "strida_bare_launch"))) {
    contestants.push_back(in_process(
        "a bare cuLaunchKernel", device,
        [launch, x = a.data<const float>(), y = b.data<const float>(), z = c.data<float>()] {
          if (!launch(x, y, z, 27)) throw std::runtime_error("a bare launch has failed");
        }));
  }
  const std::int64_t allocated = st::stats().bytes_allocated;
  const std::vector<double> seconds =
      race(contestants, 3 * settings.rounds, device == st::Device() ? 50000 : 2000);
  const std::int64_t bytes = st::stats().bytes_allocated - allocated;
  if (!st::all(c == 6)) throw std::runtime_error("the small product is wrong");
  for (size_t i = 0; i < seconds.size(); ++i) {
    report(figures, "A product of 3x3x3 by " + contestants[i].name, 1e9 * seconds[i], "ns");
  }
  report(figures, "Allocated by those assignments", static_cast<double>(bytes), "bytes");
}

void measure_first_use(Json& figures, st::Device device) {
  const Scratch cache;
  for (const bool is_cached : {false, true}) {
    // NVRTC has a cache of its own.
    Process child({"CUDA_CACHE_DISABLE=1", "STRIDA_CACHE_DIR=" + cache.path,
                   "STRIDA_DEVICE=" + device.id(), beside_this_program("strida_first_use")});
    std::istringstream line(child.read_line());
    const std::vector<double> seconds(std::istream_iterator<double>{line}, {});
    report(figures,
           std::string("First use, the slowest of five expressions") +
               (is_cached ? ", from disk" : ""),
           1e3 * std::ranges::max(seconds), "ms");
    for (const std::string what : {"a product", "a sum"}) {
      const double compiled = std::stod(child.read_line());
      if (!is_cached)
        report(figures, "Compiled for " + what + " at 1,000 sizes", compiled, "kernels");
    }
    child.finish();
  }
}

Contestant command(const std::string& name, const std::vector<std::string>& words) {
  return in_process(name, st::Device(), [=] { Process(words).finish(); });
}

void measure_building(Json& figures, const Settings& settings) {
  const std::string source = STRIDA_SOURCE;
  if (!fs::exists(source + "/bench/programs") || !fs::exists(STRIDA_COMPILER)) {
    std::printf("Build times are left out: the checkout or the compiler is gone\n");
    return;
  }
  const Scratch scratch;
  const auto build = [&](const std::string& name, const std::string& file,
                         const std::string& headers) {
    return command(name, {STRIDA_COMPILER, "-std=c++20", "-O2", "-w", "-I" + headers, "-c",
                          source + "/bench/programs/" + file, "-o", scratch.path + "/short.o"});
  };
  std::vector<Contestant> builds = {
      build("Strida", "short_strida.cpp", source + "/include"),
      build("Strida's compile", "short_compiled.cpp", source + "/include")};
  if (!settings.alone && !eigen_version().empty())
    builds.push_back(build("Eigen", "short_eigen.cpp", STRIDA_EIGEN_HEADERS));
  const std::vector<double> seconds = race(builds, std::min(settings.rounds, 2), 1);
  for (size_t i = 0; i < builds.size(); ++i) {
    report(figures, "Compiling a short program with " + builds[i].name, seconds[i], "s");
  }

  Process({"strip", "-o", scratch.path + "/stripped", beside_this_program("../lib/libstrida.so.0")})
      .finish();
  report(figures, "The library, stripped",
         static_cast<double>(fs::file_size(scratch.path + "/stripped")) / 1e6, "MB");
}

void measure_starting(Json& figures, const Settings& settings) {
  const std::vector<std::string> program = {beside_this_program("strida_short")};
  report(figures, "Running it, from start to exit",
         1e3 * race({command("", program)}, settings.rounds, 1)[0], "ms");
  Process child(program);
  child.read_line();
  report(figures, "Its peak resident memory", std::stod(child.read_line()) * 1024 / 1e6, "MB");
}

}  // namespace

void report(Json& figures, const std::string& what, double value, const char* unit) {
  figures[what + ", " + unit] = value;
  std::printf("%-58s %9.*f %s\n", what.c_str(), value < 100 && value != std::floor(value) ? 2 : 0,
              value, unit);
}

Json run_overheads(const Settings& settings, st::Device device) {
  Json figures;
  std::printf("\n");
  show_progress("overheads");
  measure_small_call(figures, settings, device);
  measure_replays(figures, settings, device);
  if (device == st::Device()) {
    measure_building(figures, settings);
    measure_starting(figures, settings);
  } else {
    measure_first_use(figures, device);
  }
  return figures;
}

}  // namespace bench
