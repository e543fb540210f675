"""`strida.numpy` against NumPy."""

import ast
import copy
import itertools
import math
import os
import pickle
import re
import warnings
from pathlib import Path

import numpy
import pytest
from support import launches, sample, to_numpy

import strida as st
import strida.numpy as np

TEXT = Path(__file__).with_name("numpy_lines.txt").read_text()
LINES = [line for line in TEXT.splitlines() if line and not line.startswith("#")]
UFUNCS = sorted({f.__name__ for f in vars(np).values() if isinstance(f, np.ufunc)})
DTYPES = [dtype.name for dtype in st.DType if dtype is not st.bfloat16]
ERRORS = (OverflowError, ZeroDivisionError, IndexError, TypeError, ValueError)


def operands():
    g = sample((3, 4), seed=5)
    g[0, 0] = g[1, 2] = g[2, 0] = math.nan
    return {
        "a": sample((3, 4)),
        "b": sample((3, 4), seed=1),
        "c": sample((2, 3, 4), seed=2),
        "f": sample((3, 4), "float32", seed=3),
        "g": g,
        "h": sample(4, "float16"),
        "i": sample((3, 4), "int32"),
        "k": numpy.array([3, -2, 7, 1]),
        "m": sample((3, 4), "bool"),
        "p": numpy.array([2, 0, 3, 1]),
        "q": sample((4, 4), seed=6) + 3 * numpy.eye(4),
        "r": sample(30, seed=7),
        "t": numpy.array([-1.5, -0.25, 0.5, 1.75]),
        "u": numpy.array([200, 3, 0, 7], "uint8"),
        "v": sample(4, seed=8),
        "w": numpy.array([0.5, 1.0, 2.0, 0.25]),
        "z": sample((3, 4), "complex128"),
    }


def as_function(line, namespace):
    """A line's statements, as a function of the operands that gives the value of the last."""
    body = ast.parse(line).body
    last = f"return {ast.unparse(body.pop())}" if isinstance(body[-1], ast.Expr) else "pass"
    statements = "; ".join([*map(ast.unparse, body), last])
    names = {"np": namespace, "numpy": numpy, "math": math}
    exec(f"def line({', '.join(operands())}): {statements}", names)
    return names["line"]


def outcome(function, arguments):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            found = function(**arguments)
        except ERRORS as error:
            return error
    return found, arguments


def assert_as_numpy(actual, expected, place="", ulps=200):
    if isinstance(expected, Exception):
        assert isinstance(actual, next(kind for kind in ERRORS if isinstance(expected, kind))), (
            place
        )
    elif isinstance(actual, Exception):
        raise actual
    elif isinstance(expected, dict):
        for name in expected:
            assert_as_numpy(actual[name], expected[name], name)
    elif isinstance(expected, list | tuple):
        assert len(actual) == len(expected), place
        for i, pair in enumerate(zip(actual, expected, strict=True)):
            assert_as_numpy(*pair, f"{place}[{i}]", ulps)
    elif isinstance(actual, st.Tensor):
        assert isinstance(actual, np.ndarray), place
        assert isinstance(actual, np.generic) == numpy.isscalar(expected), place
        expected = numpy.asarray(expected)
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), place
        assert actual.device == st.default_device(), place
        if expected.dtype.kind in "biu":
            return numpy.testing.assert_array_equal(to_numpy(actual), expected, place)
        error = numpy.finfo(expected.dtype).eps * (4 if expected.dtype == "f2" else ulps)
        scale = numpy.abs(expected[numpy.isfinite(expected)]).max(initial=0) if ulps > 20 else 0
        numpy.testing.assert_allclose(
            to_numpy(actual), expected, error, error * scale, err_msg=place
        )
    else:
        assert type(actual) is type(expected), place
        assert actual == expected, place


def thinned(cases, device):
    """SYCL takes a second to compile a line's kernels, so by default it has a share of them."""
    return cases[:: 16 if device.kind == "sycl" and "STRIDA_ALL_CASES" not in os.environ else 1]


@pytest.mark.parametrize("part", range(4))
@pytest.mark.parametrize("way", ["eager", "fuse", "compile"])
def test_lines_do_as_in_numpy(device, way, part):
    failures = []
    for row in thinned(LINES[part::4], device):
        line, waits, needs = row.partition(" !")
        if (waits and way == "compile") or (needs and device.kind == "sycl"):
            continue
        expected = outcome(as_function(line, numpy), operands())
        function = as_function(line, np)
        function = function if way == "eager" else getattr(st, way)(function)
        try:
            actual = outcome(function, {name: np.asarray(x) for name, x in operands().items()})
            assert_as_numpy(actual, expected)
        except Exception as error:
            failures.append(f"{line}\n    {error!r:.400}")
    assert not failures, "\n".join(failures)


