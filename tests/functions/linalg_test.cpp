#include "support/harness.hpp"
#include "support/instruction_sets.hpp"

namespace {

namespace la = st::linalg;

class Matrices : public OnDevice {
 protected:
  /// A stack's shape, a side and a dtype for each kind of worker: a lane alone, lanes that are not
  /// all full, a thread's registers, shared memory, and a block or a library.
  struct Case {
    Shape stack;
    int64_t n;
    DType dtype;

    Shape of(int64_t rows, int64_t columns) const {
      Shape shape = stack;
      shape.push_back(rows);
      shape.push_back(columns);
      return shape;
    }
    /// What a stable method may lose, in roundings.
    double bound() const { return 8.0 * static_cast<double>(n + 2); }
  };

  template <class Body>
  void for_each_case(const Body& body) const {
    std::vector<Case> cases = {
        {{1030}, 3, DType::Float32}, {{2, 3}, 7, DType::Complex64}, {{2}, 19, DType::Float64}};
    if (on_cpu()) {
      cases.insert(cases.end(), {{{}, 1, DType::Float64},
                                 {{}, 6, DType::Complex128},
                                 {{37}, 12, DType::Float64},
                                 {{}, 33, DType::Complex128},
                                 {{3}, 20, DType::Complex64},
                                 {{}, 70, DType::Float32}});
    }
    if (device.kind() == "cuda" || std::getenv("STRIDA_SYCL") != nullptr)
      cases.push_back({{1027}, 10, DType::Complex64});
    for (const Case& own : cases) {
      SCOPED_TRACE(to_string(own.of(own.n, own.n)) + " of " + to_string(own.dtype));
      body(own);
    }
  }

  /// Well conditioned, with its large elements off the diagonal so that it needs pivots.
  Tensor regular(const Case& own) const {
    const Tensor a = host(any_noise(own.of(own.n, own.n), 1, own.dtype));
    return st::eval(st::roll(a + st::eye(own.n) * 2 * own.n, 1, -2), on(own.dtype));
  }

