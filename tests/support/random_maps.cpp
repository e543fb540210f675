// Random index maps, reductions and scans.
#include <algorithm>
#include <cmath>

#include "support/random_program.hpp"

namespace reference {

namespace st = strida;

namespace {

int64_t modulo(int64_t a, int64_t b) { return (a % b + b) % b; }

/// The same dtype in another shape. `source` rewrites an index, or gives false for `fill`.
Array remap(const Array& x, const Shape& shape, const std::function<bool(IntList&)>& source,
            Value fill = {}) {
  return tabulate(shape, x.dtype, [&](IntList i) { return source(i) ? x[i] : fill; });
}

int64_t continued(int64_t i, int64_t length, st::PadMode mode) {
  if (mode == st::PadMode::Wrap) return modulo(i, length);
  if (mode == st::PadMode::Edge || length == 1) return std::clamp<int64_t>(i, 0, length - 1);
  const int64_t repeat = mode == st::PadMode::Symmetric ? 1 : 0;
  while (i < 0 || i >= length) i = i < 0 ? -i - repeat : 2 * (length - 1) + repeat - i;
  return i;
}

DType accumulator_for(DType dtype) {
  if (dtype > DType::UInt64) return dtype;
  return dtype >= DType::UInt8 ? DType::UInt64 : DType::Int64;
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
  tell("index from " + st::to_string(starts) + " by " + st::to_string(steps), term);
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
  tell("permute " + st::to_string(axes), term);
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
  tell("reshape", term);
  return term;
}

Term RandomProgram::pad(const Term& x) {
  const auto mode = x.expr.size() == 0 || chance(30) ? st::PadMode::Constant
                                                     : static_cast<st::PadMode>(pick(0, 4));
  const int fill = static_cast<int>(pick(0, 1));
  std::vector<std::pair<int64_t, int64_t>> widths;
  Shape shape = x.array.shape;
  for (int64_t& length : shape) {
    const int64_t most = shape.size() > 2 ? one_of<int64_t>({0, 1, 2}) : one_of<int64_t>({0, 2, 9});
    const int64_t before = pick(0, most);
    length += before + widths.emplace_back(before, pick(0, most)).second;
  }
  Term term{st::pad(x.expr, widths, mode, fill),
            remap(x.array, shape,
                  [&](IntList& i) {
                    for (size_t axis = 0; axis < i.size(); ++axis) {
                      const int64_t length = x.array.shape[axis];
                      i[axis] -= widths[axis].first;
                      if (mode == st::PadMode::Constant && (i[axis] < 0 || i[axis] >= length))
                        return false;
                      i[axis] = continued(i[axis], length, mode);
                    }
                    return true;
                  },
                  {static_cast<Real>(fill)})};
  tell("pad in mode " + std::to_string(static_cast<int>(mode)), term);
  return term;
}

Term RandomProgram::along_axes(const Term& x) {
  const auto name = one_of<std::string>({"inflate", "tile", "roll"});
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
  Term term{name == "inflate" ? st::inflate(x.expr, amounts)
            : name == "tile"  ? st::tile(x.expr, amounts)
                              : st::roll(x.expr, amounts, axes),
            remap(x.array, shape, [&](IntList& i) {
              for (size_t axis = 0; axis < i.size(); ++axis) {
                if (name == "inflate" && i[axis] % amounts[axis] != 0) return false;
                i[axis] = name == "inflate"
                              ? i[axis] / amounts[axis]
                              : modulo(i[axis] - (name == "roll" ? amounts[axis] : 0), old[axis]);
              }
              return true;
            })};
  tell(name + " " + st::to_string(amounts), term);
  return term;
}

Term RandomProgram::concat(const Term& x) {
  if (x.array.shape.empty()) return x;
  const int64_t axis = pick(0, x.expr.rank() - 1);
  std::vector<Term> parts;
  std::vector<st::Expr> operands;
  Shape shape = x.array.shape;
  shape[axis] = 0;
  for (int64_t count = x.expr.size() < 2000 && chance(15) ? 10 : pick(2, 3); count > 0; --count) {
    Shape own = x.array.shape;
    own[axis] = pick(0, std::min<int64_t>(own[axis] + 1, 5));
    parts.push_back(count == 2 || chance(30) ? x : leaf(own, x.array.dtype));
    operands.push_back(parts.back().expr);
    shape[axis] += parts.back().array.shape[axis];
  }
  Term term{st::concat(operands, axis), tabulate(shape, x.array.dtype, [&](IntList i) {
              auto part = parts.begin();
              for (; i[axis] >= part->array.shape[axis]; ++part) i[axis] -= part->array.shape[axis];
              return part->array[i];
            })};
  tell("concat on " + std::to_string(axis), term);
  return term;
}

Term RandomProgram::windows(const Term& x) {
  if (x.array.shape.empty() || x.expr.size() == 0) return x;
  const int64_t size = pick(1, std::min<int64_t>(x.array.shape.back(), 4));
  const int64_t step = pick(1, 3);
  Shape shape = x.array.shape;
  shape.back() = (shape.back() - size) / step + 1;
  shape.push_back(size);
  Term term{st::windows(x.expr, {size}, {step}), remap(x.array, shape, [&](IntList& i) {
              const int64_t within = i.back();
              i.pop_back();
              i.back() = i.back() * step + within;
              return true;
            })};
  tell("windows by " + std::to_string(step), term);
  return term;
}

/// Floats become small whole numbers, or for a product, signs: any order then gives one result.
Term RandomProgram::summable(const Term& x, bool for_product) {
  const DType dtype = x.array.dtype;
  if (dtype <= DType::UInt64) return x;
  const Term whole = cast(x, DType::Int8);
  if (!for_product) return cast(binary("remainder", whole, number(whole, 100)), dtype);
  return cast(select(binary("less", whole, number(whole, 0)), number(whole, -1),
                     cast(number(whole, 1), DType::Int8)),
              dtype);
}

Term RandomProgram::reduce(const Term& given) {
  const auto name = one_of<std::string>(
      {"add", "add", "add", "multiply", "maximum", "minimum", "argmax", "argmin"});
  const bool accumulates = name == "add" || name == "multiply";
  if (!accumulates && (is_complex(given.array.dtype) || given.expr.size() == 0)) return given;
  const Term x = accumulates ? summable(given, name == "multiply") : given;
  const bool keeps = chance(60);
  IntList axes;
  Shape kept = x.array.shape;
  Shape dropped;
  Shape row;
  for (size_t axis = 0; axis < kept.size(); ++axis) {
    const bool reduced = chance(45) || (axes.empty() && axis + 1 == kept.size());
    (reduced ? row : dropped).push_back(kept[axis]);
    if (reduced) axes.push_back(static_cast<int64_t>(axis));
    if (reduced) kept[axis] = 1;
  }
  const DType dtype = accumulates ? accumulator_for(x.array.dtype) : x.array.dtype;
  const bool locates = name.starts_with("arg");
  Array array = tabulate(kept, locates ? DType::Int64 : dtype, [&](IntList i) {
    const Array terms = tabulate(row, dtype, [&](const IntList& within) {
      for (size_t k = 0; k < axes.size(); ++k) i[axes[k]] = within[k];
      return x.array[i];
    });
    Value total = accumulates ? Value{name == "add" ? Real{0} : Real{1}} : terms.values[0];
    Value where;
    for (size_t k = 0; k < terms.values.size(); ++k) {
      const Value next = apply(name == "argmax"   ? "maximum"
                               : name == "argmin" ? "minimum"
                                                  : name,
                               dtype, total, terms.values[k]);
      if (next.re != total.re && !std::isnan(total.re)) where.re = static_cast<Real>(k);
      total = next;
    }
    return locates ? where : total;
  });
  if (!keeps) array.shape = dropped;
  const st::KeepDims keep = st::keepdims(keeps);
  Term term{name == "add"        ? st::sum(x.expr, axes, keep)
            : name == "multiply" ? st::prod(x.expr, axes, keep)
            : name == "maximum"  ? st::max(x.expr, axes, keep)
            : name == "minimum"  ? st::min(x.expr, axes, keep)
            : name == "argmax"   ? st::argmax(x.expr, axes, keep)
                                 : st::argmin(x.expr, axes, keep),
            array};
  tell("reduce by " + name + " over " + st::to_string(axes), term);
  // Which zero a fold gives is not specified, and a division would show it.
  return term.array.dtype > DType::UInt64 ? binary("add", term, number(term, 0)) : term;
}

Term RandomProgram::scan(const Term& given) {
  if (given.array.shape.empty()) return given;
  const std::string name = chance(75) ? "add" : "multiply";
  const Term x = summable(given, name == "multiply");
  const int64_t axis = pick(0, x.expr.rank() - 1);
  Array array = x.array;
  array.dtype = accumulator_for(array.dtype);
  const auto apart = static_cast<size_t>(st::Layout(array.shape).strides()[axis]);
  for (size_t i = 0; i < array.values.size(); ++i) {
    if (i / apart % array.shape[axis] > 0)
      array.values[i] = apply(name, array.dtype, array.values[i - apart], array.values[i]);
  }
  Term term{name == "add" ? st::cumulative_sum(x.expr, axis) : st::cumulative_prod(x.expr, axis),
            array};
  tell("scan by " + name + " on " + std::to_string(axis), term);
  return array.dtype > DType::UInt64 ? binary("add", term, number(term, 0)) : term;
}

}  // namespace reference
