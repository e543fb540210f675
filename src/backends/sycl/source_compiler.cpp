#include <sycl/kernel_bundle.hpp>
#include <sycl/version.hpp>

#include "backends/codegen/generate.hpp"
#include "backends/sycl/compiler.hpp"
#include "core/text.hpp"
#include "embedded/sycl_prelude_text.hpp"

namespace strida::detail::sycl_backend {
namespace {

namespace extension = sycl::ext::oneapi::experimental;

/// Compiles to SPIR-V, which is what the disk cache keeps and the device's driver then builds.
class SourceCompiler final : public Compiler {
 public:
  SourceCompiler(const sycl::context& context, const sycl::device& device)
      : context_(context), devices_{device} {
    // A kernel loaded from bare SPIR-V must still have every parameter that its source had.
    options_ = {"-w", "-fno-fast-math", "-ffp-contract=off", "-fno-sycl-dead-args-optimization"};
    if (!rounds_correctly(device)) return;
    options_.insert(options_.end(), {"-foffload-fp32-prec-div", "-foffload-fp32-prec-sqrt"});
    driver_options_ = {device.get_backend() == sycl::backend::opencl
                           ? "-cl-fp32-correctly-rounded-divide-sqrt"
                           : "-ze-fp32-correctly-rounded-divide-sqrt"};
  }

  std::string name() const override {
    std::string words = text("SYCL source ", __LIBSYCL_MAJOR_VERSION, ".", __SYCL_COMPILER_VERSION);
    for (const std::string& option : options_) words += " " + option;
    return words;
  }

  std::string prelude() const override { return std::string(sycl_prelude_text); }

  std::string compile(const std::string& source) const override {
    auto bundle = extension::create_kernel_bundle_from_source(
        context_, extension::source_language::sycl, source);
    const auto built = extension::build(bundle, devices_,
                                        extension::properties{extension::build_options(options_)});
    const std::vector<std::byte> bytes = built.begin()->ext_oneapi_get_backend_content();
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  }

  sycl::kernel load(const std::string& binary) const override {
    const auto* bytes = reinterpret_cast<const std::byte*>(binary.data());
    auto bundle = extension::create_kernel_bundle_from_source(
        context_, extension::source_language::spirv,
        std::vector<std::byte>(bytes, bytes + binary.size()));
    auto built = extension::build(bundle, devices_,
                                  extension::properties{extension::build_options(driver_options_)});
    return built.ext_oneapi_get_kernel(text("__sycl_kernel_", codegen::entry_name));
  }

 private:
  sycl::context context_;
  std::vector<sycl::device> devices_;
  std::vector<std::string> options_;
  std::vector<std::string> driver_options_;
};

}  // namespace

std::unique_ptr<Compiler> make_source_compiler(const sycl::context& context,
                                               const sycl::device& device) {
  return std::make_unique<SourceCompiler>(context, device);
}

}  // namespace strida::detail::sycl_backend
