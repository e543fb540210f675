// The routines as ops, and the choice between Strida's own and LAPACK's.
#include "ops/linalg/matrices.hpp"

#include <strida/creation.hpp>

#include <algorithm>

#include "core/text.hpp"
#include "runtime/backend.hpp"

namespace strida::detail {
namespace {

ValueTypes infer_routine(Inputs inputs, const Attributes& attributes) {
  const auto options = unpack<RoutineOptions>(attributes);
  const char* name = info(options.routine).name;
  Shape stack = stack_of(inputs[0]);
  for (const Expr& input : inputs.subspan(1)) stack = broadcast(name, stack, stack_of(input));
  const DType dtype = inputs[0].dtype();
  const int64_t m = inputs[0].shape()[-2];
  const int64_t n = inputs[0].shape()[-1];
  const int64_t basis = options.has(RoutineOptions::complete) ? m : std::min(m, n);
  const auto matrices = [&](int64_t rows, int64_t columns, DType type) {
    checked_size(name, with_sides(stack, rows, columns));
    return ValueType{type, with_sides(stack, rows, columns)};
  };
  const auto values_and = [&](DType type, std::initializer_list<ValueType> vectors) {
    ValueTypes types = {matrices(1, n, type)};
    if (!options.has(RoutineOptions::values_only)) types.insert(types.end(), vectors);
    return types;
  };
  switch (options.routine) {
    case Routine::Matmul: return {matrices(m, inputs[1].shape()[-1], dtype)};
    case Routine::LuFactor: return {matrices(n, n, dtype), matrices(1, n, real_type(dtype))};
    case Routine::Filter: return {matrices(1, n, dtype), matrices(1, inputs[1].shape()[-1], dtype)};
    case Routine::Det: return {matrices(1, 1, dtype)};
    case Routine::Qr: return {matrices(m, basis, dtype), matrices(basis, n, dtype)};
    case Routine::Eigh: return values_and(real_type(dtype), {matrices(n, n, dtype)});
    case Routine::Eig:
      return values_and(complex_type(dtype), {matrices(n, n, complex_type(dtype))});
    case Routine::Svd:
      return values_and(real_type(dtype), {matrices(m, basis, dtype), matrices(n, n, dtype)});
    default: return {matrices(n, inputs[inputs.size() > 1 ? 1 : 0].shape()[-1], dtype)};
  }
}

/// A library takes one matrix at a time, which a batch of small ones does not repay.
bool suits_a_library(Routine routine, Inputs inputs, int64_t count, const DeviceInfo& device) {
  if (routine == Routine::Matmul || is_recurrence(routine) || routine == Routine::Check)
    return false;
  int64_t side = 0;
  for (const Expr& input : inputs) side = std::max({side, input.shape()[-2], input.shape()[-1]});
  const bool iterates = routine == Routine::Eigh || routine == Routine::Svd;
  const int64_t own_side = count < 32 ? 16 : !device.is_host ? 128 : iterates ? 24 : 48;
  return (side > own_side || routine == Routine::Eig) && side <= INT32_MAX;
}

Values lower_routine(const Node& node, Inputs inputs, const DeviceInfo& device) {
  auto options = unpack<RoutineOptions>(node.parameters);
  if (options.routine == Routine::Cholesky && !device.is_host)
    options.flags = RoutineOptions::lower;
  const int64_t count = product(node.shape) / (node.shape[-2] * node.shape[-1]);
  if (suits_a_library(options.routine, inputs, count, device) && device.has_lapack())
    return by_lapack(options, inputs);
  if (options.routine == Routine::Eig) {
    fail<DeviceError>(
        "eig", device.id,
        " has no library for it: it needs OpenBLAS on the CPU, or cuSOLVER 11.7 on CUDA");
  }
  return {};
}

constexpr auto routine_defs = [] {
  std::array<OpDef, std::size(routine_table)> defs = {};
  for (size_t i = 0; i < defs.size(); ++i) {
    defs[i] = {.name = routine_table[i].name,
               .infer = infer_routine,
               .lower = lower_routine,
               .library = &routine_op,
               .jvp = routine_jvp,
               .transpose = routine_transpose,
               .broadcasts = true};
  }
  return defs;
}();

}  // namespace

Values make_routine(const RoutineOptions& options, std::initializer_list<Expr> inputs) {
  const Inputs all(inputs.begin(), inputs.size());
  Values results =
      make_results(routine_defs[static_cast<int>(options.routine)], all, pack(options));
  if (std::ranges::any_of(all, [](const Expr& input) { return input.size() == 0; })) {
    for (Expr& result : results) result = zeros_beside(result, result.shape());
  }
  return results;
}

Expr reported(Routine blamed, const Expr& failed) {
  return make_routine({Routine::Check, 0, blamed}, {astype(failed, DType::Float32)})[0] != 0;
}

void check_matrices(const char* operation, const Expr& a, bool are_square) {
  check_numeric(operation, a.dtype());
  if (a.rank() < 2) fail<ShapeError>(operation, "shape ", a.shape(), " is not a matrix");
  if (are_square && a.shape()[-2] != a.shape()[-1])
    fail<ShapeError>(operation, "the matrices of shape ", a.shape(), " are not square");
}

Expr as_matrices(const char* operation, const Expr& a) {
  check_matrices(operation, a);
  return promote_by_default(operation, a, compute_type(inexact_type(a.dtype())));
}

Expr as_square_matrices(const char* operation, const Expr& a) {
  check_matrices(operation, a, true);
  return as_matrices(operation, a);
}

System::System(const char* operation, const Expr& matrix, const Expr& side)
    : is_vector(side.rank() == 1) {
  check_matrices(operation, matrix);
  if (side.rank() == 0 || side.shape()[is_vector ? -1 : -2] != matrix.shape()[-2]) {
    fail<ShapeError>(operation, "a right-hand side of shape ", side.shape(), " does not have the ",
                     matrix.shape()[-2], " rows of the matrix",
                     side.rank() > 1 && side.shape()[-1] == matrix.shape()[-2]
                         ? ": give a stack of vectors a last axis of length 1"
                         : "");
  }
  const auto [left, right] =
      promoted(operation, matrix, is_vector ? side(all_of_axis, newaxis) : side);
  a = as_matrices(operation, left);
  b = as_matrices(operation, right);
  broadcast(operation, stack_of(a), stack_of(b));
}

Expr identities(const Expr& like, int64_t size) {
  const Expr places = positions(size);
  return in_each_precision(like, [&](const Expr& own) {
    return where(places(all_of_axis, newaxis) == places, cast("eye", 1, own.dtype()),
                 zeros_beside(own, with_sides(stack_of(own), size, size)));
  });
}

Expr parity_of(const Expr& pivots) {
  const Expr stays = astype(pivots, DType::Int64) == positions(pivots.shape()[-1]);
  return prod(where(stays, zeros_beside(pivots, {}) + 1, -1), -1, keepdims);
}

}  // namespace strida::detail
