"""Kernels that follow pointers into shared virtual memory that is none of their arguments."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from pyocl._core.base import call, expect, reference_of, state_of
from pyocl._core.devices import context_of, require_same_context
from pyocl._core.memory import SVM, require_svm
from pyocl._native import ffi, lib
from pyocl.constants import SVMCapability

if TYPE_CHECKING:
    from pyocl._core.kernels.kernel import Kernel


class _AlwaysEmpty(dict[Any, Any]):
    """A plan that remembers no geometry always takes the slow path."""

    def __setitem__(self, key: Any, value: Any) -> None:
        pass


def kernel_with_svm(kernel: Kernel, reached: Sequence[SVM], system: bool) -> Kernel:
    """A clone, because the exec info of a kernel that another thread may launch cannot be set."""
    context = context_of(kernel._program)
    needed = SVMCapability.FINE_GRAIN_SYSTEM if system else SVMCapability.COARSE_GRAIN_BUFFER
    require_svm(context, needed)
    for svm in reached:
        expect(svm, SVM, "each argument")
        require_same_context(context, context_of(svm), "the kernel", "the SVM")
    reaches = (*state_of(kernel).reaches, *reached)
    clone = kernel.clone()
    _declare(clone, reaches)
    if system:
        _open_host_memory(clone)
    return clone


def inherit(kernel: Kernel, clone: Kernel) -> None:
    """Let a new clone reach what its original does."""
    _declare(clone, state_of(kernel).reaches)
    if state_of(kernel).reaches_host_memory:
        _open_host_memory(clone)


def _open_host_memory(kernel: Kernel) -> None:
    allowed = ffi.new("cl_bool *", True)
    name = lib.CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM
    call(lib.clSetKernelExecInfo, kernel, name, ffi.sizeof("cl_bool"), allowed)
    state_of(kernel).reaches_host_memory = True


def _declare(kernel: Kernel, reaches: tuple[SVM, ...]) -> None:
    if not reaches:
        return
    held = [reference_of(svm) for svm in reaches]
    # Only the slow path notes, in `Usage.add_svm`, the queue that the memory is used on.
    state_of(kernel).reaches = reaches
    kernel._plan.geometries = _AlwaysEmpty()
    pointers = ffi.new("void *[]", [ffi.cast("void *", each.address) for each in held])
    name = lib.CL_KERNEL_EXEC_INFO_SVM_PTRS
    call(lib.clSetKernelExecInfo, kernel, name, ffi.sizeof(pointers), pointers)
