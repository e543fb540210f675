#include "ops/linalg/subscripts.hpp"

#include <algorithm>
#include <array>

#include "core/text.hpp"

namespace strida::detail {
namespace {

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

/// The labels of one operand, or of the result.
struct Group {
  Labels letters;
  size_t ellipsis = std::string::npos;  ///< How many letters come before it.

  bool has_ellipsis() const { return ellipsis != std::string::npos; }
  Labels expanded(size_t count) const {
    Labels labels = letters;
    for (size_t i = 0; has_ellipsis() && i < count; ++i)
      labels.insert(labels.begin() + static_cast<std::ptrdiff_t>(ellipsis), static_cast<Label>(i));
    return labels;
  }
};

}  // namespace

std::string name_of_label(Label label) {
  return label < max_rank ? "the ellipsis" : text("'", static_cast<char>(label), "'");
}

Subscripts parse_subscripts(std::string_view source, const std::vector<Shape>& shapes) {
  const auto refuse = [&](const auto&... cause) {
    fail<ShapeError>("einsum", "in \"", source, "\", ", cause...);
  };
  std::vector<Group> groups(1);
  bool has_result = false;
  for (size_t i = 0; i < source.size(); ++i) {
    const std::string_view rest = source.substr(i);
    if (is_letter(rest[0])) {
      groups.back().letters.push_back(rest[0]);
    } else if (rest.starts_with("...") && !groups.back().has_ellipsis()) {
      groups.back().ellipsis = groups.back().letters.size();
      i += 2;
    } else if (!has_result && (rest[0] == ',' || rest.starts_with("->"))) {
      groups.emplace_back();
      has_result = rest[0] == '-';
      i += has_result ? 1 : 0;
    } else if (rest[0] != ' ') {
      refuse("character ", i + 1,
             " is out of place: labels are letters, with at most one ... in each group");
    }
  }
  if (!has_result) groups.emplace_back().ellipsis = 0;
  if (groups.size() - 1 != shapes.size())
    refuse("there are labels for ", groups.size() - 1, " operands, but ", shapes.size(),
           " were given");

  Subscripts subscripts;
  std::array<int, LabelSet().size()> uses = {};
  size_t broadcast_rank = 0;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const size_t named = groups[i].letters.size();
    if (groups[i].has_ellipsis() ? named > shapes[i].size() : named != shapes[i].size())
      refuse("operand ", i, " has ", named, " labels, but its shape is ", shapes[i]);
    broadcast_rank = std::max(broadcast_rank, shapes[i].size() - named);
    subscripts.operands.push_back(groups[i].expanded(shapes[i].size() - named));
    for (const Label label : groups[i].letters) ++uses[label];
  }
  Group& result = groups.back();
  for (size_t label = 0; !has_result && label < uses.size(); ++label) {
    if (uses[label] == 1) result.letters.push_back(static_cast<Label>(label));
  }
  for (const Label label : result.letters) {
    if (uses[label] == 0) refuse("the result's ", name_of_label(label), " is in no operand");
    if (std::ranges::count(result.letters, label) > 1)
      refuse("the result has ", name_of_label(label), " twice");
  }
  if (broadcast_rank > 0 && !result.has_ellipsis())
    refuse("the result has no ... for the operands' own");
  subscripts.result = result.expanded(broadcast_rank);
  return subscripts;
}

}  // namespace strida::detail
