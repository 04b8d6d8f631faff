"""How kernels, the functions that numba turns into machine code, are compiled.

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

# A kernel's machine code depends on the sources in its folder, on its options, and on these
# settings and shared sources.
_NUMBA_SETTINGS = ("OPT", "BOUNDSCHECK", "LOOP_VECTORIZE", "SLP_VECTORIZE")
_SHARED_SOURCES = [
    Path(__file__).parent / name
    for name in (
        "compiling.py",
        "helper_pipeline.py",
        "intrinsics.py",
        "tree/layout.py",
        "tree/ranks.py",
    )
]


def kernel(function: Function, **options: Any) -> Function:
    """Compile a function that Python calls, and keep the machine code on disk."""
    # numba's cache notices only edits to the kernel's own file, not a changed option or helper.
    # Cache files are named after the function, so a digest in its name catches those changes too.
    folder = Path(inspect.getfile(function)).parent
    digest = _digest(folder, _settings_as_text(OPTIONS | options))
    function.__qualname__ += f"_{digest}"

    compiled: Any = numba.njit(**OPTIONS, **options)(function)
    with suppress(RuntimeError, OSError):  # raised if no folder for the cache is writable
        compiled._cache = ForgivingCache(function)
    is_jit_disabled = compiled is function
    if not is_jit_disabled:
        with_collector_paused = _collector_paused()  # a context manager is also a decorator
        compiled.compile = with_collector_paused(compiled.compile)
    return cast(Function, compiled)


def summing_kernel(function: Function) -> Function:
    """Compile a kernel whose sums may be regrouped into vector lanes.

    The last bits of its results then depend on the CPU.
    """
    return kernel(function, fastmath={"reassoc", "contract"})


def helper(
    function: Function, pipeline_class: type = OptimisedInKernel, **options: Any
) -> Function:
    """Compile a function that only kernels call. It is inlined into each of them.

    Pass an argument either always by keyword or always by position. numba compiles the function
    again for each different way of calling it.
    """
    register = numba.extending.register_jitable(
        forceinline=True, pipeline_class=pipeline_class, **OPTIONS, **options
    )
    return cast(Function, register(function))


def hot_loop(function: Function) -> Function:
    """Compile a helper whose loops are unrolled and vectorised.

    Its loops are unrolled even in a kernel that turns unrolling off with `intrinsics.keep_small`.
    """
    return helper(function, OptimisedAlone)


def summing_loop(function: Function) -> Function:
    """Compile a `hot_loop` whose sums may be regrouped into vector lanes."""
    return helper(function, OptimisedAlone, fastmath={"reassoc"})


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Stop the garbage collector for a while.

    The compiler makes so many objects that the collector would take a tenth of the compile time.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _settings_as_text(options: dict[str, Any]) -> str:
    """A kernel's options and numba's settings, as text that is the same in every process."""
    in_fixed_order = {}  # the order of a set differs between processes
    for name, value in options.items():
        in_fixed_order[name] = sorted(value) if isinstance(value, set) else value
    settings = [getattr(numba.config, name) for name in _NUMBA_SETTINGS]
    return repr([in_fixed_order, settings])


@functools.cache
def _digest(folder: Path, settings: str) -> str:
    """A short hash of the settings, and of the sources of the kernels in `folder`."""
    paths = [*sorted(folder.glob("*.py")), *_SHARED_SOURCES]
    sources = b"".join(path.read_bytes() for path in paths)
    digest = hashlib.sha256(sources + settings.encode())
    return digest.hexdigest()[:8]


@functools.cache  # so that each `notify` is registered once
def on_first_compile(notify: Callable[[], None]) -> None:
    """Call `notify` once, if this process compiles a kernel instead of loading it from disk."""
    notify_once = functools.cache(notify)  # the cache makes every later call do nothing

    class Listener(event.Listener):
        def on_start(self, _event: event.Event) -> None:
            notify_once()

        def on_end(self, _event: event.Event) -> None:
            pass

    event.register("numba:compile", Listener())
