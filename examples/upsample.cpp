// Doubles an image's size on every device, as one fused kernel, and checks it against a plain loop.
//
//   upsample [IN.npy [OUT.npy]]
//
// The input is height x width x channels of uint8. The result has its channels first, and a PNG
// picture of it is written beside it.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <stdexcept>
#include <vector>

#include "example.hpp"

namespace {

/// Bilinear upsampling: zeros go between the pixels, and a small filter fills them in.
st::Expr upsample(const st::Tensor& image) {
  const st::Expr planes = st::permute_dims(st::astype(image, st::DType::Float32), {2, 0, 1});
  const st::Expr sparse = st::pad(st::inflate(planes, {1, 2, 2}), {{0, 0}, {1, 1}, {1, 1}});
  const std::int64_t height = sparse.shape()[1] - 2;
  const std::int64_t width = sparse.shape()[2] - 2;
  constexpr float taps[] = {0.5, 1, 0.5};
  st::Expr total = 0.5;  // So that truncating rounds.
  for (int i = 0; i < 3; ++i) {
    for (int j = 0; j < 3; ++j) {
      total =
          total + taps[i] * taps[j] *
                      sparse(st::all_of_axis, st::range(i, i + height), st::range(j, j + width));
    }
  }
  return st::astype(total, st::DType::UInt8);
}

/// The same by hand: each result is the rounded mean of the pixels around it.
std::vector<std::uint8_t> upsample_by_loops(const st::Tensor& image) {
  const std::vector<int> pixels = image.to_vector<int>();
  const st::Shape& shape = image.shape();
  std::vector<std::uint8_t> result;
  for (std::int64_t c = 0; c < shape[2]; ++c) {
    const auto at = [&](std::int64_t y, std::int64_t x) {
      return pixels[(y / 2 * shape[1] + x / 2) * shape[2] + c];
    };
    for (std::int64_t y = 0; y < 2 * shape[0] - 1; ++y) {
      for (std::int64_t x = 0; x < 2 * shape[1] - 1; ++x) {
        result.push_back((at(y, x) + at(y + 1, x) + at(y, x + 1) + at(y + 1, x + 1) + 2) / 4);
      }
    }
  }
  return result;
}

st::Tensor make_image() {
  const st::Expr y = st::linspace(-1, 1, 540)(st::all_of_axis, st::newaxis, st::newaxis);
  const st::Expr x = st::linspace(-1.8, 1.8, 960)(st::all_of_axis, st::newaxis);
  const st::Expr phase = 14 * st::hypot(x, y) + 3 * st::atan2(y, x) + st::linspace(0, 2, 3);
  return st::astype(127.5 * (1 + st::sin(phase)), st::DType::UInt8);
}

st::Tensor read_image(const std::string& path) {
  st::Tensor image = st::load(path);
  if (image.rank() == 2) image = image.expand_dims(-1);
  if (image.rank() != 3 || image.size() == 0 || image.dtype() != st::DType::UInt8) {
    throw std::runtime_error("'" + path + "' holds " + st::to_string(image.dtype()) + " of shape " +
                             st::to_string(image.shape()) +
                             ", not a uint8 image of height x width x channels");
  }
  return image;
}

/// Runs and times the pipeline on one device, and gives its result.
st::Tensor run_on(st::Device device, const st::Tensor& source) {
  const st::Tensor image = source.to(device);
  st::Tensor result = upsample(image);  // The first run may compile.
  double best = INFINITY;
  for (int run = 0; run < 10; ++run) {
    device.synchronize();
    const auto start = std::chrono::steady_clock::now();
    result.assign(upsample(image));
    device.synchronize();
    best = std::min(
        best, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  std::printf("%-8s %8.3f ms %8.2f GB/s", device.id().c_str(), 1e3 * best,
              static_cast<double>(image.size() + result.size()) / best / 1e9);
  return result;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc > 3) throw std::runtime_error("usage: upsample [IN.npy [OUT.npy]]");
  const std::filesystem::path output = argc > 2 ? argv[2] : "upsampled.npy";
  const std::string picture = output.extension() == ".npy"
                                  ? std::filesystem::path(output).replace_extension(".png").string()
                                  : output.string() + ".png";
  const st::Tensor image = argc > 1 ? read_image(argv[1]) : make_image();

  std::printf("Devices:\n");
  for (const st::Device device : st::devices()) {
    std::printf("%-8s %s, %.1f GiB\n", device.id().c_str(), device.name().c_str(),
                static_cast<double>(device.memory_bytes()) / (1 << 30));
  }
  std::printf("\nUpsampling %s to %s:\n", st::to_string(image.shape()).c_str(),
              st::to_string(upsample(image).shape()).c_str());
  const std::vector<std::uint8_t> expected = upsample_by_loops(image);
  st::Tensor result;
  for (const st::Device device : st::devices()) {
    result = run_on(device, image);
    const bool right = result.to_vector<std::uint8_t>() == expected;
    std::printf("   %s the plain loop\n", right ? "matches" : "DIFFERS FROM");
    if (!right) return 1;
  }
  st::save(output, result);
  write_picture(picture, result);
  std::printf("\nWrote %s and %s\n", output.c_str(), picture.c_str());
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "upsample: %s\n", error.what());
  return 1;
}
