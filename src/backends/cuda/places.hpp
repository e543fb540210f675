// Where NVIDIA's libraries are looked for.
#pragma once

#include <cuda.h>

#include <string>
#include <vector>

#include "core/text.hpp"
#include "runtime/registry.hpp"

namespace strida::detail::cuda {

/// The paths to try: the loader's own search, the toolkit that the plug-in was built with, and
/// Python's `nvidia` packages. Since CUDA 13 most of those share a folder.
inline std::vector<std::string> places_of(const std::string& name, const char* as_built,
                                          const char* package) {
  std::vector<std::string> paths = {name, text(as_built, "/", name)};
  if (const std::string& root = nvidia_packages(); !root.empty()) {
    paths.push_back(text(root, "/cu", CUDA_VERSION / 1000, "/lib/", name));
    paths.push_back(text(root, "/", package, "/lib/", name));
  }
  return paths;
}

}  // namespace strida::detail::cuda
