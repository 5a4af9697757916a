"""What particular drivers get wrong, so that no other module needs to know a vendor's name."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import re
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from pyocl._core.devices.device import Device
    from pyocl._core.devices.platform import Platform


class Quirks(NamedTuple):
    alias: str = ""
    """A name that people use for the platform, but that is not in its own."""
    lists_broken_kernels: bool = False
    """For a kernel that it cannot run, ``clCreateKernelsInProgram`` gives a handle that crashes."""
    garbles_attributes: bool = False
    """It reads ``CL_KERNEL_ATTRIBUTES`` from freed memory."""
    works_while_waiting: bool = False
    """It leaves a core idle for the thread that waits inside the driver, and computes on that."""
    pins_its_threads: bool = False
    """It pins its threads, and those of every sub-device, to the same cores in each process."""
    binary_starts: tuple[bytes, ...] = (b"",)
    """How its own program binaries begin. It may crash on those of another driver."""
    links_without_argument_info: bool = False
    """It hides a linked program's argument info, unless the linker too is asked for it."""
    builds_built_in_kernels: bool = False
    """A program of built-in kernels must be built, which the specification does not ask."""
    is_synchronous: bool = False
    """It runs commands inside a flush or a wait, even behind a user event, and has no locks."""
    replays_slowly: bool = False
    """Its command buffers take longer than enqueueing the same commands."""
    misses_opaque_typedefs: bool = False
    """It takes an image or a sampler that is declared through a typedef for something else."""
    maps_first_layer: bool = False
    """A map of a layered 1-D image starts at the first layer, whatever its origin."""
    needs_whole_buffers_for_images: bool = False
    """It refuses an image over a sub-buffer, or every launch with one."""
    maps_once: bool = False
    """Two maps of one region share one pointer, and the second unmap is refused."""
    overtakes_after_failure: bool = False
    """A command behind a failed event ends before the others that it waited for.

    Later commands then pass those. When those end, the driver may touch the failed command's
    event, even if that has been freed.
    """
    fails_commands_twice: bool = False
    """A command ends for each failed event that it waits for, and the second time frees it again.

    The first time comes before its other events have ended, so later commands pass those.
    """
    packs_first_layer: bool = False
    """It refuses to copy between a buffer and a later layer of a layered 1-D image."""
    waits_for_device: bool = False
    """An object's last release and a large pageable transfer both wait for running kernels.

    The release blocks flushes and launches meanwhile. A kernel's does not wait, but the driver
    then reads the freed kernel if a launch was pending.
    """
    links_through_path: bool = False
    """It may run ``ld`` at a kernel's first launch. Without one it aborts, or skips the launch."""
    remembers_svm_arguments: bool = False
    """An SVM argument outlasts a later buffer in its place, and once freed blocks launches."""
    keeps_warning_options: bool = False
    """One build's ``-w`` or ``-Werror`` holds for all later ones in the process."""
    frees_under_launches: bool = False
    """It calls a buffer's destructor while a launch on the buffer's host memory is pending."""
    forgets_samplers: bool = False
    """A pending launch does not retain its samplers."""
    tangles_sub_buffers: bool = False
    """Releasing a sub-buffer before a newer, overlapping one crashes. Needs `waits_for_device`."""
    migrates_unsafely: bool = False
    """One of its threads can crash during a migration."""
    needs_an_argument: bool = False
    """With argument info on, one kernel without arguments makes the whole build fail."""
    native_kernels_need_maps: bool = False
    """Its native kernels lose a sub-buffer's offset, or crash on a buffer that has sub-buffers."""
    needs_the_source: bool = False
    """It reports on kernels by quoting their source, which a program from a binary lacks."""
    keeps_mapped_memory: bool = False
    """A buffer in host memory is mapped in place, not through a block that the unmap frees."""
    allocates_lazily: bool = False
    """It allocates a memory object at its first use, and only then reports that it has no room."""
    vectorises_loops: bool = False
    """It vectorises a work-item's loop well, and work-items behind a bounds check badly."""
    spoils_vector_angles: bool = False
    """Its vector ``sin``, ``cos`` and ``tan`` get a small lane wrong if another lane is huge."""
    fills_in_32_bits: bool = False
    """A fill that ends beyond 2 GiB from the start of its buffer writes elsewhere, or faults."""
    device_fence: str = ""
    """A statement that orders memory among work-groups, which its own ``mem_fence`` does not."""
    takes_ptx: bool = False
    """Its kernels may contain PTX, the only way to reach its warps and its cache hints."""
    ignores_profiling_flag: bool = False
    """Its events have times whether or not their queue has profiling."""
    overflows_its_stack: bool = False
    """A work-group's private memory goes on one thread's stack, unmeasured and unchecked."""
    checks_bounds: bool = False
    """It reports an access past a buffer's end, which spare bytes there would hide."""
    releases_wait: bool = False
    """The last release of a queue or of memory may wait for its commands. Other threads go on."""
    hides_resets: bool = False
    """After a reset of the device, a command stays pending until a blocking wait is made for it."""
    parses_all_built_ins: bool = False
    """It parses the declarations of all built-in functions for each program."""
    compiles_for_binaries: bool = False
    """Asked for a binary, it compiles each kernel once more than the launches need."""
    counts_mach_ticks: bool = False
    """Its events' times are in the units of ``mach_absolute_time``."""


