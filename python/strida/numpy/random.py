"""`numpy.random`, on Strida's keys. The stream is not NumPy's: a seed gives other numbers here."""

from __future__ import annotations

import math
import secrets
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy

import strida as st
from strida import _core

from ._base import (
    ArrayLike,
    DTypeLike,
    ShapeLike,
    as_floats,
    asarray,
    axis_of,
    beside,
    check,
    deliver,
    is_weak,
    operand,
    own_dtype,
    refuse_name,
    result,
    wrap,
)
from ._base import integers as _integers
from ._elementwise import ceil, exp, floor, log, log1p, sqrt, tan
from ._indexing import take, take_along_axis, where
from ._shapes import ndim, shape

if TYPE_CHECKING:
    from ._array import ndarray

#: One of Marsaglia and Tsang's tries fails under 5 times in 100, so all of these hardly ever do.
_GAMMA_TRIES = 12


def __getattr__(name: str) -> Any:
    refuse_name(__name__, name)


def _shape_for(size: ShapeLike | None, *parameters: ArrayLike) -> tuple[int, ...]:
    common = st.broadcast_shapes(*(() if is_weak(each) else shape(each) for each in parameters))
    if size is not None and st.broadcast_shapes(common, size) != _integers(size):
        raise ValueError(f"parameters of shape {common} do not fit the size {size}")
    return common if size is None else _integers(size)


def _within(name: str, value: ArrayLike, low: float, high: float = math.inf) -> Any:
    """A parameter, as a number or an array."""
    message = f"'{name}' must be from {low} to {high}"
    if isinstance(value, int | float | numpy.generic):
        if not low <= value <= high:  # type: ignore[operator]
            raise ValueError(message)
        return value
    values = operand(value)
    check(lambda: ~((values >= low) & (values <= high)).all(), message)
    return values


def _as_operand(value: ArrayLike) -> Any:
    return operand(value) if isinstance(value, list | tuple) else value


