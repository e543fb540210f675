// Inflates a 2x3x5x7 tensor on each device, in row-major and in column-major order.
#include <iostream>

#include "example.hpp"

namespace {

/// Each element is the input's where every index is a multiple of its step, and else 0.
void check_inflated(const st::Tensor& input, const st::IntList& steps, const st::Tensor& output) {
  for (std::int64_t position = 0; position < output.size(); ++position) {
    const st::IntList index = output.layout().indices_of(position);
    st::IntList source;
    bool is_kept = true;
    for (int axis = 0; axis < 4; ++axis) {
      source.push_back(index[axis] / steps[axis]);
      is_kept &= index[axis] % steps[axis] == 0;
    }
    check(output.at<float>(index) == (is_kept ? input.at<float>(source) : 0),
          "element " + st::to_string(index) + " is right");
  }
}

}  // namespace

int main() try {
  const struct {
    st::IntList steps;
    st::Shape result;
  } cases[] = {{{1, 1, 1, 1}, {2, 3, 5, 7}}, {{2, 4, 2, 3}, {3, 9, 9, 19}}};

  for (const st::Device device : st::devices()) {
    for (const st::Order order : {st::Order::RowMajor, st::Order::ColMajor}) {
      const st::Options options = {.device = device, .order = order};
      const st::Tensor input = st::eval(st::reshape(st::arange(1.0, 211.0), {2, 3, 5, 7}), options);
      for (const auto& [steps, result] : cases) {
        const st::Tensor output = st::eval(st::inflate(input, steps), options);
        check(output.shape() == result && output.layout().is_contiguous(order),
              "the layout is right");
        check_inflated(input.to(st::Device()), steps, output.to(st::Device()));
        std::cout << device << ": " << input.shape() << " by " << steps << " is " << output.shape()
                  << ", with strides " << output.strides() << "\n";
      }
    }
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "inflate: " << error.what() << "\n";
  return 1;
}
