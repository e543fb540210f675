#include "sycl_peer.hpp"

#include <memory>
#include <string_view>

#include <sycl/sycl.hpp>

namespace bench {
namespace {

using std::size_t;

size_t round_up(size_t size, size_t step) { return (size + step - 1) / step * step; }

class Peer final : public SyclPeer {
 public:
  Peer(const sycl::device& device, const Operands& operands)
      : queue_(device, sycl::property::queue::in_order{}),
        shape_(operands.shape.begin(), operands.shape.end()) {
    for (const size_t length : shape_) input_size_ *= length;
    for (const void* input : operands.inputs) {
      inputs_.push_back(allocate(input_size_));
      queue_.copy(static_cast<const float*>(input), inputs_.back(), input_size_).wait();
    }
  }
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;
  ~Peer() override {
    for (float* block : blocks_) sycl::free(block, queue_);
  }

  int variants() const override { return static_cast<int>(variants_.size()); }
  void run(int variant) override {
    variants_[variant]();
    queue_.wait();
  }
  void take_result(float* out) override {
    queue_.copy(out_, out, output_size_);
    queue_.fill(out_, 77.0F, output_size_).wait();
  }

  void mul() {
    float* out = make_output(input_size_);
    const float* a = inputs_[0];
    const float* b = inputs_[1];
    const size_t n = input_size_;
    variants_.emplace_back(
        [=, this] { queue_.parallel_for(n, [=](size_t i) { out[i] = a[i] * b[i]; }); });
    for (const size_t group : {256, 1024}) {
      variants_.emplace_back([=, this] {
        queue_.parallel_for(sycl::nd_range<1>(round_up(n, group), group),
                            [=](sycl::nd_item<1> item) {
                              const size_t i = item.get_global_id(0);
                              if (i < n) out[i] = a[i] * b[i];
                            });
      });
    }
  }

  void transpose_add() {
    make_output(input_size_);
    for (const sycl::range<2> group : {sycl::range<2>(16, 16), {32, 32}, {64, 16}, {16, 64}}) {
      variants_.emplace_back(
          [=, this, out = out_, a = inputs_[0], b = inputs_[1], h = shape_[0], w = shape_[1]] {
            queue_.parallel_for(
                sycl::nd_range<2>({round_up(h, group[0]), round_up(w, group[1])}, group),
                [=](sycl::nd_item<2> item) {
                  const size_t i = item.get_global_id(0);
                  const size_t j = item.get_global_id(1);
                  if (i < h && j < w) out[i * w + j] = a[i * w + j] + b[j * h + i];
                });
          });
    }
    variants_.emplace_back([this] { transpose_in_tiles<32, 8>(); });
    variants_.emplace_back([this] { transpose_in_tiles<64, 4>(); });
    variants_.emplace_back([this] { transpose_in_tiles<64, 16>(); });
  }

  void inflate() {
    const size_t planes = shape_[0] * shape_[1];
    const size_t h = shape_[2];
    const size_t w = shape_[3];
    float* out = make_output(planes * (2 * h - 1) * (2 * w - 1));
    const float* in = inputs_[0];
    const auto write = [=](size_t p, size_t y, size_t x) {
      out[(p * (2 * h - 1) + y) * (2 * w - 1) + x] =
          (y | x) % 2 == 0 ? in[(p * h + y / 2) * w + x / 2] : 0;
    };
    variants_.emplace_back([=, this] {
      queue_.parallel_for(sycl::range<3>(planes, 2 * h - 1, 2 * w - 1),
                          [=](sycl::id<3> i) { write(i[0], i[1], i[2]); });
    });
    for (const size_t rows : {1, 4}) {
      variants_.emplace_back([=, this] {
        const sycl::nd_range<3> range({planes, round_up(2 * h - 1, rows), round_up(2 * w - 1, 256)},
                                      {1, rows, 256});
        queue_.parallel_for(range, [=](sycl::nd_item<3> item) {
          const sycl::id<3> i = item.get_global_id();
          if (i[1] < 2 * h - 1 && i[2] < 2 * w - 1) write(i[0], i[1], i[2]);
        });
      });
    }
  }

