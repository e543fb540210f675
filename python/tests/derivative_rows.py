"""A row for each function: how to call it on floats, and on what."""

import inspect

import numpy as np

import strida as st
from strida import fft, linalg, special

RANDOM = np.random.default_rng(5)
ROWS = {}


def real(*shape, low=-1.0, high=1.0):
    return RANDOM.uniform(low, high, shape)


def inside(*shape):
    return real(*shape, low=0.2, high=0.8)


def complexes(*shape):
    return real(*shape) + 1j * real(*shape)


def regular(n, values=real):
    return values(2, n, n) + np.diag(2.0 * np.arange(1, n + 1))


def row(name, function, *inputs):
    """The name starts with those of the functions that it covers."""
    assert name not in ROWS
    ROWS[name] = function, inputs


def each(module, names, *inputs):
    """One row for several functions, which spares a device many kernels."""
    functions = [getattr(module, name) for name in names.split()]
    suffix = ": complex" if np.iscomplexobj(inputs[0]) else ""
    row(names + suffix, lambda *x: [function(*x) for function in functions], *inputs)


def hermitian(a):
    return a + st.conj(a.mT)


def written(write):
    def function(x, *more):
        y = st.asarray(x, copy=True)
        write(y, *more)
        return y

    return function


def indices(*values):
    return st.asarray(list(values))


# Element by element.
for values in inside(5), complexes(5) * 0.5:
    each(st, "abs negative positive square reciprocal sqrt sign conj real", values)
    each(st, "exp expm1 log log1p log2 log10 sin cos tan", values)
    each(st, "asin acos atan sinh cosh tanh asinh atanh", values)
    each(st, "acosh", values + 1.5)
    each(st, "add subtract multiply divide pow", values, values[::-1, None] + 1)
each(st, "imag", complexes(5))
each(st, "rsqrt erf erfc lgamma sigmoid ceil floor round trunc", inside(5))
each(st, "atan2 hypot logaddexp maximum minimum copysign", real(5), real(2, 1))
each(st, "remainder floor_divide nextafter", real(5) * 4, inside(5))
row("where clip", lambda x, y: [st.where(x > y, x * y, y), st.clip(x, -0.5, y)], real(6), inside(6))
row("pow: numbers", lambda x: [x**2, x**0.5, x**-1, x**3, x**1.7, 2**x], inside(5))
row("astype", lambda x: st.astype(x, st.complex128) * (1 + 2j), real(4))
row("polyval", st.polyval, real(4), real(3))
each(special, "gamma digamma erfinv erfcx ndtr log_ndtr ndtri logit", inside(4))
each(special, "j0 j1 y0 y1", inside(4) * 4)
each(special, "i0 i0e i1 i1e k0 k1", inside(4) * 4)
each(special, "betaln xlogy", inside(4), inside(4))
row("polygamma zeta", lambda x: [special.polygamma(1, x), special.zeta(x + 1, x)], inside(4) + 1)
row(
    "gammainc gammaincc betainc",
    lambda x: [special.gammainc(1.5, x), special.gammaincc(2.5, x), special.betainc(2, 1.5, x)],
    inside(4),
)

# Views and index maps.
row("slices", lambda x: [x[1:, ::-2], x[0], x[None, :, 2], x[::2, 1::3] * x[:2, :2]], real(3, 5))
row("slices: of a value", lambda x: [(x * x)[1:, ::-2], st.sin(x)[1, None, ::3]], real(3, 5))
each(st, "matrix_transpose flip diagonal tril triu squeeze unstack trace", real(3, 4))
row("diagonal: of a value", lambda x: st.diagonal(x * x, offset=1), real(3, 4))
row(
    "reshape permute_dims moveaxis expand_dims",
    lambda x: (
        [
            st.reshape(st.permute_dims(x, (2, 0, 1)), (8, 3)),
            st.moveaxis(x * x, 0, 2),
            st.reshape(x, (6, 4))[1:] * st.reshape(x, (-1,))[:4],
            st.expand_dims(x, axis=1),
        ]
    ),
    real(2, 3, 4),
)
row(
    "broadcast_to broadcast_arrays meshgrid",
    lambda x, y: [
        st.broadcast_to(x, (2, 3)),
        *st.broadcast_arrays(x, y[:, None]),
        *st.meshgrid(x, y),
    ],
    real(3),
    real(2),
)
row(
    "concat stack",
    lambda x, y: [st.concat([x, y, x * y], axis=1), st.stack([x, y])],
    real(2, 3),
    real(2, 3),
)
row("split", lambda x: st.split(x, 2, axis=1), real(2, 4))
row(
    "roll tile repeat",
    lambda x: [st.roll(x, (1, -2), axis=(0, 1)), st.tile(x, (2, 1)), st.repeat(x, 2, axis=1)],
    real(3, 4),
)
row("inflate", lambda x: st.inflate(x, (2, 3)), real(2, 3))
for mode in "constant", "edge", "wrap", "reflect", "symmetric":
    row(f"pad: {mode}", lambda x, mode=mode: st.pad(x, ((1, 2), (7, 0)), mode=mode), real(2, 3))
