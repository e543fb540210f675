// A hunt for layouts on which Strida is slow: seeded random cases, each timed against the floor.
#include <algorithm>
#include <complex>
#include <cstdio>
#include <numeric>
#include <random>

#include "parts.hpp"
#include "trial.hpp"

namespace bench {
namespace {

using st::DType;
using st::Shape;
using st::Tensor;
using std::int64_t;

/// One random expression over views. A case's number is its seed.
class Case {
 public:
  /// The largest operand has about `bytes`.
  Case(int number, st::Device device, int64_t bytes) : random_(number), device_(device) {
    work_ = one_of({Work::Copy, Work::Copy, Work::Add, Work::Add, Work::Add, Work::Sum, Work::Sum,
                    Work::Max, Work::Scan});
    dtype_ = one_of({DType::UInt8, DType::Float16, DType::Int16, DType::Float32, DType::Float32,
                     DType::Float32, DType::Int32, DType::Float64,
                     work_ == Work::Max ? DType::Int64 : DType::Complex128});
    const bool widens = work_ == Work::Scan && dtype_ < DType::Float16;
    const Shape shape =
        random_shape(bytes / static_cast<int64_t>(widens ? 8 : st::element_size(dtype_)));
    inputs_.push_back(random_view(shape));
    if (work_ == Work::Add) {
      Shape thin = shape;
      const bool broadcasts = chance(50);
      for (int64_t& length : thin) length = broadcasts && chance(50) ? 1 : length;
      inputs_.push_back(random_view(thin));
    }
    const auto rank = static_cast<int64_t>(shape.size());
    for (int64_t axis = 0, chosen = below(rank); axis < rank && work_ >= Work::Sum; ++axis) {
      if (axis == chosen || (work_ != Work::Scan && chance(30))) axes_.push_back(axis);
    }
    const st::Expr result = expression();
    output_ =
        st::empty(st::Layout(result.shape(), st::Layout(result.shape()).strides(), random_offset()),
                  {.dtype = result.dtype(), .device = device});
  }

  st::Expr expression() const {
    switch (work_) {
      case Work::Copy: return inputs_[0];
      case Work::Add: return inputs_[0] + inputs_[1];
      case Work::Sum: return st::sum(inputs_[0], axes_, st::keepdims);
      case Work::Max: return st::max(inputs_[0], axes_, st::keepdims);
      default: return st::cumulative_sum(inputs_[0], axes_[0]);
    }
  }
  void run() const { output_.assign(expression()); }
  /// Whether its operands have no gaps, so that all of each cache line is of use.
  bool is_dense() const { return is_dense_; }

  double least_bytes() const {
    auto bytes = static_cast<double>(output_.size() * output_.element_size());
    for (const Tensor& input : inputs_)
      bytes += static_cast<double>(input.size() * input.element_size());
    return bytes;
  }

  std::string describe() const {
    constexpr const char* names[] = {"copy", "add", "sum", "max", "cumulative_sum"};
    std::string words = names[static_cast<int>(work_)];
    if (!axes_.empty()) words += " on " + st::to_string(axes_);
    words += " of " + st::to_string(dtype_);
    for (const Tensor& input : inputs_) {
      words += " " + st::to_string(input.shape()) + " by " + st::to_string(input.strides());
    }
    return words;
  }

  /// Compares two elements of the result with a plain loop over the inputs that they depend on.
  void check() {
    run();
    for (int i = 0; i < 2; ++i) {
      const st::IntList at = output_.layout().indices_of(below(output_.size()));
      std::vector<st::Index> sources(at.begin(), at.end());
      for (const int64_t axis : axes_)
        sources[axis] = work_ == Work::Scan ? st::range(0, at[axis] + 1) : st::all_of_axis;
      double expected = work_ == Work::Max ? -INFINITY : 0;
      double size = 0;
      for (const Tensor& input : inputs_) {
        const Tensor part = input.broadcast_to(inputs_[0].shape())(sources).real();
        if (part.size() > 1 << 22) return;
        for (const double term : part.to_vector<double>()) {
          expected = work_ == Work::Max ? std::max(expected, term) : expected + term;
          size += term * term;
        }
      }
      if (output_.dtype() == DType::UInt8) expected = std::fmod(expected, 256);
      const double precision = dtype_ < DType::Float16 ? 0 : dtype_ == DType::Float16 ? 4e-3 : 1e-5;
      if (std::abs(output_.real().at<double>(at) - expected) <=
          precision * (std::sqrt(size) + std::abs(expected)))
        continue;
      throw std::runtime_error(describe() + " is wrong at " + st::to_string(at));
    }
  }

 private:
  enum class Work { Copy, Add, Sum, Max, Scan };

