// The header of a `.npy` file: a Python dictionary that gives the dtype, the order and the shape.
#pragma once

#include <string>
#include <string_view>

#include <strida/layout.hpp>

namespace strida::detail {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

struct NpyHeader {
  DType dtype = DType::Float32;
  bool swap_bytes = false;
  Order order = Order::RowMajor;
  Shape shape;
};

/// Reads the dictionary. Throws an `IoError` whose text is the cause alone.
NpyHeader parse_npy_header(std::string_view dictionary);

/// Everything that comes before the data, for a dtype other than bfloat16.
std::string format_npy_header(const NpyHeader& header);

}  // namespace strida::detail
