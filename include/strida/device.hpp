#pragma once

#include <cstddef>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <strida/dtype.hpp>
#include <strida/layout.hpp>

namespace strida {
namespace detail {
class Backend;
}
struct Options;

/// A place where tensors live and kernels run. It is a small value, valid until the process ends.
class Device {
 public:
  /// The CPU.
  Device();
  /// "cpu", "cuda:N" or "sycl:N"; a kind alone means its first device. Throws a `DeviceError` that
  /// says what is missing.
  explicit Device(std::string_view id);
  explicit Device(detail::Backend& backend) : backend_(&backend) {}

  /// The device that `STRIDA_DEVICE` names; else the first GPU; else the CPU.
  static Device best();

  /// "cpu", "cuda" or "sycl".
  const std::string& kind() const;
  /// What the constructor takes, such as "cuda:0".
  const std::string& id() const;
  /// The maker's name for the hardware.
  const std::string& name() const;
  std::size_t memory_bytes() const;
  /// False for the CPU, also as a SYCL device.
  bool is_gpu() const;
  /// Waits for all queued work. Throws `DeviceError` if any of it failed.
  void synchronize() const;

  /// So that a device may stand for options: `zeros({2, 3}, device)`.
  operator Options() const;

  detail::Backend& backend() const { return *backend_; }
  friend bool operator==(Device a, Device b) = default;

 private:
  detail::Backend* backend_;
};

/// Writes the device's id.
std::ostream& operator<<(std::ostream& out, Device device);

/// Every usable device, the CPU first.
std::vector<Device> devices();

/// Where this thread's new tensors go when no device is given: the CPU, outside any `UseDevice`.
Device default_device();

/// Makes a device this thread's default, until the end of the scope. It does not apply to `wrap`,
/// whose device says where a pointer is.
class UseDevice {
 public:
  [[nodiscard]] explicit UseDevice(Device device);
  UseDevice(const UseDevice&) = delete;
  UseDevice& operator=(const UseDevice&) = delete;
  ~UseDevice();

 private:
  detail::Backend* outer_;
};

/// Which memory holds a tensor.
enum class Memory {
  Device,  ///< The device's own: the fastest for its kernels.
  Shared,  ///< Addressable by both the host and the device's kernels.
  Pinned,  ///< Page-locked host memory, which transfers read and write directly.
};

/// How to make a tensor. Unset means float32 (or the type of the values given), the default
/// device, row-major order and device memory.
struct Options {
  std::optional<DType> dtype = {};
  std::optional<Device> device = {};
  std::optional<Order> order = {};
  std::optional<Memory> memory = {};
};

/// Gives the system back the freed memory that Strida keeps for reuse: one device's, or that of all
/// which are in use. It waits for any work that used that memory.
void release_memory(Device device);
void release_memory();

/// Sets how much freed memory of each kind a device keeps, and frees any more. `std::nullopt`
/// restores the default: an eighth of what the process may have, or 1 GiB if shared or pinned.
void set_pool_limit(Device device, std::optional<std::size_t> bytes);

/// How much freed memory a device is keeping now.
std::size_t pooled_bytes(Device device);

/// Sets how many threads CPU kernels use, the caller included. 0 restores the default:
/// `STRIDA_THREADS`, or else the cores that the process may run on.
void set_threads(int count);
/// How many threads CPU kernels use.
int threads();

}  // namespace strida
