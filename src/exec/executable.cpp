#include "exec/executable.hpp"

#include <algorithm>

#include "core/heap_bytes.hpp"
#include "runtime/counters.hpp"
#include "runtime/interrupt.hpp"

namespace strida::detail {
namespace {

/// A launch of more than one task polls for itself.
constexpr size_t launches_between_polls = 4;

/// Gives a library call the address of each operand's first element.
class Shifted final : public Thunk {
 public:
  Shifted(const LibraryCall& call, Backend& backend) : thunk_(backend.prepare(call)) {
    for (const LibraryCall::Operand& operand : call.operands)
      shifts_.push_back(operand.layout.offset() * size_of(operand.dtype));
  }

  void run(Queue& queue, std::byte* const* buffers, const uint64_t* arguments) override {
    SmallVector<std::byte*, 4> firsts;
    for (const int64_t shift : shifts_) firsts.push_back(*buffers++ + shift);
    thunk_->run(queue, firsts.data(), arguments);
  }

  size_t bytes() const override { return sizeof(*this) + thunk_->bytes(); }

 private:
  std::unique_ptr<Thunk> thunk_;
  IntList shifts_;
};

}  // namespace

Executable::Executable(Plan plan, Backend& backend)
    : backend_(&backend), temporaries_(std::move(plan.temporaries)) {
  launches_.reserve(plan.steps.size());
  for (Step& step : plan.steps) {
    addresses_.resize(std::max(addresses_.size(), step.buffers.size()));
    values_.resize(std::max(values_.size(), step.arguments.size()));
    launches_.push_back(
        {step.call ? std::make_unique<Shifted>(*step.call, backend) : backend.prepare(step.kernel),
         std::move(step.buffers),
         std::move(step.arguments),
         {}});
  }
  for (size_t i = 0; i < temporaries_.size(); ++i)
    launches_[temporaries_[i].last_step].last_uses.push_back(i);
}

size_t Executable::bytes() const {
  size_t total = sizeof(*this) + heap_bytes(temporaries_, launches_, addresses_, values_);
  for (const Launch& launch : launches_)
    total += launch.thunk->bytes() + heap_bytes(launch.buffers, launch.arguments, launch.last_uses);
  return total;
}

[[gnu::flatten]] void Executable::run(const GraphKey& graph_key, std::span<const Output> outputs) {
  Queue& queue = current_queue(*backend_);
  if (!graph_key.has_queued_memory()) return launch_all(queue, graph_key, outputs);
  Submission submission(queue);
  for (int entry = 0; entry < std::ssize(graph_key); ++entry) {
    if (const Node& node = graph_key.node(entry); node.view) submission.reads(*node.view);
  }
  for (const Output& output : outputs) submission.writes(*output.target);
  launch_all(queue, graph_key, outputs);
}

void Executable::launch_all(Queue& queue, const GraphKey& graph_key,
                            std::span<const Output> outputs) {
  size_t step = 0;
  try {
    std::vector<Workspace> blocks(temporaries_.size());
    for (size_t allocated = 0; step < launches_.size(); ++step) {
      if (step % launches_between_polls == launches_between_polls - 1) poll_interrupt();
      for (; allocated < blocks.size() && temporaries_[allocated].first_step == step; ++allocated)
        blocks[allocated] = {queue, temporaries_[allocated].bytes};
      start(launches_[step], queue, graph_key, outputs, blocks.data());
      for (const size_t done : launches_[step].last_uses) blocks[done] = {};
    }
  } catch (const OutOfMemory&) {
    note_writes(step, outputs);  // A launch takes its memory before it writes.
    throw;
  } catch (...) {
    note_writes(step + 1, outputs);
    throw;
  }
  for (const Output& output : outputs) note_write(output.written());
}

void Executable::start(const Launch& launch, Queue& queue, const GraphKey& graph_key,
                       std::span<const Output> outputs, const Workspace* blocks) {
  std::byte** address = addresses_.data();
  for (const Slot slot : launch.buffers) {
    *address++ = slot.type == Slot::Type::Leaf     ? graph_key.node(slot.index).view->address
                 : slot.type == Slot::Type::Target ? outputs[slot.index].target->address
                                                   : blocks[slot.index].data();
  }
  uint64_t* value = values_.data();
  for (const int entry : launch.arguments) *value++ = graph_key.node(entry).bits;
  launch.thunk->run(queue, addresses_.data(), values_.data());
  count(counters.kernels_launched);
}

[[gnu::noinline]] void Executable::note_writes(size_t launches,
                                               std::span<const Output> outputs) const {
  for (const Launch& launch : std::span(launches_).first(launches)) {
    for (const Slot slot : launch.buffers) {
      if (slot.type == Slot::Type::Target) note_write(outputs[slot.index].written());
    }
  }
}

}  // namespace strida::detail
