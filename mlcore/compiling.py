"""How kernels are compiled.

Kernels run without numba's reference counting (`_nrt=False`), whose atomic counters make threads
fight over shared arrays. So a kernel cannot allocate: its caller hands it every buffer.
"""

import functools
import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: Any = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Function, **options: Any) -> Function:
    """Compile a function that Python calls, and keep the machine code on disk."""
    # numba notices edits to a kernel's own file only. Its cache is named after the function, so a
    # digest in the name makes it notice edits to the helpers in the files beside it.
    function.__qualname__ += "_" + _digest(Path(inspect.getfile(function)).parent)
    return cast(Function, numba.njit(cache=True, **_OPTIONS, **options)(function))


def summing_kernel(function: Function) -> Function:
    """A kernel whose sums may be regrouped into vector lanes; its last bits then depend on the CPU."""
    return kernel(function, fastmath={"reassoc", "contract"})


def helper(function: Function) -> Function:
    """Compile a function that only kernels call; it becomes part of them."""
    return cast(Function, numba.extending.register_jitable(forceinline=True, **_OPTIONS)(function))


def prefetch(array: np.ndarray, index: int) -> None:
    """In a kernel, have the CPU start loading `array[index]`. Any index is safe, since nothing is read."""


@numba.extending.overload(prefetch, jit_options=_OPTIONS)
def _compile_prefetch(array, index):  # type: ignore[no-untyped-def]  # numba compares the two signatures
    return lambda array, index: _prefetch_address(array.ctypes.data + np.uint64(index * array.itemsize))


@numba.extending.intrinsic
def _prefetch_address(_context: Any, address: Any) -> Any:
    def generate(_target: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        pointer, int32 = builder.inttoptr(arguments[0], ir.IntType(8).as_pointer()), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, int32, int32, int32])
        # To read; keep it in every cache; it is data.
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch", fnty=kind), [pointer, int32(0), int32(3), int32(1)]
        )

    return numba.void(numba.uint64), generate


@functools.cache
def _digest(folder: Path) -> str:
    sources = b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(sources).hexdigest()[:8]


@functools.cache
def on_first_compile(notify: Callable[[], None]) -> None:
    """Call `notify` once, if this process compiles a kernel instead of loading it from disk."""
    once = functools.cache(notify)

    class Listener(event.Listener):
        def on_start(self, _: event.Event) -> None:
            once()

        def on_end(self, _: event.Event) -> None:
            pass

    event.register("numba:compile", Listener())
