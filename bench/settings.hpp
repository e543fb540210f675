#pragma once

#include <string>
#include <vector>

#include <strida/strida.hpp>

namespace bench {

extern const char* const usage;

struct Settings {
  /// Throws `std::invalid_argument`.
  explicit Settings(const std::vector<std::string>& words);

  /// Whether a workload, or a part such as "cliffs", was asked for.
  bool names_it(const std::string& name) const;
  /// The same, or else whether nothing at all was.
  bool wants(const std::string& name) const { return names.empty() || names_it(name); }

  std::vector<strida::Device> devices;
  std::vector<std::string> names;
  std::string json;
  int rounds = 9;
  int grow = 0;
  int offset = 0;
  int cases = 300;
  std::vector<int> chosen_cases;
  bool explain = false;
  bool alone = false;
  bool quick = false;
};

}  // namespace bench
