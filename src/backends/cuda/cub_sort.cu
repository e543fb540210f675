#include "backends/cuda/cub_sort.hpp"

#include <cub/device/device_radix_sort.cuh>

const char* strida_cub_sort_1(void* workspace, std::size_t* workspace_bytes, const void* keys,
                              void* sorted, std::int64_t count, int key_bytes, int first_bit,
                              int last_bit, void* stream) {
  const auto sort = [&](auto key) {
    using Key = decltype(key);
    return cub::DeviceRadixSort::SortKeys(
        workspace, *workspace_bytes, static_cast<const Key*>(keys), static_cast<Key*>(sorted),
        count, first_bit, last_bit, static_cast<cudaStream_t>(stream));
  };
  const cudaError_t error = key_bytes == 4 ? sort(std::uint32_t{}) : sort(std::uint64_t{});
  return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}
