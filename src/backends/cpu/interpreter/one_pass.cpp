#include "backends/cpu/interpreter/one_pass.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include <strida/detail/launch.hpp>

#include "backends/cpu/schedule/blocking.hpp"
#include "backends/cpu/schedule/chain.hpp"
#include "backends/cpu/simd/loops.hpp"
#include "core/heap_bytes.hpp"
#include "core/text.hpp"
#include "runtime/thread_pool.hpp"

namespace strida::detail::cpu {
namespace {

using Type = Instruction::Type;

/// Shorter rows are better gathered into blocks, unless there are only a few.
constexpr int64_t shortest_row_bytes = 512;
constexpr int64_t few_rows = 8;
/// Less fits in one core's cache, and was up to a third slower for being shared out, on a Xeon.
constexpr int64_t fewest_tasks = 5;
constexpr int most_strips = 16;
/// A user's loop fills this much before it is streamed out, so that reads and writes alternate.
constexpr int64_t call_bytes = 512;
constexpr size_t most_call_inputs = most_strips - 1;

/// Short rows that are computed as one go through this much room for each store.
constexpr int64_t joined_bytes = 8 << 10;
constexpr size_t most_joined_stores = 3;

/// More lines at once than the core can have on their way would stall it.
constexpr size_t most_bytes_ahead = size_t{32} * line_bytes;

/// A long row is cut where its store is aligned.
int64_t until_the_next_errand(const std::byte* store, int size, int64_t count) {
  constexpr int64_t bytes = 4096;
  if (count * size < 2 * bytes) return count;
  return (bytes + static_cast<int64_t>(-reinterpret_cast<std::uintptr_t>(store) % line_bytes)) /
         size;
}

/// An access that is a plain sum, with its strides in bytes.
struct Walk {
  Walk(const Kernel& kernel, const Access& access)
      : buffer(access.buffer),
        size(size_of(kernel.dtype_of(access))),
        start(kernel.offset_of(access).constant * size),
        strides(kernel.offset_of(access).axes) {
    for (int64_t& stride : strides) stride *= size;
    step = strides.empty() ? size : strides.back();
  }

  int buffer;
  int size;
  int64_t start;
  IntList strides;
  int64_t step;  ///< Along a row.
};

/// A streamed row starts its strips at a line, which leaves its two ends to narrow vectors. In
/// short rows, those cost a long chain more than streaming saves: with rows of 2 KiB, a stencil of
/// seven loads took 1.7 times as long as with plain stores. With one load, or 8 KiB, streaming won.
bool is_too_ragged_to_stream(const std::vector<Walk>& walks, const Shape& extents) {
  constexpr int64_t most_row_bytes = 4096;
  constexpr size_t fewest_walks = 5;
  const Walk& store = walks.back();
  const int64_t row_bytes = extents.back() * store.size;
  if (extents.size() < 2 || row_bytes > most_row_bytes || walks.size() < fewest_walks) return false;
  return row_bytes % line_bytes != 0 || store.strides[extents.size() - 2] % line_bytes != 0;
}

/// The distance between a stencil's short rows, in elements, if they are nearly one long row: every
/// load has that pitch, and little lies between. Else 0.
int64_t common_pitch(const Kernel& kernel, std::span<const Walk> loads) {
  constexpr int64_t longest_row_bytes = 1536;
  if (kernel.rank() < 2 || kernel.stores.size() > most_joined_stores ||
      kernel.instructions.back().type == Type::Call)
    return 0;
  const int64_t length = kernel.extents.back();
  const size_t down = kernel.rank() - 2;
  int64_t pitch = 0;
  size_t streams = 0;
  for (const Walk& load : loads) {
    if (load.step == 0 && load.strides[down] == 0) continue;
    if (load.step == 0 || load.size * length > longest_row_bytes ||
        (streams++ > 0 && load.strides[down] != pitch * load.size))
      return 0;
    pitch = load.strides[down] / load.size;
  }
  const bool is_close = pitch >= length && pitch <= length + length / 4 + 2;
  return streams > 2 && is_close && pitch * 8 <= joined_bytes / 2 &&
                 pitch * kernel.extents[down] >= 256
             ? pitch
             : 0;
}

/// Where a link's operand is.
struct Source {
  enum class Kind : std::uint8_t { Nowhere, Walk, Argument, Slot, Strip };
  Kind kind = Kind::Nowhere;
  int index = 0;
};

using Strips = std::byte[most_strips][strip_bytes];

/// The address of any operand but a walk's, which changes from row to row.
std::byte* address_of(Source source, const uint64_t* arguments, uint64_t* slots, Strips& strips) {
  if (source.kind == Source::Kind::Strip) return strips[source.index];
  uint64_t* words =
      source.kind == Source::Kind::Argument ? const_cast<uint64_t*>(arguments) : slots;
  return reinterpret_cast<std::byte*>(source.kind == Source::Kind::Walk ? words
                                                                        : words + source.index);
}

class OnePass final : public CpuThunk {
 public:
  OnePass(const Kernel& kernel, const Analysis& analysis)
      : extents_(kernel.extents.empty() ? Shape{1} : kernel.extents),
        points_(product(extents_)),
        points_in_a_task_(points_in_a_task(kernel)),
        streams_(should_stream(kernel, analysis)) {
    for (const Access& access : analysis.accesses()) walks_.emplace_back(kernel, access);
    load_count_ = walks_.size() - kernel.stores.size();
    for (const Walk& store : std::span(walks_).subspan(load_count_))
      widest_store_ = std::max(widest_store_, store.size);
    pitch_ = common_pitch(kernel, std::span(walks_).first(load_count_));
    streams_ = streams_ && !joins_rows() && !is_too_ragged_to_stream(walks_, extents_);
  }