_INTEL = "Intel(R) OpenCL"
_INTEL_GPU = Quirks(releases_wait=True, hides_resets=True)
_LLVM_OPTIONS, _NO_BAD_PASS = "CL_CONFIG_LLVM_OPTIONS", "-disable-x86-scalar-to-vector"
_BY_PLATFORM_NAME = {
    "Portable Computing Language": Quirks(
        keeps_mapped_memory=True,
        native_kernels_need_maps=True,
        needs_whole_buffers_for_images=True,
        overtakes_after_failure=True,
        alias="pocl",
        parses_all_built_ins=True,
        compiles_for_binaries=True,
        overflows_its_stack=True,
        spoils_vector_angles=True,
        vectorises_loops=True,
        forgets_samplers=True,
        links_through_path=True,
        misses_opaque_typedefs=True,
        binary_starts=(b"poclbin", b"BC"),
        builds_built_in_kernels=True,
        links_without_argument_info=True,
    ),
    "NVIDIA CUDA": Quirks(
        keeps_mapped_memory=True,
        needs_an_argument=True,
        overtakes_after_failure=True,
        allocates_lazily=True,
        maps_once=True,
        fills_in_32_bits=True,
        device_fence='asm volatile("membar.gl;" ::: "memory")',
        takes_ptx=True,
        keeps_warning_options=True,
        remembers_svm_arguments=True,
        waits_for_device=True,
        migrates_unsafely=True,
        tangles_sub_buffers=True,
        packs_first_layer=True,
        binary_starts=(b"//", b"BC"),
    ),
    _INTEL: Quirks(
        keeps_mapped_memory=True,
        works_while_waiting=True,
        fails_commands_twice=True,
        replays_slowly=True,
        pins_its_threads=True,
    ),
    "rusticl": Quirks(
        binary_starts=(b"\1\0\0\0", b"rusticl"),
        maps_first_layer=True,
        overtakes_after_failure=True,
        frees_under_launches=True,
        needs_whole_buffers_for_images=True,
    ),
    "Oclgrind": Quirks(
        lists_broken_kernels=True,
        checks_bounds=True,
        ignores_profiling_flag=True,
        keeps_mapped_memory=True,
        garbles_attributes=True,
        needs_the_source=True,
        is_synchronous=True,
    ),
    "AMD Accelerated Parallel Processing": Quirks(releases_wait=True),
    "Intel(R) OpenCL Graphics": _INTEL_GPU,
    "Intel(R) OpenCL HD Graphics": _INTEL_GPU,
    "Apple": Quirks(counts_mach_ticks=True),
}
_NONE = Quirks()

NAMES_OF_THE_WHOLE_TEXT = ("<kernel>", "input.cl")
"""The file names in the logs of NVIDIA and Oclgrind, which count lines without regard to #line."""
_CHATTER = (
    r"(?:Compilation|Linking|Device build) (?:started|done|failed)|Options used by backend"
    r"|remark: <unknown>|Kernel \S+ was (?:not|successfully) vectorized|Done\.$"
    r"|Device .* failed to build the program$|Error executing LLVM compilation action"
    r"|\(\): Warning: Function \S+ is a kernel, so overriding noinline"
)
_BUILD_SETTINGS = (
    *("POCL_", "CL_CONFIG_", "VOLCANO_", "IGC_", "NEO", "Override", "AMD_OCL_", "HSA_OVERRIDE_"),
    *("RUSTICL_", "CLC_", "LP_", "GALLIVM_", "CUDA_FORCE_", "CUDA_DISABLE_", "OCL_SET_"),
    "OCLGRIND_BUILD_",
)
_CACHE_SETTINGS = ("POCL_CACHE_DIR", "POCL_KERNEL_CACHE")


