"""Each function against NumPy's."""

import math
import operator

import numpy as np
import pytest
from support import assert_same, placed, sample, to_numpy

import strida as st

DTYPES = [d.name for d in st.DType if d is not st.bfloat16]
UNARY = """abs acos acosh asin asinh atan atanh bitwise_invert ceil conj cos cosh exp expm1 floor
    imag isfinite isinf isnan log log10 log1p log2 logical_not negative positive real reciprocal
    round sign signbit sin sinh sqrt square tan tanh trunc"""
BINARY = """add atan2 bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor
    copysign divide equal floor_divide greater greater_equal hypot less less_equal logaddexp
    logical_and logical_or logical_xor maximum minimum multiply nextafter not_equal pow remainder
    subtract"""


@pytest.mark.parametrize("name", (UNARY + " " + BINARY).split())
def test_elementwise(device, name):
    dtypes = ["int32", "uint8"] if name.startswith("bitwise") else ["float32", "float64"]
    for dtype in dtypes:
        operands = [sample((3, 5), dtype), sample(5, dtype, 1)][: 1 + (name in BINARY.split())]
        with np.errstate(all="ignore"):
            expected = getattr(np, name)(*operands)
        assert_same(getattr(st, name)(*map(placed, operands)), expected, ulps=8)


@pytest.mark.parametrize(
    ("name", "truth"),
    [
        ("erf", math.erf),
        ("erfc", math.erfc),
        ("lgamma", math.lgamma),
        ("rsqrt", lambda x: x**-0.5),
        ("sigmoid", lambda x: 1 / (1 + math.exp(-x))),
    ],
)
def test_elementwise_beyond_numpy(name, truth):
    x = np.abs(sample(9))
    assert_same(getattr(st, name)(placed(x)), np.vectorize(truth)(x), ulps=8)


@pytest.mark.parametrize(
    "name", ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and_", "or_", "xor"]
)
def test_operators_with_their_reflected_and_in_place_forms(name):
    function = getattr(operator, name)
    dtype = "float64" if name == "truediv" else "int64"
    a, b = np.abs(sample((2, 3), dtype)) + 1, np.abs(sample(3, dtype, 1)) + 1
    assert_same(function(placed(a), placed(b)), function(a, b))
    assert_same(function(3, placed(b)), function(3, b))
    assert_same(function(placed(a), b), function(a, b))
    assert_same(function(a.tolist(), placed(b)), function(a, b))
    x = placed(a)
    view = x[0]
    assert getattr(operator, "i" + name.rstrip("_"))(x, placed(b)) is x
    assert_same(view, function(a, b)[0])


def test_divmod(device):
    a = np.array([-7, 7, 9])
    for actual, expected in zip(
        divmod(placed(a), -2) + divmod(20.5, placed(a)),
        divmod(a, -2) + divmod(20.5, a),
        strict=True,
    ):
        assert_same(actual, expected)


