"""Build pyocl's native module. Run this file to build it in place."""

import re
import shutil
import tempfile
from pathlib import Path

from cffi import FFI

ROOT = Path(__file__).resolve().parent
HEADERS = ROOT / "cl_headers"
NATIVE = ROOT / "pyocl" / "_native"
C_FILES = (
    "portable.h",
    "enqueue_lock.c",
    "signals.c",
    "loader.c",
    "launch.c",
    "replay.c",
    "profile.c",
    "arrays.h",
    "checked_launch.c",
    "library_launch.c",
    "launchers.c",
    "wait.c",
    "transfer.c",
    "callbacks.c",
    "merged_event.c",
    "exit.c",
    "finalizers.c",
    "pool.c",
    "view.c",
    "pending.c",
    "defer.c",
    "block.c",
    "signature.c",
    "script_recording.c",
    "script.c",
    "exports.c",
)


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8")


types, interface = read(HEADERS / "types.h"), read(NATIVE / "interface.h")
ffibuilder = FFI()
ffibuilder.cdef(types + read(HEADERS / "prototypes.h") + interface)
# One translation unit keeps every cl* function static: none can clash with a real loader's.
ffibuilder.set_source(
    "pyocl._native._cffi",
    "\n".join(
        [
            "#include <stdint.h>",
            types,
            re.sub(r'^extern "Python"|^(?=(?!typedef)\w.*\()', "static ", interface, flags=re.M),
            *(f'#line 1 "{name}"\n{read(NATIVE / name)}' for name in C_FILES),
        ]
    ),
    include_dirs=[str(HEADERS), str(NATIVE)],
    py_limited_api=True,
    define_macros=[("Py_LIMITED_API", "0x030A0000")],
)

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        built = Path(ffibuilder.compile(tmpdir=folder))
        # Overwriting a library in place would crash any process that has it loaded.
        (NATIVE / built.name).unlink(missing_ok=True)
        shutil.move(built, NATIVE / built.name)
