// Random steps that work on whole rows: reductions, scans, matrix products and sorts.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/random_program.hpp"

namespace reference {

namespace st = strida;

namespace {

/// float32 holds every whole number up to this.
constexpr int64_t exact_range = 1 << 24;
/// In a matrix product, unless it has more already with a vector.
constexpr int64_t most_multiplications = 500000;

DType accumulator_for(DType dtype) {
  if (dtype > DType::UInt64) return dtype;
  return dtype >= DType::UInt8 ? DType::UInt64 : DType::Int64;
}

struct Reduction {
  /// What it gives: a fold of the values, where that last changed, or a fold of their truths.
  enum Kind { Total, Place, Truth, Count };

  const char* name;
  st::Expr (*function)(const st::Expr&, const st::detail::AxisSet&, st::KeepDims);
  Op op;
  Kind kind;

  bool accumulates() const { return op == Op::Add || op == Op::Multiply; }

  Array over(const Array& x, const Rows& rows, const Shape& shape) const {
    const DType dtype = kind == Truth   ? DType::Bool
                        : kind == Count ? DType::Int64
                        : accumulates() ? accumulator_for(x.dtype)
                                        : x.dtype;
    const auto term = [&](int64_t position) {
      const Value value = x.values[position];
      if (kind == Total) return value;
      return kind == Place ? settled(value, x.dtype) : convert(value, x.dtype, DType::Bool, true);
    };
    return enumerate(shape, kind == Place ? DType::Int64 : dtype, [&](size_t row) {
      const int64_t start = rows.starts[row];
      Value total = accumulates() ? Value{op == Op::Add ? Real{0} : Real{1}} : term(start);
      size_t place = 0;
      for (size_t k = 0; k < rows.steps.size(); ++k) {
        const Value next = apply(op, dtype, total, term(start + rows.steps[k]));
        if (next.re != total.re && !std::isnan(total.re)) place = k;
        total = next;
      }
      return kind == Place ? Value{static_cast<Real>(place)} : total;
    });
  }
};

const Reduction reductions[] = {{"sum", st::sum, Op::Add, Reduction::Total},
                                {"max", st::max, Op::Maximum, Reduction::Total},
                                {"min", st::min, Op::Minimum, Reduction::Total},
                                {"prod", st::prod, Op::Multiply, Reduction::Total},
                                {"argmax", st::argmax, Op::Maximum, Reduction::Place},
                                {"argmin", st::argmin, Op::Minimum, Reduction::Place},
                                {"any", st::any, Op::Add, Reduction::Truth},
                                {"all", st::all, Op::Multiply, Reduction::Truth},
                                {"count_nonzero", st::count_nonzero, Op::Add, Reduction::Count}};

Array product_of(const Array& a, const Array& b, DType dtype) {
  const int64_t depth = a.shape.back();
  const int64_t columns = b.shape.size() == 1 ? 1 : b.shape.back();
  // One element for each row of `a`, and for each column of `b`.
  const Shape rows_of_a = spliced(a.shape, std::ssize(a.shape) - 1, {1});
  const Shape columns_of_b =
      b.shape.size() == 1 ? Shape{1} : spliced(b.shape, std::ssize(b.shape) - 2, {1});
  Shape shape = st::broadcast_shapes(rows_of_a, columns_of_b);
  const Positions row = broadcast_positions(rows_of_a, shape);
  const Positions column = broadcast_positions(columns_of_b, shape);
  if (b.shape.size() == 1) shape.pop_back();
  if (a.shape.size() == 1 && !shape.empty()) shape = spliced(shape, std::ssize(shape) - 2, {});
  return enumerate(shape, dtype, [&](size_t n) {
    const int64_t top = column[n] / columns * depth * columns + column[n] % columns;
    Value total;
    for (int64_t k = 0; k < depth; ++k) {
      total = apply(
          Op::Add, dtype, total,
          apply(Op::Multiply, dtype, a.values[row[n] * depth + k], b.values[top + k * columns]));
    }
    return total;
  });
}

/// The order of sorting, in which NaN is last.
bool precedes(const Value& a, const Value& b) {
  if (std::isnan(a.re) || std::isnan(b.re)) return !std::isnan(a.re);
  return a.re < b.re || (a.re == b.re && a.im < b.im);
}

}  // namespace

/// Whole numbers of at most this magnitude: the term itself if it has only such, so that the
/// kernels for a plain load are tested too.
Term RandomProgram::small_and_whole(const Term& x, int64_t limit) {
  const auto suits = [&](Real real) {
    return std::abs(real) <= limit && static_cast<int>(static_cast<double>(real)) == real;
  };
  if (std::ranges::all_of(x.array.values,
                          [&](const Value& v) { return suits(v.re) && suits(v.im); }))
    return x;
  const Term whole = cast(x, DType::Int8);
  const auto modulus = static_cast<double>(std::min<int64_t>(limit + 1, 100));
  return cast(binary(Op::Remainder, whole, number(whole, modulus)), x.array.dtype);
}

/// Floats become small whole numbers, or for a product, signs: this many of them then give one
/// result in any order.
Term RandomProgram::foldable(Op op, const Term& x, int64_t count) {
  if (x.array.dtype <= DType::UInt64) return x;
  if (op == Op::Add) return small_and_whole(x, exact_range / std::max<int64_t>(count, 1));
  const Term whole = cast(x, DType::Int8);
  const Term is_negative = binary(Op::Less, whole, number(whole, 0));
  return cast(select(is_negative, number(whole, -1), cast(number(whole, 1), DType::Int8)),
              x.array.dtype);
}

/// Which zero a fold gives is not specified, and a division would show it.
Term RandomProgram::without_negative_zeros(Term x) {
  const auto has_zero = [&](const Value& value) {
    return value.re == 0 || (is_complex(x.array.dtype) && value.im == 0);
  };
  if (x.array.dtype <= DType::UInt64 || std::ranges::none_of(x.array.values, has_zero)) return x;
  return binary(Op::Add, x, number(x, 0));
}

Term RandomProgram::reduce(const Term& given) {
  const Reduction& reduction = reductions[chance(40) ? 0 : pick(0, std::ssize(reductions) - 1)];
  if (!reduction.accumulates() && (is_complex(given.array.dtype) || given.expr.size() == 0))
    return given;
  const bool keeps = chance(60);
  // Each axis by chance, or else a run of them: all, the first ones or the last ones.
  const int64_t rank = given.expr.rank();
  const bool is_run = chance(70);
  const int64_t first = chance(75) ? 0 : pick(0, rank);
  const int64_t end = first > 0 ? rank : rank - one_of<int64_t>({0, 0, 1, 1, 1, 2});
  IntList axes;
  Shape shape;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const bool reduced =
        (is_run ? axis >= first && axis < std::max<int64_t>(end, 1) : chance(45)) ||
        (axes.empty() && axis + 1 == rank);
    if (reduced) axes.push_back(axis);
    if (!reduced || keeps) shape.push_back(reduced ? 1 : given.array.shape[axis]);
  }
  const Rows rows(given.array.shape, axes);
  const Term x = reduction.kind == Reduction::Total && reduction.accumulates()
                     ? foldable(reduction.op, given, std::ssize(rows.steps))
                     : given;
  Term term{reduction.function(x.expr, axes, st::keepdims(keeps)),
            reduction.over(x.array, rows, shape)};
  tell(reduction.name + (" " + x.name) + " over " + st::to_string(axes), term);
  return without_negative_zeros(std::move(term));
}