def test_every_function_has_a_line():
    tested = set(re.findall(r"np\.([\w.]+)", TEXT + Path(__file__).read_text()))
    tested |= set(re.findall(r"\.(\w+)\(", TEXT))
    for prefix, module in [("", np), ("linalg.", np.linalg), ("fft.", np.fft)]:
        theirs = getattr(numpy, prefix[:-1], numpy)
        for name in set(vars(module)) & set(theirs.__all__) - {"fft", "linalg", "random"}:
            own = getattr(module, name)
            is_own = callable(own) and own is not getattr(theirs, name)
            assert not is_own or isinstance(own, np.ufunc | type) or prefix + name in tested


def awkward_values(dtype):
    kind = numpy.dtype(dtype).kind
    values = [0, 1, 2, 3, 6, 100] + [-1, -2, -7] * (kind != "u")
    values += [-0.0, 0.25, -0.75, 2.5, math.inf, -math.inf, math.nan] * (kind == "f")
    return numpy.array([0.5 + 1j, -2 - 0.25j, 1] if kind == "c" else values).astype(dtype)


@pytest.mark.parametrize("name", UFUNCS)
def test_ufuncs_have_numpys_dtypes_and_values(device, name):
    theirs, ours = getattr(numpy, name), getattr(np, name)
    pairs = list(itertools.product(DTYPES, repeat=theirs.nin))
    if device.kind != "cpu":  # Each is a kernel to compile.
        pairs = [("float64",) * theirs.nin, ("int16",) * theirs.nin][
            : 2 * (name in thinned(UFUNCS, device))
        ]
    for dtypes in pairs:
        values = [awkward_values(dtype) for dtype in dtypes]
        if "complex" in str(dtypes):  # NumPy does not keep C's rules for NaN and infinity.
            values = [x[numpy.isfinite(x)] for x in values]
        if name in ("reciprocal", "spacing"):  # What it gives for the rest depends on the dtype.
            values = [x[x.real > 0] for x in values]
        arrays = numpy.meshgrid(*values, sparse=True)
        if name == "power":
            arrays = (arrays[0], arrays[1] if arrays[1].dtype.kind != "i" else abs(arrays[1]))
        expected = outcome(lambda given: theirs(*given), {"given": arrays})
        actual = outcome(lambda given: ours(*given), {"given": tuple(map(np.asarray, arrays))})
        is_ordering = re.match("less|greater|f?max|f?min", name) and "complex" in str(dtypes)
        if is_ordering:
            assert isinstance(actual, TypeError)
        elif "pow" not in name or "complex" not in str(dtypes) or dtypes[0] == dtypes[1]:
            assert_as_numpy(actual, expected, str(dtypes), ulps=16)


def test_what_is_not_supported_is_named():
    x = np.ones(3)
    for call, error, name in [
        (lambda: np.matrix, AttributeError, "NumPy's 'matrix'"),
        (lambda: np.random.zipf, AttributeError, "NumPy's 'zipf'"),
        (lambda: np.nothing, AttributeError, "no attribute 'nothing'"),
        (lambda: x.byteswap, AttributeError, "ndarray.byteswap"),
        (lambda: np.add(x, x, subok=False), TypeError, "subok"),
        (lambda: np.sort(x, order="a"), TypeError, "order"),
        (lambda: np.pad(x, 1, "reflect", reflect_type="odd"), ValueError, "reflect_type='odd'"),
        (lambda: np.zeros(2, object), TypeError, "dtype object"),
        (lambda: np.errstate(divide="raise"), ValueError, "divide='raise'"),
        (lambda: np.seterr(all="warn"), ValueError, "all='warn'"),
        (lambda: np.power.at(x, 0, 2), TypeError, "power.at"),
        (lambda: np.sum(x, axis="a"), TypeError, "sum: 'axis' must be"),
    ]:
        with pytest.raises(error, match=name):
            call()


def test_the_plain_namespace_keeps_its_own_rules():
    mask = np.ones(2, bool)
    assert type(st.multiply(mask, 0.1)) is st.Tensor
    assert st.multiply(mask, 0.1).dtype == st.float32
    assert type(st.ones(2) * mask) is np.ndarray
    assert mask.__array_namespace__() is np
    assert (np.floating, np.bool, np.dtype) == (numpy.floating, numpy.bool, numpy.dtype)
    assert np.__array_namespace_info__().default_dtypes()["integral"] == numpy.int64


def test_host_data_follows_the_default_device(device):
    assert np.asarray(numpy.ones(2)).device == np.array([1]).device == device
    x = np.ones(2)
    st.set_default_device("cpu")
    assert (x + numpy.ones(2)).device == np.concatenate([[1], x]).device == device


def test_bfloat16_promotes_as_float16_does():
    x = np.ones(2, np.bfloat16)
    found = [
        y.dtype for y in (x * 0.5, x + np.ones(2, "i1"), np.sqrt(x), x.mean(), x + np.ones(2, "f2"))
    ]
    assert found == [st.bfloat16] * 4 + [numpy.float32]
    assert repr(x) == "array([1., 1.], dtype=bfloat16)"


