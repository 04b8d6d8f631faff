"""Things that CPUs do quickly and numba has no words for. Each is plain Python outside a kernel."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir

from mlcore.compiling import OPTIONS

_INT32, _INT64, _LAST = ir.IntType(32), ir.IntType(64), 2**31 - 1


def prefetch(array: np.ndarray, index: int) -> None:
    """Have the CPU start loading `array[index]`. Any index is safe, since nothing is read."""


def sort_in_registers(keys: np.ndarray, n_keys: int, size: int) -> None:
    """Sort the first `n_keys` of an int64 array, all below 2**31, by a fixed network of vector comparisons.

    `size` is a constant power of two, from `n_keys` to `len(keys)`. What lies between the two is lost.
    """
    keys[np.arange(n_keys, size)] = _LAST
    keys[:size].sort()


def keep_small() -> None:
    """Called first in a kernel, it stops LLVM from unrolling its loops, which takes long and slows short ones."""


def vectorise() -> None:
    """Called first in a `hot_loop` whose arrays do not overlap, it makes its loops cheap when they are short.

    LLVM then runs a loop as whole vectors, the last one masked, with no check for overlap and no second
    loop for what is left over. Only AVX-512 has such masks; other CPUs just lose the check.
    """


@numba.extending.overload(prefetch, jit_options=OPTIONS)
def _compile_prefetch(array, index):  # type: ignore[no-untyped-def]  # numba compares the two signatures
    return lambda array, index: _prefetch_at(array.ctypes.data + np.uint64(index * array.itemsize))


@numba.extending.overload(sort_in_registers, jit_options=OPTIONS, prefer_literal=True)
def _compile_sort(keys, n_keys, size):  # type: ignore[no-untyped-def]
    return lambda keys, n_keys, size: _sort_at(keys.ctypes.data, n_keys, size)


@numba.extending.intrinsic
def _prefetch_at(_context: Any, address: Any) -> Any:
    def generate(_target: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        pointer = builder.inttoptr(arguments[0], ir.IntType(8).as_pointer())
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, _INT32, _INT32, _INT32])
        # To read; keep it in every cache; it is data.
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch", fnty=kind),
            [pointer, _INT32(0), _INT32(3), _INT32(1)],
        )

    return numba.void(numba.uint64), generate


@numba.extending.intrinsic(prefer_literal=True)
def _sort_at(_context: Any, address: Any, n_keys: Any, size: Any) -> Any:
    def generate(_target: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        lanes, vector = range(size.literal_value), ir.VectorType(_INT32, size.literal_value)
        wide = ir.VectorType(_INT64, len(lanes))
        pointer = builder.inttoptr(arguments[0], wide.as_pointer())
        count = builder.insert_element(vector(None), arguments[1], _INT32(0))
        is_key = builder.icmp_signed(
            "<", vector(list(lanes)), builder.shuffle_vector(count, count, vector(None))
        )
        values = builder.select(
            is_key, builder.trunc(builder.load(pointer, align=8), vector), vector(_LAST)
        )
        # Batcher's bitonic sort. In each step a lane is compared with the lane whose index differs by some bits.
        for level in range(1, len(lanes).bit_length()):
            for bits in [2**level - 1, *(2**lower for lower in reversed(range(level - 1)))]:
                others = builder.shuffle_vector(
                    values, values, vector([lane ^ bits for lane in lanes])
                )
                is_less = builder.icmp_signed("<", values, others)
                low, high = (
                    builder.select(is_less, values, others),
                    builder.select(is_less, others, values),
                )
                values = builder.shuffle_vector(
                    low, high, vector([i + len(lanes) * (i > i ^ bits) for i in lanes])
                )
        builder.store(builder.zext(values, wide), pointer, align=8)

    return numba.void(numba.uint64, numba.int32, size), generate


@numba.extending.type_callable(keep_small)
@numba.extending.type_callable(vectorise)
def _type_hint(_context: Any) -> Any:
    return lambda: numba.void


@numba.extending.lower_builtin(keep_small)
def _compile_keep_small(target: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
    builder.function.attributes.add("optsize")
    return target.get_dummy_value()


@numba.extending.lower_builtin(vectorise)
def _compile_vectorise(target: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
    if "+avx512f" in target.codegen().magic_tuple()[-1]:
        builder.function.attributes.add("optsize")
    for argument in builder.function.args:
        if argument.type.is_pointer:
            argument.add_attribute("noalias")
    return target.get_dummy_value()
