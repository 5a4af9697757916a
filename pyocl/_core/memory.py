"""What buffers, images and pipes have in common."""

from __future__ import annotations

from collections.abc import Callable
from typing import ClassVar

from .._native import lib
from ..constants import MemoryFlags, MemoryType
from . import dispatcher
from .context import Context
from .handle import Handle, Kind, call
from .info import BOOL, SIZE, UINT, Info, Kept, flags, handle, integers, member


class Memory(Handle):
    """A memory object of the driver's."""

    _kind = Kind("cl_mem", lib.clGetMemObjectInfo, lib.clRetainMemObject, lib.clReleaseMemObject)
    _parents: ClassVar[tuple[str, ...]] = ("_context",)

    context = Info(lib.CL_MEM_CONTEXT, handle(lambda: Context))
    """The context that the memory belongs to."""
    nbytes = Info(lib.CL_MEM_SIZE, SIZE)
    """Its size in bytes."""
    type = Info(lib.CL_MEM_TYPE, member(MemoryType))
    """Whether it is a buffer, a kind of image or a pipe."""
    flags = Info(lib.CL_MEM_FLAGS, flags(MemoryFlags))
    """How it was allocated and may be accessed."""
    host_ptr = Info(lib.CL_MEM_HOST_PTR, SIZE)
    """The address of the host memory that it was created over, or 0."""
    map_count = Info(lib.CL_MEM_MAP_COUNT, UINT, changes=True)
    """How many mappings the driver has open on it."""
    uses_svm_pointer = Info(lib.CL_MEM_USES_SVM_POINTER, BOOL, needs="OpenCL 2.0")
    """Whether it lies over shared virtual memory."""
    properties = Info(lib.CL_MEM_PROPERTIES, integers("cl_mem_properties"), needs="OpenCL 3.0")
    """The property list that it was created with."""
    reference_count = Info(lib.CL_MEM_REFERENCE_COUNT, UINT, changes=True)
    """The driver's count of references, for hunting leaks."""
    _context = Kept(context)

    def add_destructor_callback(self, callback: Callable[[], object]) -> None:
        """Call ``callback()`` on pyocl's callback thread once the driver has freed this memory."""
        dispatcher.when_called(
            callback,
            lambda token: call(lib.clSetMemObjectDestructorCallback, self, ON_MEMORY_FREED, token),
        )

    def _summary(self) -> str:
        return f"of {self.nbytes} bytes"


ON_MEMORY_FREED = dispatcher.c_callback("pyocl_on_memory")
