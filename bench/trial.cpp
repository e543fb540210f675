#include "trial.hpp"

#include <algorithm>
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

st::Expr noise(const st::Shape& shape, DType dtype, unsigned seed) {
  st::Expr bits =
      st::arange(st::Layout(shape).size(), {.dtype = DType::UInt32}) + seed * 0x9e3779b9U;
  for (const unsigned factor : {0x7feb352dU, 0x846ca68bU}) bits = (bits ^ (bits >> 16)) * factor;
  bits = st::reshape(bits, shape);
  if (dtype < DType::Float16) return bits >> 24;
  return st::astype(bits >> 8, DType::Float32) * 0x1p-23 - 1;
}

Trial::Trial(const Workload& workload, st::Shape shape, st::Device device, int offset)
    : workload_(workload), shape_(std::move(shape)) {
  for (const st::Shape& input : workload.inputs(shape_)) {
    inputs_.push_back(allocate(input, workload.dtype, device, offset));
    inputs_.back().assign(noise(input, workload.dtype, inputs_.size()));
  }
  if (workload.has_indices) {
    const double half = static_cast<double>(shape_[0]) / 2;
    inputs_[1] = st::astype((st::astype(inputs_[1], DType::Float64) + 1) * half, DType::Int64);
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

std::vector<std::int64_t> Trial::sample() const {
  std::vector<std::int64_t> positions = {0, output_.size() - 1};
  std::mt19937_64 random(1);
  while (std::ssize(positions) < std::min<std::int64_t>(output_.size(), 256)) {
    positions.push_back(static_cast<std::int64_t>(random() % output_.size()));
  }
  positions.erase(std::unique(positions.begin(), positions.end()), positions.end());
  return positions;
}

void Trial::check(const std::string& who, const std::function<void()>& contestant) const {
  output_.assign(77);
  contestant();
  std::vector<double> values;
  for (const std::int64_t position : sample())
    values.push_back(output_.reshape({-1}).at<double>(position));
  check_sample(who, values);
}

void Trial::check_sample(const std::string& who, const std::vector<double>& values) const {
  const std::vector<std::int64_t> positions = sample();
  if (expected_.empty()) {
    Inputs sources;
    for (const st::Tensor& input : inputs_) sources.push_back(input.to(st::Device()));
    const Reader reader = [&](int input, const st::IntList& index) {
      return element(sources[input], index);
    };
    for (const std::int64_t position : positions) {
      expected_.push_back(
          workload_.reference(reader, shape_, output_.layout().indices_of(position)));
    }
  }
  // A wrong element is off by about the size of the results. Rounding is far below that.
  const double largest = std::max(std::ranges::max(expected_), -std::ranges::min(expected_));
  const double precision = output_.dtype() == DType::Float16   ? 1e-3
                           : output_.dtype() == DType::Float32 ? 5e-5
                                                               : 0;
  for (size_t i = 0; i < positions.size(); ++i) {
    if (std::abs(values.at(i) - expected_[i]) <= precision * largest) continue;
    throw std::runtime_error(workload_.name + " by " + who + " gives " + std::to_string(values[i]) +
                             " at " + st::to_string(output_.layout().indices_of(positions[i])) +
                             ", not " + std::to_string(expected_[i]));
  }
}

}  // namespace bench