def test_arrays_are_pickled_copied_and_saved(device, tmp_path):
    x = np.arange(6.0).reshape(2, 3).T
    for value in (x, x[1, 1]):
        for made in (pickle.loads(pickle.dumps(value)), copy.deepcopy(value), copy.copy(value)):
            assert_as_numpy(made, to_numpy(value)[()])
    assert pickle.loads(pickle.dumps([np.add, np.sum])) == [np.add, np.sum]
    np.save(tmp_path / "x", x)
    np.savez(tmp_path / "both", x, y=x)
    np.savez_compressed(tmp_path / "small", y=x)
    np.savetxt(tmp_path / "text", x)
    x.tofile(tmp_path / "raw")
    with np.load(tmp_path / "both.npz") as both:
        found = [both[name] for name in both.files]
    found += [np.load(tmp_path / "x.npy"), np.load(tmp_path / "small.npz")["y"]]
    found += [np.loadtxt(tmp_path / "text"), np.genfromtxt(tmp_path / "text")]
    assert_as_numpy([*found, np.fromfile(tmp_path / "raw").reshape(3, 2)], [to_numpy(x)] * 7)


def test_a_formula_is_still_one_kernel(device):
    x, mask = np.ones(8, "f4"), np.ones(8, bool)
    formula = st.fuse(lambda: np.where(mask, np.exp(x * np.float64(2)), mask * 0.1).clip(0, 5))
    assert launches(formula)[0] == 1


def test_loops_and_scalars_keep_their_class(device):
    x = np.arange(3)
    assert_as_numpy(
        st.fori_loop(0, 2, lambda i, y: y + (y > 0) * 0.5, x * 1.0), numpy.array([0.0, 2, 3])
    )
    scaled = st.compile(lambda y, s: (y > 0) * s + np.sqrt(s))
    for s in (4.0, 0.25):
        assert_as_numpy(scaled(x, st.Scalar(s)), (numpy.arange(3) > 0) * s + s**0.5)


def test_a_trace_refuses_a_write_that_would_be_lost():
    def write(x):
        x[x[0].argmax()][0] = 1

    with pytest.raises(st.TraceError, match=r"x\[i, j\]"):
        st.compile(write)(np.zeros((2, 2)))


DISTRIBUTIONS = {
    "random": (),
    "uniform": (-1, 3),
    "normal": (1, 2),
    "integers": (-3, 9),
    "exponential": (2,),
    "lognormal": (0, 0.5),
    "laplace": (1, 2),
    "logistic": (1, 2),
    "gumbel": (1, 2),
    "rayleigh": (2,),
    "weibull": (1.5,),
    "pareto": (3,),
    "standard_cauchy": (),
    "geometric": (0.2,),
    "gamma": (0.3, 2),
    "beta": (2, 5),
    "chisquare": (3,),
    "standard_t": (4,),
    "poisson": (4.5,),
    "binomial": (1000, 0.3),
}


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_distributions_are_numpys_though_the_stream_is_not(name):
    count = 20000
    ours = to_numpy(getattr(np.random.default_rng(1), name)(*DISTRIBUTIONS[name], size=count))
    theirs = getattr(numpy.random.default_rng(1), name)(*DISTRIBUTIONS[name], size=count)
    assert ours.dtype == theirs.dtype
    below = [numpy.searchsorted(numpy.sort(x), theirs, "right") for x in (ours, theirs)]
    # Kolmogorov and Smirnov's distance, at a level of one in a million.
    assert abs(below[0] - below[1]).max() / count < 2.7 * (2 / count) ** 0.5
    assert "not NumPy's" in repr(np.random.default_rng())


def test_generators_shuffle_choose_and_repeat(device):
    rng = np.random.default_rng(5)
    x = np.arange(50)
    rng.shuffle(x)
    assert x.tolist() != sorted(x.tolist()) == list(range(50))
    assert sorted(rng.choice(x, 50, replace=False).tolist()) == list(range(50))
    assert set(rng.choice(3, 100, p=[0.5, 0, 0.5]).tolist()) == {0, 2}
    assert np.array_equal(
        np.sort(rng.permuted(x.reshape(5, 10), axis=1)), np.sort(x.reshape(5, 10))
    )
    points = rng.multivariate_normal([1, 2], [[2, 1], [1, 1]], 20000)
    assert np.allclose(np.cov(points.T), [[2, 1], [1, 1]], atol=0.1)
    np.random.seed(3)
    first = np.random.randn(4), np.random.rand(), np.random.randint([1, 5], 9)
    np.random.seed(3)
    assert np.array_equal(np.random.randn(4), first[0])
    assert not np.array_equal(np.random.randn(4), first[0])


def test_a_trace_draws_only_from_a_key():
    rng = np.random.default_rng(0)
    with pytest.raises(st.TraceError, match="Key"):
        st.compile(lambda: rng.random(2))()

    def draw(key):
        return np.random.default_rng(key).normal(size=3)

    compiled = st.compile(draw)
    for key in st.random.Key(1).split():
        assert np.array_equal(compiled(key), draw(key))
