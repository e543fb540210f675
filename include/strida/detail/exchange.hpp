// The part of DLPack that does not depend on the version of the user's header.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include <strida/creation.hpp>

namespace strida {
namespace detail {

/// Fields of a `DLTensor`.
struct Exchanged {
  void* data;
  std::int32_t device_type;
  std::int32_t device_id;
  std::uint8_t code;
  std::uint8_t bits;
  std::uint16_t lanes;
};

/// A device's type and number in DLPack, and back. Throws `DeviceError` for one that Strida lacks.
std::pair<std::int32_t, std::int32_t> dlpack_device(Device device);
Device device_from_dlpack(std::int32_t type, std::int32_t number);

/// Also orders the consumer's stream. `has_flags` says that it can be told of read-only memory.
Exchanged describe_for_export(const Tensor& tensor, std::optional<std::intptr_t> stream,
                              bool has_flags);
/// Null strides mean row-major.
Tensor import_exchanged(const Exchanged& facts, std::uint64_t byte_offset, int rank,
                        const std::int64_t* shape, const std::int64_t* strides, bool writable,
                        Cleanup cleanup);

}  // namespace detail

namespace functions {

/// The `stream` to ask of a DLPack producer, so that this thread's work on the device follows its.
std::optional<std::intptr_t> dlpack_stream(Device device);

}  // namespace functions
}  // namespace strida
