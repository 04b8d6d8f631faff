"""Compiling a helper no further than its kernels need.

numba optimises each function with all that it calls, and makes machine code of it. A helper is only ever
inlined, so for one that is three calls deep the work would be done four times, and thrown away three times.
"""

from typing import Any

from numba.core import codegen, compiler


class _WithoutMachineCode(codegen.JITCodeLibrary):
    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # keeps the copy that callers inline
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"  # LLVM makes no code for these
        super()._finalize_final_module()


class _Unoptimised(_WithoutMachineCode):
    def _optimize_final_module(self) -> None:
        pass


class OptimisedAlone(compiler.Compiler):
    library: type[codegen.JITCodeLibrary] = _WithoutMachineCode

    def __init__(self, typing: Any, target: Any, _library: Any, *others: Any) -> None:
        super().__init__(typing, target, self.library(target.codegen(), "helper"), *others)


class OptimisedInKernel(OptimisedAlone):
    library = _Unoptimised
