#include "backends/cuda/libraries.hpp"

#ifdef STRIDA_CUFFT_FOLDER
#include <cufft.h>

#include <algorithm>

#include "backends/cuda/places.hpp"

namespace strida::detail::cuda {
namespace {

struct Cufft {
  explicit Cufft(const std::string& name)
      : library("cuFFT", places_of(name, STRIDA_CUFFT_FOLDER, "cufft")) {}

  SharedLibrary library;
  STRIDA_IMPORT(cufftCreate);
  STRIDA_IMPORT(cufftDestroy);
  STRIDA_IMPORT(cufftExecC2C);
  STRIDA_IMPORT(cufftExecC2R);
  STRIDA_IMPORT(cufftExecD2Z);
  STRIDA_IMPORT(cufftExecR2C);
  STRIDA_IMPORT(cufftExecZ2D);
  STRIDA_IMPORT(cufftExecZ2Z);
  STRIDA_IMPORT(cufftMakePlanMany64);
  STRIDA_IMPORT(cufftSetAutoAllocation);
  STRIDA_IMPORT(cufftSetStream);
  STRIDA_IMPORT(cufftSetWorkArea);
};

const Cufft* cufft() {
  static const Cufft* const found =
      load_optional<Cufft>("STRIDA_CUFFT", text("libcufft.so.", CUFFT_VER_MAJOR));
  return found;
}

void require(cufftResult status) {
  if (status == CUFFT_ALLOC_FAILED) fail<OutOfMemory>("fft", "cuFFT has no room for a plan");
  if (status != CUFFT_SUCCESS)
    fail<DeviceError>("fft", "cuFFT failed with code ", static_cast<int>(status));
}

/// It owns its plan, so the cache of Strida's plans bounds those of cuFFT.
class CufftTransform final : public Thunk {
 public:
  CufftTransform(Context& context, const LibraryCall& call)
      : context_(context), passes_(passes_of(call)), is_double_(is_double(call.result().dtype)) {
    const UseContext use(context_);
    const OutsideCapture outside;
    require(cufft()->cufftCreate(&plan_));
    const cufftResult status = make_plan();
    if (status != CUFFT_SUCCESS) cufft()->cufftDestroy(plan_);
    require(status);
  }

  CufftTransform(const CufftTransform&) = delete;
  CufftTransform& operator=(const CufftTransform&) = delete;
  ~CufftTransform() override {
    if (is_captured_) return;  // A user's graph may read its tables at any time.
    try {
      const UseContext use(context_);
      const OutsideCapture outside;
      cufft()->cufftDestroy(plan_);
    } catch (const DeviceError&) {
      // The driver has shut down at exit, or this process was forked.
    }
  }

  std::vector<size_t> workspace_bytes() const override {
    std::vector<size_t> sizes = {std::max<size_t>(work_bytes_, 1)};
    if (form() == FftForm::ToReal) sizes.push_back(passes_[0].outer * row_bytes());
    return sizes;
  }

  void run(Queue& queue, std::byte* const* buffers, const uint64_t* /*arguments*/) override {
    const UseContext use(context_);
    const Cufft& api = *cufft();
    is_captured_ |= queue.is_capturing();
    auto* const stream = static_cast<CUstream>(queue.native().handle());
    require(api.cufftSetStream(plan_, stream));
    require(api.cufftSetWorkArea(plan_, buffers[2]));
    void* from =
        form() == FftForm::ToReal ? hermitian_copy(buffers[0], buffers[3], stream) : buffers[0];
    const auto execute = [&]<class In, class Out, class... Rest>(
                             cufftResult (*function)(cufftHandle, In*, Out*, Rest...),
                             auto... rest) {
      require(function(plan_, static_cast<In*>(from), reinterpret_cast<Out*>(buffers[1]), rest...));
    };
    if (form() == FftForm::FromReal)
      return is_double_ ? execute(api.cufftExecD2Z) : execute(api.cufftExecR2C);
    if (form() == FftForm::ToReal)
      return is_double_ ? execute(api.cufftExecZ2D) : execute(api.cufftExecC2R);
    const int sign = form() == FftForm::Forward ? CUFFT_FORWARD : CUFFT_INVERSE;
    return is_double_ ? execute(api.cufftExecZ2Z, sign) : execute(api.cufftExecC2C, sign);
  }

  /// cuFFT does not say what a plan holds. At this size a thread keeps at most 64.
  size_t bytes() const override { return size_t{128} << 10; }

 private:
  FftForm form() const { return passes_[0].form; }
  int64_t part_bytes() const { return is_double_ ? 8 : 4; }
  int64_t row_bytes() const { return (passes_[0].length / 2 + 1) * 2 * part_bytes(); }

  cufftResult make_plan() {
    constexpr cufftType types[2][4] = {{CUFFT_C2C, CUFFT_C2C, CUFFT_R2C, CUFFT_C2R},
                                       {CUFFT_Z2Z, CUFFT_Z2Z, CUFFT_D2Z, CUFFT_Z2D}};
    std::vector<long long> lengths;
    for (const FftPass& pass : passes_) lengths.insert(lengths.begin(), pass.length);
    const int64_t inner = passes_[0].inner;
    // With no embedding, the transforms are dense and one after another.
    long long* embedding = inner == 1 ? nullptr : lengths.data();
    const cufftResult status = cufft()->cufftSetAutoAllocation(plan_, 0);
    if (status != CUFFT_SUCCESS) return status;
    return cufft()->cufftMakePlanMany64(plan_, static_cast<int>(lengths.size()), lengths.data(),
                                        embedding, inner, 1, embedding, inner, 1,
                                        types[is_double_ ? 1 : 0][static_cast<int>(form())],
                                        passes_.back().outer * inner, &work_bytes_);
  }

  /// cuFFT may overwrite what it makes a real signal of, and needs the ends of each row to be real.
  void* hermitian_copy(std::byte* from, std::byte* to, CUstream stream) const {
    static auto* const clear =
        driver().library.find<decltype(cuMemsetD2D32Async)>("cuMemsetD2D32Async");
    const auto address = [](std::byte* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); };
    const FftPass& pass = passes_[0];
    check("fft",
          driver().cuMemcpyAsync(address(to), address(from), pass.outer * row_bytes(), stream));
    for (const int64_t k : {int64_t{0}, pass.length / 2}) {
      if (k != 0 && pass.length % 2 != 0) continue;
      check("fft", clear(address(to + (2 * k + 1) * part_bytes()), row_bytes(), 0, part_bytes() / 4,
                         pass.outer, stream));
    }
    return to;
  }

  Context& context_;
  std::vector<FftPass> passes_;
  bool is_double_;
  bool is_captured_ = false;
  cufftHandle plan_ = 0;
  size_t work_bytes_ = 0;
};

}  // namespace

bool cufft_takes(std::span<const FftPass> passes) {
  // A plan has one batch axis, which is before its own or after them.
  const bool is_one_batch =
      passes[0].inner == 1 || (passes.back().outer == 1 && passes[0].is_complex());
  return is_one_batch && passes[0].length > 1 && cufft() != nullptr;
}

std::unique_ptr<Thunk> Libraries::prepare_transform(const LibraryCall& call) {
  return cufft_takes(passes_of(call)) ? std::make_unique<CufftTransform>(context_, call) : nullptr;
}

}  // namespace strida::detail::cuda
#else
namespace strida::detail::cuda {

bool cufft_takes(std::span<const FftPass> /*passes*/) { return false; }
std::unique_ptr<Thunk> Libraries::prepare_transform(const LibraryCall& /*call*/) { return nullptr; }

}  // namespace strida::detail::cuda
#endif
