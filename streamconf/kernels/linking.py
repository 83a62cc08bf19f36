"""The two places where kernels reach into numba, to compile and to load in half the time."""

import functools
import hashlib
from collections.abc import Callable
from types import FunctionType
from typing import Any

from numba import types
from numba.core import caching, codegen, compiler, config
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin


class LightCache(caching.FunctionCache):  # type: ignore[misc]
    """Loads machine code without importing all that numba could compile, scipy included."""

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        if config.BOUNDSCHECK:  # only then do kernels count references
            rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, target_context)


class _UnfinishedLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def _named_for(function: Callable[..., Any], argument_types: tuple[Any, ...]) -> FunctionType:
    """A copy whose symbol no other variant shares.

    numba names a record type by a counter, so two cached entry points from different processes
    could each bring different code under one symbol.
    """
    named = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    digest = hashlib.sha256(str(argument_types).encode()).hexdigest()[:16]
    named.__qualname__ = f"{function.__name__}_{digest}"
    return named


def register(function: Callable[..., Any], **options: object) -> None:
    """Make `function` callable from kernels, with arguments by position and these compiler flags.

    numba's `register_jitable` optimizes every function and makes machine code for it, and then
    does both again in each caller. This leaves both to the entry point.
    """

    @functools.cache
    def compiled(argument_types: tuple[Any, ...]) -> Any:
        flags = compiler.Flags()
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        for name, value in options.items():
            setattr(flags, name, value)
        contexts = cpu_target.typing_context, cpu_target.target_context
        library = _UnfinishedLibrary(cpu_target.target_context.codegen(), function.__name__)
        named = _named_for(function, argument_types)
        return compiler.compile_extra(*contexts, named, argument_types, None, flags, {}, library)

    class Typing(AbstractTemplate):  # type: ignore[misc]
        key = staticmethod(function)

        def generic(self, arguments: Any, keywords: Any) -> Any:
            return None if keywords else compiled(tuple(map(types.unliteral, arguments))).signature

    infer_global(function, types.Function(Typing))

    @lower_builtin(function, types.VarArg(types.Any))  # type: ignore[untyped-decorator]
    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        result = compiled(tuple(signature.args))
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, arguments)
