"""Run the kernels' GPU shapes on a CPU driver that poses as a small GPU, and keep their sources.

Usage: check_gpu_shapes.py FOLDER GROUP_SIZE float32|float64 LOCAL_KIB...
"""

import dataclasses
import re
import sys
import traceback
from hashlib import sha256
from pathlib import Path

import numpy as np
from gpu_workload import PARTS

import pyocl as cl
from pyocl._core.compiler import compiled_text
from pyocl._engines.base import kernel_spec
from pyocl._runtime import Traits, stream_for

PACKAGE = Path(cl.__file__).parent
NOT_FOR_THESE_GPUS = {
    *("histogram_cpu.cl", "matmul_packed.cl", "matmul_vector.cl", "transpose.cl"),  # for CPUs
    *("update_cpu.cl", "product_cpu.cl", "rowwise_cpu.cl", "matmul_direct_cpu.cl"),
    *("warp.cl", "mma.cl", "mma_fragments.cl"),  # NVIDIA's assembly
    *("mma_stages.cl", "mma_update.cl", "wgmma.cl"),
}
# Macros that choose among the kernels of one file.
SHAPES = ("BY_PACKS", "BY_TILES", "HAS_INDEX", "ACROSS", "IS_WHOLE", "POSITIONED", "STAGED")


class SmallGpu:
    """A device with some answers replaced."""

    def __init__(self, device, **answers):
        vars(self).update(answers, device=device)

    def __getattr__(self, name):
        return getattr(self.device, name)


def run(group_size, real, local_bytes):
    """Return the faults, and the names of the kernels in each program's text."""
    queue = cl.Queue(cl.current_queue().context)
    gpu = SmallGpu(
        queue.device,
        is_cpu=False,
        max_work_group_size=group_size,
        local_mem_size=local_bytes,
        max_compute_units=4,
        has_fp64=real == "float64",
    )
    stream_for(queue).traits = dataclasses.replace(Traits.of(gpu), vectorises_loops=False)
    faults, programs, used = [], {}, [0]
    launcher = kernel_spec.library_launcher

    def checked_launcher(kernel, queue, size, operation, *rest):
        programs.setdefault(compiled_text(kernel.program), set()).add(kernel.name)
        used.append(kernel.work_group_info(queue.device).local_mem_size)
        if used[-1] > local_bytes or size > group_size:
            faults.append(f"{operation}: {kernel.name} takes {used[-1]} bytes in groups of {size}")
        return launcher(kernel, queue, size, operation, *rest)

    kernel_spec.library_launcher = checked_launcher
    with cl.use(queue):
        for part in PARTS:
            try:
                part(real, np.result_type(real, "complex64"))
            except Exception:
                faults.append(traceback.format_exc())
    kernel_spec.library_launcher = launcher
    print(f"groups of {group_size}, {real}: {max(used)} of {local_bytes} local bytes", flush=True)
    return faults if max(used) else [*faults, "the driver reports no local memory"], programs


def left_out(programs):
    """Yield the files, kernels and shapes that are in none of the programs."""
    for file in PACKAGE.rglob("*.cl"):
        if file.name in NOT_FOR_THESE_GPUS:
            continue
        text = file.read_text()
        others = "".join(each.read_text() for each in PACKAGE.rglob("*.cl") if each != file)
        # Some files are pasted in, whole or in part, so look for lines that only this one has.
        lines = [line for line in text.splitlines() if len(line) > 30 and line not in others]
        users = [program for program in programs if any(line in program for line in lines)]
        built = {name for program in users for name in programs[program]}
        if not users:
            yield file.name
        for name in set(re.findall(r"^(?:KERNEL|kernel) void (\w+)", text, re.M)) - built:
            if name != "finish_":  # only for reductions over several ranks
                yield f"{name} in {file.name}"
    for shape in SHAPES:
        if not any(f"#define {shape} 1\n" in program for program in programs):
            yield shape


def main(folder, group_size, real, *local_kib):
    faults = []
    for kib in sorted(map(int, local_kib)):
        found, programs = run(int(group_size), real, kib << 10)
        faults += found
    # These had the most local memory, which some shapes need.
    faults += [f"the workload leaves out {each}" for each in left_out(programs)]
    Path(folder).mkdir(parents=True, exist_ok=True)
    for text, names in programs.items():
        Path(folder, f"{min(names)}-{sha256(text.encode()).hexdigest()[:8]}.cl").write_text(text)
    sys.exit("\n".join(faults) or None)


main(*sys.argv[1:])
