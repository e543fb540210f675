// Products with an epilogue.
#include "backends/cuda/libraries.hpp"

#ifdef STRIDA_CUBLAS_FOLDER
#include <cublasLt.h>

#include <numeric>

#include "backends/cuda/compute_type.hpp"
#include "backends/cuda/data_type.hpp"
#include "backends/cuda/places.hpp"
#include "ir/library/epilogue.hpp"
#include "ir/library/layers.hpp"
#include "runtime/registry.hpp"

namespace strida::detail::cuda {
namespace {

struct CublasLt {
  explicit CublasLt(const std::string& name)
      : library("cuBLASLt", places_of(name, STRIDA_CUBLAS_FOLDER, "cublas")) {}

  SharedLibrary library;
  STRIDA_IMPORT(cublasLtCreate);
  STRIDA_IMPORT(cublasLtGetStatusString);
  STRIDA_IMPORT(cublasLtMatmul);
  STRIDA_IMPORT(cublasLtMatmulAlgoGetHeuristic);
  STRIDA_IMPORT(cublasLtMatmulDescInit_internal);
  STRIDA_IMPORT(cublasLtMatmulDescSetAttribute);
  STRIDA_IMPORT(cublasLtMatmulPreferenceInit_internal);
  STRIDA_IMPORT(cublasLtMatmulPreferenceSetAttribute);
  STRIDA_IMPORT(cublasLtMatrixLayoutInit_internal);
  STRIDA_IMPORT(cublasLtMatrixLayoutSetAttribute);
};

const CublasLt* cublas_lt() {
  static const CublasLt* const found =
      load_optional<CublasLt>("STRIDA_CUBLASLT", text("libcublasLt.so.", CUBLAS_VER_MAJOR));
  return found;
}

void require_lt(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS)
    fail<DeviceError>("matmul", "cuBLASLt: ", cublas_lt()->cublasLtGetStatusString(status));
}

}  // namespace

/// The places of the operands of `scale * (a @ b) + residual + bias`, which is all that the library
/// can do within Strida's accuracy: its ReLU need not keep a NaN.
struct LinearEpilogue {
  /// Nothing if the epilogue has another form.
  static std::optional<LinearEpilogue> of(const LibraryCall& call, const Epilogue& epilogue) {
    const std::vector<Instruction>& steps = epilogue.kernel.instructions;
    const DType dtype = call.result().dtype;
    LinearEpilogue terms;
    // False unless it is an operand of a kind that has not come yet.
    const auto takes = [&](ScalarOp op, const Instruction* operand) {
      if (op == ScalarOp::Multiply && operand->type == Instruction::Type::Argument) {
        terms.scale = operand->item;
        return true;
      }
      if (is_half(dtype) && applies(*operand, ScalarOp::Cast))
        operand = &steps[operand->operands[0]];
      if (op != ScalarOp::Add || operand->type != Instruction::Type::Load ||
          operand->dtype != dtype || operand->access == epilogue.kernel.stores[0].access)
        return false;
      const Layout& layout = call.operands[operand->access.buffer].layout;
      const bool is_row = layout.size() == layout.shape().back();
      if (layout.size() !=
          (is_row ? call.result().layout.shape().back() : call.result().layout.size()))
        return false;
      std::optional<size_t>& term = is_row ? terms.bias : terms.residual;
      if (term) return false;
      term = operand->access.buffer;
      return true;
    };
    for (int value = epilogue.value; value != epilogue.sum;) {
      const Instruction& step = steps[value];
      // The library may fuse or reorder its steps, which only a rounding to 16 bits hides.
      if (terms.scale || (value != epilogue.value && !is_half(dtype)) || step.operands[1] == absent)
        return std::nullopt;
      if (takes(step.op, &steps[step.operands[1]])) {
        value = step.operands[0];
      } else if (takes(step.op, &steps[step.operands[0]])) {
        value = step.operands[1];
      } else {
        return std::nullopt;
      }
    }
    // Its kernels for a bias in float64 have half the speed, on an H100.
    return terms.bias && is_double(dtype) ? std::nullopt : std::optional(terms);
  }

  std::optional<size_t> scale;
  std::optional<size_t> bias;
  std::optional<size_t> residual;
};

