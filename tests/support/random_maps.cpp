// Random index maps and gathers.
#include <algorithm>
#include <cstdlib>

#include "support/random_program.hpp"

namespace reference {

namespace st = strida;

namespace {

int64_t modulo(int64_t a, int64_t b) { return (a % b + b) % b; }

/// The same dtype in another shape. `source` rewrites an index, or gives false for `fill`.
template <class Source>
Array remap(const Array& x, const Shape& shape, const Source& source, Value fill = {}) {
  return tabulate(shape, x.dtype, [&](IntList i) { return source(i) ? x[i] : fill; });
}

int64_t continued(int64_t i, int64_t length, st::PadMode mode) {
  if (mode == st::PadMode::Wrap) return modulo(i, length);
  if (mode == st::PadMode::Edge || length == 1) return std::clamp<int64_t>(i, 0, length - 1);
  const int64_t repeat = mode == st::PadMode::Symmetric ? 1 : 0;
  while (i < 0 || i >= length) i = i < 0 ? -i - repeat : 2 * (length - 1) + repeat - i;
  return i;
}

/// The slices of `x` at these places along an axis.
Array slices_at(const Array& x, int64_t axis, const Positions& places) {
  Shape shape = x.shape;
  shape[axis] = std::ssize(places);
  return remap(x, shape, [&](IntList& i) {
    i[axis] = places[i[axis]];
    return true;
  });
}

}  // namespace

Term RandomProgram::index(const Term& x) {
  std::vector<st::Index> indices;
  Shape shape;
  IntList starts;
  IntList steps;  // 0 where an integer drops the axis.
  for (const int64_t length : x.array.shape) {
    const int64_t first = length == 0 || chance(50) ? 0 : pick(0, std::min<int64_t>(length - 1, 5));
    const int64_t step = length > 0 && chance(12) ? 0 : one_of<int64_t>({1, 1, 1, 1, -1, 2, -3});
    const int64_t stop = std::max(length - pick(0, 2), std::min(first + 1, length));
    starts.push_back(step < 0 ? length - 1 - first : first);
    steps.push_back(step);
    if (step != 0)
      shape.push_back(((step < 0 ? length : stop) - first + std::abs(step) - 1) / std::abs(step));
    indices.push_back(step == 0  ? st::Index(first - length)
                      : step < 0 ? st::range(-1 - first, st::none, step)
                                 : st::range(first, stop, step));
  }
  Term term{x.expr(indices), remap(x.array, shape, [&](IntList& i) {
              IntList source = starts;
              for (size_t axis = 0, next = 0; axis < steps.size(); ++axis) {
                if (steps[axis] != 0) source[axis] += steps[axis] * i[next++];
              }
              i = source;
              return true;
            })};
  tell("index " + x.name + " from " + st::to_string(starts) + " by " + st::to_string(steps), term);
  return term;
}

Term RandomProgram::permute(const Term& x) {
  const IntList axes = random_permutation(x.array.shape.size());
  Shape shape;
  for (const int64_t axis : axes) shape.push_back(x.array.shape[axis]);
  Term term{st::permute_dims(x.expr, axes), remap(x.array, shape, [&](IntList& i) {
              const IntList given = i;
              for (size_t k = 0; k < axes.size(); ++k) i[axes[k]] = given[k];
              return true;
            })};
  tell("permute " + x.name + " to " + st::to_string(axes), term);
  return term;
}

Term RandomProgram::reshape(const Term& x) {
  Shape shape;
  int64_t left = x.expr.size();
  for (int64_t axes = pick(0, 3); axes > 0 && left > 0; --axes) {
    int64_t length = pick(1, chance(50) ? 8 : left);
    while (left % length != 0) --length;
    shape.push_back(length);
    left /= length;
  }
  shape.push_back(left);
  if (chance(50)) std::reverse(shape.begin(), shape.end());
  Term term{st::reshape(x.expr, shape), {shape, x.array.dtype, x.array.values}};
  tell("reshape " + x.name, term);
  return term;
}

Term RandomProgram::pad(const Term& x) {
  const auto mode = x.expr.size() == 0 || chance(30) ? st::PadMode::Constant
                                                     : static_cast<st::PadMode>(pick(0, 4));
  const int fill = static_cast<int>(pick(0, 1));
  std::vector<std::pair<int64_t, int64_t>> widths;
  IntList befores;
  Shape shape = x.array.shape;
  for (int64_t& length : shape) {
    const int64_t most = shape.size() > 2 ? one_of<int64_t>({0, 1, 2}) : one_of<int64_t>({0, 2, 9});
    befores.push_back(pick(0, most));
    length += befores.back() + widths.emplace_back(befores.back(), pick(0, most)).second;
  }
  if (!fits(shape)) return x;
  Term term{st::pad(x.expr, widths, mode, fill),
            remap(x.array, shape,
                  [&](IntList& i) {
                    for (size_t axis = 0; axis < i.size(); ++axis) {
                      const int64_t length = x.array.shape[axis];
                      i[axis] -= befores[axis];
                      if (mode == st::PadMode::Constant && (i[axis] < 0 || i[axis] >= length))
                        return false;
                      i[axis] = continued(i[axis], length, mode);
                    }
                    return true;
                  },
                  {static_cast<Real>(fill)})};
  tell("pad " + x.name + " in mode " + std::to_string(static_cast<int>(mode)) + " from " +
           st::to_string(befores),
       term);
  return term;
}

Term RandomProgram::along_axes(const Term& x) {
  const auto name = one_of<std::string>({"inflate", "tile", "tile", "roll"});
  const Shape& old = x.array.shape;
  Shape shape = old;
  IntList amounts;
  IntList axes;
  for (size_t axis = 0; axis < old.size(); ++axis) {
    amounts.push_back(
        name == "roll" ? pick(-9, 9)
                       : one_of<int64_t>({1, 1, 2, 3, old.size() == 1 && old[0] < 999 ? 40 : 1}));
    axes.push_back(static_cast<int64_t>(axis));
    if (name == "tile") shape[axis] *= amounts[axis];
    if (name == "inflate" && old[axis] > 0) shape[axis] = (old[axis] - 1) * amounts[axis] + 1;
  }
  if (!fits(shape)) return x;
  const bool inflates = name == "inflate";
  const bool rolls = name == "roll";
  Term term{inflates         ? st::inflate(x.expr, amounts)
            : name == "tile" ? st::tile(x.expr, amounts)
                             : st::roll(x.expr, amounts, axes),
            remap(x.array, shape, [&](IntList& i) {
              for (size_t axis = 0; axis < i.size(); ++axis) {
                if (inflates && i[axis] % amounts[axis] != 0) return false;
                i[axis] = inflates ? i[axis] / amounts[axis]
                                   : modulo(i[axis] - (rolls ? amounts[axis] : 0), old[axis]);
              }
              return true;
            })};
  tell(name + " " + x.name + " by " + st::to_string(amounts), term);
  return term;
}

Term RandomProgram::concat(const Term& x) {
  if (x.array.shape.empty()) return x;
  const int64_t axis = pick(0, x.expr.rank() - 1);
  std::vector<Term> parts;
  std::vector<st::Expr> operands;
  std::string names;
  Shape shape = x.array.shape;
  shape[axis] = 0;
  for (int64_t count = x.expr.size() < 2000 && chance(15) ? 10 : pick(2, 3); count > 0; --count) {
    Shape own = x.array.shape;
    own[axis] = pick(0, std::min<int64_t>(own[axis] + 1, 5));
    parts.push_back(count == 2 || chance(30) ? x : leaf(own, x.array.dtype));
    operands.push_back(parts.back().expr);
    names += parts.back().name + " ";
    shape[axis] += parts.back().array.shape[axis];
  }
  if (!fits(shape)) return x;
  Term term{st::concat(operands, axis), tabulate(shape, x.array.dtype, [&](IntList i) {
              auto part = parts.begin();
              for (; i[axis] >= part->array.shape[axis]; ++part) i[axis] -= part->array.shape[axis];
              return part->array[i];
            })};
  tell("concat " + names + "on " + std::to_string(axis), term);
  return term;
}

Term RandomProgram::windows(const Term& x) {
  if (x.array.shape.empty() || x.expr.size() == 0) return x;
  const int64_t size = pick(1, std::min<int64_t>(x.array.shape.back(), 4));
  const int64_t step = pick(1, 3);
  Shape shape = x.array.shape;
  shape.back() = (shape.back() - size) / step + 1;
  shape.push_back(size);
  if (!fits(shape)) return x;
  Term term{st::windows(x.expr, {size}, {step}), remap(x.array, shape, [&](IntList& i) {
              const int64_t within = i.back();
              i.pop_back();
              i.back() = i.back() * step + within;
              return true;
            })};
  tell("windows of " + x.name + " by " + std::to_string(step), term);
  return term;
}

Term RandomProgram::broadcast(const Term& x) {
  Shape own = x.array.shape;
  if (chance(70) || std::ranges::count(own, 1) == 0) own = inserted(own, pick(0, x.expr.rank()), 1);
  Shape shape = own;
  for (int64_t& length : shape) {
    if (length == 1) length = random_length(most_elements_ / bulk_of(shape));
  }
  if (!fits(shape)) return x;
  return broadcast_to(
      {st::reshape(x.expr, own), {own, x.array.dtype, x.array.values}, x.name + st::to_string(own)},
      shape);
}

Term RandomProgram::broadcast_to(const Term& x, const Shape& shape) {
  const Positions from = broadcast_positions(x.array.shape, shape);
  Term term{st::broadcast_to(x.expr, shape),
            enumerate(shape, x.array.dtype, [&](size_t n) { return x.array.values[from[n]]; })};
  tell("broadcast " + x.name, term);
  return term;
}

Term RandomProgram::repeat(const Term& x) {
  if (x.array.shape.empty()) return x;
  const int64_t axis = pick(0, x.expr.rank() - 1);
  const int64_t most = chance(70) ? pick(2, 4) : random_length(300);
  if (x.expr.size() == 0 || x.expr.size() * most > most_elements_) return x;
  const bool evenly = chance(85) || supplier_ != nullptr;
  const Array counts = enumerate({x.array.shape[axis]}, DType::Int32, [&](size_t) {
    return Value{static_cast<Real>(evenly ? most : pick(0, most))};
  });
  Positions places;
  for (int64_t i = 0; i < x.array.shape[axis]; ++i)
    places.insert(places.end(), static_cast<size_t>(counts.values[i].re), i);
  Term term{evenly ? st::repeat(x.expr, most, axis)
                   : st::Expr(st::repeat(x.expr, upload(counts, device_), axis)),
            slices_at(x.array, axis, places)};
  if (!evenly) {  // That gives a tensor, so 16-bit floats are rounded.
    for (Value& value : term.array.values) value = settled(value, term.array.dtype);
  }
  tell("repeat " + x.name + (evenly ? "" : " unevenly") + " on " + std::to_string(axis), term);
  return term;
}

Term RandomProgram::take(const Term& x) {
  if (x.array.shape.empty() || x.expr.size() == 0) return x;
  const int64_t axis = pick(0, x.expr.rank() - 1);
  const int64_t length = x.array.shape[axis];
  const int64_t room = most_elements_ / (x.expr.size() / length);
  Shape own;
  for (int rank = one_of<int>({0, 1, 1, 1, 2}); rank > 0; --rank)
    own.push_back(random_length(room / bulk_of(own)));
  const Term at = indices(own, length);
  Positions places;
  for (const Value& value : at.array.values) places.push_back(place_of(value, length));
  Term term{st::take(x.expr, at.expr, axis), slices_at(x.array, axis, places)};
  term.array.shape = spliced(x.array.shape, axis, own);
  tell("take " + x.name + " at " + at.name + " on " + std::to_string(axis), term);
  return term;
}

Term RandomProgram::take_along_axis(const Term& x) {
  if (x.array.shape.empty() || x.expr.size() == 0) return x;
  const int64_t axis = pick(0, x.expr.rank() - 1);
  const int64_t length = x.array.shape[axis];
  Shape shape = x.array.shape;
  if (chance(60)) shape[axis] = random_length(most_elements_ / (x.expr.size() / length));
  Shape own = thinned(shape);
  own[axis] = shape[axis];
  const Term at = indices(own, length);
  Term term{st::take_along_axis(x.expr, at.expr, axis), remap(x.array, shape, [&](IntList& i) {
              i[axis] = place_of(at.array[i], length);
              return true;
            })};
  tell("take " + x.name + " at " + at.name + " along " + std::to_string(axis), term);
  return term;
}

}  // namespace reference
