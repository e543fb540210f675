#include "backends/cpu/library/blas.hpp"

#include <semaphore.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "core/spin_lock.hpp"
#include "runtime/memory/host_memory.hpp"
#include "runtime/registry.hpp"
#include "runtime/shared_library.hpp"

namespace strida::detail::cpu {

/// `cblas_?gemm`, which takes real factors by value and complex ones by address.
template <class Factor>
using GemmFunction = void(int order, int first_form, int second_form, int m, int n, int k,
                          Factor alpha, const void* a, int lda, const void* b, int ldb, Factor beta,
                          void* c, int ldc);

/// What `openblas_get_parallel` gives.
enum class Threading { None, Own, OpenMp };

namespace {

/// Whether a library is loaded already, and has a symbol.
bool exports(const std::string& name, const char* symbol) {
  void* handle = ::dlopen(name.c_str(), RTLD_NOW | RTLD_NOLOAD);
  if (handle == nullptr) return false;
  const bool is_there = ::dlsym(handle, symbol) != nullptr;
  ::dlclose(handle);
  return is_there;
}

/// Up to 0.3.24, OpenBLAS takes an Intel CPU that it does not know for one from 2004, and has a
/// quarter of its speed. It listens only to the environment, so it chooses again under a copy of
/// that which names better kernels. `setenv` could free what another thread is reading.
void correct_choice_of_kernels([[maybe_unused]] const SharedLibrary& library,
                               [[maybe_unused]] const std::string& name) {
#if defined(__x86_64__)
  if (std::getenv("OPENBLAS_CORETYPE") != nullptr || !__builtin_cpu_supports("avx2") ||
      std::strstr(library.find<char*()>("openblas_get_config")(), "DYNAMIC_ARCH") == nullptr ||
      std::strcmp(library.find<char*()>("openblas_get_corename")(), "Prescott") != 0 ||
      !exports(name, "gotoblas_dynamic_quit"))
    return;
  static char wide[] = "OPENBLAS_CORETYPE=SkylakeX";
  static char narrow[] = "OPENBLAS_CORETYPE=Haswell";
  static std::vector<char*> variables = {__builtin_cpu_supports("avx512vl") ? wide : narrow};
  for (char** each = environ; each != nullptr && *each != nullptr; ++each)
    variables.push_back(*each);
  variables.push_back(nullptr);
  auto* const forget = library.find<void()>("gotoblas_dynamic_quit");
  auto* const choose = library.find<void()>("gotoblas_dynamic_init");
  char** const own = std::exchange(environ, variables.data());
  forget();
  choose();
  environ = own;
#endif
}

}  // namespace

struct Blas {
  explicit Blas(const std::string& name)
      : has_other_users(exports(name, "cblas_sgemm")), library("OpenBLAS", {name}) {
    if (!has_other_users) correct_choice_of_kernels(library, name);
    const char* setting =
        std::strstr(library.find<char*()>("openblas_get_config")(), "MAX_THREADS=");
    if (setting != nullptr)
      most_callers =
          std::max(static_cast<int>(std::strtol(std::strchr(setting, '=') + 1, nullptr, 10)), 1);
    ::sem_init(&admissions, 0, most_callers);
    if (threading == Threading::Own) wait_for_threads();
    if (threading != Threading::OpenMp) return;
    get_team = library.find<int()>("omp_get_max_threads");
    set_team = library.find<void(int)>("omp_set_num_threads");
  }

  /// Its threads map their buffers as they start, so they must do that while there is room. It
  /// shares out a sum of vectors that is this long.
  void wait_for_threads() const {
    constexpr int length = 1 << 14;
    std::vector<float> zeros(size_t{2} * length);
    library.find<void(int, float, const float*, int, float*, int)>("cblas_saxpy")(
        length, 1, zeros.data(), 1, &zeros[length], 1);
  }

  bool has_other_users;
  SharedLibrary library;
  GemmFunction<float>* sgemm = library.find<GemmFunction<float>>("cblas_sgemm");
  GemmFunction<double>* dgemm = library.find<GemmFunction<double>>("cblas_dgemm");
  GemmFunction<const void*>* cgemm = library.find<GemmFunction<const void*>>("cblas_cgemm");
  GemmFunction<const void*>* zgemm = library.find<GemmFunction<const void*>>("cblas_zgemm");
  int (*get_threads)() = library.find<int()>("openblas_get_num_threads");
  void (*set_threads)(int) = library.find<void(int)>("openblas_set_num_threads");
  Threading threading = static_cast<Threading>(library.find<int()>("openblas_get_parallel")());
  int (*get_team)() = nullptr;
  void (*set_team)(int) = nullptr;

