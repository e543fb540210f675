// Finding the grid on which a loop's kernels are the steps of a stencil.
#include <algorithm>
#include <cmath>

#include "ir/analysis.hpp"
#include "program/passes/loop_builder.hpp"
#include "program/passes/passes.hpp"
#include "program/passes/sketch.hpp"

namespace strida::detail::passes {
namespace {

constexpr size_t most_stages = 24;

using Box = ByTile::Box;

IntList moved(IntList point, const IntList& by, int64_t factor = 1) {
  for (size_t axis = 0; axis < point.size(); ++axis) point[axis] += factor * by[axis];
  return point;
}

class GridFinder {
 public:
  /// `outliving` has the function's own buffers that are read later.
  GridFinder(const Outline& outline, const std::set<int>& outliving, LoopBuilder& builder)
      : outline_(outline), outliving_(outliving), builder_(builder) {}

  std::optional<ByTile> run() {
    if (!find_fields()) return std::nullopt;
    for (const KernelLoop::Member& member : builder_.loop.members) {
      if (!add_stage(member)) return std::nullopt;
    }
    for (size_t i = 0; i < arrays_.size(); ++i) {
      if (!finish_field(order_.fields[i], arrays_[i])) return std::nullopt;
    }
    return std::move(order_);
  }

 private:
  /// What is known of a field beyond what back ends are told.
  struct Array {
    Place place;
    std::optional<IntList> origin = {};   ///< The point of its buffer's start, once it is used.
    std::optional<Box> first_write = {};  ///< If that comes before any read.
  };

  /// An access, with the position in its array where it starts.
  struct Located {
    int field;
    IntList start;
    std::vector<size_t> axes;
  };

  int field_of(const KernelLoop::Member& member, const Access& access) const {
    const int buffer = builder_.starts[member.first_buffer + access.buffer].buffer;
    const auto found =
        std::ranges::find(arrays_, buffer, [](const Array& array) { return array.place.buffer; });
    return found == arrays_.end() ? absent : static_cast<int>(found - arrays_.begin());
  }

  /// Each written buffer is a field, and has the strides of an access that has all the grid's axes.
  bool find_fields() {
    size_t rank = 0;
    for (const KernelLoop::Member& member : builder_.loop.members) {
      rank = std::max(rank, member.kernel.rank());
      for (const Store& store : member.kernel.stores) {
        if (field_of(member, store.access) != absent) continue;
        arrays_.push_back({builder_.starts[member.first_buffer + store.access.buffer]});
        order_.fields.emplace_back().dtype = member.kernel.dtype_of(store.access);
      }
    }
    for (const KernelLoop::Member& member : builder_.loop.members) {
      const Analysis analysis(member.kernel);
      for (const Access& access : analysis.accesses()) {
        const int field = field_of(member, access);
        if (field != absent && member.kernel.rank() == rank)
          order_.fields[field].strides = member.kernel.offset_of(access).axes;
      }
    }
    return rank > 0 && std::ranges::all_of(order_.fields, [](const ByTile::Field& field) {
             const IntList& strides = field.strides;
             return !strides.empty() && strides.back() > 0 &&
                    std::ranges::adjacent_find(strides, std::less_equal{}) == strides.end();
           });
  }

  std::optional<Located> locate(const KernelLoop::Member& member, const Access& access) const {
    const int field = field_of(member, access);
    const IntList& strides = order_.fields[field].strides;
    const std::optional<Touch> touch = builder_.touch_of(member, access);
    if (!touch || touch->dtype != order_.fields[field].dtype ||
        builder_.loop.steps[member.first_buffer + access.buffer] != 0 ||
        touch->place.steps != arrays_[field].place.steps || touch->place.offset < 0)
      return std::nullopt;
    Located found = {field, {}, {}};
    int64_t rest = touch->place.offset;
    for (const int64_t stride : strides) {
      found.start.push_back(rest / (stride * size_of(touch->dtype)));
      rest %= stride * size_of(touch->dtype);
    }
    for (const int64_t stride : touch->layout.strides())
      found.axes.push_back(std::ranges::find(strides, stride) - strides.begin());
    const bool is_in_order =
        std::ranges::adjacent_find(found.axes, std::greater_equal{}) == found.axes.end();
    if (rest != 0 || !is_in_order || std::ranges::count(found.axes, strides.size()) != 0)
      return std::nullopt;
    return found;
  }

  /// The point of an access's first element. A field that is first read starts at the grid's
  /// origin.
  IntList point_of(const Located& access) {
    std::optional<IntList>& origin = arrays_[access.field].origin;
    if (!origin) origin = filled(access.start.size(), 0);
    return moved(access.start, *origin);
  }

