#pragma once

#include <string>

#include "plan/plan.hpp"

#include <strida/inspect.hpp>

namespace strida::detail {

/// The plan for computing a node, which is not empty, into new row-major memory.
Plan plan_for(const Node& value, const DeviceInfo& device);

Plan plan_for(std::span<const Output> outputs, const DeviceInfo& device);

/// A plan in words: each kernel, its schedule and the bytes that it moves, and then each temporary.
std::string describe(const Plan& plan, Backend& backend, const ExplainOptions& options);

}  // namespace strida::detail
