// Sharing streams with CUDA code. This header needs neither nvcc nor CUDA's own headers.
#pragma once

#include <strida/strida.hpp>

struct CUstream_st;  // What `cudaStream_t` and `CUstream` point to.

namespace strida::functions {

/// The caller's stream as one of Strida's; null is the default stream. It stays the caller's, and
/// must be alive only during a `UseStream` on it or a call of one of its methods. Throws
/// `DeviceError` unless it is a stream of that device's primary context.
inline Stream adopt_cuda_stream(CUstream_st* stream, Device device) {
  return detail::adopt_stream("cuda", device, stream);
}
/// The same, on whichever GPU the stream belongs to.
inline Stream adopt_cuda_stream(CUstream_st* stream) {
  return detail::adopt_stream("cuda", stream);
}

/// The `cudaStream_t`, valid while the stream has a handle. Throws `DeviceError` for another kind
/// of device.
inline CUstream_st* cuda_stream(const Stream& stream) {
  return static_cast<CUstream_st*>(detail::native_stream("cuda", stream));
}
/// The `cudaStream_t` that this thread's work for the device goes to now.
inline CUstream_st* cuda_stream(Device device) { return cuda_stream(Stream::current(device)); }

}  // namespace strida::functions
