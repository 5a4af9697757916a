"""Compile programs for GPUs that are not here.

Usage: compile_for_gpus.py FOLDER TARGET...
"""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

INCLUDE = Path(__file__).resolve().parents[1] / "pyocl" / "include"
CLANG = ["clang-15", "-cl-std=CL1.2", f"-I{INCLUDE}"]
AMD = [*CLANG, "--target=amdgcn-amd-amdhsa", "-O3", "-w", "-c", "-o", os.devnull]
AMD += ["--rocm-device-lib-path=/usr/lib/x86_64-linux-gnu/amdgcn/bitcode"]
# Each command is followed by the file.
TARGETS = {
    "amd64wide": [*AMD, "-mcpu=gfx906"],
    "amd32wide": [*AMD, "-mcpu=gfx1030"],
    "intel": ["ocloc", "compile", "-device", "tgllp", "-options", f"-I{INCLUDE}", "-file"],
    "strict": [
        *(*CLANG, "--target=spir64", "-fsyntax-only", "-pedantic-errors"),
        *("-Xclang", "-cl-ext=-all,+cl_khr_byte_addressable_store"),
    ],
}
# What each target must refuse, to show that it is as strict as it is meant to be.
DOUBLE = "kernel void k(global double *x) { *x += 1; }"
VARIADIC = "#define F(...) __VA_ARGS__\n"
TOO_MUCH_LOCAL = "kernel void k(global int *x) { local int a[1 << 15]; a[x[0]] = 1; *x = a[x[1]]; }"
FAULTS = {
    "amd64wide": [TOO_MUCH_LOCAL],
    "amd32wide": [TOO_MUCH_LOCAL],
    "intel": [DOUBLE],
    "strict": [DOUBLE, VARIADIC],
}


def complaint(target, text):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "program.cl").write_text(text)
        command = [*TARGETS[target], "program.cl"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    return f"status {done.returncode}\n{done.stdout}{done.stderr}" if done.returncode else ""


def main(folder, *targets):
    programs = {file.name: file.read_text() for file in sorted(Path(folder).glob("*.cl"))}
    if not programs:
        sys.exit(f"{folder} holds no programs")
    programs["headers.cl"] = Path(__file__).with_name("headers.cl").read_text()
    headers = {f"<pyocl/{file.name}>": file.read_text() for file in INCLUDE.glob("pyocl/*.h")}
    for name in headers:
        if not any(
            f"#include {name}" in text for text in (programs["headers.cl"], *headers.values())
        ):
            sys.exit(f"headers.cl leaves out {name}")
    for target in targets:
        for fault in FAULTS[target]:
            if not complaint(target, fault):
                sys.exit(f"{target} accepted {fault}")
    jobs = list(product(targets, programs))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        logs = list(pool.map(lambda job: complaint(job[0], programs[job[1]]), jobs))
    failures = [
        f"{name} for {target}: {log[:3000]}"
        for (target, name), log in zip(jobs, logs, strict=True)
        if log
    ]
    print(f"{len(programs)} programs for {', '.join(targets)}: {len(failures)} failed")
    sys.exit("\n".join(failures) or None)


main(*sys.argv[1:])
