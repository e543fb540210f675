#include "transforms/player.hpp"

#include <strida/loops.hpp>

#include "ops/parts.hpp"

namespace strida::detail::transforms {

int64_t Frame::pitch(int buffer) const {
  const Tape::Buffer& own = tape_->buffers.at(buffer);
  return round_up(own.bytes, own.widest);
}

const ViewRef& Frame::home(int buffer) {
  ViewRef& found = homes_[buffer];
  if (found) return found;
  const Tape::Buffer& own = tape_->buffers.at(buffer);
  const Shape bytes = is_batched(buffer) ? Shape{count_, pitch(buffer)} : Shape{own.bytes};
  checked_size("vmap", bytes);
  return found = allocate_view(*tape_->backend, own.memory, DType::UInt8, Layout(bytes));
}

ViewRef Frame::view(const View& taped) {
  const int buffer = tape_->buffer_of(taped);
  if (buffer == absent) return ViewRef::share(&taped);
  const View& start = *home(buffer);
  const int size = size_of(taped.dtype);
  const int64_t offset =
      (start.address - start.storage->origin) + (taped.address - taped.storage->origin);
  Shape shape = taped.shape();
  Strides strides = taped.layout.strides();
  if (is_batched(buffer)) {
    shape = spliced(shape, 0, {count_}, 0);
    strides = spliced(strides, 0, {pitch(buffer) / size}, 0);
  }
  return ViewRef(
      new View(start.storage, taped.dtype, Layout(shape, strides, offset / size), offset % size));
}

void Frame::pass(const std::vector<Tensor>& arguments, bool may_alias) {
  std::vector<Write> copies;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const View& given = arguments[i].view();
    const int buffer = tape_->buffer_of(*tape_->arguments[i]);
    if (buffer == absent || given.layout.size() == 0) continue;
    // A functor was made for the alignment that it saw.
    if (may_alias && !tape_->has_functor && given.layout.is_contiguous() &&
        pitch(buffer) == tape_->buffers.at(buffer).bytes) {
      set_home(buffer, view_of(arguments[i]));
    } else {
      copies.push_back({view(*tape_->arguments[i]), arguments[i]});
    }
  }
  emit(copies);
}

std::vector<Tensor> Frame::tensors(const Views& taped) {
  std::vector<Tensor> all;
  all.reserve(taped.size());
  for (const ViewRef& each : taped) all.emplace_back(view(*each));
  return all;
}

void Frame::count(const Entry& loop, const Expr& iteration) {
  if (loop.counter != absent)
    counters_[loop.counter] = loop.first == 0 ? iteration : iteration + loop.first;
}

Expr Frame::value_of(const Node& leaf) {
  const int buffer = tape_->buffer_of(*leaf.view);
  if (buffer == absent) return Expr(NodeRef::share(&leaf));
  return is_counter(buffer) ? broadcast_to(counters_.at(buffer), leaf.shape)
                            : read(view(*leaf.view));
}

Resolver::Resolver(std::function<Expr(const Node&)> value_of)
    : rewriter_([this, value_of = std::move(value_of)](const Node& node, Inputs /*inputs*/) {
        if (!node.view) return Values{};
        Values value = {value_of(node)};
        rewriter_.keep(value[0]);
        return value;
      }) {}

BufferSet outliving(const Tape& tape, const Entry& loop) {
  BufferSet found;
  for_each_view(loop, [&](const View& view, bool /*is_written*/) {
    const int buffer = tape.buffer_of(view);
    if (buffer != absent && tape.buffers.at(buffer).depth < loop.depth) found.insert(buffer);
  });
  return found;
}

void repeat(int64_t count, const std::function<void(const Expr&)>& body) {
  fori_loop(0, count, [&](const Expr& i) { body(i); });
}

void Player::play_all(const Entries& entries) {
  for (const Entry& entry : entries) play(entry);
}

void Player::play(const Entry& entry) {
  if (entry.is_loop()) enter(entry);
  if (entry.type == Entry::Type::Repeat) return play_repeat(entry);
  if (entry.type == Entry::Type::While) return play_while(entry);
  if (entry.type == Entry::Type::Functor) return play_functor(entry);
  if (entry.type != Entry::Type::Assign) return play_region(entry);
  Resolver resolve([&](const Node& leaf) { return frame_.value_of(leaf); });
  std::vector<Write> writes;
  writes.reserve(entry.writes.size());
  for (const auto& [target, value] : entry.writes)
    writes.push_back({frame_.view(*target), resolve(value)});
  emit(writes);
}

void Player::enter(const Entry& loop) {
  for (const int buffer : outliving(tape_, loop)) frame_.home(buffer);
}

Views Player::views(const Views& taped) {
  Views all;
  for (const ViewRef& view : taped) all.push_back(frame_.view(*view));
  return all;
}

void Player::play_functor(const Entry& entry) {
  Pattern pattern = *entry.functor;
  pattern.inputs = views(pattern.inputs);
  pattern.targets = views(pattern.targets);
  active_tracer()->add_opaque(*tape_.backend, std::move(pattern));
}

void Player::play_repeat(const Entry& loop) {
  const std::optional<Expr> outer = iteration_;
  repeat(loop.count, [&](const Expr& i) {
    frame_.count(loop, i);
    iteration_ = within(outer, loop, i);
    play_all(loop.body);
  });
  iteration_ = outer;
}

void Player::play_while(const Entry& loop) {
  Tracer::Loop traced(*active_tracer(), std::nullopt);
  for (const Entry& entry : loop.body)
    entry.type == Entry::Type::Test ? traced.test(*flag_of(entry)) : play(entry);
  traced.close();
}

// It stays a region only for another transform, which is recording this one.
void Player::play_region(const Entry& region) {
  if (!active_tracer()->is_recording()) return play_all(region.body);
  Entry again = {region.type, views(region.reads)};
  again.body = record(tape_.operation, [&] { play_all(region.body); });
  if (region.rule) {
    Rule rule = {views(region.rule->results), views(region.rule->cotangents)};
    rule.backward = record(tape_.operation, [&] {
      play_all(region.rule->backward);
      for (size_t i = 0; i < region.reads.size(); ++i)
        rule.gradients.push_back(gradient_of(*region.reads[i], *region.rule->gradients[i]));
    });
    again.rule = std::make_shared<const Rule>(std::move(rule));
  }
  add_region(std::move(again));
}

}  // namespace strida::detail::transforms
