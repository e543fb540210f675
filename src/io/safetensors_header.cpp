#include "io/safetensors_header.hpp"

#include <set>

#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "io/input.hpp"

namespace strida::detail {
namespace {

using Json = nlohmann::json;

/// Takes the parser's events, and builds no tree, which would be many times the header's size. At
/// depth 1 are the names, at depth 2 their fields, and at depth 3 the numbers in those.
class Events final : public nlohmann::json_sax<Json> {
 public:
  SafetensorsHeader header;

  bool key(string_t& key) override {
    if (depth_ == 1) {
      name_ = key;
      field_.clear();
      const bool is_new = name_ == metadata_key ? !std::exchange(has_metadata_, true)
                                                : header.entries.try_emplace(name_).second;
      if (!is_new) throw IoError(text("its header has ", in_quotes(name_), " twice"));
    } else if (depth_ == 2) {
      field_ = key;
      if (!fields_.insert(key).second) refuse("is repeated");
    }
    return true;
  }

  bool string(string_t& value) override {
    if (depth_ == 2 && name_ == metadata_key) {
      header.metadata[field_] = value;
    } else if (depth_ == 2 && field_ == "dtype") {
      header.entries[name_].dtype = value;
    } else {
      other();
    }
    return true;
  }

  bool number_unsigned(number_unsigned_t value) override {
    if (depth_ != 3 || !is_list() || value > INT64_MAX) return other();
    SafetensorsEntry& entry = header.entries[name_];
    IntList& list = field_ == "shape" ? entry.shape : entry.offsets;
    if (list.size() == max_rank) refuse(text("has more than the limit of ", max_rank, " numbers"));
    list.push_back(static_cast<int64_t>(value));
    return true;
  }

  bool start_object(size_t /*count*/) override {
    if (depth_ >= 2) other();
    if (++depth_ == 2) fields_.clear();
    return true;
  }

  bool end_object() override {
    if (--depth_ != 1 || name_ == metadata_key) return true;
    if (fields_.contains("dtype") && fields_.contains("shape") &&
        header.entries[name_].offsets.size() == 2)
      return true;
    field_.clear();
    refuse("lacks a dtype, a shape or two data offsets");
  }

  bool start_array(size_t /*count*/) override {
    if (depth_ != 2 || !is_list()) other();
    ++depth_;
    return true;
  }

  bool end_array() override { return --depth_ >= 0; }
  bool null() override { return (depth_ == 1 && name_ == metadata_key) || other(); }
  bool boolean(bool /*value*/) override { return other(); }
  bool number_integer(number_integer_t /*value*/) override { return other(); }
  bool number_float(number_float_t /*value*/, const string_t& /*source*/) override {
    return other();
  }
  bool binary(binary_t& /*value*/) override { return other(); }

  bool parse_error(size_t position, const std::string& token,
                   const Json::exception& /*error*/) override {
    throw IoError(text("its header is not JSON, at byte ", position, " near ", in_quotes(token)));
  }

 private:
  bool is_list() const {
    return name_ != metadata_key && (field_ == "shape" || field_ == "data_offsets");
  }

  /// A value that Strida has no use for. Only a tensor's unknown field may have one.
  bool other() const {
    if (depth_ < 2 || name_ == metadata_key || field_ == "dtype" || is_list())
      refuse("has a value of the wrong kind");
    return true;
  }

  [[noreturn]] void refuse(const std::string& cause) const {
    throw IoError(text("in its header, ", field_.empty() ? "" : in_quotes(field_) + " of ",
                       in_quotes(name_), " ", cause));
  }

  int depth_ = 0;
  bool has_metadata_ = false;
  std::string name_;
  std::string field_;
  std::set<std::string> fields_;
};

}  // namespace

SafetensorsHeader parse_safetensors_header(std::string_view json) {
  Events events;
  Json::sax_parse(json, &events);
  return std::move(events.header);
}

std::string format_safetensors_header(const SafetensorsHeader& header) {
  const auto listed = [](const IntList& list) { return std::vector(list.begin(), list.end()); };
  Json json = Json::object();
  if (!header.metadata.empty()) json[std::string(metadata_key)] = header.metadata;
  for (const auto& [name, entry] : header.entries)
    json[name] = {{"dtype", entry.dtype},
                  {"shape", listed(entry.shape)},
                  {"data_offsets", listed(entry.offsets)}};
  return json.dump();
}

bool is_utf8(const std::string& bytes) {
  try {
    return !Json(bytes).dump().empty();
  } catch (const Json::type_error&) {
    return false;
  }
}

}  // namespace strida::detail
