// Fills a float16 and a float32 host tensor that have explicit strides, in parallel, and sends each
// to every device and back.
#include <iostream>

#include <strida/kernel.hpp>

#include "example.hpp"

namespace {

template <class T>
void round_trip(st::Device device) {
  // Channels last, and rows padded from 40 x 3 to 128 elements.
  const st::Layout layout({3, 50, 40}, {1, 128, 3});
  const auto value = [](std::int64_t c, std::int64_t y, std::int64_t x) {
    return static_cast<float>(c * 500 + y * 8) + static_cast<float>(x) / 8;
  };
  const st::Tensor sent = st::empty<T>(layout);
  st::generate<T, 3>(sent, value);

  const st::Tensor there = st::empty<T>(layout, {.device = device}).copy_from(sent);
  const st::Tensor back = st::zeros<T>(layout).copy_from(there);

  const st::Span<const T, 3> received = back.span<const T, 3>();
  st::for_each_index<3>(st::Device("cpu"), back.shape(), [&](auto c, auto y, auto x) {
    check(received(c, y, x) == T(value(c, y, x)), "every element came back");
  });
  std::cout << there.dtype() << " " << there.layout() << " went to " << device << " and back\n";
}

}  // namespace

int main() try {
  for (const st::Device device : st::devices()) {
    round_trip<st::half>(device);
    round_trip<float>(device);
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "halves: " << error.what() << "\n";
  return 1;
}
