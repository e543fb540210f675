#include "program/tracer.hpp"

#include <algorithm>
#include <string_view>

#include "core/text.hpp"
#include "ir/verify.hpp"
#include "runtime/counters.hpp"

namespace strida::detail {
namespace {

/// Past this many, the views that a call writes in one buffer are logged as one range of bytes.
constexpr size_t most_written_parts = 16;

/// Of all the bytes of wrapped memory, if the host has them.
size_t hash_of(const Storage& storage) {
  if (storage.side != Side::Pageable || storage.bytes.high < storage.bytes.low) return 0;
  return std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(storage.origin) + storage.bytes.low,
       static_cast<size_t>(storage.bytes.high - storage.bytes.low + 1)});
}

[[noreturn]] void refuse_import(const char* what) {
  fail<TraceError>("compile", "an array of another library ", what,
                   " inside the function, and a replay would not make it afresh: use a Strida "
                   "tensor or a copy of it, or pass it as an argument");
}

Part part_at(const View& view, Location location) {
  return {location, view.dtype, Layout(view.shape(), view.layout.strides()), view.writable};
}

}  // namespace

Tracer::Tracer(const Flat& arguments, const Signature& signature)
    : placeholders_(arguments), slots_(arguments.scalars.begin(), arguments.scalars.end()) {
  count(counters.traces);
  program_.tensor_count = arguments.tensors.size();
  program_.scalar_count = arguments.scalars.size();
  for (size_t i = 0; i < slots_.size(); ++i) {
    if (is_bound(slots_[i])) refuse_escaped("compile");
    placeholders_.scalars[i] = Scalar(slots_[i].dtype(), {id(), static_cast<std::uint32_t>(i)});
  }
  // A placeholder has only the bytes of its arguments, since another call's storage may end there.
  std::vector<Interval> reach(arguments.tensors.size(), no_bytes);
  for (size_t i = 0; i < reach.size(); ++i) {
    const View& view = arguments.tensors[i].view();
    Interval& shared = reach[signature.owners[i]];
    shared = hull(shared, bytes_at(view, view.address - view.storage->origin));
  }
  for (int i = 0; i < std::ssize(reach); ++i) {
    const View& view = arguments.tensors[i].view();
    const Storage& real = *view.storage;
    Ref<const Storage> storage = placeholders_.tensors[signature.owners[i]].view().storage;
    if (signature.owners[i] == i) {
      const int buffer = add_buffer({.type = ProgramBuffer::Type::Argument,
                                     .argument = i,
                                     .start = view.footprint().address,
                                     .extent = shifted(reach[i], real.origin - view.address)});
      storage = make_placeholder(real.backend, real.memory, buffer, real.origin,
                                 reach[i] == no_bytes ? Interval{0, -1} : reach[i], real.writable);
    }
    placeholders_.tensors[i] = Tensor(Ref<const View>(
        new View(std::move(storage), view.dtype, view.layout, view.shift, view.writable)));
  }
}

Program Tracer::finish(Flat returned) {
  for (const Tensor& tensor : returned.tensors) {
    const Location location = locate(tensor.view());
    ProgramBuffer& buffer = program_.buffers[location.buffer];
    if (buffer.type == ProgramBuffer::Type::Own) buffer.type = ProgramBuffer::Type::Result;
    if (buffer.type == ProgramBuffer::Type::Import) refuse_import("is returned from");
    program_.returned_tensors.push_back(part_at(tensor.view(), location));
  }
  for (const Scalar& number : returned.scalars) check_own("compile", number);
  check_imports();
  returned.tensors.clear();
  program_.returned = std::move(returned);
  if (is_verifying()) verify(program_);
  return std::move(program_);
}

int Tracer::add_buffer(ProgramBuffer buffer) {
  program_.buffers.push_back(std::move(buffer));
  is_gone_.push_back(false);
  return static_cast<int>(is_gone_.size()) - 1;
}

