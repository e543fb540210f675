// Shares a convolution among threads. An input that needs padding goes a box at a time through
// memory of the thread's own, where the windows then find it in the cache.
#include <algorithm>
#include <cstring>
#include <map>
#include <numeric>

#include "backends/cpu/interpreter/box.hpp"
#include "backends/cpu/library/calls.hpp"
#include "backends/cpu/library/layers.hpp"
#include "backends/cpu/library/share_out.hpp"
#include "backends/cpu/simd/loops.hpp"
#include "core/heap_bytes.hpp"
#include "core/per_thread.hpp"

namespace strida::detail::cpu {
namespace {

constexpr size_t channel_axis = 2;
constexpr double terms_in_a_range = 64 * terms_in_a_task;

struct PaddedBox {
  std::byte* room_for(size_t bytes) {
    if (bytes > memory.size()) memory.resize(bytes);
    return memory.data();
  }

  std::vector<std::byte> memory;
};

class Convolution final : public Thunk {
 public:
  explicit Convolution(const LibraryCall& call)
      : input_(call.operands[0].layout),
        filters_(call.operands[1].layout),
        result_(call.result().layout),
        walks_(unpack<ThreeWalks>(call.attributes)),
        size_(size_of(call.result().dtype)),
        loops_(find_layer_loops(call.result().dtype)),
        order_(filled(result_.rank(), 0)) {
    std::iota(order_.begin(), order_.end(), 0);
    for (size_t axis = first_spatial; axis < order_.size(); ++axis)
      pads_ |= !walk(axis).stays_within(input_.shape()[axis], filters_.shape()[axis]);
    if (input_.strides()[channel_axis] == 1 && filters_.shape()[1] > few_filters)
      std::rotate(&order_[channel_axis], &order_[first_spatial], order_.end());
    cut_boxes();
  }

  bool goes_by_rows() const { return whole().outputs <= few_filters && has_rows_; }

  /// For the packed filters.
  std::vector<size_t> workspace_bytes() const override {
    if (goes_by_rows()) return {};
    return {static_cast<size_t>(filters_.shape()[0] * panels() * panel_bytes())};
  }

  void run(Queue& /*queue*/, std::byte* const* buffers, const uint64_t* /*arguments*/) override {
    if (!goes_by_rows()) pack_filters(buffers);
    const int64_t items = boxes_.back().end;
    const double terms = static_cast<double>(whole().terms()) *
                         static_cast<double>(goes_by_rows() ? 4 * whole().row_length
                                                            : WindowProduct::tile * loops_.panel);
    // Long ranges pad each box about once, and share few of the result's cache lines.
    const int64_t most = range_count(items, terms);
    const int64_t ranges = std::min(most, std::max(int64_t{2} * threads_here(),
                                                   static_cast<int64_t>(static_cast<double>(items) *
                                                                        terms / terms_in_a_range)));
    run_tasks(ranges,
              [&](int64_t i) { run_items(i * items / ranges, (i + 1) * items / ranges, buffers); });
  }

  size_t bytes() const override {
    size_t total = sizeof(*this) + heap_bytes(boxes_);
    for (const auto& [shape, work] : works_)
      total +=
          heap_bytes(work.window_terms, work.filter_terms, work.points.strides, work.rows.strides);
    return total;
  }

 private:
  /// Some of the result, with all its outputs.
  struct Box {
    const WindowProduct* work;
    IntList start;
    Shape shape;
    int64_t end = 0;  ///< The number of its items and the earlier boxes'.
  };

  const Walk& walk(size_t axis) const { return walks_[axis - first_spatial]; }
  const WindowProduct& whole() const { return *boxes_[0].work; }
  int64_t box_bytes() const { return pads_ ? round_up(padded_.size() * size_, line_bytes) : 0; }

  /// Of the input that a box reads.
  Shape padded_shape(Shape box) const {
    box[channel_axis] = input_.shape()[channel_axis];
    for (size_t axis = first_spatial; axis < box.size(); ++axis) {
      Walk own = walk(axis);
      own.count = box[axis];
      box[axis] = own.span(filters_.shape()[axis]);
    }
    return box;
  }

  /// Halves the outer axes first, but none so far that most of its input would be another box's
  /// too.
  Shape choose_box() const {
    constexpr int64_t cached_bytes = 160 << 10;
    constexpr int64_t fewest_points = 4 * WindowProduct::tile;
    Shape box = result_.shape();
    for (size_t axis = 0; pads_ && axis < box.size(); ++axis) {
      while (axis != channel_axis && box[axis] > 1 &&
             product(padded_shape(box)) * size_ > cached_bytes) {
        Shape half = box;
        half[axis] = ceil_div(box[axis], 2);
        if (product(half) / half[channel_axis] < fewest_points ||
            4 * padded_shape(half)[axis] > 3 * padded_shape(box)[axis])
          break;
        box = half;
      }
    }
    return box;
  }

  Layout windows_in(const Strides& strides, const Shape& box) const {
    Shape shape = {box[0], box[1], input_.shape()[channel_axis]};
    Strides steps = {strides[0], strides[1], strides[channel_axis]};
    for (const bool is_tap : {true, false}) {
      for (size_t axis = first_spatial; axis < box.size(); ++axis) {
        shape.push_back(is_tap ? filters_.shape()[axis] : box[axis]);
        const int64_t step = is_tap ? walk(axis).dilation : walk(axis).stride;
        steps.push_back(shape.back() > 1 ? strides[axis] * step : 0);
      }
    }
    return {shape, steps};
  }

