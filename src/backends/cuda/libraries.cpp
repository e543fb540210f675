#include "backends/cuda/libraries.hpp"

#include "backends/cuda/cub_sort.hpp"
#include "ir/library/epilogue.hpp"
#include "runtime/registry.hpp"

namespace strida::detail::cuda {
namespace {

struct Cub {
  explicit Cub(const std::string& name) : library("CUB's sort", {name}) {}

  SharedLibrary library;
  STRIDA_IMPORT(strida_cub_sort_1);
};

const Cub* cub() {
  static const Cub* const found =
      load_optional<Cub>("STRIDA_CUB", plugin_folder() + "/libstrida_cub.so");
  return found;
}

class CubSort final : public Thunk {
 public:
  CubSort(Context& context, const LibraryCall& call)
      : context_(context),
        bits_(unpack<SortedBits>(call.attributes)),
        rows_(call.result().layout.shape()[0]),
        length_(call.result().layout.shape()[1]),
        key_bytes_(size_of(call.result().dtype)) {}

  /// Finds the workspace's size. False if the library has no code for this GPU.
  bool measure() {
    const UseContext use(context_);
    const OutsideCapture outside;
    return sort(nullptr, nullptr, nullptr, nullptr) == nullptr;
  }

  std::vector<size_t> workspace_bytes() const override { return {workspace_bytes_}; }

  void run(Queue& queue, std::byte* const* buffers, const uint64_t* /*arguments*/) override {
    const UseContext use(context_);
    for (int64_t row = 0; row < rows_; ++row) {
      const int64_t skip = row * length_ * key_bytes_;
      const char* error =
          sort(buffers[2], buffers[0] + skip, buffers[1] + skip, queue.native().handle());
      if (error != nullptr) fail<DeviceError>("sort", error);
    }
  }

  size_t bytes() const override { return sizeof(*this); }

 private:
  const char* sort(void* workspace, const void* keys, void* sorted, void* stream) {
    return cub()->strida_cub_sort_1(workspace, &workspace_bytes_, keys, sorted, length_, key_bytes_,
                                    bits_.first, bits_.last, stream);
  }

  Context& context_;
  SortedBits bits_;
  int64_t rows_;
  int64_t length_;
  int key_bytes_;
  size_t workspace_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Thunk> Libraries::prepare(const LibraryCall& call) {
  if (call.op == &sort_op) return prepare_sort(call);
  if (call.op == &fft_op) return prepare_transform(call);
  if (call.op == &lapack_op) return prepare_lapack(call);
  if (attends(call) || call.op == &convolution_op) return prepare_layer(call);
  if (call.op == &gemm_epilogue_op) return prepare_gemm_epilogue(call);
  return call.op == &gemm_op ? prepare_matmul(call) : nullptr;
}

const char* Libraries::name_for(const LibraryCall& call) {
  // These two take milliseconds to prepare.
  if (call.op == &fft_op) return cufft_takes(passes_of(call)) ? "cuFFT" : nullptr;
  if (call.op == &lapack_op) return "cuSOLVER";
  if (!prepare(call)) return nullptr;
  if (call.op == &gemm_epilogue_op) return "cuBLASLt";
  return call.op == &sort_op ? "CUB" : call.op == &gemm_op ? "cuBLAS" : "cuDNN";
}

std::unique_ptr<Thunk> Libraries::prepare_sort(const LibraryCall& call) {
  // CUB takes a row at a time, in several launches, so only a long one fills the GPU.
  const Shape& shape = call.result().layout.shape();
  if (shape[1] < (shape[0] == 1 ? 1 << 18 : 1 << 21) || cub() == nullptr) return nullptr;
  auto thunk = std::make_unique<CubSort>(context_, call);
  return thunk->measure() ? std::move(thunk) : nullptr;
}

}  // namespace strida::detail::cuda
