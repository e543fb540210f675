// Compiled kernels, kept between runs for one user. The cache is only ever a short cut: an entry
// that is damaged or someone else's is ignored, and a folder that cannot be written is no error.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace strida::detail::codegen {

/// The key is everything that the binary depends on: compiler, options, architecture and source.
std::optional<std::string> read_cached(std::string_view key);
void write_cached(std::string_view key, std::string_view binary);

}  // namespace strida::detail::codegen
