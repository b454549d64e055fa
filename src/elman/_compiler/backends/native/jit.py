"""LLVM text to machine code in this process.

llvmlite answers many mistakes by killing the process. Hence a new context, target machine and
pass manager for each use, and a Library that keeps its engine alive.
"""

import ctypes
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from elman._compiler.backends.native.cache import cached
from elman._compiler.backends.native.target import Target

_OPTIMISATION_LEVEL = 2


class Library:
    def __init__(self, code: bytes, target: Target) -> None:
        context = llvm.create_context()
        empty = llvm.parse_assembly("", context)
        self._engine = llvm.create_mcjit_compiler(empty, _machine(target))
        # The garbage collector frees a cycle in any order, and an engine must go first.
        weakref.finalize(self, _release, self._engine, context).atexit = False
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()

    def function(self, name: str, arity: int) -> Callable[..., None]:
        """An exported function of 64-bit arguments, valid only while this library is alive."""
        if not (address := self._engine.get_function_address(name)):
            raise ValueError(f"the module does not export {name}")
        return ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * arity)(address)


def _release(engine: Any, context: Any) -> None:
    engine.close()
    context.close()


@lru_cache(maxsize=32)
def load(text: str, target: Target) -> Library:
    key = f"{llvmlite.__version__} {_OPTIMISATION_LEVEL} {target}\n{text}"
    return Library(cached(key, lambda: compile_object(text, target)), target)


def compile_object(text: str, target: Target) -> bytes:
    with optimised(text, target) as (module, machine):
        return bytes(machine.emit_object(module))


@contextmanager
def optimised(text: str, target: Target) -> Iterator[tuple[Any, Any]]:
    """The module after LLVM's passes, and the machine that turns it into code."""
    machine = _machine(target)
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        module.triple, module.data_layout = target.triple, str(machine.target_data)
        module.verify()
        options = llvm.create_pipeline_tuning_options(_OPTIMISATION_LEVEL)
        # The emitter has chosen its vectors and its unrolling already.
        options.loop_vectorization = options.loop_unrolling = options.loop_interleaving = False
        builder = llvm.create_pass_builder(machine, options)
        builder.getModulePassManager().run(module, builder)
        yield module, machine


def _machine(target: Target) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(target.triple).create_target_machine(
        cpu=target.cpu, features=target.features, opt=_OPTIMISATION_LEVEL, jit=True
    )
