// The routines in terms of LAPACK's. Kernels around its calls transpose, keep NaN away from those
// that iterate, and turn `info` into an error, so a back end has only to pass arguments on.
#include <algorithm>
#include <cmath>

#include "ir/library/lapack.hpp"
#include "ops/linalg/matrices.hpp"

namespace strida::detail {
namespace {

ValueTypes infer_lapack(Inputs inputs, const Attributes& attributes) {
  const Lapack routine = unpack<LapackOptions>(attributes).routine;
  const RoutineOptions asked = unpack<LapackOptions>(attributes).asked;
  const Expr& first = inputs[0];
  const DType dtype = first.dtype();
  const int64_t m = first.shape()[-1];
  const int64_t n = first.shape()[-2];
  ValueTypes types = {{dtype, first.shape()}};
  const auto add = [&](DType type, int64_t rows, int64_t columns) {
    types.push_back({type, with_sides(stack_of(first), rows, columns)});
  };
  // Vectors that are not wanted have one element, which is not touched.
  const auto add_vectors = [&](int64_t count, int64_t length) {
    asked.has(RoutineOptions::values_only) ? add(dtype, 1, 1) : add(dtype, count, length);
  };
  if (routine == Lapack::Getrf) add(DType::Int32, 1, n);
  if (routine == Lapack::Geqrf) add(dtype, 1, std::min(m, n));
  if (routine == Lapack::Syevd || routine == Lapack::Gesvd) add(real_type(dtype), 1, n);
  if (routine == Lapack::Geev) add(dtype, is_complex(dtype) ? 1 : 2, n);
  if (routine == Lapack::Gesvd) add_vectors(asked.has(RoutineOptions::complete) ? m : n, m);
  if (routine == Lapack::Gesvd || routine == Lapack::Geev) add_vectors(n, n);
  add(DType::Int32, 1, 1);
  return types;
}

constexpr OpDef lapack_def = {.name = "lapack", .infer = infer_lapack, .library = &lapack_op};

class LapackForm {
 public:
  LapackForm(const RoutineOptions& options, const Expr& a) : options_(options), a_(a) {}

  Values lu_factor() const {
    const Values factors = call(Lapack::Getrf, {transposed(a_)});
    return {transposed(factors[0]), astype(factors[1] - 1, part())};
  }

  Expr solve(const Expr& b) const {
    const Values factors = call(Lapack::Getrf, {transposed(a_)});
    return substitute(Lapack::Getrs, b, factors.back() > 0, factors[0], {factors[1]});
  }

  Expr lu_solve(const Expr& b, const Expr& pivots) const {
    return substitute(Lapack::Getrs, b, has_zero_diagonal(), transposed(a_),
                      {astype(pivots, DType::Int32) + 1});
  }

  Expr solve_triangular(const Expr& b) const {
    const Expr failed =
        options_.has(RoutineOptions::unit_diagonal) ? Expr(false) : has_zero_diagonal();
    return substitute(Lapack::Trsm, b, failed, transposed(a_), {});
  }

  Expr det() const {
    const Values factors = lu_factor();
    const Expr pivots = as_row(linalg::diagonal(factors[0]));
    const Expr plain = prod(pivots, -1, keepdims);
    // That may have left the dtype's range on the way to a result inside it.
    const Expr by_logarithms =
        prod(sign(pivots), -1, keepdims) * exp(sum(log(abs(pivots)), -1, keepdims));
    const Expr is_sound = abs(plain - by_logarithms) < 0.01 * abs(by_logarithms);
    return where(is_sound, plain, by_logarithms) * parity_of(factors[1]);
  }

  /// LAPACK's upper factor of the transpose is the transpose of the lower one, so nothing moves.
  /// But cuSOLVER takes over twice as long for that half, and is asked for the other.
  Expr cholesky() const {
    const bool turns = options_.has(RoutineOptions::lower);
    Values factor = call(Lapack::Potrf, {turns ? transposed(a_) : a_});
    if (turns) factor[0] = transposed(factor[0]);
    // Libraries differ on whether NaN fails, and on what they leave in the other half.
    const Expr is_finite = all(isfinite(tril(a_)), {-2, -1}, keepdims);
    return tril(where(passes((factor.back() > 0) & is_finite) & is_finite, factor[0], NAN));
  }

