#include "backends/cuda/compiler.hpp"

#include <nvrtc.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "embedded/cuda_prelude_text.hpp"
#include "runtime/shared_library.hpp"

namespace strida::detail::cuda {
namespace {

struct Nvrtc {
  // The version that the plug-in was built with, wherever the loader finds it or where it was then.
  SharedLibrary library{"NVRTC, the CUDA toolkit's run-time compiler,",
                        {STRIDA_NVRTC_NAME, text(STRIDA_NVRTC_FOLDER, "/", STRIDA_NVRTC_NAME),
                         "libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"}};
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
};

const Nvrtc& nvrtc() {
  static const auto* const functions = new Nvrtc;
  return *functions;
}

void check(nvrtcResult result) {
  if (result != NVRTC_SUCCESS) fail<DeviceError>("NVRTC", nvrtc().nvrtcGetErrorString(result));
}

std::vector<std::string> options_for(int architecture) {
  int count = 0;
  check(nvrtc().nvrtcGetNumSupportedArchs(&count));
  std::vector<int> known(count);
  check(nvrtc().nvrtcGetSupportedArchs(known.data()));
  std::erase_if(known, [&](int candidate) { return candidate > architecture; });
  if (known.empty())
    throw DeviceError(text("this NVRTC is too new for a GPU of architecture sm_", architecture));
  const int nearest = std::ranges::max(known);
  return {text("--gpu-architecture=", nearest == architecture ? "sm_" : "compute_", nearest),
          "--fmad=false", "--std=c++17", "--disable-warnings"};
}

/// One of a program's results, which NVRTC gives as a size and then the bytes.
std::string fetch(nvrtcProgram program, nvrtcResult (*get_size)(nvrtcProgram, size_t*),
                  nvrtcResult (*get)(nvrtcProgram, char*)) {
  size_t size = 0;
  check(get_size(program, &size));
  std::string bytes(size, '\0');
  if (size > 0) check(get(program, bytes.data()));
  return bytes;
}

}  // namespace

std::string_view prelude() { return cuda_prelude_text; }

std::string toolchain(int architecture) {
  int major = 0;
  int minor = 0;
  check(nvrtc().nvrtcVersion(&major, &minor));
  std::string name = text("NVRTC ", major, ".", minor);
  for (const std::string& option : options_for(architecture)) name += " " + option;
  return name;
}

std::string compile(const std::string& source, int architecture) {
  const Nvrtc& api = nvrtc();
  nvrtcProgram program = nullptr;
  check(api.nvrtcCreateProgram(&program, source.c_str(), "strida.cu", 0, nullptr, nullptr));
  const std::unique_ptr<nvrtcProgram, nvrtcResult (*)(nvrtcProgram*)> owner(
      &program, api.nvrtcDestroyProgram);

  const std::vector<std::string> options = options_for(architecture);
  std::vector<const char*> arguments(options.size());
  std::ranges::transform(options, arguments.begin(), &std::string::c_str);
  if (api.nvrtcCompileProgram(program, static_cast<int>(arguments.size()), arguments.data()) !=
      NVRTC_SUCCESS) {
    fail<DeviceError>("NVRTC", "a generated kernel does not compile:\n",
                      fetch(program, api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog).c_str());
  }
  const std::string binary = fetch(program, api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN);
  return binary.empty() ? fetch(program, api.nvrtcGetPTXSize, api.nvrtcGetPTX) : binary;
}

}  // namespace strida::detail::cuda
