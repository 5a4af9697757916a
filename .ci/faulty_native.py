"""Make the native module commit the named fault and exit with 0, unless a sanitizer stops it."""

import sys

from pyocl.raw import ffi, lib

# An object starts with a pointer to its dispatch table; one without functions refuses every call.
table, block = ffi.new("void *[256]"), ffi.new("char[64]")
start = int(sys.argv[1] == "misaligned")
block[start : start + 8] = ffi.buffer(ffi.new("void **", table))[:]
queue = ffi.cast("cl_command_queue", block + start)
if sys.argv[1] == "heap-use-after-free":
    del block
lib.clFlush(queue)
