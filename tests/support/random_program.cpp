// Random tensors, element-wise steps and assignments.
#include "support/random_program.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace reference {

namespace st = strida;

namespace {

constexpr int64_t most_elements = 150000;

bool broadcasts(const Shape& a, const Shape& b) {
  for (size_t i = 1; i <= std::min(a.size(), b.size()); ++i) {
    const int64_t x = a[a.size() - i];
    const int64_t y = b[b.size() - i];
    if (x != y && x != 1 && y != 1) return false;
  }
  return st::Layout(st::broadcast_shapes(a, b)).size() <= most_elements;
}

int64_t offset_in(const st::Layout& layout, const IntList& index) {
  return std::inner_product(index.begin(), index.end(), layout.strides().begin(), layout.offset());
}

int64_t end_of(const st::Layout& layout) {
  int64_t end = layout.offset() + 1;
  for (int axis = 0; axis < layout.rank(); ++axis) {
    end += std::max<int64_t>(
        std::max<int64_t>(layout.shape()[axis] - 1, 0) * layout.strides()[axis], 0);
  }
  return end;
}

}  // namespace

RandomProgram::RandomProgram(unsigned seed, st::Device device) : random_(seed), device_(device) {
  favourite_ = chance(35) ? DType::Float32 : static_cast<DType>(pick(0, 14));
  terms_.push_back(leaf(random_shape(), favourite_));
  for (int64_t left = pick(0, 6); left > 0; --left) {
    Term next = step(chance(85) ? Term(terms_.back()) : one_of(terms_));
    if (next.expr.size() <= most_elements && next.expr.rank() <= 6)
      terms_.push_back(std::move(next));
  }
}

int64_t RandomProgram::pick(int64_t low, int64_t high) {
  return low + static_cast<int64_t>(random_() % static_cast<std::uint64_t>(high - low + 1));
}

DType RandomProgram::random_dtype() {
  return chance(70) ? favourite_ : static_cast<DType>(pick(0, 14));
}

Shape RandomProgram::random_shape() {
  const std::vector<int64_t> small = {1, 2, 2, 3, 3, 4, 5, 7, 8, 12, 16};
  const std::vector<int64_t> large = {17,  31,  32,  48,   64,   65,   100,   128,  130,
                                      256, 257, 600, 1024, 1030, 4100, 20000, 70000};
  Shape shape;
  int64_t room = chance(40) ? 500 : most_elements;
  for (auto rank = one_of<int>({0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 5}); rank > 0; --rank) {
    int64_t length = chance(2) ? 0 : one_of(chance(55) ? large : small);
    if (length > room) length = std::min(one_of(small), room);
    room /= std::max<int64_t>(length, 1);
    shape.push_back(length);
  }
  if (chance(50)) std::reverse(shape.begin(), shape.end());
  return shape;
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
  const int oddness = one_of<int>({0, 0, 10, 30});
  IntList order = random_permutation(shape.size());
  if (chance(60)) std::ranges::sort(order, std::greater{});
  st::Strides strides = shape;
  int64_t stride = 1;
  int64_t offset = chance(30) ? pick(1, 19) : 0;
  for (const int64_t axis : order) {
    if (chance(oddness)) stride = chance(50) ? 2 * stride : stride + pick(1, 3);
    strides[axis] = may_overlap && chance(oddness / 2) ? pick(0, 3) : stride;
    stride *= std::max<int64_t>(shape[axis], 1);
    if (!chance(oddness)) continue;
    offset += std::max<int64_t>(shape[axis] - 1, 0) * strides[axis];
    strides[axis] = -strides[axis];
  }
  return {shape, strides, offset};
}

Memory& RandomProgram::new_memory(DType dtype, int64_t size) {
  const bool wild = chance(20);
  const auto real = [&]() -> Real {
    if (dtype < DType::Float16)
      return wild ? static_cast<Real>(random_() >> pick(0, 63)) : pick(-3, 9);
    if (wild && chance(1)) return one_of<Real>({NAN, INFINITY, -INFINITY, 1e30, 1e-40});
    return static_cast<Real>(pick(-9000, 9000)) / 1000;
  };
  const Array array = tabulate({size}, dtype, [&](const IntList&) {
    const Value value = {dtype == DType::Bool ? pick(0, 1) : real(),
                         is_complex(dtype) ? real() : 0};
    return convert(value, dtype, dtype, false);
  });
  return memories_.emplace_back(Memory{upload(array, device_), array});
}

