#pragma once

#include <dlfcn.h>

#include <cstdlib>
#include <string>
#include <vector>

#include "core/text.hpp"

namespace strida::detail {

/// A library found at run time, so that one binary runs with or without it. It is never unloaded.
class SharedLibrary {
 public:
  /// Opens the first name that loads. Throws a `DeviceError` that says what is missing.
  SharedLibrary(std::string what, const std::vector<std::string>& names) : what_(std::move(what)) {
    std::string first_problem;
    for (const std::string& name : names) {
      handle_ = ::dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
      if (handle_ != nullptr) return;
      if (first_problem.empty()) first_problem = ::dlerror();
    }
    throw DeviceError(text(what_, " was not found (", first_problem, ")"));
  }

  template <class Function>
  Function* find(const char* name) const {
    void* address = ::dlsym(handle_, name);
    if (address == nullptr) throw DeviceError(text(what_, " is too old: it has no ", name));
    return reinterpret_cast<Function*>(address);
  }

 private:
  std::string what_;
  void* handle_ = nullptr;
};

/// Loads the functions of a library that Strida can do without, as `Functions(name)`. An
/// environment variable may give another name, which then must load, or "none". Null if there is no
/// library.
template <class Functions>
Functions* load_optional(const char* variable, const std::string& usual_name) {
  const char* setting = std::getenv(variable);
  const std::string chosen = setting != nullptr ? setting : "";
  if (chosen == "none") return nullptr;
  try {
    return new Functions(chosen.empty() ? usual_name : chosen);
  } catch (const DeviceError& error) {
    if (chosen.empty()) return nullptr;
    fail<DeviceError>(variable, error.what());
  }
}

// Declares a member for a function of `library`. The name is expanded first, since NVIDIA's headers
// map names to versioned symbols with macros.
#define STRIDA_SYMBOL_NAME(name) #name
#define STRIDA_IMPORT(name) \
  decltype(::name)* const name = library.find<decltype(::name)>(STRIDA_SYMBOL_NAME(name))

}  // namespace strida::detail
