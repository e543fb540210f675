#pragma once

#include <string>
#include <string_view>
#include <type_traits>

#include <strida/device.hpp>
#include <strida/tensor.hpp>

namespace strida {
namespace detail {

/// A file name from a string or a `std::filesystem::path`, without including <filesystem>.
struct Path {
  template <class T>
  requires std::is_convertible_v<const T&, std::string_view> Path(const T& path)
      : text(std::string_view(path)) {}
  template <class T>
  requires requires(const T& path) { path.native(); }
  Path(const T& path) : text(path.native()) {}

  std::string text;
};

}  // namespace detail

namespace functions {

/// Reads a `.npy` file into a CPU tensor in the file's dtype and order. Throws an `IoError` that
/// names the file and the cause.
Tensor load(const detail::Path& path);

/// Writes any view from any device as `.npy`. The file is replaced in one step, so a failure
/// leaves the old one whole. Throws `IoError`, also for bfloat16, which the format cannot name.
void save(const detail::Path& path, const Tensor& tensor);

}  // namespace functions
}  // namespace strida
