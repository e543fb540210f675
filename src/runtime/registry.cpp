#include "runtime/registry.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <mutex>

#include "build_id.hpp"
#include "core/text.hpp"

namespace strida::detail {
namespace {

/// Plug-ins lie beside the library, wherever that has been moved.
std::filesystem::path library_folder() {
  Dl_info library{};
  if (::dladdr(reinterpret_cast<void*>(&library_folder), &library) == 0) return {};
  std::error_code ignored;
  return std::filesystem::weakly_canonical(library.dli_fname, ignored).parent_path();
}

// Found while loading, since the name may be relative to a folder that the program then leaves.
[[maybe_unused]] const std::string& folder_at_load = plugin_folder();

std::array<std::atomic<const PluginResult*>, plugin_kinds.size()> results;

PluginResult open_plugin(std::string_view kind) {
  PluginResult result;
  const std::string path = text(plugin_folder(), "/libstrida_", kind, ".so");
  if (::access(path.c_str(), F_OK) != 0) {
    result.problem = text("Strida was built without its ", kind, " plug-in: there is no ", path);
    return result;
  }
  void* library = ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  void* entry = library == nullptr ? nullptr : ::dlsym(library, "strida_plugin_open");
  if (entry == nullptr) {
    result.problem = text("the ", kind, " plug-in does not load: ", ::dlerror());
  } else if (!reinterpret_cast<PluginEntry*>(entry)(build_id, &result)) {
    result.problem = text(path, " belongs to another build of Strida: install the two together");
  }
  return result;
}

}  // namespace

const std::string& plugin_folder() {
  static const auto* const folder = new std::string(library_folder());
  return *folder;
}

const PluginResult& plugin(size_t which) {
  static std::array<std::once_flag, plugin_kinds.size()> once;

  std::call_once(once[which],
                 [&] { results[which] = new PluginResult(open_plugin(plugin_kinds[which])); });
  return *results[which];
}

std::vector<Backend*> known_backends() {
  std::vector<Backend*> all = {&cpu_backend()};
  for (const PluginResult* result : results) {
    if (result != nullptr) all.insert(all.end(), result->devices.begin(), result->devices.end());
  }
  return all;
}

Backend* first_gpu() {
  for (size_t which = 0; which < plugin_kinds.size(); ++which) {
    for (Backend* backend : plugin(which).devices) {
      if (backend->info().is_gpu) return backend;
    }
  }
  return nullptr;
}

std::string& nvidia_packages() {
  static auto* const folder = new std::string;
  return *folder;
}

}  // namespace strida::detail
