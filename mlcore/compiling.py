"""How kernels are compiled.

Kernels run without numba's reference counting (`_nrt=False`), whose atomic counters make threads
fight over shared arrays. So a kernel cannot allocate: its caller hands it every buffer.
"""

import functools
import gc
import hashlib
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from mlcore.helper_pipeline import OptimisedAlone, OptimisedInKernel
from mlcore.kernel_cache import ForgivingCache

Function = TypeVar("Function", bound=Callable[..., Any])

OPTIONS: Any = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_INTRINSICS = Path(__file__).with_name("intrinsics.py")


def kernel(function: Function, **options: Any) -> Function:
    """Compile a function that Python calls, and keep the machine code on disk."""
    # numba notices edits to a kernel's own file only. Its cache is named after the function, so a
    # digest in the name makes it notice other options, and edits to the helpers in the files beside it.
    settings = [
        getattr(numba.config, name)
        for name in ("OPT", "BOUNDSCHECK", "LOOP_VECTORIZE", "SLP_VECTORIZE")
    ]
    chosen = {
        name: sorted(v) if isinstance(v, set) else v for name, v in (OPTIONS | options).items()
    }
    function.__qualname__ += "_" + _digest(
        Path(inspect.getfile(function)).parent, repr([chosen, settings])
    )
    compiled: Any = numba.njit(**OPTIONS, **options)(function)
    with suppress(RuntimeError, OSError):  # no folder can be written to
        compiled._cache = ForgivingCache(function)
    if compiled is not function:  # as it is with NUMBA_DISABLE_JIT
        compiled.compile = _collector_paused()(compiled.compile)
    return cast(Function, compiled)


def summing_kernel(function: Function) -> Function:
    """A kernel whose sums may be regrouped into vector lanes; its last bits then depend on the CPU."""
    return kernel(function, fastmath={"reassoc", "contract"})


def helper(
    function: Function, pipeline_class: type = OptimisedInKernel, **options: Any
) -> Function:
    """Compile a function that only kernels call; it becomes part of them."""
    register = numba.extending.register_jitable(
        forceinline=True, pipeline_class=pipeline_class, **OPTIONS, **options
    )
    return cast(Function, register(function))


def hot_loop(function: Function) -> Function:
    """A helper whose loops are unrolled and vectorised, even for a kernel that calls `keep_small`."""
    return helper(function, OptimisedAlone)


def summing_loop(function: Function) -> Function:
    return helper(function, OptimisedAlone, fastmath={"reassoc"})


@contextmanager
def _collector_paused() -> Iterator[None]:
    """The compiler makes so many objects that looking for garbage among them takes a tenth of its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@functools.cache
def _digest(folder: Path, options: str) -> str:
    sources = b"".join(
        path.read_bytes() for path in [*sorted(folder.glob("*.py")), _INTRINSICS, Path(__file__)]
    )
    return hashlib.sha256(sources + options.encode()).hexdigest()[:8]


@functools.cache
def on_first_compile(notify: Callable[[], None]) -> None:
    """Call `notify` once, if this process compiles a kernel instead of loading it from disk."""
    once = functools.cache(notify)

    class Listener(event.Listener):
        on_start, on_end = lambda self, _: once(), lambda self, _: None

    event.register("numba:compile", Listener())
