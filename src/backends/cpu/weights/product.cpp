// The loop takes its operands from tables. The interpreter first fills those that are not tensors
// already, and afterwards does what the kernel does with each sum.
#include "backends/cpu/weights/product.hpp"

#include <algorithm>

#include "backends/cpu/library/share_out.hpp"
#include "backends/cpu/weights/form.hpp"
#include "core/heap_bytes.hpp"
#include "core/text.hpp"
#include "ir/analysis.hpp"
#include "ir/interior.hpp"
#include "ir/simplify.hpp"
#include "ir/weights.hpp"

namespace strida::detail::cpu {
namespace {

class WeightProduct final : public DescribedThunk {
 public:
  WeightProduct(const Kernel& kernel, const WeightForm& form)
      : extents_(kernel.extents),
        buffers_(kernel.buffers),
        zero_sign_(form.subtracts_zero ? -1 : 1),
        matrix_(table_at(kernel, kernel.instructions[form.matrix].access)),
        zeros_(table_of(kernel, form.zero)),
        scales_(table_of(kernel, form.scale)) {
    for (const auto [shift, mask, vector] : form.fields)
      fields_.push_back(
          {table_of(kernel, shift), table_of(kernel, mask), table_of(kernel, vector, true)});
    loop_ = find_weight_loop(kernel.instructions[form.matrix].dtype);

    Kernel rest = kernel;
    const Access sums = add_workspace(rest, DType::Float32, axis_bit(0));
    sums_ = sums.buffer;
    rest.instructions[form.sum] = {
        .type = Instruction::Type::Load, .dtype = DType::Float32, .access = sums};
    remove_dead_code(rest);
    finish_ = thunk_for(std::move(rest));
  }

  std::vector<size_t> workspace_bytes() const override { return workspace_bytes_; }

  void run(Queue& queue, std::byte* const* buffers, const uint64_t* arguments) override {
    for (const auto& fill : fills_) fill->run(queue, buffers, arguments);
    const auto placed = [&](const Place& place) -> WeightRows::Table {
      if (place.buffer == absent) return {};
      return {buffers[place.buffer] + place.offset, place.row_stride, place.group_stride};
    };
    std::array<WeightRows::Field, most_fields> fields = {};
    std::ranges::transform(fields_, fields.begin(), [&](const std::array<Place, 3>& own) {
      return WeightRows::Field{placed(own[0]).first, placed(own[1]).first, placed(own[2])};
    });
    const int64_t elements = product(extents_) / extents_[0];
    const WeightRows work = {placed(matrix_),
                             placed(zeros_),
                             placed(scales_),
                             zero_sign_,
                             std::span(fields).first(fields_.size()),
                             elements / extents_.back(),
                             extents_.back(),
                             reinterpret_cast<float*>(buffers[sums_])};
    constexpr int64_t terms_for_a_weight = 4;
    share_ranges(
        ceil_div(extents_[0], most_jammed_rows),
        static_cast<double>(terms_for_a_weight * most_jammed_rows * elements * std::ssize(fields_)),
        [&](int64_t first, int64_t end) {
          loop_(work, first * most_jammed_rows, std::min(end * most_jammed_rows, extents_[0]));
        });
    finish_->run(queue, buffers, arguments);
  }

  size_t bytes() const override {
    size_t total = sizeof(*this) + heap_bytes(buffers_, fields_) + finish_->bytes();
    for (const auto& fill : fills_) total += fill->bytes();
    return total;
  }

  std::string describe(const Kernel& /*kernel*/) const override {
    return text("quantised weights, ", fields_.size(), " to an element, unpacked in registers");
  }

 private:
  struct Place {
    int buffer = absent;
    int64_t offset = 0;  ///< In bytes.
    int64_t row_stride = 0;
    int64_t group_stride = 0;
  };

  static Place table_at(const Kernel& kernel, const Access& access) {
    const AffineExpr& offset = kernel.offset_of(access);
    return {access.buffer, offset.constant * size_of(kernel.dtype_of(access)), offset.axes[0],
            kernel.rank() == 3 ? offset.axes[1] : 0};
  }

  /// Row-major memory with an element for each point along some axes.
  Access add_workspace(Kernel& kernel, DType dtype, AxisMask axes) {
    IndexExpr& offset = kernel.index_exprs.emplace_back();
    offset.sum.axes = filled(kernel.rank(), 0);
    int64_t size = 1;
    for (size_t axis = kernel.rank(); axis-- > 0;) {
      if (contains(axes, axis)) offset.sum.axes[axis] = std::exchange(size, size * extents_[axis]);
    }
    offset.range = {0, size - 1};
    workspace_bytes_.push_back(size * size_of(dtype));
    buffers_.push_back({dtype});
    kernel.buffers = buffers_;
    return {static_cast<int>(buffers_.size()) - 1, static_cast<int>(kernel.index_exprs.size()) - 1};
  }

  Place table_of(const Kernel& kernel, int value, bool is_dense = false) {
    if (value == absent) return {};
    const Instruction& step = kernel.instructions[value];
    if (step.type == Instruction::Type::Load && step.access.mask == absent &&
        kernel.offset_of(step.access).terms.empty() &&
        (!is_dense || kernel.offset_of(step.access).axes.back() == 1))
      return table_at(kernel, step.access);

    const AxisMask axes =
        Analysis(kernel).value_axes(value) | (is_dense ? axis_bit(kernel.rank() - 1) : 0);
    Kernel fill = kernel;
    fill.stores = {{add_workspace(fill, step.dtype, axes), value}};
    const Place place = table_at(fill, fill.stores[0].access);
    fill.outer_rank = fill.rank();
    fill.in_place = false;
    remove_dead_code(fill);
    Region points = {filled(fill.rank(), 0), extents_};
    for (size_t axis = 0; axis < fill.rank(); ++axis) {
      if (!contains(axes, axis)) points.extents[axis] = 1;
    }
    fill = restricted(fill, points);
    arrange_axes(fill);
    fills_.push_back(thunk_for(std::move(fill)));
    return place;
  }

  Shape extents_;
  std::vector<Buffer> buffers_;  ///< The kernel's, and then the workspaces.
  std::vector<size_t> workspace_bytes_;
  std::vector<std::unique_ptr<CpuThunk>> fills_;
  float zero_sign_;
  Place matrix_;
  Place zeros_;
  Place scales_;
  std::vector<std::array<Place, 3>> fields_;  ///< As in `WeightRows::Field`.
  WeightLoop loop_;
  int sums_;
  std::unique_ptr<CpuThunk> finish_;
};

}  // namespace

std::unique_ptr<DescribedThunk> prepare_weights(const Kernel& kernel) {
  constexpr int64_t fewest_weights = 1 << 16;
  constexpr int64_t shortest_group = 8;
  // A row is one thread's, and each lane adds up its terms one by one.
  constexpr int64_t fewest_rows = 64;
  constexpr int64_t longest_row = 1 << 16;
  const auto is_term = [](const Instruction& step) { return step.op == ScalarOp::Term; };
  if (product(kernel.extents) < fewest_weights || kernel.row_count() < fewest_rows ||
      kernel.row_length() > longest_row || std::ranges::none_of(kernel.instructions, is_term))
    return nullptr;
  const Kernel parts = jam_parts(kernel, JamFor::Cores).value_or(kernel);
  const Kernel whole = jam_fields(parts).value_or(parts);
  const std::optional<WeightForm> form = WeightForm::of(whole);
  if (!form || whole.extents.back() < shortest_group) return nullptr;
  return std::make_unique<WeightProduct>(whole, *form);
}

}  // namespace strida::detail::cpu
