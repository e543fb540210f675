#include "trial.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <random>
#include <stdexcept>

namespace bench {
namespace {

using st::DType;

st::Tensor allocate(const st::Shape& shape, DType dtype, st::Device device, int offset) {
  return st::empty(st::Layout(shape, st::Layout(shape).strides(), offset),
                   {.dtype = dtype, .device = device});
}

/// Hashes each position to a value in [-1, 1), or to an integer in [0, 256).
st::Expr noise(const st::Shape& shape, DType dtype, unsigned seed) {
  st::Expr bits =
      st::arange(st::Layout(shape).size(), {.dtype = DType::UInt32}) + seed * 0x9e3779b9U;
  for (const unsigned factor : {0x7feb352dU, 0x846ca68bU}) bits = (bits ^ (bits >> 16)) * factor;
  bits = st::reshape(bits, shape);
  if (dtype == DType::UInt8 || dtype == DType::Int32) return bits >> 24;
  return st::astype(bits >> 8, DType::Float32) * 0x1p-23 - 1;
}

double element(const st::Tensor& tensor, const st::IntList& index) {
  const st::Layout& layout = tensor.layout();
  const std::int64_t at = layout.offset_of(index) - layout.offset();
  switch (tensor.dtype()) {
    case DType::UInt8: return tensor.data<std::uint8_t>()[at];
    case DType::Int32: return tensor.data<std::int32_t>()[at];
    case DType::Int64: return static_cast<double>(tensor.data<std::int64_t>()[at]);
    case DType::Float16: return tensor.data<st::half>()[at];
    default: return tensor.data<float>()[at];
  }
}

}  // namespace

Trial::Trial(const Workload& workload, st::Shape shape, st::Device device, int offset)
    : workload_(workload), shape_(std::move(shape)) {
  for (const st::Shape& input : workload.inputs(shape_)) {
    inputs_.push_back(allocate(input, workload.dtype, device, offset));
    inputs_.back().assign(noise(input, workload.dtype, inputs_.size()));
  }
  const st::Expr result = workload.expression(inputs_);
  output_ = allocate(result.shape(), result.dtype(), device, offset);
}

double Trial::least_bytes() const {
  std::int64_t read = 0;
  for (const st::Tensor& input : inputs_) read += input.size();
  if (workload_.elements_read) read = workload_.elements_read(shape_);
  return static_cast<double>(read * inputs_[0].element_size() +
                             output_.size() * output_.element_size());
}

void Trial::check(const std::string& who, const std::function<void()>& contestant) const {
  output_.assign(77);
  contestant();
  const st::Tensor result = output_.to(st::Device());
  Inputs sources;
  for (const st::Tensor& input : inputs_) sources.push_back(input.to(st::Device()));
  const Reader reader = [&](int input, const st::IntList& index) {
    return element(sources[input], index);
  };

  // A wrong element is off by about the size of the results. Rounding is far below that.
  std::vector<std::pair<st::IntList, double>> expected;
  double largest = 0;
  std::mt19937_64 random(1);
  for (std::int64_t i = 0; i < std::min<std::int64_t>(result.size(), 256); ++i) {
    const auto position =
        i < 2 ? i * (result.size() - 1) : static_cast<std::int64_t>(random() % result.size());
    const st::IntList index = result.layout().indices_of(position);
    expected.emplace_back(index, workload_.reference(reader, shape_, index));
    largest = std::max(largest, std::abs(expected.back().second));
  }
  const double precision = result.dtype() == DType::Float16   ? 1e-3
                           : result.dtype() == DType::Float32 ? 5e-5
                                                              : 0;
  for (const auto& [index, value] : expected) {
    if (std::abs(element(result, index) - value) <= precision * largest) continue;
    throw std::runtime_error(workload_.name + " by " + who + " gives " +
                             std::to_string(element(result, index)) + " at " +
                             st::to_string(index) + ", not " + std::to_string(value));
  }
}

std::vector<double> race(st::Device device, const std::vector<std::function<void()>>& contestants,
                         int rounds) {
  using Clock = std::chrono::steady_clock;
  // A device's launches are queued back to back, so that the wait at the end is a small part.
  const int batch = device.is_gpu() ? 20 : 1;
  std::vector<std::vector<double>> times(contestants.size());
  for (int round = -1; round < rounds; ++round) {
    for (size_t i = 0; i < contestants.size(); ++i) {
      device.synchronize();
      const auto start = Clock::now();
      for (int k = 0; k < batch; ++k) contestants[i]();
      device.synchronize();
      if (round >= 0)
        times[i].push_back(std::chrono::duration<double>(Clock::now() - start).count() / batch);
    }
  }
  std::vector<double> medians;
  for (std::vector<double>& own : times) {
    std::ranges::sort(own);
    medians.push_back(own[own.size() / 2]);
  }
  return medians;
}

}  // namespace bench