# Each runs as `call(st, ...)` and as `call(np, ...)`, on a (3, 4, 5) array of floats.
ALIKE = {
    "sum": lambda m, x: m.sum(x, axis=(0, -1), keepdims=True),
    "sum_in_a_dtype": lambda m, x: m.sum(x > 0, axis=1, dtype=m.int8),
    "prod": lambda m, x: m.prod(x, axis=1),
    "extremes": lambda m, x: m.max(x, axis=0) - m.min(x),
    "positions": lambda m, x: m.argmax(x, axis=1) + m.argmin(x),
    "mean": lambda m, x: m.mean(x, axis=2),
    "spread": lambda m, x: m.var(x, axis=0, correction=1) + m.std(x, axis=0),
    "truths": lambda m, x: m.all(x > -1.5, axis=0) ^ m.any(x > 1.5, axis=0),
    "count_nonzero": lambda m, x: m.count_nonzero(x > 0, axis=1),
    "cumulative_sum": lambda m, x: m.cumulative_sum(x, axis=1, include_initial=True),
    "cumulative_prod": lambda m, x: m.cumulative_prod(x, axis=0),
    "diff": lambda m, x: m.diff(x, axis=1, n=2, prepend=x[:, :1]),
    "clip": lambda m, x: m.clip(x, max=0.5),
    "where": lambda m, x: m.where(x > 0, x, 0) + m.where(x > 1, 1.0, 0),
    "isclose": lambda m, x: m.isclose(x, 1.0, atol=0.5),
    "concat": lambda m, x: m.concat([x, x[:, :2]], axis=1),
    "concat_flat": lambda m, x: m.concat((x, x[0]), axis=None),
    "stack": lambda m, x: m.stack(m.unstack(x, axis=1), axis=-1),
    "meshgrid": lambda m, x: m.meshgrid(x[0, 0], x[:, 0, 0])[1],
    "roll": lambda m, x: m.roll(x, (1, -2), axis=(0, 2)),
    "tile": lambda m, x: m.tile(x, (2, 1)),
    "triangles": lambda m, x: m.tril(x, k=1) - m.triu(x, k=-1),
    "repeat": lambda m, x: m.repeat(m.repeat(x, 2, axis=1), m.asarray([2, 0, 1]), axis=0),
    "pad": lambda m, x: m.pad(x, ((1, 0), (2, 2), (0, 3)), "reflect"),
    "pad_all_alike": lambda m, x: m.pad(m.pad(x, 1), (0, 2), "wrap"),
    "take": lambda m, x: m.take(x, m.asarray([-1, 0]), axis=1),
    "take_along_axis": lambda m, x: m.take_along_axis(x, m.argsort(x, axis=1), axis=1),
    "nonzero": lambda m, x: m.stack(m.nonzero(x > 0)),
    "bincount": lambda m, x: m.bincount(m.argmax(x[0], axis=0), x[1, 0], minlength=6),
    "sort": lambda m, x: m.sort(x, axis=0),
    "searchsorted": lambda m, x: m.searchsorted(m.sort(x[0, 0]), x, side="right"),
    "isin": lambda m, x: m.isin(x, x[0], invert=True),
    "unique_all": lambda m, x: m.concat(m.unique_all(m.argmax(x, axis=0))[1:], axis=None),
    "unique_counts": lambda m, x: m.unique_counts(x > 0).counts,
    "unique_inverse": lambda m, x: m.unique_inverse(m.round(x)).inverse_indices,
    "matmul": lambda m, x: x @ x.mT + m.matmul(x[0], x[1].T),
    "tensordot": lambda m, x: m.tensordot(x, x, axes=([0, 2], [0, 2])),
    "vecdot": lambda m, x: m.vecdot(x, x[0], axis=-2),
    "einsum": lambda m, x: m.einsum("bij,bkj,k->bi", x, x, x[0, :, 0]),
    "trace": lambda m, x: m.trace(x[0], offset=1),
    "astype": lambda m, x: m.astype(x * 9, m.int8),
    "arange": lambda m, x: m.arange(5) * m.arange(0.5, 3, 0.5),
    "linspace": lambda m, x: m.linspace(0, 1j, 4, endpoint=False),
    "eye": lambda m, x: m.eye(2, 3, k=1),
    "filled": lambda m, x: m.zeros(2) + m.ones((3, 2)) + m.full((), 2),
    "like": lambda m, x: m.zeros_like(x) + m.ones_like(x, dtype=m.int8) + m.full_like(x, 3),
}


@pytest.mark.parametrize("name", ALIKE)
def test_as_numpy(device, name):
    x = sample((3, 4, 5))
    result = ALIKE[name](st, placed(x))
    assert result.device == device
    assert_same(result, ALIKE[name](np, x), ulps=8)
    assert_same(st.fuse(ALIKE[name])(st, placed(x)), ALIKE[name](np, x), ulps=8)


def test_extras(device):
    a = sample((3, 4))
    x = placed(a)
    assert_same(st.inflate(st.asarray([4, 4, 4]), 3), [4, 0, 0, 4, 0, 0, 4])
    assert_same(st.pad(x, 1, value=7), np.pad(a, 1, constant_values=7))
    assert_same(st.softmax(x), np.exp(a) / np.exp(a).sum(-1, keepdims=True), ulps=8)
    assert_same(st.logsumexp(x, 0), np.log(np.exp(a).sum(0)), ulps=8)
    assert_same(st.masked_select(x, x > 0), a[a > 0])
    best = st.top_k(x, 2, largest=False)
    assert_same(best.values, np.sort(a)[:, :2])
    assert_same(best.indices, np.argsort(a)[:, :2])
    assert not st.any(st.eye(2, k=2**63))
    assert st.allclose(x, x + 1e-9)
    assert not st.allclose(x, x + 1e-3)


