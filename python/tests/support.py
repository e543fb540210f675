import numpy as np

import strida as st


def to_numpy(x):
    return np.asarray(x.to_device("cpu"))


def placed(array):
    """A copy of a NumPy array on the default device."""
    return st.asarray(array, device=st.default_device(), copy=True)


def assert_same(actual, expected, ulps=0):
    """The same shape, dtype and values, these to within some ULP of the largest."""
    expected = np.asarray(expected)
    assert isinstance(actual, st.Tensor)
    assert (actual.shape, actual.dtype.name) == (expected.shape, expected.dtype.name)
    if ulps == 0 or expected.dtype.kind in "biu":
        np.testing.assert_array_equal(to_numpy(actual), expected)
        return
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(
        to_numpy(actual), expected, rtol=0, atol=ulps * np.finfo(expected.dtype).eps * scale
    )


def sample(shape, dtype="float64", seed=0):
    random = np.random.default_rng(seed)
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.asarray(random.random(shape) < 0.5)
    if dtype.kind in "iu":
        return np.asarray(random.integers(0 if dtype.kind == "u" else -9, 10, shape, dtype))
    values = random.uniform(-2, 2, shape)
    if dtype.kind == "c":
        values = values + 1j * random.uniform(-2, 2, shape)
    return np.asarray(values, dtype)


def launches(work):
    """How many kernels a call launches, and what it gives."""
    before = st.stats().kernels_launched
    result = work()
    return st.stats().kernels_launched - before, result