Ref<const Storage> Tracer::make_placeholder(Backend& backend, Memory memory, int buffer,
                                            std::byte* origin, Interval bytes,
                                            bool writable) const {
  auto* storage = new Storage(backend, memory);
  storage->trace = id();
  storage->buffer = buffer;
  storage->origin = origin;
  storage->bytes = bytes;
  storage->writable = writable;
  return Ref<const Storage>(storage);
}

Ref<const Storage> Tracer::allocate(Backend& backend, Memory memory, int64_t bytes) {
  if (bytes > (int64_t{1} << 62) - next_address_)
    fail<OutOfMemory>("allocate", "no room for ", format_bytes(static_cast<double>(bytes)), " on ",
                      backend.info().id);
  const int64_t start =
      std::exchange(next_address_, next_address_ + round_up(bytes, known_alignment));
  const int buffer = add_buffer({.type = ProgramBuffer::Type::Own,
                                 .backend = &backend,
                                 .memory = memory,
                                 .bytes = bytes,
                                 .depth = depth_,
                                 .start = start,
                                 .extent = {0, bytes - 1}});
  return make_placeholder(backend, memory, buffer, std::bit_cast<std::byte*>(start), {0, bytes - 1},
                          true);
}

Location Tracer::locate(const View& view) {
  const Storage& storage = *view.storage;
  int buffer = storage.buffer;
  if (storage.trace == 0) {
    const auto [known, is_new] = captures_.try_emplace(&storage, static_cast<int>(is_gone_.size()));
    if (is_new)
      add_buffer({.type = ProgramBuffer::Type::Capture,
                  .storage = view.storage,
                  .start = reinterpret_cast<std::intptr_t>(storage.origin),
                  .extent = storage.bytes});
    buffer = known->second;
  } else if (storage.trace != id() || is_gone_[buffer]) {
    refuse_escaped("compile");
  }
  return {buffer,
          view.layout.size() == 0 ? 0 : view.footprint().address - program_.buffers[buffer].start};
}

void Tracer::check_own(const char* operation, const Scalar& number) const {
  if (is_bound(number) && number.bound().trace != id()) refuse_escaped(operation);
}

void Tracer::use_device(Backend& backend) {
  if (program_.backend != nullptr && program_.backend != &backend)
    refuse_second_device("compile", *program_.backend, backend);
  program_.backend = &backend;
}

void Tracer::assign(Backend& backend, std::span<const Output> outputs) {
  use_device(backend);
  key_.record(backend, outputs);
  const Bindings bindings = key_.bindings();
  if (is_recording()) return add_opaque(backend, unplanned_pattern(key_, outputs));
  int pattern = patterns_.find(program_.patterns, key_.words());
  if (pattern == absent) {
    program_.patterns.push_back(make_pattern(key_, outputs, backend.info()));
    pattern = static_cast<int>(program_.patterns.size()) - 1;
    patterns_.add(key_.words(), pattern);
  }
  const size_t first_number = program_.numbers.size();
  for (const Node* constant : key_.constants()) {
    check_own("compile", constant->number);
    program_.numbers.push_back(
        is_bound(constant->number)
            ? Argument{.number = static_cast<int>(constant->number.bound().slot)}
            : Argument{.bits = constant->bits});
  }
  add_statement({.type = Statement::Type::Assign, .pattern = pattern, .first_number = first_number},
                bindings.inputs, bindings.targets);
}

void Tracer::add_opaque(Backend& backend, Pattern pattern) {
  use_device(backend);
  std::vector<const View*> views;
  views.reserve(pattern.inputs.size() + pattern.targets.size());
  for (const Ref<const View>& input : pattern.inputs) views.push_back(input.get());
  for (const Ref<const View>& target : pattern.targets) views.push_back(target.get());
  const size_t inputs = pattern.inputs.size();
  program_.patterns.push_back(std::move(pattern));
  add_statement(
      {.type = Statement::Type::Assign, .pattern = static_cast<int>(program_.patterns.size()) - 1},
      std::span(views).first(inputs), std::span(views).subspan(inputs));
}