/// The result is row-major, so the library computes its transpose, and a row to add is a column.
class Libraries::CublasLtProduct final : public Thunk {
 public:
  CublasLtProduct(Libraries& owner, const LibraryCall& call, const Gemm& gemm,
                  const Batches& batches, const LinearEpilogue& terms)
      : owner_(owner),
        batches_(batches),
        terms_(terms),
        dtype_(call.result().dtype),
        result_buffer_(call.operands.size()) {
    require_lt(cublas_lt()->cublasLtMatmulDescInit_internal(
        &how_, sizeof(how_), compute_type_of(call), data_type_of(compute_type(dtype_))));
    for (const std::vector<Operand>* buffers : {&call.operands, &call.results}) {
      for (const Operand& buffer : *buffers) alignment_ = std::gcd(alignment_, buffer.misalignment);
    }
    for (const Strides& strides : batches.calls.strides) {
      for (const int64_t stride : strides)
        alignment_ = std::gcd(alignment_, static_cast<int>(stride * size_of(dtype_) % alignment_));
    }
    set(CUBLASLT_MATMUL_DESC_TRANSA, gemm.transposes_first ? CUBLAS_OP_T : CUBLAS_OP_N);
    set(CUBLASLT_MATMUL_DESC_TRANSB, gemm.transposes_second ? CUBLAS_OP_T : CUBLAS_OP_N);
    if (terms.bias) set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
    const auto lay_out = [&](cublasLtMatrixLayoutOpaque_t& layout, int rows, int columns,
                             int leading, bool transposes, size_t buffer) {
      if (transposes) std::swap(rows, columns);
      require_lt(cublas_lt()->cublasLtMatrixLayoutInit_internal(
          &layout, sizeof(layout), data_type_of(dtype_), rows, columns, leading));
      if (batches.length == 1) return;
      const auto describe = [&](cublasLtMatrixLayoutAttribute_t name, auto value) {
        require_lt(
            cublas_lt()->cublasLtMatrixLayoutSetAttribute(&layout, name, &value, sizeof(value)));
      };
      describe(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<std::int32_t>(batches.length));
      describe(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, batches.steps[buffer]);
    };
    lay_out(first_, gemm.m, gemm.k, gemm.first_leading, gemm.transposes_first, 1);
    lay_out(second_, gemm.k, gemm.n, gemm.second_leading, gemm.transposes_second, 0);
    lay_out(result_, gemm.m, gemm.n, gemm.result_leading, false, 2);
  }

  /// False if the library has no kernel for it.
  bool choose() {
    const UseContext use(owner_.context_);
    const OutsideCapture outside;
    std::call_once(owner_.cublas_lt_.opened, [&] {
      cublasLtHandle_t made = nullptr;
      require_lt(cublas_lt()->cublasLtCreate(&made));
      owner_.cublas_lt_.handle = made;
    });
    cublasLtMatmulPreferenceOpaque_t wishes;
    require_lt(cublas_lt()->cublasLtMatmulPreferenceInit_internal(&wishes, sizeof(wishes)));
    const auto wish = [&](cublasLtMatmulPreferenceAttributes_t name, auto value) {
      require_lt(
          cublas_lt()->cublasLtMatmulPreferenceSetAttribute(&wishes, name, &value, sizeof(value)));
    };
    wish(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t{32} << 20);
    // Partial sums stay in float32.
    wish(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
    for (const auto name :
         {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
          CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES})
      wish(name, alignment_);
    // The library takes the row's alignment from this address, which it does not read.
    if (terms_.bias)
      set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, static_cast<std::uintptr_t>(alignment_));
    int found = 0;
    return cublas_lt()->cublasLtMatmulAlgoGetHeuristic(handle(), &how_, &first_, &second_, &result_,
                                                       &result_, &wishes, 1, &choice_,
                                                       &found) == CUBLAS_STATUS_SUCCESS &&
           found == 1;
  }

  std::vector<size_t> workspace_bytes() const override {
    return {std::max<size_t>(choice_.workspaceSize, 1)};
  }

