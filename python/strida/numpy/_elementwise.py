"""The ufuncs: Strida's own functions under NumPy's names, and the rest as formulas of those."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import strida as st

from ._base import kind_of, wrap
from ._ufunc import ufunc

if TYPE_CHECKING:
    from ._array import ndarray

add = ufunc("add", "add")
subtract = ufunc("subtract", "subtract")
multiply = ufunc("multiply", "multiply")
divide = true_divide = ufunc("divide", "divide")
floor_divide = ufunc("floor_divide", "floor_divide")
remainder = mod = ufunc("remainder", "remainder")
power = pow = ufunc("power", "pow")
maximum = ufunc("maximum", "maximum")
minimum = ufunc("minimum", "minimum")
negative = ufunc("negative", "negative")
positive = ufunc("positive", "positive")
absolute = abs = ufunc("absolute", "abs")
sign = ufunc("sign", "sign")
square = ufunc("square", "square")
ceil = ufunc("ceil", "ceil")
floor = ufunc("floor", "floor")
trunc = ufunc("trunc", "trunc")
rint = ufunc("rint", "round")
sqrt = ufunc("sqrt", "sqrt")
hypot = ufunc("hypot", "hypot")
exp = ufunc("exp", "exp")
expm1 = ufunc("expm1", "expm1")
log = ufunc("log", "log")
log1p = ufunc("log1p", "log1p")
log2 = ufunc("log2", "log2")
log10 = ufunc("log10", "log10")
logaddexp = ufunc("logaddexp", "logaddexp")
sin = ufunc("sin", "sin")
cos = ufunc("cos", "cos")
tan = ufunc("tan", "tan")
arcsin = asin = ufunc("arcsin", "asin")
arccos = acos = ufunc("arccos", "acos")
arctan = atan = ufunc("arctan", "atan")
arctan2 = atan2 = ufunc("arctan2", "atan2")
sinh = ufunc("sinh", "sinh")
cosh = ufunc("cosh", "cosh")
tanh = ufunc("tanh", "tanh")
arcsinh = asinh = ufunc("arcsinh", "asinh")
arccosh = acosh = ufunc("arccosh", "acosh")
arctanh = atanh = ufunc("arctanh", "atanh")
copysign = ufunc("copysign", "copysign")
nextafter = ufunc("nextafter", "nextafter")
conjugate = conj = ufunc("conjugate", "conj")
fabs = ufunc("fabs", "abs")
float_power = ufunc("float_power", "pow")
equal = ufunc("equal", "equal")
not_equal = ufunc("not_equal", "not_equal")
less = ufunc("less", "less")
less_equal = ufunc("less_equal", "less_equal")
greater = ufunc("greater", "greater")
greater_equal = ufunc("greater_equal", "greater_equal")
isfinite = ufunc("isfinite", "isfinite")
isinf = ufunc("isinf", "isinf")
isnan = ufunc("isnan", "isnan")
signbit = ufunc("signbit", "signbit")
logical_and = ufunc("logical_and", "logical_and")
logical_or = ufunc("logical_or", "logical_or")
logical_xor = ufunc("logical_xor", "logical_xor")
logical_not = ufunc("logical_not", "logical_not")
bitwise_and = ufunc("bitwise_and", "bitwise_and")
bitwise_or = ufunc("bitwise_or", "bitwise_or")
bitwise_xor = ufunc("bitwise_xor", "bitwise_xor")
invert = bitwise_not = bitwise_invert = ufunc("invert", "bitwise_invert")
left_shift = bitwise_left_shift = ufunc("left_shift", "bitwise_left_shift")
right_shift = bitwise_right_shift = ufunc("right_shift", "bitwise_right_shift")


def _is_whole(x: ndarray) -> bool:
    return kind_of(x) in "iu"


def _fmod(x: ndarray, y: ndarray) -> st.Tensor:
    if not _is_whole(x):
        return st.copysign(absolute(x) % absolute(y), x)
    left = x % y
    return st.where((left != 0) & ((x < 0) != (y < 0)), left - y, left)


def _cbrt(x: ndarray) -> st.Tensor:
    """A third is not exact, so the power is refined by a step of Newton's."""
    root = wrap(st.copysign(absolute(x) ** (1 / 3), x))
    return st.where(isfinite(x) & (x != 0), root - (root - x / root / root) / 3, x)


