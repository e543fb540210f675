#include "backends/cpu/interpreter/thunk.hpp"

#include "backends/cpu/interpreter/interpreter.hpp"
#include "backends/cpu/interpreter/one_pass.hpp"
#include "backends/cpu/schedule/complex_products.hpp"
#include "backends/cpu/schedule/narrow_sums.hpp"
#include "backends/cpu/schedule/wide_masks.hpp"
#include "core/heap_bytes.hpp"
#include "ir/jam.hpp"
#include "ir/weights.hpp"
#include "runtime/thread_pool.hpp"

namespace strida::detail::cpu {
namespace {

class Interpreted final : public CpuThunk {
 public:
  explicit Interpreted(const Kernel& kernel)
      : code_(kernel),
        kernel_(code_.blocking.threads != 0 ? kernel : Kernel{}),
        workspace_(kernel.buffers.size()) {}

  std::vector<size_t> workspace_bytes() const override {
    if (code_.blocking.splits == 1) return {};
    return {code_.blocking.tile_count * code_.blocking.splits * Interpreter::split_bytes(code_)};
  }

  void run(Queue& /*queue*/, std::byte* const* buffers, const uint64_t* arguments) override {
    if (code_.blocking.threads != 0 && code_.blocking.threads != threads())
      code_ = Bytecode(kernel_);
    const int64_t tiles = code_.blocking.tile_count;
    if (code_.blocking.splits > 1) {
      run_split(buffers, arguments);
    } else if (code_.blocking.relays) {
      Relay relay;
      run_tasks(std::min<int64_t>(threads_here(), tiles),
                [&](int64_t) { Interpreter(code_, buffers, arguments).run_relayed(relay); });
    } else if (tiles <= code_.blocking.tiles_in_a_task) {
      Interpreter(code_, buffers, arguments).run_tiles(0, tiles);
    } else {
      const int64_t tasks = task_count(ceil_div(tiles, code_.blocking.tiles_in_a_task));
      const auto start_of = [&](int64_t task) {
        return static_cast<int64_t>(Int128{tiles} * task / tasks);
      };
      run_tasks(tasks, [&](int64_t task) {
        Interpreter(code_, buffers, arguments).run_tiles(start_of(task), start_of(task + 1));
      });
    }
  }

  void run_alone(std::byte* const* buffers, const uint64_t* arguments,
                 const Errands& errands) const override {
    errands.copy();
    Interpreter(code_, buffers, arguments).run_tiles(0, code_.blocking.tile_count);
  }

  size_t bytes() const override {
    return sizeof(*this) + code_.bytes() + heap_bytes(kernel_.index_exprs, kernel_.instructions);
  }

  std::string describe(const Kernel& kernel) const override {
    return code_.blocking.describe(kernel);
  }

 private:
  void run_split(std::byte* const* buffers, const uint64_t* arguments) const {
    const int64_t tiles = code_.blocking.tile_count;
    const int64_t splits = code_.blocking.splits;
    const size_t bytes = Interpreter::split_bytes(code_);
    std::byte* const saved = buffers[workspace_];
    run_tasks(tiles * splits, [&](int64_t task) {
      Interpreter(code_, buffers, arguments)
          .run_split(task / splits, task % splits, &saved[task * bytes]);
    });
    Interpreter joiner(code_, buffers, arguments);
    for (int64_t tile = 0; tile < tiles; ++tile)
      joiner.join_splits(tile, &saved[tile * splits * bytes]);
  }

  Bytecode code_;
  Kernel kernel_;     ///< Kept only if a new thread count calls for new code.
  size_t workspace_;  ///< The number of the buffer for what the splits save.
};

}  // namespace

std::unique_ptr<CpuThunk> thunk_for(Kernel kernel) {
  for (Instruction& step : kernel.instructions) {
    if (step.op == ScalarOp::Term) step.op = ScalarOp::Multiply;
  }
  jam_streams(kernel);
  if (std::optional<Kernel> joined = jam_parts(kernel, JamFor::Cores)) kernel = std::move(*joined);
  if (std::optional<Kernel> rows = jam_weights(kernel, JamFor::Cores)) kernel = std::move(*rows);
  join_complex_products(kernel);
  widen_masks(kernel);
  narrow_sums(kernel);
  if (auto direct = prepare_one_pass(kernel)) return direct;
  return std::make_unique<Interpreted>(kernel);
}

}  // namespace strida::detail::cpu