  void run(Queue& queue, std::byte* const* buffers, const uint64_t* arguments) override {
    const UseContext use(owner_.context_);
    if (terms_.bias) set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, buffers[*terms_.bias]);
    for (int64_t call = 0; call < product(batches_.calls.extents); ++call) {
      const auto start = [&](size_t buffer, size_t role) {
        return buffers[buffer] + batches_.calls.offset(role, call) * size_of(dtype_);
      };
      require_lt(cublas_lt()->cublasLtMatmul(
          handle(), &how_, terms_.scale ? &arguments[*terms_.scale] : blas_factor(dtype_, true),
          start(1, 1), &first_, start(0, 0), &second_,
          blas_factor(dtype_, terms_.residual.has_value()),
          start(terms_.residual.value_or(result_buffer_), 2), &result_, start(result_buffer_, 2),
          &result_, &choice_.algo, buffers[result_buffer_ + 1], choice_.workspaceSize,
          static_cast<cudaStream_t>(queue.native().handle())));
    }
  }

  size_t bytes() const override { return sizeof(*this); }

 private:
  cublasLtHandle_t handle() const {
    return static_cast<cublasLtHandle_t>(owner_.cublas_lt_.handle);
  }

  template <class T>
  void set(cublasLtMatmulDescAttributes_t name, T value) {
    require_lt(cublas_lt()->cublasLtMatmulDescSetAttribute(
        &how_, name, static_cast<const void*>(&value), sizeof(T)));
  }

  Libraries& owner_;
  Batches batches_;  ///< Of the two factors and the result.
  LinearEpilogue terms_;
  DType dtype_;
  size_t result_buffer_;
  int alignment_ = tensor_core_bytes;  ///< That all the buffers have.
  cublasLtMatmulDescOpaque_t how_{};
  cublasLtMatrixLayoutOpaque_t first_{};
  cublasLtMatrixLayoutOpaque_t second_{};
  cublasLtMatrixLayoutOpaque_t result_{};
  cublasLtMatmulHeuristicResult_t choice_{};
};

namespace {

/// For a scale of zero the library may skip the product, and so lose its NaNs. The product is then
/// stored, so scaled that it cannot overflow, and a kernel does the epilogue.
class ScaledProduct final : public Thunk {
 public:
  ScaledProduct(Epilogue epilogue, std::unique_ptr<Thunk> whole, std::unique_ptr<Thunk> product)
      : epilogue_(std::move(epilogue)), whole_(std::move(whole)), product_(std::move(product)) {}

  std::vector<size_t> workspace_bytes() const override {
    return std::max(whole_->workspace_bytes(), product_->workspace_bytes());
  }

  void run(Queue& queue, std::byte* const* buffers, const uint64_t* arguments) override {
    const bool is_wide = is_double(epilogue_.product.result().dtype);
    if (arguments[0] << (is_wide ? 1 : 33) != 0) return whole_->run(queue, buffers, arguments);
    if (!steps_) steps_ = queue.backend().prepare(epilogue_.kernel);
    const uint64_t tiny =
        is_wide ? std::bit_cast<uint64_t>(0x1p-1000) : std::bit_cast<std::uint32_t>(0x1p-120F);
    product_->run(queue, buffers, &tiny);
    steps_->run(queue, buffers, arguments);
  }

  size_t bytes() const override { return sizeof(*this) + whole_->bytes() + product_->bytes(); }

 private:
  Epilogue epilogue_;
  std::unique_ptr<Thunk> whole_;
  std::unique_ptr<Thunk> product_;
  std::unique_ptr<Thunk> steps_;  ///< Made on first need.
};

}  // namespace

std::unique_ptr<Thunk> Libraries::prepare_gemm_epilogue(const LibraryCall& call) {
  // Some of its kernels have a grid's third axis for them.
  constexpr int64_t most_matrices = 65535;
  const Epilogue epilogue(call);
  const std::optional<LinearEpilogue> terms = LinearEpilogue::of(call, epilogue);
  const Product product(epilogue.product);
  const std::optional<Gemm> gemm = Gemm::of(product);
  const Batches batches(product.stack);
  if (!terms || !gemm || !gemm->swaps || batches.length > most_matrices || cublas_lt() == nullptr)
    return nullptr;
  const int unit = is_half(call.result().dtype) ? tensor_core_bytes / 2 : 1;
  if (gemm->m % unit != 0 || gemm->k % unit != 0) return nullptr;
  const auto thunk_for = [&](const LinearEpilogue& own) {
    auto thunk = std::make_unique<CublasLtProduct>(*this, call, *gemm, batches, own);
    return thunk->choose() ? std::move(thunk) : nullptr;
  };
  std::unique_ptr<Thunk> whole = thunk_for(*terms);
  if (!whole || !terms->scale) return whole;
  std::unique_ptr<Thunk> scaled = thunk_for({terms->scale, {}, {}});
  return scaled ? std::make_unique<ScaledProduct>(epilogue, std::move(whole), std::move(scaled))
                : nullptr;
}

}  // namespace strida::detail::cuda
#else
std::unique_ptr<strida::detail::Thunk> strida::detail::cuda::Libraries::prepare_gemm_epilogue(
    const LibraryCall& /*call*/) {
  return nullptr;
}
#endif
