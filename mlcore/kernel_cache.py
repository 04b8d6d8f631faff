"""A version of numba's cache of machine code in which a bad file only causes a recompilation."""

import pickle
import zlib
from contextlib import suppress
from typing import Any

from numba.core import caching, serialize


class _Checksummed(caching.CompileResultCacheImpl):
    """Stores a checksum with the machine code, since running damaged code can crash the process."""

    def reduce(self, compiled: Any) -> tuple[int, bytes]:
        content = serialize.dumps(super().reduce(compiled))
        return zlib.crc32(content), content

    def rebuild(self, context: Any, stored: tuple[int, bytes]) -> Any:
        checksum, content = stored
        if zlib.crc32(content) != checksum:
            return None
        return super().rebuild(context, pickle.loads(content))


class ForgivingCache(caching.FunctionCache):
    """A cache that treats what it cannot read as absent, and skips what it cannot write."""

    _impl_class = _Checksummed

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            found = super().load_overload(signature, context)
        except Exception:  # unpickling fails in many ways
            with suppress(OSError):
                self.flush()  # empties the index, so that the next save can succeed
            return None
        if not found:
            return None
        # Two processes that compile different signatures at once can save to the same file, so the
        # file may hold the code for another signature.
        has_signature = tuple(found.signature.args) == tuple(signature)
        return found if has_signature else None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compiled)
