"""What to write in place of a name that ``pyocl`` itself does not have."""

from __future__ import annotations

import re

from pyocl._imports import load

_FOR_PYOPENCL = {
    "CommandQueue": "cl.Queue(context), or cl.current_queue()",
    "CompilerWarning": "cl.BuildWarning",
    "LocalMemory": "cl.local(count), which counts elements and not bytes",
    "LogicError": "cl.Error, or the class of one status, such as cl.InvalidValue",
    "MemoryError": "cl.OutOfMemory",
    "RuntimeError": "cl.BuildError for a failed build, or cl.Error",
    "VERSION": "cl.__version__",
    "VERSION_TEXT": "cl.__version__",
    "addressing_mode": "cl.AddressingMode",
    "algorithm": "pyocl.array's compact, sort and sort_by_key",
    "channel_order": "cl.ChannelOrder",
    "channel_type": "cl.ChannelType",
    "choose_devices": "cl.devices(), or set PYOCL_DEVICE",
    "clmath": "pyocl.array's functions, such as sqrt",
    "clrandom": "pyocl.array.random.default_rng(seed)",
    "cltypes": "cl.dtypes for vector types, and NumPy's dtypes for scalars",
    "command_execution_status": "cl.ExecutionStatus, or event.done",
    "command_queue_properties": "cl.Queue(profiling=True) or cl.Queue(out_of_order=True)",
    "context_properties": "cl.Context(devices), which finds their platform",
    "create_image": "cl.Image(shape, dtype), whose shape has the height first",
    "create_some_context": "cl.current_queue().context, which is also every call's default",
    "csvm_empty": "cl.SVM(shape, dtype)",
    "device_info": "a device's properties, such as device.max_compute_units",
    "device_type": "cl.DeviceType, or cl.devices('gpu')",
    "enqueue_barrier": "queue.barrier()",
    "enqueue_copy": "queue.read(buffer, out), queue.write(buffer, host) or "
    "queue.copy(source, target)",
    "enqueue_fill": "queue.fill(buffer, pattern)",
    "enqueue_fill_buffer": "queue.fill(buffer, pattern)",
    "enqueue_map_buffer": "`with buffer.map(dtype) as view:`",
    "enqueue_map_image": "`with image.map() as view:`",
    "enqueue_marker": "queue.marker()",
    "enqueue_migrate_mem_objects": "queue.migrate(*memory)",
    "enqueue_nd_range_kernel": "kernel(*args, global_size=...), or kernel.bind(...) to repeat it",
    "filter_mode": "cl.FilterMode",
    "fsvm_empty": "cl.SVM(shape, dtype, fine=True)",
    "get_platforms": "cl.platforms(), or cl.devices() for the devices of all",
    "get_supported_image_formats": "cl.Image.supported_formats()",
    "image_from_array": "cl.Image.from_host(array)",
    "kernel_work_group_info": "kernel.work_group_info()",
    "link_program": "cl.Program.link(programs)",
    "map_flags": "buffer.map(dtype) to write, with mode='read' to only read, or with "
    "mode='discard' if you set every element",
    "mem_flags": "cl.Buffer(nbytes, access='read') or cl.Buffer.from_host(array), "
    "with copy=False for USE_HOST_PTR",
    "platform_info": "a platform's properties, such as platform.name",
    "profiling_info": "event.duration, on a cl.Queue(profiling=True)",
    "program_build_info": "program.build_info()",
    "tools": "cl.memory_pool() for a pool, and cl.Struct for a struct's dtype",
    "wait_for_events": "cl.wait_all(events)",
}
# The first that has a name wins, so `dot` is the array function and `float16` the scalar type.
_MODULES = ("array", "dtypes", "blas", "sparse", "solvers", "interop", "types")


def hint(name: str) -> str:
    """The end of the AttributeError's message, or nothing."""
    if name in _FOR_PYOPENCL:
        return f": that is PyOpenCL's name; use {_FOR_PYOPENCL[name]}"
    if re.match("cl[A-Z]|CL_", name):
        return f": the C API is on pyocl.raw.lib; use cl.raw.lib.{name}"
    for path in _MODULES:
        module = load(f"pyocl.{path}")
        if name in getattr(module, "__all__", vars(module)):
            if path == "array":
                return f": it is in pyocl.array; write `import pyocl.array as xp` and xp.{name}"
            return f": it is in pyocl.{path}; use cl.{path}.{name}"
    return ""
