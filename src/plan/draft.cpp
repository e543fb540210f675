#include "plan/draft.hpp"

#include "ir/analysis.hpp"

namespace strida::detail {

std::vector<Access> Draft::reads() const {
  std::vector<Access> found;
  if (const auto* call = std::get_if<LibraryCall>(&work)) {
    for (int i = 0; i < std::ssize(call->operands); ++i) found.push_back({i});
    return found;
  }
  const auto& kernel = std::get<Kernel>(work);
  found = lookups_of(kernel);
  for (const Instruction& load : kernel.instructions) {
    if (load.type == Instruction::Type::Load) found.push_back(load.access);
  }
  return found;
}

}  // namespace strida::detail
