"""``pyocl check``: build files, and show their diagnostics and their kernels."""

from __future__ import annotations

import argparse
import math
import os
import sys
import warnings
from collections.abc import Iterator
from typing import Any

from pyocl._core.compiler import diagnostics, origins_of, source as sources
from pyocl._core.devices import Context, Device, devices, select_device
from pyocl._core.kernels import Kernel, Program
from pyocl._tables import byte_size, one_line
from pyocl.cli._base import BAD_INPUT, counted, describe, exit_status
from pyocl.errors import BuildError, BuildWarning, InvalidBuildOptions, InvalidValue

_WIDEST_SIGNATURE = 100


def add_to(commands: Any) -> None:
    parser = commands.add_parser(
        "check",
        help="build OpenCL C files, and show their diagnostics and kernels",
        usage="%(prog)s [-h] [-D NAME[=VALUE]] [-I FOLDER] [-cl-OPTION] [options] FILE [FILE ...]",
        description="Build each file as Program.from_file does. Errors and warnings go to "
        "standard error; each kernel's signature and limits go to standard output. Options that "
        "start with -cl-, such as -cl-std=CL2.0, are passed to the compiler.",
        epilog="The exit status is 0 if every file builds, 1 if one does not, and 2 for bad input.",
    )
    parser.set_defaults(run=run)

    def repeatable(name: str, dest: str, **more: Any) -> None:
        parser.add_argument(name, dest=dest, action="append", default=[], **more)

    def flag(name: str, text: str) -> None:
        parser.add_argument(name, dest="options", action="append_const", const=name, help=text)

    parser.add_argument("files", nargs="+", metavar="FILE", help="OpenCL C source, such as heat.cl")
    repeatable("-D", "defines", type=_macro, metavar="NAME[=VALUE]", help="define a macro")
    repeatable("-I", "folders", metavar="FOLDER", help="also look here for included files")
    # To argparse, -cl-std=CL2.0 is the option -c with a value.
    repeatable("-c", "options", type=_standard_option, help=argparse.SUPPRESS)
    flag("-w", "show no warnings")
    flag("-Werror", "count warnings as errors")
    repeatable(
        "--options", "options", metavar="TEXT", help='any other build options: --options="-g -O2"'
    )
    repeatable(
        "--device",
        "devices",
        metavar="DEVICE",
        help="gpu, cpu, an index, part of a name, or all; may be repeated (default: PYOCL_DEVICE)",
    )
    parser.add_argument("-q", "--quiet", action="store_true", help="show only the diagnostics")


def _macro(text: str) -> tuple[str, str]:
    name, has_value, value = text.partition("=")
    try:
        sources.define_line(name, value)
    except InvalidValue as error:
        raise argparse.ArgumentTypeError(str(error).replace(" in defines", "")) from None
    return name, value if has_value else "1"


def _standard_option(rest: str) -> str:
    if not rest.startswith("l-"):
        raise argparse.ArgumentTypeError("only build options such as -cl-std=CL2.0 start with -c")
    return f"-c{rest}"


def take_rest(options: argparse.Namespace, words: list[str]) -> None:
    """Files may stand on both sides of an option, as for a compiler; argparse leaves those over."""
    for word in words:
        if word.startswith("-"):
            raise InvalidValue(
                f"pyocl check has no option {word}; see --help, or give it to the compiler with "
                f"--options={word}"
            )
    options.files += words


def run(options: argparse.Namespace) -> int:
    files, status = [], exit_status.FINE
    for path in options.files:
        try:
            os.stat(path)  # noqa: PTH116
            files.append(path)
        except OSError as error:
            status = _refuse(error)
    for device in _devices(options.devices) if files else ():
        context = Context(device)
        for path in files:
            try:
                status = max(status, _check(path, context, options))
            except BrokenPipeError:
                raise
            except BAD_INPUT as error:
                status = _refuse(error)
    return status