row("windows", lambda x: [st.windows(x, (2, 3)), st.windows(x * x, (3, 2), (2, 1))], real(5, 4))
row("windows: reshaped", lambda x: st.windows(st.reshape(x, (6, 7)), (3, 3), (2, 2)), real(42))
row("as_strided", lambda x: st.as_strided(x, (3, 3), (2, 1)), real(8))
row("asarray eval", lambda x: st.eval(st.asarray(x, copy=True) * x), real(3))

# Reductions and scans.
each(st, "sum mean prod max min logsumexp", real(3, 5))
each(st, "var std softmax median", real(3, 5))
each(st, "sum mean prod var", complexes(3, 5))
row(
    "sum: axes",
    lambda x: [f(x, axis=(0, 2)) for f in (st.sum, st.prod, st.max, st.var, st.logsumexp)],
    real(3, 2, 5),
)
row("prod: at a zero", lambda x: st.prod(x * st.asarray([1, 0, 1])), real(3))
row(
    "cumulative_sum cumulative_prod",
    lambda x: [st.cumulative_sum(x, axis=0), st.cumulative_prod(x, axis=1)],
    real(3, 5),
)
each(st, "diff gradient trapezoid", real(2, 5))
each(st, "nansum nanprod nanmax nanmin nanmean nanvar nanstd", real(2, 3))
each(st, "nanmedian nancumsum nancumprod", real(6))
row("quantile nanquantile", lambda x: [st.quantile(x, 0.3), st.nanquantile(x, 0.6)], real(6))
row("average", lambda x, w: st.average(x, weights=w), real(5), inside(5))
each(st, "cov corrcoef", real(3, 5))
row("histogram", lambda w: st.histogram(indices(0.1, 0.9, 0.2), 2, (0, 1), weights=w)[0], real(3))
row(
    "histogramdd",
    lambda w: st.histogramdd([indices(0.1, 0.9, 0.2)], 2, [(0, 1)], weights=w)[0],
    real(3),
)

# Gathers, scatters and sorts.
row(
    "take", lambda x: [st.take(x, indices(2, 0, 2, -1), axis=1), (x * x)[indices(1, 1)]], real(2, 4)
)
row(
    "take: by data",
    lambda x: x[st.argmax(x[:, 0])] * x[st.argmin(x, axis=0), indices(0, 1)],
    real(4, 2),
)
row("take_along_axis", lambda x: st.take_along_axis(x, indices([1, 1, 0]), axis=1), real(2, 3))
row("put", written(lambda y, v: st.put(y, indices(1, 1, 3), v, axis=0)), real(4, 2), real(3, 2))
for function in st.scatter, st.scatter_add:
    row(
        function.__name__,
        written(lambda y, v, f=function: f(y, indices([0, 2], [0, 1]), v, axis=0)),
        real(3, 2),
        real(2, 2),
    )
row("masked_assign", written(lambda y, v: st.masked_assign(y, y > 0, v)), real(6), real())
row("assign", written(lambda y: st.assign([(y[0], y[1] * y[0]), (y[1], y[0])])), real(2, 3))
row(
    "sort top_k", lambda x: [st.sort(x, axis=0, descending=True), st.top_k(x, 2).values], real(3, 5)
)
row(
    "interp",
    lambda x, xp, fp: st.interp(x, xp + st.arange(4), fp),
    inside(3) * 3,
    real(4) / 9,
    real(4),
)
row("sample", lambda x, i, j: st.sample(x, [i, j]), real(4, 4), inside(3) * 3, inside(3) * 3)
row("resize", lambda x: st.resize(x, (5, 2)), real(3, 4))

# Products.
for values in real, complexes:
    kind = values.__name__
    row(
        f"matmul: {kind}",
        lambda a, b: [a @ b, b.mT @ a.mT, a @ b[:, 0], b[:, 1] @ b],
        values(2, 3, 4),
        values(4, 2),
    )
    row(
        f"vecdot outer cross: {kind}",
        lambda a, b: [st.vecdot(a, b), linalg.outer(a, b), linalg.cross(a, b)],
        values(3),
        values(3),
    )
