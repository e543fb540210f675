#include "plan/evaluate.hpp"

#include <memory>
#include <unordered_map>

#include "core/per_thread.hpp"
#include "runtime/counters.hpp"
#include "runtime/submission.hpp"

namespace strida::detail {
namespace {

/// Gives a routine the address of each operand's first element.
class Shifted final : public Program {
 public:
  Shifted(const Routine& routine, Backend& backend) : program_(backend.prepare(routine)) {
    for (const Routine::Operand& operand : routine.operands)
      shifts_.push_back(operand.layout.offset() * size_of(operand.dtype));
  }

  void run(Queue& queue, std::byte* const* buffers, const uint64_t* arguments) override {
    SmallVector<std::byte*, 4> firsts;
    for (const int64_t shift : shifts_) firsts.push_back(*buffers++ + shift);
    program_->run(queue, firsts.data(), arguments);
  }

 private:
  std::unique_ptr<Program> program_;
  IntList shifts_;
};

/// A plan whose kernels are ready to launch.
class Executable {
 public:
  Executable(Plan plan, Backend& backend)
      : backend_(backend), temporaries_(std::move(plan.temporaries)) {
    for (Step& step : plan.steps) {
      launches_.push_back({step.routine ? std::make_unique<Shifted>(*step.routine, backend)
                                        : backend.prepare(step.kernel),
                           std::move(step.buffers),
                           std::move(step.arguments),
                           {}});
    }
    for (size_t i = 0; i < temporaries_.size(); ++i) {
      launches_[temporaries_[i].last_step].last_uses.push_back(i);
    }
  }

  size_t size() const { return launches_.size(); }

  void run(const Trace& trace, std::span<const Output> outputs) const {
    Queue& queue = current_queue(backend_);
    if (!trace.has_queued_memory()) return launch_all(queue, trace, outputs);
    Submission submission(queue);
    for (int entry = 0; entry < std::ssize(trace); ++entry) {
      if (const Node& node = trace.node(entry); node.view) submission.reads(*node.view);
    }
    for (const Output& output : outputs) submission.writes(*output.target);
    launch_all(queue, trace, outputs);
  }

 private:
  struct Launch {
    std::unique_ptr<Program> program;
    std::vector<Slot> buffers;
    std::vector<int> arguments;
    std::vector<size_t> last_uses;
    // Filled in for each run. Only one thread has this plan.
    mutable std::vector<std::byte*> addresses = std::vector<std::byte*>(buffers.size());
    mutable std::vector<uint64_t> values = std::vector<uint64_t>(arguments.size());
  };

  static void start(const Launch& launch, Queue& queue, const Trace& trace,
                    std::span<const Output> outputs, const Workspace* blocks) {
    std::byte** address = launch.addresses.data();
    for (const Slot slot : launch.buffers) {
      *address++ = slot.type == Slot::Type::Leaf     ? trace.node(slot.index).view->address
                   : slot.type == Slot::Type::Target ? outputs[slot.index].target->address
                                                     : blocks[slot.index].data();
    }
    uint64_t* value = launch.values.data();
    for (const int entry : launch.arguments) *value++ = trace.node(entry).bits;
    launch.program->run(queue, launch.addresses.data(), launch.values.data());
    count(counters.kernels_launched);
  }

  void launch_all(Queue& queue, const Trace& trace, std::span<const Output> outputs) const {
    if (temporaries_.empty()) {
      for (const Launch& launch : launches_) start(launch, queue, trace, outputs, nullptr);
      return;
    }
    std::vector<Workspace> blocks(temporaries_.size());
    size_t allocated = 0;
    for (size_t step = 0; step < launches_.size(); ++step) {
      const Launch& launch = launches_[step];
      for (; allocated < blocks.size() && temporaries_[allocated].first_step == step; ++allocated) {
        blocks[allocated] = {queue, temporaries_[allocated].bytes};
      }
      start(launch, queue, trace, outputs, blocks.data());
      for (const size_t done : launch.last_uses) blocks[done] = {};
    }
  }

  Backend& backend_;
  std::vector<Temporary> temporaries_;  ///< In order of first use.
  std::vector<Launch> launches_;
};

/// One thread's plans. Having its own spares a small call the cost of a lock.
class Evaluator {
 public:
  void evaluate(Backend& backend, std::span<const Output> outputs) {
    trace_.record(backend, outputs);
    try {
      if (const Known* known = find()) {
        known->executable.run(trace_, outputs);
      } else {
        plan_and_run(backend, outputs);
      }
    } catch (const IndexError&) {
      record_writes(outputs);  // The CPU stops at a bad index, part of the way through.
      throw;
    }
    record_writes(outputs);
  }

 private:
  static void record_writes(std::span<const Output> outputs) {
    for (const Output& output : outputs) {
      note_write(*output.target);
    }
  }

  /// About 8 MB of plans. Planning again costs microseconds, so a full cache simply starts over.
  static constexpr size_t capacity = size_t{1} << 20;
  static constexpr size_t weight_of_a_launch = 512;

  struct Known {
    Executable executable;
    std::span<const int64_t> key = {};
    Known* next = nullptr;  ///< The plan that followed it last time.
  };

  /// Programs loop, so the plan that came next before is tried first, which takes no hashing.
  Known* find() {
    if (last_ != nullptr && last_->next != nullptr &&
        WordsEqual()(last_->next->key, trace_.key())) {
      return last_ = last_->next;
    }
    const auto found = plans_.find(trace_.key());
    if (found == plans_.end()) return nullptr;
    if (last_ != nullptr) last_->next = &found->second;
    return last_ = &found->second;
  }

  [[gnu::noinline]] void plan_and_run(Backend& backend, std::span<const Output> outputs) {
    Executable executable(make_plan(trace_, outputs, backend.info()), backend);
    executable.run(trace_, outputs);
    keep(std::move(executable));
    trace_.shrink();
  }

  void keep(Executable executable) {
    const std::span<const int64_t> key = trace_.key();
    const size_t weight = 8 * key.size() + weight_of_a_launch * executable.size();
    if (weight > capacity) return;
    if (weight_ + weight > capacity) {
      plans_.clear();
      last_ = nullptr;
      weight_ = 0;
    }
    weight_ += weight;
    auto& [words, known] =
        *plans_.emplace(std::vector(key.begin(), key.end()), Known{std::move(executable)}).first;
    known.key = words;
  }

  Trace trace_;
  std::unordered_map<std::vector<int64_t>, Known, WordsHash, WordsEqual> plans_;
  size_t weight_ = 0;
  Known* last_ = nullptr;
};

}  // namespace

void evaluate(Backend& backend, std::span<const Output> outputs) {
  per_thread<Evaluator>().evaluate(backend, outputs);
}

}  // namespace strida::detail
