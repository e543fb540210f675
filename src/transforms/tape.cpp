#include "transforms/tape.hpp"

#include <algorithm>

#include "api/compile/function.hpp"
#include "core/text.hpp"
#include "exec/evaluate.hpp"
#include "graph/walk.hpp"
#include "ops/convert.hpp"

namespace strida::detail::transforms {
namespace {

/// Those that no tracer made are numbered from here.
constexpr int first_added_buffer = 1 << 30;

/// Turns a recording's flat statements into nested entries.
class StatementReader {
 public:
  StatementReader(const Tracer& tracer, std::span<const Statement> statements)
      : tracer_(tracer), program_(tracer.program()), rest_(statements) {}

  Entries read_block(int depth) {
    Entries entries;
    while (!rest_.empty()) {
      const Statement& statement = rest_.front();
      rest_ = rest_.subspan(1);
      if (statement.type == Statement::Type::End) break;
      if (statement.type == Statement::Type::Assign) {
        entries.push_back(entry_of(program_.patterns[statement.pattern]));
      } else if (statement.type == Statement::Type::Test) {
        entries.push_back(
            {Entry::Type::Test, {tracer_.flag_at(program_.locations_of(statement)[0])}});
      } else {
        read_loop(statement, depth + 1, entries);
      }
    }
    return entries;
  }

 private:
  static Entry entry_of(const Pattern& pattern) {
    if (pattern.region) return *pattern.region;
    Entry entry = {pattern.functor ? Entry::Type::Functor : Entry::Type::Assign, pattern.inputs};
    if (pattern.functor) {
      entry.functor = std::make_shared<const Pattern>(pattern);
      // With no target, it works in place.
      for (const ViewRef& target : pattern.targets.empty() ? pattern.inputs : pattern.targets)
        entry.writes.push_back({target, {}});
    }
    for (size_t i = 0; i < pattern.values.size(); ++i)
      entry.writes.push_back({pattern.targets[i], Expr(pattern.values[i])});
    return entry;
  }

  void read_loop(const Statement& start, int depth, Entries& entries) {
    const bool is_counted = start.type == Statement::Type::Repeat;
    Entry loop = {.type = is_counted ? Entry::Type::Repeat : Entry::Type::While,
                  .body = read_block(depth),
                  .depth = depth,
                  .count = start.count,
                  .counter = start.counter,
                  .first = start.first_count};
    if (loop.counter != absent) {  // It is set just before the loop, and stepped last in it.
      entries.pop_back();
      loop.body.pop_back();
    }
    if (!is_counted || loop.count > 0) entries.push_back(std::move(loop));
  }

