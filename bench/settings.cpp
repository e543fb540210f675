#include "settings.hpp"

#include <algorithm>
#include <map>
#include <stdexcept>

#include "workloads.hpp"

namespace bench {

const char* const usage = R"(usage: strida_bench [OPTION...] [WORKLOAD or PART...]

With none named, it runs the workloads, the operations and the overheads. The parts are:
  workloads     all 21, against the speed of memory and the peers that are installed
  operations    products, sorts, gathers and convolutions, against PyTorch and bare BLAS
  overheads     a small call, first use, build time and memory
  cliffs        seeded random layouts, and the worst of them by share
  sweep         sizes from 10 elements to 10 times the workloads'
  scaling       the CPU's thread counts, and two threads beside a busy neighbour

  --device ID   only this device; by default, every one
  --threads N   CPU threads, for Strida and for the peers
  --rounds N    timings of which to take the median; by default 9
  --json FILE   also write the figures there
  --grow N      add N to the length of every axis longer than 8
  --offset N    start every tensor N elements into its memory
  --cases N     how many cliffs to try; by default 300
  --case N      only the cliff of that number; it may be repeated
  --explain     show the kernels
  --alone       leave the peers out
  --quick       leave out the checks of the results

STRIDA_PYTHON names the Python that has NumPy and PyTorch; by default it is python3.
)";

Settings::Settings(const std::vector<std::string>& words) {
  int threads = 0;
  int one_case = 0;
  const std::map<std::string, int*> numbers = {{"--threads", &threads}, {"--rounds", &rounds},
                                               {"--grow", &grow},       {"--offset", &offset},
                                               {"--cases", &cases},     {"--case", &one_case}};
  const std::map<std::string, bool*> flags = {
      {"--explain", &explain}, {"--alone", &alone}, {"--quick", &quick}};
  std::vector<std::string> known = {"workloads", "operations", "overheads",
                                    "cliffs",    "sweep",      "scaling"};
  for (const Workload& workload : memory_workloads()) known.push_back(workload.name);
  for (const Workload& workload : operation_workloads()) known.push_back(workload.name);

  for (auto word = words.begin(); word != words.end(); ++word) {
    const std::string& option = *word;
    const auto value = [&] {
      if (++word == words.end()) throw std::invalid_argument(option + " needs a value");
      return *word;
    };
    if (option == "--device") {
      devices.emplace_back(value());
    } else if (option == "--json") {
      json = value();
    } else if (numbers.contains(option)) {
      const std::string digits = value();
      if (digits.empty() || digits.size() > 6 ||
          digits.find_first_not_of("0123456789") != std::string::npos) {
        throw std::invalid_argument(option + " needs a number");
      }
      *numbers.at(option) = std::stoi(digits);
      if (option == "--case") chosen_cases.push_back(one_case);
    } else if (flags.contains(option)) {
      *flags.at(option) = true;
    } else if (std::ranges::count(known, option) != 0) {
      names.push_back(option);
    } else {
      throw std::invalid_argument("'" + option + "' is not an option, a workload or a part");
    }
  }
  if (rounds == 0 || cases == 0) throw std::invalid_argument("there must be a round and a case");
  st::set_threads(threads);
  if (devices.empty()) devices = st::devices();
}

bool Settings::names_it(const std::string& name) const {
  return std::ranges::count(names, name) != 0;
}

}  // namespace bench
