#pragma once

/// Marks a function or a lambda that both the host and a GPU may call. Only CUDA needs to be told.
#if defined(__CUDACC__)
#define STRIDA_HOST_DEVICE __host__ __device__
#else
#define STRIDA_HOST_DEVICE
#endif