  Values qr() const {
    const int64_t m = a_.shape()[-2];
    const int64_t n = a_.shape()[-1];
    const int64_t basis = options_.has(RoutineOptions::complete) ? m : std::min(m, n);
    const Values factors = call(Lapack::Geqrf, {transposed(a_)});
    const Expr reflections = fitted(factors[0], with_sides(stack_of(a_), basis, m));
    return {transposed(call(Lapack::Orgqr, {reflections, factors[1]})[0]),
            triu(slice(transposed(factors[0]), -2, range(0, basis)))};
  }

  Values iterate(Lapack routine) const {
    const Expr read = routine == Lapack::Syevd ? tril(a_) : a_;
    const Expr is_finite = all(isfinite(read), {-2, -1}, keepdims);
    const Values found = call(routine, {transposed(where(is_finite, a_, 0))});
    Values results = {found[1]};
    if (routine == Lapack::Syevd) results.push_back(transposed(found[0]));
    for (size_t i = 2; i + 1 < found.size(); ++i) results.push_back(transposed(found[i]));
    if (routine == Lapack::Geev && !is_complex(a_.dtype()))
      results = unpacked(results[0], results[1]);
    if (options_.has(RoutineOptions::values_only)) results.resize(1);
    const Expr is_good = is_finite & passes(found.back() > 0);
    for (Expr& result : results) result = where(is_good, result, NAN);
    return results;
  }

 private:
  static Expr transposed(const Expr& a) { return matrix_transpose(a); }
  DType part() const { return real_type(a_.dtype()); }

  Values call(Lapack routine, const Values& inputs) const {
    return make_results(lapack_def, inputs, pack(LapackOptions{routine, options_}));
  }

  Expr passes(const Expr& failed) const { return reported(options_.routine, failed); }

  Expr has_zero_diagonal() const { return any(as_row(linalg::diagonal(a_) == 0), -1, keepdims); }

  Expr substitute(Lapack routine, const Expr& b, const Expr& failed, const Expr& factors,
                  Values inputs) const {
    Shape stack = broadcast("solve", stack_of(a_), stack_of(b));
    for (const Expr& input : inputs) stack = broadcast("solve", stack, stack_of(input));
    const Expr checked = where(passes(broadcast_to(failed, with_sides(stack, 1, 1))), b, 0);
    inputs.insert(inputs.begin(), {transposed(checked), factors});
    return transposed(call(routine, inputs)[0]);
  }

  /// A real matrix's conjugate pair has the parts of its first vector in their two columns.
  Values unpacked(const Expr& values, const Expr& vectors) const {
    const Expr im = slice(values, -2, range(1, 2));
    const Expr joined = join_complex(slice(values, -2, range(0, 1)), im);
    if (options_.has(RoutineOptions::values_only)) return {joined};
    return {joined, join_complex(where(im < 0, roll(vectors, 1, -1), vectors),
                                 where(im > 0, roll(vectors, -1, -1), where(im < 0, -vectors, 0)))};
  }

  RoutineOptions options_;
  const Expr& a_;
};

}  // namespace

Values by_lapack(const RoutineOptions& options, Inputs inputs) {
  const LapackForm form(options, inputs[0]);
  switch (options.routine) {
    case Routine::LuFactor: return form.lu_factor();
    case Routine::LuSolve: return {form.lu_solve(inputs[1], inputs[2])};
    case Routine::Solve: return {form.solve(inputs[1])};
    case Routine::Inv: return {form.solve(identities(inputs[0], inputs[0].shape()[-1]))};
    case Routine::Det: return {form.det()};
    case Routine::Triangular: return {form.solve_triangular(inputs[1])};
    case Routine::Cholesky: return {form.cholesky()};
    case Routine::Qr: return form.qr();
    case Routine::Eigh: return form.iterate(Lapack::Syevd);
    case Routine::Svd: return form.iterate(Lapack::Gesvd);
    default: return form.iterate(Lapack::Geev);
  }
}

}  // namespace strida::detail
