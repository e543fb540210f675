// The one function of the library that nvcc builds.
#pragma once

#include <cstddef>
#include <cstdint>

/// Queues CUB's radix sort of unsigned keys of 4 or 8 bytes, by their bits in [first_bit,
/// last_bit). With no workspace it only says how large one must be. Gives null, or else the error.
extern "C" __attribute__((visibility("default"))) const char* strida_cub_sort_1(
    void* workspace, std::size_t* workspace_bytes, const void* keys, void* sorted,
    std::int64_t count, int key_bytes, int first_bit, int last_bit, void* stream);
