"""CPU instructions and compiler hints that numba does not offer.

The four public functions come first, as the plain Python that runs outside a kernel. The rest of
this file tells numba how to compile them.
"""

from collections.abc import Iterator
from typing import Any

import numba
import numpy as np
from llvmlite import ir

from mlcore.compiling import OPTIONS

REGISTER_KEY_LIMIT = 2**31  # keys are sorted as signed 32-bit numbers
_PADDING = REGISTER_KEY_LIMIT - 1  # no key sorts after it

_INT32 = ir.IntType(32)
_INT64 = ir.IntType(64)
_KEY_BYTES = 8  # in memory, a key is an int64

# The arguments of `llvm.prefetch`, after the address.
_FOR_READING = _INT32(0)
_INTO_EVERY_CACHE = _INT32(3)
_AS_DATA = _INT32(1)


def prefetch(array: np.ndarray, index: int) -> None:
    """Have the CPU start loading `array[index]`. This is only a hint, so any index is safe."""


def sort_in_registers(keys: np.ndarray, n_keys: int, size: int) -> None:
    """Sort the first `n_keys` of an int64 array, by a fixed network of vector comparisons.

    The keys must be below REGISTER_KEY_LIMIT. `size` must be a constant power of two, with
    `n_keys <= size <= len(keys)`. `keys[n_keys:size]` is overwritten.
    """
    keys[np.arange(n_keys, size)] = _PADDING  # unlike a slice, this fails if `keys` is too short
    keys[:size].sort()


def keep_small() -> None:
    """Stop LLVM from unrolling a kernel's loops. Call this first in the kernel.

    Unrolled loops take long to compile, and are slower when they have few iterations.
    """


def vectorise() -> None:
    """Speed up the short loops of a function that is decorated with `compiling.hot_loop`.

    Call this first in that function. It makes LLVM assume that the function's arrays do not
    overlap, so they must not. With AVX-512, LLVM also uses vector instructions for the whole loop:
    the last step masks off the unused lanes, so the leftover elements need no scalar loop.
    """


# numba compares an overload's signature with its implementation's, so neither has annotations.
@numba.extending.overload(prefetch, jit_options=OPTIONS)
def _compile_prefetch(array, index):  # type: ignore[no-untyped-def]
    def implementation(array, index):  # type: ignore[no-untyped-def]
        offset = np.uint64(index * array.itemsize)
        _prefetch_at(array.ctypes.data + offset)

    return implementation


@numba.extending.overload(sort_in_registers, jit_options=OPTIONS, prefer_literal=True)
def _compile_sort(keys, n_keys, size):  # type: ignore[no-untyped-def]
    return lambda keys, n_keys, size: _sort_at(keys.ctypes.data, n_keys, size)


@numba.extending.intrinsic
def _prefetch_at(_context: Any, address: Any) -> Any:
    def generate(_target: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        (address_value,) = arguments
        pointer = builder.inttoptr(address_value, ir.IntType(8).as_pointer())
        function_type = ir.FunctionType(ir.VoidType(), [pointer.type, _INT32, _INT32, _INT32])
        llvm_prefetch = builder.module.declare_intrinsic("llvm.prefetch", fnty=function_type)
        builder.call(llvm_prefetch, [pointer, _FOR_READING, _INTO_EVERY_CACHE, _AS_DATA])

    return numba.void(numba.uint64), generate


@numba.extending.intrinsic(prefer_literal=True)
def _sort_at(_context: Any, address: Any, n_keys: Any, size: Any) -> Any:
    def generate(_target: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        address_value, n_keys_value, _ = arguments
        n_lanes = size.literal_value
        stored_type = ir.VectorType(_INT64, n_lanes)
        pointer = builder.inttoptr(address_value, stored_type.as_pointer())

        keys = _load_keys(builder, pointer, n_keys_value, n_lanes)
        for partner_bits in _bitonic_steps(n_lanes):
            keys = _compare_and_swap(builder, keys, partner_bits)
        builder.store(builder.zext(keys, stored_type), pointer, align=_KEY_BYTES)

    return numba.void(numba.uint64, numba.int32, size), generate


def _load_keys(builder: Any, pointer: Any, n_keys: Any, n_lanes: int) -> Any:
    """A vector of the first `n_keys` keys, cut to 32 bits each. Its other lanes hold padding."""
    vector = ir.VectorType(_INT32, n_lanes)
    zeros = vector(None)  # llvmlite reads None as all zeros
    n_keys_in_first_lane = builder.insert_element(zeros, n_keys, _INT32(0))
    # As the shuffle's list of lanes to pick, `zeros` copies lane 0 into every lane.
    n_keys_in_all_lanes = builder.shuffle_vector(n_keys_in_first_lane, n_keys_in_first_lane, zeros)
    lane_numbers = vector(list(range(n_lanes)))
    is_key = builder.icmp_signed("<", lane_numbers, n_keys_in_all_lanes)

    stored = builder.load(pointer, align=_KEY_BYTES)
    return builder.select(is_key, builder.trunc(stored, vector), vector(_PADDING))


def _bitonic_steps(n_lanes: int) -> Iterator[int]:
    """For each step of Batcher's bitonic sort, the XOR mask that gives each lane's partner."""
    for level in range(1, n_lanes.bit_length()):
        yield 2**level - 1  # pairs each lane with its mirror image, in blocks of 2**level lanes
        for lower_level in reversed(range(level - 1)):
            yield 2**lower_level  # pairs the lanes that are this far apart


def _compare_and_swap(builder: Any, keys: Any, partner_bits: int) -> Any:
    """The keys after one step. In each pair of lanes, the earlier lane gets the lower key."""
    vector = keys.type
    n_lanes = vector.count
    partners = [lane ^ partner_bits for lane in range(n_lanes)]
    partner_keys = builder.shuffle_vector(keys, keys, vector(partners))
    is_less = builder.icmp_signed("<", keys, partner_keys)
    lower = builder.select(is_less, keys, partner_keys)
    higher = builder.select(is_less, partner_keys, keys)

    # A shuffle numbers the lanes of `lower` from 0, and the lanes of `higher` from `n_lanes`.
    picks = []
    for lane, partner in enumerate(partners):
        takes_lower = lane < partner
        picks.append(lane if takes_lower else n_lanes + lane)
    return builder.shuffle_vector(lower, higher, vector(picks))


@numba.extending.type_callable(keep_small)
@numba.extending.type_callable(vectorise)
def _declare_signature(_context: Any) -> Any:
    """Tell numba that both functions take no arguments and return nothing."""
    return lambda: numba.void


@numba.extending.lower_builtin(keep_small)
def _compile_keep_small(target: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
    builder.function.attributes.add("optsize")
    return target.get_dummy_value()


@numba.extending.lower_builtin(vectorise)
def _compile_vectorise(target: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
    *_, cpu_features = target.codegen().magic_tuple()
    if "+avx512f" in cpu_features:
        # When told to optimise for size, LLVM masks the last vector and adds no scalar loop.
        builder.function.attributes.add("optsize")
    for argument in builder.function.args:
        if argument.type.is_pointer:
            argument.add_attribute("noalias")
    return target.get_dummy_value()
