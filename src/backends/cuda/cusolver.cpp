#include "backends/cuda/libraries.hpp"

#ifdef STRIDA_CUSOLVER_FOLDER
#include <cusolverDn.h>

#include <algorithm>

#include "backends/cuda/data_type.hpp"
#include "backends/cuda/places.hpp"
#include "ir/library/product.hpp"

namespace strida::detail::cuda {
namespace {

struct Cusolver {
  explicit Cusolver(const std::string& name)
      : library("cuSOLVER", places_of(name, STRIDA_CUSOLVER_FOLDER, "cusolver")) {}

  /// Calls one of its functions, or of the cuBLAS that it has loaded. They come in four dtypes
  /// that differ only in what their pointers point to, so they are found by name.
  template <class... Arguments>
  void call(const std::string& name, Arguments... arguments) const {
    const int status = library.find<int(Arguments...)>(name.c_str())(arguments...);
    if (status != 0) fail<DeviceError>("linalg", name, " failed with code ", status);
  }

  SharedLibrary library;
};

const Cusolver* cusolver() {
  static const Cusolver* const found =
      load_optional<Cusolver>("STRIDA_CUSOLVER", text("libcusolver.so.", CUSOLVER_VER_MAJOR));
  return found;
}

}  // namespace

class Libraries::CusolverCall final : public Thunk {
 public:
  CusolverCall(Libraries& owner, const LibraryCall& call) : owner_(owner), call_(call) {
    const UseContext use(owner_.context_);
    const OutsideCapture outside;
    const std::lock_guard lock(owner_.solver_.mutex);
    if (owner_.solver_.handle == nullptr)
      cusolver()->call("cusolverDnCreate", &owner_.solver_.handle);
    if (owner_.solver_.blas == nullptr) cusolver()->call("cublasCreate_v2", &owner_.solver_.blas);
    if (owner_.solver_.params == nullptr)
      cusolver()->call("cusolverDnCreateParams", &owner_.solver_.params);
    measure();
  }

  std::vector<size_t> workspace_bytes() const override {
    return {std::max({work_bytes_, static_cast<size_t>(work_) * size_of(call_.dtype), size_t{1}})};
  }

  void run(Queue& queue, std::byte* const* buffers, const uint64_t* /*arguments*/) override {
    if (queue.is_capturing())
      fail<DeviceError>(info(call_.asked.routine).name,
                        "cuSOLVER waits for the GPU, so it cannot be captured");
    const UseContext use(owner_.context_);
    const std::lock_guard lock(owner_.solver_.mutex);
    void* stream = queue.native().handle();
    cusolver()->call("cusolverDnSetStream", owner_.solver_.handle, stream);
    cusolver()->call("cublasSetStream_v2", owner_.solver_.blas, stream);
    std::vector<std::byte> on_host(host_bytes_);
    for (int64_t matrix = 0; matrix < call_.count(); ++matrix)
      factorise(call_.addresses(buffers, matrix), buffers[call_.last() + 1], on_host.data());
    // The handles have memory of their own, which another stream must not meet in use.
    check("wait for cuSOLVER", driver().cuStreamSynchronize(static_cast<CUstream>(stream)));
  }

  bool waits() const override { return true; }
  size_t bytes() const override { return sizeof(*this); }

 private:
  std::string typed(const char* prefix, const char* of_real,
                    const char* of_complex = nullptr) const {
    std::string name = call_.name(of_real, of_complex);
    name[0] = static_cast<char>(name[0] - 'a' + 'A');
    return prefix + name;
  }

  template <class... Arguments>
  void solver(const char* suffix, Arguments... arguments) const {
    const auto [of_real, of_complex] = names_of(call_.routine);
    cusolver()->call((call_.routine == Lapack::Geev ? "cusolverDnXgeev"
                                                    : typed("cusolverDn", of_real, of_complex)) +
                         suffix,
                     owner_.solver_.handle, arguments...);
  }

  cublasFillMode_t half() const {
    return call_.asked.has(RoutineOptions::lower) ? CUBLAS_FILL_MODE_LOWER : CUBLAS_FILL_MODE_UPPER;
  }

