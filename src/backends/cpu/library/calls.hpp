// The CPU's library calls. Each cuts its work among threads as it runs.
#pragma once

#include <memory>
#include <string>

#include "runtime/backend.hpp"

namespace strida::detail::cpu {

std::unique_ptr<Thunk> prepare_sort(const LibraryCall& call);
std::unique_ptr<Thunk> prepare_compact(const LibraryCall& call);
std::unique_ptr<Thunk> prepare_scatter(const LibraryCall& call);
/// Null unless single elements go all over a target that is larger than the cache.
std::unique_ptr<Thunk> prepare_bucketed_scatter(const LibraryCall& call);
std::unique_ptr<Thunk> prepare_matmul(const LibraryCall& call);
std::unique_ptr<Thunk> prepare_epilogue(const LibraryCall& call);
std::unique_ptr<Thunk> prepare_vector_product(const LibraryCall& call);
std::unique_ptr<Thunk> prepare_normal_product(const LibraryCall& call);
std::unique_ptr<Thunk> prepare_transform(const LibraryCall& call);
std::unique_ptr<Thunk> prepare_routine(const LibraryCall& call);
std::unique_ptr<Thunk> prepare_lapack(const LibraryCall& call);
std::unique_ptr<Thunk> prepare_search(const LibraryCall& call);
std::unique_ptr<Thunk> prepare_attention(const LibraryCall& call);
std::unique_ptr<Thunk> prepare_window_product(const LibraryCall& call);

std::string describe_lapack(const LibraryCall& call);
std::string describe_window_product(const LibraryCall& call);

/// As `DeviceInfo::transforms`.
bool takes_transform(std::span<const FftPass> passes);

/// As `DeviceInfo::gains_from_epilogue`.
bool gains_from_epilogue(const LibraryCall& call);

/// Whether OpenBLAS would do a product. It is loaded to find out.
bool uses_blas(const LibraryCall& call);

/// A thunk that calls `run(buffers)`.
template <class Run>
std::unique_ptr<Thunk> thunk_of(Run run) {
  struct Caller final : Thunk {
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