Term RandomProgram::scan(const Term& given) {
  if (given.array.shape.empty()) return given;
  const Op op = chance(75) ? Op::Add : Op::Multiply;
  const int64_t axis = pick(0, given.expr.rank() - 1);
  const Term x = foldable(op, given, given.array.shape[axis]);
  Term term{op == Op::Add ? st::cumulative_sum(x.expr, axis) : st::cumulative_prod(x.expr, axis),
            {x.array.shape, accumulator_for(x.array.dtype), x.array.values}};
  const Rows rows(x.array.shape, {axis});
  for (const int64_t start : rows.starts) {
    for (size_t k = 1; k < rows.steps.size(); ++k) {
      Value& value = term.array.values[start + rows.steps[k]];
      value = apply(op, term.array.dtype, term.array.values[start + rows.steps[k - 1]], value);
    }
  }
  tell((op == Op::Add ? "cumulative_sum " : "cumulative_prod ") + x.name + " on " +
           std::to_string(axis),
       term);
  return without_negative_zeros(std::move(term));
}

Term RandomProgram::matmul(const Term& x) {
  const Shape& own = x.array.shape;
  if (own.empty()) return x;
  const bool is_left = chance(60);
  const int64_t depth = is_left || own.size() == 1 ? own.back() : own[own.size() - 2];
  if (depth > exact_range / 16) return x;
  // The other operand is a vector, one matrix, or a stack of them.
  Shape shape = {depth};
  if (chance(85)) {
    const int64_t length = random_length(most_multiplications / bulk_of(own));
    shape = own.size() > 2 && chance(60) ? thinned(own) : Shape{1, 1};
    shape[shape.size() - 2] = is_left ? depth : length;
    shape.back() = is_left ? length : depth;
  }
  if (!fits(shape)) return x;
  Term a = x;
  Term b = leaf(shape, random_dtype());
  if (!is_left) std::swap(a, b);
  const DType dtype = st::result_type(a.array.dtype, b.array.dtype);
  if (dtype > DType::UInt64) {
    // A complex product has two terms in each part, and may be formed from sums of parts.
    const auto limit =
        static_cast<int64_t>(std::sqrt(exact_range / 4 / std::max<int64_t>(depth, 1)));
    a = small_and_whole(a, limit);
    b = small_and_whole(b, limit);
  }
  Term term{st::matmul(a.expr, b.expr), product_of(a.array, b.array, dtype)};
  tell("matmul " + a.name + " " + b.name, term);
  return without_negative_zeros(std::move(term));
}

