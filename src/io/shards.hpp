// A checkpoint in shards: a JSON index whose "weight_map" names each tensor's safetensors file.
#pragma once

#include "io/safetensors.hpp"

namespace strida::detail {

class ShardReader {
 public:
  struct Member {
    std::string name;
    std::string shard;
  };

  /// Of a regular file at this path. A shard lies beside it, and is opened when it is first read.
  ShardReader(const File& index, const std::string& path);

  const std::map<std::string, Member>& members() const { return members_; }
  Tensor read(const Member& member, const LoadOptions& options) const;
  const Metadata& metadata() const { return metadata_; }

 private:
  struct Shard {
    explicit Shard(const std::string& path) : file(path), reader(file) {}
    File file;
    SafetensorsReader reader;
  };

  std::string folder_;
  std::map<std::string, Member> members_;
  Metadata metadata_;
  mutable std::map<std::string, Shard> shards_;
};

}  // namespace strida::detail