  /// It has a buffer for each of MAX_THREADS threads of its own and as many callers, and crashes
  /// past those. A build with no threads names no such number, and may have no locks.
  int most_callers = 1;
  sem_t admissions;

  SpinLock lock;
  int scopes = 0;
  int threads_found = 0;
};

namespace {

/// The address space that OpenBLAS takes for a thread on x86-64, with the thread's stack and heap.
/// It tries for ever if that is refused.
constexpr size_t thread_bytes = size_t{128 + 8 + 64} << 20;

/// How many threads OpenBLAS could start on now.
int64_t room_for_threads() {
  return static_cast<int64_t>(address_space_left().value_or(SIZE_MAX) / thread_bytes);
}

Blas* blas() {
  static std::atomic<bool> is_tried{false};
  // As it loads, it starts a thread for each core.
  if (!is_tried && room_for_threads() <= std::thread::hardware_concurrency()) return nullptr;
#ifdef STRIDA_OWN_OPENBLAS
  static const std::string name = plugin_folder() + "/" STRIDA_OWN_OPENBLAS;
#else
  static const std::string name = "libopenblas.so.0";
#endif
  static Blas* const found = load_optional<Blas>("STRIDA_OPENBLAS", name);
  if (!is_tried) is_tried = true;
  return found;
}

template <class Factor>
void call(GemmFunction<Factor>* function, Factor one, Factor zero, const Gemm& gemm, const void* a,
          const void* b, void* c) {
  constexpr int column_major = 102;
  constexpr int as_it_is = 111;
  constexpr int transposed = 112;
  function(column_major, gemm.transposes_first ? transposed : as_it_is,
           gemm.transposes_second ? transposed : as_it_is, gemm.m, gemm.n, gemm.k, one,
           gemm.swaps ? b : a, gemm.first_leading, gemm.swaps ? a : b, gemm.second_leading, zero, c,
           gemm.result_leading);
}

}  // namespace

bool blas_multiplies(DType dtype) {
  return dtype >= DType::Float32 && blas() != nullptr && room_for_threads() > 0;
}

int blas_threads(int wanted) {
  return static_cast<int>(std::min<int64_t>({wanted, blas()->most_callers, room_for_threads()}));
}

bool blas_has_own_threads() { return blas()->threading == Threading::Own; }

void blas_gemm(DType dtype, const Gemm& gemm, const void* a, const void* b, void* c) {
  const InsideBlas inside;
  switch (dtype) {
    case DType::Float32: return call(blas()->sgemm, 1.0F, 0.0F, gemm, a, b, c);
    case DType::Float64: return call(blas()->dgemm, 1.0, 0.0, gemm, a, b, c);
    default:
      return call(is_double(dtype) ? blas()->zgemm : blas()->cgemm, blas_factor(dtype, true),
                  blas_factor(dtype, false), gemm, a, b, c);
  }
}

FortranFunction* find_in_blas(const std::string& name) {
  return blas()->library.find<void()>(name.c_str());
}

InsideBlas::InsideBlas() : api_(*blas()) {
  while (::sem_wait(&api_.admissions) != 0) continue;  // A signal came.
  // OpenMP's threads do not survive a fork, and its thread count is each caller's own.
  if (api_.get_team == nullptr) return;
  team_ = api_.get_team();
  api_.set_team(1);
}

InsideBlas::~InsideBlas() {
  if (team_ != 0) api_.set_team(team_);
  ::sem_post(&api_.admissions);
}

UseBlasThreads::UseBlasThreads(int count) : api_(*blas()) {
  if (!blas_has_own_threads()) return;
  const std::lock_guard lock(api_.lock);
  if (api_.scopes++ == 0) api_.threads_found = api_.get_threads();
  if (api_.get_threads() != count) api_.set_threads(count);
}

// NOLINTNEXTLINE(bugprone-exception-escape): the constructor has loaded the library.
UseBlasThreads::~UseBlasThreads() {
  if (!blas_has_own_threads()) return;
  const std::lock_guard lock(api_.lock);
  if (--api_.scopes == 0 && api_.get_threads() != api_.threads_found)
    api_.set_threads(api_.threads_found);
}

}  // namespace strida::detail::cpu
