// What differs between the compilers that may build a user's file: which functors they can send to
// a device, and how a body of `operator()(block, thread)` is launched.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <strida/detail/host_loops.hpp>
#include <strida/detail/launch.hpp>
#include <strida/error.hpp>

#if defined(__CUDACC__)
#include <cuda_runtime.h>
#define STRIDA_COMPILER_NAMESPACE built_for_cuda
#elif defined(SYCL_LANGUAGE_VERSION)
#include <sycl/sycl.hpp>
#define STRIDA_COMPILER_NAMESPACE built_for_sycl
#else
#define STRIDA_COMPILER_NAMESPACE built_for_host
#endif

// Before a function for both sides that calls a functor which may be for only one.
#if defined(__NVCC__)
#define STRIDA_CALLS_EITHER_SIDE _Pragma("nv_exec_check_disable")
#else
#define STRIDA_CALLS_EITHER_SIDE
#endif

#if defined(__CUDA_ARCH__) || defined(__SYCL_DEVICE_ONLY__)
#define STRIDA_UNROLL _Pragma("unroll")
#else
#define STRIDA_UNROLL
#endif

namespace strida::detail {

template <class F>
inline constexpr bool is_on_host = false;
template <class F>
inline constexpr bool is_on_host<OnHost<F>> = true;

inline namespace STRIDA_COMPILER_NAMESPACE {

#if defined(__CUDACC__)

inline constexpr const char* compiled_for = "cuda";

#if defined(__CUDACC_EXTENDED_LAMBDA__)
template <class F>
inline constexpr bool runs_on_host = !__nv_is_extended_device_lambda_closure_type(F);
template <class F>
inline constexpr bool is_marked_lambda =
    !runs_on_host<F> || __nv_is_extended_host_device_lambda_closure_type(F);
#else
template <class F>
inline constexpr bool runs_on_host = true;
template <class F>
inline constexpr bool is_marked_lambda = false;
#endif

/// There is no trait for this, but a lambda's type has no name that a struct could have.
template <class F>
constexpr bool names_a_lambda() {
  const std::string_view name = __PRETTY_FUNCTION__;
  constexpr auto nowhere = std::string_view::npos;
  return name.find("lambda [") != nowhere || name.find("<lambda") != nowhere ||
         name.find("(lambda ") != nowhere;
}

template <class F>
inline constexpr bool runs_on_device = is_marked_lambda<F> ||
                                       (std::is_class_v<F> && !is_on_host<F> &&
                                        !names_a_lambda<F>());

// The annotation spares each thread a copy of the body. nvcc 12's default target is too old for it.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 700
#define STRIDA_GRID_CONSTANT __grid_constant__
#else
#define STRIDA_GRID_CONSTANT
#endif

template <class Body>
__global__ void __launch_bounds__(256) run_body(const STRIDA_GRID_CONSTANT Body body) {
  body(blockIdx.x, threadIdx.x);
}

template <class Body>
void launch_body(Body body, void* queue) {
  void* arguments[] = {&body};
  void (*const kernel)(Body) = run_body<Body>;  // CUDA 12.4 cannot deduce its type.
  const cudaError_t error =
      cudaLaunchKernel(reinterpret_cast<const void*>(kernel), body.grid.blocks, body.grid.threads,
                       arguments, 0, static_cast<cudaStream_t>(queue));
  if (error == cudaSuccess) return;
  cudaGetLastError();
  throw DeviceError(std::string("launch: ") + cudaGetErrorString(error));
}

inline constexpr bool may_walk_lines = false;

#elif defined(SYCL_LANGUAGE_VERSION)

inline constexpr const char* compiled_for = "sycl";
template <class F>
inline constexpr bool runs_on_host = true;
template <class F>
inline constexpr bool runs_on_device =
    std::is_class_v<F> && !is_on_host<F> && sycl::is_device_copyable_v<F>;

template <class Body>
void launch_body(const Body& body, void* queue) {
  const std::size_t threads = body.grid.threads;
  const sycl::nd_range<1> range(body.grid.blocks * threads, threads);
  const auto run = [body](sycl::nd_item<1> item) {
    body(static_cast<std::uint32_t>(item.get_group(0)),
         static_cast<std::uint32_t>(item.get_local_id(0)));
  };
  if constexpr (Body::in_wide_groups) {
    // Each row's offsets are worked out once for a sub-group, so a wide one spends less on them.
    // That took a quarter off dense rows on Zen 3, but gathers took half as long again.
    static_cast<sycl::queue*>(queue)->parallel_for(
        range,
        [run](sycl::nd_item<1> item) [[sycl::reqd_sub_group_size(line_lanes)]] { run(item); });
  } else {
    static_cast<sycl::queue*>(queue)->parallel_for(range, run);
  }
}

inline constexpr bool may_walk_lines = true;

#else

inline constexpr const char* compiled_for = "cpu";
template <class F>
inline constexpr bool runs_on_host = true;
template <class F>
inline constexpr bool runs_on_device = false;
template <class Body>
void launch_body(const Body& body, void* queue);
inline constexpr bool may_walk_lines = false;

#endif

}  // namespace STRIDA_COMPILER_NAMESPACE
}  // namespace strida::detail
