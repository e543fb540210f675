import numpy as np
import pytest

import strida as st
import strida.numpy as snp


def floats(*values):
    return st.asarray(list(values), dtype=st.float64)


def cube(x):
    return st.sum(x**3)


def test_a_gradient_has_the_form_of_its_argument(device):
    def loss(scale, weights, name, *, shift):
        assert name == ["not hashable"]
        return scale * st.sum(weights["w"] ** 2) + weights["b"][0] * shift

    weights = {"w": floats(1, 2), "b": (3.0,)}
    by_scale, by_weights = st.grad(loss, (0, 1))(2.0, weights, ["not hashable"], shift=7)
    assert (by_scale.item(), by_weights["w"].tolist(), by_weights["b"][0].item()) == (5, [4, 8], 7)


def test_what_comes_beside_the_loss_needs_no_derivative(device):
    def loss(x):
        return cube(x), {"basis": st.linalg.qr(x[:, None], mode="complete").Q, "name": "x"}

    (value, aux), gradient = st.value_and_grad(loss, has_aux=True)(floats(1, 2))
    assert (value.item(), gradient.tolist(), aux["name"]) == (9, [3, 12], "x")
    assert st.grad(loss, has_aux=True)(floats(1, 2))[1]["basis"].shape == (2, 2)
    with pytest.raises(st.TraceError, match="qr: it has no derivative"):
        st.grad(lambda x: st.sum(loss(x)[1]["basis"]))(floats(1, 2))


def test_the_transforms_compose(device):
    x = floats(1, 2, 3)
    assert st.grad(st.grad(st.grad(lambda t: t**4)))(2.0).item() == 48
    assert st.compile(st.vmap(st.grad(cube)))(x).tolist() == [3, 12, 27]
    assert st.grad(lambda x: st.sum(st.vmap(st.compile(cube))(x)))(x).tolist() == [3, 12, 27]
    assert st.jvp(st.grad(cube), (x,), (floats(1, 0, 1),))[1].tolist() == [6, 0, 18]
    assert st.hessian(lambda x: x[0] * x[1] ** 2)(x[:2]).tolist() == [[0, 4], [4, 2]]
    assert st.jacobian(lambda x: x[:2] * x[2])(x).tolist() == [[3, 0, 1], [0, 3, 2]]
    outer = st.vmap(st.vmap(st.multiply, (None, 0)), (0, None), out_axis=1)
    assert outer(x[:2], x).tolist() == [[1, 2], [2, 4], [3, 6]]


def test_an_inner_derivative_is_not_confused_with_an_outer_one():
    assert st.grad(lambda x: x * st.grad(lambda y: x + y)(1.0))(1.0).item() == 1


def test_second_derivatives_go_through_loops(device):
    def power(x):
        step = st.checkpoint(lambda y: st.fori_loop(0, 2, lambda _, z: z * x, y))
        return st.sum(st.scan(lambda y, _: (step(y), y), x, st.arange(2))[0])

    assert st.hessian(power)(floats(1, 2)).tolist() == [[20, 0], [0, 160]]
    assert st.grad(lambda x: st.sum(st.grad(power)(x)))(floats(1, 2)).tolist() == [20, 160]


def test_a_compiled_gradient_takes_new_numbers(device):
    gradient = st.compile(st.grad(lambda x, rate: st.sum(st.exp(x * rate * 2))))
    assert [gradient(floats(0), st.Scalar(rate)).item() for rate in (2.0, 5.0)] == [4, 10]


def test_a_pullback_outlives_changes_and_may_be_called_again(device):
    x = floats(0, 1)
    y, pullback = st.vjp(lambda x: st.exp(x) * x, x)
    x += 5
    y[...] = 0
    assert pullback(floats(1, 0))[0].tolist() == [1, 0]
    assert pullback(floats(0, 1))[0].tolist() == pytest.approx([0, 2 * np.e])


def test_a_rule_of_ones_own_survives_vmap_and_loops(device):
    rounded = st.custom_vjp(lambda x, w: (st.round(x), w * 2), lambda kept, g: (g * kept, g))
    x, w = floats(0.25, 1.25), st.asarray(3.0, dtype=st.float64)
    assert rounded(x, x).tolist() == [0, 1]
    by_x, by_w = st.grad(lambda x, w: st.sum(st.vmap(rounded, (0, None))(x, w)), (0, 1))(x, w)
    assert (by_x.tolist(), by_w.item()) == ([6, 6], 2)
    assert (
        st.grad(lambda x: st.fori_loop(1, 4, lambda i, y: rounded(y, w * i), x))(w).item() == 1296
    )
    with pytest.raises(st.TraceError, match="no forward mode"):
        st.jvp(rounded, (x, x), (x, x))
    with pytest.raises(st.TraceError, match="captures a tensor that has a derivative"):
        st.grad(lambda x: st.custom_vjp(lambda y: (x * y, None), lambda _, g: g)(x))(w)


