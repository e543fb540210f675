"""Views, and `x[key]` in both directions, against NumPy."""

import random

import numpy as np
import pytest
from support import assert_same, launches, placed, sample

import strida as st


def random_key(draw, shape):
    """Any mix of what NumPy takes. Its integer arrays broadcast with each other."""
    key, axis = [], 0
    while axis < len(shape) and draw.random() < 0.85:
        length = shape[axis]
        kind = draw.choice(["int", "slice", "slice", "new", "array", "array", "mask", "rest"])
        if kind == "int":
            key.append(draw.randrange(-length, length))
        elif kind == "slice":
            ends = [draw.choice([None, draw.randint(-6, 6)]) for _ in range(2)]
            key.append(slice(*ends, draw.choice([None, 2, -1, -3])))
        elif kind == "array":
            lengths = draw.choice([(2,), (3, 1), (3, 2), (1,), ()])
            key.append(sample(lengths, "int64", draw.randrange(99)) % (2 * length) - length)
        elif kind == "mask":
            mask = np.zeros(shape[axis : axis + draw.randint(1, 2)], bool)
            mask.flat[draw.sample(range(mask.size), 2)] = True
            key.append(mask)
            axis += mask.ndim - 1
        elif kind == "new":
            key.append(draw.choice([None, None, True]))
            continue
        else:
            return (*key, ..., *random_tail(draw, shape[draw.randint(axis, len(shape)) :]))
        axis += 1
    return tuple(key)


def random_tail(draw, shape):
    return [draw.choice([0, slice(1, None), np.asarray([n - 1, 0])]) for n in shape]


def own(key):
    return tuple(placed(entry) if isinstance(entry, np.ndarray) else entry for entry in key)


def test_random_keys_read_and_write_as_in_numpy(device):
    draw = random.Random(1)
    for _ in range(2000 if device == "cpu" else 25):
        a = sample((4, 3, 5, 2), "int32")
        x = placed(a)
        if draw.random() < 0.5:
            a, x = a.T[:, ::-1], x.T[:, ::-1]
        key = random_key(draw, a.shape)
        assert_same(x[own(key)], a[key])
        values = sample(a[key].shape[draw.randint(0, 2) :], "int32", 5) + 100
        a[key] = values
        x[own(key)] = placed(values)
        assert_same(x, a)


def test_lists_and_numpy_arrays_serve_as_keys_and_values(device):
    x = st.zeros((3, 2))
    x[[2, 0]] = [[1, 2], [3, 4]]
    x[np.asarray([False, True, False]), np.int8(1)] = np.float32(9)
    assert x.tolist() == [[3, 4], [0, 9], [1, 2]]
    assert x[[]].shape == (0, 2)
    assert x[range(2), [1, 0]].tolist() == [4, 0]


def test_a_lists_integers_must_fit_the_target():
    x = st.zeros(2, dtype=st.uint8)
    x[:0] = []
    x[:] = [255, 1]
    with pytest.raises(OverflowError, match="300"):
        x[:] = [300, 1]
    with pytest.raises(TypeError, match="would lose information"):
        x[:] = [0.5, 1]
    assert (x == [255, 0]).tolist() == [True, False]
    assert 255 in x[None]
    assert 7 not in x[None]


@pytest.mark.parametrize(
    "view",
    [
        lambda m, x: x[1:, ::-2, None],
        lambda m, x: x.T,
        lambda m, x: x.mT,
        lambda m, x: m.permute_dims(x, (1, 0, 2)),
        lambda m, x: m.moveaxis(x, 0, -1),
        lambda m, x: m.reshape(x, (6, -1)),
        lambda m, x: m.flip(x, axis=1),
        lambda m, x: m.squeeze(m.expand_dims(x, (0, 2)), 0),
        lambda m, x: m.unstack(x, axis=1)[2],
        lambda m, x: m.real(x),
        lambda m, x: x[0].imag,
    ],
)
def test_views_write_through(device, view):
    a = sample((2, 3, 4), "complex64")
    x = placed(a)
    count, mine = launches(lambda: view(st, x))
    assert count == 0
    assert mine.strides[-1] * mine.dtype.itemsize == view(np, a).strides[-1]
    mine *= 2
    view(np, a)[...] *= 2
    assert_same(x, a)


def test_views_beyond_the_standard():
    x = st.reshape(st.arange(12), (3, 4))
    st.diagonal(x, 1)[...] = 0
    assert x[1].tolist() == [4, 5, 0, 7]
    assert st.windows(x[2], 2, 2).tolist() == [[8, 9], [10, 0]]
    assert st.as_strided(x[1], (2, 2), (-4, 3), 0).tolist() == [[4, 7], [0, 3]]
    with pytest.raises(IndexError, match="storage holds"):
        st.as_strided(x[1], 9, 1)


def test_reshape_copies_only_as_allowed():
    x = st.zeros((2, 3))
    st.reshape(x, (6,), copy=True)[0] = 1
    st.reshape(x.T, (6,))[0] = 1
    assert not st.any(x)
    with pytest.raises(ValueError, match="copy is False"):
        st.reshape(x.T, (6,), copy=False)


def test_an_overlapping_write_reads_the_old_values(device):
    x = st.arange(5)
    x[1:] += x[:-1]
    x[::-1] = x
    assert x.tolist() == [7, 5, 3, 1, 0]


def test_an_update_of_a_slice_is_one_kernel():
    x = st.zeros(5)

    def update():
        x[1:] += 1

    assert launches(update)[0] == 1


@pytest.mark.parametrize(
    ("key", "error", "words"),
    [
        (3, IndexError, "index 3 is out of range"),
        (10**30, IndexError, "out of range"),
        ((0, 0, 0), IndexError, "too many"),
        (([0], [0], [0]), IndexError, "too many"),
        (1.0, IndexError, "integers or bools"),
        ("a", IndexError, "'str' is not an integer"),
        ([0, 3], IndexError, "index 3 is out of range for an axis of length 3"),
        (([0, 1], [1, 2]), IndexError, "index 2 is out of range for an axis of length 2"),
        (([0, 1], [0, 1, 1]), IndexError, "do not broadcast"),
        ([True, False], IndexError, "mask of shape"),
        ((..., ...), IndexError, "one ellipsis"),
        (slice(None, None, 0), ValueError, "zero"),
    ],
)
def test_a_bad_key_names_its_fault(key, error, words):
    x = st.zeros((3, 2))
    with pytest.raises(error, match=words):
        x[key]
    with pytest.raises(error, match=words):
        x[key] = 1


@pytest.mark.parametrize("wrap", [lambda function: function, st.fuse])
def test_views_that_are_attributes_can_be_set(device, wrap):
    def update(z, x):
        z = z * 2
        z.real += 1
        z.imag = 5
        x.T += z.real
        x.mT *= 2
        return z

    x = st.zeros((2, 3))
    z = wrap(update)(st.asarray([1 + 1j, 2 + 2j]), x)
    assert_same(z, [3 + 5j, 5 + 5j])
    assert_same(x, [[6.0] * 3, [10.0] * 3])
    with pytest.raises(TypeError, match="no imaginary parts"):
        x.imag = 1