  int64_t below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }
  bool chance(int percent) { return below(100) < percent; }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }
  int64_t random_offset() { return chance(25) ? 1 + below(7) : 0; }

  /// Tiny, prime, odd and round lengths, and one that takes up what is left.
  Shape random_shape(int64_t elements) {
    std::vector<int64_t> lengths;
    for (int64_t left = below(6); left > 0; --left) {
      const int64_t length =
          chance(30)   ? one_of<int64_t>({2, 3, 3, 4, 5, 7})
          : chance(50) ? one_of<int64_t>({11, 13, 17, 31, 33, 67, 101, 129, 257, 1001, 4099})
                       : one_of<int64_t>({8, 12, 16, 24, 32, 64, 100, 128, 256, 1024, 4096});
      if (elements / length < 16) continue;
      lengths.push_back(length);
      elements /= length;
    }
    lengths.insert(lengths.begin() + below(std::ssize(lengths) + 1),
                   chance(50) ? elements | 1 : elements / 16 * 16);
    return lengths;
  }

  Tensor random_view(const Shape& shape) {
    std::vector<size_t> order(shape.size());
    std::iota(order.begin(), order.end(), 0);
    const bool permutes = chance(work_ == Work::Copy ? 85 : 40);
    for (size_t i = 1; permutes && i < order.size(); ++i)
      std::swap(order[i], order[below(static_cast<int64_t>(i) + 1)]);
    const bool reverses = chance(20);
    const int64_t gap_at = chance(20) ? below(std::ssize(shape)) : -1;
    st::Strides strides = shape;
    int64_t stride = 1;
    int64_t offset = random_offset();
    for (size_t i = shape.size(); i-- > 0; stride *= shape[order[i]]) {
      const bool has_gap = static_cast<int64_t>(i) == gap_at;
      if (has_gap) stride += stride < 8 ? stride : 1 + below(8);
      is_dense_ &= !has_gap;
      strides[order[i]] = reverses && chance(50) ? -stride : stride;
      if (strides[order[i]] < 0) offset += (shape[order[i]] - 1) * stride;
    }
    const Tensor storage = st::empty({stride + 8}, {.dtype = dtype_, .device = device_});
    storage.assign(noise(storage.shape(), dtype_, inputs_.size()));
    return storage.as_strided(st::Layout(shape, strides, offset));
  }

  std::mt19937_64 random_;
  st::Device device_;
  Work work_;
  DType dtype_;
  st::Axes axes_;
  Inputs inputs_;
  Tensor output_;
  bool is_dense_ = true;
};

void print_case(const Json& row) {
  std::printf("%4d %4.0f%% %s %s\n%s", row["case"].get<int>(), 100 * row["share"].get<double>(),
              row["dense"] ? "dense" : "gaps ", row["what"].get<std::string>().c_str(),
              row.value("explain", "").c_str());
}

}  // namespace

Json run_cliffs(const Settings& settings, st::Device device) {
  const Floor floor(device);
  std::vector<Json> rows;
  std::vector<double> shares;
  double worst_dense = INFINITY;
  std::vector<int> numbers = settings.chosen_cases;
  if (numbers.empty()) {
    numbers.resize(settings.cases);
    std::iota(numbers.begin(), numbers.end(), 0);
  }
  for (const int number : numbers) {
    show_progress("cliff " + std::to_string(rows.size() + 1) + " of " +
                  std::to_string(numbers.size()));
    // Several times the last cache.
    Case random(number, device, int64_t{device.is_gpu() ? 512 : 64} << 20);
    if (!settings.quick) random.check();
    const std::vector<double> seconds =
        race({floor.contestant(), in_process("", device, [&] { random.run(); })},
             std::min(settings.rounds, 3), device.is_gpu() ? 5 : 1);
    shares.push_back(random.least_bytes() / seconds[1] / floor.rate(seconds[0]));
    if (random.is_dense()) worst_dense = std::min(worst_dense, shares.back());
    rows.push_back({{"case", number},
                    {"share", shares.back()},
                    {"dense", random.is_dense()},
                    {"what", random.describe()}});
    if (settings.explain) rows.back()["explain"] = st::explain(random.expression());
  }
  std::ranges::sort(rows, {}, [](const Json& row) { return row["share"].get<double>(); });
  std::printf("\nThe worst cases, with their shapes and strides\n");
  std::for_each_n(rows.begin(), std::min<size_t>(rows.size(), 15), print_case);
  std::printf("Of %zu cases, the median share is %.0f%%, and the worst dense one has %.0f%%\n",
              rows.size(), 100 * median(shares), 100 * worst_dense);
  return {{"median_share", median(shares)}, {"worst_dense_share", worst_dense}, {"cases", rows}};
}

}  // namespace bench
