// Files made byte by byte, as other programs write them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

/// A number as that many little-endian bytes.
inline std::string little(std::uint64_t value, int bytes) {
  std::string out;
  for (int i = 0; i < bytes; ++i) out += static_cast<char>(value >> 8 * i);
  return out;
}

/// A `.npy` file with this dictionary and these data.
inline std::string npy(const std::string& dictionary, const std::string& data, char version = 1) {
  return std::string("\x93NUMPY") + version + '\0' +
         little(dictionary.size(), version == 1 ? 2 : 4) + dictionary + data;
}

inline std::string header(const std::string& dtype, const std::string& shape,
                          const std::string& fortran = "False") {
  return "{'descr': '" + dtype + "', 'fortran_order': " + fortran + ", 'shape': " + shape + ", }\n";
}

inline std::string safetensors(const std::string& json, const std::string& data) {
  return little(json.size(), 8) + json + data;
}

struct ZipMember {
  std::string name;
  std::string bytes;
  int method = 0;             ///< 8 deflates, into one block that is not compressed.
  std::uint64_t claimed = 0;  ///< The size to state, if not the true one.
};

/// A zip archive, with every size and offset in its ZIP64 field.
inline std::string zip64(const std::vector<ZipMember>& members) {
  const std::string unknown = little(UINT32_MAX, 4);
  std::string body;
  std::string directory;
  for (const auto& [name, bytes, method, claimed] : members) {
    std::uint32_t crc = UINT32_MAX;
    for (const unsigned char byte : bytes) {
      crc ^= byte;
      for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc % 2 * 0xedb88320);
    }
    const std::string stored =
        method == 8 ? "\1" + little(bytes.size(), 2) + little(~bytes.size(), 2) + bytes : bytes;
    const std::string sizes =
        little(claimed != 0 ? claimed : bytes.size(), 8) + little(stored.size(), 8);
    std::string facts = little(45, 2) + little(0x800, 2) + little(method, 2) + little(0x210000, 4);
    facts.append(little(~crc, 4)).append(unknown).append(unknown).append(little(name.size(), 2));
    for (const std::string& part :
         {"PK\1\2" + little(45, 2), facts, little(28, 8), little(0, 4), unknown, name,
          little(0x180001, 4), sizes, little(body.size(), 8)})
      directory += part;
    for (const std::string& part :
         {"PK\3\4" + facts, little(20, 2), name, little(0x100001, 4), sizes, stored})
      body += part;
  }
  const std::string count = little(members.size(), 8);
  return body + directory + "PK\6\6" + little(44, 8) + little(0x2d002d, 4) + little(0, 8) + count +
         count + little(directory.size(), 8) + little(body.size(), 8) + "PK\6\7" + little(0, 4) +
         little(body.size() + directory.size(), 8) + little(1, 4) + "PK\5\6" + little(0, 4) +
         unknown + unknown + unknown + little(0, 2);
}
