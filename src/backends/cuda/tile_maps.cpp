#include "backends/cuda/tile_maps.hpp"

#include <algorithm>
#include <array>
#include <vector>

namespace strida::detail::cuda {
namespace {

CUtensorMap encoded(const codegen::TileMap& map, std::byte* buffer) {
  static auto* const encode =
      driver().library.find<decltype(cuTensorMapEncodeTiled)>("cuTensorMapEncodeTiled");
  constexpr size_t rank = codegen::TileMap::most_axes;
  constexpr std::array<cuuint32_t, rank> steps = {1, 1, 1, 1, 1};
  std::array<cuuint32_t, rank> box = steps;
  box[0] = map.columns;
  box[1] = map.rows;
  std::array<cuuint64_t, rank> lengths = {1, 1, 1, 1, 1};
  std::array<cuuint64_t, rank> bytes = {};
  std::ranges::copy(map.lengths, lengths.begin());
  std::ranges::transform(map.strides, bytes.begin(),
                         [&](int64_t stride) { return stride * map.element_bytes; });
  const CUtensorMapDataType type = map.element_bytes == 1   ? CU_TENSOR_MAP_DATA_TYPE_UINT8
                                   : map.element_bytes == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16
                                   : map.element_bytes == 4 ? CU_TENSOR_MAP_DATA_TYPE_UINT32
                                                            : CU_TENSOR_MAP_DATA_TYPE_UINT64;
  CUtensorMap result;
  check(
      "launch",
      encode(&result, type, rank, buffer + map.offset * map.element_bytes, lengths.data(),
             &bytes[1], box.data(), steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
             map.is_swizzled ? CU_TENSOR_MAP_SWIZZLE_128B : CU_TENSOR_MAP_SWIZZLE_NONE,
             map.is_swizzled ? CU_TENSOR_MAP_L2_PROMOTION_L2_128B : CU_TENSOR_MAP_L2_PROMOTION_NONE,
             CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
  return result;
}

}  // namespace

void start_with_tile_maps(Context& context, KernelQueue& queue, CUfunction function,
                          const codegen::Launch& launch, void** values) {
  const UseContext use(context);
  std::vector<void*> parameters(values, values + launch.parameters.size());
  std::vector<CUtensorMap> maps(launch.maps.size());
  for (size_t i = 0; i < maps.size(); ++i) {
    void*& parameter = parameters[launch.maps[i].parameter];
    maps[i] = encoded(launch.maps[i], *static_cast<std::byte**>(parameter));
    parameter = &maps[i];
  }
  queue.start_kernel(function, launch, parameters.data());
}

}  // namespace strida::detail::cuda
