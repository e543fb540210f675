#include "backends/cpu/interpreter/interpreter.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>
#include <utility>

#include <strida/detail/launch.hpp>

#include "core/per_thread.hpp"
#include "runtime/interrupt.hpp"

namespace strida::detail::cpu {
namespace {

constexpr std::byte mask_value{1};

/// A task may be one row, of any length.
constexpr uint64_t blocks_between_polls = 256;

}  // namespace

Interpreter::Interpreter(const Bytecode& code, std::byte* const* buffers, const uint64_t* arguments)
    : code_(code),
      blocking_(code.blocking),
      buffers_(buffers),
      arguments_(arguments),
      memory_(std::exchange(per_thread<Scratch>(), {})),
      scratch_(memory_.reserve(code.scratch_bytes)),
      extents_(blocking_.block) {
  results_.resize(code.steps.size());
  origin_.resize(extents_.size());
  for (size_t level = 1; level < boxes_.size(); ++level) {
    boxes_[level].reset(code.level_axes[level], extents_);
  }
  for (const Accumulator& accumulator : code.accumulators) {
    accumulations_.push_back({accumulator, scratch_, boxes_[2].count, blocking_.dense_rows});
  }
  execute(code.setup);
}

Interpreter::~Interpreter() {
  if (blocking_.streams) finish_streaming();
  per_thread<Scratch>() = std::move(memory_);
}

void Interpreter::run_tiles(int64_t first, int64_t last) {
  if (blocking_.tile_count == 1 && blocking_.tile == blocking_.block &&
      code_.accumulators.empty() && blocking_.staged_loads.empty()) {
    execute(code_.passes[0].sweep);  // A small tensor: the block that was set up is all of it.
    return;
  }
  seek_tile(first);
  for (int64_t tile = first; tile < last; ++tile, next_tile()) {
    enter_tile();
    for (const Pass& pass : code_.passes) {
      execute(pass.rows);
      if (pass.sweep.begin == pass.sweep.end) continue;
      start_accumulators(pass.sweep);
      do {
        execute(pass.sweep);
      } while (next_block());
    }
  }
}

void Interpreter::run_relayed(Relay& relay) {
  relay_ = &relay;
  try {
    while (!relay.is_abandoned() && (relayed_block_ = relay.take_block()) < blocking_.tile_count)
      run_tiles(relayed_block_, relayed_block_ + 1);
  } catch (...) {
    relay.abandon();
    throw;
  }
}

size_t Interpreter::split_bytes(const Bytecode& code) {
  size_t bytes = 0;
  for (const Accumulator& accumulator : code.accumulators)
    bytes += Accumulation::saved_bytes(accumulator);
  return bytes;
}

void Interpreter::run_split(int64_t tile, int64_t split, std::byte* saved) {
  seek_tile(tile);
  enter_tile();
  const Pass& pass = code_.passes[0];
  execute(pass.rows);
  start_accumulators(pass.sweep);
  const int64_t chunk = ceil_div(blocking_.blocks_in_a_row, blocking_.splits);
  seek_block(split * chunk);
  int64_t left = chunk;
  do {
    execute(pass.sweep);
  } while (--left > 0 && next_block());
  for (size_t i = 0; i < accumulations_.size(); ++i) {
    accumulations_[i].save(saved);
    saved += Accumulation::saved_bytes(code_.accumulators[i]);
  }
}

void Interpreter::join_splits(int64_t tile, const std::byte* saved) {
  seek_tile(tile);
  enter_tile();
  execute(code_.passes[0].rows);
  start_accumulators(code_.passes[0].sweep);
  for (int64_t split = 0; split < blocking_.splits; ++split) {
    for (size_t i = 0; i < accumulations_.size(); ++i) {
      accumulations_[i].resume(saved);
      saved += Accumulation::saved_bytes(code_.accumulators[i]);
    }
  }
  execute(code_.passes[1].rows);
}

void Interpreter::seek_tile(int64_t tile) {
  tile_origin_ = tile_extents_ = tile_strides_ = blocking_.tile;
  for (size_t axis = origin_.size(); axis-- > 0;) {
    const int64_t count = ceil_div(code_.extents[axis], blocking_.tile[axis]);
    tile_origin_[axis] = tile % count * blocking_.tile[axis];
    tile /= count;
  }
}

void Interpreter::next_tile() {
  for (size_t axis = origin_.size(); axis-- > 0;) {
    tile_origin_[axis] += blocking_.tile[axis];
    if (tile_origin_[axis] < code_.extents[axis]) return;
    tile_origin_[axis] = 0;
  }
}

void Interpreter::enter_tile() {
  for (size_t axis = 0; axis < origin_.size(); ++axis) {
    origin_[axis] = tile_origin_[axis];
    tile_extents_[axis] = std::min(blocking_.tile[axis], code_.extents[axis] - origin_[axis]);
  }
  fit_block();
  if (!blocking_.staged_loads.empty()) stage_tile();
}

void Interpreter::stage_tile() {
  int64_t stride = 1;
  for (size_t axis = origin_.size(); axis-- > 0; stride *= tile_extents_[axis]) {
    tile_strides_[axis] = stride;
  }
  for (const Step& step : code_.steps) {
    if (step.type != Step::Type::Load || !code_.routes[step.item].staged) continue;
    const Route& route = code_.routes[step.item];
    Dimensions box;
    for (size_t axis = 0; axis < origin_.size(); ++axis) {
      box.push_back({tile_extents_[axis], tile_strides_[axis], route.addressing.strides()[axis]});
    }
    step.mover.copy(scratch_ + route.place, address_in(step, step.item), box);
  }
}

void Interpreter::seek_block(int64_t block) {
  for (size_t axis = origin_.size(); axis-- > 0;) {
    const int64_t count = ceil_div(tile_extents_[axis], blocking_.block[axis]);
    origin_[axis] = tile_origin_[axis] + block % count * blocking_.block[axis];
    block /= count;
  }
  fit_block();
}

/// After a tile's last block, this returns to its first and gives false.
bool Interpreter::next_block() {
  if (++blocks_done_ % blocks_between_polls == 0) poll_interrupt();
  bool moved = false;
  size_t axis = origin_.size();
  for (; axis > 0; --axis) {
    const int64_t next = origin_[axis - 1] + blocking_.block[axis - 1];
    const bool fits = next < tile_origin_[axis - 1] + tile_extents_[axis - 1];
    moved |= fits || origin_[axis - 1] != tile_origin_[axis - 1];
    origin_[axis - 1] = fits ? next : tile_origin_[axis - 1];
    if (fits) break;
  }
  if (moved) fit_block();
  return axis > 0;
}

void Interpreter::fit_block() {
  bool changed = false;
  for (const size_t axis : blocking_.block_axes) {
    const int64_t extent =
        std::min(blocking_.block[axis], tile_origin_[axis] + tile_extents_[axis] - origin_[axis]);
    changed |= std::exchange(extents_[axis], extent) != extent;
  }
  if (!changed) return;
  ++shape_;
  for (size_t level = 1; level < boxes_.size(); ++level) {
    boxes_[level].reset(code_.level_axes[level], extents_);
  }
}

void Interpreter::start_accumulators(Section sweep) {
  if (accumulations_.empty()) return;
  for (size_t i = sweep.begin; i < sweep.end; ++i) {
    const Step& step = code_.steps[i];
    if (step.type == Step::Type::Accumulate || step.type == Step::Type::Scan) {
      accumulations_[step.item].start(boxes_[1].count);
    }
  }
}

void Interpreter::execute(Section section) {
  for (size_t i = section.begin; i < section.end; ++i) {
    const Step& step = code_.steps[i];
    Result& result = results_[i];
    std::byte* out = step.destination == absent ? scratch_ + step.place : output(step);
    result.data = out;
    switch (step.type) {
      case Step::Type::Apply:
        step.loop(out, operand(step, 0), operand(step, 1), operand(step, 2), box_of(step).count);
        break;
      case Step::Type::Output:
      case Step::Type::Sums: break;
      case Step::Type::Chain: run_chain(step); break;
      case Step::Type::Call: call(step, out); break;
      case Step::Type::Load:
        result.data = step.rows == 0 ? load(step, box_of(step), result)
                                     : load(step, box_of(step).longer_by(step.rows), result);
        break;
      case Step::Type::Shift:
        result.data = operand(step, 0) + step.rows * boxes_[2].axes[0].stride * step.size;
        break;
      case Step::Type::Store: store(step); break;
      case Step::Type::Spread: spread(step, out); break;
      case Step::Type::Number: {
        // Little-endian, so the low bytes are the value at any size. Only 0 is ever complex.
        const std::array<uint64_t, 2> bits = {step.item == absent ? step.bits
                                                                  : arguments_[step.item]};
        std::memcpy(out, bits.data(), sizeof(bits));
        break;
      }
      case Step::Type::Position: enumerate(step, reinterpret_cast<int64_t*>(out)); break;
      case Step::Type::Accumulate: accumulate(step); break;
      case Step::Type::Total: result.data = accumulations_[step.item].total(); break;
      case Step::Type::Scan: scan(step, out); break;
    }
  }
}

void Interpreter::accumulate(const Step& step) {
  if (blocking_.folds_lines) {
    const Route& route = code_.routes[code_.steps[step.operands[0]].item];
    return accumulations_[step.item].add_lines(operand(step, 0), extents_.back(),
                                               route.addressing.strides().back());
  }
  const bool is_summed = code_.steps[step.operands[0]].type == Step::Type::Sums;
  const int64_t length =
      is_summed ? int64_t{sums_bytes} / step.size : boxes_[2].count / boxes_[1].count;
  accumulations_[step.item].add(operand(step, 0), length, position_in_row());
}

void Interpreter::scan(const Step& step, std::byte* out) {
  Accumulation& accumulation = accumulations_[step.item];
  const int64_t length = boxes_[2].count / boxes_[1].count;
  if (relay_ != nullptr)
    accumulation.join(*relay_, relayed_block_, operand(step, 0), length, position_in_row() == 0);
  accumulation.scan(operand(step, 0), length, out,
                    blocking_.streams && out != scratch_ + step.place);
}

void Interpreter::run_chain(const Step& step) const {
  const Chain& chain = code_.chains[step.item];
  const int64_t rows = blocking_.sums_rows ? boxes_[1].count : 1;
  SmallVector<Link, 32> links;
  for (size_t i = 0; i < chain.links.size(); ++i) {
    Link link = chain.links[i];
    if (const int input = step.inputs[i]; input != absent) {
      link.address = const_cast<std::byte*>(results_[input].data);
      link.streams = blocking_.streams && is_store(link.action()) &&
                     link.address != scratch_ + code_.steps[input].place;
      if (link.action() == Action::Prefetch) link.address += code_.prefetch_ahead;
    } else {
      link.address =
          scratch_ + code_.strips_place + std::max(chain.operands[i].strip, 0) * strip_bytes;
    }
    if (link.action() == Action::Sum) std::memset(link.address, 0, rows * sums_bytes);
    links.push_back(link);
  }
  const int64_t length = rows == 1 ? boxes_[2].count : boxes_[2].count / rows;
  for (int64_t row = 0;;) {
    chain.loop(links.begin(), links.end(), length);
    if (++row == rows) return;
    for (Link& link : links)
      link.address += link.action() == Action::Sum ? int64_t{sums_bytes} : length * link.pace;
  }
}

std::byte* Interpreter::output(const Step& step) const {
  const bool dense = box_of(step).matches(code_.routes[step.destination].addressing.strides());
  return dense ? address_in(step, step.destination) : scratch_ + step.place;
}

/// The address of the block's first element, for a route with no mask.
std::byte* Interpreter::address_in(const Step& step, int route) const {
  int64_t offset = 0;
  code_.routes[route].addressing.locate(origin_, offset);
  return buffers_[code_.routes[route].buffer] + offset * step.size;
}

const std::byte* Interpreter::load(const Step& step, const Box& box, Result& result) {
  const Route& route = code_.routes[step.item];
  std::byte* out = scratch_ + step.place;
  const std::byte* from = route.buffer == absent ? &mask_value : buffers_[route.buffer];
  if (route.irregular != 0 && route.lookups) {
    std::byte* to = step.destination == absent ? out : output(step);
    route.lookups.gather(buffers_, step.mover, from, origin_, box, to,
                         to != out && blocking_.streams);
    return to;
  }
  if (route.irregular != 0) {
    route.addressing.gather(step.mover, from, origin_, box, out);
    return out;
  }
  int64_t offset = 0;
  if (route.staged) {
    from = scratch_ + route.place;
    for (size_t axis = 0; axis < origin_.size(); ++axis) {
      offset += (origin_[axis] - tile_origin_[axis]) * tile_strides_[axis];
    }
  } else if (!(route.lookups ? route.lookups.locate(buffers_, origin_, offset)
                             : route.addressing.locate(origin_, offset))) {
    result.source = nullptr;
    std::memset(out, 0, box.count * step.size);
    return out;
  }
  from += offset * step.size;
  const IntList& strides = route.staged ? tile_strides_ : route.addressing.strides();
  if ((!code_.copies_loads && box.matches(strides)) ||
      (blocking_.folds_lines && step.level == Level::Element))
    return from;
  if (step.keeps && result.source == from && result.shape == shape_) return out;
  result.source = from;
  result.shape = shape_;
  step.mover.copy(out, from, box.dimensions(strides));
  return out;
}

void Interpreter::enumerate(const Step& step, int64_t* out) const {
  const Route& route = code_.routes[step.item];
  route.lookups ? route.lookups.enumerate(buffers_, origin_, box_of(step), out)
                : route.addressing.enumerate(origin_, box_of(step), out);
}

void Interpreter::call(const Step& step, std::byte* out) const {
  SmallVector<const void*, 16> inputs;
  for (const int input : step.inputs) inputs.push_back(results_[input].data);
  std::bit_cast<BlockLoop>(arguments_[0])(std::bit_cast<void*>(arguments_[1]), out, inputs.data(),
                                          box_of(step).count);
}

void Interpreter::spread(const Step& step, std::byte* out) const {
  const int64_t count = box_of(step).count;
  const int64_t rows = code_.steps[step.operands[0]].level == Level::Uniform ? 1 : boxes_[1].count;
  const int64_t length = count / rows;
  step.mover.copy(out, operand(step, 0),
                  blocking_.dense_rows || rows == 1 ? Plane{rows, length, length, 1, 1, 0}
                                                    : Plane{length, rows, rows, 1, 0, 1});
}

void Interpreter::store(const Step& step) const {
  std::byte* to = address_in(step, step.item);
  const IntList& strides = code_.routes[step.item].addressing.strides();
  if (box_of(step).matches(strides)) {
    if (to == operand(step, 0)) return;
    if (blocking_.streams) return step.mover.stream(to, operand(step, 0), box_of(step).count);
  }
  step.mover.copy(to, operand(step, 0), box_of(step).dimensions(strides, true), blocking_.streams);
}

int64_t Interpreter::position_in_row() const {
  int64_t position = 0;
  for (size_t axis = code_.outer_rank; axis < origin_.size(); ++axis) {
    position = position * code_.extents[axis] + origin_[axis];
  }
  return position;
}

}  // namespace strida::detail::cpu
