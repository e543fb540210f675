// The forward pass of a small convolutional network with random weights, on every device.
#include <cmath>
#include <iostream>

#include "example.hpp"

namespace {

st::Expr relu(const st::Expr& x) { return st::maximum(x, 0); }
st::Expr max_pool(const st::Expr& x) { return st::max(st::windows(x, {2, 2}, {2, 2}), {-2, -1}); }

class Network {
 public:
  Network(st::random::Key key, st::Device device) {
    auto draw = [&, next = 0](const st::Shape& shape) mutable {
      const auto inputs =
          static_cast<double>(st::Layout(shape).size()) / static_cast<double>(shape[0]);
      return st::random::normal(key.child(next++), shape, 0, std::sqrt(2 / inputs),
                                {.device = device});
    };
    first_ = draw({16, 3, 3, 3});
    bias_ = draw({16, 1, 1}) / 10;
    depthwise_ = draw({16, 1, 3, 3});
    pointwise_ = draw({32, 16, 1, 1});
    classes_ = draw({10, 32, 8, 8});
  }

  /// From (batch, 3, 32, 32) to each class's probability. It is all one expression.
  st::Expr operator()(const st::Expr& images) const {
    st::Expr x = max_pool(relu(st::conv(images, first_, {.padding = 1}) + bias_));
    x = relu(st::conv(x, depthwise_, {.stride = 2, .padding = {{0, 1}}, .groups = 16}));
    x = relu(st::conv(x, pointwise_));
    return st::softmax(st::einsum("nchw,kchw->nk", {x, classes_}));
  }

 private:
  st::Tensor first_;
  st::Tensor bias_;
  st::Tensor depthwise_;
  st::Tensor pointwise_;
  st::Tensor classes_;
};

st::Tensor classify(st::Device device) {
  const std::vector<st::random::Key> keys = st::random::Key(2026).split();
  const st::Tensor images = st::random::uniform(keys[0], {8, 3, 32, 32}, {.device = device});
  return Network(keys[1], device)(images);
}

}  // namespace

int main() try {
  const st::Device cpu;
  const st::Tensor expected = classify(cpu);
  for (const st::Device device : st::devices()) {
    const st::Tensor chances = classify(device);
    check(st::allclose(st::sum(chances, {1}), 1), "each image's probabilities add up to 1");
    check(st::allclose(chances.to(cpu), expected, 1e-3), "every device gives what the CPU does");
    const st::TopK best = st::top_k(chances(0), 3);
    std::cout << device << ": the first image's likeliest classes are " << best.indices << ", at "
              << best.values << "\n";
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "network: " << error.what() << "\n";
  return 1;
}
