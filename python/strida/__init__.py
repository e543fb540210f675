"""Strided tensors on the CPU, CUDA and SYCL, as a namespace of the Array API standard.

Calls are eager. Under `@strida.fuse` they are recorded, and run as fused kernels. Under
`@strida.compile` a whole function is traced once, and replayed.
"""

import importlib.util as _importing
import math as _math

from . import _core
from . import fft as fft
from . import random as random
from ._compile import *  # noqa: F403
from ._core import *  # noqa: F403
from ._core import DType as DType
from ._core import __version__ as __version__
from ._fuse import fuse as fuse
from ._info import __array_namespace_info__ as __array_namespace_info__
from ._transforms import *  # noqa: F403
from ._tuples import *  # noqa: F403

__array_api_version__ = "2025.12"

e = _math.e
inf = _math.inf
nan = _math.nan
newaxis = None
pi = _math.pi

bool = DType.bool
int8 = DType.int8
int16 = DType.int16
int32 = DType.int32
int64 = DType.int64
uint8 = DType.uint8
uint16 = DType.uint16
uint32 = DType.uint32
uint64 = DType.uint64
float16 = DType.float16
bfloat16 = DType.bfloat16
float32 = DType.float32
float64 = DType.float64
complex64 = DType.complex64
complex128 = DType.complex128

if (_nvidia := _importing.find_spec("nvidia")) and _nvidia.submodule_search_locations:
    _core._set_nvidia_packages(next(iter(_nvidia.submodule_search_locations)))

_core._publish(globals())
_core._publish(vars(_core))

# These share some of the functions that have just been published.
from . import linalg as linalg  # noqa: E402
from . import special as special  # noqa: E402
