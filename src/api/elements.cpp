// Handing a tensor's elements to the user's own code: pointers, spans and the fields of records.
#include <strida/tensor.hpp>

#include "core/text.hpp"
#include "runtime/registry.hpp"
#include "runtime/stream/submission.hpp"
#include "runtime/tracing.hpp"

namespace strida {

using namespace detail;

void Tensor::require_dtype(const char* operation, DType wanted) const {
  if (wanted != dtype())
    fail<DTypeError>(operation, "the elements are ", dtype(), ", not ", wanted);
}

void* Tensor::address(const char* operation, bool for_writing, bool for_host) const {
  const View& elements = view();
  const Storage& storage = *elements.storage;
  check_untraced(operation, elements);
  if (for_writing && !elements.writable) {
    fail<Error>(operation, "the tensor is read-only: ask for const elements");
  }
  if (storage.side == Side::Pageable) return elements.address;
  Queue& queue = current_queue(storage.backend);
  if (for_host && storage.side == Side::Pinned && !queue.is_capturing()) {
    wait_for_host(elements, for_writing);
    storage.backend.check_fault();
  }
  lend(queue, elements, for_writing);
  return elements.address;
}

Fault* Tensor::prepare_span(DType wanted, int wanted_rank) const {
  require_dtype("span", wanted);
  check_rank("span", shape(), wanted_rank);
  Backend& backend = view().backend();
  return &backend == &cpu_backend() ? nullptr : backend.fault();
}

Tensor Tensor::member(DType record, std::ptrdiff_t first_byte, DType part,
                      const Shape& array) const {
  require_dtype("field", record);
  if (first_byte < 0) fail<Error>("field", "the member pointer is null");
  const int size = size_of(part);
  if (size_of(record) % size != 0) {
    fail<DTypeError>("field", "a member of ", size, " bytes does not divide ", record, " of ",
                     size_of(record), " bytes, so no stride leads from one to the next");
  }
  Tensor result(part_of(view(), part, first_byte, array));
  if (result.size() > 0 && result.view().footprint().address % alignment_of(part) != 0) {
    fail<DTypeError>("field", "the member at byte ", first_byte, " of ", record,
                     " is not aligned for ", part);
  }
  return result;
}

void detail::refuse_span_index(int64_t index, int axis, int64_t length) {
  fail<IndexError>("at", "index ", index, " is out of range for axis ", axis, " of length ",
                   length);
}

void detail::refuse_mdspan(const Shape& shape, const Strides& strides) {
  fail<ShapeError>("Span", "this type of mdspan cannot express shape ", shape, " with strides ",
                   strides);
}

}  // namespace strida
