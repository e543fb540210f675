#include <CL/cl.h>

#include <algorithm>

#include <sycl/backend.hpp>
#include <sycl/backend/opencl.hpp>

#include "backends/codegen/generate.hpp"
#include "backends/sycl/compiler.hpp"
#include "core/text.hpp"
#include "embedded/opencl_prelude_text.hpp"

namespace strida::detail::sycl_backend {
namespace {

void check(const char* operation, cl_int status) {
  if (status != CL_SUCCESS) fail<DeviceError>(operation, "OpenCL error ", status);
}

template <auto release>
struct Release {
  template <class Handle>
  void operator()(Handle handle) const {
    release(handle);
  }
};

using OwnedProgram = std::unique_ptr<_cl_program, Release<clReleaseProgram>>;
using OwnedKernel = std::unique_ptr<_cl_kernel, Release<clReleaseKernel>>;

class OpenClCompiler final : public Compiler {
 public:
  OpenClCompiler(const sycl::context& context, const sycl::device& device)
      : context_(context),
        native_context_(sycl::get_native<sycl::backend::opencl>(context)),
        device_(sycl::get_native<sycl::backend::opencl>(device)),
        options_(rounds_correctly(device) ? "-w -cl-fp32-correctly-rounded-divide-sqrt" : "-w") {}

  std::string name() const override { return "OpenCL C " + options_; }
  std::string prelude() const override { return std::string(opencl_prelude_text); }

  std::string compile(const std::string& source) const override {
    const char* characters = source.c_str();
    cl_int status = CL_SUCCESS;
    const OwnedProgram program(
        clCreateProgramWithSource(native_context_, 1, &characters, nullptr, &status));
    check("compile a kernel", status);
    build(program.get());
    // A program has a place for the binary of each of its context's devices.
    const auto ask = [&]<class T>(cl_program_info what, std::vector<T> answers) {
      check("compile a kernel", clGetProgramInfo(program.get(), what, answers.size() * sizeof(T),
                                                 answers.data(), nullptr));
      return answers;
    };
    const size_t count = ask(CL_PROGRAM_NUM_DEVICES, std::vector<cl_uint>(1))[0];
    const auto devices = ask(CL_PROGRAM_DEVICES, std::vector<cl_device_id>(count));
    const auto sizes = ask(CL_PROGRAM_BINARY_SIZES, std::vector<size_t>(count));
    const auto own = std::ranges::find(devices, device_) - devices.begin();
    std::string binary(sizes.at(own), '\0');
    std::vector<char*> places(count, nullptr);
    places[own] = binary.data();
    ask(CL_PROGRAM_BINARIES, places);
    return binary;
  }

  sycl::kernel load(const std::string& binary) const override {
    const size_t size = binary.size();
    const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
    cl_int status = CL_SUCCESS;
    const OwnedProgram program(
        clCreateProgramWithBinary(native_context_, 1, &device_, &size, &bytes, nullptr, &status));
    check("load a kernel", status);
    build(program.get());
    const OwnedKernel kernel(clCreateKernel(program.get(), codegen::entry_name, &status));
    check("load a kernel", status);
    return sycl::make_kernel<sycl::backend::opencl>(kernel.get(), context_);
  }

 private:
  void build(cl_program program) const {
    if (clBuildProgram(program, 1, &device_, options_.c_str(), nullptr, nullptr) == CL_SUCCESS)
      return;
    size_t size = 0;
    clGetProgramBuildInfo(program, device_, CL_PROGRAM_BUILD_LOG, 0, nullptr, &size);
    std::string log(size, '\0');
    clGetProgramBuildInfo(program, device_, CL_PROGRAM_BUILD_LOG, size, log.data(), nullptr);
    fail<DeviceError>("OpenCL", "a generated kernel does not build:\n", log.c_str());
  }

  sycl::context context_;
  cl_context native_context_;
  cl_device_id device_;
  std::string options_;
};

}  // namespace

bool rounds_correctly(const sycl::device& device) {
  return std::ranges::count(device.get_info<sycl::info::device::single_fp_config>(),
                            sycl::info::fp_config::correctly_rounded_divide_sqrt) != 0;
}

std::unique_ptr<Compiler> make_opencl_compiler(const sycl::context& context,
                                               const sycl::device& device) {
  return std::make_unique<OpenClCompiler>(context, device);
}

}  // namespace strida::detail::sycl_backend
