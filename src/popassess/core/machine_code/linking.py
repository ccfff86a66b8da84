"""Machine code for this processor, linked into the running process."""

import functools
from typing import Any

import llvmlite.binding as llvm


@functools.cache
def _host() -> tuple[str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    try:
        return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list the features of every architecture
        return llvm.get_host_cpu_name(), ""


def processor() -> tuple[str, ...]:
    """It is the same only where the same machine code runs."""
    return llvm.get_process_triple(), *_host()


def target_machine() -> Any:
    name, features = _host()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    # As numba chooses for code that is linked in memory.
    relocation = "static" if target.name.startswith("x86") else "pic" if "ppc" in target.name else "default"
    return target.create_target_machine(name, features, opt=3, reloc=relocation, jit=True)


@functools.cache
def _engine() -> Any:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())


def link(code: bytes, symbol: str) -> int:
    """The address of a function in an object file, whose symbols must differ from all those before."""
    _engine().add_object_file(llvm.ObjectFileRef.from_data(code))
    _engine().finalize_object()
    return int(_engine().get_function_address(symbol))
