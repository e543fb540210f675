// Which of the devices that a SYCL runtime lists become Strida's.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

namespace strida::detail::sycl_backend {

/// One entry of the runtime's list.
struct Listed {
  bool is_gpu;
  /// It has unified shared memory, and takes OpenCL C or SPIR-V.
  bool is_usable;
  int driver;  ///< The SYCL back end through which it is seen.
  std::optional<std::array<unsigned char, 16>> uuid;
};

/// The positions of those to use, the GPUs first. A GPU is listed once for each back end that
/// drives it, and the first of those stands for it.
inline std::vector<size_t> choose_devices(const std::vector<Listed>& all) {
  std::vector<size_t> chosen;
  for (size_t i = 0; i < all.size(); ++i) {
    const auto is_the_same = [&](size_t other) {
      return all[i].is_gpu && all[i].uuid && all[i].uuid == all[other].uuid &&
             all[i].driver != all[other].driver;
    };
    if (all[i].is_usable && std::ranges::none_of(chosen, is_the_same)) chosen.push_back(i);
  }
  std::stable_partition(chosen.begin(), chosen.end(), [&](size_t i) { return all[i].is_gpu; });
  return chosen;
}

}  // namespace strida::detail::sycl_backend