  bool joins_rows() const { return pitch_ != 0; }

  /// False if no chain can do the kernel's work.
  bool link(const Kernel& kernel, const Analysis& analysis);

  void run(Queue& /*queue*/, std::byte* const* buffers, const uint64_t* arguments) override {
    if (is_one_short_row_) return run_short_row(buffers, arguments);
    if (points_ <= fewest_tasks * points_in_a_task_)
      return run_points(buffers, arguments, 0, points_);
    const int64_t tasks = task_count(ceil_div(points_, points_in_a_task_));
    // Tasks meet at the ends of rows, or within a long one where its strips do.
    const int64_t unit = joins_rows() || extents_.back() * tasks * 8 <= points_
                             ? extents_.back()
                             : int64_t{strip_bytes};
    const auto start_of = [&](int64_t task) {
      return std::min(static_cast<int64_t>(Int128{ceil_div(points_, unit)} * task / tasks) * unit,
                      points_);
    };
    run_tasks(tasks, [&](int64_t task) {
      run_points(buffers, arguments, start_of(task), start_of(task + 1));
    });
  }

  void run_alone(std::byte* const* buffers, const uint64_t* arguments,
                 const Errands& errands) const override {
    run_points(buffers, arguments, 0, points_, errands);
  }

  size_t bytes() const override { return sizeof(*this) + heap_bytes(walks_, links_, sources_); }

  std::string describe(const Kernel& kernel) const override {
    return text(kernel.rank() <= 1 ? "flat" : "rows",
                joins_rows() ? ", joined, in one pass" : ", in one pass",
                streams_ ? ", with streaming stores" : "");
  }

 private:
  using Addresses = SmallVector<std::byte*, 16>;

  void add_links(const Chain& chain, const std::vector<Source>& sources, const Kernel& kernel,
                 bool is_body);
  void run_short_row(std::byte* const* buffers, const uint64_t* arguments);
  void run_points(std::byte* const* buffers, const uint64_t* arguments, int64_t first, int64_t last,
                  Errands errands = {}) const;
  void call(const Addresses& rows, int64_t count, const uint64_t* arguments, Strips& strips) const;

  int64_t run_joined_rows(std::span<Link> links, const Addresses& rows, int64_t most) const;