def _gcd(x: ndarray, y: ndarray) -> st.Tensor:
    def step(pair: Any) -> Any:
        is_done = pair[1] == 0
        return st.where(is_done, *pair), pair[0] % pair[1]

    start = tuple(st.broadcast_arrays(absolute(x), absolute(y)))
    return st.while_loop(lambda pair: st.any(pair[1]), step, start)[0]


def _bitwise_count(x: ndarray) -> st.Tensor:
    bits = absolute(x).astype(f"u{x.itemsize}").astype(st.uint64)
    bits = bits - (bits >> 1 & 0x5555555555555555)
    bits = (bits & 0x3333333333333333) + (bits >> 2 & 0x3333333333333333)
    return st.astype(
        ((bits + (bits >> 4)) & 0x0F0F0F0F0F0F0F0F) * 0x0101010101010101 >> 56, st.uint8
    )


def _ldexp(x: ndarray, exponent: ndarray) -> st.Tensor:
    """In three factors, none of which leaves the range of float64."""
    whole = exponent.clip(-2200, 2200).astype(st.float64)
    third = trunc(whole / 3)
    return st.astype(x * 2.0**third * 2.0**third * 2.0 ** (whole - 2 * third), x.dtype)


def _frexp(x: ndarray) -> tuple[st.Tensor, st.Tensor]:
    guess = wrap(st.where(isfinite(x) & (x != 0), floor(log2(absolute(x).astype(st.float64))), 0.0))
    # The logarithm may have rounded up to a whole number.
    exponent = (guess + (absolute(_ldexp(x.astype(st.float64), -guess)) >= 1) * isfinite(x)).astype(
        st.int32
    )
    return _ldexp(x, -exponent), exponent


def _modf(x: ndarray) -> tuple[st.Tensor, st.Tensor]:
    return st.copysign(st.where(isinf(x), 0, x - trunc(x)), x), trunc(x)


def _spacing(x: ndarray) -> st.Tensor:
    return nextafter(x, st.where(x < 0, st.full_like(x, -math.inf), math.inf)) - x


bitwise_count = ufunc("bitwise_count", _bitwise_count)
cbrt = ufunc("cbrt", _cbrt)
deg2rad = ufunc("deg2rad", lambda x: x * (math.pi / 180))
degrees = ufunc("degrees", lambda x: x * (180 / math.pi))
divmod = ufunc("divmod", lambda x, y: (x // y, x % y))
exp2 = ufunc("exp2", lambda x: 2**x)
fmax = ufunc("fmax", lambda x, y: st.where((x >= y) | isnan(y), x, y))
fmin = ufunc("fmin", lambda x, y: st.where((x <= y) | isnan(y), x, y))
fmod = ufunc("fmod", _fmod)
frexp = ufunc("frexp", _frexp)
gcd = ufunc("gcd", _gcd)
heaviside = ufunc("heaviside", lambda x, y: st.where(x == 0, y, maximum(sign(x), 0)))
lcm = ufunc("lcm", lambda x, y: absolute(x) // wrap(_gcd(x, y)) * absolute(y))
ldexp = ufunc("ldexp", _ldexp)
logaddexp2 = ufunc(
    "logaddexp2",
    lambda x, y: st.where(
        x == y, x + 1, maximum(x, y) + log1p(2 ** -absolute(x - y)) / math.log(2)
    ),
)
modf = ufunc("modf", _modf)
rad2deg = ufunc("rad2deg", lambda x: x * (180 / math.pi))
radians = ufunc("radians", lambda x: x * (math.pi / 180))
reciprocal = ufunc("reciprocal", lambda x: x * (absolute(x) == 1) if _is_whole(x) else 1 / x)
spacing = ufunc("spacing", _spacing)
