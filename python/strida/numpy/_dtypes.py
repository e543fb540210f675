"""Dtypes, constants and what else has no array in it. These are NumPy's own."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy

import strida as st

from ._base import NUMPY_DTYPES, allow

False_ = numpy.False_
True_ = numpy.True_
bool = numpy.bool
bool_ = numpy.bool_
broadcast_shapes = numpy.broadcast_shapes
byte = numpy.byte
cdouble = numpy.cdouble
complex128 = numpy.complex128
complex64 = numpy.complex64
complexfloating = numpy.complexfloating
csingle = numpy.csingle
double = numpy.double
dtype = numpy.dtype
e = numpy.e
euler_gamma = numpy.euler_gamma
float16 = numpy.float16
float32 = numpy.float32
float64 = numpy.float64
floating = numpy.floating
get_printoptions = numpy.get_printoptions
half = numpy.half
index_exp = numpy.index_exp
inexact = numpy.inexact
inf = numpy.inf
int16 = numpy.int16
int32 = numpy.int32
int64 = numpy.int64
int8 = numpy.int8
int_ = numpy.int_
intc = numpy.intc
integer = numpy.integer
intp = numpy.intp
isdtype = numpy.isdtype
issubdtype = numpy.issubdtype
iterable = numpy.iterable
long = numpy.long
longlong = numpy.longlong
nan = numpy.nan
ndindex = numpy.ndindex
newaxis = numpy.newaxis
number = numpy.number
pi = numpy.pi
printoptions = numpy.printoptions
promote_types = numpy.promote_types
s_ = numpy.s_
set_printoptions = numpy.set_printoptions
short = numpy.short
signedinteger = numpy.signedinteger
single = numpy.single
ubyte = numpy.ubyte
uint = numpy.uint
uint16 = numpy.uint16
uint32 = numpy.uint32
uint64 = numpy.uint64
uint8 = numpy.uint8
uintc = numpy.uintc
uintp = numpy.uintp
ulong = numpy.ulong
ulonglong = numpy.ulonglong
unsignedinteger = numpy.unsignedinteger
ushort = numpy.ushort
bfloat16 = st.bfloat16


def _dtype_of(value: Any) -> Any:
    return (
        NUMPY_DTYPES[value]
        if isinstance(value, st.DType)
        else value.dtype
        if isinstance(value, st.Tensor)
        else value
    )


def finfo(dtype: Any) -> Any:
    return st.finfo(bfloat16) if _dtype_of(dtype) is bfloat16 else numpy.finfo(_dtype_of(dtype))


def iinfo(int_type: Any) -> Any:
    return numpy.iinfo(_dtype_of(int_type))


def can_cast(from_: Any, to: Any, casting: Any = "safe") -> Any:
    return numpy.can_cast(_dtype_of(from_), _dtype_of(to), casting)


def errstate(**actions: str) -> contextlib.AbstractContextManager[None]:
    """Strida's arrays report no floating-point error, so the only action is 'ignore'."""
    for name, action in actions.items():
        allow("errstate", name, action, "ignore")
    return numpy.errstate(**actions)  # type: ignore[arg-type]


def seterr(**actions: str) -> Any:
    """As for `errstate`, the only action is 'ignore'."""
    errstate(**actions)
    return numpy.seterr(**actions)  # type: ignore[arg-type]