def _refuse(error: Exception) -> int:
    _complain(f"pyocl: error: {describe(error)}")
    return exit_status.BAD_INPUT


def _devices(wishes: list[str]) -> list[Device]:
    if not wishes:
        return [select_device(os.environ.get("PYOCL_DEVICE", ""))]
    chosen: list[Device] = []
    for wish in wishes:
        is_all = wish.strip().lower() == "all"
        chosen += (is_all and devices()) or [select_device(wish, "--device")]
    return list(dict.fromkeys(chosen))


def _check(path: str, context: Context, options: argparse.Namespace) -> int:
    [device] = context.devices
    where = f"{device.name} ({device.platform.name})"
    words = " ".join(options.options).split()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", BuildWarning)  # the log has them, with their notes
            settings = options.options, dict(options.defines), options.folders
            preamble = sources.one_off_preamble()
            program = Program.from_file(path, *settings, preamble=preamble, context=context)
    except InvalidBuildOptions:
        raise InvalidValue(
            f"{where} refuses the build options {' '.join(words)}; correct or remove them"
        ) from None
    except BuildError as error:
        _complain(error.log.replace("folder to include_dirs", "folder with -I") or str(error))
        _complain(f"{one_line(path)}: did not build on {where}")
        return exit_status.FAILED
    kernels = [program.kernels[name] for name in sorted(program.kernels)]
    # A driver that preprocesses in a pass of its own says some things twice.
    log = dict.fromkeys(diagnostics.messages(program.build_info().log, origins_of(program)))
    messages = [*log, *(each for kernel in kernels for each in _excesses(path, kernel))]
    warned = 0
    for severity, text in () if "-w" in words else messages:
        warned += severity == "warning"
        _complain(text)
    if warned and "-Werror" in words:  # which not every driver obeys
        _complain(f"{one_line(path)}: has warnings on {where}, and -Werror makes them errors")
        return exit_status.FAILED
    if not options.quiet:
        counts = f"{counted(len(kernels), 'kernel')}, {counted(warned, 'warning')}"
        print(f"{one_line(path)}: built on {where}: {counts}")
        for kernel in kernels:
            print(f"  {_signature(kernel)}\n    {'; '.join(_limits(kernel, device))}")
    return exit_status.FINE


def _complain(text: str) -> None:
    sys.stdout.flush()  # keeps the order where both streams go to one place
    print(text, file=sys.stderr, flush=True)


def _excesses(path: str, kernel: Kernel) -> Iterator[tuple[str, str]]:
    """Warnings about a kernel that builds, but can never be launched."""
    info, [device] = kernel.work_group_info(), kernel.context.devices
    needs = [
        (info.local_mem_size, device.local_mem_size, "bytes of local memory"),
        (math.prod(info.compile_size), device.max_work_group_size, "work-items in a work-group"),
    ]
    for needed, limit, what in needs:
        if needed > limit:
            problem = f"needs {needed:,} {what}, but the device allows {limit:,}"
            yield "warning", f"{one_line(path)}: warning: {kernel.name}() {problem}"


def _signature(kernel: Kernel) -> str:
    arguments = [str(argument) for argument in kernel.args]
    line = f"kernel void {kernel.name}({', '.join(arguments)})"
    if len(line) + 2 <= _WIDEST_SIGNATURE:
        return line
    listed = ",".join(f"\n      {argument}" for argument in arguments)
    return f"kernel void {kernel.name}({listed})"


def _limits(kernel: Kernel, device: Device) -> Iterator[str]:
    info = kernel.work_group_info()
    if any(info.compile_size):
        yield f"work-group: exactly {' x '.join(map(str, info.compile_size))}"
    else:
        multiple = info.preferred_size_multiple
        yield f"work-group: up to {info.size}" + f", best a multiple of {multiple}" * (multiple > 1)
    yield f"local memory: {byte_size(info.local_mem_size)} of {byte_size(device.local_mem_size)}"
    yield f"private memory: {byte_size(info.private_mem_size)}"
