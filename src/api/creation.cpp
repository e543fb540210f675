#include <strida/creation.hpp>

#include <cstring>
#include <string_view>

#include "api/assign.hpp"
#include "api/records.hpp"
#include "core/text.hpp"
#include "ops/convert.hpp"
#include "program/tracer.hpp"
#include "runtime/stream/submission.hpp"

namespace strida {

using namespace detail;

namespace {

Layout dense_layout(const char* operation, const Shape& shape, const Options& options) {
  checked_size(operation, shape);
  return {shape, options.order.value_or(Order::RowMajor)};
}

Tensor allocate(const char* operation, const Layout& layout, const Options& options) {
  const DType dtype = options.dtype.value_or(DType::Float32);
  check_dtype(operation, dtype);
  return Tensor(allocate_view((options.device ? *options.device : default_device()).backend(),
                              options.memory.value_or(Memory::Device), dtype, layout));
}

/// Filling this also serves a layout with gaps, or one that overlaps itself.
Tensor whole_storage(const Tensor& tensor) {
  return tensor.as_strided(
      Shape{(tensor.view().storage->bytes.high + 1) / size_of(tensor.dtype())});
}

Tensor allocate_filled(const char* operation, const Layout& layout, const Scalar& value,
                       const Options& options) {
  const DType dtype = options.dtype.value_or(DType::Float32);
  if (is_record(dtype) && value.real() == 0 && value.imag() == 0) {
    Tensor records = allocate(operation, layout, options);
    const Tensor all = whole_storage(records);
    assign_as(operation, Tensor(as_words(all.view(), word_for(all.view(), all.view()))), 0);
    return records;
  }
  const Expr filling = cast(operation, value, dtype);
  Tensor tensor = allocate(operation, layout, options);
  assign_as(operation, whole_storage(tensor), filling);
  return tensor;
}

Options like_options(const Expr& like, Options options) {
  if (!options.dtype) options.dtype = like.dtype();
  if (!options.device) options.device = like.device();
  return options;
}

}  // namespace

Tensor detail::wrap(void* data, DType dtype, const Layout& layout, Device device, bool writable,
                    Cleanup cleanup) {
  check_dtype("wrap", dtype);
  check_addressable("wrap", layout, dtype);
  const int size = size_of(dtype);
  if (layout.size() > 0 && data == nullptr) fail<Error>("wrap", "the pointer is null");
  if (reinterpret_cast<std::uintptr_t>(data) % alignment_of(dtype) != 0) {
    fail<Error>("wrap", "the pointer is not aligned for ", dtype);
  }
  if (active_trace != nullptr && cleanup.call == nullptr) {
    fail<TraceError>("wrap",
                     "a replay would use this pointer long after the trace: wrap it outside the "
                     "function, and pass that tensor in");
  }
  auto* storage = new Storage(device.backend(), Memory::Device);
  Ref<const Storage> owner(storage);
  storage->writable = writable;
  storage->side = device == Device() ? Side::Pageable : Side::Device;
  storage->origin = static_cast<std::byte*>(data);
  if (layout.size() > 0) storage->bytes = byte_range({layout.offset() * size, size, layout});
  Tensor tensor(Ref<const View>(new View(std::move(owner), dtype, layout)));
  if (Tracer* tracer = active_tracer()) tracer->add_import(tensor.view());
  if (storage->side == Side::Device) lend(current_queue(device.backend()), tensor.view(), writable);
  storage->cleanup = cleanup;  // Last, when nothing can throw any more.
  return tensor;
}

Options detail::with_dtype(const char* operation, Options options, DType dtype) {
  if (options.dtype.value_or(dtype) != dtype) {
    fail<DTypeError>(operation, "the element type is ", dtype, ", but the options say ",
                     *options.dtype);
  }
  options.dtype = dtype;
  return options;
}

void detail::refuse_ragged_braces() {
  fail<ShapeError>("tensor", "the braces are ragged: the items within one pair differ in shape");
}

Tensor detail::from_values(const Shape& shape, DType dtype, const void* values, size_t count,
                           const Options& options) {
  const int64_t size = checked_size("tensor", shape);
  if (static_cast<size_t>(size) != count) {
    fail<ShapeError>("tensor", "shape ", shape, " has ", size, " elements, but ", count,
                     " values were given");
  }
  if (Tracer* tracer = active_tracer()) {
    // The trace keeps the values, and each call starts from a copy, which it may write.
    const Tensor kept = untraced([&] { return from_values(shape, dtype, values, count, options); });
    const std::string_view bytes(static_cast<const char*>(values), count * size_of(dtype));
    tracer->add_constant(kept.view(), std::hash<std::string_view>()(bytes));
    return kept.copy();
  }
  Options wanted = options;
  if (!wanted.dtype) wanted.dtype = dtype;
  const Tensor given = wrap(const_cast<void*>(values), dtype, shape, Device(), false, {});
  // Converting on the host spares the device a kernel, and a float64 that it may lack.
  return empty(shape, wanted).copy_from(given.to({.dtype = wanted.dtype, .order = wanted.order}));
}

namespace functions {

Tensor empty(const Layout& layout, const Options& options) {
  return allocate("empty", layout, options);
}

Tensor empty(const Shape& shape, const Options& options) {
  return empty(dense_layout("empty", shape, options), options);
}

Tensor zeros(const Layout& layout, const Options& options) {
  return allocate_filled("zeros", layout, 0, options);
}

Tensor zeros(const Shape& shape, const Options& options) {
  return zeros(dense_layout("zeros", shape, options), options);
}

Tensor ones(const Layout& layout, const Options& options) {
  return allocate_filled("ones", layout, 1, options);
}

Tensor ones(const Shape& shape, const Options& options) {
  return ones(dense_layout("ones", shape, options), options);
}

Tensor full(const Layout& layout, Scalar value, const Options& options) {
  Options wanted = options;
  if (!wanted.dtype) wanted.dtype = value.dtype();
  return allocate_filled("full", layout, value, wanted);
}

Tensor full(const Shape& shape, Scalar value, const Options& options) {
  return full(dense_layout("full", shape, options), value, options);
}

Tensor empty_like(const Expr& like, const Options& options) {
  return empty(like.shape(), like_options(like, options));
}

Tensor zeros_like(const Expr& like, const Options& options) { return full_like(like, 0, options); }

Tensor ones_like(const Expr& like, const Options& options) { return full_like(like, 1, options); }

Tensor full_like(const Expr& like, Scalar value, const Options& options) {
  return full(like.shape(), value, like_options(like, options));
}

}  // namespace functions
}  // namespace strida
