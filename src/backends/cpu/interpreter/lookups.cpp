#include "backends/cpu/interpreter/lookups.hpp"

#include <algorithm>
#include <cstring>

#include "backends/cpu/simd/scalar_ops.hpp"
#include "core/per_thread.hpp"

namespace strida::detail::cpu {
namespace {

constexpr int64_t longest_line = 256;
/// How much of the rows to come is asked for ahead of the one being copied.
constexpr int64_t prefetch_bytes = 2048;

/// Room for each index expression's values along a line.
struct Values {
  std::vector<int64_t> memory;
};

/// Whether a mask only tests that an index was in range. Here it was, or reading it has thrown.
bool checks_a_lookup(const Kernel& kernel, const IndexExpr& mask) {
  if (mask.type != IndexExpr::Type::InRange || mask.sum.terms.size() != 1) return false;
  const IndexExpr& source = kernel.index_exprs[mask.sum.terms[0].expr];
  return source.type == IndexExpr::Type::Lookup && source.bound == mask.bound &&
         source.guard == mask.guard && mask.sum.constant == 0 &&
         mask.sum.terms[0].coefficient == 1 &&
         std::ranges::count(mask.sum.axes, 0) == std::ssize(mask.sum.axes);
}

/// Copies a run of `length` elements, `step` apart, from each of some offsets.
template <class T>
void copy_runs(T* out, int64_t stride, const T* base, std::span<const int64_t> offsets,
               const int64_t* valid, int64_t length, int64_t step, const Mover* streamer) {
  const int64_t count = std::ssize(offsets);
  const int64_t bytes = length * int64_t{sizeof(T)};
  if (length == 1 && valid == nullptr) {
    for (int64_t i = 0; i < count; ++i) out[i * stride] = base[offsets[i]];
  } else if (step == 1 && bytes >= 32 && valid == nullptr) {
    // Rows lie anywhere, so the hardware cannot see the next one coming.
    const int64_t ahead = ceil_div(prefetch_bytes, bytes);
    for (int64_t i = -ahead; i < count; ++i) {
      for (int64_t byte = 0; i + ahead < count && byte < bytes; byte += line_bytes)
        __builtin_prefetch(reinterpret_cast<const std::byte*>(base + offsets[i + ahead]) + byte);
      if (i < 0) continue;
      auto* to = reinterpret_cast<std::byte*>(out + i * stride);
      const auto* from = reinterpret_cast<const std::byte*>(base + offsets[i]);
      if (streamer != nullptr && bytes >= shortest_streamed_bytes) {
        streamer->stream(to, from, length);
      } else {
        std::memcpy(to, from, bytes);
      }
    }
  } else {
    for (int64_t i = 0; i < count; ++i) {
      const bool is_valid = valid == nullptr || valid[i] != 0;
      for (int64_t j = 0; j < length; ++j)
        out[i * stride + j] = is_valid ? base[offsets[i] + j * step] : T{};
    }
  }
}

}  // namespace

Lookups::Lookups(const Kernel& kernel, const Analysis& analysis, int offset, int mask)
    : irregular_(analysis.index_axes(mask)) {
  constexpr int unseen = -2;
  std::vector<int> numbers(kernel.index_exprs.size(), unseen);
  const auto add = [&](const auto& self, int number) -> int {
    if (number == absent) return absent;
    if (numbers[number] != unseen) return numbers[number];
    IndexExpr expr = kernel.index_exprs[number];
    const bool is_guard = checks_a_lookup(kernel, expr);
    expr.guard = self(self, expr.guard);
    for (AffineExpr::Term& term : expr.sum.terms) term.expr = self(self, term.expr);
    if (is_guard) return numbers[number] = expr.guard;
    if (expr.type == IndexExpr::Type::Lookup)
      readers_.push_back({kernel.buffers[expr.buffer].dtype, expr.bound, expr.indexer});
    index_exprs_.push_back(std::move(expr));
    return numbers[number] = static_cast<int>(index_exprs_.size()) - 1;
  };
  mask_ = add(add, mask);
  if (offset == absent) {
    index_exprs_.emplace_back().sum.axes = filled(kernel.rank(), 0);
  } else {
    add(add, offset);
    irregular_ |= analysis.irregular_axes({absent, offset});
  }
  if (readers_.empty()) index_exprs_ = std::vector<IndexExpr>();
}

Lookups::Line Lookups::resolve(std::byte* const* buffers, const IntList& point, size_t axis,
                               int64_t count) const {
  std::vector<int64_t>& memory = per_thread<Values>().memory;
  memory.resize(std::max(memory.size(), index_exprs_.size() * longest_line));
  const auto values_of = [&](int expr) {
    return expr == absent ? nullptr : memory.data() + expr * longest_line;
  };
  const IndexReader* reader = readers_.data();
  int64_t* out = memory.data();
  for (const IndexExpr& expr : index_exprs_) {
    const AffineExpr& sum = expr.sum;
    const int64_t slope = count > 1 ? sum.axes[axis] : 0;
    const int64_t bound = expr.bound;
    const int64_t* guard = values_of(expr.guard);
    int64_t start = sum.constant;
    for (size_t i = 0; i < point.size(); ++i)
      start = wrapping_add_product(start, sum.axes[i], point[i]);
    if (expr.type == IndexExpr::Type::Lookup && sum.terms.empty() && guard == nullptr) {
      reader->read(buffers[expr.buffer] + start * size_of(reader->dtype), slope, count, out);
      ++reader;
      out += longest_line;
      continue;
    }

    const int64_t* first = sum.terms.empty() ? out : values_of(sum.terms[0].expr);
    const int64_t factor = sum.terms.empty() ? 0 : sum.terms[0].coefficient;
    for (int64_t i = 0; i < count; ++i, start = wrapping_add_product(start, slope, 1))
      out[i] = wrapping_add_product(start, factor, first[i]);
    for (size_t term = 1; term < sum.terms.size(); ++term) {
      const auto [source, coefficient] = sum.terms[term];
      const int64_t* values = values_of(source);
      for (int64_t i = 0; i < count; ++i)
        out[i] = wrapping_add_product(out[i], coefficient, values[i]);
    }
    for (int64_t i = 0; expr.type != IndexExpr::Type::Linear && i < count; ++i) {
      if (guard != nullptr && guard[i] == 0) {
        out[i] = 0;
      } else if (expr.type == IndexExpr::Type::Quotient) {
        out[i] /= bound;
      } else if (expr.type == IndexExpr::Type::Ramp) {
        out[i] = std::max<int64_t>(out[i], 0);
      } else if (expr.type == IndexExpr::Type::InRange) {
        out[i] = out[i] >= 0 && out[i] < bound ? 1 : 0;
      } else {
        reader->read(buffers[expr.buffer] + out[i] * size_of(reader->dtype), 0, 1, out + i);
      }
    }
    if (expr.type == IndexExpr::Type::Lookup) ++reader;
    out += longest_line;
  }
  return {count, out - longest_line, values_of(mask_)};
}

template <class Visit>
void Lookups::for_each_line(std::byte* const* buffers, const IntList& origin, const Box& box,
                            AxisMask axes, const Visit& visit) const {
  const Box::Axis* along = nullptr;
  for (const Box::Axis& axis : box.axes) {
    if (contains(axes, axis.number) && (along == nullptr || 2 * axis.extent >= along->extent))
      along = &axis;
  }
  if (along == nullptr) return visit(0, 0, resolve(buffers, origin, 0, 1));
  for_each_point(origin, box, axes ^ axis_bit(along->number), [&](IntList point, int64_t at) {
    for (int64_t done = 0; done < along->extent; done += longest_line) {
      point[along->number] = origin[along->number] + done;
      const int64_t count = std::min(longest_line, along->extent - done);
      visit(at + done * along->stride, along->stride,
            resolve(buffers, point, along->number, count));
    }
  });
}

bool Lookups::locate(std::byte* const* buffers, const IntList& point, int64_t& offset) const {
  const Line line = resolve(buffers, point, 0, 1);
  offset = line.offsets[0];
  return line.valid == nullptr || line.valid[0] != 0;
}

void Lookups::gather(std::byte* const* buffers, const Mover& mover, const std::byte* base,
                     const IntList& origin, const Box& box, std::byte* out, bool streaming) const {
  const IntList& strides = index_exprs_.back().sum.axes;
  // Each offset starts a run along the last axis, if that is regular.
  const Box::Axis& last = box.axes.back();
  const int64_t length = contains(irregular_, last.number) ? 1 : last.extent;
  const AxisMask repeated = ~irregular_ & ~axis_bit(last.number);
  visit_size(mover.size(), [&]<class T>(T) {
    for_each_line(buffers, origin, box, irregular_, [&](int64_t at, int64_t stride, Line line) {
      for_each_point(origin, box, repeated, [&](const IntList& point, int64_t further) {
        const T* from = reinterpret_cast<const T*>(base);
        for (const Box::Axis& axis : box.axes)
          from += (point[axis.number] - origin[axis.number]) * strides[axis.number];
        copy_runs(reinterpret_cast<T*>(out) + at + further, stride, from,
                  std::span(line.offsets, line.count), line.valid, length, strides[last.number],
                  streaming ? &mover : nullptr);
      });
    });
  });
}

void Lookups::enumerate(std::byte* const* buffers, const IntList& origin, const Box& box,
                        int64_t* out) const {
  for_each_line(buffers, origin, box, ~AxisMask{0}, [&](int64_t at, int64_t stride, Line line) {
    for (int64_t i = 0; i < line.count; ++i) out[at + i * stride] = line.offsets[i];
  });
}

}  // namespace strida::detail::cpu
