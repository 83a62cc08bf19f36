"""How kernels are compiled and cached.

Kernels allocate nothing and count no references, so handing one an array costs a few
nanoseconds. Only entry points can be called from Python; they are cached on disk.
"""

import functools
import hashlib
import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from streamconf.kernels.linking import LightCache, register

Function = TypeVar("Function", bound=Callable[..., Any])

BOUNDS_CHECKED = bool(numba.config.BOUNDSCHECK)
_COUNTS_REFERENCES = BOUNDS_CHECKED  # needed to return a checked view, an array


def kernel(function: Function) -> Function:
    """Let other kernels call `function`."""
    register(function, nrt=_COUNTS_REFERENCES, error_model="numpy")
    return function


def inlined(function: Function) -> Function:
    """A kernel on the hot path, which is merged into its callers."""
    register(function, nrt=_COUNTS_REFERENCES, error_model="numpy", forceinline=True)
    return function


def entry(function: Function, variant: str = "") -> Function:
    """Let Python call `function`. Closures over different values need different variants.

    numba's cache notices edits to the function's own file only. The cache file is named after
    the function, so a digest of every kernel in that name rules out stale code.
    """
    function.__qualname__ = f"{function.__name__}_{variant}_{_source_digest()}"
    options = {"_nrt": _COUNTS_REFERENCES, "error_model": "numpy", "no_cfunc_wrapper": True}
    dispatcher = numba.njit(**options)(function)
    dispatcher._cache = LightCache(function)
    return cast(Function, dispatcher)


def unchecked(function: Function, *example: object) -> Function:
    """The entry point compiled for arguments like `example`, without numba's type dispatch.

    It converts numbers, but trusts that arrays have the example's type and layout.
    """
    signature = tuple(numba.typeof(argument) for argument in example)
    return cast(Function, cast(Any, function).compile(signature))


@functools.cache
def _source_digest() -> str:
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    parts = itertools.chain(sources, [bytes([BOUNDS_CHECKED])])
    return hashlib.sha256(b"".join(parts)).hexdigest()[:12]
