// Random statements: each stores the latest term, or writes in place through a view.
#include <algorithm>
#include <utility>

#include "support/random_program.hpp"

namespace reference {

namespace st = strida;

namespace {

int kind_of(DType dtype) {
  return is_complex(dtype) ? 3 : is_floating(dtype) ? 2 : is_integer(dtype) ? 1 : 0;
}

/// For each index of `shape`, where in a view's memory it goes when `at` replaces one of its parts.
Positions scattered(const View& view, const Array& at, int64_t axis, const Shape& shape) {
  IntList strides = view.layout.strides();
  const int64_t stride = std::exchange(strides[axis], 0);
  Positions to = positions_of(shape, strides, view.layout.offset());
  const Positions in_at = broadcast_positions(at.shape, shape);
  for (size_t n = 0; n < to.size(); ++n)
    to[n] += stride * place_of(at.values[in_at[n]], view.layout.shape()[axis]);
  return to;
}

}  // namespace

/// The term, cast if the view's dtype would not take it as it is.
Term RandomProgram::assignable(const Term& x, const View& view) {
  const DType dtype = memories_[view.memory].array.dtype;
  return kind_of(x.array.dtype) <= kind_of(dtype) ? x : cast(x, dtype);
}

/// Writes to the reference alone, in order, values that broadcast to `shape`.
void RandomProgram::write(const View& view, const Positions& to, const Array& values,
                          const Shape& shape) {
  Array& whole = memories_[view.memory].array;
  const Positions from = broadcast_positions(values.shape, shape);
  for (size_t n = 0; n < to.size(); ++n)
    whole.values.at(to[n]) = convert(values.values[from[n]], values.dtype, whole.dtype, false);
  views_.push_back(view);
}

void RandomProgram::store() {
  const Term& x = result();
  const DType dtype = x.array.dtype;
  tell("store " + x.name + " as memory " + std::to_string(memories_.size()));
  const st::Tensor tensor = st::eval(x.expr, {.device = device_});
  Array array = enumerate(x.array.shape, dtype, [&](size_t n) {
    return convert(x.array.values[n], dtype, dtype, false);
  });
  views_.push_back({add_memory(tensor, std::move(array)), st::Layout(x.array.shape)});
}

void RandomProgram::assign() {
  std::vector<std::pair<View, Term>> writes;
  std::vector<size_t> taken;
  for (int count = one_of<int>({1, 1, 1, 1, 2, 2, 3}); count > 0; --count) {
    const Term& x = writes.empty() ? result() : any_term();
    Shape shape = x.array.shape;
    if (!is_huge() && chance(10)) shape = inserted(shape, 0, pick(1, 3));
    if (is_huge() || chance(90)) {
      const View view = target(shape, x.array.dtype, taken);
      writes.emplace_back(view, assignable(x, view));
    } else {  // Two targets in one memory, which may interleave.
      const int64_t axis = pick(0, std::ssize(shape));
      const View both = target(inserted(shape, axis, 2), x.array.dtype, taken);
      const IntList strides = spliced(both.layout.strides(), axis, {});
      const int64_t offset = both.layout.offset();
      const View first = {both.memory, {shape, strides, offset}};
      const View second = {both.memory, {shape, strides, offset + both.layout.strides()[axis]}};
      writes.emplace_back(first, assignable(x, first));
      writes.emplace_back(second, read(first));
    }
    taken.push_back(writes.back().first.memory);
  }
  std::vector<st::Assignment> assignments;
  for (const auto& [view, value] : writes) {
    tell((assignments.empty() ? "assign " : "  with ") + value.name + " to " + view.words());
    assignments.emplace_back(tensor_of(view), value.expr);
    write(view, view.positions(), value.array, view.layout.shape());
  }
  if (assignments.size() == 1) {
    assignments[0].target.assign(assignments[0].value);
  } else {
    st::assign(assignments);
  }
}

void RandomProgram::update() {
  const View view = target(result().array.shape, result().array.dtype);
  const Term old = read(view);
  const DType dtype = old.array.dtype;
  const bool suits = kind_of(st::result_type(dtype, result().array.dtype)) == kind_of(dtype);
  const Term x = suits ? result() : cast(result(), dtype);
  const bool adds = chance(75);
  write(view, view.positions(), binary(adds ? Op::Add : Op::Multiply, old, x).array,
        view.layout.shape());
  tell(view.words() + (adds ? " += " : " *= ") + x.name);
  const st::Tensor tensor = tensor_of(view);
  adds ? tensor += x.expr : tensor *= x.expr;
}

void RandomProgram::put() {
  const Shape shape = result().array.shape;
  if (size_of(shape) == 0) return assign();
  if (shape.empty() || chance(25)) {  // With no axis.
    const View view =
        target(chance(50) ? shape : Shape{pick(1, 9), pick(1, 300)}, result().array.dtype);
    const Term x = assignable(result(), view);
    const Term at = indices(shape, view.layout.size());
    const Positions all = view.positions();
    Positions to;
    for (const Value& index : at.array.values) to.push_back(all[place_of(index, std::ssize(all))]);
    write(view, to, x.array, shape);
    tell("put " + x.name + " at " + at.name + " in " + view.words());
    return st::put(tensor_of(view), at.expr, x.expr);
  }
  const int64_t axis = pick(0, std::ssize(shape) - 1);
  const View view = indexed_target(axis);
  const Term x = assignable(result(), view);
  const Term at = indices({shape[axis]}, view.layout.shape()[axis]);
  Array column = at.array;
  column.shape.resize(shape.size() - axis, 1);
  write(view, scattered(view, column, axis, shape), x.array, shape);
  tell("put " + x.name + " at " + at.name + " on " + std::to_string(axis) + " in " + view.words());
  st::put(tensor_of(view), at.expr, x.expr, axis);
}

/// A target with the shape of the result, which has elements, except perhaps along one axis.
View RandomProgram::indexed_target(int64_t axis) {
  Shape shape = result().array.shape;
  const int64_t room = most_elements_ / (size_of(shape) / shape[axis]);
  if (chance(50)) shape[axis] = std::max<int64_t>(random_length(room), 1);
  return target(shape, result().array.dtype);
}

void RandomProgram::scatter(bool adds) {
  const Shape shape = result().array.shape;
  if (shape.empty() || size_of(shape) == 0) return assign();
  const int64_t axis = pick(0, std::ssize(shape) - 1);
  const View view = indexed_target(axis);
  Array& whole = memories_[view.memory].array;
  Term x = chance(15) ? leaf(thinned(shape), whole.dtype) : assignable(result(), view);
  if (adds && x.array.dtype != whole.dtype) x = cast(x, whole.dtype);
  if (adds) {
    // Devices add in any order, so a floating target must be as exact as the values.
    const int64_t count = shape[axis] + 1;
    x = foldable(Op::Add, x, count);
    const Term old = read(view);
    const Term start = foldable(Op::Add, old, count);
    if (start.name != old.name) {
      terms_.push_back(std::move(x));
      store();
      write(view, view.positions(), start.array, view.layout.shape());
      tell("assign " + start.name + " to " + view.words());
      tensor_of(view).assign(start.expr);
      x = read(views_[views_.size() - 2]);
    }
  }
  Shape own = thinned(shape);
  own[axis] = shape[axis];
  const Term at = indices(own, view.layout.shape()[axis]);
  const Positions to = scattered(view, at.array, axis, shape);
  if (adds) {
    const Positions from = broadcast_positions(x.array.shape, shape);
    for (size_t n = 0; n < to.size(); ++n)
      whole.values[to[n]] =
          apply(Op::Add, whole.dtype, whole.values[to[n]], x.array.values[from[n]]);
    for (const int64_t position : to)
      whole.values[position] = convert(whole.values[position], whole.dtype, whole.dtype, false);
    views_.push_back(view);
  } else {
    write(view, to, x.array, shape);
  }
  tell((adds ? "scatter_add " : "scatter ") + x.name + " at " + at.name + " along " +
       std::to_string(axis) + " in " + view.words());
  (adds ? st::scatter_add : st::scatter)(tensor_of(view), at.expr, x.expr, axis);
}

/// The result gives the mask, and the target may have more axes after the result's.
void RandomProgram::masked_assign() {
  const Term& x = result();
  const Term mask = is_complex(x.array.dtype) || x.array.dtype == DType::Bool || chance(30)
                        ? cast(x, DType::Bool)
                        : binary(Op::Less, x, number(x, 3));
  Shape shape = x.array.shape;
  Shape selected = {std::ranges::count(mask.array.values, Real{1}, &Value::re)};
  if (chance(30)) {
    selected.push_back(random_length(most_elements_ / bulk_of(shape)));
    shape.push_back(selected.back());
  }
  const View view = target(shape, x.array.dtype);
  Shape own = thinned(selected);
  if (chance(40) || supplier_ != nullptr) own = spliced(own, 0, {});
  const Term values = leaf(own, memories_[view.memory].array.dtype);
  const Positions all = view.positions();
  Positions to;
  for (size_t n = 0; n < all.size(); ++n) {
    if (mask.array.values[n / (all.size() / mask.array.values.size())].re != 0)
      to.push_back(all[n]);
  }
  write(view, to, values.array, selected);
  tell("masked_assign " + values.name + " where " + mask.name + " in " + view.words());
  st::masked_assign(tensor_of(view), mask.expr, values.expr);
}

std::string RandomProgram::compare() const {
  for (size_t n = 0; n < memories_.size(); ++n) {
    const std::string found = difference(download(memories_[n].tensor), memories_[n].array);
    if (!found.empty()) return "in memory " + std::to_string(n) + ", " + found;
  }
  return {};
}

std::string RandomProgram::assign_and_compare() {
  tell(st::explain(result().expr));
  assign();
  return compare();
}

std::string RandomProgram::run_and_compare() {
  run();
  return compare();
}

void RandomProgram::run() {
  for (int64_t left = is_huge() ? 2 : pick(2, 4);;) {
    const bool stores = chance(30);
    switch (stores ? -1 : pick(0, 9)) {
      case -1: store(); break;
      case 0:
      case 1: update(); break;
      case 2: put(); break;
      case 3: scatter(false); break;
      case 4: scatter(true); break;
      case 5: masked_assign(); break;
      default: assign();
    }
    if (--left == 0) return;
    if (!stores) terms_.clear();  // An expression throws if what it reads has been overwritten.
    // The next starts from what this one wrote, or from anything earlier: the first is the largest.
    terms_.push_back(read(chance(50)   ? views_.back()
                          : chance(50) ? views_.front()
                                       : one_of(views_)));
    extend(pick(0, is_huge() ? 2 : 4));
  }
}

}  // namespace reference
