"""Forward mode against differences, reverse against forward, and vmap against a loop."""

import numpy as np
import pytest
from derivative_rows import ROWS, WITHOUT_ROWS, public_functions

import strida as st


def on_host(x):
    return np.asarray(st.asarray(x, device="cpu"))


def noise_like(random, x):
    values = random.standard_normal(x.shape)
    return values + 1j * random.standard_normal(x.shape) if np.iscomplexobj(x) else values


def dot(xs, ys):
    return sum(np.vdot(x, y).real for x, y in zip(xs, ys, strict=True))


def tensors(arrays):
    return tuple(st.asarray(np.array(x), device=st.default_device()) for x in arrays)


def leaves(tree):
    return [x for item in tree for x in leaves(item)] if isinstance(tree, tuple | list) else [tree]


def check(function, inputs):
    def f(*x):
        return leaves(function(*x))

    def run(arrays):
        return [on_host(y) for y in st.compile(f)(*tensors(arrays))]

    random = np.random.default_rng(1)
    tangents = [noise_like(random, x) for x in inputs]
    step = 1e-6
    moved = [[x + s * t for x, t in zip(inputs, tangents, strict=True)] for s in (step, -step)]
    above, below = (run(x) for x in moved)
    values, slopes = (
        [on_host(y) for y in part] for part in st.jvp(f, tensors(inputs), tensors(tangents))
    )
    for i, (value, slope, high, low) in enumerate(zip(values, slopes, above, below, strict=True)):
        np.testing.assert_allclose(value, (high + low) / 2, 1e-7, 1e-8, err_msg=f"value {i}")
        np.testing.assert_allclose(
            slope, (high - low) / (2 * step), 2e-6, 2e-7, err_msg=f"slope {i}"
        )

    cotangents = [noise_like(random, y) for y in values]
    gradients = [on_host(x) for x in st.vjp(f, *tensors(inputs))[1](list(tensors(cotangents)))]
    assert [(g.shape, g.dtype) for g in gradients] == [(x.shape, x.dtype) for x in inputs]
    assert dot(gradients, tangents) == pytest.approx(dot(cotangents, slopes), rel=1e-10, abs=1e-11)

    stacked = st.vmap(f)(*tensors(np.stack(pair) for pair in zip(*moved, strict=True)))
    for i, (both, high, low) in enumerate(zip(stacked, above, below, strict=True)):
        np.testing.assert_allclose(on_host(both), [high, low], 1e-11, 1e-12, err_msg=f"batch {i}")


def test_every_function_has_a_row():
    covered = {name for title in ROWS for name in title.split(":")[0].split()}
    excused = {name for names in WITHOUT_ROWS.values() for name in names.split()}
    assert public_functions() - covered == excused


@pytest.mark.parametrize(
    ("device", "name"),
    [
        # SYCL takes seconds to compile a row's kernels.
        pytest.param(
            kind, name, marks=[pytest.mark.large] if kind == "sycl" and i % 16 != 15 else []
        )
        for kind in ("cpu", "cuda", "sycl")
        for i, name in enumerate(ROWS)
        if (kind, name) != ("sycl", "eig eigvals")  # It has no library for those.
    ],
    indirect=["device"],
)
def test_a_row(device, name):
    check(*ROWS[name])


def random_program(seed):
    """Statements on two grids: in-place writes through views that overlap, masks and loops."""
    random = np.random.default_rng(seed)
    views = [
        np.s_[1:-1, 1:-1],
        np.s_[:-2, 1:-1],
        np.s_[2:, 2:],
        np.s_[4:0:-1, :4],
        np.s_[1:5, 5:1:-1],
    ]

    def pick(options):
        return options[random.integers(len(options))]

    def part():
        which, view, flips = random.integers(2), pick(views), random.random() < 0.3
        return lambda s: s[which][view].mT if flips else s[which][view]

    def value(depth):
        if depth == 0:
            return part()
        a, b = value(depth - 1), value(random.integers(depth))
        return pick(
            [
                lambda s: 0.5 * (a(s) - b(s)),
                lambda s: st.sin(a(s) * b(s)),
                lambda s: st.where(a(s) > 0.05, st.tanh(a(s)), b(s)),
                lambda s: a(s) @ b(s) / 4,
                lambda s: st.mean(a(s)) * b(s),
                lambda s: st.roll(a(s), 1, axis=0) * st.cumulative_sum(b(s), axis=1) / 4,
            ]
        )

    def statement(depth):
        target, v, count = part(), value(random.integers(3)), int(random.integers(1, 4))
        body = block(depth - 1) if depth > 0 else None

        def assign(s, i):
            target(s)[...] = v(s)

        def add(s, i):
            target(s)[...] += v(s) / 2

        def masked(s, i):
            t = target(s)
            t[t < 0.07] *= 0.5

        def at_index(s, i):
            s[0][i + 1, :4] = st.sin(s[0][i, 2:] * v(s)[i])

        def loop(s, i):
            st.fori_loop(0, count, lambda j: body(s, j))

        def recomputed(s, i):
            def on_copies(given):
                body(own := [st.asarray(x, copy=True) for x in given], i)
                return own

            s[0][...], s[1][...] = st.checkpoint(on_copies)(s)

        return pick([assign, add, masked, at_index] + [loop, loop, recomputed] * (depth > 0))

    def block(depth):
        statements = [statement(depth) for _ in range(random.integers(1, 4))]
        return lambda s, i: [run(s, i) for run in statements]

    whole = block(2)

    def program(*grids):
        whole(state := [st.asarray(x, copy=True) for x in grids], 0)
        return state

    return program, random.uniform(-1, 1, (2, 6, 6))


@pytest.mark.parametrize("seed", range(60))
def test_a_random_program(seed):
    check(*random_program(seed))


@pytest.mark.parametrize(
    "seed", [100, *(pytest.param(i, marks=pytest.mark.large) for i in (101, 102, 103))]
)
def test_a_random_program_on_each_device(device, seed):
    check(*random_program(seed))