def test_statistics_and_samples(device):
    x = st.asarray([3.0, 1.0, 2.0, 6.0])
    assert [part.tolist() for part in st.histogram(x, 2, (0, 4))] == [[1, 2], [0, 2, 4]]
    assert st.quantile(x, [0.5, 1]).tolist() == [2.5, 6]
    assert st.sample(x, [[0.5, 4]], mode="wrap").tolist() == [2, 3]
    assert st.resize(x, 2, interpolation="nearest").tolist() == [1, 6]
    values, state = st.lfilter([1], [1, -1], x, state=[10])
    assert (values.tolist(), state.tolist()) == ([13, 14, 16, 22], [22])
    assert st.matmul(*[st.full(3, 100, dtype=st.int8)] * 2, dtype=st.int32).item() == 30000
    assert sorted(st.random.permutation(st.random.Key(1), x).tolist()) == [1, 2, 3, 6]
    assert st.random.choice(st.random.Key(1), x, 2, weights=[0, 0, 1, 0]).tolist() == [2, 2]
    found = st.compare(x, np.array([3, 1, 2.5, 6]))
    assert (bool(found), found.differing, found.where, found.expected) == (False, 1, (2,), 2.5)
    assert st.to_string(x / 3, precision=1) == "[1.  0.3 0.7 2. ]"


def test_convolution(device):
    a, taps = sample(9), sample(3, seed=1)
    x, filters = placed(a)[None], placed(taps)[None, None]
    expected = np.correlate(np.pad(a, (2, 1)), taps)[::2]
    assert_same(st.conv(x, filters, stride=2, padding=[(2, 1)])[0], expected, ulps=8)
    assert_same(st.conv_transpose(x, filters, padding=1)[0], np.convolve(a, taps, "same"), ulps=8)


def test_attention(device):
    q, k, v = (sample((2, 12, 4), seed=seed) for seed in range(3))
    weights = np.tril(np.exp(q @ k.mT * 0.3))
    weights[..., 5] = 0
    kept = st.arange(12) != 5
    got = st.attention(placed(q), placed(k), placed(v), mask=kept, causal=True, scale=0.3)
    expected = weights / weights.sum(-1, keepdims=True) @ v
    np.testing.assert_allclose(got.tolist(), expected, rtol=1e-4, atol=1e-5)


def test_writes_by_index(device):
    x = st.zeros((2, 3))
    st.put(x, st.asarray([0, 5]), 1.0)
    st.scatter(x, st.asarray([[1], [1]]), st.asarray([[2.0], [3.0]]))
    st.scatter_add(x, st.asarray([[2, 2]]), 10)
    st.masked_assign(x, x == 0, -1)
    assert x.tolist() == [[1, 2, 20], [-1, 3, 21]]
    st.assign([(x[0], x[1]), (x[1], x[0])])
    assert x.tolist() == [[-1, 3, 21], [1, 2, 20]]


def test_random_numbers_are_the_same_everywhere(device):
    key = st.random.Key(7).split(3)[2]
    assert key == st.random.Key(7).child(2)
    numbers = st.random.uniform(key, (100, 100), -1, 3)
    assert_same(numbers, to_numpy(st.random.uniform(key, (100, 100), -1, 3, device="cpu")))
    assert abs(float(st.mean(numbers)) - 1) < 0.05
    assert abs(float(st.std(st.random.normal(key, 10000, 5, 2))) - 2) < 0.1
    assert st.unique_values(st.random.integers(key, 100, -1, 2)).tolist() == [-1, 0, 1]
    with pytest.raises(ValueError, match="seed -1"):
        st.random.Key(-1)
    with pytest.raises(TypeError, match="not a Key"):
        st.random.uniform(7, 3)


def test_promotion_within_a_kind_is_numpys():
    for first in DTYPES:
        for second in DTYPES:
            if (np.dtype(first).kind in "fc") == (np.dtype(second).kind in "fc"):
                expected = np.result_type(first, second).name
                assert st.result_type(first, second).name == expected
                assert (st.ones(1, dtype=first) * st.ones(1, dtype=second)).dtype.name == expected


def test_numbers_take_a_tensors_dtype_or_else_numpys_default():
    halves = st.ones(2, dtype=st.float16)
    assert (halves * 0.5).dtype == (np.float64(2) * halves).dtype == st.float16
    assert st.sqrt(2).dtype == st.add(1, 0.5).dtype == st.result_type(1, 2.0) == st.float64
    assert st.add(1, 2).dtype == st.int64
    assert float(st.ones(()) * 10**30) == 1e30
    with pytest.raises(OverflowError):
        st.ones(1, dtype=st.int64) * 10**30
