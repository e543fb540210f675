#include "exports.hpp"

#include <algorithm>
#include <utility>

#include "runtime/memory/view.hpp"

namespace strida::python {

void Exports::add(const std::shared_ptr<const Tensor>& tensor) {
  if (tensor->size() == 0) return;
  const detail::Storage& storage = *tensor->view().storage;
  const auto origin = reinterpret_cast<std::intptr_t>(storage.origin);
  Region joined = {origin + storage.bytes.low, {tensor}};
  std::int64_t last = origin + storage.bytes.high;
  for (auto met = regions_.lower_bound(joined.first);
       met != regions_.end() && met->second.first <= last; met = regions_.erase(met)) {
    Region& other = met->second;
    joined.first = std::min(joined.first, other.first);
    last = std::max(last, met->first);
    if (other.handles.size() > joined.handles.size()) std::swap(other.handles, joined.handles);
    joined.handles.insert(joined.handles.end(), other.handles.begin(), other.handles.end());
  }
  regions_.emplace(last, std::move(joined));
}

bool Exports::include(const detail::View& view) {
  for (auto met = regions_.lower_bound(view.bytes.low);
       met != regions_.end() && met->second.first <= view.bytes.high; met = regions_.erase(met)) {
    auto& handles = met->second.handles;
    while (!handles.empty() && handles.back().expired()) handles.pop_back();
    if (!handles.empty()) return true;
  }
  return false;
}

}  // namespace strida::python
