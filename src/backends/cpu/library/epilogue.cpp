#include "ir/library/epilogue.hpp"

#include <algorithm>
#include <atomic>
#include <forward_list>
#include <mutex>

#include "backends/cpu/kernel_loops/pieces.hpp"
#include "backends/cpu/library/calls.hpp"
#include "backends/cpu/library/matmul.hpp"

namespace strida::detail::cpu {
namespace {

KernelLoop once(const Kernel& kernel) {
  return {{{kernel, 0, 0}}, 1, std::vector<int64_t>(kernel.buffers.size()), ByPoint{}};
}

/// The first buffer of the steps that is like the result, which may be that itself.
size_t residual_of(const LibraryCall& call) {
  const auto is_alike = [&](const Operand& own) {
    return own.dtype == call.result().dtype && own.layout.size() == call.result().layout.size();
  };
  return std::find_if(call.operands.begin() + 2, call.operands.end(), is_alike) -
         call.operands.begin();
}

class ProductWithEpilogue final : public Thunk {
 public:
  ProductWithEpilogue(const LibraryCall& call, const Epilogue& epilogue)
      : product_(epilogue.product),
        dtype_(epilogue.product.result().dtype),
        result_buffer_(call.operands.size()),
        residual_buffer_(residual_of(call)),
        extents_(epilogue.kernel.extents),
        pieces_(once(epilogue.kernel), 0) {}

  void run(Queue& /*queue*/, std::byte* const* buffers, const uint64_t* arguments) override {
    std::byte* const result = buffers[result_buffer_];
    const auto finish = [&](void* first, int64_t rows, int64_t columns) {
      const int64_t position = (static_cast<std::byte*>(first) - result) / size_of(dtype_);
      pieces_.run(piece_at(position, rows, columns), 0, 1, buffers, arguments);
    };
    std::byte* const own[] = {buffers[0], buffers[1], result};
    const auto distance = reinterpret_cast<std::intptr_t>(buffers[residual_buffer_]) -
                          reinterpret_cast<std::intptr_t>(result);
    multiply_in_tiles(product_, dtype_, own, {std::cref(finish), distance});
  }

  size_t bytes() const override { return sizeof(*this) + pieces_.bytes(); }

 private:
  /// The thunk for a shape of piece. Threads look for these so often that a lock would slow them.
  struct Known {
    int64_t rows;
    int64_t columns;
    const CpuThunk* thunk;
    const Known* older;
  };

  Pieces::Piece piece_at(int64_t position, int64_t rows, int64_t columns) {
    IntList origin = extents_;
    for (size_t axis = origin.size(); axis-- > 0; position /= extents_[axis])
      origin[axis] = position % extents_[axis];
    for (const Known* known = newest_.load(); known != nullptr; known = known->older) {
      if (known->rows == rows && known->columns == columns) return {known->thunk, origin};
    }
    Shape sides = filled(extents_.size() - 2, 1);
    sides.push_back(rows);
    sides.push_back(columns);
    const std::lock_guard lock(mutex_);
    Pieces::Piece piece = pieces_.prepare(origin, sides);
    newest_.store(&known_.emplace_front(Known{rows, columns, piece.thunk, newest_.load()}));
    return piece;
  }

  Product product_;
  DType dtype_;
  size_t result_buffer_;
  size_t residual_buffer_;
  Shape extents_;
  Pieces pieces_;  ///< Their shapes depend on the threads that a run has.
  std::forward_list<Known> known_;
  std::atomic<const Known*> newest_ = nullptr;
  std::mutex mutex_;  ///< For adding to those.
};

}  // namespace

bool gains_from_epilogue(const LibraryCall& call) {
  // Its steps take a few rows at a time, and a small result stays in the cache anyway.
  constexpr int64_t fewest_columns = 64;
  constexpr int64_t fewest_in_a_matrix = 1 << 13;
  constexpr int64_t fewest_elements = 1 << 16;
  const LibraryCall plain = Epilogue(call).product;
  const Product::Matrix matrix = Product(plain).c;
  return matrix.rows > 1 && matrix.columns >= fewest_columns &&
         matrix.rows * matrix.columns >= fewest_in_a_matrix &&
         call.result().layout.size() >= fewest_elements && !uses_blas(plain);
}

std::unique_ptr<Thunk> prepare_epilogue(const LibraryCall& call) {
  return std::make_unique<ProductWithEpilogue>(call, Epilogue(call));
}

}  // namespace strida::detail::cpu
