// Times Strida against the speed of memory and against its peers.
#include <algorithm>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <stdexcept>

#include "parts.hpp"

namespace bench {
namespace {

Json run_on(const Settings& settings, st::Device device) {
  const bool is_cpu = device == st::Device();
  Json figures = {{"device", device.id()}, {"hardware", device.name()}};
  std::printf("\n%s: %s", device.id().c_str(), device.name().c_str());
  if (is_cpu) {
    figures["threads"] = st::threads();
    std::printf(", %d threads", st::threads());
  }
  std::printf("\n");
  figures["workloads"] = run_workloads(settings, device);
  figures["operations"] = run_operations(settings, device);
  if (settings.wants("overheads")) figures["overheads"] = run_overheads(settings, device);
  if (settings.names_it("cliffs")) figures["cliffs"] = run_cliffs(settings, device);
  if (settings.names_it("sweep")) figures["sweep"] = run_sweep(settings, device);
  if (settings.names_it("scaling") && is_cpu) figures["scaling"] = run_scaling(settings);
  return figures;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (std::ranges::count(words, "--help") != 0) return std::fputs(bench::usage, stdout) < 0 ? 1 : 0;
  std::signal(SIGPIPE, SIG_IGN);  // A peer's process that has died is an error like any other.
  const bench::Settings settings(words);
  // Found out now, not after minutes of timing; and an older file stays until there is a new one.
  if (!settings.json.empty() && !std::ofstream(settings.json, std::ios::app)) {
    throw std::runtime_error("cannot write '" + settings.json + "'");
  }
  bench::Json all = bench::Json::array();
  for (const strida::Device device : settings.devices)
    all.push_back(bench::run_on(settings, device));
  if (!settings.json.empty() && !(std::ofstream(settings.json) << all.dump(1) << std::endl)) {
    throw std::runtime_error("cannot write '" + settings.json + "'");
  }
  return 0;
} catch (const std::invalid_argument& error) {
  std::fprintf(stderr, "strida_bench: %s\n%s", error.what(), bench::usage);
  return 2;
} catch (const std::exception& error) {
  std::fprintf(stderr, "strida_bench: %s\n", error.what());
  return 1;
}