void Tracer::add_statement(Statement statement, std::span<const View* const> inputs,
                           std::span<const View* const> targets) {
  statement.first_location = program_.locations.size();
  const auto add = [&](const View& view) {
    const Location location = program_.locations.emplace_back(locate(view));
    Interval& used = program_.buffers[location.buffer].used;
    used = hull(used, bytes_at(view, location.offset));
    return location;
  };
  for (const View* input : inputs) add(*input);
  for (const View* target : targets) note_written(*target, add(*target));
  program_.statements.push_back(statement);
}

void Tracer::note_written(const View& view, Location location) {
  ProgramBuffer& buffer = program_.buffers[location.buffer];
  if (is_recording() && (buffer.type != ProgramBuffer::Type::Own ||
                         std::cmp_less(location.buffer, recording_->buffers_))) {
    fail<TraceError>(
        recording_->operation_,
        "the function writes to an argument, or to a tensor that it captures: write to "
        "a copy, and return that");
  }
  note_write(view);
  if (buffer.type == ProgramBuffer::Type::Own) return;
  if (buffer.type == ProgramBuffer::Type::Import) refuse_import("is written");
  const Part part = part_at(view, location);
  if (std::ranges::count(buffer.written, part) != 0) return;
  buffer.written.push_back(part);
  if (buffer.written.size() <= most_written_parts) return;
  Interval all = no_bytes;
  for (const Part& each : buffer.written)
    all = hull(all, byte_range({each.first.offset, size_of(each.dtype), each.layout}));
  buffer.written = {{{location.buffer, all.low}, DType::UInt8, Shape{all.high - all.low + 1}}};
}

Scalar Tracer::derive(ScalarRule rule, const char* operation, const Scalar& a, const Scalar& b) {
  check_own(operation, a);
  check_own(operation, b);
  std::array<int64_t, 9> key = {std::bit_cast<int64_t>(rule)};
  std::ranges::copy(words_of(b), std::ranges::copy(words_of(a), key.begin() + 1).out);
  if (const auto known = derived_.find(key); known != derived_.end()) return known->second;
  const Scalar value = rule(operation, value_of(a, slots_), value_of(b, slots_));
  const Scalar bound(value.dtype(), {id(), static_cast<std::uint32_t>(slots_.size())});
  slots_.push_back(value);
  program_.derivations.push_back({rule, operation, a, b, value.dtype()});
  return derived_.emplace(key, bound).first->second;
}

void Tracer::add_constant(const View& view, size_t content) {
  ProgramBuffer& buffer = program_.buffers[locate(view).buffer];
  buffer.type = ProgramBuffer::Type::Constant;
  buffer.content = content;
}

void Tracer::add_import(const View& view) {
  ProgramBuffer& buffer = program_.buffers[locate(view).buffer];
  buffer.type = ProgramBuffer::Type::Import;
  buffer.content = hash_of(*view.storage);
}

void Tracer::check_imports() const {
  for (const ProgramBuffer& buffer : program_.buffers) {
    if (buffer.type == ProgramBuffer::Type::Import && buffer.used != no_bytes &&
        buffer.content != hash_of(*buffer.storage))
      refuse_import("changes after it is read");
  }
}

bool Tracer::touches(size_t first, const View& view, bool reads) const {
  for (const Statement& statement : std::span(program_.statements).subspan(first)) {
    if (statement.pattern == absent) continue;
    const Pattern& pattern = program_.patterns[statement.pattern];
    const std::span<const Location> locations = program_.locations_of(statement);
    for (size_t i = reads ? 0 : pattern.inputs.size(); i < locations.size(); ++i) {
      const View& like = pattern.view(i);
      const int64_t address = program_.buffers[locations[i].buffer].start + locations[i].offset;
      if (may_overlap({address, size_of(like.dtype), like.layout}, view.footprint())) return true;
    }
  }
  return false;
}

