// Random shapes, layouts and storage, and the views through which a program reads and writes.
#include <algorithm>
#include <cmath>

#include "support/random_program.hpp"

namespace reference {

namespace st = strida;

namespace {

/// The offset of the first element in memory if `sign` is -1, or of the last if it is 1.
int64_t extreme_of(const st::Layout& layout, int sign) {
  int64_t reach = 0;
  for (int axis = 0; axis < layout.rank(); ++axis) {
    reach += std::max<int64_t>(
        std::max<int64_t>(layout.shape()[axis] - 1, 0) * layout.strides()[axis] * sign, 0);
  }
  return layout.offset() + reach * sign;
}

int64_t end_of(const st::Layout& layout) { return extreme_of(layout, 1) + 1; }

}  // namespace

DType RandomProgram::random_dtype() {
  return chance(70) ? favourite_ : static_cast<DType>(pick(0, 14));
}

int64_t RandomProgram::random_length(int64_t room) {
  const std::vector<int64_t> small = {1, 2, 2, 3, 3, 4, 5, 7, 8, 12, 16};
  const std::vector<int64_t> large = {17,  31,  32,  48,  64,  65,   100,  128,  130,   256,
                                      256, 257, 300, 512, 600, 1024, 1030, 4100, 20000, 70000};
  const int64_t length = chance(2) ? 0 : one_of(chance(55) ? large : small);
  return length <= room ? length : std::clamp<int64_t>(room, 1, one_of(small));
}

Shape RandomProgram::random_shape() {
  const int64_t room = is_huge() ? most_elements_ * 4 / 5
                                 : one_of<int64_t>({500, 500, 5000, 5000, 20000, most_elements_});
  Shape shape;
  if (room > 500 && chance(40)) {  // Rows long enough for the CPU to take them one at a time.
    shape.push_back(one_of<int64_t>({256, 256, 257, 300, 512, 1030}));
    for (int64_t left = pick(1, 2); left > 0; --left)
      shape = inserted(shape, 0, random_length(room / bulk_of(shape)));
  } else {
    for (auto rank = one_of<int>({0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 5}); rank > 0; --rank)
      shape.push_back(random_length(room / bulk_of(shape)));
    if (chance(50)) std::reverse(shape.begin(), shape.end());
  }
  if (is_huge() && !shape.empty()) {
    int64_t& length = shape[pick(0, std::ssize(shape) - 1)];
    length = 1;
    length = (room - 1) / bulk_of(shape) + 1;
  }
  return shape;
}

/// The shape with some of its lengths made 1.
Shape RandomProgram::thinned(Shape shape) {
  for (int64_t& length : shape) length = chance(15) ? 1 : length;
  return shape;
}

bool RandomProgram::fits(const Shape& shape) const {
  return shape.size() <= 6 && bulk_of(shape) <= most_elements_;
}

IntList RandomProgram::random_permutation(size_t rank) {
  IntList axes;
  for (size_t i = 0; i < rank; ++i) {
    axes.push_back(static_cast<int64_t>(i));
    std::swap(axes.back(), axes[pick(0, axes.back())]);
  }
  return axes;
}

st::Layout RandomProgram::random_layout(const Shape& shape, bool may_overlap) {
  const int oddness = one_of<int>({0, 0, 10, is_huge() ? 0 : 30});
  IntList order = random_permutation(shape.size());
  if (chance(60)) std::ranges::sort(order, std::greater{});
  st::Strides strides = shape;
  int64_t stride = 1;
  int64_t offset = chance(30) ? pick(1, 19) : 0;
  for (const int64_t axis : order) {
    if (chance(oddness)) stride = chance(50) ? 2 * stride : stride + pick(1, 3);
    strides[axis] = may_overlap && chance(oddness) ? pick(0, 3) : stride;
    stride *= std::max<int64_t>(shape[axis], 1);
    if (!chance(oddness)) continue;
    offset += std::max<int64_t>(shape[axis] - 1, 0) * strides[axis];
    strides[axis] = -strides[axis];
  }
  return {shape, strides, offset};
}

/// Keeps a tensor, and gives its number.
size_t RandomProgram::add_memory(st::Tensor tensor, Array array) {
  memories_.push_back({std::move(tensor), std::move(array)});
  return memories_.size() - 1;
}

/// The tensor for the next memory.
st::Tensor RandomProgram::supply(const Array& array) const {
  return supplier_ != nullptr ? supplier_->upload(memories_.size(), array) : upload(array, device_);
}

View RandomProgram::new_view(const st::Layout& layout, DType dtype) {
  const bool wild = chance(20);
  const bool whole = chance(45);  // Floats that can be summed as they are.
  const auto real = [&]() -> Real {
    if (dtype == DType::Bool) return wild && chance(50) ? pick(0, 1) * pick(1, 255) : pick(0, 1);
    if (dtype < DType::Float16)
      return wild ? static_cast<Real>(random_() >> pick(0, 63)) : pick(-3, 9);
    if (wild && chance(1)) return one_of<Real>({NAN, INFINITY, -INFINITY, 1e30, 1e-40});
    return whole ? pick(-3, 7) : static_cast<Real>(pick(-9000, 9000)) / 1000;
  };
  Array array = enumerate({end_of(layout) + pick(0, 20)}, dtype, [&](size_t) {
    const Value value = {real(), is_complex(dtype) ? real() : 0};
    return dtype == DType::Bool ? value : convert(value, dtype, dtype, false);
  });
  st::Tensor tensor = supply(array);
  if (dtype == DType::Bool) {
    for (Value& byte : array.values) byte = convert(byte, dtype, dtype, false);
  }
  return {add_memory(std::move(tensor), std::move(array)), layout};
}

/// The same elements in another order, or those beside them.
View RandomProgram::nearby(const View& view) {
  const Shape& shape = view.layout.shape();
  if (size_of(shape) == 0 || shape.empty()) return view;
  st::Strides strides = view.layout.strides();
  int64_t offset = view.layout.offset();
  const int64_t axis = pick(0, std::ssize(shape) - 1);
  const int64_t other = pick(0, std::ssize(shape) - 1);
  if (other != axis && shape[other] == shape[axis]) {
    std::swap(strides[axis], strides[other]);
  } else if (chance(40)) {
    offset += (shape[axis] - 1) * strides[axis];
    strides[axis] = -strides[axis];
  } else {
    const int64_t spare = std::ssize(memories_[view.memory].array.values) - end_of(view.layout);
    offset += std::clamp(one_of<int64_t>({-1, 1, -8, 8, -strides[axis], strides[axis]}),
                         -extreme_of(view.layout, -1), spare);
  }
  return {view.memory, {shape, strides, offset}, view.is_writable};
}

/// A view to write to. Where it can, it mostly overlaps one that the program has lately read, and
/// then has that one's dtype. It lies in no memory that is `taken`.
View RandomProgram::target(const Shape& shape, DType dtype, const std::vector<size_t>& taken) {
  const st::Layout layout = random_layout(shape, false);
  for (size_t n = views_.size(); n-- > 0;) {
    const View view = views_[n];
    const Array& array = memories_[view.memory].array;
    if (std::ranges::count(taken, view.memory) != 0 || chance(array.dtype == dtype ? 25 : 60))
      continue;
    if (view.layout.shape() == shape && view.is_writable && chance(80))
      return chance(40) ? view : nearby(view);
    if (std::ssize(array.values) >= end_of(layout)) return {view.memory, layout};
  }
  return new_view(layout, dtype);
}

st::Tensor RandomProgram::tensor_of(const View& view) const {
  const st::Tensor& whole = memories_[view.memory].tensor;
  return supplier_ != nullptr ? supplier_->view(view, whole) : whole.as_strided(view.layout);
}

Term RandomProgram::read(View view) {
  const Array& whole = memories_[view.memory].array;
  const Positions from = view.positions();
  Term term{tensor_of(view), enumerate(view.layout.shape(), whole.dtype,
                                       [&](size_t n) { return whole.values.at(from[n]); })};
  tell(view.words(), term);
  views_.push_back(std::move(view));
  return term;
}

Term RandomProgram::leaf(const Shape& shape, DType dtype) {
  const bool may_overlap = chance(30);
  const st::Layout layout = random_layout(shape, may_overlap);
  for (size_t n = views_.size(); n-- > 0;) {
    const View& view = views_[n];
    const Array& array = memories_[view.memory].array;
    if (array.dtype != dtype || !chance(20)) continue;
    if (view.layout.shape() == shape) return read(nearby(view));
    if (std::ssize(array.values) >= end_of(layout))
      return read({view.memory, layout, !may_overlap});
  }
  return read({new_view(layout, dtype).memory, layout, !may_overlap});
}

/// Integers in range for an axis of this length: stored ones, some negative, or computed ones.
Term RandomProgram::indices(const Shape& shape, int64_t length) {
  if (chance(30)) {
    const Term whole = cast(leaf(shape, random_dtype()), DType::Int64);
    return binary(Op::Remainder, whole, number(whole, static_cast<double>(length)));
  }
  const auto dtype = one_of<DType>(
      {DType::Int64, DType::Int32, DType::UInt32, length < 128 ? DType::Int8 : DType::UInt64});
  const int64_t least = dtype < DType::UInt8 && chance(50) ? -length : 0;
  const st::Layout layout = random_layout(shape, false);
  Array array = enumerate({end_of(layout)}, dtype, [&](size_t) {
    return Value{static_cast<Real>(pick(least, length - 1))};
  });
  st::Tensor tensor = supply(array);
  return read({add_memory(std::move(tensor), std::move(array)), layout});
}

}  // namespace reference
