// What the examples share: checking, choosing devices, and writing a picture.
#pragma once

#include <png.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <vector>

#include <strida/strida.hpp>

namespace st = strida;

inline void check(bool holds, const std::string& claim) {
  if (!holds) throw std::runtime_error("it is not true that " + claim);
}

/// The devices that this file's own kernels are compiled for: CUDA's under nvcc, SYCL's under icpx,
/// else the CPU. With none, the program ends with the status that test runners take as a skip.
inline std::vector<st::Device> devices_for_own_kernels() {
#if defined(__CUDACC__)
  const std::string kind = "cuda";
#elif defined(SYCL_LANGUAGE_VERSION)
  const std::string kind = "sycl";
#else
  const std::string kind = "cpu";
#endif
  std::vector<st::Device> devices = st::devices();
  std::erase_if(devices, [&](st::Device device) { return device.kind() != kind; });
  if (!devices.empty()) return devices;
  std::printf("This program is built for %s, and there is no such device.\n", kind.c_str());
  std::exit(77);
}

/// From uint8 planes of grey, grey and alpha, RGB or RGBA. Of more, the first three are shown.
inline void write_picture(const std::string& path, const st::Tensor& planes) {
  const std::int64_t channels = planes.shape()[0] > 4 ? 3 : planes.shape()[0];
  const std::vector<std::uint8_t> pixels =
      planes(st::range(0, channels)).permute({1, 2, 0}).to_vector<std::uint8_t>();
  constexpr png_uint_32 formats[] = {PNG_FORMAT_GRAY, PNG_FORMAT_GA, PNG_FORMAT_RGB,
                                     PNG_FORMAT_RGBA};
  png_image picture{};
  picture.version = PNG_IMAGE_VERSION;
  picture.height = planes.shape()[1];
  picture.width = planes.shape()[2];
  picture.format = formats[channels - 1];
  if (png_image_write_to_file(&picture, path.c_str(), 0, pixels.data(), 0, nullptr) == 0) {
    throw std::runtime_error("cannot write '" + path + "': " + picture.message);
  }
}