Backend* Tracer::likely_backend() const {
  if (program_.backend != nullptr || placeholders_.tensors.empty()) return program_.backend;
  return &placeholders_.tensors[0].view().backend();
}

bool Tracer::is_used(const View& view) const {
  return program_.buffers[view.storage->buffer].used != no_bytes;
}

Ref<const View> Tracer::moved_to(Backend& backend, const View& view) const {
  const Storage& storage = *view.storage;
  return Ref<const View>(new View(make_placeholder(backend, storage.memory, storage.buffer,
                                                   storage.origin, storage.bytes, true),
                                  view.dtype, view.layout));
}

void Tracer::hoist(size_t first, size_t to) {
  const auto at = [&](size_t i) {
    return program_.statements.begin() + static_cast<std::ptrdiff_t>(i);
  };
  std::rotate(at(to), at(first), program_.statements.end());
}

Ref<const View> Tracer::flag_at(Location location) const {
  const ProgramBuffer& buffer = program_.buffers[location.buffer];
  return Ref<const View>(
      new View(make_placeholder(*program_.backend, buffer.memory, location.buffer,
                                std::bit_cast<std::byte*>(buffer.start), buffer.extent, true),
               DType::Bool, Shape{}, location.offset));
}

void Tracer::retire(size_t first_buffer) {
  for (size_t i = first_buffer; i < is_gone_.size(); ++i) {
    if (program_.buffers[i].type != ProgramBuffer::Type::Own) continue;
    is_gone_[i] = true;
    program_.buffers[i].used = no_bytes;
  }
}

Tracer::Recording::Recording(Tracer& tracer, const char* operation)
    : tracer_(tracer),
      operation_(operation),
      outer_(std::exchange(tracer.recording_, this)),
      statements_(tracer.position()),
      patterns_(tracer.program_.patterns.size()),
      locations_(tracer.program_.locations.size()),
      buffers_(tracer.is_gone_.size()) {}

Tracer::Recording::~Recording() {
  tracer_.recording_ = outer_;
  tracer_.program_.statements.resize(statements_);
  tracer_.program_.patterns.resize(patterns_);
  tracer_.program_.locations.resize(locations_);
}

Tracer::Loop::Loop(Tracer& tracer, std::optional<int64_t> count)
    : tracer_(tracer), start_(tracer.position()), first_buffer_(tracer.is_gone_.size()) {
  tracer.program_.statements.push_back(
      {.type = count ? Statement::Type::Repeat : Statement::Type::While,
       .count = count.value_or(0)});
  ++tracer.depth_;
}

Tracer::Loop::~Loop() {
  if (!is_closed_) tracer_.program_.statements.resize(start_);
  for (size_t i = first_buffer_; i < tracer_.is_gone_.size(); ++i)
    if (tracer_.program_.buffers[i].depth >= tracer_.depth_) tracer_.is_gone_[i] = true;
  --tracer_.depth_;
}

void Tracer::Loop::test(const View& flag) {
  const View* const inputs[] = {&flag};
  tracer_.add_statement({.type = Statement::Type::Test}, inputs, {});
}

void Tracer::Loop::keep(const View& view) {
  if (view.storage->trace != 0)
    tracer_.program_.buffers[view.storage->buffer].depth = tracer_.depth_ - 1;
}

void Tracer::Loop::count_in(const View& counter, int64_t first) {
  Statement& loop = tracer_.program_.statements[start_];
  loop.counter = counter.storage->buffer;
  loop.first_count = first;
}

void Tracer::Loop::close() {
  tracer_.program_.statements.push_back({.type = Statement::Type::End});
  is_closed_ = true;
}

}  // namespace strida::detail
