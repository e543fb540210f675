// The two ways to turn generated source into a SYCL kernel.
#pragma once

#include <memory>
#include <string>

#include <sycl/context.hpp>
#include <sycl/device.hpp>
#include <sycl/kernel.hpp>

namespace strida::detail::sycl_backend {

class Compiler {
 public:
  virtual ~Compiler() = default;

  /// Names the way and its options.
  virtual std::string name() const = 0;
  virtual std::string prelude() const = 0;
  /// A binary for the disk cache. Throws `DeviceError` or `sycl::exception`, as does `load`.
  virtual std::string compile(const std::string& source) const = 0;
  virtual sycl::kernel load(const std::string& binary) const = 0;
};

/// OpenCL C through SYCL's interoperability, for a device whose back end is OpenCL.
std::unique_ptr<Compiler> make_opencl_compiler(const sycl::context& context,
                                               const sycl::device& device);
/// SYCL source through the `sycl_ext_oneapi_kernel_compiler` extension, for any back end.
std::unique_ptr<Compiler> make_source_compiler(const sycl::context& context,
                                               const sycl::device& device);

/// Whether the device can round float32 division and square roots as IEEE 754 says.
bool rounds_correctly(const sycl::device& device);

}  // namespace strida::detail::sycl_backend
