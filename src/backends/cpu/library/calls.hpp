// The CPU's routines. Each cuts its work among threads as it runs.
#pragma once

#include <memory>
#include <string>

#include "runtime/backend.hpp"

namespace strida::detail::cpu {

std::unique_ptr<Program> prepare_sort(const Routine& routine);
std::unique_ptr<Program> prepare_compact(const Routine& routine);
std::unique_ptr<Program> prepare_scatter(const Routine& routine);
std::unique_ptr<Program> prepare_matmul(const Routine& routine);

/// Whether OpenBLAS would do a product. It is loaded to find out.
bool uses_blas(const Routine& routine);

/// A program that calls `run(buffers)`.
template <class Run>
std::unique_ptr<Program> program_of(Run run) {
  struct Caller final : Program {
    explicit Caller(Run given) : function(std::move(given)) {}
    void run(Queue& /*queue*/, std::byte* const* buffers, const uint64_t* /*arguments*/) override {
      function(buffers);
    }
    size_t bytes() const override { return sizeof(*this); }
    Run function;
  };
  return std::make_unique<Caller>(std::move(run));
}

}  // namespace strida::detail::cpu
