// The workloads, each against the floor and the peers.
#include <algorithm>
#include <cstdio>

#include "peers.hpp"

namespace bench {
namespace {

Json measure(const Settings& settings, const Workload& workload, st::Device device,
             const Floor& floor,
             const std::function<std::vector<Contestant>(const Trial&)>& peers) {
  st::Shape shape = workload.shape_on(device);
  for (std::int64_t& length : shape) length += length > 8 ? settings.grow : 0;
  const Trial trial(workload, shape, device, settings.offset);
  if (!settings.quick) trial.check("Strida", [&] { trial.run(); });
  std::vector<Contestant> contestants = peers(trial);
  contestants.insert(contestants.begin(),
                     {floor.contestant(), in_process("Strida", device, [&] { trial.run(); })});
  const std::vector<double> seconds = race(contestants, settings.rounds, usual_batch(device));

  Json row = {{"name", workload.name},
              {"shape", st::to_string(shape)},
              {"ms", 1e3 * seconds[1]},
              {"copy_gb_per_s", floor.rate(seconds[0]) / 1e9},
              {"share", trial.least_bytes() / seconds[1] / floor.rate(seconds[0])},
              {"peers_ms", Json::object()}};
  for (size_t i = 2; i < contestants.size(); ++i) {
    const double ms = 1e3 * seconds[i];
    if (contestants[i].name == functor_name) {
      row["transform_ms"] = ms;
      continue;
    }
    row["peers_ms"][contestants[i].name] =
        std::min(row["peers_ms"].value(contestants[i].name, ms), ms);
    row["speed_up"] = std::min(row.value("speed_up", 1e300), seconds[i] / seconds[1]);
  }
  if (settings.explain) row["explain"] = trial.explain();
  return row;
}

void cell(const Json& object, const std::string& key, int width, const char* unit) {
  object.contains(key) ? std::printf(" %*.3f%s", width, object[key].get<double>(), unit)
                       : std::printf(" %*s", width + static_cast<int>(std::strlen(unit)), "-");
}

/// Those of a part that the settings ask for.
std::vector<Workload> chosen(std::vector<Workload> all, const Settings& settings,
                             const char* part) {
  if (!settings.wants(part))
    std::erase_if(all, [&](const Workload& workload) { return !settings.names_it(workload.name); });
  return all;
}

void print_row(const Json& row, const Json& peers) {
  std::printf("%-14s %8.3f %9.0f %5.0f%%", row["name"].get<std::string>().c_str(),
              row["ms"].get<double>(), row["copy_gb_per_s"].get<double>(),
              100 * row["share"].get<double>());
  cell(row, "transform_ms", 9, "");
  for (const auto& peer : peers.items()) cell(row["peers_ms"], peer.key(), 13, "");
  if (!peers.empty()) cell(row, "speed_up", 8, "x");
  std::printf("\n%s", row.value("explain", "").c_str());
}

void summarize(Json& table, const char* key, const char* words, double scale, const char* unit) {
  std::vector<double> values;
  for (const Json& row : table["rows"]) {
    if (row.contains(key)) values.push_back(row[key]);
  }
  if (values.size() < 2) return;
  table[std::string("mean_") + key] = geometric_mean(values);
  std::printf("%s over %zu workloads: geometric mean %.3g%s, least %.3g%s\n", words, values.size(),
              scale * geometric_mean(values), unit, scale * std::ranges::min(values), unit);
}

}  // namespace

Json run_workloads(const Settings& settings, st::Device device) {
  const std::vector<Workload> workloads = chosen(memory_workloads(), settings, "workloads");
  if (workloads.empty()) return nullptr;

  const Floor floor(device);
  Peers peers(settings, device);
  Json table = {{"peers", peers.versions()}, {"rows", Json::array()}};
  for (const auto& peer : peers.versions().items()) {
    std::printf("Peer: %s %s\n", peer.key().c_str(), peer.value().get<std::string>().c_str());
  }
  std::printf("%-14s %8s %9s %6s %9s", "times in ms", "Strida", "copy GB/s", "share",
              functor_name.c_str());
  for (const auto& peer : peers.versions().items()) std::printf(" %13s", peer.key().c_str());
  std::printf(peers.versions().empty() ? "\n" : "  speed-up\n");
  for (const Workload& workload : workloads) {
    show_progress(workload.name + ", " + std::to_string(table["rows"].size() + 1) + " of " +
                  std::to_string(workloads.size()));
    table["rows"].push_back(measure(settings, workload, device, floor,
                                    [&](const Trial& trial) { return peers.contestants(trial); }));
    print_row(table["rows"].back(), peers.versions());
  }
  summarize(table, "share", "Share", 100, "%");
  summarize(table, "speed_up", "Speed-up on the best peer", 1, "x");
  return table;
}

Json run_operations(const Settings& settings, st::Device device) {
  const std::vector<Workload> workloads = chosen(operation_workloads(), settings, "operations");
  if (workloads.empty()) return nullptr;

  const Floor floor(device);
  Peers peers(settings, device);
  Json rows = Json::array();
  std::printf("%-14s %-24s %9s %9s %9s  speed-up\n", "times in ms", "shape", "Strida",
              blas_name.c_str(), "PyTorch");
  for (const Workload& workload : workloads) {
    show_progress(workload.name);
    const Json row = measure(settings, workload, device, floor, [&](const Trial& trial) {
      return peers.operation_contestants(trial);
    });
    std::printf("%-14s %-24s", workload.name.c_str(), row["shape"].get<std::string>().c_str());
    cell(row, "ms", 9, "");
    cell(row["peers_ms"], blas_name, 9, "");
    cell(row["peers_ms"], "PyTorch", 9, "");
    cell(row, "speed_up", 8, "x");
    std::printf("\n%s", row.value("explain", "").c_str());
    rows.push_back(row);
  }
  return {{"peers", peers.versions()}, {"rows", rows}};
}

}  // namespace bench
