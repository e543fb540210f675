#include "plan/hazards.hpp"

#include <algorithm>

#include "core/overlap_index.hpp"
#include "core/text.hpp"

namespace strida::detail {

Hazards::Hazards(const Dag& dag, std::span<const Output> outputs)
    : dag_(dag),
      outputs_(outputs),
      overwriters_(dag.vertices.size()),
      staged_(outputs.size(), false) {
  std::vector<Footprint> footprints;
  for (const Output& output : outputs) footprints.push_back(output.target->footprint());
  const OverlapIndex targets(std::move(footprints));
  for (size_t i = 0; i < outputs.size(); ++i) {
    check_distinct_elements("assign", *outputs[i].target);
    const size_t first = targets.overlapping(outputs[i].target->footprint()).front();
    if (first != i) fail<Error>("assign", "targets ", first, " and ", i, " overlap");
  }

  for (size_t vertex = 0; vertex < overwriters_.size(); ++vertex) {
    const Ref<const View>& source = dag.vertices[vertex].node->view;
    if (!source) continue;
    overwriters_[vertex] = targets.overlapping(source->footprint());
    // The target that `explain` plans for has an address, but no bytes.
    std::erase_if(overwriters_[vertex],
                  [&](size_t i) { return !intersect(source->bytes, outputs[i].target->bytes); });
  }
}

bool Hazards::is_in_place(const Destination& to) const {
  if (to.slot.type != Slot::Type::Target || !is_overwritten(to.vertex)) return false;
  const View& source = *dag_.node(to.vertex).view;
  if (source.dtype != to.dtype || source.shape() != to.layout.shape()) return false;
  for (size_t axis = 0; axis < source.shape().size(); ++axis) {
    if (source.shape()[axis] > 1 && source.layout.strides()[axis] != to.layout.strides()[axis])
      return false;
  }
  return source.address ==
         outputs_[to.slot.index].target->address + to.layout.offset() * size_of(to.dtype);
}

bool Hazards::stage_more(std::span<Draft> steps) {
  bool found = false;
  std::vector<bool> written(outputs_.size(), false);
  for (Draft& step : steps) {
    for (const Access& read : step.reads()) {
      const Slot slot = step.buffers[read.buffer].slice.slot;
      if (slot.type != Slot::Type::Input) continue;
      for (const size_t i : overwriters_[slot.index]) {
        if (staged_[i] || (!written[i] && reads_before_writing(step, read, i))) continue;
        staged_[i] = true;
        found = true;
      }
    }
    for (const Draft::Buffer& buffer : step.buffers) {
      if (buffer.slice.slot.type == Slot::Type::Target) written[buffer.slice.slot.index] = true;
    }
  }
  return found;
}

/// Whether a step's load of a leaf sees the old values of an output that overlaps it.
bool Hazards::reads_before_writing(Draft& step, const Access& read, size_t output) const {
  auto* kernel = std::get_if<Kernel>(&step.work);
  if (kernel == nullptr) return true;  // A call that writes a target reads copies of such leaves.
  const auto store = std::ranges::find(
      kernel->stores, Slot{Slot::Type::Target, static_cast<int>(output)},
      [&](const Store& candidate) { return step.buffers[candidate.access.buffer].slice.slot; });
  if (store == kernel->stores.end()) return true;
  const View& source = *dag_.node(step.buffers[read.buffer].slice.slot.index).view;
  const View& target = *outputs_[output].target;
  kernel->in_place = true;
  // A mask may vary along a row, and its load is then repeated after the row's own store.
  if (read.mask != absent && kernel->has_reduced_axes()) return false;
  return source.address == target.address && read.offset == store->access.offset &&
         size_of(source.dtype) == size_of(target.dtype);
}

}  // namespace strida::detail