def is_chatter(log_line: str) -> bool:
    return bool(re.match(_CHATTER, log_line))


def build_settings(variables: Iterable[str]) -> list[str]:
    """Those environment variables that may change what some driver builds."""
    found = [name for name in variables if name.startswith(_BUILD_SETTINGS)]
    return [name for name in found if name not in _CACHE_SETTINGS]


def of(platform: Platform) -> Quirks:
    return named(platform.name)


def named(platform_name: str) -> Quirks:
    return _BY_PLATFORM_NAME.get(platform_name, _NONE)


@functools.cache
def mach_tick() -> tuple[int, int]:
    """Its nanoseconds, as a numerator and a denominator: 125 / 3 on Apple silicon."""
    fraction = (ctypes.c_uint32 * 2)()
    ctypes.CDLL(None).mach_timebase_info(fraction)
    return fraction[0], fraction[1]


def loop_step_limit(device: Device) -> int:
    """llvmpipe silently ends a work-item's loops after this many steps in all."""
    return 1 << 16 if "llvmpipe" in device.name else sys.maxsize


def name_to_ask_by(device: Device) -> str:
    """For a device that silently computes wrongly, the word that a user must choose it by."""
    return "llvmpipe" if loop_step_limit(device) < sys.maxsize else ""


def mishandles_lone_buffer_image(device: Device) -> bool:
    """A launch whose only memory is an image over a buffer crashes PoCL 3.1, but not 7.1."""
    return of(device._platform).alias == "pocl" and bool(
        re.match(r"[1-6]\.", device.driver_version)
    )


def work_around_compiler(devices: Sequence[Device]) -> None:
    """Switch off a pass with which Intel's runtime 2026.2 loses the ``~`` in ``min(a, b) * ~a``.

    It reads the variable for its first context, and ends the process on an option that it lacks.
    Its signal handlers are switched off too, or they would be in force until that call returns.
    """
    if any(device._platform.name == _INTEL for device in devices):
        os.environ.setdefault("CL_DISABLE_STACK_TRACE", "1")
    # Set too late, it would only file wrong binaries in the cache among the right ones.
    if _lacks_workaround(devices) and not _has_loaded("libocl_svml_"):
        os.environ[_LLVM_OPTIONS] = f"{os.environ.get(_LLVM_OPTIONS, '')} {_NO_BAD_PASS}".strip()


def work_around_compiler_early(every_device: Sequence[Device]) -> None:
    """The same ahead of any library's context, unless another version could meet the option."""
    intel = [device for device in every_device if device._platform.name == _INTEL]
    if all(_lacks_workaround([device]) for device in intel):
        work_around_compiler(intel)


def compiler_fault(devices: Iterable[Device]) -> str | None:
    """What to tell the user if `work_around_compiler` came too late on a processor with AVX-512."""
    if not (_lacks_workaround(devices) and _compiles_for_avx512()):
        return None
    return (
        "another library created the first context of Intel's runtime, whose compiler now gets "
        "integer code such as min(a, b) * ~a wrong; call pyocl.devices() before that library "
        f"creates a context, or start Python with {_LLVM_OPTIONS}={_NO_BAD_PASS}"
    )


def _lacks_workaround(devices: Iterable[Device]) -> bool:
    return any(
        device._platform.name == _INTEL and device.driver_version.startswith("2026.22.")
        for device in devices
    ) and _NO_BAD_PASS not in os.environ.get(_LLVM_OPTIONS, "")


@functools.cache
def _compiles_for_avx512() -> bool:
    """Ask only once Intel's runtime has a context, after which the answer stays."""
    return _has_loaded("libocl_svml_z")


def _has_loaded(library: str) -> bool:
    """Intel's runtime loads its maths library, named for the processor, with its first context."""
    with contextlib.suppress(OSError), open("/proc/self/maps", "rb") as maps:  # noqa: PTH123
        return library.encode() in maps.read()
    return False


def kernel_name(reported: str) -> str:
    """The name in the source. PoCL prefixes a kernel that is named like a built-in function."""
    return reported.removeprefix("_cl_")