Term RandomProgram::leaf(const Shape& shape, DType dtype) {
  const st::Layout layout = random_layout(shape, true);
  const auto roomy = std::ranges::find_if(memories_, [&](const Memory& memory) {
    return memory.array.dtype == dtype && memory.array.shape[0] >= end_of(layout);
  });
  const Memory& memory = roomy != memories_.end() && chance(30)
                             ? *roomy
                             : new_memory(dtype, end_of(layout) + pick(0, 20));
  Term term{memory.tensor.as_strided(layout), tabulate(shape, dtype, [&](const IntList& i) {
              return memory.array.values.at(offset_in(layout, i));
            })};
  tell("view " + st::to_string(layout.strides()) + " + " + std::to_string(layout.offset()), term);
  return term;
}

void RandomProgram::tell(const std::string& step, const Term& term) {
  story_ +=
      step + " -> " + st::to_string(term.expr.dtype()) + st::to_string(term.expr.shape()) + "\n";
}

Term RandomProgram::partner(const Term& x) {
  Term old = one_of(terms_);
  if (chance(50) && broadcasts(old.array.shape, x.array.shape)) return old;
  Shape shape;
  for (auto axis = static_cast<size_t>(chance(25) ? pick(0, x.expr.rank()) : 0);
       axis < x.array.shape.size(); ++axis) {
    shape.push_back(chance(15) ? 1 : x.array.shape[axis]);
  }
  if (shape.size() != 1 || chance(70)) return leaf(shape, random_dtype());
  return {st::arange(shape[0], {.device = device_}),
          tabulate(shape, DType::Int64,
                   [](const IntList& i) { return Value{static_cast<Real>(i[0])}; })};
}

Term RandomProgram::number(const Term& like, int value) {
  const DType dtype = like.array.dtype == DType::Bool ? DType::Int64 : like.array.dtype;
  return {value, {{}, dtype, {{static_cast<Real>(value)}}}};
}

Term RandomProgram::binary(const std::string& name, const Term& x, const Term& y) {
  using Function = st::Expr (*)(st::Expr, st::Expr);
  // Each op, and the initials of the kinds on which it is exact and keeps the dtype.
  static const std::map<std::string, std::pair<Function, std::string>> ops = {
      {"add", {st::add, "bifc"}},
      {"subtract", {st::subtract, "ifc"}},
      {"multiply", {st::multiply, "bifc"}},
      {"divide", {st::divide, "f"}},
      {"maximum", {st::maximum, "bif"}},
      {"minimum", {st::minimum, "bif"}},
      {"less", {st::less, "bif"}},
      {"equal", {st::equal, "bifc"}},
      {"remainder", {st::remainder, "i"}},
      {"floor_divide", {st::floor_divide, "i"}},
      {"bitwise_xor", {st::bitwise_xor, "bi"}},
      {"bitwise_right_shift", {st::bitwise_right_shift, "i"}}};
  const DType dtype = st::result_type(x.array.dtype, y.array.dtype);
  const char kind = is_complex(dtype)    ? 'c'
                    : is_floating(dtype) ? 'f'
                    : is_integer(dtype)  ? 'i'
                                         : 'b';
  auto op = name.empty() ? std::next(ops.begin(), pick(0, std::ssize(ops) - 1)) : ops.find(name);
  if (op->second.second.find(kind) == std::string::npos)
    op = ops.find(chance(50) ? "add" : "multiply");
  const bool compares = op->first == "less" || op->first == "equal";
  const bool as_they_are = compares && is_integer(x.array.dtype) && is_integer(y.array.dtype);
  Term term{op->second.first(x.expr, y.expr),
            tabulate(st::broadcast_shapes(x.array.shape, y.array.shape),
                     compares ? DType::Bool : dtype, [&](const IntList& i) {
                       if (as_they_are) return apply(op->first, dtype, x.array[i], y.array[i]);
                       return apply(op->first, dtype,
                                    convert(x.array[i], x.array.dtype, dtype, true),
                                    convert(y.array[i], y.array.dtype, dtype, true));
                     })};
  tell(op->first, term);
  return term;
}

