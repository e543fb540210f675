// The parts of the benchmark. Each prints a table, and gives its figures for the JSON file.
#pragma once

#include <nlohmann/json.hpp>

#include "race.hpp"
#include "settings.hpp"

namespace bench {

using Json = nlohmann::ordered_json;

/// Null if the settings name none of the workloads.
Json run_workloads(const Settings& settings, st::Device device);
/// The same for the operations.
Json run_operations(const Settings& settings, st::Device device);
Json run_overheads(const Settings& settings, st::Device device);
/// The part of the overheads that is `compile`'s.
void measure_replays(Json& figures, const Settings& settings, st::Device device);
/// Prints one of the overheads, and adds it to their figures.
void report(Json& figures, const std::string& what, double value, const char* unit);
Json run_cliffs(const Settings& settings, st::Device device);
Json run_sweep(const Settings& settings, st::Device device);
Json run_scaling(const Settings& settings);

}  // namespace bench
