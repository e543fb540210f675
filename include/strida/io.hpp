// Files. A format is told by a file's content, never by its name. Each function throws an `IoError`
// that names the file and the cause.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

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

/// Tensors by name. They are read from a `.npz`, a safetensors file, the index of a checkpoint in
/// safetensors shards, or the fields of a `.npy` of records.
using Archive = std::map<std::string, Tensor>;
/// The text that a safetensors file carries beside them.
using Metadata = std::map<std::string, std::string>;

struct LoadOptions {
  /// Another device than the CPU is filled a piece at a time, with no whole copy on the host.
  Device device = default_device();
  /// Gives read-only CPU tensors over the file itself, which must then not be cut or written in
  /// place. What cannot be mapped, such as a member of a `.npz`, is read into memory.
  bool map = false;
  /// `load_archive` leaves out members that are not numbers, such as strings, pickled objects or a
  /// README, and says so on standard error. With this it throws for the first.
  bool strict = false;
  /// If given, it gets the cause for each such member, and nothing is printed.
  Metadata* left_out = nullptr;
};

enum class ArchiveFormat { Npz, Safetensors };

struct SaveOptions {
  /// By default safetensors if the path ends in ".safetensors", else `.npz`.
  std::optional<ArchiveFormat> format = {};
  bool compress = false;   ///< Only for `.npz`.
  Metadata metadata = {};  ///< Only for safetensors.
};

/// What the header of a `.npy` file says.
struct NpyInfo {
  DType dtype;
  Shape shape;
  Order order;
  bool is_big_endian;        ///< `load` reverses the bytes of each such number.
  std::int64_t data_offset;  ///< The bytes before the first element.
};

namespace functions {

/// Reads a `.npy` file, in its own dtype and order.
Tensor load(const detail::Path& path, const LoadOptions& options = {});
/// Reads one tensor of an `Archive`, and not the rest. float8 is widened exactly to bfloat16.
Tensor load(const detail::Path& path, std::string_view name, const LoadOptions& options = {});
/// Reads them all. It throws if all would be left out.
Archive load_archive(const detail::Path& path, const LoadOptions& options = {});
/// Their names in order, without their data.
std::vector<std::string> list_archive(const detail::Path& path);
/// Empty for a `.npz` file.
Metadata load_metadata(const detail::Path& path);

// For reading or writing a part of a `.npy` file yourself.

/// Reads the header alone, and checks that the file is long enough for its elements.
NpyInfo describe_npy(const detail::Path& path);
/// The bytes that come before the elements. Throws `DTypeError` for bfloat16 or a record.
std::string npy_header(DType dtype, const Shape& shape, Order order = Order::RowMajor);

// These take any view from any device, and replace the file in one step, so a failure leaves the
// old one whole. `.npy` and `.npz` have no bfloat16, and safetensors has no complex128.

/// Writes a `.npy` file.
void save(const detail::Path& path, const Tensor& tensor);
void save_archive(const detail::Path& path, const Archive& tensors,
                  const SaveOptions& options = {});

}  // namespace functions
}  // namespace strida