  bool add_stage(const KernelLoop::Member& member) {
    const Kernel& kernel = member.kernel;
    const auto is_written = [&](const Access& access) {
      return field_of(member, access) != absent;
    };
    if (std::ranges::any_of(lookups_of(kernel), is_written)) return false;
    std::vector<Located> stores;
    for (const Store& store : kernel.stores) {
      const std::optional<Located> found = locate(member, store.access);
      if (!found || (!stores.empty() && found->axes != stores[0].axes)) return false;
      stores.push_back(*found);
    }

    ByTile::Stage stage = {.box = {}, .axes = stores[0].axes, .reads = {}, .writes = {}};
    Box around;  // The first points of its reads.
    for (int value = 0; value < std::ssize(kernel.instructions); ++value) {
      const Instruction& load = kernel.instructions[value];
      if (load.type != Instruction::Type::Load || !is_written(load.access)) continue;
      const std::optional<Located> found = locate(member, load.access);
      if (!found || found->axes != stage.axes) return false;
      const IntList point = point_of(*found);
      stage.reads.push_back({value, found->field, point});
      around = hull(around, {point, point});
    }

    // A field that is first written lies where that puts it amid what it is made from.
    const auto placed = std::ranges::find_if(
        stores, [&](const Located& store) { return arrays_[store.field].origin.has_value(); });
    IntList& low = stage.box.low;
    low = placed != stores.end() ? point_of(*placed) : stores[0].start;
    for (size_t axis = 0; placed == stores.end() && axis < around.low.size(); ++axis)
      low[axis] = floor_div(around.low[axis] + around.high[axis], 2);
    stage.box.high = moved(low, filled(low.size(), 1));
    for (size_t axis = 0; axis < kernel.rank(); ++axis)
      stage.box.high[stage.axes[axis]] += kernel.extents[axis] - 1;

    for (const Located& store : stores) {
      Array& array = arrays_[store.field];
      if (!array.origin) array = {array.place, moved(low, store.start, -1), stage.box};
      if (point_of(store) != low) return false;
      stage.writes.push_back(store.field);
      order_.fields[store.field].written = hull(order_.fields[store.field].written, stage.box);
    }
    for (ByTile::Read& read : stage.reads) {
      read.offset = moved(read.offset, low, -1);
      Box& used = order_.fields[read.field].used;
      used = hull(used, stage.box.moved(read.offset));
    }
    order_.stages.push_back(std::move(stage));
    return true;
  }

  /// False unless each point of the box that it uses is an element of its own, within its buffer.
  bool finish_field(ByTile::Field& field, const Array& array) {
    field.used = hull(field.used, field.written);
    const IntList origin = array.origin.value_or(IntList());
    const int size = size_of(field.dtype);
    const auto offset_of = [&](const IntList& point, size_t first_axis, int64_t back) {
      int64_t offset = 0;
      for (size_t axis = first_axis; axis < point.size(); ++axis)
        offset += (point[axis] - back - origin[axis]) * field.strides[axis];
      return offset;
    };
    for (size_t axis = 1; axis < origin.size(); ++axis) {
      if (offset_of(field.used.high, axis, 1) >= field.strides[axis - 1]) return false;
    }
    const ProgramBuffer& buffer = outline_.buffers[array.place.buffer];
    const Interval bytes = {offset_of(field.used.low, 0, 0) * size,
                            (offset_of(field.used.high, 0, 1) + 1) * size - 1};
    // All of the written box is stored again, and beyond what the program uses may lie another
    // buffer.
    const Interval stored = {offset_of(field.written.low, 0, 0) * size,
                             (offset_of(field.written.high, 0, 1) + 1) * size - 1};
    if (buffer.type == ProgramBuffer::Type::Capture && hull(buffer.used, stored) != buffer.used)
      return false;
    if (hull(buffer.extent, bytes) != buffer.extent ||
        (array.place.steps.size() != 0 && field.used != field.written))
      return false;

    field.is_scratch = array.first_write == field.written;
    field.is_kept = !field.is_scratch || buffer.type != ProgramBuffer::Type::Own ||
                    outliving_.contains(array.place.buffer);
    Touch whole = {array.place, field.dtype,
                   Layout(moved(field.used.high, field.used.low, -1), field.strides), true};
    whole.place.offset = bytes.low;
    field.buffer = builder_.add_buffer(whole, stored.low);
    return true;
  }

  const Outline& outline_;
  const std::set<int>& outliving_;
  LoopBuilder& builder_;
  std::vector<Array> arrays_;
  ByTile order_;
};

std::optional<Item> as_tiles(Outline& outline, std::span<const Item> body,
                             std::optional<int64_t> count, const std::set<int>& outliving,
                             const Counts& counts) {
  LoopBuilder builder(outline, count);
  for (const Item& item : body) {
    if (!outline.has_graph(item) || !outline.can_afford(item) || !can_use_tables(outline, item) ||
        !overlaps_stay(touches_of(outline, item), counts))
      return std::nullopt;
    Sketch sketch(outline);
    const Item unmerged = sketch.assignment(
        sketch.writes_of(item, {}, count.has_value()),
        {.keeps_axes = true, .stores_cheaply = !count && outline.backend.info().is_host});
    if (!builder.add(unmerged) || builder.loop.members.size() > most_stages) return std::nullopt;
  }
  std::optional<ByTile> order = GridFinder(outline, outliving, builder).run();
  if (!order) return std::nullopt;
  builder.loop.order = std::move(*order);
  return builder.finish("stencil");
}

}  // namespace

bool tile(Outline& outline, Item& loop, const Counts& counts) {
  std::optional<Item> whole =
      loop.body.empty() ? std::nullopt
                        : as_tiles(outline, loop.body, loop.count, loop.outliving, counts);
  if (!whole) return false;
  outline.note("tile",
               text(loop.count, " iterations of a stencil go several at a time on each tile"));
  loop = std::move(*whole);
  return true;
}

void tile_assignments(Outline& outline, Block& block, const Counts& counts) {
  for (Item& item : block) {
    if (!is_staged_stencil(outline, item)) continue;
    std::set<int> buffers;
    for (const Place& place : item.places) buffers.insert(place.buffer);
    if (std::optional<Item> whole = as_tiles(outline, {&item, 1}, std::nullopt, buffers, counts)) {
      outline.note("tile", text(outline.pattern_of(item).plan.steps.size(),
                                " kernels go together on each tile"));
      item = std::move(*whole);
    }
  }
}

}  // namespace strida::detail::passes
