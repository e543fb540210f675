// OpenBLAS's LAPACK, by its Fortran names, since Debian's has no others.
#include "ir/library/lapack.hpp"

#include <cmath>
#include <cstring>

#include "backends/cpu/library/blas.hpp"
#include "backends/cpu/library/calls.hpp"
#include "backends/cpu/library/share_out.hpp"
#include "core/text.hpp"

namespace strida::detail::cpu {
namespace {

/// From this size, OpenBLAS's threads gain from sharing one matrix.
constexpr int shortest_shared_matrix = 256;

/// Fortran takes every argument by its address.
template <class T>
const void* by_address(const T& argument) {
  if constexpr (std::is_pointer_v<T>) {
    return argument;
  } else {
    return &argument;
  }
}

/// Room for a routine to work in, of the size that it asks for.
class Workspace {
 public:
  explicit Workspace(DType dtype, int64_t count = -1) : dtype_(dtype) { resize(count); }

  void* data() { return memory_.get(); }
  int size() const { return size_; }

  /// Takes the size that a routine has put in the first element. A float may have rounded it down.
  void grow() {
    double wanted = 0;
    if (dtype_ == DType::Int32) wanted = *static_cast<int*>(data());
    if (is_single(dtype_)) wanted = *static_cast<float*>(data());
    if (is_double(dtype_)) wanted = *static_cast<double*>(data());
    resize(wanted < 1 ? INT64_MAX : static_cast<int64_t>(std::ceil(wanted * (1 + 0x1p-22))));
  }

 private:
  void resize(int64_t count) {
    if (count > INT32_MAX)
      fail<ShapeError>("lapack", "the matrix needs more work space than LAPACK can count");
    size_ = static_cast<int>(count);
    memory_.reset(std::malloc(std::max<int64_t>(count, 1) * size_of(dtype_)));
    if (!memory_)
      fail<OutOfMemory>("lapack", "cpu has no room for ", count, " elements of work space");
  }

  DType dtype_;
  int size_ = 0;
  std::unique_ptr<void, decltype(&std::free)> memory_ = {nullptr, std::free};
};

class LapackRunner {
 public:
  explicit LapackRunner(const LibraryCall& call) : call_(call) {
    const auto [of_real, of_complex] = names_of(call_.routine);
    // Divide and conquer is several times as fast.
    name_ = call_.routine == Lapack::Gesvd ? call_.name("gesdd") : call_.name(of_real, of_complex);
    function_ = find_in_blas(name_ + "_");
  }

  const std::string& name() const { return name_; }

  void operator()(std::byte* const* buffers) const {
    const int64_t count = call_.count();
    const int side = std::min(call_.rows, call_.columns);
    const int threads = blas_threads(threads_here());
    if (threads == 0)
      fail<OutOfMemory>(name_, "the process has no address space left for OpenBLAS");
    const bool shares = count < threads && blas_has_own_threads() &&
                        std::max(call_.rows, call_.columns) >= shortest_shared_matrix;
    const UseBlasThreads inner(shares ? threads : 1);
    const UseThreads outer("lapack", shares ? 1 : threads);
    share_out(count, 16.0 * call_.rows * call_.columns * side, [&](int64_t matrix) {
      const InsideBlas inside;
      run(call_.addresses(buffers, matrix));
    });
  }

 private:
  /// After the arguments come the lengths of those that are letters, of which there are up to 4.
  template <class... Arguments>
  void fortran(const Arguments&... arguments) const {
    using Function = void(decltype(by_address(arguments))..., size_t, size_t, size_t, size_t);
    reinterpret_cast<Function*>(function_)(by_address(arguments)..., 1, 1, 1, 1);
  }

  /// The first call asks how large the work spaces must be.
  template <class Call, class... Spaces>
  static void with_room(const Call& call, Spaces&... spaces) {
    call();
    (spaces.grow(), ...);
    call();
  }

