"""The one way in which dscomb compiles a function."""

import hashlib
from collections.abc import Callable
from functools import cache, singledispatch, wraps
from pathlib import Path
from types import FunctionType
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numba import njit
from numba.extending import overload, register_jitable
from numpy.typing import ArrayLike, DTypeLike, NDArray

if TYPE_CHECKING:
    from functools import _SingleDispatchCallable

Words = NDArray[np.uint64]  # packed rows: bit i of a row is bit i % 64 of its word i // 64
Integers = NDArray[np.signedinteger]
Floats = NDArray[np.float64]

# In a kernel, a signed integer from any other. It also keeps a constant argument from compiling
# the callee a second time.
int64 = cast(Callable[[Any], int], np.int64)


_SOURCES_DIGEST = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
).hexdigest()[:12]


_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first call, without the GIL, and cache the machine code where possible."""
    # numba names a cache entry after the function, and overlooks edits to callees in other files.
    function.__qualname__ += f"_{_SOURCES_DIGEST}"
    try:
        compiled = njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no writable cache folder
        compiled = njit(**_OPTIONS)(function)
    return cast(Function, compiled)


def inner[Function: Callable[..., Any]](function: Function) -> Function:
    """A part of kernels, which compiles faster than one. Called from Python, it is not compiled."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def lean[Function: Callable[..., Any]](function: Function) -> Function:
    """An `inner` function that makes and returns no array, and so need not count references to
    any. That counting is atomic, and can take longer than a short loop.
    """
    return cast(Function, register_jitable(_nrt=False, **_OPTIONS)(function))


def plain(array: ArrayLike, dtype: DTypeLike) -> NDArray[Any]:
    """Fix type and layout: a kernel with two signatures can be served the wrong cached code."""
    array = np.asarray(array, dtype, order="C")
    return array if array.flags.behaved else array.copy()  # aligned and writeable


def plain_fields[T](value: T) -> T:
    """A named tuple whose arrays have the right types, but may be another process's, read-only."""
    if isinstance(value, tuple):
        return type(value)(*map(plain_fields, value))
    return cast(T, plain(value, value.dtype)) if isinstance(value, np.ndarray) else value


def interface[Result](default: Callable[..., Result]) -> _SingleDispatchCallable[Result]:
    """A part of kernels that each class of named tuple, its first argument, may `register` anew."""
    function = singledispatch(default)
    overload(function, strict=False, jit_options=_OPTIONS)(
        lambda first, *_: function.dispatch(first.instance_class)
    )
    return function


def kernel_by_type[Function: Callable[..., Any]](function: Function) -> Function:
    """A `kernel` of its own for each class of the first argument, so each has one signature."""

    @cache
    def compiled(kind: type) -> Callable[..., Any]:
        twin = FunctionType(function.__code__, function.__globals__)
        twin.__qualname__ += f"_{kind.__name__}"
        return kernel(twin)

    @wraps(function)
    def call(*arguments: Any) -> Any:
        kind: type = type(arguments[0])
        return compiled(kind)(*map(plain_fields, arguments))

    return cast(Function, call)
