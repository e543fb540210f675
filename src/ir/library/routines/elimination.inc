// Products, filters, and the routines that eliminate. Each routine gives whether its matrix has failed.
//
// This folder is written once, in the C that all devices share, for three kinds of worker: a lane
// of a CPU's vectors, a thread, and a block of threads. So nothing branches on a value, but to skip
// what no worker needs. Whoever includes it defines:
//
//   Real, Truth, Int    a worker's number, the result of comparing two, and an index
//   ARRAY, STEP         a pointer to `Num`, and the distance between an array's elements
//   LOOP(i, from, to)   a loop that every thread runs whole
//   EACH(i, from, to)   one whose iterations a block's threads share, in the same way each time
//   ONCE, SYNC()        what one thread does, and a block's barrier
//   number, root, magnitude, choose, either, is_any, epsilon, least_exponent
//   power_near(x)       a normal power of two, within a factor of 2 of `x` if it can be
//   exponent_of(x)      the logarithm of such a power
//   two_to(e)           its inverse

// The arrays are row-major. The first is m x n, and the second has k columns.
typedef struct { ARRAY a; ARRAY b; ARRAY c; ARRAY d; ARRAY e; Int m, n, k; int flags; } Sheet;

#define ITEM(array, i) (array)[(i) * STEP]
#define CELL(array, columns, i, j) ITEM(array, (i) * (columns) + (j))

DEVICE Truth never() { return number(1) < number(0); }
DEVICE Num zero() { return from_real(number(0)); }
DEVICE Num one() { return from_real(number(1)); }
DEVICE Real larger(Real x, Real y) { return choose(y > x, y, x); }

// Swaps a line with the `chosen` one among those from `first` to `count`. Lines are `pitch` apart,
// and their elements `step`.
DEVICE void swap_lines(ARRAY a, Int pitch, Int step, Int length, Int line, Real chosen, Int first, Int count) {
  LOOP(i, first, count) {
    const Truth is_it = chosen == number(i);
    if (i == line || !is_any(is_it)) continue;
    EACH(j, 0, length) {
      const Num own = ITEM(a, line * pitch + j * step), other = ITEM(a, i * pitch + j * step);
      ITEM(a, line * pitch + j * step) = pick(is_it, other, own);
      ITEM(a, i * pitch + j * step) = pick(is_it, own, other);
    }
  }
}

DEVICE void fill_diagonal(ARRAY a, Int rows, Int columns, Num diagonal, Num rest) {
  LOOP(i, 0, rows) EACH(j, 0, columns) CELL(a, columns, i, j) = i == j ? diagonal : rest;
}

// With partial pivoting. A column that has no pivot is left as it is. Unless L is wanted, its rows
// are not swapped.
DEVICE void factor_lu(ARRAY a, Int n, ARRAY pivots, int wants_lower) {
  LOOP(c, 0, n) {
    Real best = size_of_num(CELL(a, n, c, c)), row = number(c);
    LOOP(i, c + 1, n) {
      const Real size = size_of_num(CELL(a, n, i, c));
      row = choose(size > best, number(i), row);
      best = larger(best, size);
    }
    SYNC();
    ONCE ITEM(pivots, c) = from_real(row);
    const Int skipped = wants_lower ? 0 : c;
    swap_lines(a + skipped * STEP, n, 1, n - skipped, c, row, c + 1, n);
    SYNC();
    const Num pivot = pick(best == number(0), one(), CELL(a, n, c, c));
    EACH(i, c + 1, n) CELL(a, n, i, c) = over(CELL(a, n, i, c), pivot);
    SYNC();
    LOOP(i, c + 1, n) {
      const Num factor = CELL(a, n, i, c);
      EACH(j, c + 1, n) CELL(a, n, i, j) = minus(CELL(a, n, i, j), times(factor, CELL(a, n, c, j)));
    }
    SYNC();
  }
}

// Each column of `b` stays with one thread, so there is no barrier.
DEVICE Truth substitute(ARRAY a, Int n, ARRAY b, Int k, int is_lower, int is_unit) {
  Truth failed = never();
  LOOP(done, 0, n) {
    const Int i = is_lower ? done : n - 1 - done, first = is_lower ? 0 : i + 1;
    const Num diagonal = CELL(a, n, i, i);
    if (!is_unit) failed = either(failed, size_of_num(diagonal) == number(0));
    EACH(j, 0, k) {
      Num sum = CELL(b, k, i, j);
      LOOP(p, first, first + done) sum = minus(sum, times(CELL(a, n, i, p), CELL(b, k, p, j)));
      CELL(b, k, i, j) = is_unit ? sum : over(sum, diagonal);
    }
  }
  return failed;
}

DEVICE Truth run_matmul(Sheet s) {
  EACH(j, 0, s.k) LOOP(i, 0, s.m) {
    Num sum = times(CELL(s.a, s.n, i, 0), CELL(s.b, s.k, 0, j));
    LOOP(p, 1, s.n) sum = plus(sum, times(CELL(s.a, s.n, i, p), CELL(s.b, s.k, p, j)));
    CELL(s.c, s.k, i, j) = sum;
  }
  return never();
}

DEVICE Truth run_lu_factor(Sheet s) {
  factor_lu(s.a, s.n, s.c, 1);
  return never();
}

// A user's pivots may name earlier rows, which those of `factor_lu` never do.
DEVICE Truth solve_by_factors(Sheet s, int may_go_back) {
  LOOP(c, 0, s.n) swap_lines(s.b, s.k, 1, s.k, c, real_of(ITEM(s.c, c)), may_go_back ? 0 : c + 1, s.n);
  substitute(s.a, s.n, s.b, s.k, 1, 1);
  return substitute(s.a, s.n, s.b, s.k, 0, 0);
}