  void run(const std::array<void*, 5>& at) const {
    const int m = call_.rows;
    const int n = call_.columns;
    void* info = at[call_.last()];
    if (call_.routine == Lapack::Getrf) return fortran(m, n, at[0], m, at[1], info);
    if (call_.routine == Lapack::Getrs) return fortran('N', m, n, at[1], m, at[2], at[0], m, info);
    if (call_.routine == Lapack::Potrf) return fortran(half(), n, at[0], n, info);
    if (call_.routine == Lapack::Trsm) {
      return fortran('L', half(), 'N', call_.asked.has(RoutineOptions::unit_diagonal) ? 'U' : 'N',
                     m, n, blas_factor(call_.dtype, true), at[1], m, at[0], m);
    }
    Workspace work(call_.dtype);
    if (call_.routine == Lapack::Geqrf)
      return with_room([&] { fortran(m, n, at[0], m, at[1], work.data(), work.size(), info); },
                       work);
    if (call_.routine == Lapack::Orgqr) {
      return with_room(
          [&] {
            fortran(m, n, call_.reflections, at[0], m, at[1], work.data(), work.size(), info);
          },
          work);
    }
    return is_complex(call_.dtype) ? iterate_complex(at, work) : iterate_real(at, work);
  }

  char half() const { return call_.asked.has(RoutineOptions::lower) ? 'L' : 'U'; }
  char eigenvectors() const { return call_.asked.has(RoutineOptions::values_only) ? 'N' : 'V'; }

  void iterate_real(const std::array<void*, 5>& at, Workspace& work) const {
    const int m = call_.rows;
    const int n = call_.columns;
    void* info = at[call_.last()];
    Workspace integers(DType::Int32, call_.routine == Lapack::Gesvd ? int64_t{8} * n : -1);
    if (call_.routine == Lapack::Syevd) {
      return with_room(
          [&] {
            fortran(eigenvectors(), 'L', n, at[0], n, at[1], work.data(), work.size(),
                    integers.data(), integers.size(), info);
          },
          work, integers);
    }
    if (call_.routine == Lapack::Gesvd) {
      return with_room(
          [&] {
            fortran(call_.singular_vectors(), m, n, at[0], m, at[1], at[2], m, at[3], n,
                    work.data(), work.size(), integers.data(), info);
          },
          work);
    }
    void* imaginary = static_cast<std::byte*>(at[1]) + int64_t{n} * size_of(call_.dtype);
    with_room(
        [&] {
          fortran('N', eigenvectors(), n, at[0], n, at[1], imaginary, at[2], 1, at[2], n,
                  work.data(), work.size(), info);
        },
        work);
  }

  void iterate_complex(const std::array<void*, 5>& at, Workspace& work) const {
    const int m = call_.rows;
    const int n = call_.columns;
    void* info = at[call_.last()];
    if (call_.routine == Lapack::Syevd) {
      Workspace reals(real_type(call_.dtype));
      Workspace integers(DType::Int32);
      return with_room(
          [&] {
            fortran(eigenvectors(), 'L', n, at[0], n, at[1], work.data(), work.size(), reals.data(),
                    reals.size(), integers.data(), integers.size(), info);
          },
          work, reals, integers);
    }
    // These sizes are not asked for, but given in LAPACK's manual.
    const bool has_vectors = call_.routine == Lapack::Gesvd && call_.singular_vectors() != 'N';
    Workspace reals(
        real_type(call_.dtype),
        n * (has_vectors ? std::max(int64_t{5} * n + 7, int64_t{2} * m + int64_t{2} * n + 1) : 7));
    if (call_.routine == Lapack::Gesvd) {
      Workspace integers(DType::Int32, int64_t{8} * n);
      return with_room(
          [&] {
            fortran(call_.singular_vectors(), m, n, at[0], m, at[1], at[2], m, at[3], n,
                    work.data(), work.size(), reals.data(), integers.data(), info);
          },
          work);
    }
    with_room(
        [&] {
          fortran('N', eigenvectors(), n, at[0], n, at[1], at[2], 1, at[2], n, work.data(),
                  work.size(), reals.data(), info);
        },
        work);
  }

  LapackCall call_;
  std::string name_;
  FortranFunction* function_;
};

}  // namespace

std::string describe_lapack(const LibraryCall& call) {
  return "OpenBLAS's " + LapackRunner(call).name();
}

std::unique_ptr<Thunk> prepare_lapack(const LibraryCall& call) {
  return thunk_of(LapackRunner(call));
}

}  // namespace strida::detail::cpu
