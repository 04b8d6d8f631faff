"""numba's cache of machine code, made so that nothing on the disk can do worse than cause a new compilation."""

import pickle
import zlib
from contextlib import suppress
from typing import Any

from numba.core import caching, serialize


class _Checked(caching.CompileResultCacheImpl):
    """Damaged machine code would crash the process, not raise."""

    def reduce(self, compiled: Any) -> tuple[int, bytes]:
        content = serialize.dumps(super().reduce(compiled))
        return zlib.crc32(content), content

    def rebuild(self, context: Any, stored: tuple[int, bytes]) -> Any:
        return (
            super().rebuild(context, pickle.loads(stored[1]))
            if zlib.crc32(stored[1]) == stored[0]
            else None
        )


class ForgivingCache(caching.FunctionCache):
    _impl_class = _Checked

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            found = super().load_overload(signature, context)
        except Exception:  # unpickling fails in many ways
            with suppress(OSError):
                self.flush()
            return None
        # Two processes that compile different signatures at once can pick the same file.
        return found if found and tuple(found.signature.args) == tuple(signature) else None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compiled)