  cusolverEigMode_t vectors() const {
    return call_.asked.has(RoutineOptions::values_only) ? CUSOLVER_EIG_MODE_NOVECTOR
                                                        : CUSOLVER_EIG_MODE_VECTOR;
  }

  template <class... Rest>
  void eigenpairs(const char* suffix, const std::array<void*, 5>& at, Rest... rest) const {
    const cudaDataType type = data_type_of(call_.dtype);
    const int64_t n = call_.rows;
    solver(suffix, owner_.solver_.params, CUSOLVER_EIG_MODE_NOVECTOR, vectors(), n, type, at[0], n,
           type, at[1], type, static_cast<void*>(nullptr), int64_t{1}, type, at[2], n, type,
           rest...);
  }

  void measure() {
    constexpr const char* size = "_bufferSize";
    const int m = call_.rows;
    const int n = call_.columns;
    void* none = nullptr;
    switch (call_.routine) {
      case Lapack::Getrf:
      case Lapack::Geqrf: return solver(size, m, n, none, m, &work_);
      case Lapack::Potrf: return solver(size, half(), n, none, n, &work_);
      case Lapack::Orgqr: return solver(size, m, n, call_.reflections, none, m, none, &work_);
      case Lapack::Syevd:
        return solver(size, vectors(), CUBLAS_FILL_MODE_LOWER, n, none, n, none, &work_);
      case Lapack::Gesvd: return solver(size, m, n, &work_);
      case Lapack::Geev: return eigenpairs(size, {}, &work_bytes_, &host_bytes_);
      default: return;
    }
  }

  void factorise(const std::array<void*, 5>& at, void* work, void* on_host) const {
    const int m = call_.rows;
    const int n = call_.columns;
    void* info = at[call_.last()];
    const auto job = static_cast<signed char>(call_.singular_vectors());
    switch (call_.routine) {
      case Lapack::Getrf: return solver("", m, n, at[0], m, work, at[1], info);
      case Lapack::Getrs: return solver("", CUBLAS_OP_N, m, n, at[1], m, at[2], at[0], m, info);
      case Lapack::Potrf: return solver("", half(), n, at[0], n, work, work_, info);
      case Lapack::Geqrf: return solver("", m, n, at[0], m, at[1], work, work_, info);
      case Lapack::Orgqr:
        return solver("", m, n, call_.reflections, at[0], m, at[1], work, work_, info);
      case Lapack::Syevd:
        return solver("", vectors(), CUBLAS_FILL_MODE_LOWER, n, at[0], n, at[1], work, work_, info);
      case Lapack::Gesvd:
        return solver("", job, job, m, n, at[0], m, at[1], at[2], m, at[3], n, work, work_,
                      static_cast<void*>(nullptr), info);
      case Lapack::Geev: return eigenpairs("", at, work, work_bytes_, on_host, host_bytes_, info);
      case Lapack::Trsm:
        return cusolver()->call(
            typed("cublas", "trsm_v2"), owner_.solver_.blas, CUBLAS_SIDE_LEFT, half(), CUBLAS_OP_N,
            call_.asked.has(RoutineOptions::unit_diagonal) ? CUBLAS_DIAG_UNIT
                                                           : CUBLAS_DIAG_NON_UNIT,
            m, n, blas_factor(call_.dtype, true), at[1], m, at[0], m);
    }
  }

  Libraries& owner_;
  LapackCall call_;
  int work_ = 0;  ///< In elements.
  size_t work_bytes_ = 0;
  size_t host_bytes_ = 0;
};

bool has_cusolver() { return cusolver() != nullptr; }

std::unique_ptr<Thunk> Libraries::prepare_lapack(const LibraryCall& call) {
  return std::make_unique<CusolverCall>(*this, call);
}

}  // namespace strida::detail::cuda
#else
namespace strida::detail::cuda {

bool has_cusolver() { return false; }
std::unique_ptr<Thunk> Libraries::prepare_lapack(const LibraryCall& /*call*/) { return nullptr; }

}  // namespace strida::detail::cuda
#endif