  void cut_boxes() {
    const Shape largest = choose_box();
    if (pads_) {
      const Shape shape = padded_shape(largest);
      Strides strides = shape;
      for (int64_t i = std::ssize(order_), stride = 1; i-- > 0; stride *= shape[order_[i]])
        strides[order_[i]] = stride;
      padded_ = {shape, strides};
    }
    Shape counts = largest;
    for (size_t axis = 0; axis < counts.size(); ++axis)
      counts[axis] = ceil_div(result_.shape()[axis], largest[axis]);
    for (int64_t i = 0; i < product(counts); ++i) {
      Box box = {nullptr, Layout(counts).indices_of(i), largest};
      for (size_t axis = 0; axis < counts.size(); ++axis) {
        box.start[axis] *= largest[axis];
        box.shape[axis] = std::min(largest[axis], result_.shape()[axis] - box.start[axis]);
      }
      Shape filters = filters_.shape();
      filters[0] = box.shape[1];
      box.work = &works_
                      .try_emplace({box.shape.begin(), box.shape.end()},
                                   windows_in((pads_ ? padded_ : input_).strides(), box.shape),
                                   Layout(filters, filters_.strides()),
                                   Layout(box.shape, result_.strides()))
                      .first->second;
      has_rows_ &= !box.work->rows.strides.empty();
      boxes_.push_back(box);
    }
    for (int64_t items = 0; Box & box : boxes_) {
      const WindowProduct& work = *box.work;
      box.end = items += goes_by_rows()
                             ? product(work.rows.extents)
                             : work.groups * panels() *
                                   ceil_div(product(work.points.extents), WindowProduct::tile);
    }
  }

  int64_t panel_bytes() const { return whole().terms() * loops_.panel * size_; }
  int64_t panels() const { return ceil_div(filters_.shape()[1], loops_.panel); }

  void pack_filters(std::byte* const* buffers) const {
    constexpr double terms_for_a_move = 128;
    share_ranges(
        filters_.shape()[0] * panels() * whole().terms(),
        terms_for_a_move * static_cast<double>(loops_.panel),
        [&](int64_t first, int64_t end) { loops_.pack_filters(whole(), buffers, first, end); });
  }

  /// The element of the input where a box's first window starts. It may lie in the padding.
  IntList first_read(const Box& box) const {
    IntList first = box.start;
    for (size_t axis = first_spatial; axis < first.size(); ++axis)
      first[axis] = first[axis] * walk(axis).stride - walk(axis).before;
    return first;
  }

  void pad(const Box& box, const std::byte* input, std::byte* padded) const {
    std::memset(padded, 0, box_bytes());
    const IntList first = first_read(box);
    const Shape shape = padded_shape(box.shape);
    Dimensions inside;
    for (const int64_t axis : order_) {
      const int64_t low = std::max<int64_t>(first[axis], 0);
      const int64_t high = std::min(first[axis] + shape[axis], input_.shape()[axis]);
      if (low >= high) return;
      inside.push_back({high - low, padded_.strides()[axis], input_.strides()[axis]});
      padded += (low - first[axis]) * padded_.strides()[axis] * size_;
      input += low * input_.strides()[axis] * size_;
    }
    Mover(static_cast<int>(size_)).copy(padded, input, inside);
  }

  void run_items(int64_t first, int64_t end, std::byte* const* buffers) const {
    std::byte* const padded = per_thread<PaddedBox>().room_for(box_bytes());
    const auto bytes_to = [&](const IntList& at, const Layout& layout) {
      return std::inner_product(at.begin(), at.end(), layout.strides().begin(), int64_t{0}) * size_;
    };
    for (auto box = std::ranges::upper_bound(boxes_, first, {}, &Box::end); first < end;
         first = box++->end) {
      if (pads_) pad(*box, buffers[0], padded);
      const int64_t group = box->start[1];
      std::byte* const own[] = {
          pads_ ? padded : buffers[0] + bytes_to(first_read(*box), input_),
          buffers[1] + group * filters_.strides()[0] * size_,
          buffers[2] + bytes_to(box->start, result_),
          goes_by_rows() ? nullptr : buffers[3] + group * panels() * panel_bytes()};
      const int64_t start = box == boxes_.begin() ? 0 : box[-1].end;
      (goes_by_rows() ? loops_.filter_rows : loops_.multiply_windows)(
          *box->work, own, first - start, std::min(end, box->end) - start);
    }
  }

  Layout input_;
  Layout filters_;
  Layout result_;
  ThreeWalks walks_;
  int64_t size_;
  LayerLoops loops_;
  IntList order_;  ///< Of a padded box's axes in memory.
  bool pads_ = false;
  bool has_rows_ = true;
  Layout padded_{Shape()};                               ///< Of the largest box's input.
  std::map<std::vector<int64_t>, WindowProduct> works_;  ///< For each shape of box.
  std::vector<Box> boxes_;
};

}  // namespace

std::string describe_window_product(const LibraryCall& call) {
  return Convolution(call).goes_by_rows() ? "a position in each lane" : "an output in each lane";
}

std::unique_ptr<Thunk> prepare_window_product(const LibraryCall& call) {
  return std::make_unique<Convolution>(call);
}

}  // namespace strida::detail::cpu