DEVICE Truth run_lu_solve(Sheet s) { return solve_by_factors(s, 1); }

DEVICE Truth run_solve(Sheet s) {
  factor_lu(s.a, s.n, s.c, 1);
  return solve_by_factors(s, 0);
}

DEVICE Truth run_inv(Sheet s) {
  fill_diagonal(s.b, s.n, s.n, one(), zero());
  return run_solve(s);
}

// Moves the power of two in a number to an exponent.
DEVICE Num without_exponent(Num x, Real* exponent) {
  const Real power = power_near(size_of_num(scaled(x, number(0.5f))));
  *exponent = *exponent + exponent_of(power);
  return divided(x, power);
}

// The exponents are summed apart, so that it overflows or underflows only if the result does.
DEVICE Truth run_det(Sheet s) {
  factor_lu(s.a, s.n, s.c, 0);
  Num product = one();
  Real exponent = number(0);
  LOOP(c, 0, s.n) {
    product = times(product, without_exponent(CELL(s.a, s.n, c, c), &exponent));
    product = pick(real_of(ITEM(s.c, c)) == number(c), product, minus(zero(), product));
    if (c % 16 == 15) product = without_exponent(product, &exponent);
  }
  const Real most = number(0) - least_exponent();
  LOOP(step, 0, 2) {
    const Real part = larger(choose(exponent > most, most, exponent), least_exponent());
    product = scaled(product, two_to(part));
    exponent = exponent - part;
  }
  ONCE ITEM(s.b, 0) = product;
  return never();
}

DEVICE Truth run_solve_triangular(Sheet s) { return substitute(s.a, s.n, s.b, s.k, s.flags & 1, s.flags & 2); }

DEVICE Truth run_cholesky(Sheet s) {
  Truth failed = never();
  LOOP(c, 0, s.n) {
    Real rest = real_of(CELL(s.a, s.n, c, c));
    LOOP(p, 0, c) rest = rest - squared(CELL(s.a, s.n, c, p));
    failed = either(failed, rest <= number(0));
    const Real diagonal = root(rest);
    SYNC();
    ONCE CELL(s.a, s.n, c, c) = from_real(diagonal);
    EACH(i, c + 1, s.n) {
      Num sum = CELL(s.a, s.n, i, c);
      LOOP(p, 0, c) sum = minus(sum, times(CELL(s.a, s.n, i, p), conjugate(CELL(s.a, s.n, c, p))));
      CELL(s.a, s.n, i, c) = divided(sum, diagonal);
      CELL(s.a, s.n, c, i) = zero();
    }
    SYNC();
  }
  return failed;
}

// `a` is the diagonal, `c` what lies below it and `d` what lies above. Swapping rows fills a second
// diagonal above, which takes the place of `c`. It is never a block's.
DEVICE Truth run_solve_tridiagonal(Sheet s) {
  LOOP(i, 0, s.n - 1) {
    const Num own = ITEM(s.a, i), right = ITEM(s.d, i), below = ITEM(s.c, i), next = ITEM(s.a, i + 1);
    const Num far = i + 2 < s.n ? ITEM(s.d, i + 1) : zero();
    const Truth swaps = size_of_num(below) > size_of_num(own);
    const Num pivot = pick(swaps, below, own), second = pick(swaps, next, right);
    const Num factor = over(pick(swaps, own, below), pivot);
    ITEM(s.a, i) = pivot;
    ITEM(s.d, i) = second;
    ITEM(s.c, i) = pick(swaps, far, zero());
    ITEM(s.a, i + 1) = minus(pick(swaps, right, next), times(factor, second));
    if (i + 2 < s.n) ITEM(s.d, i + 1) = pick(swaps, minus(zero(), times(factor, far)), far);
    LOOP(j, 0, s.k) {
      const Num upper = CELL(s.b, s.k, i, j), lower = CELL(s.b, s.k, i + 1, j);
      const Num top = pick(swaps, lower, upper);
      CELL(s.b, s.k, i, j) = top;
      CELL(s.b, s.k, i + 1, j) = minus(pick(swaps, upper, lower), times(factor, top));
    }
  }
  Truth failed = never();
  LOOP(done, 0, s.n) {
    const Int i = s.n - 1 - done;
    failed = either(failed, size_of_num(ITEM(s.a, i)) == number(0));
    LOOP(j, 0, s.k) {
      Num sum = CELL(s.b, s.k, i, j);
      if (done > 0) sum = minus(sum, times(ITEM(s.d, i), CELL(s.b, s.k, i + 1, j)));
      if (done > 1) sum = minus(sum, times(ITEM(s.c, i), CELL(s.b, s.k, i + 2, j)));
      CELL(s.b, s.k, i, j) = over(sum, ITEM(s.a, i));
    }
  }
  return failed;
}

// `a` is the signal, the rows of `b` its coefficients and those of the feedback, and `c` the state,
// which ends with a 0. It is never a block's.
DEVICE Truth run_lfilter(Sheet s) {
  LOOP(i, 0, s.n) {
    const Num x = ITEM(s.a, i), y = plus(ITEM(s.c, 0), times(ITEM(s.b, 0), x));
    LOOP(j, 1, s.k)
      ITEM(s.c, j - 1) = minus(plus(ITEM(s.c, j), times(ITEM(s.b, j), x)), times(CELL(s.b, s.k, 1, j), y));
    ITEM(s.a, i) = y;
  }
  return never();
}

// Fails where a library has given a number other than 0, and makes that number 1.
DEVICE Truth run_check(Sheet s) {
  const Truth failed = size_of_num(ITEM(s.a, 0)) > number(0);
  ITEM(s.a, 0) = one();
  return failed;
}