row("matmul: stacks", st.matmul, real(2, 1, 3, 4), real(3, 4, 2))
row(
    "einsum tensordot kron",
    lambda a, b: [st.einsum("iij,jk->ki", a, b), st.tensordot(a, b, axes=1), st.kron(b, b)],
    real(2, 2, 3),
    real(3, 2),
)
row("conv", lambda x, w: st.conv(x, w, padding=1), real(2, 2, 5, 4), real(3, 2, 3, 2))
row(
    "conv: strided",
    lambda x, w: st.conv(x, w, stride=2, dilation=(1, 2), groups=2, padding=(2, 0)),
    real(1, 4, 6, 6),
    real(4, 2, 3, 2),
)
row("conv: depthwise", lambda x, w: st.conv(x, w, groups=2), real(1, 2, 6), real(2, 1, 3))
row(
    "conv_transpose",
    lambda x, w: st.conv_transpose(x, w, stride=2, padding=1),
    real(2, 2, 3, 3),
    real(2, 3, 3, 3),
)
each(st, "convolve correlate", real(6), real(3))
row("lfilter", lambda b, a, x: st.lfilter(b, a + indices(2, 0, 0), x), real(2), real(3), real(6))
row("attention", st.attention, real(1, 2, 3, 4), real(1, 2, 5, 4), real(1, 2, 5, 2))
row(
    "attention: causal, grouped",
    lambda *x: st.attention(*x, causal=True),
    real(4, 3, 4),
    real(2, 3, 4),
    real(2, 3, 4),
)
row(
    "attention: biased",
    lambda q, k, bias: st.attention(q, k, k, mask=bias),
    real(3, 4),
    real(5, 4),
    real(3, 5),
)

# Spectra.
each(fft, "fft ifft fftn ifftn irfft irfftn hfft fftshift ifftshift", complexes(2, 4))
each(fft, "rfft rfftn ihfft", real(2, 6))
row(
    "rfft: odd",
    lambda x: [fft.rfft(x, norm="ortho"), fft.irfft(fft.rfft(x) * 1j, n=5), fft.fft(x, n=7)],
    real(5),
)

# Decompositions. A vector's phase is free, so these use what does not depend on it.
for values in real, complexes:
    kind = values.__name__
    a, b = regular(3, values), values(2, 3, 2)
    row(f"inv det slogdet: {kind}", lambda a: [linalg.inv(a), linalg.det(a), *linalg.slogdet(a)], a)
    row(
        f"solve solve_triangular: {kind}",
        lambda a, b: [linalg.solve(a, b), linalg.solve_triangular(a, b)],
        a,
        b,
    )
    row(
        f"lu_factor lu_solve: {kind}",
        lambda a, b: [(f := linalg.lu_factor(a))[0], linalg.lu_solve(f, b)],
        a,
        b,
    )
    row(
        f"cholesky cholesky_solve: {kind}",
        lambda a, b: [c := linalg.cholesky(hermitian(a)), linalg.cholesky_solve(c, b)],
        a,
        b,
    )
    row(f"qr: {kind}", lambda b: [*linalg.qr(b), *linalg.qr(b.mT)], b)
    row(
        f"eigh eigvalsh: {kind}",
        lambda a: [abs(linalg.eigh(hermitian(a))[1]), linalg.eigvalsh(hermitian(a))],
        a,
    )
    row(
        f"svd svdvals: {kind}",
        lambda b: [(f := linalg.svd(b, full_matrices=False))[0] @ f[2], f[1], linalg.svdvals(b.mT)],
        b,
    )
    row(f"pinv lstsq: {kind}", lambda a, b: [linalg.pinv(b), linalg.lstsq(b[0], a[0])[0]], a, b)
    row(
        f"vector_norm matrix_norm: {kind}",
        lambda b: [linalg.vector_norm(b, ord=p) for p in (1, 2, 3)] + [linalg.matrix_norm(b)],
        b,
    )
row(
    "eig eigvals",
    lambda a: [st.sum(abs(linalg.eig(a)[1]), axis=-1), st.sum(st.exp(linalg.eigvals(a)), axis=-1)],
    regular(3),
)
row(
    "expm matrix_power",
    lambda a: [linalg.expm(a / 3), linalg.matrix_power(a, 3), linalg.matrix_power(a, -1)],
    regular(2),
)
row("solve_tridiagonal", linalg.solve_tridiagonal, real(5), real(5) + 4, real(5), real(5))

WITHOUT_ROWS = {
    "whole numbers or truth values": """all any argmax argmin argsort bitwise_and bitwise_invert
        bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor count_nonzero digitize equal
        greater greater_equal isclose isfinite isin isinf isnan less less_equal logical_and
        logical_not logical_or logical_xor matrix_rank nanargmax nanargmin not_equal searchsorted
        signbit bitcast""",
    "not traced, since the host must see the data": """allclose bincount compare masked_select
        nonzero to_string unique_all unique_counts unique_inverse unique_values""",
    "made from numbers": """arange empty empty_like eye fftfreq full full_like linspace ones
        ones_like rfftfreq zeros zeros_like""",
    "of functions": """checkpoint compile custom_vjp fori_loop fuse grad hessian jacobian jvp scan
        stop_gradient value_and_grad vjp vmap while_loop""",
    "not of values": """adopt_cuda_stream broadcast_shapes can_cast cuda_stream default_device
        devices explain finfo from_dlpack iinfo isdtype list_archive load load_archive load_metadata
        next_fast_len pooled_bytes release_memory result_type save save_archive set_default_device
        set_pool_limit set_threads stats threads""",
}


def public_functions():
    return {
        name
        for module in (st, linalg, fft, special)
        for name, value in vars(module).items()
        if name[0] != "_" and callable(value) and not inspect.isclass(value)
        if not getattr(value, "__module__", "").startswith("typing")
    }
