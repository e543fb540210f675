// Choosing which outputs of an assignment share a launch.
#pragma once

#include <vector>

#include "plan/draft.hpp"

namespace strida::detail {

/// Groups outputs: the results of one library call, if it can write all those that are used; else
/// by shape, with a reduction's result joining the outputs that have the shape of its input.
std::vector<Job> group_into_jobs(const Dag& dag, const std::vector<Destination>& outputs);

/// Whether a vertex and those of a job are a few reductions along the same rows.
bool can_reduce_beside(const Dag& dag, const Job& job, int vertex);

/// Whether a job may be computed from an earlier vertex.
bool may_need(const Dag& dag, const Job& job, int vertex);

}  // namespace strida::detail
