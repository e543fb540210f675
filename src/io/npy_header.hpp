// The header of a `.npy` file: a Python dictionary that gives the dtype, the order and the shape.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include <strida/layout.hpp>

namespace strida::detail {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

struct NpyField {
  std::string description;  ///< NumPy's for its dtype, such as "<f4".
  int64_t offset;
  int64_t bytes;
  Shape shape;  ///< Of its own array.
};

struct NpyHeader {
  DType dtype = DType::Float32;
  bool swap_bytes = false;
  Order order = Order::RowMajor;
  Shape shape;
  /// For records, in place of the dtype. A nested field is named "outer.inner".
  std::map<std::string, NpyField> fields = {};
  int64_t record_bytes = 0;
};

/// Sets the dtype and its byte order. Throws `NotNumbers` for one that Strida does not have.
void set_dtype(NpyHeader& header, std::string_view description);

/// Reads the dictionary. Throws an `IoError` whose text is the cause alone.
NpyHeader parse_npy_header(std::string_view dictionary);

/// Everything that comes before the data, for a dtype other than bfloat16.
std::string format_npy_header(const NpyHeader& header);

}  // namespace strida::detail
