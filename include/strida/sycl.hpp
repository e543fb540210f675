// Sharing queues with SYCL code. Strida uses each platform's default context, as a `sycl::queue`
// made from a device does, so both sides can use each other's USM pointers.
#pragma once

#include <sycl/sycl.hpp>

#include <strida/strida.hpp>

namespace strida::functions {

/// The caller's queue as one of Strida's; `device()` then says where it is. Strida's work on an
/// out-of-order queue goes between barriers. Throws `DeviceError` for a queue of another context.
inline Stream adopt_sycl_queue(sycl::queue queue) { return detail::adopt_stream("sycl", &queue); }

/// The stream's queue, which is in-order unless it was adopted. Throws `DeviceError` for another
/// kind of device.
inline sycl::queue sycl_queue(const Stream& stream) {
  return *static_cast<const sycl::queue*>(detail::native_stream("sycl", stream));
}
/// The queue that this thread's work for the device goes to now.
inline sycl::queue sycl_queue(Device device) { return sycl_queue(Stream::current(device)); }

}  // namespace strida::functions
