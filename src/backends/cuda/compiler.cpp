#include "backends/cuda/compiler.hpp"

#include <nvrtc.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "backends/cuda/places.hpp"
#include "embedded/cuda_prelude_text.hpp"
#include "runtime/shared_library.hpp"

namespace strida::detail::cuda {

struct Nvrtc {
  explicit Nvrtc(SharedLibrary found) : library(std::move(found)) {
    check(nvrtcVersion(&major, &minor));
  }

  void check(nvrtcResult result) const {
    if (result != NVRTC_SUCCESS) fail<DeviceError>("NVRTC", nvrtcGetErrorString(result));
  }

  /// The newest architecture that it has up to this one, or 0.
  int nearest_to(int architecture) const {
    int count = 0;
    check(nvrtcGetNumSupportedArchs(&count));
    std::vector<int> known(count);
    check(nvrtcGetSupportedArchs(known.data()));
    std::erase_if(known, [&](int candidate) { return candidate > architecture; });
    return known.empty() ? 0 : std::ranges::max(known);
  }

  /// It opens this by its bare name, which fails where its own folder is not on the loader's path.
  void load_builtins() const {
    Dl_info own{};
    if (::dladdr(reinterpret_cast<void*>(nvrtcVersion), &own) == 0) return;
    const std::string name = text("libnvrtc-builtins.so.", major, ".", minor);
    ::dlopen(std::filesystem::path(own.dli_fname).replace_filename(name).c_str(), RTLD_NOW);
  }

  /// One of a program's results, which NVRTC gives as a size and then the bytes.
  std::string fetch(nvrtcProgram program, nvrtcResult (*get_size)(nvrtcProgram, size_t*),
                    nvrtcResult (*get)(nvrtcProgram, char*)) const {
    size_t size = 0;
    check(get_size(program, &size));
    std::string bytes(size, '\0');
    if (size > 0) check(get(program, bytes.data()));
    return bytes;
  }

  SharedLibrary library;
  STRIDA_IMPORT(nvrtcCompileProgram);
  STRIDA_IMPORT(nvrtcCreateProgram);
  STRIDA_IMPORT(nvrtcDestroyProgram);
  STRIDA_IMPORT(nvrtcGetCUBIN);
  STRIDA_IMPORT(nvrtcGetCUBINSize);
  STRIDA_IMPORT(nvrtcGetErrorString);
  STRIDA_IMPORT(nvrtcGetNumSupportedArchs);
  STRIDA_IMPORT(nvrtcGetPTX);
  STRIDA_IMPORT(nvrtcGetPTXSize);
  STRIDA_IMPORT(nvrtcGetProgramLog);
  STRIDA_IMPORT(nvrtcGetProgramLogSize);
  STRIDA_IMPORT(nvrtcGetSupportedArchs);
  STRIDA_IMPORT(nvrtcVersion);
  int major = 0;
  int minor = 0;
};

namespace {

std::shared_ptr<const Nvrtc> find_nvrtc(int architecture, int driver_major) {
  std::string missing;
  std::string unsuitable;
  // First the version that the plug-in was built with.
  std::vector<std::string> names = places_of(STRIDA_NVRTC_NAME, STRIDA_NVRTC_FOLDER, "cuda_nvrtc");
  names.insert(names.end(), {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"});
  for (const std::string& name : names) {
    std::optional<SharedLibrary> library;
    try {
      library = SharedLibrary("NVRTC, the CUDA toolkit's run-time compiler,", {name});
    } catch (const DeviceError& error) {
      if (missing.empty()) missing = error.what();
      continue;
    }
    auto api = std::make_shared<const Nvrtc>(*library);
    if (api->major <= driver_major && api->nearest_to(architecture) != 0) return api;
    if (!unsuitable.empty()) continue;
    unsuitable =
        text("NVRTC ", api->major, ".", api->minor, " is too new for ",
             api->major > driver_major ? text("the driver, which is for CUDA ", driver_major)
                                       : text("a GPU of architecture sm_", architecture),
             ", and no older libnvrtc that suits was found");
  }
  throw DeviceError(unsuitable.empty() ? missing : unsuitable);
}

}  // namespace

std::string_view prelude() { return cuda_prelude_text; }

Compiler::Compiler(int architecture, int driver_major)
    : api_(find_nvrtc(architecture, driver_major)) {
  api_->load_builtins();
  const int nearest = api_->nearest_to(architecture);
  const char* own_instructions = architecture == 90 ? "a" : "";
  options_ = {text("--gpu-architecture=", nearest == architecture ? "sm_" : "compute_", nearest,
                   own_instructions),
              "--fmad=false", "--std=c++17", "--disable-warnings"};
  name_ = text("NVRTC ", api_->major, ".", api_->minor);
  for (const std::string& option : options_) name_ += " " + option;
}

std::string Compiler::compile(const std::string& source) const {
  const Nvrtc& api = *api_;
  nvrtcProgram program = nullptr;
  api.check(api.nvrtcCreateProgram(&program, source.c_str(), "strida.cu", 0, nullptr, nullptr));
  const std::unique_ptr<nvrtcProgram, nvrtcResult (*)(nvrtcProgram*)> owner(
      &program, api.nvrtcDestroyProgram);

  std::vector<const char*> arguments(options_.size());
  std::ranges::transform(options_, arguments.begin(), &std::string::c_str);
  if (api.nvrtcCompileProgram(program, static_cast<int>(arguments.size()), arguments.data()) !=
      NVRTC_SUCCESS) {
    fail<DeviceError>(
        "NVRTC", "a generated kernel does not compile:\n",
        api.fetch(program, api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog).c_str());
  }
  const std::string binary = api.fetch(program, api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN);
  return binary.empty() ? api.fetch(program, api.nvrtcGetPTXSize, api.nvrtcGetPTX) : binary;
}

}  // namespace strida::detail::cuda
