// The JSON header of a safetensors file.
#pragma once

#include <strida/io.hpp>

namespace strida::detail {

inline constexpr std::string_view metadata_key = "__metadata__";

struct SafetensorsEntry {
  std::string dtype;
  Shape shape;
  IntList offsets;  ///< Where its bytes start and end, within the data.
};

struct SafetensorsHeader {
  std::map<std::string, SafetensorsEntry> entries;
  Metadata metadata;
};

/// Throws an `IoError` whose text is the cause alone.
SafetensorsHeader parse_safetensors_header(std::string_view json);

/// Of text that is UTF-8.
std::string format_safetensors_header(const SafetensorsHeader& header);

bool is_utf8(const std::string& bytes);

}  // namespace strida::detail
