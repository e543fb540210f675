#pragma once

#include <functional>

#include <strida/detail/launch.hpp>

#include "program/tracer.hpp"

namespace strida::detail {

/// Queues a functor's work, given the addresses of its pattern's inputs and target.
using FunctorRun =
    std::function<void(const Functor& functor, Queue& queue, std::byte* const* buffers)>;

/// Adds a statement that runs a fresh copy of the functor at each replay. `make_run` is called for
/// each thread that may replay it. Throws `TraceError` if the functor cannot be kept.
void trace_functor(const Functor& functor, Backend& backend, std::span<const Tensor> inputs,
                   const Tensor* target, std::function<FunctorRun()> make_run);

}  // namespace strida::detail
