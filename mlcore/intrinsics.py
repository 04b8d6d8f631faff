"""Two things that CPUs do quickly and numba has no words for. Each is plain Python outside a kernel."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir

from mlcore.compiling import OPTIONS

VECTOR = 16

_INT32 = ir.IntType(32)


def prefetch(array: np.ndarray, index: int) -> None:
    """Have the CPU start loading `array[index]`. Any index is safe, since nothing is read."""


def count_below(array: np.ndarray, start: int, limit: int) -> int:
    """How many of the VECTOR int32 values from `array[start]` are below `limit`, by one vector comparison."""
    return int((array[start : start + VECTOR] < limit).sum())


@numba.extending.overload(prefetch, jit_options=OPTIONS)
def _compile_prefetch(array, index):  # type: ignore[no-untyped-def]  # numba compares the two signatures
    return lambda array, index: _prefetch_at(array.ctypes.data + np.uint64(index * array.itemsize))


@numba.extending.overload(count_below, jit_options=OPTIONS)
def _compile_count_below(array, start, limit):  # type: ignore[no-untyped-def]
    return lambda array, start, limit: _count_below_at(array.ctypes.data + np.uint64(start * array.itemsize), limit)


@numba.extending.intrinsic
def _prefetch_at(_context: Any, address: Any) -> Any:
    def generate(_target: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        pointer = builder.inttoptr(arguments[0], ir.IntType(8).as_pointer())
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, _INT32, _INT32, _INT32])
        # To read; keep it in every cache; it is data.
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch", fnty=kind), [pointer, _INT32(0), _INT32(3), _INT32(1)]
        )

    return numba.void(numba.uint64), generate


@numba.extending.intrinsic
def _count_below_at(_context: Any, address: Any, limit: Any) -> Any:
    def generate(_target: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(_INT32, VECTOR)
        values = builder.load(builder.inttoptr(arguments[0], vector.as_pointer()), align=4)
        first = builder.insert_element(vector(None), arguments[1], _INT32(0))
        limits = builder.shuffle_vector(first, first, vector(None))  # the first lane, copied to all
        bits = builder.bitcast(builder.icmp_signed("<", values, limits), ir.IntType(VECTOR))
        return builder.ctpop(builder.zext(bits, ir.IntType(64)))

    return numba.int64(numba.uint64, numba.int32), generate
