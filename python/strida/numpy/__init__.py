"""NumPy's functions and rules on Strida's devices: `import strida.numpy as np`.

Everything works under `strida.fuse` and `strida.compile`. It needs NumPy 2, whose dtypes it uses.
A function takes the arguments that its signature shows, with the meaning that NumPy gives them.
"""

from typing import Any as _Any

import numpy as _numpy

import strida as _st

from . import _base
from . import fft as fft
from . import linalg as linalg
from . import random as random
from ._array import generic as generic
from ._array import ndarray as ndarray
from ._base import asarray as asarray
from ._base import result_type as result_type
from ._creation import *  # noqa: F403
from ._dtypes import *  # noqa: F403
from ._elementwise import *  # noqa: F403
from ._files import *  # noqa: F403
from ._indexing import *  # noqa: F403
from ._math import *  # noqa: F403
from ._polynomials import *  # noqa: F403
from ._products import *  # noqa: F403
from ._reductions import *  # noqa: F403
from ._shapes import *  # noqa: F403
from ._sorting import *  # noqa: F403
from ._statistics import *  # noqa: F403
from ._ufunc import ufunc as ufunc

__array_api_version__ = _st.__array_api_version__
__array_namespace_info__ = _base.Info
__version__ = _st.__version__


def __getattr__(name: str) -> _Any:
    _base.refuse_name(__name__, name)


def _publish(names: dict[str, _Any]) -> list[str]:
    """Drops the helpers that came with the rest, which a pickle then finds by this module."""
    public = [name for name in names if not name.startswith("_")]
    for name in set(public) - {*_numpy.__all__, "bfloat16"}:
        del names[name]
    for own in names.values():
        if getattr(own, "__module__", "").startswith("strida.numpy._"):
            own.__module__ = __name__
    return [name for name in public if name in names]


__all__ = _publish(globals())