  // The checks are made on the CPU, which compiles nothing for them.
  static Tensor host(const Expr& x) { return st::eval(x).to(st::Device()); }
  static Expr star(const Expr& a) { return st::conj(st::matrix_transpose(a)); }
  /// Without `matmul`, which is under test too.
  static Tensor times(const Expr& a, const Expr& b) {
    return st::sum(st::expand_dims(host(a), -1) * st::expand_dims(host(b), -3), -2);
  }
  static testing::AssertionResult is_orthonormal(const Expr& columns, double bound) {
    const Tensor gram = times(star(host(columns)), columns);
    return agrees(gram, st::broadcast_to(st::eye(gram.shape().back()), gram.shape()), bound);
  }
  Tensor square(const std::vector<double>& values) const {
    const auto n = std::lround(std::sqrt(values.size()));
    return make<double>({n, n}, values);
  }
  /// It has the same determinant, and fails in the same way, at a size that a library takes.
  Tensor enlarged(const Tensor& a, int64_t n) const {
    Shape shape = a.shape();
    shape[-1] = shape[-2] = n;
    const Tensor large = st::broadcast_to(st::eye(n, on(a.dtype())), shape);
    large(st::ellipsis, range(0, a.shape()[-1]), range(0, a.shape()[-1])) = a;
    return large;
  }
};
INSTANTIATE_TEST_SUITE_P(On, Matrices, testing::ValuesIn(device_ids()), name_of_device);

TEST_P(Matrices, AreSolvedAndInverted) {
  for_each_case([&](const Case& own) {
    const Tensor a = regular(own);
    const Tensor b = any_noise(own.of(own.n, 2), 2, own.dtype);
    EXPECT_TRUE(agrees(times(a, la::solve(awkward(a), b)), b, own.bound()));
    EXPECT_TRUE(agrees(times(a, la::lu_solve(la::lu_factor(a), awkward(b))), b, own.bound()));
    EXPECT_TRUE(agrees(times(a, times(la::inv(a), b)), b, own.bound()));
    EXPECT_TRUE(agrees(st::matmul(a, b), times(a, b), own.bound()));
  });
}

TEST_P(Matrices, BroadcastAgainstTheirRightHandSides) {
  for (const int64_t n : {2, 20}) {
    const Tensor a = regular({{3, 1}, n, DType::Float64});
    const Tensor b = noise({2, n, 1});
    const Expr x = la::solve(a, b);
    EXPECT_EQ(x.dtype(), DType::Float64);
    EXPECT_TRUE(agrees(times(a, x), st::broadcast_to(b, {3, 2, n, 1}), 64));
    EXPECT_TRUE(agrees(la::solve(a, b(0, st::all_of_axis, 0)),
                       host(x)(st::all_of_axis, range(0, 1), st::all_of_axis, 0), 64));
  }
}

TEST_P(Matrices, HaveCholeskyFactorsAndTriangularSolutions) {
  for_each_case([&](const Case& own) {
    const Tensor a = times(regular(own), star(host(regular(own))));
    const Tensor b = any_noise(own.of(own.n, 2), 2, own.dtype);
    const Tensor lower = la::cholesky(Tensor(st::tril(a)).to(device));
    EXPECT_TRUE(same(host(lower), st::tril(host(lower))));
    EXPECT_TRUE(agrees(times(lower, star(host(lower))), a, own.bound()));
    EXPECT_TRUE(agrees(la::cholesky(Tensor(st::triu(a)).to(device), la::Triangle::Upper),
                       star(host(lower)), own.bound()));
    EXPECT_TRUE(agrees(times(a, la::cholesky_solve(lower, b)), b, own.bound()));
    const Tensor small = host(any_noise(own.of(own.n, own.n), 3, own.dtype)) / own.n;
    EXPECT_TRUE(agrees(times(st::triu(small, 1) + st::eye(own.n),
                             la::solve_triangular(small.to(device), b, la::Triangle::Upper, true)),
                       b, own.bound()));
  });
}

TEST_P(Matrices, HaveDeterminants) {
  const Tensor a = square({0, 2, 1, 3, 1, 0, 1, 1, 4});
  for (const Tensor& own : {a, enlarged(a, 20)}) {
    EXPECT_TRUE(near(la::det(own), {-22}, 1e-14));
    const auto [sign, size] = la::slogdet(own * 1e200);
    EXPECT_HOLDS(sign, {-1});
    EXPECT_TRUE(
        near(size, {std::log(22) + static_cast<double>(own.shape()[0]) * std::log(1e200)}, 1e-14));
  }
  // Each product of the first two pivots is out of range.
  for (const double size : {1e-200, 1e200}) {
    const Tensor wide = square({size, 0, 0, 0, size, 0, 0, 0, -3 / size});
    EXPECT_TRUE(near(la::det(wide) / size, {-3}, 1e-15));
    EXPECT_TRUE(near(la::det(enlarged(wide, 20)) / size, {-3}, 1e-12));
  }
  EXPECT_HOLDS(la::det(square({1e200, 0, 0, -1e200})), {-INFINITY});
  EXPECT_HOLDS(la::det(square({1, 2, 2, 4})), {0});
  EXPECT_HOLDS(la::slogdet(square({0, 2, 0, 4})).logabsdet, {-INFINITY});
  EXPECT_HOLDS(la::lu_factor(a).pivots, {1, 1, 2});
}

TEST_P(Matrices, HaveQrFactorsAndSingularValuesAtAnyRank) {
  for_each_case([&](const Case& own) {
    const bool is_tall = own.n % 2 != 0;
    const la::Basis basis = own.n % 3 == 1 ? la::Basis::Complete : la::Basis::Reduced;
    const Tensor a =
        any_noise(is_tall ? own.of(own.n + 2, own.n) : own.of(own.n, own.n + 2), 1, own.dtype);
    a(st::ellipsis, 0) = a(st::ellipsis, -1);
    const auto [q, r] = la::qr(a, basis);
    EXPECT_TRUE(is_orthonormal(q, own.bound()));
    EXPECT_TRUE(agrees(times(q, st::triu(host(r))), a, own.bound()));
    EXPECT_TRUE(same(host(r), st::triu(host(r))));
    const auto [u, s, vh] = la::svd(a, basis);
    EXPECT_TRUE(is_orthonormal(u, own.bound()));
    EXPECT_TRUE(is_orthonormal(star(host(vh)), own.bound()));
    EXPECT_TRUE(st::all(st::diff(host(s)) <= 0).item<bool>());
    EXPECT_TRUE(agrees(times(host(u).slice(-1, range(0, own.n)) * st::expand_dims(host(s), -2),
                             vh.slice(-2, range(0, own.n))),
                       a, own.bound()));
    if (on_cpu() || own.n > 16) {
      EXPECT_TRUE(agrees(la::svdvals(a), s, own.bound()));
    }
  });
}

TEST_P(Matrices, HaveEigenpairsFromTheirLowerHalf) {
  for_each_case([&](const Case& own) {
    const Tensor half = host(any_noise(own.of(own.n, own.n), 1, own.dtype));
    const Tensor a = half + star(half);
    const Tensor given = st::eval(st::tril(a) + st::triu(a + NAN, 1), on(own.dtype));
    const auto [values, vectors] = la::eigh(given);
    EXPECT_TRUE(is_orthonormal(vectors, own.bound()));
    EXPECT_TRUE(
        agrees(times(host(vectors) * st::expand_dims(host(values), -2), star(host(vectors))), a,
               own.bound()));
    EXPECT_TRUE(st::all(st::diff(host(values)) >= 0).item<bool>());
    EXPECT_TRUE(agrees(la::eigvalsh(given), values, own.bound()));
  });
}

TEST_P(Matrices, HaveGeneralEigenpairsWhereThereIsALibrary) {
  const auto is_off = [&](const char* setting) {
    const char* name = std::getenv(setting);
    return name != nullptr && std::string(name) == "none";
  };
  if (GetParam().starts_with("sycl") || is_off(on_cpu() ? "STRIDA_OPENBLAS" : "STRIDA_CUSOLVER")) {
    EXPECT_ERROR(la::eig(square({0, 1, -1, 0})), DeviceError,
                 "it needs OpenBLAS on the CPU, or cuSOLVER");
    return;
  }
  EXPECT_TRUE(near(st::sort(st::imag(la::eigvals(square({0, 2, -2, 0})))), {-2, 2}, 1e-15));
  for_each_case([&](const Case& own) {
    const Tensor a = any_noise(own.of(own.n, own.n), 1, own.dtype);
    const auto [values, vectors] = la::eig(a);
    EXPECT_TRUE(agrees(times(a, vectors), vectors * st::expand_dims(values, -2), own.bound()));
    EXPECT_TRUE(agrees(la::vector_norm(vectors, -2), st::ones(values.shape()), own.bound()));
  });
}

TEST_P(Matrices, WithThreeDiagonalsAreSolvedWithPivoting) {
  for (const int64_t n : {1, 2, 400}) {
    const Tensor x = host(noise({3, n, 2}, 1, DType::Float64));
    const Tensor outer = host(noise({2, n}, 2, DType::Float64)) + 3;
    // With zeros on the diagonal, elimination in order would fail at once.
    const Tensor middle = st::full({n}, n == 1 ? 2.0 : 0.0);
    const Tensor a = st::eye(n) * middle +
                     st::eye(n, n, -1) * outer(0)(st::all_of_axis, st::newaxis) +
                     st::eye(n, n, 1) * outer(1)(st::all_of_axis, st::newaxis);
    const Tensor b = times(a, x).to(device);
    const Tensor sides = outer.to(device);
    const Tensor found = la::solve_tridiagonal(sides(0), middle.to(device), sides(1), b);
    EXPECT_TRUE(agrees(times(a, found), b, 64));
    EXPECT_TRUE(same(found, la::solve_tridiagonal(sides(0, range(1, n)), middle.to(device),
                                                  sides(1, range(0, n - 1)), b)));
  }
}

TEST_P(Matrices, HaveLeastSquaresSolutions) {
  const Tensor a = make<double>({3, 2}, {1, 0, 1, 1, 1, 2});
  const la::Lstsq fit = la::lstsq(a, list<double>({6, 0, 0}));
  EXPECT_TRUE(near(fit.solution, {5, -3}, 1e-14));
  EXPECT_TRUE(near(fit.residuals, {6}, 1e-14));
  EXPECT_HOLDS(fit.rank, {2});
  EXPECT_TRUE(near(la::pinv(square({1, 2, 2, 4})), {0.04, 0.08, 0.08, 0.16}, 1e-15));
  EXPECT_HOLDS(la::matrix_rank(square({1, 0, 0, 0.1}), list<double>({0.01, 0.5})), {2, 1});
}

TEST_P(Matrices, HavePowersAndExponentials) {
  EXPECT_HOLDS(la::matrix_power(make<int>({2, 2}, {1, 1, 1, 0}), 10), {89, 55, 55, 34});
  EXPECT_HOLDS(la::matrix_power(square({2, 0, 0, 4}), -2), {0.25, 0, 0, 0.0625});
  EXPECT_HOLDS(la::matrix_power(square({NAN, 0, 0, 4}), 0), {1, 0, 0, 1});
  // Each needs a different number of squarings.
  const Tensor turns = list<double>({0, 1, 100}).reshape({3, 1, 1}) * square({0, -1, 1, 0});
  std::vector<double> expected;
  for (const double t : {0, 1, 100})
    expected.insert(expected.end(), {std::cos(t), -std::sin(t), std::sin(t), std::cos(t)});
  EXPECT_TRUE(near(la::expm(turns), expected, 1e-13));
  const auto compiled = st::compile([](const Tensor& a) { return Tensor(la::expm(a)); });
  EXPECT_TRUE(near(compiled(Tensor(st::astype(turns, DType::Float32))), expected, 1e-4));
  EXPECT_TRUE(st::all(st::isnan(la::expm(square({INFINITY, 0, 0, 1})))).item<bool>());
}

TEST_P(Matrices, HaveNormsThatDoNotOverflow) {
  const Tensor pairs = make<float>({5, 2}, {3e25, 4e25, 3e-30, 4e-30, 3, 4, INFINITY, 1, 0, 0});
  const Tensor units = list<float>({1e25, 1e-30, 1, 1, 1});
  EXPECT_TRUE(near(la::vector_norm(pairs, 1) / units, {5, 5, 5, INFINITY, 0}, 2e-7));
  EXPECT_TRUE(near(la::vector_norm(pairs, 1, st::keepdims(false), 3) / units,
                   {4.497941, 4.497941, 4.497941, INFINITY, 0}, 1e-6));
  EXPECT_TRUE(near(la::vector_norm(list<std::complex<double>>({{3e300, 4e300}, 12e300})) / 1e300,
                   {13}, 1e-15));
  using enum la::MatrixNorm;
  const Tensor a = square({3, 0, 4, 5});
  const double root = std::sqrt(5);
  for (const auto& [kind, expected] : {std::pair(Frobenius, std::sqrt(50)),
                                       {Nuclear, 4 * root},
                                       {One, 7},
                                       {Two, 3 * root},
                                       {Infinity, 9},
                                       {MinusOne, 5},
                                       {MinusTwo, root},
                                       {MinusInfinity, 3}}) {
    EXPECT_TRUE(near(la::matrix_norm(a, kind), {expected}, 1e-15));
  }
  EXPECT_HOLDS(la::cross(list<int>({1, 2, 3}), make<int>({2, 3}, {4, 5, 6, 1, 0, 0})),
               {-3, 6, -3, 0, 3, -2});
  EXPECT_HOLDS(la::outer(list<int>({1, 2}), list<int>({3, 4})), {3, 4, 6, 8});
}

TEST_P(Matrices, AreDecomposedAtTheEndsOfTheRange) {
  for (const float unit : {1e-36F, 1e36F}) {
    const Tensor a = make<float>({2, 2}, {3 * unit, 0, 4 * unit, 5 * unit});
    EXPECT_TRUE(near(la::svdvals(a) / unit, {3 * std::sqrt(5), std::sqrt(5)}, 1e-6));
    EXPECT_TRUE(near(la::eigvalsh(a) / unit, {4 - std::sqrt(17), 4 + std::sqrt(17)}, 1e-6));
    EXPECT_TRUE(near(la::qr(a).r / unit, {-5, -4, 0, 3}, 1e-6));
  }
}

TEST_P(Matrices, ThatFailAreNamed) {
  const auto read = [](const Expr& x) { return st::eval(x).to_vector<double>(); };
  for (const int64_t n : {2, 20}) {
    const Tensor a = enlarged(make<double>({3, 2, 2}, {2, 1, 1, 2, 1, 3, 3, 2, 1, 1, 1, 1}), n);
    const Tensor b = st::ones({n}, on(DType::Float64));
    EXPECT_ERROR(read(la::cholesky(a(1))), LinAlgError, "the matrix is not positive definite");
    EXPECT_ERROR(read(la::cholesky(a(range(0, 2)))), LinAlgError,
                 "matrix 1 of 2 is not positive definite");
    EXPECT_ERROR(read(la::inv(a)), LinAlgError, "matrix 2 of 3 is singular");
    EXPECT_ERROR(read(la::solve(a, b)), LinAlgError, "solve");
    const la::Lu factors = la::lu_factor(a);
    EXPECT_ERROR(read(la::lu_solve(factors, b)), LinAlgError, "matrix 2 of 3 is singular");
    EXPECT_ERROR(read(la::solve_triangular(factors.lu, b)), LinAlgError,
                 "matrix 2 of 3 is singular");
    EXPECT_ERROR(read(la::solve_tridiagonal(b * 0, b * 0, b, b)), LinAlgError,
                 "the matrix is singular");
    EXPECT_ERROR(read(la::lu_solve({a(0), factors.pivots(0) + n}, b)), IndexError, "out of range");
    EXPECT_TRUE(near(la::det(a), {3, -7, 0}, 1e-15));
  }
}

TEST_P(Matrices, WithInfinityGiveNaNAndSpareTheRest) {
  for (const int64_t n : {3, 20}) {
    const Tensor a = enlarged(st::stack({square({2, 0, 1, 1, INFINITY, 0, 0, 3, 1}),
                                         square({2, 0, 1, 1, 1, 0, 0, 3, 1})}),
                              n);
    const auto has_nan = [](const Expr& x) {
      return st::any(st::isnan(st::reshape(host(x), {2, -1})), 1);
    };
    EXPECT_HOLDS(has_nan(la::svd(a).s), {1, 0});
    EXPECT_HOLDS(has_nan(la::pinv(a)), {1, 0});
    EXPECT_HOLDS(has_nan(la::cholesky(a * 0 + st::eye(n))), {1, 0});
    EXPECT_ERROR(host(la::matrix_rank(a)), LinAlgError, "matrix 0 of 2 did not converge");
    EXPECT_HOLDS(has_nan(la::eigh(a).eigenvectors), {1, 0});
  }
}

TEST_P(Matrices, AreLeftUnchangedInEitherOrder) {
  for (const Tensor& a : {square({2, 1, 5, 3}), square({2, 5, 1, 3}).transpose()}) {
    EXPECT_TRUE(near(la::inv(a), {3, -1, -5, 2}, 1e-14));
    EXPECT_TRUE(near(la::svd(a).s, {6.242943, 0.160181}, 1e-6));
    EXPECT_HOLDS(a, {2, 1, 5, 3});
  }
  for (const int64_t n : {2, 20}) {
    const Tensor a = enlarged(square({4, 2, 2, 5}), n);
    const auto factorise = st::compile([](const Tensor& own) { own.assign(la::cholesky(own)); });
    factorise(a);
    a.assign(la::inv(a));
    EXPECT_HOLDS(a(range(0, 2), range(0, 2)), {0.5, 0, -0.25, 0.5});
  }
}

TEST_P(Matrices, MayBeEmpty) {
  const auto empty = [&](const Shape& shape) { return st::zeros(shape, on()); };
  EXPECT_HOLDS(la::det(empty({2, 0, 0})), {2}, {1, 1});
  EXPECT_EQ(la::inv(empty({0, 3, 3})).shape(), Shape({0, 3, 3}));
  EXPECT_HOLDS(la::svd(empty({0, 2})).vh, {2, 2}, {1, 0, 0, 1});
  EXPECT_HOLDS(la::qr(empty({2, 0}), la::Basis::Complete).q, {2, 2}, {1, 0, 0, 1});
  EXPECT_HOLDS(la::lstsq(empty({0, 2}), empty({0})).solution, {2}, {0, 0});
  EXPECT_HOLDS(la::matrix_norm(empty({0, 2}), la::MatrixNorm::Two), {0});
}

TEST_P(Matrices, CheckTheirShapes) {
  EXPECT_ERROR(la::inv(counting({3})), ShapeError, "inv: shape (3,) is not a matrix");
  EXPECT_ERROR(la::eigh(counting({2, 3})), ShapeError,
               "eigh: the matrices of shape (2, 3) are not square");
  EXPECT_ERROR(la::solve(counting({5, 3, 3}), counting({5, 3})), ShapeError,
               "a last axis of length 1");
  EXPECT_ERROR(la::solve(counting({5, 3, 3}), counting({4, 3, 1})), ShapeError, "solve");
  EXPECT_ERROR(la::solve_tridiagonal(counting({1}), counting({3}), counting({2}), counting({3})),
               ShapeError, "three diagonals");
  EXPECT_ERROR(la::cross(counting({2}), counting({3})), ShapeError, "length 3");
  EXPECT_EQ(la::inv(counting({2, 2}, DType::Int32)).dtype(), DType::Float64);
  EXPECT_EQ(la::det(counting({2, 2}, DType::BFloat16)).dtype(), DType::Float32);
}

TEST(CpuMatrices, HaveTheSameBitsAloneAndInABatchOnEveryInstructionSet) {
  on_each_instruction_set([] {
    for (const DType dtype : {DType::Float32, DType::Float64, DType::Complex64}) {
      for (int64_t n = 2; n <= 7; ++n) {
        const Tensor x = st::random::normal(st::random::Key(n), {2, 300, n, n});
        const Tensor a = st::astype(
            dtype == DType::Complex64 ? x(0) + x(1) * std::complex<float>(0, 1) : Expr(x(0)),
            dtype);
        const Tensor positive = st::matmul(a, st::conj(st::matrix_transpose(a))) + st::eye(n);
        const auto solve = [](const Expr& own) {
          return la::solve(own, st::arange(own.shape().back()));
        };
        for (const auto function : {la::inv, la::det, la::svdvals, la::eigvalsh, +solve}) {
          const Tensor all = function(a);
          for (const int64_t i : {5, 299}) EXPECT_TRUE(same(all(i), function(a(i))));
        }
        EXPECT_TRUE(same(st::eval(la::cholesky(positive))(5), la::cholesky(positive(5))));
        EXPECT_TRUE(agrees(st::eval(st::matmul(a, a))(5), st::matmul(a(5), a(5)), 8));
      }
    }
  });
}

TEST(CpuMatrices, ThatAreFloat32ByDefaultTakeFloat64WhereTheyMeetIt) {
  const Expr a = st::eye(2) * 3 + 0.1;
  const Tensor one = st::full({}, 1.0);
  EXPECT_EQ(la::det(a).dtype(), DType::Float32);
  EXPECT_TRUE(near(la::det(a) * one, {9.6}, 1e-15));
  EXPECT_TRUE(near(la::eigvalsh(a) * one, {3, 3.2}, 1e-15));
  EXPECT_TRUE(near(la::solve(a, st::full({2}, 3.2)), {1, 1}, 1e-15));
  EXPECT_TRUE(near(st::real(st::fft::rfft(a(0))) * one, {3.2, 3}, 1e-15));
  EXPECT_TRUE(near(st::special::gamma(0.5) * one, {1.772453850905516}, 1e-15));
}

TEST_P(Matrices, InABatchTakeOneLaunch) {
  const Tensor a = regular({{1030}, 3, DType::Float32});
  const Tensor b = noise({1030, 3, 2});
  const Meter meter;
  const Tensor x = la::solve(a, b);
  EXPECT_EQ(meter.launches(), 1);
  EXPECT_LT(meter.bytes(), 2 * x.size() * 4);
}

}  // namespace