Term RandomProgram::sort(const Term& x) {
  const DType dtype = x.array.dtype;
  const auto has_nan = [](const Value& value) {
    return std::isnan(value.re) || std::isnan(value.im);
  };
  // Complex values with a NaN have no stated order among themselves.
  if (x.array.shape.empty() || (is_complex(dtype) && std::ranges::any_of(x.array.values, has_nan)))
    return x;
  const int64_t axis = pick(0, x.expr.rank() - 1);
  const bool locates = chance(50);
  const bool descending = chance(30);
  Term term{locates ? st::argsort(x.expr, axis, descending) : st::sort(x.expr, axis, descending),
            {x.array.shape, locates ? DType::Int64 : dtype, x.array.values}};
  const Rows rows(x.array.shape, {axis});
  std::vector<Value> row(rows.steps.size());
  Positions order(row.size());
  for (const int64_t start : rows.starts) {
    for (size_t k = 0; k < row.size(); ++k)
      row[k] = settled(x.array.values[start + rows.steps[k]], dtype);
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](int64_t i, int64_t j) {
      const Value& a = row[descending ? j : i];
      const Value& b = row[descending ? i : j];
      if (!locates && is_floating(dtype) && a.re == 0 && b.re == 0)
        return std::signbit(a.re) && !std::signbit(b.re);
      return precedes(a, b);
    });
    for (size_t k = 0; k < row.size(); ++k) {
      term.array.values[start + rows.steps[k]] =
          locates ? Value{static_cast<Real>(order[k])} : row[order[k]];
    }
  }
  tell((locates ? "argsort " : "sort ") + x.name + (descending ? " down " : " up ") +
           std::to_string(axis),
       term);
  return is_complex(dtype) ? without_negative_zeros(std::move(term)) : term;
}

}  // namespace reference
