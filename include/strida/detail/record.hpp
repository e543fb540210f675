// Telling record types apart, in the same way under every compiler.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace strida::detail {

/// A record's dtype has the top bit set, a digest of its type's name, its alignment and its size.
inline constexpr std::uint64_t record_bit = std::uint64_t{1} << 63;
inline constexpr int record_size_bits = 24;
inline constexpr int record_digest_shift = record_size_bits + 3;

/// A type's name as this compiler spells it.
template <class T>
constexpr std::string_view spelling_of() {
  const std::string_view signature = __PRETTY_FUNCTION__;
  const std::size_t first = signature.find("T = ") + 4;
  const std::size_t aliases = signature.find(';', first);
  return signature.substr(
      first, (aliases != std::string_view::npos ? aliases : signature.size() - 1) - first);
}

/// A digest of the words of a name. It ignores what compilers spell differently: unnamed and inline
/// namespaces, the suffixes of numbers, and the order of the words in `unsigned long int`.
/// It is a template so that a file with no records does not compile it.
template <class Text>
constexpr std::uint64_t digest_of(Text name) {
  const auto is_letter = [](char c) {
    return c == '_' || (c & 0x80) != 0 || (c >= '0' && c <= '9') ||
           ((c | 32) >= 'a' && (c | 32) <= 'z');
  };
  constexpr std::uint64_t prime = 0x100000001b3;
  std::uint64_t digest = 0;
  while (!name.empty()) {
    std::size_t length = 1;
    while (is_letter(name[0]) && length < name.size() && is_letter(name[length])) ++length;
    Text word = name.substr(0, length);
    name.remove_prefix(length);
    if (word[0] >= '0' && word[0] <= '9') word = word.substr(0, word.find_first_of("uUlL"));
    if ((!is_letter(word[0]) && word != "," && word != "*") || word == "int" ||
        word == "anonymous" || word == "namespace" || word == "unnamed" || word.starts_with("__") ||
        word.starts_with("_GLOBAL__N")) {
      continue;
    }
    std::uint64_t own = 0xcbf29ce484222325;
    for (const char c : word) own = (own ^ static_cast<unsigned char>(c)) * prime;
    const bool in_any_order = word == "long" || word == "short" || word == "unsigned";
    digest = (in_any_order ? digest : digest * prime) + own;
  }
  return digest ^ (digest >> 32);
}

template <class T>
constexpr std::uint64_t record_code() {
  static_assert(sizeof(T) < (1 << record_size_bits), "A record must be smaller than 16 MiB");
  static_assert(alignof(T) <= 64, "A record may be aligned to at most 64 bytes");
  return record_bit | digest_of(spelling_of<T>()) << record_digest_shift |
         static_cast<std::uint64_t>(__builtin_ctzll(alignof(T))) << record_size_bits | sizeof(T);
}

}  // namespace strida::detail
