// Random expressions: the choice of each step, and the element-wise ones.
#include "support/random_program.hpp"

#include <algorithm>
#include <cmath>
#include <ostream>
#include <string_view>

namespace reference {

namespace st = strida;

namespace {

struct BinaryOp {
  Op op;
  const char* name;
  st::Expr (*function)(st::Expr, st::Expr);
  std::string_view kinds;  ///< The initials of those on which it is exact and keeps the dtype.

  bool takes(DType dtype) const {
    const char kind = is_complex(dtype)    ? 'c'
                      : is_floating(dtype) ? 'f'
                      : is_integer(dtype)  ? 'i'
                                           : 'b';
    return kinds.find(kind) != std::string_view::npos;
  }
};

const BinaryOp binary_ops[] = {{Op::Add, "add", st::add, "bifc"},
                               {Op::Subtract, "subtract", st::subtract, "ifc"},
                               {Op::Multiply, "multiply", st::multiply, "bifc"},
                               {Op::Divide, "divide", st::divide, "f"},
                               {Op::Maximum, "maximum", st::maximum, "bif"},
                               {Op::Minimum, "minimum", st::minimum, "bif"},
                               {Op::Less, "less", st::less, "bif"},
                               {Op::Equal, "equal", st::equal, "bifc"},
                               {Op::Remainder, "remainder", st::remainder, "i"},
                               {Op::FloorDivide, "floor_divide", st::floor_divide, "i"},
                               {Op::Xor, "bitwise_xor", st::bitwise_xor, "bi"},
                               {Op::ShiftRight, "shift right", st::bitwise_right_shift, "i"}};

}  // namespace

RandomProgram::RandomProgram(unsigned seed, st::Device device, ProgramOptions options)
    : random_(seed), device_(device), echo_(options.echo), supplier_(options.supplier) {
  // The first value has four fifths of the most, which leaves room for padding.
  if (options.may_be_huge && chance(3)) most_elements_ = chance(25) ? 5 << 18 : 5 << 16;
  favourite_ = chance(35) ? DType::Float32 : static_cast<DType>(pick(0, 14));
  terms_.push_back(leaf(random_shape(), favourite_));
  extend(is_huge() ? pick(1, 3) : pick(0, 6));
}

int64_t RandomProgram::pick(int64_t low, int64_t high) {
  return low + static_cast<int64_t>(random_() % static_cast<std::uint64_t>(high - low + 1));
}

void RandomProgram::tell(const std::string& line) {
  story_ += line + "\n";
  if (echo_ != nullptr) *echo_ << line << std::endl;
}

void RandomProgram::tell(const std::string& step, Term& term) {
  term.name = "v" + std::to_string(names_++);
  tell(term.name + " = " + step + " -> " + st::to_string(term.expr.dtype()) +
       st::to_string(term.expr.shape()));
}

void RandomProgram::extend(int64_t steps) {
  for (int64_t n = 0; n < steps; ++n) {
    const Term& x = n == 0 || chance(85) ? result() : any_term();
    // The first step has a plain load, for whose reductions the back ends have their own paths.
    Term next = n == 0 && chance(35) ? around_a_reduction(x) : step(x);
    if (fits(next.array.shape)) terms_.push_back(std::move(next));
  }
}

Term RandomProgram::step(const Term& x) {
  switch (pick(0, 27)) {
    case 0: return index(x);
    case 1: return permute(x);
    case 2: return reshape(x);
    case 3: return pad(x);
    case 4: return along_axes(x);
    case 5: return concat(x);
    case 6: return windows(x);
    case 7: return broadcast(x);
    case 8: return repeat(x);
    case 9: return take(x);
    case 10: return take_along_axis(x);
    case 11: return scan(x);
    case 12: return matmul(x);
    case 13: return sort(x);
    default: return chance(35) ? around_a_reduction(x) : elementwise(x);
  }
}

Term RandomProgram::around_a_reduction(const Term& x) {
  const Term reduced = chance(50) ? reduce(x)
                                  : reduce(chance(70)   ? broadcast(x)
                                           : chance(50) ? repeat(x)
                                                        : along_axes(x));
  if (chance(25) && broadcasts(x.array.shape, reduced.array.shape))
    return binary(x, reduced);  // As in a normalisation.
  return chance(50) ? reduced : elementwise(reduced);
}

Term RandomProgram::elementwise(const Term& x) {
  switch (pick(0, 9)) {
    case 0: {
      const double tenths = static_cast<double>(pick(0, 50)) / 10;
      const bool is_whole = x.array.dtype <= DType::UInt64 || chance(50);
      return binary(x, number(x, is_whole ? std::round(tenths) : tenths));
    }
    case 1: return unary(x);
    case 2: return cast(x, static_cast<DType>(pick(0, 14)));
    case 3: {
      const Term condition = chance(25) ? x : partner(x);
      return select(condition, x, partner(x));
    }
    case 4:
    case 5: {  // One part leaves the other dead, and with the imaginary part of a real, all of it.
      const Term complex = cast(x, chance(70) ? DType::Complex64 : DType::Complex128);
      const Term kept = part(complex, chance(60));
      return chance(50) ? kept : binary(kept, partner(kept));
    }
    default: return binary(x, partner(x));
  }
}

const Term& RandomProgram::any_term() { return terms_[pick(0, std::ssize(terms_) - 1)]; }

bool RandomProgram::broadcasts(const Shape& a, const Shape& b) const {
  for (size_t i = 1; i <= std::min(a.size(), b.size()); ++i) {
    const int64_t x = a[a.size() - i];
    const int64_t y = b[b.size() - i];
    if (x != y && x != 1 && y != 1) return false;
  }
  return fits(st::broadcast_shapes(a, b));
}

Term RandomProgram::partner(const Term& x) {
  const Term& old = any_term();
  if (chance(50) && broadcasts(old.array.shape, x.array.shape)) return old;
  const int64_t dropped = chance(25) ? pick(0, x.expr.rank()) : 0;
  const Shape shape = thinned(std::span(x.array.shape.begin() + dropped, x.array.shape.end()));
  if (shape.size() != 1 || chance(70)) return leaf(shape, random_dtype());
  Term term{st::arange(shape[0], {.device = device_}),
            enumerate(shape, DType::Int64, [](size_t n) { return Value{static_cast<Real>(n)}; })};
  tell("arange", term);
  return term;
}

/// A C++ number, as it is beside a term. Only a floating or complex one may have a fraction.
Term RandomProgram::number(const Term& like, double value) {
  const DType dtype = like.array.dtype == DType::Bool ? DType::Int64 : like.array.dtype;
  const Array array = {{}, dtype, {convert({value}, DType::Float64, dtype, true)}};
  if (value != std::round(value)) return {value, array, std::to_string(value)};
  return {static_cast<int64_t>(value), array, std::to_string(static_cast<int64_t>(value))};
}

Term RandomProgram::binary(const Term& x, const Term& y) {
  const BinaryOp& row = binary_ops[pick(0, std::ssize(binary_ops) - 1)];
  if (row.takes(st::result_type(x.array.dtype, y.array.dtype))) return binary(row.op, x, y);
  return binary(chance(50) ? Op::Add : Op::Multiply, x, y);
}

Term RandomProgram::binary(Op op, const Term& x, const Term& y) {
  const BinaryOp& row = *std::ranges::find(binary_ops, op, &BinaryOp::op);
  const DType dtype = st::result_type(x.array.dtype, y.array.dtype);
  const bool compares = op == Op::Less || op == Op::Equal;
  const bool as_they_are = compares && is_integer(x.array.dtype) && is_integer(y.array.dtype);
  const auto operand = [&](const Array& array, int64_t position) {
    const Value value =
        compares ? settled(array.values[position], array.dtype) : array.values[position];
    return as_they_are || array.dtype == dtype ? value : convert(value, array.dtype, dtype, true);
  };
  const Shape shape = st::broadcast_shapes(x.array.shape, y.array.shape);
  const Positions in_x = broadcast_positions(x.array.shape, shape);
  const Positions in_y = broadcast_positions(y.array.shape, shape);
  Term term{row.function(x.expr, y.expr),
            enumerate(shape, compares ? DType::Bool : dtype, [&](size_t n) {
              return apply(op, dtype, operand(x.array, in_x[n]), operand(y.array, in_y[n]));
            })};
  tell(row.name + (" " + x.name) + " " + y.name, term);
  return term;
}

Term RandomProgram::select(const Term& condition, const Term& x, const Term& y) {
  const Shape both = st::broadcast_shapes(x.array.shape, y.array.shape);
  if (!both.empty() && !broadcasts(both, condition.array.shape)) return x;
  const DType dtype = st::result_type(x.array.dtype, y.array.dtype);
  Term term{
      st::where(condition.expr, x.expr, y.expr),
      tabulate(st::broadcast_shapes(both, condition.array.shape), dtype, [&](const IntList& i) {
        const Array& chosen =
            is_true(condition.array[i], condition.array.dtype) ? x.array : y.array;
        return convert(chosen[i], chosen.dtype, dtype, true);
      })};
  tell("where " + condition.name + " " + x.name + " " + y.name, term);
  return term;
}

Term RandomProgram::cast(const Term& x, DType dtype) {
  if (is_complex(x.array.dtype) && !is_complex(dtype)) return cast(part(x, chance(50)), dtype);
  Term term{st::astype(x.expr, dtype), enumerate(x.array.shape, dtype, [&](size_t n) {
              return convert(x.array.values[n], x.array.dtype, dtype, false);
            })};
  tell("astype " + x.name, term);
  return term;
}

Term RandomProgram::part(const Term& x, bool imaginary) {
  const DType dtype = x.array.dtype == DType::Complex64 ? DType::Float32 : DType::Float64;
  Term term{imaginary ? st::imag(x.expr) : st::real(x.expr),
            enumerate(x.array.shape, dtype, [&](size_t n) {
              return Value{imaginary ? x.array.values[n].im : x.array.values[n].re};
            })};
  tell((imaginary ? "imag " : "real ") + x.name, term);
  return term;
}

Term RandomProgram::unary(const Term& x) {
  const DType dtype = x.array.dtype;
  const auto with = [&](Op op, const std::string& name, st::Expr (*function)(st::Expr)) {
    Term term{function(x.expr), enumerate(x.array.shape, dtype, [&](size_t n) {
                const Value value = x.array.values[n];
                return apply(op, dtype, op == Op::Floor ? settled(value, dtype) : value, {});
              })};
    tell(name + " " + x.name, term);
    return term;
  };
  if (is_floating(dtype) && chance(25)) return with(Op::Sqrt, "sqrt", st::sqrt);
  if (is_complex(dtype) || (dtype != DType::Bool && chance(30)))
    return with(Op::Negative, "negative", st::negative);
  return chance(50) ? with(Op::Abs, "abs", st::abs) : with(Op::Floor, "floor", st::floor);
}

}  // namespace reference