  const Tracer& tracer_;
  const Program& program_;
  std::span<const Statement> rest_;
};

ViewRef imaginary_view(const Storage& like, int buffer, const View& view) {
  auto* storage = new Storage(like.backend, like.memory);
  storage->trace = like.trace;
  storage->buffer = buffer;
  storage->origin = like.origin;
  storage->bytes = like.bytes;
  return ViewRef(new View(Ref<const Storage>(storage), view.dtype, view.layout, view.shift));
}

}  // namespace

void for_each_view(const Entry& entry, const std::function<void(const View&, bool)>& visit) {
  for (const ViewRef& view : entry.reads) visit(*view, false);
  for (const Write& write : entry.writes) visit(*write.target, true);
  for (const Entry& inner : entry.body) for_each_view(inner, visit);
}

Entry assignment_of(std::vector<Write> writes) {
  Entry entry = {.type = Entry::Type::Assign, .writes = std::move(writes)};
  std::vector<const Node*> roots;
  roots.reserve(entry.writes.size());
  for (const Write& write : entry.writes) roots.push_back(&write.value.node());
  for (const Node* node : post_order(roots)) {
    if (node->view) entry.reads.push_back(node->view);
  }
  return entry;
}

void emit(std::span<const Write> writes) {
  std::vector<Output> outputs;
  for (const auto& [target, value] : writes) {
    if (target->layout.size() > 0) outputs.push_back({target.get(), &value.node()});
  }
  if (!outputs.empty()) evaluate(outputs[0].target->backend(), outputs);
}

Entries record(const char* operation, const std::function<void()>& work) {
  Tracer& tracer = *active_tracer();
  const Tracer::Recording recording(tracer, operation);
  work();
  return StatementReader(tracer, recording.statements()).read_block(tracer.depth());
}

void add_region(Entry region) {
  Pattern pattern = {.inputs = {}, .targets = {}};
  BufferSet made;
  Backend* backend = nullptr;
  for_each_view(region, [&](const View& view, bool is_written) {
    if (is_written) {
      made.insert(view.storage->buffer);
      backend = &view.backend();
    } else if (view.storage->trace == 0 ||
               (!made.contains(view.storage->buffer) && active_tracer()->is_alive(view))) {
      pattern.inputs.push_back(ViewRef::share(&view));
    }
  });
  if (backend == nullptr) return;
  pattern.region = std::make_shared<const Entry>(std::move(region));
  active_tracer()->add_opaque(*backend, std::move(pattern));
}

ViewRef fresh(Backend& backend, DType dtype, const Shape& shape) {
  checked_size("allocate", shape);
  return allocate_view(backend, Memory::Device, dtype, Layout(shape));
}

Views copies_of(const Values& values, Backend& backend) {
  std::vector<Assignment> copies;
  Views views;
  for (const Expr& value : values)
    copies.emplace_back(Tensor(views.emplace_back(fresh(backend, value.dtype(), value.shape()))),
                        value);
  assign(copies);
  return views;
}

Tape::Tape(const char* name, const std::vector<Tensor>& tensors,
           const std::function<void(const std::vector<Tensor>&, Flat&)>& function)
    : operation(name),
      backend(&tensors.at(0).view().backend()),
      depth(active_tracer()->depth()),
      trace_(active_trace_id()) {
  Tracer& tracer = *active_tracer();
  const size_t first = tracer.program().buffers.size();
  std::vector<Tensor> stand_ins;
  for (const Tensor& tensor : tensors) {
    common_backend(operation, backend, &tensor.view().backend());
    stand_ins.emplace_back(arguments.emplace_back(fresh(*backend, tensor.dtype(), tensor.shape())));
  }
  entries = record(operation, [&] {
    function(stand_ins, returned);
    results = copies_of(values_in(returned), *backend);
    returned.drop_pending();
  });
  const std::vector<ProgramBuffer>& made = tracer.program().buffers;
  for (size_t i = first; i < made.size(); ++i) {
    if (made[i].type == ProgramBuffer::Type::Own)
      buffers.emplace(i, Buffer{made[i].bytes, made[i].memory, made[i].depth});
  }
  tracer.retire(first);
  for (const ViewRef& argument : arguments) note(*argument, true);
  survey(entries);
  // The caller may write to these.
  for (const ViewRef& result : results) note(*result, true);
}

void Tape::survey(const Entries& some) {
  for (const Entry& entry : some) {
    has_functor |= entry.type == Entry::Type::Functor;
    for (const Write& write : entry.writes) note(*write.target, true);
    for (const ViewRef& view : entry.reads) note(*view, false);
    survey(entry.body);
    if (!entry.rule) continue;
    for (const ViewRef& cotangent : entry.rule->cotangents) note(*cotangent, false);
    survey(entry.rule->backward);
  }
}

void Tape::note(const View& view, bool is_written) {
  if (buffer_of(view) == absent) return;
  Buffer& buffer = buffers.at(buffer_of(view));
  buffer.writers += is_written ? 1 : 0;
  buffer.widest = std::max<int64_t>(buffer.widest, size_of(view.dtype));
  const DType part = real_type(view.dtype);
  const auto flat = [&](DType dtype) {
    return ViewRef(new View(view.storage, dtype, Shape{buffer.bytes / size_of(dtype)}));
  };
  if (!buffer.whole) buffer.whole = is_whole(view) ? ViewRef::share(&view) : flat(part);
  if (real_type(buffer.whole->dtype) != part || buffer.bytes % size_of(part) != 0) {
    buffer.is_reinterpreted = true;
    buffer.whole = flat(DType::UInt8);
  }
}

int Tape::buffer_of(const View& view) const {
  const int number = view.storage->buffer;
  const int buffer = number < 0 ? ~number : number;
  return view.storage->trace == trace_ && buffers.contains(buffer) ? buffer : absent;
}

bool Tape::is_whole(const View& view) const {
  return view.layout.size() * size_of(view.dtype) == buffers.at(buffer_of(view)).bytes &&
         !may_overlap_itself(view.layout);
}

ViewRef Tape::mirror(const View& view) const {
  return imaginary_view(*view.storage, ~buffer_of(view), view);
}

bool Tape::is_mirror(const View& view) const {
  return view.storage->trace == trace_ && view.storage->buffer < 0;
}

ViewRef Tape::add_buffer(DType dtype, const Shape& shape, int depth_made) {
  const int buffer =
      std::max(first_added_buffer, buffers.empty() ? 0 : buffers.rbegin()->first + 1);
  const ViewRef like = fresh(*backend, dtype, shape);
  if (like->layout.size() == 0) return like;
  ViewRef view = imaginary_view(*like->storage, buffer, *like);
  buffers.emplace(buffer, Buffer{.bytes = product(shape) * size_of(dtype),
                                 .memory = Memory::Device,
                                 .depth = depth_made,
                                 .whole = view,
                                 .writers = 1});
  return view;
}

}  // namespace strida::detail::transforms