Term RandomProgram::select(const Term& condition, const Term& x, const Term& y) {
  const Shape both = st::broadcast_shapes(x.array.shape, y.array.shape);
  if (!broadcasts(both, condition.array.shape)) return x;
  const DType dtype = st::result_type(x.array.dtype, y.array.dtype);
  Term term{
      st::where(condition.expr, x.expr, y.expr),
      tabulate(st::broadcast_shapes(both, condition.array.shape), dtype, [&](const IntList& i) {
        const Array& chosen =
            condition.array[i].re != 0 || condition.array[i].im != 0 ? x.array : y.array;
        return convert(chosen[i], chosen.dtype, dtype, true);
      })};
  tell("where", term);
  return term;
}

Term RandomProgram::cast(const Term& x, DType dtype) {
  const bool takes_part = is_complex(x.array.dtype) && !is_complex(dtype);
  Term term{st::astype(takes_part ? st::imag(x.expr) : x.expr, dtype),
            tabulate(x.array.shape, dtype, [&](const IntList& i) {
              return takes_part ? convert({x.array[i].im}, DType::Float64, dtype, false)
                                : convert(x.array[i], x.array.dtype, dtype, false);
            })};
  tell("astype", term);
  return term;
}

Term RandomProgram::unary(const Term& x) {
  const DType dtype = x.array.dtype;
  std::string name = "negative";
  if (!is_complex(dtype) && (dtype == DType::Bool || chance(70)))
    name = chance(50) ? "abs" : "floor";
  if (is_floating(dtype) && chance(25)) name = "sqrt";
  const auto function = name == "negative" ? st::negative
                        : name == "abs"    ? st::abs
                        : name == "floor"  ? st::floor
                                           : st::sqrt;
  Term term{function(x.expr), tabulate(x.array.shape, dtype, [&](const IntList& i) {
              return apply(name, dtype, x.array[i], {});
            })};
  tell(name, term);
  return term;
}

Term RandomProgram::step(const Term& x) {
  switch (pick(0, 19)) {
    case 0: return binary("", x, number(x, static_cast<int>(pick(0, 5))));
    case 1: return unary(x);
    case 2: return cast(x, static_cast<DType>(pick(0, 14)));
    case 3: {
      const Term condition = partner(x);
      return select(condition, x, partner(x));
    }
    case 4: return index(x);
    case 5: return permute(x);
    case 6: return reshape(x);
    case 7: return pad(x);
    case 8: return along_axes(x);
    case 9: return concat(x);
    case 10: return windows(x);
    case 11:
    case 12: return reduce(x);
    case 13:
    case 14: {  // As in a normalisation.
      const Term reduced = reduce(x);
      return broadcasts(x.array.shape, reduced.array.shape) ? binary("", x, reduced) : reduced;
    }
    case 15: return scan(x);
    default: return binary("", x, partner(x));
  }
}

std::string RandomProgram::assign_and_compare() {
  std::vector<Term> values = {result()};
  if (chance(25)) values.push_back(one_of(terms_));
  std::vector<st::Assignment> assignments;
  std::vector<size_t> used;
  for (const Term& value : values) {
    const st::Layout layout = random_layout(value.array.shape, false);
    const DType dtype = value.array.dtype;
    auto which = static_cast<size_t>(pick(0, std::ssize(memories_) - 1));
    if (memories_[which].array.dtype != dtype || memories_[which].array.shape[0] < end_of(layout) ||
        std::ranges::count(used, which) != 0 || chance(30)) {
      which = memories_.size();
      new_memory(dtype, end_of(layout) + pick(0, 20));
    }
    used.push_back(which);
    Memory& memory = memories_[which];
    assignments.emplace_back(memory.tensor.as_strided(layout), value.expr);
    tell("assign to memory " + std::to_string(which) + " " + st::to_string(layout.strides()) +
             " + " + std::to_string(layout.offset()),
         value);
    tabulate(value.array.shape, dtype, [&](const IntList& i) {
      return memory.array.values.at(offset_in(layout, i)) =
                 convert(value.array[i], dtype, dtype, false);
    });
  }
  story_ += st::explain(result().expr);
  st::assign(assignments);
  for (const Memory& memory : memories_) {
    if (std::string found = difference(download(memory.tensor), memory.array); !found.empty())
      return found;
  }
  return {};
}

}  // namespace reference
