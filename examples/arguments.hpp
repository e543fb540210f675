// Reads a number from an example's command line.
#pragma once

#include <charconv>
#include <stdexcept>
#include <string>

inline int positive_integer(const std::string& name, const std::string& word) {
  int value = 0;
  const char* const end = word.data() + word.size();
  if (std::from_chars(word.data(), end, value).ptr != end || value < 1) {
    throw std::runtime_error(name + " must be a positive integer, not '" + word + "'");
  }
  return value;
}
