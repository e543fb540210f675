// What Strida races against on one device.
#pragma once

#include <memory>
#include <optional>

#include "parts.hpp"
#include "process.hpp"
#include "trial.hpp"

namespace bench {

/// The name of the contestant that is Strida's `transform`, which is shown but is no peer.
inline const std::string functor_name = "transform";

inline const std::string blas_name = "bare BLAS";

/// A function of the library that a device's own compiler built; null if there is none.
void* find_device_function(st::Device device, const char* name);

/// Eigen, NumPy and PyTorch on the CPU; PyTorch and torch.compile on CUDA; hand-written kernels on
/// SYCL. One that is not installed is left out, with a word about it.
class Peers {
 public:
  Peers(const Settings& settings, st::Device device);

  /// Each one's name and version.
  const Json& versions() const { return versions_; }
  /// Their ways to run a trial, each checked first unless the settings say not to.
  std::vector<Contestant> contestants(const Trial& trial);
  /// The same for one of the operations: the bare BLAS call, and PyTorch.
  std::vector<Contestant> operation_contestants(const Trial& trial);
  /// libtorch's `mul_out` on 3x3x3, called from C++.
  std::optional<Contestant> small_call();

 private:
  Json ask(const Json& request);
  Contestant in_python(const std::string& name, int variant);
  void add_python(const Trial& trial, bool is_operation, std::vector<Contestant>& contestants);
  void add_compiled(const Trial& trial, std::vector<Contestant>& contestants) const;

  const Settings& settings_;
  st::Device device_;
  Json versions_ = Json::object();
  std::unique_ptr<Process> python_;
};

}  // namespace bench
