#include "exports.hpp"

#include <algorithm>
#include <utility>

namespace strida::python {

void Exports::add(const std::shared_ptr<const Tensor>& tensor) {
  if (tensor->size() == 0) return;
  const detail::Interval bytes = detail::binding::storage_addresses_of(*tensor);
  Region joined = {bytes.low, {tensor}};
  std::int64_t last = bytes.high;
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

bool Exports::include(const Tensor& tensor) {
  const detail::Interval bytes = detail::binding::addresses_of(tensor);
  for (auto met = regions_.lower_bound(bytes.low);
       met != regions_.end() && met->second.first <= bytes.high; met = regions_.erase(met)) {
    auto& handles = met->second.handles;
    while (!handles.empty() && handles.back().expired()) handles.pop_back();
    if (!handles.empty()) return true;
  }
  return false;
}

}  // namespace strida::python
