// The calls that the released examples make, spelt as they were there. The examples move on with
// the library, but these must go on compiling and giving the same dtypes and values. Add to this
// file, and change nothing in it.
#include <cmath>
#include <cstdint>
#include <sstream>
#include <vector>

#include <strida/kernel.hpp>

#include "support/harness.hpp"

namespace {

using st::all_of_axis;
using st::newaxis;

DEVICE_SUITE(Released);

/// Whether a value has this dtype and shape, and elements that add up to about this.
testing::AssertionResult gives(const Expr& x, DType dtype, const Shape& shape, double total) {
  if (x.dtype() != dtype || x.shape() != shape)
    return testing::AssertionFailure() << x.dtype() << x.shape();
  return near(st::sum(x), {total}, 1e-4);
}

TEST_P(Released, Upsample) {
  const st::Expr y = st::linspace(-1, 1, 3)(st::all_of_axis, st::newaxis, st::newaxis);
  const st::Expr x = st::linspace(-1.8, 1.8, 4)(st::all_of_axis, st::newaxis);
  const st::Expr phase = 14 * st::hypot(x, y) + 3 * st::atan2(y, x) + st::linspace(0, 2, 3);
  EXPECT_TRUE(gives(phase, DType::Float32, {3, 4, 3}, 836.002));
  const st::Tensor source = st::astype(127.5 * (1 + st::sin(phase)), st::DType::UInt8);
  const st::Tensor image = source.to(device);
  const st::Expr planes = st::permute_dims(st::astype(image, st::DType::Float32), {2, 0, 1});
  const st::Expr sparse = st::pad(st::inflate(planes, {1, 2, 2}), {{0, 0}, {1, 1}, {1, 1}});
  st::Expr total = 0.5;
  total = total + 0.25F * sparse(st::all_of_axis, st::range(1, 6), st::range(1, 8));
  const TemporaryFolder folder;
  st::save(folder / "result.npy", st::astype(total, st::DType::UInt8));
  EXPECT_TRUE(gives(st::load(folder / "result.npy"), DType::UInt8, {3, 5, 7}, 1149));
}

TEST_P(Released, InflateAndMultiply) {
  const st::Options options = {.device = device, .order = st::Order::ColMajor};
  const st::Tensor input = st::eval(st::reshape(st::arange(1.0, 7.0), {2, 3}), options);
  const st::IntList steps = {2, 2};
  const st::Tensor output = st::eval(st::inflate(input, steps), options);
  EXPECT_TRUE(gives(output, DType::Float32, {3, 5}, 21));
  const st::IntList index = output.layout().indices_of(14);
  std::ostringstream out;
  out << output.strides() << st::to_string(index) << index[1] / steps[1] << output.at<float>(index)
      << output.dtype();
  EXPECT_EQ(out.str(), "(1, 3)(2, 4)26float32");

  const st::Tensor a = st::empty({3, 3, 3});
  for (float& value : a.span<float, 3>()) value = 2;
  EXPECT_TRUE(gives(st::eval(a.to(device) * a.to(device), {.device = st::Device()}), DType::Float32,
                    {3, 3, 3}, 108));
}

TEST_P(Released, HalvesAndFunctors) {
  const st::Layout layout({3, 2, 4}, {1, 128, 3});
  const st::Tensor sent = st::empty<st::half>(layout);
  st::generate<st::half, 3>(
      sent, [](int64_t c, int64_t y, int64_t x) { return static_cast<float>(c + y + x); });
  const st::Tensor there = st::empty<st::half>(layout, {.device = device}).copy_from(sent);
  const st::Tensor back = st::zeros<st::half>(layout).copy_from(there);
  const st::Span<const st::half, 3> received = back.span<const st::half, 3>();
  st::for_each_index<3>(st::Device("cpu"), back.shape(), [&](auto c, auto y, auto x) {
    EXPECT_TRUE(received(c, y, x) == st::half(c + y + x));
  });

  const st::Options options = {.dtype = st::DType::Int32};
  const st::Tensor numbers = st::reshape(st::arange(2 * 3 * 3, options), {2, 3, 3});
  const st::Tensor out = st::zeros({2, 3, 6}, options)(st::ellipsis, st::range(-1, st::none, -2));
  st::transform<int, int, int>(
      out, [](int a, int b) { return a * b; }, numbers, numbers(0).transpose());
  EXPECT_TRUE(gives(out, DType::Int32, {2, 3, 3}, 684));
}

TEST_P(Released, Kmeans) {
  const std::vector<st::random::Key> keys = st::random::Key(7).split(3);
  const st::Tensor truth = st::random::uniform(keys[0], {2, 3}, -10, 10, {.device = device});
  const st::Tensor points = st::take(truth, st::random::integers(keys[1], {50}, 0, 2), 0) +
                            st::random::normal(keys[2], {50, 3});
  const st::Expr distances = st::sum(st::square(points(all_of_axis, newaxis) - truth), {-1});
  st::Tensor centres = st::eval(st::broadcast_to(points(0), {2, points.shape()[1]}));
  centres(1) = st::take(points, st::argmax(st::min(distances, {1})), 0);
  const st::Tensor labels = st::argmin(distances, {1});
  EXPECT_FALSE(st::all(labels == st::full({}, -1, {.device = points.device()})));
  const st::Tensor sums = st::zeros_like(centres);
  st::scatter_add(sums, labels(all_of_axis, newaxis), points, 0);
  const st::Tensor counts = st::bincount(labels, 2)(all_of_axis, newaxis);
  EXPECT_TRUE(gives(counts, DType::Int64, {2, 1}, 50));
  EXPECT_TRUE(
      gives(st::where(counts > 0, sums / counts, centres), DType::Float32, {2, 3}, 15.3803));
}

TEST_P(Released, Network) {
  const auto draw = [&](int number, const st::Shape& shape) {
    return st::random::normal(st::random::Key(2026).child(number), shape, 0, std::sqrt(0.1),
                              {.device = device});
  };
  const st::Tensor images =
      st::random::uniform(st::random::Key(1).split()[0], {2, 3, 8, 8}, {.device = device});
  st::Expr x = st::maximum(
      st::conv(images, draw(0, {4, 3, 3, 3}), {.padding = 1}) + draw(1, {4, 1, 1}) / 10, 0);
  x = st::max(st::windows(x, {2, 2}, {2, 2}), {-2, -1});
  x = st::conv(x, draw(2, {4, 1, 3, 3}), {.stride = 2, .padding = {{0, 1}}, .groups = 4});
  const st::Tensor chances = st::softmax(st::einsum("nchw,kchw->nk", {x, draw(3, {5, 4, 2, 2})}));
  EXPECT_TRUE(st::allclose(st::sum(chances, {1}), 1, 1e-3));
  const st::TopK best = st::top_k(chances(0), 3);
  EXPECT_TRUE(gives(best.values, DType::Float32, {3}, 0.9048));
  EXPECT_TRUE(gives(best.indices, DType::Int64, {3}, 4));
}

struct Cell {
  float moving[9];
  float density;
  bool solid;
};

TEST_P(Released, LatticeBoltzmannAndHeat) {
  const st::Tensor cells = st::empty<Cell>(
      {4, 3}, {.device = device, .order = st::Order::ColMajor, .memory = st::Memory::Shared});
  for (Cell& cell : cells.span<Cell, 2>()) cell = {{1, 2, 3, 4, 5, 6, 7, 8, 9}, 0, false};
  const st::Tensor next = cells.copy();
  const st::Tensor old = cells.field(&Cell::moving);
  const st::Tensor solid = cells.field(&Cell::solid);
  const st::Expr moving = st::where(st::roll(solid, {1, -1}, {0, 1}) | solid, old(st::ellipsis, 8),
                                    old(st::ellipsis, 1));
  std::vector<st::Assignment> writes = {{next.field(&Cell::density), moving + 1}};
  writes.emplace_back(next.field(&Cell::moving)(st::ellipsis, 0), moving);
  st::assign(writes);
  EXPECT_EQ(st::sum(next.field(&Cell::moving)).item<double>(), 12 * 46);
  const st::Expr spin = st::tanh(next.field(&Cell::density) / 30);
  const st::Expr colour = st::stack({1 + st::minimum(spin, 0), 1 - st::abs(spin)});
  EXPECT_TRUE(
      gives(st::astype(st::matrix_transpose(st::where(solid, 0, 255 * colour)), st::DType::UInt8),
            DType::UInt8, {2, 3, 4}, 5808));

  const st::Expr i = st::arange(1, 4, {.dtype = DType::Float32, .device = device});
  EXPECT_TRUE(gives(st::reshape(st::cos(0.5 * i), {3, 1}) * st::sin(0.25 * i), DType::Float32,
                    {3, 3}, 2.09668));
}

}  // namespace