def test_stop_gradient_takes_a_tree():
    assert st.grad(lambda x: x * st.stop_gradient({"x": x})["x"])(3.0).item() == 3


def test_numpys_arrays_stay_so():
    def energy(x):
        y = snp.zeros(4)
        y[1:] += snp.diff(x) ** 2
        y[y > 2] = 0
        return y.sum()

    x = snp.array([0.0, 1, 3, 4])
    assert type(gradient := st.grad(energy)(x)) is type(x)
    assert gradient.tolist() == [-2, 2, -2, 2]


def test_empty_tensors(device):
    assert st.grad(lambda x: st.sum(x * x))(st.zeros((0, 2))).shape == (0, 2)
    assert st.vmap(cube)(st.zeros((0, 2))).shape == (0,)
    assert st.vmap(cube)(st.zeros((2, 0))).tolist() == [0, 0]


@pytest.mark.parametrize("dtype", [st.float16, st.bfloat16, st.float32])
def test_a_gradient_has_its_arguments_dtype(device, dtype):
    w = st.asarray([[1, 2], [3, 4]], dtype=dtype)
    gradient = st.grad(lambda w: st.sum(st.astype(w @ w, st.float64)))(w)
    assert (gradient.dtype, gradient.tolist()) == (dtype, [[7, 11], [9, 13]])


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: st.grad(st.sin)(x), ValueError, r"one number, not shape \(2,?\)"),
        (lambda x: st.grad(lambda x: (cube(x), x))(x), TypeError, "use has_aux"),
        (lambda x: st.grad(cube, has_aux=True)(x), TypeError, "must give a pair"),
        (lambda x: st.grad(cube, 1)(x), TypeError, "no argument 1 among 1"),
        (lambda x: st.grad(cube, (0, -1))(x), ValueError, "twice"),
        (lambda x: st.grad(cube)(3), TypeError, "floating or complex tensors, not int64"),
        (lambda x: st.jvp(st.special.gammainc, (x, x), (x, x)), st.TraceError, "by its parameters"),
        (lambda x: st.grad(x), TypeError, "is not a function"),
        (lambda x: st.grad(lambda x: x.__imul__(2)[0])(x), st.TraceError, "writes to an argument"),
        (lambda x: st.vmap(lambda y: x.__iadd__(y))(x), st.TraceError, "that it captures"),
        (lambda x: st.grad(lambda x: x[0] if x[0] > 0 else x[1])(x), st.TraceError, "with where"),
        (lambda x: st.jvp(cube, (x,), (x[:1],)), ValueError, "tangents has shape"),
        (lambda x: st.vjp(st.sin, x)[1]([x]), TypeError, "nested as the values are"),
        (lambda x: st.vmap(st.add)(x, x[:1]), ValueError, "lengths 2 and 1"),
        (lambda x: st.vmap(st.add, (0,))(x, x), ValueError, "1 items for 2"),
        (lambda x: st.vmap(st.sin, None)(x), ValueError, "no tensor"),
    ],
)
def test_misuse_is_named_and_changes_nothing(call, error, words):
    x = floats(1, 2)
    with pytest.raises(error, match=words):
        call(x)
    assert x.tolist() == [1, 2]


def attended(q, k, v):
    return st.sum(st.astype(st.attention(q, k, v, causal=True), st.float32) ** 2)


def by_all(f):
    return st.grad(f, argnums=(0, 1, 2))


def size_of_gradient(*x):
    return sum(st.sum(st.astype(g, st.float32) ** 2) for g in by_all(attended)(*x))


@pytest.mark.parametrize("device", ["cpu", "cuda"], indirect=True)
@pytest.mark.parametrize(
    "f",
    [
        by_all(st.checkpoint(attended)),
        by_all(size_of_gradient),
        by_all(lambda *x: st.sum(st.vmap(attended)(*x))),
        st.vmap(by_all(attended)),
        lambda *x: st.jvp(by_all(attended), x, x)[1],
    ],
)
def test_attention_of_halves_composes_though_a_library_has_its_gradient(device, f):
    x = [st.random.normal(st.random.Key(i), (2, 2, 16, 8), dtype=st.float16) for i in range(3)]
    exact = f(*(st.astype(each, st.float64) for each in x))
    for found, expected in zip(f(*x), exact, strict=True):
        assert st.max(abs(found - expected)) < 5e-3 * st.max(abs(expected))
