#include "ir/library/epilogue.hpp"

#include "backends/cpu/library/blas.hpp"
#include "backends/cpu/library/calls.hpp"
#include "backends/cpu/library/matmul.hpp"
#include "core/heap_bytes.hpp"

namespace strida::detail::cpu {
namespace {

class ProductWithEpilogue final : public Thunk {
 public:
  ProductWithEpilogue(const Epilogue& epilogue, size_t result_buffer)
      : product_(epilogue.product),
        dtype_(epilogue.product.result().dtype),
        result_buffer_(result_buffer),
        steps_(epilogue.steps) {
    for (const Epilogue::Step& step : steps_) {
      loops_.push_back(step.operand == Epilogue::Operand::Number
                           ? find_uniform_loop(step.op, dtype_)
                           : find_loop(step.op, dtype_, dtype_));
    }
  }

  void run(Queue& /*queue*/, std::byte* const* buffers, const uint64_t* arguments) override {
    std::byte* const result = buffers[result_buffer_];
    const int64_t pitch = product_.c.columns * size_of(dtype_);
    const auto finish = [&](void* first, int64_t rows, int64_t columns) {
      int64_t at = static_cast<std::byte*>(first) - result;
      for (const int64_t left = at % pitch; rows-- > 0; at += pitch) {
        for (size_t i = 0; i < steps_.size(); ++i) {
          const Epilogue::Step& step = steps_[i];
          const void* operand =
              step.operand == Epilogue::Operand::Number
                  ? static_cast<const void*>(&arguments[step.place])
                  : buffers[step.place] + (step.operand == Epilogue::Operand::Row ? left : at);
          loops_[i](result + at, result + at, operand, nullptr, columns);
        }
      }
    };
    std::byte* const own[] = {buffers[0], buffers[1], result};
    multiply(product_, dtype_, own, std::cref(finish));
  }

  size_t bytes() const override { return sizeof(*this) + heap_bytes(steps_, loops_); }

 private:
  Product product_;
  DType dtype_;
  size_t result_buffer_;
  std::vector<Epilogue::Step> steps_;
  std::vector<ElementLoop> loops_;
};

}  // namespace

bool gains_from_epilogue(const LibraryCall& call) {
  // Its steps take a row at a time, and a small result stays in the cache anyway.
  constexpr int64_t fewest_columns = 64;
  constexpr int64_t fewest_elements = 1 << 16;
  // To pack long operands again for each of OpenBLAS's small patches costs more than a pass.
  constexpr int64_t deepest_for_blas = 128;
  const LibraryCall plain = Epilogue(call).product;
  const Product product(plain);
  return product.c.columns >= fewest_columns && call.result().layout.size() >= fewest_elements &&
         (product.a.columns <= deepest_for_blas || !uses_blas(plain));
}

std::unique_ptr<Thunk> prepare_epilogue(const LibraryCall& call) {
  // A library that cannot be loaded is reported before anything runs.
  blas_multiplies(call.result().dtype);
  return std::make_unique<ProductWithEpilogue>(Epilogue(call), call.operands.size());
}

}  // namespace strida::detail::cpu
