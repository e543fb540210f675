#include "backends/cuda/repeats.hpp"

#include <algorithm>
#include <array>

namespace strida::detail::cuda {
namespace {

class RepeatingThunk final : public Thunk {
 public:
  RepeatingThunk(std::unique_ptr<Thunk> thunk, size_t buffers, Backend& backend)
      : thunk_(std::move(thunk)),
        address_count_(buffers + thunk_->workspace_bytes().size()),
        backend_(backend) {}

  std::vector<size_t> workspace_bytes() const override { return thunk_->workspace_bytes(); }

  void run(Queue& queue, std::byte* const* buffers, const uint64_t* arguments) override {
    // A graph cannot be launched into another, whether that is the user's or a compiled function's.
    if (is_captured(queue)) return thunk_->run(queue, buffers, arguments);
    Repeat& repeat = repeat_of({buffers, address_count_});
    if (++repeat.runs == runs_before_a_graph) repeat.graph = graph_of(queue, buffers);
    repeat.graph ? repeat.graph->launch(queue) : thunk_->run(queue, buffers, arguments);
  }

  size_t bytes() const override { return sizeof(*this) + thunk_->bytes(); }

 private:
  /// By then the runs have cost about what it takes to build one.
  static constexpr int runs_before_a_graph = 16;

  struct Repeat {
    std::vector<std::byte*> addresses;
    int64_t runs = 0;
    std::unique_ptr<CommandGraph> graph;
  };

  static bool is_captured(Queue& queue) {
    auto* const stream = static_cast<CUstream>(queue.native().handle());
    return stream != nullptr && CaptureInfo(stream).status != CU_STREAM_CAPTURE_STATUS_NONE;
  }

  /// Null if the device has no room for it: the run's own memory has been taken already.
  std::unique_ptr<CommandGraph> graph_of(Queue& queue, std::byte* const* buffers) {
    try {
      std::unique_ptr<CommandGraph> graph = backend_.make_graph(queue, false);
      graph->add(*thunk_, buffers, nullptr, {});
      graph->finish(std::array<size_t, 1>{0});
      return graph;
    } catch (const OutOfMemory&) {
      return nullptr;
    }
  }

  /// New addresses take the place of those that have gone unused for longest.
  Repeat& repeat_of(std::span<std::byte* const> addresses) {
    auto* found = std::ranges::find_if(repeats_, [&](const Repeat& known) {
      return std::ranges::equal(known.addresses, addresses);
    });
    if (found == repeats_.end()) {
      (--found)->addresses.assign(addresses.begin(), addresses.end());
      found->runs = 0;
      found->graph.reset();
    }
    std::rotate(repeats_.begin(), found, found + 1);
    return repeats_.front();
  }

  std::unique_ptr<Thunk> thunk_;
  size_t address_count_;
  Backend& backend_;
  std::array<Repeat, 8> repeats_;
};

}  // namespace

std::unique_ptr<Thunk> with_graphs_for_repeats(std::unique_ptr<Thunk> thunk, size_t buffers,
                                               Backend& backend) {
  return std::make_unique<RepeatingThunk>(std::move(thunk), buffers, backend);
}

}  // namespace strida::detail::cuda
