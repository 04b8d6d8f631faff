"""Saving compile time on helpers, the compiled functions that only kernels call.

numba optimises each function together with everything it calls, and then makes machine code. But a
helper is always inlined, so its own machine code is never used. Take a helper that is three calls
below a kernel. numba would compile it four times: once alone, and once as part of each function
above it. Only the kernel's copy would ever run.

The classes and methods that are overridden here are private to numba.
"""

from typing import Any

from numba.core import codegen, compiler


class _WithoutMachineCode(codegen.JITCodeLibrary):
    """A library whose functions can be inlined, but not called."""

    def _finalize_final_module(self) -> None:
        # `_get_module_for_linking` caches a copy of the module, for callers to inline. It would
        # finalize the library again, unless the library is marked as finalized already.
        self._finalized = True
        self._get_module_for_linking()
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"  # LLVM makes no code for these
        super()._finalize_final_module()


class _Unoptimised(_WithoutMachineCode):
    """A library that skips optimisation too. The kernels that inline its code optimise it."""

    def _optimize_final_module(self) -> None:
        pass


class _HelperPipeline(compiler.Compiler):
    """A pipeline that compiles into a library of the subclass's choice."""

    library_class: type[codegen.JITCodeLibrary]

    def __init__(
        self, typing_context: Any, target_context: Any, _library: Any, *others: Any
    ) -> None:
        library = self.library_class(target_context.codegen(), "helper")
        super().__init__(typing_context, target_context, library, *others)


class OptimisedAlone(_HelperPipeline):
    """The pipeline of a helper that is optimised before it is inlined."""

    library_class = _WithoutMachineCode


class OptimisedInKernel(_HelperPipeline):
    """The pipeline of a helper that is optimised only as part of its caller."""

    library_class = _Unoptimised
