// Finding the back ends.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "runtime/backend.hpp"

namespace strida::detail {

/// The CPU, which is built in. Defined in src/backends/cpu.
Backend& cpu_backend();

/// The kinds of device that plug-ins provide, in the order that `Device::best` prefers.
inline constexpr std::array<std::string_view, 2> plugin_kinds = {"cuda", "sycl"};

/// The folder of the library, in which its plug-ins lie.
const std::string& plugin_folder();

/// Loads the plug-in for `plugin_kinds[which]` on first need. It is never unloaded.
const PluginResult& plugin(size_t which);

/// The CPU, and the devices of the plug-ins that are loaded already.
std::vector<Backend*> known_backends();

/// Null if there is none. It loads no more plug-ins than it must.
Backend* first_gpu();

/// The folder of NVIDIA's Python packages, which the binding sets as it is imported.
std::string& nvidia_packages();

}  // namespace strida::detail