class Generator:
    """Draws on the default device. Its stream is not NumPy's: a seed gives other numbers here.

    Each call takes the next child of one key. A replay would repeat its numbers, so a compiled
    function takes a `strida.random.Key` as an argument, and makes its own generator of that.
    """

    def __init__(self, seed: Any = None) -> None:
        self._is_traced = _core._is_tracing() and seed is not None
        self._count = 0
        self._key = st.random.Key(0)
        if isinstance(seed, st.random.Key):
            self._key = seed
            return
        for number in _integers(secrets.randbits(64) if seed is None else seed):
            if number < 0:
                raise ValueError(f"default_rng: the seed {number} is negative")
            for shift in range(0, max(number.bit_length(), 1), 64):
                self._key = self._key.child(number >> shift & 2**64 - 1)

    def __repr__(self) -> str:
        return "Generator(Strida's Philox4x32-10, whose stream is not NumPy's)"

    def _next_key(self) -> st.random.Key:
        if _core._is_tracing() and not self._is_traced:
            raise st.TraceError(
                "random: every replay would draw the same numbers: "
                "pass in a strida.random.Key, and call default_rng(key) inside the function"
            )
        with _counting:
            self._count += 1
            return self._key.child(self._count)

    def _open_unit(self, size: ShapeLike | None, *parameters: ArrayLike) -> ndarray:
        """In (0, 1), so that its logarithm is finite."""
        return result(st.maximum(self.random(_shape_for(size, *parameters)), 2.0**-54))

    def spawn(self, n_children: int) -> list[Generator]:
        return [Generator(self._next_key()) for _ in range(n_children)]

    def random(
        self, size: ShapeLike | None = None, dtype: DTypeLike = float, out: Any = None
    ) -> ndarray:
        wanted = out.shape if size is None and out is not None else _shape_for(size)
        return deliver(
            "random", st.random.uniform(self._next_key(), wanted, dtype=own_dtype(dtype)), out
        )

    def standard_normal(
        self, size: ShapeLike | None = None, dtype: DTypeLike = float, out: Any = None
    ) -> ndarray:
        wanted = out.shape if size is None and out is not None else _shape_for(size)
        return deliver(
            "standard_normal",
            st.random.normal(self._next_key(), wanted, dtype=own_dtype(dtype)),
            out,
        )

    @st.fuse
    def uniform(
        self, low: ArrayLike = 0.0, high: ArrayLike = 1.0, size: ShapeLike | None = None
    ) -> ndarray:
        low, high = _as_operand(low), _as_operand(high)
        return self.random(_shape_for(size, low, high)) * (high - low) + low

    @st.fuse
    def normal(
        self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: ShapeLike | None = None
    ) -> ndarray:
        return self.standard_normal(_shape_for(size, loc, scale)) * _within("scale", scale, 0) + loc

    @st.fuse
    def integers(
        self,
        low: ArrayLike,
        high: ArrayLike = None,
        size: ShapeLike | None = None,
        dtype: DTypeLike = int,
        endpoint: bool = False,
    ) -> ndarray:
        low, high = (0, low) if high is None else (low, high)
        wanted = _shape_for(size, low, high)
        if isinstance(low, int | numpy.integer) and isinstance(high, int | numpy.integer):
            end = int(high) + endpoint
            return result(
                st.random.integers(self._next_key(), wanted, int(low), end, dtype=own_dtype(dtype))
            )
        first = asarray(low, int)
        count = _within("high - low", beside(first, high, int) + endpoint - first, 1, 2**48)
        return (first + floor(self.random(wanted) * count).astype(int)).astype(dtype)

    def choice(
        self,
        a: ArrayLike,
        size: ShapeLike | None = None,
        replace: bool = True,
        p: ArrayLike = None,
        axis: int = 0,
        shuffle: bool = True,
    ) -> ndarray:
        """The order is always random."""
        items = operand(a) if ndim(a) else None
        count = int(a) if items is None else items.shape[axis_of("choice", axis, items.ndim)]
        device = None if items is None else items.device
        wanted = _shape_for(size)
        if p is not None:
            p = _within("p", asarray(p, device=device), 0)
            slack = st.finfo(as_floats(p)).eps ** 0.5
            check(lambda: abs(p.sum() - 1) > slack, "choice: 'p' does not sum to 1")
            check(
                lambda: not replace and (p > 0).sum() < math.prod(wanted),
                "choice: too few of 'p' are positive",
            )
        drawn = st.random.choice(
            self._next_key(), count, wanted, replace=bool(replace), weights=p, device=device
        )
        return result(drawn) if items is None else take(items, drawn, axis)

    def permutation(self, x: ArrayLike, axis: int = 0) -> ndarray:
        return wrap(
            st.random.permutation(self._next_key(), operand(x) if ndim(x) else int(x), axis)
        )

    def shuffle(self, x: Any, axis: int = 0) -> None:
        if isinstance(x, st.Tensor):
            x[...] = self.permutation(x, axis)
        else:
            x[:] = [x[i] for i in self.permutation(len(x)).tolist()]

    @st.fuse
    def permuted(self, x: ArrayLike, *, axis: int | None = None, out: Any = None) -> ndarray:
        x = operand(x)
        tickets = wrap(st.random.uniform(self._next_key(), x.shape, device=x.device))
        return deliver(
            "permuted", take_along_axis(x, tickets.argsort(axis), axis).reshape(x.shape), out
        )

    @st.fuse
    def standard_exponential(
        self, size: ShapeLike | None = None, dtype: DTypeLike = float
    ) -> ndarray:
        return -result(log1p(-self.random(size, dtype)))

    @st.fuse
    def exponential(self, scale: ArrayLike = 1.0, size: ShapeLike | None = None) -> ndarray:
        return self.standard_exponential(_shape_for(size, scale)) * _within("scale", scale, 0)

    @st.fuse
    def lognormal(
        self, mean: ArrayLike = 0.0, sigma: ArrayLike = 1.0, size: ShapeLike | None = None
    ) -> ndarray:
        return result(exp(self.normal(mean, sigma, size)))

    @st.fuse
    def laplace(
        self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: ShapeLike | None = None
    ) -> ndarray:
        u = self._open_unit(size, loc, scale)
        return (
            result(where(u < 0.5, log(2 * u), -log(2 - 2 * u))) * _within("scale", scale, 0) + loc
        )

    @st.fuse
    def logistic(
        self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: ShapeLike | None = None
    ) -> ndarray:
        return (
            result(st.special.logit(self._open_unit(size, loc, scale))) * _within("scale", scale, 0)
            + loc
        )

    @st.fuse
    def gumbel(
        self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: ShapeLike | None = None
    ) -> ndarray:
        return (
            -result(log(-log(self._open_unit(size, loc, scale)))) * _within("scale", scale, 0) + loc
        )

    @st.fuse
    def rayleigh(self, scale: ArrayLike = 1.0, size: ShapeLike | None = None) -> ndarray:
        return result(sqrt(2 * self.standard_exponential(_shape_for(size, scale)))) * _within(
            "scale", scale, 0
        )

    @st.fuse
    def weibull(self, a: ArrayLike, size: ShapeLike | None = None) -> ndarray:
        return self.standard_exponential(_shape_for(size, a)) ** (1 / operand(_within("a", a, 0)))

    @st.fuse
    def pareto(self, a: ArrayLike, size: ShapeLike | None = None) -> ndarray:
        return result(st.expm1(self.standard_exponential(_shape_for(size, a)) / _within("a", a, 0)))

    @st.fuse
    def standard_cauchy(self, size: ShapeLike | None = None) -> ndarray:
        return result(tan(math.pi * (self._open_unit(size) - 0.5)))

    @st.fuse
    def geometric(self, p: ArrayLike, size: ShapeLike | None = None) -> ndarray:
        tries = ceil(log(self._open_unit(size, p)) / log1p(-operand(_within("p", p, 0, 1))))
        return result(tries.clip(1).astype(int))

    @st.fuse
    def standard_gamma(self, shape: ArrayLike, size: ShapeLike | None = None) -> ndarray:
        """By Marsaglia and Tsang's method (ACM Trans. Math. Softw. 26, 2000)."""
        a = as_floats(_within("shape", shape, 0))
        wanted = _shape_for(size, a)
        d = where(a < 1, a + 1, a) - 1 / 3
        found = d
        for _ in range(_GAMMA_TRIES):
            x = self.standard_normal(wanted)
            v = (1 + x / sqrt(9 * d)) ** 3
            found = where(
                log(self._open_unit(wanted)) < x * x / 2 + d * (1 - v + log(v)), d * v, found
            )
        return result(where(a < 1, found * self._open_unit(wanted) ** (1 / a), found))

    @st.fuse
    def gamma(
        self, shape: ArrayLike, scale: ArrayLike = 1.0, size: ShapeLike | None = None
    ) -> ndarray:
        return self.standard_gamma(shape, _shape_for(size, shape, scale)) * _within(
            "scale", scale, 0
        )

    @st.fuse
    def beta(self, a: ArrayLike, b: ArrayLike, size: ShapeLike | None = None) -> ndarray:
        first, second = (self.standard_gamma(each, _shape_for(size, a, b)) for each in (a, b))
        return first / (first + second)

    @st.fuse
    def chisquare(self, df: ArrayLike, size: ShapeLike | None = None) -> ndarray:
        return self.gamma(operand(df) / 2, 2.0, size)

    @st.fuse
    def standard_t(self, df: ArrayLike, size: ShapeLike | None = None) -> ndarray:
        return self.standard_normal(_shape_for(size, df)) / sqrt(self.chisquare(df, size) / df)

    @st.fuse
    def dirichlet(self, alpha: ArrayLike, size: ShapeLike | None = None) -> ndarray:
        parts = self.standard_gamma(alpha, (*_shape_for(size), len(alpha)))
        return parts / parts.sum(-1, keepdims=True)

    def multivariate_normal(
        self, mean: ArrayLike, cov: ArrayLike, size: ShapeLike | None = None
    ) -> ndarray:
        values, vectors = map(wrap, st.linalg.eigh(as_floats(cov)))
        check(
            lambda: values.min() < -1e-8 * abs(values).max(), "'cov' is not positive semidefinite"
        )
        factor = vectors * sqrt(values.clip(0))
        return self.standard_normal((*_shape_for(size), len(values))) @ factor.T + mean

    def _by_inversion(
        self, cdf: Callable[[ndarray], st.Tensor], mean: ndarray, most: Any, size: tuple[int, ...]
    ) -> ndarray:
        """By bisection, for a distribution of counts whose variance is at most its mean."""
        u = self._open_unit(size)
        reach = 9 * sqrt(mean) + 30

        def halve(ends: Any) -> Any:
            middle = floor((ends[0] + ends[1]) / 2)
            is_enough = (ends[1] - ends[0] <= 1) | (cdf(middle) >= u)
            is_open = ends[1] - ends[0] > 1
            return where(is_enough, ends[0], middle), where(is_enough & is_open, middle, ends[1])

        ends = (floor(mean - reach).clip(-1) + 0 * u, ceil(mean + reach).clip(None, most) + 0 * u)
        return result(
            st.while_loop(lambda ends: (ends[1] - ends[0] > 1).any(), halve, ends)[1].astype(int)
        )

    def poisson(self, lam: ArrayLike = 1.0, size: ShapeLike | None = None) -> ndarray:
        mean = asarray(_within("lam", lam, 0, 1e6), float)
        return self._by_inversion(
            lambda k: st.special.gammaincc(k + 1, mean), mean, None, _shape_for(size, mean)
        )

    def binomial(self, n: ArrayLike, p: ArrayLike, size: ShapeLike | None = None) -> ndarray:
        count, chance = (
            asarray(_within("n", n, 0, 1e6), float),
            asarray(_within("p", p, 0, 1), float),
        )
        wanted = _shape_for(size, count, chance)
        return self._by_inversion(
            lambda k: st.special.betainc(count - k, k + 1, 1 - chance),
            count * chance,
            count,
            wanted,
        )


