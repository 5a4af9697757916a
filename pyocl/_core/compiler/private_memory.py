"""The private memory of a kernel, for a driver that keeps it on a stack and does not measure it.

The driver's binary holds the program as LLVM bitcode, which the driver's own LLVM reads here.
"""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from pyocl._core.base import address_of
from pyocl._core.compiler.binary_formats import bitcode_in
from pyocl._core.compiler.program_state import device_index
from pyocl._core.devices import Device, quirks
from pyocl._imports import load
from pyocl._native import ffi, lib
from pyocl.errors import Error

if TYPE_CHECKING:
    from pyocl._core.kernels import Program

_SMALL_STACK = 512 << 10
_STACK_WITHOUT_LIMIT = 2 << 20
_SIGNATURES = {
    "ContextCreate": "void *(*)(void)",
    "ContextDispose": "void (*)(void *)",
    "ContextSetDiagnosticHandler": "void (*)(void *, void *, void *)",
    "CreateMemoryBufferWithMemoryRangeCopy": "void *(*)(char *, size_t, char *)",
    "DisposeMemoryBuffer": "void (*)(void *)",
    "ParseBitcodeInContext2": "int (*)(void *, void *, void **)",
    "GetNamedFunction": "void *(*)(void *, char *)",
    "ABISizeOfType": "unsigned long long (*)(void *, void *)",
}


def stack_bytes() -> int:
    """The stack of a thread that was started with the system's defaults."""
    if sys.platform != "linux":
        return _SMALL_STACK
    resource = load("resource")
    limit = resource.getrlimit(resource.RLIMIT_STACK)[0]
    return _STACK_WITHOUT_LIMIT if limit == resource.RLIM_INFINITY else limit


def bytes_per_item(program: Program, name: str, device: Device) -> int:
    """The variables of a kernel and of the functions that it calls, or 0 if they are unknown."""
    llvm = _LLVM(device)
    if not llvm.address("ParseBitcodeInContext2"):
        return 0
    try:
        bitcode = bitcode_in(program.binaries[device_index(program, device)])
    except Error:  # such as a program of built-in kernels
        return 0
    with llvm.module(bitcode) as module:
        if not module:
            return 0
        spelt = {quirks.kernel_name(each): each for each in program.kernel_names}[name]
        kernel = llvm.GetNamedFunction(module, spelt.encode())
        layout, total = llvm.GetModuleDataLayout(module), 0
        functions = [kernel] if kernel else []
        for function in functions:
            for instruction in llvm.instructions(function):
                if llvm.IsAAllocaInst(instruction):
                    total += llvm.ABISizeOfType(layout, llvm.GetAllocatedType(instruction))
                elif llvm.IsACallInst(instruction):
                    callee = llvm.IsAFunction(llvm.GetCalledValue(instruction))
                    if callee and callee not in functions:
                        functions.append(callee)
        return total


class _LLVM:
    """LLVM's C API, without the prefix. Most of its functions map one pointer to another."""

    def __init__(self, device: Device) -> None:
        self._lookup = functools.partial(
            lib.pyocl_driver_symbol, ffi.cast("void *", address_of(device))
        )

    def address(self, name: str) -> Any:
        return self._lookup(f"LLVM{name}".encode())

    def __getattr__(self, name: str) -> Callable[..., Any]:
        signature = _SIGNATURES.get(name, "void *(*)(void *)")
        function: Callable[..., Any] = ffi.cast(signature, self.address(name))
        setattr(self, name, function)
        return function

    @contextlib.contextmanager
    def module(self, bitcode: bytes) -> Iterator[Any]:
        """The module, or NULL if the bytes hold none."""
        context, module = self.ContextCreate(), ffi.new("void **")
        buffer = self.CreateMemoryBufferWithMemoryRangeCopy(bitcode, len(bitcode), b"")
        try:
            # Without a handler LLVM prints warnings, and exits on errors. This one does nothing.
            self.ContextSetDiagnosticHandler(context, self.address("GetDiagInfoSeverity"), ffi.NULL)
            self.ParseBitcodeInContext2(context, buffer, module)
            yield module[0]
        finally:
            self.DisposeMemoryBuffer(buffer)
            self.ContextDispose(context)

    def instructions(self, function: Any) -> Iterator[Any]:
        block = self.GetFirstBasicBlock(function)
        while block:
            instruction = self.GetFirstInstruction(block)
            while instruction:
                yield instruction
                instruction = self.GetNextInstruction(instruction)
            block = self.GetNextBasicBlock(block)
