// DLPack's codes and its rules for streams. The numbers are those of `dlpack.h`, and never change.
#include <strida/detail/exchange.hpp>

#include <strida/stream.hpp>

#include "core/text.hpp"
#include "runtime/stream/submission.hpp"
#include "runtime/tracing.hpp"

namespace strida {
namespace detail {
namespace {

enum DeviceType { OnCpu = 1, OnCuda = 2, OnCudaHost = 3, OnCudaManaged = 13, OnOneApi = 14 };
enum TypeCode { Int = 0, UInt = 1, Float = 2, BFloat = 4, Complex = 5, Bool = 6 };

constexpr std::intptr_t no_ordering = -1;
constexpr std::intptr_t legacy_stream = 1;

std::uint8_t code_of(DType dtype) {
  if (dtype == DType::Bool) return Bool;
  if (is_integer(dtype)) return is_signed(dtype) ? Int : UInt;
  return dtype == DType::BFloat16 ? BFloat : is_complex(dtype) ? Complex : Float;
}

DType dtype_from(const Exchanged& facts) {
  for (int i = 0; i <= static_cast<int>(DType::Complex128) && facts.lanes == 1; ++i) {
    const auto dtype = static_cast<DType>(i);
    if (code_of(dtype) == facts.code && 8 * size_of(dtype) == facts.bits) return dtype;
  }
  fail<DTypeError>("from_dlpack", "Strida has no dtype for type code ", +facts.code, " with ",
                   +facts.bits, " bits and ", facts.lanes, " lanes");
}

void order_consumer(const View& view, std::optional<std::intptr_t> stream) {
  const Device device(view.backend());
  const bool writes = view.writable;
  if (stream == no_ordering) return;
  if (stream && (device.kind() != "cuda" || *stream <= 0)) {
    fail<DeviceError>("to_dlpack", *stream, " is not a stream of ", device.id(), ": give ",
                      device.kind() == "cuda" ? "none, -1, 1, 2 or a cudaStream_t" : "none or -1");
  }
  if (device.kind() != "cuda") {
    wait_for_host(view, writes);
    return device.backend().check_fault();
  }
  const Stream consumer =
      adopt_stream("cuda", device, std::bit_cast<void*>(stream.value_or(legacy_stream)));
  lend(consumer.queue(), view, writes);
}

}  // namespace

std::pair<int32_t, int32_t> dlpack_device(Device device) {
  const DeviceInfo& info = device.backend().info();
  return {info.kind == "cpu" ? OnCpu : info.kind == "cuda" ? OnCuda : OnOneApi, info.native_number};
}

Device device_from_dlpack(int32_t type, int32_t number) {
  switch (type) {
    case OnCpu:
    case OnCudaHost: return {};
    case OnCuda:
    case OnCudaManaged: return Device(text("cuda:", number));
    case OnOneApi:
      for (const Device device : devices()) {
        if (device.kind() == "sycl" && device.backend().info().native_number == number)
          return device;
      }
      [[fallthrough]];
    default:
      fail<DeviceError>("from_dlpack", "Strida has no device of type ", type, " and number ",
                        number);
  }
}

Exchanged describe_for_export(const Tensor& tensor, std::optional<std::intptr_t> stream,
                              bool has_flags) {
  const View& view = tensor.view();
  check_untraced("to_dlpack", view);
  check_numeric("to_dlpack", view.dtype);
  if (!has_flags && !view.writable) {
    fail<Error>("to_dlpack", "the tensor is read-only, which only to_dlpack_versioned can express");
  }
  order_consumer(view, stream);
  const auto [type, number] = dlpack_device(tensor.device());
  return {view.layout.size() == 0 ? nullptr : view.address,   type, number, code_of(view.dtype),
          static_cast<std::uint8_t>(8 * size_of(view.dtype)), 1};
}

Tensor import_exchanged(const Exchanged& facts, uint64_t byte_offset, int rank,
                        const int64_t* shape, const int64_t* strides, bool writable,
                        Cleanup cleanup) {
  if (rank < 0 || rank > max_rank) {
    fail<ShapeError>("from_dlpack", "a rank of ", rank, " is not from 0 to ", max_rank);
  }
  if (rank > 0 && shape == nullptr) fail<ShapeError>("from_dlpack", "the shape is null");
  const Shape lengths = std::span(shape, rank);
  const Layout layout =
      strides == nullptr ? Layout(lengths) : Layout(lengths, std::span(strides, rank));
  void* first = facts.data == nullptr ? nullptr : static_cast<std::byte*>(facts.data) + byte_offset;
  return wrap(first, dtype_from(facts), layout,
              device_from_dlpack(facts.device_type, facts.device_id), writable, cleanup);
}

}  // namespace detail

std::optional<std::intptr_t> functions::dlpack_stream(Device device) {
  if (device.kind() != "cuda") return std::nullopt;
  void* stream = detail::native_stream("cuda", Stream::current(device));
  return stream == nullptr ? detail::legacy_stream : reinterpret_cast<std::intptr_t>(stream);
}

}  // namespace strida