  void sum_first() {
    make_output(shape_[1]);
    float* partials = allocate(input_size_ / 8 + shape_[1]);
    variants_.emplace_back([this] { add_rows(inputs_[0], shape_[0], shape_[0], out_); });
    for (const size_t share : {8, 16, 32, 128}) {
      variants_.emplace_back([=, this] {
        const size_t splits = round_up(shape_[0], share) / share;
        add_rows(inputs_[0], shape_[0], share, partials);
        add_rows(partials, splits, splits, out_);
      });
    }
  }

 private:
  float* allocate(size_t count) {
    return blocks_.emplace_back(sycl::malloc_device<float>(count, queue_));
  }
  float* make_output(size_t count) { return out_ = allocate(output_size_ = count); }

  template <size_t side, size_t rows>
  void transpose_in_tiles() {
    queue_.submit([&](sycl::handler& handler) {
      const sycl::local_accessor<float, 2> tile({side, side + 1}, handler);
      const sycl::nd_range<2> range(
          {round_up(shape_[0], side) / side * rows, round_up(shape_[1], side)}, {rows, side});
      handler.parallel_for(range, [=, out = out_, a = inputs_[0], b = inputs_[1], h = shape_[0],
                                   w = shape_[1]](sycl::nd_item<2> item) {
        const size_t top = item.get_group(0) * side;
        const size_t left = item.get_group(1) * side;
        const size_t x = item.get_local_id(1);
        for (size_t k = 0, y = item.get_local_id(0); k < side / rows; ++k, y += rows) {
          if (left + y < w && top + x < h) tile[y][x] = b[(left + y) * h + top + x];
        }
        sycl::group_barrier(item.get_group());
        for (size_t k = 0, y = item.get_local_id(0); k < side / rows; ++k, y += rows) {
          const size_t at = (top + y) * w + left + x;
          if (top + y < h && left + x < w) out[at] = a[at] + tile[x][y];
        }
      });
    });
  }

  /// Adds up each `share` rows of a matrix into one.
  void add_rows(const float* in, size_t rows, size_t share, float* out) {
    const size_t w = shape_[1];
    const sycl::nd_range<2> range({round_up(rows, share) / share, round_up(w, 1024)}, {1, 1024});
    queue_.parallel_for(range, [=](sycl::nd_item<2> item) {
      const size_t part = item.get_global_id(0);
      const size_t j = item.get_global_id(1);
      if (j >= w) return;
      float total = 0;
      for (size_t i = part * share; i < sycl::min(rows, (part + 1) * share); ++i)
        total += in[i * w + j];
      out[part * w + j] = total;
    });
  }

  sycl::queue queue_;
  std::vector<size_t> shape_;
  size_t input_size_ = 1;
  size_t output_size_ = 0;
  std::vector<float*> blocks_;
  std::vector<float*> inputs_;
  float* out_ = nullptr;
  std::vector<std::function<void()>> variants_;
};

}  // namespace
}  // namespace bench

extern "C" bench::SyclPeer* strida_sycl_peer(const char* workload, const char* device_name,
                                             const bench::Operands& operands) {
  using bench::Peer;
  const std::string_view name = workload;
  void (Peer::*prepare)() = name == "mul"             ? &Peer::mul
                            : name == "transpose-add" ? &Peer::transpose_add
                            : name == "inflate-2x"    ? &Peer::inflate
                            : name == "sum-first"     ? &Peer::sum_first
                                                      : nullptr;
  for (const sycl::device& device : sycl::device::get_devices()) {
    if (prepare == nullptr || !device.get_info<sycl::info::device::name>().starts_with(device_name))
      continue;
    auto peer = std::make_unique<Peer>(device, operands);
    (*peer.*prepare)();
    return peer.release();
  }
  return nullptr;
}
