#include "io/shards.hpp"

#include <nlohmann/json.hpp>

#include "core/text.hpp"

namespace strida::detail {

ShardReader::ShardReader(const File& index, const std::string& path)
    : folder_(path.substr(0, path.rfind('/') + 1)) {
  constexpr int64_t longest_index = 100'000'000;
  if (index.size() > longest_index)
    throw IoError(text("it is over the limit of ", longest_index, " bytes for an index of shards"));
  std::string source(index.size(), '\0');
  Input(index, 0).read(source.data(), source.size(), "index");
  const auto json = nlohmann::json::parse(source, nullptr, false);
  if (json.is_discarded())
    throw IoError("it starts as an index of shards, but is cut short or is not JSON");
  const auto map = json.find("weight_map");
  if (map == json.end() || !map->is_object())
    throw IoError("it is JSON with no 'weight_map', and so is no index of shards");
  for (const auto& [name, value] : map->items()) {
    const std::string shard = value.is_string() ? value.get<std::string>() : "";
    if (shard.empty() || shard.find_first_of(std::string_view("/\0", 2)) != std::string::npos)
      throw IoError(text("the shard of ", in_quotes(name), " is not the name of a file beside it"));
    members_.emplace(name, Member{name, shard});
  }
  const auto facts = json.find("metadata");
  if (facts == json.end() || !facts->is_object()) return;
  for (const auto& [name, value] : facts->items()) {
    if (value.is_primitive())
      metadata_[name] = value.is_string() ? value.get<std::string>() : value.dump();
  }
}

Tensor ShardReader::read(const Member& member, const LoadOptions& options) const {
  return reading(text("shard ", in_quotes(member.shard)), [&] {
    const SafetensorsReader& reader =
        shards_.try_emplace(member.shard, folder_ + member.shard).first->second.reader;
    const auto entry = reader.members().find(member.name);
    if (entry == reader.members().end()) throw IoError("it does not have that tensor");
    return reader.read(entry->second, options);
  });
}

}  // namespace strida::detail
