// The memory that other libraries may write to.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include <strida/tensor.hpp>

#include "api/binding.hpp"

namespace strida::python {

/// Exported tensors, each for as long as its handle lives, by the addresses of their storage.
class Exports {
 public:
  bool empty() const { return regions_.empty(); }
  void clear() { regions_.clear(); }

  void add(const std::shared_ptr<const Tensor>& tensor);

  /// Whether a view may be of memory that is still exported. It goes by addresses, to see through
  /// two imports of one buffer.
  bool include(const Tensor& tensor);

 private:
  struct Region {
    std::int64_t first;
    std::vector<std::weak_ptr<const Tensor>> handles;
  };

  std::map<std::int64_t, Region> regions_;  ///< Apart from each other, and by their last addresses.
};

}  // namespace strida::python