class RandomState(Generator):
    """The older names for a `Generator`'s methods. Its stream is not NumPy's either."""

    random_sample = Generator.random

    def seed(self, seed: Any = None) -> None:
        if _core._is_tracing():
            raise st.TraceError("seed: a replay would not do that: call default_rng(seed) instead")
        Generator.__init__(self, seed)

    def rand(self, *lengths: int) -> ndarray:
        return self.random(lengths)

    def randn(self, *lengths: int) -> ndarray:
        return self.standard_normal(lengths)

    def randint(
        self,
        low: ArrayLike,
        high: ArrayLike = None,
        size: ShapeLike | None = None,
        dtype: DTypeLike = int,
    ) -> ndarray:
        return self.integers(low, high, size, dtype)


def default_rng(seed: int | Sequence[int] | st.random.Key | Generator | None = None) -> Generator:
    """A generator whose stream is not NumPy's: the same seed gives other numbers here."""
    return seed if isinstance(seed, Generator) else Generator(seed)


_counting = threading.Lock()
_shared = RandomState()

beta = _shared.beta
binomial = _shared.binomial
chisquare = _shared.chisquare
choice = _shared.choice
dirichlet = _shared.dirichlet
exponential = _shared.exponential
gamma = _shared.gamma
geometric = _shared.geometric
gumbel = _shared.gumbel
laplace = _shared.laplace
logistic = _shared.logistic
lognormal = _shared.lognormal
multivariate_normal = _shared.multivariate_normal
normal = _shared.normal
pareto = _shared.pareto
permutation = _shared.permutation
poisson = _shared.poisson
rand = _shared.rand
randint = _shared.randint
randn = _shared.randn
random = _shared.random
random_sample = _shared.random_sample
rayleigh = _shared.rayleigh
seed = _shared.seed
shuffle = _shared.shuffle
standard_cauchy = _shared.standard_cauchy
standard_exponential = _shared.standard_exponential
standard_gamma = _shared.standard_gamma
standard_normal = _shared.standard_normal
standard_t = _shared.standard_t
uniform = _shared.uniform
weibull = _shared.weibull