  Shape extents_;
  size_t load_count_;
  int widest_store_ = 1;
  int64_t pitch_;  ///< Of rows that it joins, or 0.
  int64_t points_;
  int64_t points_in_a_task_;
  bool streams_;
  std::vector<Walk> walks_;   ///< The loads, then the stores.
  ChainLoop loop_ = nullptr;  ///< Null for a user's loop.
  /// First those that work out, for each row, the values that are the same all along it.
  std::vector<Link> links_;
  std::vector<Source> sources_;
  size_t row_links_ = 0;
  bool is_one_short_row_ = false;
  SmallVector<uint64_t, 16> slots_;  ///< Literals, and room for those values.
};

bool OnePass::link(const Kernel& kernel, const Analysis& analysis) {
  const int count = static_cast<int>(kernel.instructions.size());
  if (kernel.instructions.back().type == Type::Call) {
    return walks_.size() <= most_call_inputs &&
           std::ranges::all_of(walks_, [](const Walk& walk) { return walk.size <= 16; });
  }
  std::optional<DType> dtype;
  std::vector<bool> uniform(count);
  std::vector<Source> sources(count);
  std::vector<int> row_values;
  std::vector<int> values;
  for (int value = 0, loads = 0; value < count; ++value) {
    const Instruction& step = kernel.instructions[value];
    uniform[value] = kernel.rank() > 0 && !contains(analysis.value_axes(value), kernel.rank() - 1);
    if (step.type == Type::Load || step.type == Type::Argument) {
      sources[value] = step.type == Type::Load ? Source{Source::Kind::Walk, loads++}
                                               : Source{Source::Kind::Argument, step.item};
      continue;
    }
    sources[value] = {Source::Kind::Slot, static_cast<int>(slots_.size())};
    slots_.push_back(step.bits);
    if (step.type == Type::Literal) continue;
    const std::optional<DType> own = chain_type_of(kernel, value);
    if (!own || own != dtype.value_or(*own)) return false;
    dtype = own;
    (uniform[value] ? row_values : values).push_back(value);
  }

  std::vector<int> outputs;
  for (const Store& store : kernel.stores) {
    const int size = size_of(kernel.dtype_of(store.access));
    if (size > 8) return false;
    if (!dtype) dtype = integer_type(size, false);
    // A value that is only copied must fill the chain's lanes.
    if (std::ranges::count(values, store.value) == 0 && size != size_of(*dtype)) return false;
    if (std::ranges::count(outputs, store.value) != 0) return false;
    outputs.push_back(store.value);
  }
  // 16-bit floats have no place in a chain but their target, which may be streamed.
  for (const int value : values) {
    const int source = kernel.instructions[value].operands[0];
    if (is_half(kernel.instructions[source].dtype) &&
        kernel.instructions[source].type != Type::Load)
      return false;
  }
  const Chain prelude(kernel, *dtype, row_values, row_values, uniform);
  const Chain body(kernel, *dtype, values, outputs, uniform);
  if (body.loop == nullptr || std::max(prelude.strips, body.strips) > most_strips) return false;
  loop_ = body.loop;
  add_links(prelude, sources, kernel, false);
  row_links_ = links_.size();
  add_links(body, sources, kernel, true);
  links_.back().may_repeat = !streams_ && !kernel.in_place;
  is_one_short_row_ = extents_.size() == 1 && points_ <= points_in_a_task_;
  return true;
}

void OnePass::add_links(const Chain& chain, const std::vector<Source>& sources,
                        const Kernel& kernel, bool is_body) {
  for (size_t i = 0; i < chain.links.size(); ++i) {
    const auto [value, strip] = chain.operands[i];
    Link& link = links_.emplace_back(chain.links[i]);
    Source& source = sources_.emplace_back();
    if (strip != absent) source = {Source::Kind::Strip, strip};
    if (value == absent) continue;
    source = sources[value];
    if (!is_body || !is_store(link.action())) continue;
    const auto from_the_end =
        kernel.stores.end() - std::ranges::find(kernel.stores, value, &Store::value);
    source = {Source::Kind::Walk, static_cast<int>(std::ssize(walks_) - from_the_end)};
    link.streams = streams_;
  }
}

void OnePass::call(const Addresses& rows, int64_t count, const uint64_t* arguments,
                   Strips& strips) const {
  const size_t target = walks_.size() - 1;
  const int size = walks_[target].size;
  const bool is_direct =
      !streams_ && std::ranges::none_of(walks_, [](const Walk& walk) { return walk.step == 0; });
  const int64_t piece =
      is_direct ? count : call_bytes / std::ranges::max(walks_, {}, &Walk::size).size;
  for (size_t i = 0; i < target; ++i) {
    if (walks_[i].step != 0) continue;
    for (int64_t k = 0; k < std::min(piece, count); ++k)
      std::memcpy(strips[i] + k * walks_[i].size, rows[i], walks_[i].size);
  }
  const StreamLoop stream = find_stream_loop();
  const void* inputs[most_call_inputs];
  // The first piece ends where a line does.
  const int64_t head =
      streams_ ? static_cast<int64_t>(-reinterpret_cast<std::uintptr_t>(rows[target]) % 64) / size %
                     piece
               : 0;
  for (int64_t done = 0, length = head; done < count; done += length, length = piece) {
    length = std::min(length, count - done);
    for (size_t i = 0; i < target; ++i)
      inputs[i] = walks_[i].step == 0 ? strips[i] : rows[i] + done * walks_[i].step;
    std::byte* out = rows[target] + done * size;
    std::bit_cast<BlockLoop>(arguments[0])(std::bit_cast<void*>(arguments[1]),
                                           streams_ ? strips[target] : out, inputs, length);
    if (streams_) stream(out, strips[target], length * size);
  }
}

/// With no other thread at work, the links need no copy.
void OnePass::run_short_row(std::byte* const* buffers, const uint64_t* arguments) {
  alignas(64) Strips strips;
  Link* link = links_.data();
  for (const Source& source : sources_) {
    (link++)->address = source.kind == Source::Kind::Walk
                            ? buffers[walks_[source.index].buffer] + walks_[source.index].start
                            : address_of(source, arguments, slots_.data(), strips);
  }
  if (row_links_ > 0) loop_(links_.data(), links_.data() + row_links_, 1);
  loop_(links_.data() + row_links_, link, points_);
}

/// Computes up to so many rows, and what lies between them, as one. Then it stores each. Gives how
/// many it did.
int64_t OnePass::run_joined_rows(std::span<Link> links, const Addresses& rows, int64_t most) const {
  alignas(64) std::byte results[most_joined_stores][joined_bytes];
  const int64_t height = ceil_div(most, ceil_div(most, joined_bytes / (pitch_ * widest_store_)));
  const int64_t count = (height - 1) * pitch_ + extents_.back();
  for (size_t i = 0; i < links.size(); ++i) {
    const auto [kind, index] = sources_[row_links_ + i];
    if (kind == Source::Kind::Walk && index >= static_cast<int>(load_count_))
      links[i].address = results[index - load_count_];
  }
  const bool may_repeat = std::exchange(links.back().may_repeat, true);
  loop_(links.data(), links.data() + links.size(), count);
  links.back().may_repeat = may_repeat;
  for (size_t i = load_count_; i < walks_.size(); ++i) {
    const Walk& store = walks_[i];
    find_plane_loop(store.size)(
        rows[i], results[i - load_count_],
        {height, extents_.back(), store.strides[extents_.size() - 2] / store.size, 1, pitch_, 1});
  }
  return height;
}

void OnePass::run_points(std::byte* const* buffers, const uint64_t* arguments, int64_t first,
                         int64_t last, Errands errands) const {
  alignas(64) Strips strips;
  SmallVector<uint64_t, 16> slots = slots_;
  Addresses rows;
  for (const Walk& walk : walks_) rows.push_back(buffers[walk.buffer] + walk.start);
  const size_t inner = extents_.size() - 1;
  IntList at;
  at.resize(extents_.size());
  for (int64_t axis = std::ssize(at) - 1, rest = first; rest > 0; rest /= extents_[axis--]) {
    at[axis] = rest % extents_[axis];
    for (size_t i = 0; i < rows.size(); ++i) rows[i] += at[axis] * walks_[i].strides[axis];
  }

  SmallVector<Link, 32> links;
  for (size_t i = 0; i < links_.size(); ++i) {
    links.push_back(links_[i]);
    links.back().address = address_of(sources_[i], arguments, slots.data(), strips);
  }

  const bool has_errands = !errands.is_empty();
  const auto share_of = [&](size_t bytes, int64_t count, int64_t left) {
    return static_cast<size_t>(round_up(static_cast<int64_t>(bytes) * count / left, line_bytes));
  };
  for (int64_t left = last - first; left > 0;) {
    int64_t count = std::min(extents_[inner] - at[inner], left);
    if (has_errands) {
      count = until_the_next_errand(rows.back(), walks_.back().size, count);
      const Errands part =
          errands.take(std::min(share_of(errands.wanted.size(), count, left), most_bytes_ahead),
                       share_of(errands.leaving.size(), count, left));
      part.prefetch();
      part.copy();
    }
    for (size_t i = 0; i < links.size(); ++i) {
      if (sources_[i].kind == Source::Kind::Walk) links[i].address = rows[sources_[i].index];
    }
    if (row_links_ > 0) loop_(links.begin(), links.begin() + row_links_, 1);
    if (joins_rows() && count == extents_[inner]) {
      const int64_t more =
          run_joined_rows({links.begin() + row_links_, links.end()}, rows,
                          std::min(extents_[inner - 1] - at[inner - 1], left / count)) -
          1;
      for (size_t i = 0; i < rows.size(); ++i) rows[i] += more * walks_[i].strides[inner - 1];
      at[inner - 1] += more;
      count += more * count;
    } else {
      loop_ != nullptr ? loop_(links.begin() + row_links_, links.end(), count)
                       : call(rows, count, arguments, strips);
    }
    if ((left -= count) == 0) break;
    if (at[inner] + count < extents_[inner]) {
      at[inner] += count;
      for (size_t i = 0; i < rows.size(); ++i) rows[i] += count * walks_[i].step;
      continue;
    }
    // Back to the start of each axis that has ended, and one step along the next.
    for (size_t axis = inner;; --axis) {
      const bool ends = axis == inner || at[axis] + 1 == extents_[axis];
      const int64_t steps = ends ? -at[axis] : 1;
      at[axis] += steps;
      for (size_t i = 0; steps != 0 && i < rows.size(); ++i)
        rows[i] += steps * walks_[i].strides[axis];
      if (!ends) break;
    }
  }
  errands.copy();
  if (streams_) finish_streaming();
}

}  // namespace

std::unique_ptr<CpuThunk> prepare_one_pass(const Kernel& kernel) {
  if (kernel.has_reduced_axes()) return nullptr;
  const Analysis analysis(kernel);
  int widest = 1;
  for (const Access& access : analysis.accesses()) {
    const AffineExpr& offset = kernel.offset_of(access);
    if (access.mask != absent || !offset.terms.empty()) return nullptr;
    if (!offset.axes.empty() && offset.axes.back() != 0 && offset.axes.back() != 1) return nullptr;
    widest = std::max(widest, size_of(kernel.dtype_of(access)));
  }
  auto thunk = std::make_unique<OnePass>(kernel, analysis);
  const bool has_short_rows = kernel.rank() > 1 &&
                              kernel.extents.back() * widest < shortest_row_bytes &&
                              kernel.span(0, kernel.rank() - 1) > few_rows;
  if (!thunk->joins_rows() && (has_short_rows || (kernel.in_place && kernel.stores.size() > 1)))
    return nullptr;
  return thunk->link(kernel, analysis) ? std::move(thunk) : nullptr;
}

}  // namespace strida::detail::cpu
