// Python's buffer protocol, in both directions.
#include <algorithm>
#include <memory>

#include "conversions.hpp"

namespace strida::python {

using detail::fail;

namespace {

/// The `struct` module's code for each dtype. It has none for bfloat16.
constexpr const char* formats[] = {"?", "b", "h",     "i", "l", "B",  "H", "I",
                                   "L", "e", nullptr, "f", "d", "Zf", "Zd"};
static_assert(sizeof(long) == 8);

DType dtype_from(std::string_view format, Py_ssize_t size) {
  const std::string_view code = format.substr(format.find_first_of("@=<>!") == 0 ? 1 : 0);
  // The width of an integer's code depends on the prefix, so the item's size decides.
  if (code.size() == 1 && code.find_first_of("bhilqnBHILQN") == 0 && size <= 8) {
    return detail::integer_type(static_cast<int>(size), code[0] >= 'a');
  }
  for (size_t i = 0; i < std::size(formats); ++i) {
    if (formats[i] != nullptr && code == formats[i]) return static_cast<DType>(i);
  }
  fail<DTypeError>("asarray", "Strida has no dtype for a buffer of format '", format, "'");
}

struct ReleaseBuffer {
  void operator()(Py_buffer* view) const {
    with_gil_if_alive([&] { PyBuffer_Release(view); });
    delete view;
  }
};

/// Goes through the bytes, which need no alignment, and reverses those of each number if asked.
Tensor repaired(const Py_buffer& view, DType dtype, const Shape& shape, bool is_swapped) {
  Tensor result = empty(shape, {.dtype = dtype});
  if (result.size() == 0) return result;
  auto* source = const_cast<Py_buffer*>(&view);  // Only read, but not const before Python 3.11.
  if (PyBuffer_ToContiguous(result.data<void>(), source, view.len, 'C') != 0) {
    throw nb::python_error();
  }
  const int64_t width = detail::alignment_of(dtype);
  if (is_swapped) {
    const Tensor bytes = wrap(result.data<void>(), DType::UInt8, Shape{view.len / width, width});
    without_gil([&] { bytes.assign(bytes.flip(1)); });
  }
  return result;
}

/// What an exported buffer points to.
struct Export {
  std::shared_ptr<const Tensor> tensor;
  Shape shape;
  Strides strides;
};

void fill_buffer(const Array& array, Py_buffer& view, int flags) {
  const auto refuse = [](const auto&... cause) {
    raise(PyExc_BufferError, detail::text("buffer: ", cause...));
  };
  const auto asks = [&](int request) { return (flags & request) == request; };
  if (array.device() != Device()) {
    refuse("the tensor is on ", array.device().id(), ": move it with to_device('cpu')");
  }
  const char* format = formats[static_cast<size_t>(array.dtype())];
  if (format == nullptr) refuse("there is no format for bfloat16: use DLPack, or astype");
  auto kept = std::make_unique<Export>(Export{array.lend(), array.shape(), {}});
  const Tensor& tensor = *kept->tensor;
  const bool is_writable = tensor.is_writable();
  if (asks(PyBUF_WRITABLE) && !is_writable) refuse("the tensor is read-only");
  const bool by_rows = tensor.layout().is_contiguous(Order::RowMajor);
  const bool by_columns = tensor.layout().is_contiguous(Order::ColMajor);
  if (((asks(PyBUF_C_CONTIGUOUS) || !asks(PyBUF_STRIDES)) && !by_rows) ||
      (asks(PyBUF_F_CONTIGUOUS) && !by_columns) ||
      (asks(PyBUF_ANY_CONTIGUOUS) && !by_rows && !by_columns)) {
    refuse("shape ", tensor.shape(), " with strides ", tensor.strides(), " is not contiguous");
  }
  const Py_ssize_t size = detail::size_of(tensor.dtype());
  for (const int64_t stride : tensor.strides()) kept->strides.push_back(stride * size);
  const void* first =
      without_gil([&] { return is_writable ? tensor.data<void>() : tensor.data<const void>(); });
  view = {};
  view.buf = const_cast<void*>(first != nullptr ? first : kept.get());  // Null means no buffer.
  view.len = tensor.size() * size;
  view.itemsize = size;
  view.readonly = is_writable ? 0 : 1;
  view.ndim = asks(PyBUF_ND) ? tensor.rank() : 1;
  if (asks(PyBUF_FORMAT)) view.format = const_cast<char*>(format);
  if (asks(PyBUF_ND) && view.ndim > 0) view.shape = kept->shape.data();
  if (asks(PyBUF_STRIDES) && view.ndim > 0) view.strides = kept->strides.data();
  view.internal = kept.release();
}

}  // namespace

Imported from_buffer(nb::handle object) {
  auto taken = std::make_unique<Py_buffer>();
  if (PyObject_GetBuffer(object.ptr(), taken.get(), PyBUF_RECORDS_RO) != 0)
    throw nb::python_error();
  const std::shared_ptr<Py_buffer> view(taken.release(), ReleaseBuffer());
  const std::string_view format = view->format != nullptr ? view->format : "B";
  const DType dtype = dtype_from(format, view->itemsize);
  // NumPy's scalars of dates and durations offer their bytes, as if they were a row of uint8.
  if (const nb::int_ rank(view->ndim);
      dtype == DType::UInt8 && !nb::getattr(object, "ndim", rank).equal(rank)) {
    fail<DTypeError>("asarray", "Strida has no dtype for '", name_of_type(object), "'");
  }
  const Shape shape = std::span(view->shape, view->ndim);
  const bool is_swapped = format.find_first_of(">!") == 0 && view->itemsize > 1;
  bool is_aligned = reinterpret_cast<std::uintptr_t>(view->buf) % detail::alignment_of(dtype) == 0;
  Strides strides = Layout(shape).strides();
  for (int axis = 0; axis < view->ndim && view->strides != nullptr; ++axis) {
    is_aligned = is_aligned && (shape[axis] < 2 || view->strides[axis] % view->itemsize == 0);
    strides[axis] = view->strides[axis] / view->itemsize;
  }
  if (is_swapped || !is_aligned) return {repaired(*view, dtype, shape, is_swapped), true};
  const auto keep = [view](void* /*data*/) {};
  const Layout layout(shape, strides);
  return {view->readonly != 0 ? wrap(static_cast<const void*>(view->buf), dtype, layout, {}, keep)
                              : wrap(view->buf, dtype, layout, {}, keep),
          false};
}

int get_buffer(PyObject* self, Py_buffer* view, int flags) noexcept {
  view->obj = nullptr;
  try {
    const Array* array = as_array(self);
    if (array == nullptr) raise(PyExc_BufferError, "buffer: the tensor is not initialised");
    fill_buffer(*array, *view, flags);
    view->obj = nb::handle(self).inc_ref().ptr();
    return 0;
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_BufferError, error.what());
  }
  return -1;
}

void release_buffer(PyObject* /*self*/, Py_buffer* view) noexcept {
  delete static_cast<Export*>(view->internal);
}

}  // namespace strida::python
